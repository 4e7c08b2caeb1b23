//! Measures the machine.

fn main() -> std::process::ExitCode {
    pat_report::pat_bench()
}
