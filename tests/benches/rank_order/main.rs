//! The quality and speed of rank orders, beside those of graph partitioners.
//!
//! `cargo bench -p pat-tests --bench rank_order -- FOLDER`
//!
//! FOLDER holds Matrix Market files and `baselines.tsv`, whose columns are read by name. Orders are
//! scored here, not by `pat_report`. The exit status is 1 if a target is missed.

mod made;
mod ordering;

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use ordering::{Ordered, off_node_bytes, order};
use pat_tests::{Sandbox, repository};

fn main() -> ExitCode {
    let Some(folder) = env::args().skip(1).find(|word| word != "--bench") else {
        eprintln!("usage: cargo bench -p pat-tests --bench rank_order -- FOLDER");
        return ExitCode::from(2);
    };
    let sandbox = Sandbox::new();
    let mut misses = against_peers(&sandbox, &repository().join(folder));
    misses.extend(made::large_stencils(&sandbox));
    misses.extend(made::loads(&sandbox));
    for miss in &misses {
        println!("missed: {miss}");
    }
    ExitCode::from(u8::from(!misses.is_empty()))
}

/// The targets that were not met.
fn missed<const N: usize>(case: &str, targets: [(bool, &str); N]) -> impl Iterator<Item = String> {
    let unmet = targets.into_iter().filter(|(met, _)| !met);
    unmet.map(move |(_, target)| format!("{case}: {target}"))
}

fn against_peers(sandbox: &Sandbox, folder: &Path) -> Vec<String> {
    let table = fs::read_to_string(folder.join("baselines.tsv")).expect("FOLDER has baselines.tsv");
    let mut rows = table.lines().map(|line| line.split('\t'));
    let headings = rows.next().expect("baselines.tsv has a header");
    let (mut misses, mut logarithms) = (Vec::new(), Vec::new());
    println!("Off-node bytes, as a ratio to those of the best peer, the best blocking and SMP");
    println!(
        "{:38} {:>7} {:>7} {:>7} {:>7} {:>7} {:>12}",
        "matrix", "peer", "block", "SMP", "s", "CPU s", "peers' CPU s"
    );
    for cells in rows {
        let row: HashMap<&str, &str> = headings.clone().zip(cells).collect();
        let figure = |heading: &str| row[heading].parse::<f64>().ok();
        let (name, per_node) = (row["matrix"], row["ranks_per_node"].parse().unwrap());
        let [first, second] = [(); 2].map(|()| order(sandbox, &folder.join(name), per_node));
        let Ordered {
            seconds,
            cpu_seconds,
            ..
        } = first;
        let bytes = off_node_bytes(&folder.join(name), &first.node_of);
        let ratio = |heading| figure(heading).map(|theirs| bytes / theirs);
        let (peer, smp) = (ratio("best_peer").unwrap(), ratio("smp").unwrap());
        let block = ratio("known_optimum_or_best_block");
        let peers_seconds: f64 = ["scotch_seconds", "metis_seconds", "kahip_seconds"]
            .into_iter()
            .filter_map(figure)
            .sum();
        let block_text = block.map_or("--".into(), |ratio| format!("{ratio:.4}"));
        println!(
            "{name:38} {peer:7.4} {block_text:>7} {smp:7.4} {seconds:7.2} {cpu_seconds:7.2} {peers_seconds:12.2}"
        );
        logarithms.push(peer.ln());
        misses.extend(missed(
            name,
            [
                (peer <= 1.005, "at most 0.5% above the best peer"),
                (
                    smp <= 1.0 && ratio("round_robin").unwrap() <= 1.0,
                    "never above a standard order",
                ),
                (
                    block.is_none_or(|ratio| ratio <= 1.0),
                    "never above the optimum or the best blocking",
                ),
                (seconds <= 5.0, "at most 5 s"),
                (first.node_of == second.node_of, "the same order every time"),
            ],
        ));
    }
    let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
    println!("{:38} {mean:7.4}", "geometric mean");
    misses.extend(missed(
        "geometric mean",
        [(mean <= 0.988, "at least 1.2% below the best peer")],
    ));
    misses
}
