//! Loads experiments, analyses them and renders the tables.

mod avail;
mod bench;
mod command;
mod crew;
mod engine;
mod experiment;
mod export;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod header;
mod help;
mod launch;
mod load;
mod manual;
mod output;
mod query;
mod rank_order;
mod render;
mod request;
mod settings;
mod table;
mod tables;
mod text_file;
mod trace;
mod usage;
mod viewer;
mod words;

pub use avail::pat_avail;
pub use bench::pat_bench;
pub use command::pat_report;
pub use launch::{pat_build, pat_run};
pub use manual::pat_help;
pub use rank_order::{grid_order, pat_hostfile};
