//! Prints a rank order for a Cartesian grid.

fn main() -> std::process::ExitCode {
    pat_report::grid_order()
}
