//! The statistics over a row's ranks from which all its cells are computed.

use pat_base::stat::Stat;
use pat_experiment::{Rank, WorkerCaveat};
use pat_format::records::SIZE_BINS;
use serde::{Deserialize, Serialize};

use crate::query::Quantity::{self, *};

/// Each quantity over the ranks of a selection.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    quantities: [Stat; Quantity::COUNT],
    /// The number of messages in each size bin.
    pub(crate) size_bins: [Stat; SIZE_BINS],
    /// Whether the time of some rank is that of a worker thread.
    pub(crate) is_worker_thread_time: bool,
    /// The seconds to which each [`WorkerCaveat`] applies, on all ranks and threads together.
    pub(super) caveat_times: [f64; WorkerCaveat::ALL.len()],
}

impl Figures {
    pub fn of(&self, quantity: Quantity) -> &Stat {
        &self.quantities[quantity as usize]
    }

    #[inline]
    pub(super) fn add(&mut self, quantity: Quantity, value: f64) {
        self.quantities[quantity as usize].add(value);
    }

    #[inline]
    pub(super) fn merge_into(&mut self, quantity: Quantity, values: &Stat) {
        self.quantities[quantity as usize].merge(values);
    }

    /// Adds the quantities that are the same in all of a rank's rows.
    pub(super) fn add_process(&mut self, rank: &Rank) {
        self.add(ProcessTime, rank.run_time());
        if let Some(bytes) = rank.usage.peak_resident_bytes {
            self.add(PeakMemory, bytes as f64);
        }
    }

    fn stats(&mut self) -> impl Iterator<Item = &mut Stat> {
        self.quantities.iter_mut().chain(&mut self.size_bins)
    }

    /// Adds the figures of other ranks.
    pub(super) fn merge(&mut self, other: &Self) {
        let others = other.quantities.iter().chain(&other.size_bins);
        for (stat, other) in self.stats().zip(others) {
            stat.merge(other);
        }
        self.is_worker_thread_time |= other.is_worker_thread_time;
        for (sum, more) in self.caveat_times.iter_mut().zip(other.caveat_times) {
            *sum += more;
        }
    }

    /// Raises each statistic to that of `other`, where that is greater.
    pub(super) fn raise_to(&mut self, other: &Self) {
        let others = other.quantities.iter().chain(&other.size_bins);
        for (stat, other) in self.stats().zip(others) {
            if stat.count == 0 {
                *stat = *other;
            } else if other.count > 0 {
                stat.sum = stat.sum.max(other.sum);
                stat.min = stat.min.max(other.min);
                stat.max = stat.max.max(other.max);
            }
        }
    }

    /// Makes times and samples unknown.
    pub(super) fn forget_times(&mut self) {
        for quantity in [
            Time,
            BusiestTime,
            MaxTime,
            ThreadTime,
            CallTime,
            RawTime,
            Overhead,
            Samples,
        ] {
            self.quantities[quantity as usize] = Stat::default();
        }
    }

    /// The same, with the time of each rank's busiest thread.
    pub(super) fn of_busiest(&self) -> Self {
        let mut figures = self.clone();
        figures.quantities[Time as usize] = *self.of(BusiestTime);
        figures
    }
}
