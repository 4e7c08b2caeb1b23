//! What a wrapper does off its usual path: it finds the call's site, and tells the ledger.

use std::ops::Range;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use pat_format::records::NodeKind;

use super::countdown::{Countdown, SAMPLED_CLASSES, class_of};
use super::ledger::{self, Block};
use super::mappings::Owner;
use super::sites::{Call, Callers, Place, Site};
use super::{Heap, connect};
use crate::base::fork;
use crate::memory::heap_vec;
use crate::os::{KeepErrno, clock::cpu_ticks, registers::Registers};
use crate::probes::common::Listed;
use crate::recorder::{Local, StackCache, StackKey};
use crate::sampler::{heap_stacks, python_fingerprint};

/// Runs `job`, unless the process records nothing or a signal has interrupted another `job`.
#[inline(always)]
fn guarded<R>(thread: &Countdown, job: impl FnOnce() -> Option<R>) -> Option<R> {
    // A child may have the lock of a thread that it lacks.
    if fork::is_child() || ledger::has_stopped() {
        thread.stop();
        return None;
    }
    if thread.is_busy.replace(true) {
        return None;
    }
    compiler_fence(SeqCst);
    let _errno = KeepErrno::new();
    // Much of it runs in the kernel or with signals blocked, where no sample can show it.
    let result = Local::with(|local| local.timed_own_work(job));
    compiler_fence(SeqCst);
    thread.is_busy.set(false);
    result
}

/// The allocation that the countdown has picked. If it has failed, the next takes its place.
#[inline(never)]
pub(super) fn allocated(thread: &Countdown, address: usize, size: usize, caller: usize) {
    if address == 0 {
        return;
    }
    guarded(thread, || {
        let (start, class) = (cpu_ticks(), class_of(size));
        let site = site_of(Call::Allocation, caller)?;
        ledger::with(|ledger| {
            ledger.mappings.look_if_due(&mut ledger.sites, start);
            ledger.add(address, size, thread.weight(class), site)?;
            if class < SAMPLED_CLASSES {
                let (calls, index) = ledger.pace.next_stretch(size, ledger.sites.live_bytes);
                thread.begin_stretch(class, calls, index);
                ledger.pace.spend(start, cpu_ticks());
            }
            Some(())
        })
    });
}

/// Call it before the block is freed: afterwards, another thread may get its address.
#[inline(never)]
pub(super) fn freeing(thread: &Countdown, address: usize) -> Option<Block> {
    guarded(thread, || {
        ledger::with(|ledger| {
            // The heap may be at its peak now.
            ledger.mappings.look_if_due(&mut ledger.sites, cpu_ticks());
            Some(ledger.remove(address))
        })?
    })
}

/// Undoes [`freeing`].
pub(super) fn not_freed(thread: &Countdown, address: usize, block: Block) {
    guarded(thread, || ledger::with(|ledger| ledger.put(address, block)));
}

/// A new mapping has replaced whatever was there. Without a `caller` it is no part of the heap.
pub(super) fn mapped(
    thread: &Countdown,
    range: Range<usize>,
    caller: Option<usize>,
    is_sparse: bool,
) {
    guarded(thread, || {
        let owner = caller.and_then(|caller| {
            Some(Owner {
                site: site_of(Call::Mapping, caller)?,
                is_reserve: is_sparse || !connect::is_in_program(caller),
            })
        });
        replace(range, owner, true)
    });
}

/// Call it before the pages are unmapped.
pub(super) fn unmapping(thread: &Countdown, range: Range<usize>) -> Option<Owner> {
    guarded(thread, || {
        ledger::with(|ledger| Some(ledger.mappings.remove(&mut ledger.sites, range, true)))?
    })
}

/// The pages that [`unmapping`] took away are here now. Unless `is_new`, the call has failed.
pub(super) fn remapped(
    thread: &Countdown,
    range: Range<usize>,
    owner: Option<Owner>,
    is_new: bool,
) {
    guarded(thread, || replace(range, owner, is_new));
}

fn replace(range: Range<usize>, owner: Option<Owner>, is_new: bool) -> Option<()> {
    ledger::with(|ledger| {
        let (mappings, sites) = (&mut ledger.mappings, &mut ledger.sites);
        mappings.remove(sites, range.clone(), false);
        if let Some(owner) = owner {
            mappings.add(sites, range, owner, is_new);
        }
        Some(())
    })
}

/// `PAT_heap_stats`, for any copy of the runtime. Returns whether it was recorded.
#[unsafe(no_mangle)]
extern "C" fn pat_heap_reading_v1() -> bool {
    if !connect::is_connected() {
        return false;
    }
    // SAFETY: the connection has set the offset.
    let thread = unsafe { Countdown::of_this_thread() };
    let taken = guarded(thread, || {
        let site = site_of(Call::Reading, 0)?;
        ledger::with(|ledger| {
            ledger.mappings.look_if_due(&mut ledger.sites, cpu_ticks());
            ledger.sites.take_reading(site);
            Some(())
        })
    });
    taken.is_some()
}

/// `None` for what the C library allocates on the runtime's behalf.
///
/// Stacks are unwound from this function's frame, so there must be only one copy of it.
#[inline(never)]
fn site_of(call: Call, caller: usize) -> Option<&'static Site> {
    let mut registers = Registers::default();
    registers.capture();
    let local = Local::with(|local| &raw const *local);
    // SAFETY: it lasts as long as this thread.
    let local = unsafe { &*local };
    if local.is_switched_off() {
        return None;
    }
    local.catch_up_with_pool();
    let open = local.open_node();
    let site_with = |callers| {
        let node = open.filter(|node| node.parent.is_some());
        let node = node.and_then(|node| Some((local.thread_number()?, node.number)));
        ledger::with(|ledger| {
            ledger.sites.at(Place {
                call,
                node,
                callers,
            })
        })
    };
    let without_stack = match caller {
        0 => Callers::Unknown,
        _ => Callers::Innermost(caller),
    };
    // An MPI call's node has its stack, and the library's inner functions are of no interest.
    if open.is_some_and(|node| node.site.kind() == NodeKind::MPI) {
        return site_with(Callers::Unknown);
    }
    let Some(open) = open.filter(|_| local.records_stacks()) else {
        return site_with(without_stack);
    };
    let mut cache = Heap::thread_state(local).0.try_borrow_mut().ok()?;
    let cache = cache.get_or_insert_with(|| Box::new(StackCache::new()));
    let key = StackKey::of_call(open, caller, registers.stack_pointer);
    // One native stack of the interpreter serves any number of Python stacks.
    let mut python_key = None;
    match cache.find(key) {
        Some((site, false)) => return Some(site),
        Some((first, true)) => {
            // SAFETY: this native stack has led to Python's frames.
            let fingerprint = unsafe { python_fingerprint() };
            let first = (&raw const *first).addr();
            python_key = fingerprint.map(|bits| StackKey::of_call(open, bits ^ first, 0));
            if let Some((site, _)) = python_key.and_then(|key| cache.find(key)) {
                return Some(site);
            }
        }
        None => {}
    }
    let mut words = heap_vec([]);
    let (frame, has_python) = heap_stacks::read(&registers, caller, &mut words).unzip();
    let site = site_with(frame.map_or(without_stack, Callers::Stack))?;
    // Without memory for it, the stack is unwound again next time.
    let _ = match python_key {
        Some(key) => cache.insert(key, &[], (site, true)),
        None => cache.insert(key, &words, (site, has_python == Some(true))),
    };
    Some(site)
}
