//! Reduces the ranks of a selection to its figures. For large jobs it works in parallel and on many
//! rows in one pass, and caches the results.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pat_experiment::{LocalRank, NodeSums, RankId, is_worth_reading_all};
use pat_parallel::{PARTS, Store, Task};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::accumulator::Accumulator;
use super::remote::{RemoteRows, SelectionKey};
use super::{Figures, Selection};

/// Fewer ranks than this are not worth a rayon job, nor an entry in the [`FiguresCache`].
pub(super) const MIN_PARALLEL_RANKS: usize = 256;
/// The accumulators of this many rows fit in a core's cache.
const ROWS_AT_ONCE: usize = 256;
/// The figures of this many ranks fit in there beside them.
const RANKS_IN_A_CHUNK: usize = 16;

/// The figures over all ranks of an experiment, which its tables ask for again and again.
#[derive(Default)]
struct FiguresCache(Mutex<HashMap<SelectionKey, Figures>>);

impl FiguresCache {
    fn lock(&self) -> MutexGuard<'_, HashMap<SelectionKey, Figures>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Selection<'a> {
    /// Its quantities over its ranks.
    pub fn figures(&self) -> Figures {
        let mut figures = self.cached_or_reduced();
        if self.experiment.wait_caveats.are_all_unknown(&self.paths) {
            figures.forget_times();
        }
        figures
    }

    fn cached_or_reduced(&self) -> Figures {
        if let [rank] = self.ranks[..]
            && let Some(rank) = rank.local()
        {
            let mut accumulator = Accumulator::new(self);
            accumulator.add(rank, &[]);
            let mut figures = accumulator.finish().clone();
            figures.add_process(&rank);
            return figures;
        }
        Self::prepare([self]);
        let cached = self
            .cache_key()
            .and_then(|key| self.cache().lock().get(&key).cloned());
        cached.unwrap_or_else(|| reduce(&[self]).remove(0))
    }

    /// Computes the figures of many rows of one experiment in one pass, and caches them.
    pub(crate) fn prepare<'s>(rows: impl IntoIterator<Item = &'s Self>)
    where
        'a: 's,
    {
        let is_new = |row: &&Self| {
            row.cache_key()
                .is_some_and(|key| !row.cache().lock().contains_key(&key))
        };
        let rows: Vec<_> = rows.into_iter().filter(is_new).collect();
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let figures = reduce(rows);
            let keys = rows.iter().filter_map(|row| row.cache_key());
            rows[0].cache().lock().extend(keys.zip(figures));
        }
    }

    /// `None` if its figures are not cached.
    fn cache_key(&self) -> Option<SelectionKey> {
        let ranks = self.ranks.len();
        (ranks > MIN_PARALLEL_RANKS && ranks == self.experiment.ranks.len())
            .then(|| SelectionKey::of(self))
    }

    fn cache(&self) -> Arc<FiguresCache> {
        self.experiment.caches.get()
    }
}

/// The figures of rows that have the same ranks.
fn reduce(rows: &[&Selection<'_>]) -> Vec<Figures> {
    let (local, remote) = RemoteRows::distribute(rows);
    let tasks = remote
        .into_iter()
        .map(|(worker, rows)| (worker, ReduceTask(rows)));
    let (mut parts, others) =
        pat_parallel::ask_while(tasks.collect(), || reduce_by_part(&local, rows));
    parts.extend(others.into_iter().flatten());
    // A fixed order makes the sums round alike on any number of cores and processes.
    parts.sort_by_key(|(first_rank, _)| *first_rank);
    let mut totals = vec![Figures::default(); rows.len()];
    for (_, part) in parts {
        for (total, figures) in totals.iter_mut().zip(part) {
            total.merge(&figures);
        }
    }
    totals
}

/// The rows' figures in each of the [`PARTS`] fixed parts that has some of `ranks`, with the number
/// of the part's first rank.
fn reduce_by_part<'a>(
    ranks: &[LocalRank<'a>],
    rows: &[&Selection<'a>],
) -> Vec<(RankId, Vec<Figures>)> {
    let mut ranks = Cow::from(ranks);
    if !ranks.is_sorted_by_key(|rank| rank.owner.part) {
        ranks.to_mut().sort_by_cached_key(|rank| rank.owner.part);
    }
    let parts = Vec::from_iter(ranks.chunk_by(|a, b| a.owner.part == b.owner.part));
    let parts_at_once = if ranks.len() > MIN_PARALLEL_RANKS {
        1
    } else {
        PARTS
    };
    let parts = parts.into_par_iter().with_min_len(parts_at_once);
    let paths = rows.iter().map(|row| row.paths.len());
    let all_paths = rows[0].experiment.paths.all().count();
    // The sums over all paths are known already.
    let wanted = paths.filter(|&paths| paths < all_paths).sum();
    let reads_ahead = rows[0].thread.is_none() && is_worth_reading_all(wanted, all_paths);
    let accumulators = || Vec::from_iter(rows.iter().map(|row| Accumulator::new(row)));
    let parts = parts.map_init(accumulators, |accumulators, ranks| {
        let mut processes = Figures::default();
        let mut read = vec![Vec::new(); RANKS_IN_A_CHUNK];
        for chunk in ranks.chunks(RANKS_IN_A_CHUNK) {
            for (rank, by_thread) in chunk.iter().zip(&mut read) {
                processes.add_process(rank);
                if reads_ahead {
                    read_threads(*rank, by_thread);
                }
            }
            for accumulator in &mut *accumulators {
                for (&rank, by_thread) in chunk.iter().zip(&read) {
                    accumulator.add(rank, by_thread);
                }
            }
        }
        let figures = accumulators.iter_mut().map(|accumulator| {
            let mut figures = accumulator.finish().clone();
            figures.merge(&processes);
            accumulator.reset();
            figures
        });
        (ranks[0].number, figures.collect())
    });
    parts.collect()
}

fn read_threads(rank: LocalRank<'_>, by_thread: &mut Vec<Vec<NodeSums>>) {
    by_thread.resize(rank.threads().len(), Vec::new());
    for (thread, by_node) in rank.threads().iter().zip(by_thread) {
        thread.read_sums_by_node(&rank, by_node);
    }
}

/// Computes the figures of a worker's parts.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReduceTask(RemoteRows);

impl Task for ReduceTask {
    type Answer = Vec<(RankId, Vec<Figures>)>;

    fn run(self, store: &mut Store) -> impl Serialize {
        self.0.with_selections(store, |rows, ranks| {
            reduce_by_part(ranks, &Vec::from_iter(rows))
        })
    }
}
