//! Loads experiments, analyses them and renders the tables.

mod avail;
mod bench;
mod command;
mod engine;
pub mod experiment;
mod export;
mod header;
mod help;
mod launch;
mod load;
mod manual;
mod output;
mod query;
mod rank_order;
mod render;
pub mod request;
pub mod settings;
pub mod table;
mod tables;
mod trace;
pub mod usage;
mod viewer;
mod words;

pub use avail::pat_avail;
pub use bench::pat_bench;
pub use command::pat_report;
pub use launch::{pat_build, pat_run};
pub use manual::pat_help;
pub use rank_order::{grid_order, pat_hostfile};
