//! Estimates how much of a node's time and counts is the recorder's own cost.

use pat_format::records::{Cost, Overhead};

use super::{NodeSums, Rank, Thread};
use crate::ids::NodeId;

/// How often each part of the calibrated cost of a probe landed in a node.
#[derive(Default)]
pub(super) struct NodeOverhead<'a> {
    /// `None` if the rank has no calibration.
    cost: Option<&'a Overhead>,
    /// The entries into the node itself.
    inside: f64,
    /// The entries into its children.
    outside: f64,
}

impl NodeOverhead<'_> {
    /// The recorder's share of a `measured` quantity.
    #[inline]
    pub(super) fn of(&self, quantity: impl Fn(&Cost) -> f64, measured: f64) -> f64 {
        let Some(cost) = self.cost else {
            return 0.0;
        };
        let estimate =
            self.inside * quantity(&cost.inside) + self.outside * quantity(&cost.outside);
        within(estimate, measured)
    }
}

/// Keeps an overhead between 0 and `max`. That also turns a damaged calibration's NaN into 0.
#[inline]
pub(super) fn within(overhead: f64, max: f64) -> f64 {
    let overhead = if overhead > 0.0 { overhead } else { 0.0 };
    if overhead < max { overhead } else { max }
}

/// The calls of a recursion are counted in one node, and their outer cost lands there too. Such a
/// node is recognized by a parent that is far too short to have made all its calls.
#[inline]
fn recurses(entries: f64, ticks_of_parent: f64, cost: &Overhead) -> bool {
    entries * cost.outside.ticks > 2.0 * ticks_of_parent
}

impl Thread {
    /// The ticks of the node that the calibration explains as the recorder's.
    pub(super) fn calibrated_ticks(&self, node: NodeId, rank: &Rank) -> f64 {
        self.overhead(node, rank)
            .of(|cost| cost.ticks, self.measured_ticks(node))
    }

    pub(super) fn overhead<'a>(&self, node: NodeId, rank: &'a Rank) -> NodeOverhead<'a> {
        let Some(cost) = &rank.overhead else {
            return NodeOverhead::default();
        };
        let entries = |node| self.entries(node, self.measured_calls(node) as f64);
        let (inside, ticks) = (entries(node), self.measured_ticks(node));
        let children = self.shape.children(node).map(entries);
        let children: f64 = children.filter(|&it| !recurses(it, ticks, cost)).sum();
        let is_recursive = recurses(inside, self.measured_ticks(self.shape.parent(node)), cost);
        NodeOverhead {
            cost: Some(cost),
            inside,
            outside: children + if is_recursive { inside } else { 0.0 },
        }
    }

    /// Gives all nodes their [calibrated ticks](Self::calibrated_ticks) as overhead. `sums` must
    /// have their measured ticks and calls.
    pub(super) fn set_calibrated_ticks(&self, sums: &mut [NodeSums], cost: &Overhead) {
        // Children come after their parent, so all have added their entries to its `overhead`.
        for (index, parent) in self.shape.parents()[..sums.len()].iter().enumerate().rev() {
            let own = sums[index];
            let inside = self.entries(NodeId::from_index(index), own.calls);
            let (mut outside, parent) = (own.overhead, &mut sums[parent.index()]);
            if recurses(inside, parent.ticks, cost) {
                outside += inside;
            } else {
                parent.overhead += inside;
            }
            let probes = NodeOverhead {
                cost: Some(cost),
                inside,
                outside,
            };
            sums[index].overhead = probes.of(|cost| cost.ticks, own.ticks);
        }
    }

    /// How often a probe entered a node that has this many calls.
    #[inline]
    fn entries(&self, node: NodeId, calls: f64) -> f64 {
        if node == NodeId::ROOT || !self.shape.is_probed(node) {
            return 0.0;
        }
        calls + self.resumptions(node) as f64
    }
}
