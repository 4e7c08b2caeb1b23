//! One slice, as the runtime keeps it.

use pat_format::slices::{CALL_BUCKETS, TimeUse};

use super::places::{Dice, Places};

/// Figures that only grow, either since the start or within one slice. Times are in nanoseconds, and
/// the fields are those of [`pat_format::slices::Slice`].
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub(super) times: [u64; TimeUse::COUNT],
    pub(super) cpu: u64,
    pub(super) runnable: u64,
    pub(super) calls: [u64; CALL_BUCKETS],
    pub(super) messages: u64,
    pub(super) message_bytes: u64,
    pub(super) file_bytes: [u64; 2],
    pub(super) counted: u64,
}

impl Sums {
    pub(super) fn figures(&mut self) -> impl Iterator<Item = &mut u64> {
        let single = [
            &mut self.cpu,
            &mut self.runnable,
            &mut self.messages,
            &mut self.message_bytes,
            &mut self.counted,
        ];
        let lists = self.times.iter_mut().chain(&mut self.calls);
        lists.chain(&mut self.file_bytes).chain(single)
    }
}

/// The extremes of some readings of memory, in bytes.
#[derive(Clone, Copy)]
pub(super) struct MemoryRange {
    pub(super) low: u64,
    pub(super) high: u64,
    pub(super) low_data: u64,
}

impl MemoryRange {
    pub(super) fn spanning(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first.into_iter().chain(second).reduce(|a, b| Self {
            low: a.low.min(b.low),
            high: a.high.max(b.high),
            low_data: a.low_data.min(b.low_data),
        })
    }
}

#[derive(Default)]
pub(in crate::output) struct LiveSlice {
    /// In nanoseconds since the start of recording.
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) sums: Sums,
    pub(super) places: Places,
    pub(super) memory: Option<MemoryRange>,
    pub(super) counts: &'static mut [u64],
    /// Whether `counts` lacks those of some thread.
    pub(super) lacks_counts: bool,
}

impl LiveSlice {
    pub(super) fn length(&self) -> u64 {
        self.end - self.start
    }

    /// Takes in the slice that follows it.
    pub(super) fn absorb(&mut self, next: &mut Self, dice: &mut Dice) {
        let both = [&*self, &*next].map(|slice| (&slice.places, slice.length()));
        self.places = Places::merged(both, dice);
        self.end = next.end;
        self.memory = MemoryRange::spanning(self.memory, next.memory);
        self.lacks_counts |= next.lacks_counts;
        let own = self.sums.figures().chain(&mut *self.counts);
        for (sum, more) in own.zip(next.sums.figures().chain(&mut *next.counts)) {
            *sum = sum.saturating_add(*more);
        }
    }
}
