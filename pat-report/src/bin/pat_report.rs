//! Reports on an experiment.

fn main() -> std::process::ExitCode {
    pat_report::pat_report()
}
