//! Writes an experiment of many ranks for `run`, and prints their mean run time.
//!
//! Usage: `cargo bench -p pat-tests --bench generate -- call_trees|all RANKS FOLDER`

use std::env;
use std::path::Path;

use pat_tests::{generate, generate_call_trees};

fn main() {
    let words: Vec<String> = env::args().collect();
    let (ranks, folder) = (words[2].parse().unwrap(), Path::new(&words[3]));
    let run_time = match words[1].as_str() {
        "call_trees" => generate_call_trees(folder, ranks),
        _ => generate(folder, ranks),
    };
    println!("{run_time}");
}
