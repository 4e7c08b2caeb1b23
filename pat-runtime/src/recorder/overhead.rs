//! Measures what an empty region costs, for the report to subtract.

use std::hint::black_box;

use pat_format::records::{Cost, NodeKind, Overhead};

use super::site::Site;
use super::tree::Node;
use super::{Entry, Forest, Local};

const BATCHES: usize = 15;
const CALLS_PER_BATCH: usize = 32;

static OUTER: Site = Site::named(NodeKind::USER, "outer");
static EMPTY: Site = Site::named(NodeKind::USER, "empty");

/// Runs empty regions in a tree of their own. The thread must have no tree yet.
pub(crate) fn measure(like: &Forest) -> Option<Overhead> {
    let forest = &*Box::leak(Box::new(like.sibling()));
    Local::with(|local| {
        local.rehearse(forest, || {
            run_batch();
            let tree = forest.trees().next()?;
            let node = |site| tree.nodes.iter().find(|node| std::ptr::eq(node.site, site));
            let (outer, empty) = (node(&OUTER)?, node(&EMPTY)?);
            let (mut inside, mut outside) = (Vec::new(), Vec::new());
            for _ in 0..=BATCHES {
                run_batch();
                local.unrecorded(|| {
                    inside.push(sums(empty));
                    outside.push(sums(outer));
                });
            }
            // The outer region has one stretch more than it has children.
            local.unrecorded(|| {
                let inside = median_cost(&inside, CALLS_PER_BATCH);
                Some(Overhead {
                    inside,
                    outside: median_cost(&outside, CALLS_PER_BATCH + 1),
                })
            })
        })
    })
}

fn run_batch() {
    if super::enter(&OUTER, Entry::Call) {
        (0..CALLS_PER_BATCH).for_each(|_| black_box(empty_region as fn())());
        super::leave(&OUTER);
    }
}

fn empty_region() {
    if super::enter(&EMPTY, Entry::Call) {
        super::leave(&EMPTY);
    }
}

/// The node's ticks, then its counts.
fn sums(node: &Node) -> Vec<u64> {
    std::iter::once(&node.ticks)
        .chain(node.counts)
        .map(|sum| sum.get())
        .collect()
}

/// The median leaves out the batches that were interrupted.
fn median_cost(sums_after_each_batch: &[Vec<u64>], stretches: usize) -> Cost {
    let mut medians = (0..sums_after_each_batch[0].len()).map(|word| {
        let batches = sums_after_each_batch.windows(2);
        let mut increases: Vec<u64> = batches.map(|pair| pair[1][word] - pair[0][word]).collect();
        increases.sort_unstable();
        increases[increases.len() / 2] as f64 / stretches as f64
    });
    Cost {
        ticks: medians.next().unwrap_or(0.0),
        counts: medians.collect(),
    }
}
