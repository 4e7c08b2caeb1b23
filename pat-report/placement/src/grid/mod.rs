//! Cartesian process grids: finding one in a matrix, and cutting it into nodes.

mod blocking;
mod cells;
mod numbered;
mod product;
mod seams;

pub use cells::{CellWalk, cell_order};

use crate::graph::Graph;
use crate::{Matrix, Order};

/// A grid is named only if its links carry this share of the traffic.
const MIN_SHARE: f64 = 0.75;
/// Diagonal neighbours count too if no axis is shorter than this; else nearly all ranks are such.
const MIN_EXTENT_FOR_DIAGONALS: usize = 4;
/// Shares that differ by less are equal.
const ROUNDING: f64 = 1e-9;

/// Which ranks on a line of the grid talk to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// Neighbours.
    Open,
    /// Neighbours, and the two ends.
    Periodic,
    /// All of them, as in the transposes of an FFT.
    AllToAll,
}

/// One dimension of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The number of ranks along it.
    pub extent: usize,
    /// How they are linked. Two ranks are always [`Links::Open`].
    pub links: Links,
}

/// A Cartesian grid that a matrix's traffic follows.
#[derive(Clone, Debug)]
pub struct Grid {
    axes: Vec<Axis>,
    /// The rank at each point, last axis fastest.
    rank_at: Vec<u32>,
    /// The traffic on the links of each axis, as a share of all.
    shares: Vec<f64>,
    /// The share between diagonal neighbours, as in a 9- or 27-point stencil.
    diagonal_share: f64,
}

impl Grid {
    /// The grid of one to four dimensions whose links carry most of the traffic, however its ranks
    /// are numbered.
    pub fn detect(matrix: &Matrix) -> Option<Self> {
        let candidates = Self::candidates(&Graph::new(matrix)).into_iter();
        Self::best(candidates.filter(|grid| grid.axes.len() <= 4 && grid.share() >= MIN_SHARE))
    }

    /// The axes, the one along which row-major rank numbers change fastest last.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The share of all traffic that runs on the grid's links.
    pub fn share(&self) -> f64 {
        self.shares.iter().sum::<f64>() + self.diagonal_share
    }

    /// Whether the ranks are numbered row by row.
    pub fn is_row_major(&self) -> bool {
        self.rank_at.is_sorted()
    }

    /// The first of those that explain most.
    fn best(grids: impl Iterator<Item = Self>) -> Option<Self> {
        grids.reduce(|best, grid| {
            if grid.share() > best.share() + ROUNDING {
                grid
            } else {
                best
            }
        })
    }

    /// Every grid that fits the graph, however little of the traffic it explains.
    pub(crate) fn candidates(graph: &Graph) -> Vec<Self> {
        let mut grids: Vec<Self> = numbered::find(graph).into_iter().collect();
        for grid in product::find(graph) {
            if grids
                .iter()
                .all(|known| (known.share() - grid.share()).abs() > ROUNDING)
            {
                grids.push(grid);
            }
        }
        grids
    }

    /// Measures how the traffic runs along each axis of this arrangement of the ranks.
    fn measured(graph: &Graph, extents: &[usize], rank_at: Vec<u32>) -> Self {
        /// The weight of the edges along an axis, by how far they reach.
        #[derive(Clone, Copy, Default)]
        struct Reach {
            next: i64,
            round: i64,
            far: i64,
            far_links: usize,
        }
        let point_of = inverse(&rank_at);
        let strides = strides(extents);
        let mut reaches = vec![Reach::default(); extents.len()];
        let has_diagonals = extents
            .iter()
            .all(|&extent| extent >= MIN_EXTENT_FOR_DIAGONALS);
        let touch = |a: usize, b: usize| {
            let mut apart = strides.iter().zip(extents).map(|(stride, extent)| {
                ((a / stride % extent).abs_diff(b / stride % extent), extent)
            });
            apart.all(|(steps, extent)| steps <= 1 || steps == extent - 1)
        };
        let mut diagonal = 0;
        for (a, b, weight) in graph.all_edges() {
            let (a, b) = (point_of[a as usize], point_of[b as usize]);
            let (low, distance) = (a.min(b), a.abs_diff(b));
            let axis = strides.partition_point(|&stride| stride > distance);
            let (stride, extent) = (strides[axis], extents[axis]);
            let steps = distance / stride;
            if distance % stride == 0 && low / stride % extent + steps < extent {
                let reach = &mut reaches[axis];
                match steps {
                    1 => reach.next += weight,
                    _ if steps == extent - 1 => reach.round += weight,
                    _ => (reach.far, reach.far_links) = (reach.far + weight, reach.far_links + 1),
                }
            } else if has_diagonals && touch(a, b) {
                diagonal += weight;
            }
        }
        let total = graph.total_weight() as f64;
        let classify = |(&extent, reach): (&usize, Reach)| {
            // Links count if they are at least a quarter as heavy as those between neighbours.
            let heavy = |weight: i64, links: usize| {
                4.0 * weight as f64 / links as f64 >= reach.next as f64 / (extent - 1) as f64
            };
            let far_per_line = extent * extent.saturating_sub(3) / 2;
            let complete = extent > 3 && reach.far_links == far_per_line * (rank_at.len() / extent);
            let (links, weight) = if complete && heavy(reach.far, far_per_line) {
                (Links::AllToAll, reach.next + reach.round + reach.far)
            } else if extent > 2 && heavy(reach.round, 1) {
                (Links::Periodic, reach.next + reach.round)
            } else {
                (Links::Open, reach.next)
            };
            (Axis { extent, links }, weight as f64 / total)
        };
        let (axes, shares): (Vec<Axis>, _) = extents.iter().zip(reaches).map(classify).unzip();
        // One line on which all talk to all is no grid: it would fit any dense matrix.
        let shares = if matches!(
            axes[..],
            [Axis {
                links: Links::AllToAll,
                ..
            }]
        ) {
            vec![0.0]
        } else {
            shares
        };
        Self {
            axes,
            rank_at,
            shares,
            diagonal_share: diagonal as f64 / total,
        }
    }
}

/// The distance in row-major numbers between neighbours along each axis.
fn strides(extents: &[usize]) -> Vec<usize> {
    (1..=extents.len())
        .map(|axis| extents[axis..].iter().product())
        .collect()
}

/// The point of each rank.
fn inverse(rank_at: &[u32]) -> Vec<usize> {
    Order(rank_at.to_vec()).slots()
}
