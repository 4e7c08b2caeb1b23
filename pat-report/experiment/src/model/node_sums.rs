//! Adds up the figures of a thread's nodes, each with the part of its time that is the recorder's.

use std::iter::Sum;

use super::overhead::within;
use super::{Rank, Thread};
use crate::ids::NodeId;

/// The sums over some nodes of a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeSums {
    pub ticks: f64,
    /// The part of the ticks that is the recorder's.
    pub overhead: f64,
    pub calls: f64,
    pub samples: f64,
}

impl Sum for NodeSums {
    #[inline]
    fn sum<I: Iterator<Item = Self>>(nodes: I) -> Self {
        nodes.fold(Self::default(), |sums, node| Self {
            ticks: sums.ticks + node.ticks,
            overhead: sums.overhead + node.overhead,
            calls: sums.calls + node.calls,
            samples: sums.samples + node.samples,
        })
    }
}

impl Thread {
    /// The sums over all [counted nodes](Self::counted_nodes).
    pub fn total(&self, rank: &Rank) -> NodeSums {
        *self.total.get_or_init(|| {
            let by_node = self.sums_by_node(rank);
            by_node[self.counted_range()].iter().copied().sum()
        })
    }

    /// `nodes` must be distinct, and [counted](Self::is_counted). `by_node` is that of
    /// [`sums_by_node`](Self::sums_by_node), or empty if the caller lacks that.
    #[inline(always)]
    pub fn sums(&self, nodes: &[NodeId], by_node: &[NodeSums], rank: &Rank) -> NodeSums {
        if nodes.len() == self.counted_range().len() {
            self.total(rank)
        } else if by_node.is_empty() {
            self.unpack_sums(nodes, rank)
        } else {
            pick(nodes, by_node)
        }
    }

    fn unpack_sums(&self, nodes: &[NodeId], rank: &Rank) -> NodeSums {
        if is_worth_reading_all(nodes.len(), self.counted_range().len()) {
            return pick(nodes, &self.sums_by_node(rank));
        }
        nodes.iter().map(|&node| self.sums_of(node, rank)).sum()
    }

    /// The figures of all nodes. Each is unpacked once, and not again for its parent and children.
    pub fn sums_by_node(&self, rank: &Rank) -> Vec<NodeSums> {
        let mut by_node = Vec::with_capacity(self.counted_range().end);
        self.read_sums_by_node(rank, &mut by_node);
        by_node
    }

    /// As [`sums_by_node`](Self::sums_by_node), into a list that is used again.
    pub fn read_sums_by_node(&self, rank: &Rank, by_node: &mut Vec<NodeSums>) {
        self.read_measured(by_node);
        if let Some(cost) = &rank.overhead {
            self.set_calibrated_ticks(by_node, cost);
        }
        if !self.is_plain() {
            for (index, sums) in by_node.iter_mut().enumerate() {
                *sums = self.with_samples(NodeId::from_index(index), *sums, rank);
            }
        }
        for (index, sums) in by_node.iter_mut().enumerate() {
            if self.shape.is_folded(NodeId::from_index(index)) {
                sums.calls = 0.0;
            }
        }
    }

    fn sums_of(&self, node: NodeId, rank: &Rank) -> NodeSums {
        let is_folded = self.shape.is_folded(node);
        let measured = NodeSums {
            ticks: self.measured_ticks(node),
            overhead: self.calibrated_ticks(node, rank),
            calls: if is_folded {
                0
            } else {
                self.measured_calls(node)
            } as f64,
            samples: 0.0,
        };
        self.with_samples(node, measured, rank)
    }

    /// Corrects what the probes and the calibration have `measured` of a node.
    #[inline]
    fn with_samples(&self, node: NodeId, measured: NodeSums, rank: &Rank) -> NodeSums {
        let ticks = measured.ticks + self.moved_ticks(node);
        let mut overhead = measured.overhead;
        if rank.overhead.is_some() && !self.own_costs().is_empty() {
            overhead = self.with_own_costs(node, overhead, rank);
        }
        NodeSums {
            ticks,
            overhead: within(overhead, ticks),
            calls: measured.calls,
            samples: self.samples(node),
        }
    }

    /// The ticks of the node that are the recorder's; never more than it has.
    pub(super) fn overhead_ticks(&self, node: NodeId, rank: &Rank) -> f64 {
        self.sums_of(node, rank).overhead
    }
}

#[inline(always)]
fn pick(nodes: &[NodeId], by_node: &[NodeSums]) -> NodeSums {
    nodes.iter().map(|node| by_node[node.index()]).sum()
}

/// Whether [`Thread::sums_by_node`] is quicker than reading so many of all nodes one by one.
#[inline]
pub fn is_worth_reading_all(wanted: usize, all: usize) -> bool {
    6 * wanted > all
}
