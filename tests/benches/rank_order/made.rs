//! Cases that the benchmark makes itself: a large job, and loads.

use std::fmt::Write;
use std::fs;

use fastrand::Rng;
use pat_tests::Sandbox;

use crate::missed;
use crate::ordering::{Ordered, off_node_bytes, order};

const EXTENTS: [usize; 3] = [64, 64, 32];
const RANKS: usize = EXTENTS[0] * EXTENTS[1] * EXTENTS[2];

/// A periodic 3D stencil with 128 ranks per node, numbered row by row and at random.
pub(crate) fn large_stencils(sandbox: &Sandbox) -> Vec<String> {
    println!("\n{RANKS} ranks of a 3D stencil, as a ratio to bricks of 8 x 4 x 4");
    println!(
        "{:38} {:>7} {:>7} {:>7} {:>7}",
        "numbering", "block", "s", "CPU s", "MB"
    );
    let mut labels: Vec<usize> = (1..=RANKS).collect();
    let mut misses = Vec::new();
    for name in ["row by row", "at random"] {
        let mut text = format!(
            "%%MatrixMarket matrix coordinate integer general\n{RANKS} {RANKS} {}\n",
            6 * RANKS
        );
        let mut stride = RANKS;
        for extent in EXTENTS {
            stride /= extent;
            for point in 0..RANKS {
                let along = point / stride % extent;
                let (here, next) = (
                    labels[point],
                    labels[point - along * stride + (along + 1) % extent * stride],
                );
                writeln!(text, "{here} {next} 1\n{next} {here} 1").unwrap();
            }
        }
        let path = sandbox.path("large.mtx");
        fs::write(&path, text).unwrap();
        let Ordered {
            node_of,
            seconds,
            cpu_seconds,
            peak_bytes,
        } = order(sandbox, &path, 128);
        let ratio = off_node_bytes(&path, &node_of)
            / (2.0 * RANKS as f64 * (1.0 / 8.0 + 1.0 / 4.0 + 1.0 / 4.0));
        println!(
            "{name:38} {ratio:7.4} {seconds:7.2} {cpu_seconds:7.2} {:7.0}",
            peak_bytes / 1e6
        );
        misses.extend(missed(
            name,
            [
                (ratio <= 1.0, "never above the best blocking"),
                (seconds <= 30.0, "at most 30 s"),
                (peak_bytes <= 1e9, "at most 1 GB"),
            ],
        ));
        Rng::with_seed(1).shuffle(&mut labels);
    }
    misses
}

/// Each node's total is cut at random into its ranks' loads, so a perfect balance exists.
pub(crate) fn loads(sandbox: &Sandbox) -> Vec<String> {
    println!("\nNode imbalance in percent, for loads that allow none");
    println!(
        "{:38} {:>7} {:>15} {:>7}",
        "nodes x ranks", "pat", "heaviest first", "s"
    );
    let mut misses = Vec::new();
    for (nodes, per_node) in [
        (30, 3),
        (100, 3),
        (64, 4),
        (32_768, 4),
        (64, 8),
        (2, 24),
        (64, 32),
        (1024, 128),
    ] {
        let mut rng = Rng::with_seed(1);
        let mut loads = Vec::new();
        for _ in 0..nodes {
            let mut cuts: Vec<f64> = (1..per_node).map(|_| rng.f64()).chain([0.0, 1.0]).collect();
            cuts.sort_by(f64::total_cmp);
            loads.extend(cuts.windows(2).map(|pair| pair[1] - pair[0]));
        }
        rng.shuffle(&mut loads);
        let rows: Vec<String> = loads
            .iter()
            .enumerate()
            .map(|(rank, load)| format!("{rank},{load}"))
            .collect();
        let path = sandbox.path("loads.csv");
        fs::write(&path, format!("rank,load\n{}\n", rows.join("\n"))).unwrap();
        let Ordered {
            node_of, seconds, ..
        } = order(sandbox, &path, per_node);
        let mut sums = vec![0.0; nodes];
        node_of
            .iter()
            .zip(&loads)
            .for_each(|(&node, load)| sums[node] += load);
        let (name, ours) = (format!("{nodes} x {per_node}"), imbalance(sums));
        println!(
            "{name:38} {ours:7.4} {:15.4} {seconds:7.2}",
            imbalance(heaviest_first(loads, nodes, per_node))
        );
        misses.extend(missed(&name, [(ours < 0.05, "under 0.05% imbalance")]));
    }
    misses
}

/// For nodes whose mean load is 1.
fn imbalance(sums: Vec<f64>) -> f64 {
    100.0 * (1.0 - 1.0 / sums.into_iter().fold(1.0, f64::max))
}

/// The nodes' loads if each rank in turn goes to the lightest node with room.
fn heaviest_first(mut loads: Vec<f64>, nodes: usize, per_node: usize) -> Vec<f64> {
    loads.sort_by(|a, b| b.total_cmp(a));
    let mut filled = vec![(0.0, 0); nodes];
    for load in loads {
        let open = filled.iter_mut().filter(|node| node.1 < per_node);
        let node = open.min_by(|a, b| f64::total_cmp(&a.0, &b.0)).unwrap();
        *node = (node.0 + load, node.1 + 1);
    }
    filled.into_iter().map(|node| node.0).collect()
}
