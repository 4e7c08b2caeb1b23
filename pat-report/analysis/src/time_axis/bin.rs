//! What some ranks did in one interval.

use std::collections::BTreeMap;

use pat_experiment::{CallPaths, PathId};
use pat_format::slices::CALL_BUCKETS;
use serde::{Deserialize, Serialize};

/// A sampled run's time outside regions in the kernel, blocked, or waiting for a CPU.
const WITHOUT_SAMPLES: &str = "(without samples)";

/// What a main thread's time is spent on.
#[derive(Clone, Copy)]
pub(crate) enum Share {
    User,
    Mpi,
    /// Waits for other ranks or threads.
    Sync,
    Io,
    Other,
}

impl Share {
    /// Each with its key and its heading.
    pub(crate) const ALL: [(Self, &str, &str); 5] = [
        (Self::User, "user", "User"),
        (Self::Mpi, "mpi", "MPI"),
        (Self::Sync, "sync", "Sync"),
        (Self::Io, "io", "I/O"),
        (Self::Other, "other", "Other"),
    ];
}

/// Counter words, and the nanoseconds of the threads that counted them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Words {
    pub(crate) nanos: u64,
    pub(crate) words: Vec<u128>,
}

impl Words {
    pub(super) fn count(&mut self, word: usize, increase: u128) {
        if word >= pat_counters::MAX_WORDS {
            return;
        }
        self.words.resize(self.words.len().max(word + 1), 0);
        self.words[word] += increase;
    }
}

/// Sums over the ranks. They are integers, so that they come out alike in any order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bin {
    /// The main threads' time, by [`Share`].
    pub(super) nanos: [u64; Share::ALL.len()],
    /// The CPU time of the processes.
    pub(crate) cpu_nanos: u64,
    /// The main threads' time without a CPU.
    pub(crate) runnable_nanos: u64,
    /// See [`Slice::calls`](pat_format::slices::Slice::calls).
    pub(crate) calls: [u64; CALL_BUCKETS],
    pub(crate) message_bytes: u64,
    /// Read and written.
    pub(crate) file_bytes: [u64; 2],
    /// Of each rank's greatest resident size in the interval: the sum, the number and the greatest.
    pub(crate) resident_sum: u64,
    pub(crate) resident_ranks: u64,
    pub(crate) resident_max: u64,
    /// The main threads' nanoseconds by call path, estimated from a few places in each slice.
    pub(super) code: BTreeMap<PathId, u64>,
    /// By set of counters.
    pub(crate) counts: BTreeMap<usize, Words>,
}

/// A damaged file may hold any numbers.
pub(super) fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

impl Bin {
    pub(crate) fn sum<'a>(bins: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for bin in bins {
            sum.add(bin);
        }
        sum
    }

    pub(super) fn add(&mut self, other: &Self) {
        let lists = self.nanos.iter_mut().zip(other.nanos);
        let lists = lists.chain(self.calls.iter_mut().zip(other.calls));
        for (sum, more) in lists.chain(self.file_bytes.iter_mut().zip(other.file_bytes)) {
            add(sum, more);
        }
        add(&mut self.cpu_nanos, other.cpu_nanos);
        add(&mut self.runnable_nanos, other.runnable_nanos);
        add(&mut self.message_bytes, other.message_bytes);
        add(&mut self.resident_sum, other.resident_sum);
        add(&mut self.resident_ranks, other.resident_ranks);
        self.resident_max = self.resident_max.max(other.resident_max);
        for (&path, &nanos) in &other.code {
            add(self.code.entry(path).or_default(), nanos);
        }
        for (&set, more) in &other.counts {
            let own = self.counts.entry(set).or_default();
            add(&mut own.nanos, more.nanos);
            for (word, &increase) in more.words.iter().enumerate() {
                own.count(word, increase);
            }
        }
    }

    /// The main threads' nanoseconds.
    pub(crate) fn time(&self) -> f64 {
        self.nanos.iter().map(|&nanos| nanos as f64).sum()
    }

    /// NaN if no rank was running.
    pub(crate) fn share(&self, share: Share) -> f64 {
        self.nanos[share as usize] as f64 / self.time()
    }

    pub(crate) fn all_calls(&self) -> f64 {
        self.calls.iter().map(|&calls| calls as f64).sum()
    }

    /// The share of the time under each label, the largest first. A path without one is left out.
    pub(crate) fn shares_by<L: Ord>(&self, label: impl Fn(PathId) -> Option<L>) -> Vec<(L, f64)> {
        let total: f64 = self.code.values().map(|&nanos| nanos as f64).sum();
        let mut shares = BTreeMap::new();
        for (&path, &nanos) in self.code.iter().filter(|&(_, &nanos)| nanos > 0) {
            if let Some(label) = label(path) {
                *shares.entry(label).or_insert(0.0) += nanos as f64 / total;
            }
        }
        let mut shares = Vec::from_iter(shares);
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        shares
    }

    /// The shares of the calls, regions and functions, the largest first. A function has the time of
    /// the libraries that it calls.
    pub(crate) fn busiest<'a>(
        &self,
        paths: &'a CallPaths,
        is_sampled: bool,
    ) -> Vec<(&'a str, f64)> {
        self.shares_by(|path| {
            if is_sampled && path == PathId::ROOT {
                return Some(WITHOUT_SAMPLES);
            }
            let is_work = paths.group(path).is_work() && !paths.is_state(path);
            let own = paths.innermost_own_code(path).filter(|_| is_work);
            Some(paths.name(own.unwrap_or(path)))
        })
    }
}
