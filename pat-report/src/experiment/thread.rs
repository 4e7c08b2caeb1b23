//! One thread's figures, and the share of them that is the recorder's own cost.

use std::sync::Arc;

use pat_format::records::{CallSize, Cost, Messages, Overhead, Work};

use super::{PathId, Rank, Shape};

/// Nodes are numbered as in the trace file; 0 is the root.
pub(crate) struct Thread {
    pub(crate) number: u32,
    pub(crate) shape: Arc<Shape>,
    ticks_and_calls: Box<[(u64, u64)]>,
    /// Empty if there are none.
    resumptions: Box<[u64]>,
    /// Empty if the thread has no counters.
    counts: Box<[u64]>,
    /// Sorted by node.
    pub(crate) messages: Box<[Messages]>,
    pub(crate) work: Box<[Work]>,
    pub(crate) call_sizes: Box<[CallSize]>,
}

impl Thread {
    /// Takes the figures of a thread that was read. Its `shape` is set once the run is chosen.
    pub(crate) fn new(number: u32, mut read: pat_format::Thread, shape: Arc<Shape>) -> Self {
        let figures = read.figures.iter();
        let resumed = figures.clone().any(|node| node.resumptions > 0);
        read.messages.sort_by_key(|sent| sent.node);
        Self {
            number,
            shape,
            ticks_and_calls: figures.clone().map(|it| (it.ticks, it.calls)).collect(),
            resumptions: figures
                .filter(|_| resumed)
                .map(|it| it.resumptions)
                .collect(),
            counts: read.counts.into(),
            messages: read.messages.into(),
            work: read.work.into(),
            call_sizes: read.call_sizes.into(),
        }
    }

    /// Each record that is about one of its regions or calls, with the path of that `node`.
    pub(crate) fn with_paths<'a, T>(
        &self,
        records: &'a [T],
        node: fn(&T) -> u32,
    ) -> impl Iterator<Item = (PathId, &'a T)> {
        let mut paths = vec![None; self.ticks_and_calls.len()];
        for (path, node) in self.shape.paths().filter(|it| it.1 > 0) {
            paths[node] = Some(path);
        }
        records
            .iter()
            .filter_map(move |it| Some(((*paths.get(node(it) as usize)?)?, it)))
    }

    /// Whether the node is a future that was polled more than once.
    pub(crate) fn was_resumed(&self, node: usize) -> bool {
        self.resumptions.get(node).is_some_and(|&count| count > 0)
    }

    pub(crate) fn ticks(&self, node: usize) -> f64 {
        self.ticks_and_calls[node].0 as f64
    }

    pub(crate) fn total_ticks(&self) -> f64 {
        self.nodes().map(|node| self.ticks(node)).sum()
    }

    /// The nodes that count. A worker's root does not: it may as well be asleep outside regions.
    pub(crate) fn nodes(&self) -> std::ops::Range<usize> {
        usize::from(self.number > 0)..self.ticks_and_calls.len()
    }

    pub(crate) fn calls(&self, node: usize) -> f64 {
        if self.shape.is_folded(node) {
            0.0
        } else {
            self.ticks_and_calls[node].1 as f64
        }
    }

    pub(crate) fn messages_of(&self, node: usize) -> impl Iterator<Item = &Messages> {
        let first = self
            .messages
            .partition_point(|sent| (sent.node as usize) < node);
        self.messages[first..]
            .iter()
            .take_while(move |sent| sent.node as usize == node)
    }

    /// The node's counter words; empty if the thread has no counters.
    pub(crate) fn counts(&self, node: usize) -> &[u64] {
        let words = self.counts.len() / self.ticks_and_calls.len();
        &self.counts[node * words..][..words]
    }

    /// The ticks of the node that are the recorder's; never more than it has.
    pub(crate) fn overhead_ticks(&self, node: usize, rank: &Rank) -> f64 {
        self.overhead(node, rank)
            .of(|cost| cost.ticks, self.ticks(node))
    }

    pub(crate) fn overhead<'a>(&self, node: usize, rank: &'a Rank) -> Probes<'a> {
        let Some(cost) = &rank.overhead else {
            return Probes::default();
        };
        let children = self
            .shape
            .children(node)
            .filter(|&child| !self.recurses(child, cost));
        let recursive = if self.recurses(node, cost) {
            self.entries(node)
        } else {
            0.0
        };
        Probes {
            cost: Some(cost),
            inside: self.entries(node),
            outside: children.map(|child| self.entries(child)).sum::<f64>() + recursive,
        }
    }

    fn entries(&self, node: usize) -> f64 {
        let calls = if node == 0 {
            0
        } else {
            self.ticks_and_calls[node].1
        };
        calls as f64
            + self
                .resumptions
                .get(node)
                .map_or(0.0, |&count| count as f64)
    }

    /// A folded recursion counts its calls in one node, and their outer cost lands there too. It
    /// shows in that the parent is far too short to have made them.
    fn recurses(&self, node: usize, cost: &Overhead) -> bool {
        node > 0
            && self.entries(node) * cost.outside.ticks > 2.0 * self.ticks(self.shape.parent(node))
    }
}

/// How often each part of the recorder's cost landed in a node.
#[derive(Default)]
pub(crate) struct Probes<'a> {
    cost: Option<&'a Overhead>,
    inside: f64,
    outside: f64,
}

impl Probes<'_> {
    /// The recorder's share of a `measured` quantity.
    pub(crate) fn of(&self, quantity: impl Fn(&Cost) -> f64, measured: f64) -> f64 {
        self.cost.map_or(0.0, |cost| {
            let estimate =
                self.inside * quantity(&cost.inside) + self.outside * quantity(&cost.outside);
            // `max` also turns a damaged calibration's NaN into 0.
            estimate.max(0.0).min(measured)
        })
    }
}
