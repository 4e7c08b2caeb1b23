//! Prints a topic of the manual.

fn main() -> std::process::ExitCode {
    pat_report::pat_help()
}
