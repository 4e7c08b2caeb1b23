//! The recorder's thread-local state: the thread's cursor, and its guard against re-entry.
//!
//! A probe takes the cursor out of its slot and puts it back afterwards. A probe that runs in
//! between, in a signal handler or an annotated allocator, finds the slot empty and records
//! nothing.

interposing! {
    mod wrapping;
}

mod attaching;
pub(super) mod frames;
pub(super) mod logging;
mod own_work;
mod regions;
pub(crate) mod workers;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{Ordering, compiler_fence};

use pat_format::records::NodeKind;

use super::RecorderHooks;
use super::cursor::Cursor;
use super::forwarding::{RuntimeVTable, ThreadHandle};
use super::registry::ThreadRegistry;
use super::tree::Tree;
use crate::base::Hooks;
use crate::os::{KeepErrno, NoCancellation};

type Slot = Cell<Option<&'static mut Cursor>>;

/// How a thread is recorded.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    /// No probe has run on this thread. It may have its cursor already, in `general`.
    New,
    /// Only passive probes have run; see `enter_passively`.
    #[cfg_attr(not(feature = "preload"), expect(dead_code))]
    Passive(&'static ThreadRegistry),
    /// The cursor is in one of the slots, unless a probe has it.
    Recording(&'static ThreadRegistry),
    /// Another copy of the runtime records.
    Forwarding(&'static RuntimeVTable, ThreadHandle),
    /// Nothing is recorded, for now or permanently.
    Off,
}

pub(crate) struct Local {
    /// Holds the cursor if probes read nothing but the CPU's clock.
    fast: Slot,
    /// Holds it otherwise: with counters, a full trace or the monotonic clock, or in a rayon pool.
    general: Slot,
    mode: Cell<Mode>,
    /// How many of the program's calls into a wrapped library, such as MPI, are open. The calls
    /// that the library makes meanwhile are not the program's.
    pub(crate) library_depth: Cell<u8>,
    pub(crate) is_in_own_work: Cell<bool>,
    pub(crate) frames: frames::Frames,
    relations: workers::Relations,
    pub(crate) probe_states: ManuallyDrop<<Hooks as RecorderHooks>::ProbeStates>,
}

thread_local! {
    // No destructor, so it is there from the first constructor to the last destructor.
    static LOCAL: Local = const {
        Local {
            fast: Cell::new(None),
            general: Cell::new(None),
            mode: Cell::new(Mode::New),
            library_depth: Cell::new(0),
            is_in_own_work: Cell::new(false),
            frames: frames::Frames::new(),
            relations: workers::Relations::new(),
            probe_states: ManuallyDrop::new(Hooks::NEW_PROBE_STATES),
        }
    };
}

interposing! {
    static OFFSET: crate::os::tls::FixedOffset = crate::os::tls::FixedOffset::unknown();

    #[inline(always)]
    fn address() -> *const Local {
        #[cold]
        #[inline(never)]
        fn look_up() -> *const Local {
            LOCAL.with(std::ptr::from_ref)
        }
        OFFSET.get().unwrap_or_else(look_up)
    }

    impl Local {
        /// Makes [`with`](Self::with) quicker from now on, if the loader allows it.
        pub(crate) fn fix_offset(&self) {
            if !crate::loader::is_runtime_loaded_late() {
                // SAFETY: the program was started with this library.
                unsafe { OFFSET.set(self, crate::loader::static_tls_bytes()) };
            }
        }
    }
}

not_interposing! {
    #[inline(always)]
    fn address() -> *const Local {
        LOCAL.with(std::ptr::from_ref)
    }
}

/// Runs `job` with the slot's cursor; `None` if the slot is empty.
#[inline(always)]
fn with_cursor_in<R>(slot: &Slot, job: impl FnOnce(&mut Cursor) -> R) -> Option<R> {
    Some(use_and_return(slot.take()?, slot, job))
}

#[inline(always)]
fn use_and_return<R>(
    cursor: &'static mut Cursor,
    slot: &Slot,
    job: impl FnOnce(&mut Cursor) -> R,
) -> R {
    compiler_fence(Ordering::SeqCst);
    let result = job(cursor);
    compiler_fence(Ordering::SeqCst);
    slot.set(Some(cursor));
    result
}

impl Local {
    #[inline(always)]
    pub(crate) fn with<R>(job: impl FnOnce(&Self) -> R) -> R {
        // `LocalKey::with` is not inlined with a large `job`, which costs a tenth of a region.
        // SAFETY: the value has no destructor, so it lasts as long as this thread.
        job(unsafe { &*address() })
    }

    /// The primary copy of the runtime, if this one forwards to it. Annotations ask this first,
    /// since `enter` and `leave` reach the primary only on their cold paths.
    #[inline(always)]
    pub(super) fn primary(&self) -> Option<(&'static RuntimeVTable, ThreadHandle)> {
        match self.mode.get() {
            Mode::Forwarding(primary, thread) => Some((primary, thread)),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn with_cursor<R>(&self, job: impl FnOnce(&mut Cursor) -> R) -> Option<R> {
        let (slot, cursor) = match self.fast.take() {
            Some(cursor) => (&self.fast, cursor),
            None => (&self.general, self.general.take()?),
        };
        Some(use_and_return(cursor, slot, job))
    }

    /// If true, this copy of the runtime records this thread. It is a quick test; false proves
    /// nothing.
    #[inline(always)]
    pub(crate) fn has_fast_cursor(&self) -> bool {
        let cursor = self.fast.take();
        let is_there = cursor.is_some();
        self.fast.set(cursor);
        is_there
    }

    /// Runs the runtime's own work with recording off, since that work may call annotated code such
    /// as an allocator. It keeps `errno`, and disables cancellation.
    pub(crate) fn unrecorded<R>(&self, job: impl FnOnce() -> R) -> R {
        let (_errno, _uncancelled) = (KeepErrno::new(), NoCancellation::new());
        let mode = self.mode.replace(Mode::Off);
        let fast = self.fast.take();
        let result = self.own_work(job);
        self.fast.set(fast);
        self.mode.set(mode);
        result
    }

    /// The thread's tree, unless a probe is under way.
    pub(crate) fn tree(&self) -> Option<&'static Tree> {
        self.with_cursor(|cursor| cursor.tree())
    }

    /// Whether no probe has run on this thread.
    pub(crate) fn is_new(&self) -> bool {
        matches!(self.mode.get(), Mode::New)
    }

    /// Whether the program's own code runs now, rather than MPI's or the runtime's.
    pub(crate) fn is_in_the_program(&self) -> bool {
        let kind = self.with_cursor(|cursor| cursor.current().site.kind());
        !matches!(self.mode.get(), Mode::Off) && kind != Some(NodeKind::MPI)
    }
}
