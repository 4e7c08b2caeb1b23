//! The text files that rank orders come from and go to.

pub(super) mod hosts;
pub(super) mod loads;
pub(super) mod matrix_market;
mod numbers;
pub(super) mod order;
pub(super) mod text;

pub(crate) use text::read;

/// The largest job that is ordered. Files are not trusted with more.
pub(super) const MAX_RANKS: usize = 1 << 21;
