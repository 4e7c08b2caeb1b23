//! Goes over the ranks of large jobs: in parallel, for many rows at once, and once for each row.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::selection::Tally;
use super::{Figures, Selection};
use crate::experiment::{PathId, Rank};
use crate::query::Threads;

/// Fewer ranks are not worth a task of their own, nor a place among the [`KnownFigures`].
const LEAST_RANKS: usize = 256;
const MOST_TASKS: usize = 64;
/// The tallies of this many rows stay in a core's cache.
const ROWS_AT_ONCE: usize = 256;

/// Paths, thread, size bin, whether it is a function, and what the view adds to these.
type Key = (Arc<[PathId]>, Option<u32>, Option<u8>, bool, Threads, bool);

/// The figures over all ranks of an experiment, which its tables ask for again and again.
#[derive(Default)]
pub(crate) struct KnownFigures(Mutex<HashMap<Key, Figures>>);

impl<'a> Selection<'a> {
    pub(crate) fn figures(&self) -> Figures {
        if self.ranks.len() <= LEAST_RANKS {
            let mut tally = Tally::new(self);
            self.ranks.iter().for_each(|rank| tally.add(rank));
            return tally.take();
        }
        Self::prepare([self]);
        let known = self.key().and_then(|key| self.known().get(&key).cloned());
        known.unwrap_or_else(|| sweep(&self.ranks, &[self]).remove(0))
    }

    /// Works out the figures of many rows of one experiment in one pass, for `figures` to find.
    pub(crate) fn prepare<'s>(rows: impl IntoIterator<Item = &'s Self>)
    where
        'a: 's,
    {
        let is_new = |row: &&Self| row.key().is_some_and(|it| !row.known().contains_key(&it));
        let rows: Vec<_> = rows.into_iter().filter(is_new).collect();
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let figures = sweep(&rows[0].ranks, rows);
            let keys = rows.iter().filter_map(|row| row.key());
            rows[0].known().extend(keys.zip(figures));
        }
    }

    /// One number for each rank, from its own figures.
    pub(crate) fn by_rank(&self, number: impl Fn(&Figures) -> f64 + Sync) -> Vec<f64> {
        let ranks = self.ranks.par_iter().with_min_len(LEAST_RANKS);
        let numbers = ranks.map_init(
            || Tally::new(self),
            |tally, rank| {
                tally.add(rank);
                number(&tally.take())
            },
        );
        numbers.collect()
    }

    fn key(&self) -> Option<Key> {
        let Self {
            experiment,
            view,
            paths,
            ranks,
            thread,
            size_bin,
            is_function,
        } = self;
        (ranks.len() > LEAST_RANKS && ranks.len() == experiment.ranks.len()).then(|| {
            (
                paths.clone(),
                *thread,
                *size_bin,
                *is_function,
                view.threads,
                view.subtracts_overhead,
            )
        })
    }

    fn known(&self) -> MutexGuard<'a, HashMap<Key, Figures>> {
        let known = self.experiment.known_figures.0.lock();
        known.unwrap_or_else(PoisonError::into_inner)
    }
}

/// The tasks depend on the ranks alone, so sums round alike on any number of cores.
fn sweep<'a>(ranks: &[&'a Rank], rows: &[&Selection<'a>]) -> Vec<Figures> {
    let tasks = ranks.par_chunks(ranks.len().div_ceil(MOST_TASKS).max(LEAST_RANKS));
    let parts = tasks.map(|ranks| {
        let mut tallies: Vec<_> = rows.iter().map(|row| Tally::new(row)).collect();
        // A few ranks at a time stay in the nearest cache, as does one tally.
        for few in ranks.chunks(16) {
            for tally in &mut tallies {
                few.iter().for_each(|rank| tally.add(rank));
            }
        }
        tallies.iter_mut().map(Tally::take).collect::<Vec<_>>()
    });
    let mut totals = vec![Figures::default(); rows.len()];
    for part in parts.collect::<Vec<_>>() {
        totals.iter_mut().zip(part).for_each(|(a, b)| a.merge(&b));
    }
    totals
}
