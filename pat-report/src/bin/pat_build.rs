//! Writes a copy of a program that measures itself.

fn main() -> std::process::ExitCode {
    pat_report::pat_build()
}
