//! Counter groups, presets and derived metrics, and the opening and reading of counters.

#[cfg(feature = "derive")]
pub mod derive;
mod plan;
mod thread;

#[cfg(feature = "derive")]
pub use derive::{Block, Evaluator, Line, Sums};
pub use plan::Plan;
pub use thread::ThreadCounters;

/// No plan has more words than this.
pub const MAX_WORDS: usize = 128;
