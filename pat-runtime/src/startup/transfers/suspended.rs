//! The suspended fibers of all threads, by the point at which each has stopped.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use super::{Depths, MAX_SAVED_BYTES, Point, Span, api};
use crate::base::notes::Warning;
use crate::memory::{Heap, HeapVec, heap_vec};
use crate::os;
use crate::recorder::{Local, SuspendedRegion, WrappedCalls};

/// A prime, since stacks lie a power of two apart.
const BUCKETS: usize = 1021;
/// A fiber that ends by switching away looks suspended for ever, so the oldest give way.
const MAX_IN_A_BUCKET: usize = 128;
/// The stack pointers within this many bytes share a bucket.
const GRANULE_BYTES: usize = 4096;

/// Oldest first.
type Bucket = HeapVec<SuspendedFiber>;

static TABLE: [Mutex<Bucket>; BUCKETS] = [const { Mutex::new(HeapVec::new_in(Heap)) }; BUCKETS];
/// Until it is set, no switch takes a lock.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

pub(super) struct SuspendedFiber {
    pub(super) point: Point,
    pub(super) stack: Span,
    pub(super) open: Option<OpenCalls>,
}

/// All that a fiber has open.
pub(super) struct OpenCalls {
    /// Innermost first.
    regions: HeapVec<SuspendedRegion>,
    api: api::Suspended,
    /// Set if it has stopped inside one, as in a callback of MPI.
    wrapped_calls: Option<WrappedCalls>,
    thread: usize,
}

impl OpenCalls {
    /// Takes what is open above `base` off the thread.
    pub(super) fn suspend(local: &Local, depths: &Depths, base: &Depths) -> Self {
        let regions = (base.regions..depths.regions).filter_map(|_| local.suspend_innermost());
        let open = Self {
            regions: heap_vec(regions),
            api: api::suspend(local, base.api),
            wrapped_calls: depths
                .is_in_another_call(base)
                .then_some(depths.wrapped_calls),
            thread: os::this_thread(),
        };
        local.set_wrapped_calls(base.wrapped_calls);
        open
    }

    pub(super) fn resume(self, local: &Local) {
        // A wrapper would leave its call on the thread on which it began.
        let has_moved = self.thread != os::this_thread();
        for &region in self.regions.iter().rev() {
            if !has_moved || region.is_the_users() {
                local.resume(region);
            }
        }
        api::resume(local, self.api);
        match self.wrapped_calls {
            Some(_) if has_moved => Warning::LostFiber.raise(),
            Some(calls) => local.set_wrapped_calls(calls),
            None => {}
        }
    }
}

pub(super) fn insert(fiber: SuspendedFiber) {
    IS_IN_USE.store(true, Relaxed);
    let Some(mut bucket) = lock(fiber.point.stack_pointer / GRANULE_BYTES) else {
        return;
    };
    if bucket.len() == MAX_IN_A_BUCKET && bucket.remove(0).open.is_some() {
        Warning::LostFiber.raise();
    }
    bucket.push(fiber);
}

/// Removes the fiber that goes on at `target`.
pub(super) fn take(target: Point) -> Option<SuspendedFiber> {
    if !IS_IN_USE.load(Relaxed) {
        return None;
    }
    granules_near(target).find_map(|granule| {
        let mut bucket = lock(granule)?;
        let is_target = |fiber: &SuspendedFiber| fiber.point.is_resumed_at(target);
        let index = bucket.iter().position(is_target)?;
        Some(bucket.remove(index))
    })
}

/// Removes the earlier users of this stack and context, which could be taken for the fiber that now
/// stops at `point`.
pub(super) fn forget(point: Point) {
    if !IS_IN_USE.load(Relaxed) {
        return;
    }
    for mut bucket in granules_near(point).filter_map(lock) {
        bucket.retain(|old| !old.point.is_resumed_at(point) && !point.is_resumed_at(old.point));
    }
}

fn granules_near(point: Point) -> RangeInclusive<usize> {
    let lowest = point.stack_pointer.saturating_sub(MAX_SAVED_BYTES);
    let highest = point.stack_pointer.saturating_add(MAX_SAVED_BYTES);
    lowest / GRANULE_BYTES..=highest / GRANULE_BYTES
}

/// It gives up in the end, since the holder may be a fiber that a signal handler has preempted.
fn lock(granule: usize) -> Option<MutexGuard<'static, Bucket>> {
    const MAX_ATTEMPTS: u32 = 1000;
    for _ in 0..MAX_ATTEMPTS {
        if let Ok(bucket) = TABLE[granule % BUCKETS].try_lock() {
            return Some(bucket);
        }
        std::thread::yield_now();
    }
    Warning::LostFiber.raise();
    None
}
