//! The text files that rank orders come from and go to.

pub(crate) mod hosts;
pub(crate) mod loads;
pub(crate) mod matrix_market;
mod numbers;
pub(crate) mod order;
pub(super) mod text;

/// The largest job that is ordered. Files are not trusted with more.
pub(super) const MAX_RANKS: usize = 1 << 21;
