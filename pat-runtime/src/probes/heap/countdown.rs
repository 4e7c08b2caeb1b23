//! Picks the allocations that are sampled.
//!
//! A thread's calls are sorted by size, into classes of a factor of two. Those of one class form
//! stretches, and one call of each stretch is drawn at random to stand for all of it. So the
//! estimates have no bias, whatever the pattern of the calls, and a stretch of one call is exact.

use std::arch::asm;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// Every block of a higher class is recorded: those of 256 KiB or more.
pub(super) const SAMPLED_CLASSES: usize = 18;

// `pat_preload_heap` has this many bytes for each thread.
const _: () = assert!(size_of::<Countdown>() <= 512);

static OFFSET: AtomicIsize = AtomicIsize::new(0);

/// It begins as zeros, with a first stretch of one call in each class.
#[repr(C)]
pub(super) struct Countdown {
    /// By class: the calls that come before the next sample.
    calls_to_skip: [Cell<u32>; usize::BITS as usize],
    stretches: [Cell<Stretch>; SAMPLED_CLASSES],
    /// Whether the thread is recording a call.
    pub(super) is_busy: Cell<bool>,
}

/// The stretch of the next sample.
#[derive(Clone, Copy, Default)]
struct Stretch {
    /// Its calls, without the sample.
    others: u32,
    /// Those of them that come after the sample.
    later: u32,
}

/// # Safety
/// Each thread must have zeroed room for a `Countdown`, at this offset from its thread
/// pointer.
pub(super) unsafe fn set_offset(offset: isize) {
    OFFSET.store(offset, Relaxed);
}

#[inline(always)]
pub(super) fn class_of(size: usize) -> usize {
    (size | 1).ilog2() as usize
}

impl Countdown {
    /// # Safety
    /// [`set_offset`] must have been called, as it has in any wrapper.
    #[inline(always)]
    pub(super) unsafe fn of_this_thread<'a>() -> &'a Self {
        let thread: usize;
        // SAFETY: it only reads the thread pointer. The rest is the promise given to `set_offset`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("mov {}, fs:0", out(reg) thread, options(nostack, preserves_flags, readonly));
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {}, tpidr_el0", out(reg) thread, options(nostack, preserves_flags, nomem));
            &*ptr::with_exposed_provenance(thread.wrapping_add_signed(OFFSET.load(Relaxed)))
        }
    }

    /// Counts a call, and returns whether it is passed over. If not, each later one is a sample too,
    /// until [`begin_stretch`](Self::begin_stretch).
    #[inline(always)]
    pub(super) fn skips(&self, size: usize) -> bool {
        let count = &self.calls_to_skip[class_of(size)];
        let Some(left) = count.get().checked_sub(1) else {
            return false;
        };
        count.set(left);
        true
    }

    /// Runs a `call` of the allocator that is counted already, and may call `malloc` for its block.
    #[inline(always)]
    pub(super) fn uncounted<R>(&self, size: usize, call: impl FnOnce() -> R) -> R {
        /// `operator new` may throw.
        struct Restore<'a>(&'a Cell<u32>, u32);
        impl Drop for Restore<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        let count = &self.calls_to_skip[class_of(size)];
        let _restore = Restore(count, count.replace(u32::MAX));
        call()
    }

    /// How many calls the sample of this class stands for.
    pub(super) fn weight(&self, class: usize) -> u32 {
        let stretch = self.stretches.get(class);
        stretch.map_or(1, |stretch| stretch.get().others + 1)
    }

    /// After a sample, sets the next stretch to `calls`, of which the one at `index` is drawn.
    pub(super) fn begin_stretch(&self, class: usize, calls: u32, index: u32) {
        let before = self.stretches[class].replace(Stretch {
            others: calls - 1,
            later: calls - 1 - index,
        });
        self.calls_to_skip[class].set(before.later + index);
    }

    /// Passes over nearly all calls, in a process that records none.
    pub(super) fn stop(&self) {
        for count in &self.calls_to_skip {
            count.set(u32::MAX);
        }
    }

    #[cfg(test)]
    pub(super) fn new() -> Self {
        Self {
            calls_to_skip: [const { Cell::new(0) }; usize::BITS as usize],
            stretches: Default::default(),
            is_busy: Cell::new(false),
        }
    }
}
