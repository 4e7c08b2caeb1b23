//! Microbenchmarks of the machine and of its counters, for `pat_bench`.
//!
//! This crate is a part of pat's commands, and has no stable interface of its own.

pub mod counters;
mod kernels;
pub mod network;
pub mod node;
pub mod peak;
