//! Fits performance models to measured times, in pure functions.
//!
//! Noise grows with the time measured, so every fit minimizes relative errors. All times must be
//! above 0. This crate is a part of pat's commands, and has no stable interface of its own.

mod curve;
mod law;
mod least_squares;
mod line;
mod optimum;
mod search;
mod student;

pub use curve::Curve;
pub use law::{Factor, Law};
pub use least_squares::Estimate;
pub use line::Line;
pub use optimum::{MOST_RANKS, fastest_ranks};
pub use search::{Found, Point, search};
