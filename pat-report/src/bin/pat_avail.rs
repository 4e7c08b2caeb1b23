//! Lists what can be counted.

fn main() -> std::process::ExitCode {
    pat_report::pat_avail()
}
