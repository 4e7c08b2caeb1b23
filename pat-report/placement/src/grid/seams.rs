//! Where to begin the tiles along an axis.
//!
//! The links of a grid hardly care, but other traffic may: the coarse levels of a multigrid cross
//! some planes and not others.

use itertools::Itertools;

use super::{Grid, Links, inverse, strides};
use crate::graph::Graph;

/// Where a walk begins on an axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    At(usize),
    /// And it goes backwards.
    FarEnd,
}

impl Start {
    /// Where the walk is after some steps.
    pub(super) fn place(self, step: usize, extent: usize) -> usize {
        match self {
            Self::At(first) if first + step < extent => first + step,
            Self::At(first) => first + step - extent,
            Self::FarEnd => extent - 1 - step,
        }
    }
}

/// What a cut across an axis would cost at each place.
pub(super) struct Seams {
    /// The weight that crosses the plane before each place.
    weights: Vec<i64>,
    is_ring: bool,
}

impl Seams {
    /// The start with the least weight on the planes between tiles with these bounds.
    pub(super) fn lightest_start(&self, bounds: &[usize]) -> Start {
        let extent = self.weights.len();
        let weight = |&start: &Start| {
            let plane = |&bound: &usize| match start {
                Start::At(first) => (first + bound) % extent,
                Start::FarEnd => (extent - bound) % extent,
            };
            bounds[1..]
                .iter()
                .map(|bound| i128::from(self.weights[plane(bound)]))
                .sum::<i128>()
        };
        let firsts = 0..if self.is_ring && bounds.len() > 2 {
            bounds[1]
        } else {
            1
        };
        firsts
            .map(Start::At)
            .chain([Start::FarEnd])
            .min_by_key(weight)
            .expect("there are starts")
    }
}

impl Grid {
    pub(super) fn seams(&self, graph: &Graph) -> Vec<Seams> {
        let point_of = inverse(&self.rank_at);
        let strides = strides(&self.axes.iter().map(|axis| axis.extent).collect_vec());
        let seams = self.axes.iter().zip(strides).map(|(axis, stride)| {
            let (extent, is_ring) = (axis.extent, axis.links == Links::Periodic);
            // Each edge adds its weight to a run of planes: these are the steps of their sums.
            let mut steps = vec![0; extent + 1];
            for (a, b, weight) in graph.all_edges() {
                let [a, b] = [a, b].map(|rank| point_of[rank as usize] / stride % extent);
                let goes_round = is_ring && 2 * a.abs_diff(b) > extent;
                let change = if goes_round { -weight } else { weight };
                steps[0] += if goes_round { weight } else { 0 };
                steps[a.min(b) + 1] += change;
                steps[a.max(b) + 1] -= change;
            }
            let sums = steps[..extent].iter().scan(0, |sum, step| {
                *sum += step;
                Some(*sum)
            });
            Seams {
                weights: sums.collect(),
                is_ring,
            }
        });
        seams.collect()
    }
}
