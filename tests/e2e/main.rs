//! End-to-end tests. Those marked `#[ignore]` need root or minutes; `tests/run --all` runs them.

mod counters;
mod features;
mod files;
mod guest;
mod lammps;
mod mpi_job;
mod rank_order;
mod regions;
mod report;
