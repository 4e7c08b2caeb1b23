//! Reports on an experiment.

use clap::Parser;

/// Reports on an experiment.
#[derive(Parser)]
#[command(name = "pat_report", version)]
struct Arguments {}

fn main() {
    Arguments::parse();
}
