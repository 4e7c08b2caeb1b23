//! The recorder's thread-local state: the thread's cursor, and its guard against re-entry.
//!
//! A probe takes the cursor out of its slot and puts it back afterwards. A probe that runs in
//! between, in a signal handler or an annotated allocator, finds the slot empty and records
//! nothing.

interposing! {
    mod wrapping;
}

pub(super) mod frames;
pub(super) mod logging;
mod own_work;
pub(crate) mod workers;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{Ordering, compiler_fence};

use pat_format::events::Event;
use pat_format::records::NodeKind;

use super::cursor::Cursor;
use super::forwarding::{RuntimeVTable, ThreadHandle};
use super::registry::ThreadRegistry;
use super::site::{Site, Text};
use super::tree::{Node, Tree};
use super::{Entry, RecorderHooks, StackId};
use crate::base::notes::Warning;
use crate::base::{Hooks, fork};
use crate::memory::stack;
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

    /// Opens a region, and returns whether it is recorded and must be left.
    #[inline(always)]
    pub(crate) fn enter(&self, site: &'static Site, return_address: usize, entry: Entry) -> bool {
        let entered = with_cursor_in(&self.fast, |cursor| {
            if cursor.must_sync_pause_state() || !self.frames.is_on_usual_stack() {
                return None;
            }
            let node = cursor.usual_child(site, return_address)?;
            cursor.push(site, node, entry, crate::os::clock::cpu_ticks());
            Some(())
        });
        entered.flatten().is_some() || self.enter_slowly(site, return_address, entry)
    }

    /// As `enter`, for a copy of another thread's node: it gets that node's stack.
    #[cfg_attr(not(feature = "preload"), allow(dead_code))]
    pub(crate) fn enter_like(&self, node: &Node, entry: Entry) -> bool {
        self.enter_known(node.site, node.return_address, node.stack, entry)
            || self.enter_by_mode(node.site, node.return_address, Some(node.stack), entry)
    }

    #[inline(always)]
    fn enter_known(
        &self,
        site: &'static Site,
        return_address: usize,
        stack: StackId,
        entry: Entry,
    ) -> bool {
        let entered = with_cursor_in(&self.fast, |cursor| {
            let node = cursor.known_child(site, return_address, stack)?;
            if cursor.must_sync_pause_state() {
                return None;
            }
            cursor.push(site, node, entry, crate::os::clock::cpu_ticks());
            Some(())
        });
        entered.flatten().is_some()
    }

    #[inline(always)]
    pub(crate) fn leave(&self, site: &'static Site) {
        let left = with_cursor_in(&self.fast, |cursor| {
            !cursor.must_sync_pause_state() && cursor.pop(site, crate::os::clock::cpu_ticks())
        });
        if left != Some(true) {
            self.leave_slowly(site);
        }
    }

    /// As `leave`, for a region that a call of its own ends; see `record_exit_stack`.
    #[inline(always)]
    pub(crate) fn leave_and_keep_stack(&self, site: &'static Site) {
        let left = with_cursor_in(&self.fast, |cursor| {
            !cursor.current().lacks_exit_stack()
                && !cursor.must_sync_pause_state()
                && cursor.pop(site, crate::os::clock::cpu_ticks())
        });
        if left != Some(true) {
            self.record_exit_stack(site);
            self.leave_slowly(site);
        }
    }

    /// Every probe of a full trace comes here, so this tries that case before all others.
    #[cold]
    #[inline(never)]
    fn enter_slowly(&self, site: &'static Site, return_address: usize, entry: Entry) -> bool {
        if matches!(self.mode.get(), Mode::Recording(_)) && self.frames.is_on_usual_stack() {
            let enter = |cursor: &mut Cursor| cursor.try_enter_and_log(site, return_address, entry);
            if with_cursor_in(&self.general, enter) == Some(true) {
                return true;
            }
        }
        self.enter_by_mode(site, return_address, None, entry)
    }

    /// Without a `stack`, the node is that of the thread's present one.
    #[inline(never)]
    fn enter_by_mode(
        &self,
        site: &'static Site,
        return_address: usize,
        stack: Option<StackId>,
        entry: Entry,
    ) -> bool {
        self.switch_off_in_a_child();
        match self.mode.get() {
            Mode::Off => false,
            Mode::Forwarding(primary, thread) => (primary.enter)(thread, site, entry),
            Mode::Recording(registry) => {
                self.record_entry(registry, site, return_address, stack, entry)
            }
            Mode::New | Mode::Passive(_) => {
                self.attach() && self.enter_by_mode(site, return_address, stack, entry)
            }
        }
    }

    /// A child of `_Fork` runs no fork handlers. Its fast path only changes its own copy of the
    /// tree, which is harmless. The slow paths are not: it has no counters, and a lock may be held
    /// by a thread that it lacks.
    #[inline]
    fn switch_off_in_a_child(&self) {
        if fork::is_child() {
            self.switch_off();
        }
    }

    #[inline(never)]
    fn record_entry(
        &self,
        registry: &ThreadRegistry,
        site: &'static Site,
        return_address: usize,
        stack: Option<StackId>,
        entry: Entry,
    ) -> bool {
        let _errno = KeepErrno::new();
        if self.frames.is_on_unseen_fiber()
            && site.kind() == NodeKind::USER
            && !registry.trusts_fibers()
        {
            Warning::RegionsOnUnseenFibers.raise();
            return false;
        }
        let entered = self.with_cursor(|cursor| {
            cursor.before_entry_in_pool();
            if cursor.must_sync_pause_state() {
                cursor.charge_counters();
                let is_on =
                    cursor.sync_pause_state(&registry.switches, registry.clock.now(), |_| ());
                if !is_on || !registry.switches.is_enabled(site) {
                    return None;
                }
            }
            let node = cursor
                .child(site, return_address, stack)
                .or_else(Warning::out_of_memory)?;
            cursor.flush_if_full();
            cursor.charge_counters();
            let now = registry.clock.now();
            cursor.push(site, node, entry, now);
            cursor.log_entry(entry, now);
            cursor.after_entry_in_pool(now);
            Some(())
        });
        entered.flatten().is_some()
    }

    #[cold]
    #[inline(never)]
    fn leave_slowly(&self, site: &'static Site) {
        let is_recording = matches!(self.mode.get(), Mode::Recording(_));
        if !is_recording
            || with_cursor_in(&self.general, |cursor| cursor.try_leave_and_log(site)) != Some(true)
        {
            self.leave_by_mode(site);
        }
    }

    #[inline(never)]
    fn leave_by_mode(&self, site: &'static Site) {
        self.switch_off_in_a_child();
        match self.mode.get() {
            Mode::Forwarding(primary, thread) => (primary.leave)(thread, site),
            Mode::Recording(registry) | Mode::Passive(registry) => {
                self.record_exit(registry, site, None)
            }
            Mode::New | Mode::Off => {}
        }
    }

    /// `as_of` is an earlier tick to use instead of the present one.
    #[inline(never)]
    fn record_exit(&self, registry: &ThreadRegistry, site: &'static Site, as_of: Option<u64>) {
        let _errno = KeepErrno::new();
        self.with_cursor(|cursor| {
            let now = match as_of {
                Some(tick) => tick.max(cursor.tree().interval.since.get()),
                None => registry.clock.now(),
            };
            cursor.charge_counters();
            let leave = |cursor: &mut Cursor| {
                let innermost = cursor.current();
                if cursor.pop(site, now) {
                    cursor.log_exit(cursor.depth(), now);
                } else {
                    cursor.leave(site, now);
                }
                cursor.after_exit_in_pool(innermost, now);
            };
            if cursor.must_sync_pause_state() {
                cursor.sync_pause_state(&registry.switches, now, leave);
            } else {
                leave(cursor);
            }
            cursor.flush_if_full();
        });
    }

    /// Adds declared work to the innermost open region.
    pub(crate) fn declare_work(&self, flops: Option<f64>, bytes: Option<f64>) {
        if let Some((primary, _)) = self.primary() {
            return (primary.declare_work)(flops.as_ref(), bytes.as_ref());
        }
        self.with_cursor(|cursor| {
            cursor.declare_work(flops, bytes);
            if let Some(flops) = flops {
                cursor.log_detail(|| Event::Flops(flops));
            }
            if let Some(bytes) = bytes {
                cursor.log_detail(|| Event::Bytes(bytes));
            }
        });
    }

    /// Keeps the arguments of the innermost open region, in a full trace.
    pub(crate) fn declare_arguments(&self, arguments: &[(&'static str, f64)]) {
        for (index, &(name, value)) in arguments.iter().enumerate() {
            match self.primary() {
                Some((primary, _)) => (primary.argument)(index, Text::new(name), value),
                None => self.log_argument(index, name, value),
            }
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

    /// Sets the thread up as its first probe would, unless that is done.
    pub(crate) fn attach_if_new(&self) {
        if let Mode::New | Mode::Passive(_) = self.mode.get() {
            self.attach();
        }
    }

    /// Sets the thread up for recording or forwarding. Returns false if the runtime is still
    /// starting.
    fn attach(&self) -> bool {
        let Some(mode) = self.timed_own_work(|| self.unrecorded(|| Hooks::attach(self))) else {
            return false;
        };
        self.mode.set(mode);
        self.choose_slot();
        true
    }

    /// Gives the thread a tree if it has none, and calls `job` with it. The thread must have made
    /// no probe yet.
    pub(crate) fn join(&self, registry: &ThreadRegistry, job: impl FnOnce(&'static Tree)) {
        if with_cursor_in(&self.general, |_| ()).is_none() {
            self.claim_tree(registry);
            Hooks::watch_thread_end();
        }
        with_cursor_in(&self.general, |cursor| job(cursor.tree()));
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
        !matches!(self.mode.get(), Mode::Off) && kind != Some(pat_format::records::NodeKind::MPI)
    }

    /// Gives the thread a tree, and so starts its time, ahead of its first probe.
    pub(crate) fn claim_tree(&self, registry: &ThreadRegistry) {
        let cursor = stack::on_own_stack(|| registry.claim());
        self.general.set(cursor.or_else(Warning::out_of_memory));
    }

    fn choose_slot(&self) {
        if self.with_cursor(|cursor| cursor.helping.is_pool_worker()) == Some(true) {
            self.general.set(self.fast.take().or(self.general.take()));
        } else if let Mode::Recording(registry) = self.mode.get()
            && registry.reads_only_the_cpu_clock()
        {
            self.fast.set(self.general.take().or(self.fast.take()));
        }
    }

    /// Records into `registry` during `job`. The thread must have no tree yet.
    pub(super) fn calibrate<R>(
        &self,
        registry: &'static ThreadRegistry,
        job: impl FnOnce() -> R,
    ) -> R {
        let before = self.mode.get();
        self.claim_tree(registry);
        self.mode.set(Mode::Recording(registry));
        self.choose_slot();
        let result = job();
        self.release_tree(registry);
        self.mode.set(before);
        result
    }

    /// Gives back the tree of a thread that ends, and returns its number. A probe in a later
    /// destructor claims a tree again.
    pub(crate) fn release_tree(&self, registry: &ThreadRegistry) -> Option<u32> {
        self.mode.set(Mode::Off);
        Hooks::free_probe_states(&self.probe_states);
        let mut number = None;
        if let Some(cursor) = self.fast.take().or(self.general.take()) {
            number = Some(cursor.tree().number);
            registry.release(cursor);
        }
        self.mode.set(Mode::New);
        number
    }

    /// Records nothing on this thread from now on.
    pub(crate) fn switch_off(&self) {
        self.mode.set(Mode::Off);
        self.fast.set(None);
        self.general.set(None);
    }
}
