//! Turns a rank order into a launcher's host file.

fn main() -> std::process::ExitCode {
    pat_report::pat_hostfile()
}
