//! Graph partitioning into parts of exact sizes. A partition is the part of each vertex.

mod anneal;
mod bisect;
mod regroup;
mod swaps;
mod tabu;
mod two_way;

pub(crate) use anneal::{Schedule, anneal};
pub(crate) use bisect::recursive_bisection;
pub(crate) use regroup::regroup;
pub(crate) use swaps::{Swap, Swapper};
pub(crate) use tabu::{MAX_TABU_VERTICES, tabu_search};
