//! The sampler of one thread, where every sample is taken.

use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use pat_format::records::NodeKind;
use pat_format::samples::StackFrame;

use super::frames::Frames;
use super::signal_stack::SignalStack;
use super::stacks::Stacks;
use super::trigger::Trigger;
use super::unwind::{self, ThreadUnwinder};
use super::{Sampler, code, lock, signal};
use crate::memory::{Arena, AtomicRef, stack};
use crate::os::signals::{self, BlockedSignals};
use crate::recorder::tree::Tree;
use crate::recorder::{Local, Switch, ThreadRegistry};

/// Caps the pause after a sample, which otherwise lasts as long as that sample took. It is about a
/// millisecond: a sample that took longer was itself interrupted.
const MAX_COOLDOWN_TICKS: u64 = 1 << 21;

/// Each takes two of the 65,530 mappings that a process may have by default.
pub(super) const MAX_THREADS: usize = 4096;

static BY_TREE: [AtomicRef<ThreadSampler>; MAX_THREADS] =
    [const { AtomicRef::empty() }; MAX_THREADS];

/// It belongs to a tree, and so passes from a thread that ends to the next that starts.
pub(crate) struct ThreadSampler {
    tree: &'static Tree,
    /// The thread's recorder state. A handler may not look up thread-local storage.
    local: AtomicPtr<Local>,
    /// Whether the program believes that this thread blocks the signal.
    pub(super) seems_blocked: AtomicBool,
    stacks: Stacks,
    pub(super) trigger: Trigger,
    pub(super) signal_stack: SignalStack,
    /// It is locked only with all signals blocked.
    pub(super) workspace: Mutex<Workspace>,
}

pub(super) struct Workspace {
    arena: Arena,
    pub(super) unwinder: ThreadUnwinder,
    /// Before this tick no sample is taken, so that a short period cannot starve the program.
    cooldown_until: u64,
    /// Periods that the next sample also stands for: they ended during a cooldown, or within a
    /// probe of a full trace.
    pending_periods: u64,
}

impl ThreadSampler {
    /// The tree's sampler, if a thread with that tree has been sampled.
    pub(crate) fn of(tree: &Tree) -> Option<&'static Self> {
        Self::numbered(tree.number as usize)
    }

    pub(super) fn numbered(tree: usize) -> Option<&'static Self> {
        BY_TREE.get(tree)?.get()
    }

    /// `None` if memory has run out, or there are too many threads.
    pub(super) fn get_or_create(tree: &'static Tree) -> Option<&'static Self> {
        let slot = BY_TREE.get(tree.number as usize)?;
        if slot.get().is_none() {
            slot.set(stack::on_own_stack(|| Self::new(tree))?);
        }
        slot.get()
    }

    fn new(tree: &'static Tree) -> Option<&'static Self> {
        let (signal_stack, arena) = (SignalStack::new()?, Arena::with_first_chunk()?);
        Some(Box::leak(Box::new(Self {
            tree,
            local: AtomicPtr::default(),
            seems_blocked: AtomicBool::new(false),
            stacks: Stacks::new(),
            trigger: Trigger::new(tree.number as usize),
            signal_stack,
            workspace: Mutex::new(Workspace {
                arena,
                unwinder: ThreadUnwinder::default(),
                cooldown_until: 0,
                pending_periods: 0,
            }),
        })))
    }

    /// Gets the calling thread ready for its first sample.
    pub(super) fn prepare(&self, thread_stack: Range<usize>) {
        self.seems_blocked
            .store(signals::set_blocked(signal::SIGNAL, false), Relaxed);
        self.tree.is_sampling_off.store(false, Relaxed);
        let _blocked = BlockedSignals::new();
        // SAFETY: it is this thread's stack, and only this thread uses the workspace from now on.
        unsafe { lock(&self.workspace).unwinder.set_stack(thread_stack) };
        Local::with(|local| self.local.store(ptr::from_ref(local).cast_mut(), Relaxed));
        self.signal_stack.install_ours();
    }

    /// The calling thread ends. Returns whether it was sampled.
    pub(super) fn release(&self) -> bool {
        self.signal_stack.restore_program_stack();
        !self.local.swap(ptr::null_mut(), Relaxed).is_null()
    }

    /// The stacks so far, for a snapshot.
    pub(crate) fn frames(&self) -> impl Iterator<Item = StackFrame> + Clone + use<> {
        self.trigger.check();
        self.stacks.frames()
    }

    /// As [`frames`](Self::frames), without a system call.
    pub(crate) fn frames_unchecked(&self) -> impl Iterator<Item = StackFrame> + use<> {
        self.stacks.frames()
    }

    /// # Safety
    /// The last two arguments must be those of the running signal handler, on the owning thread.
    pub(super) unsafe fn on_signal(
        &self,
        sampler: &Sampler,
        registry: &ThreadRegistry,
        info: &libc::siginfo_t,
        context: &libc::ucontext_t,
    ) {
        // The first sample waits for the sampler's thread. Outside regions that would show as sleep.
        let count_periods = || self.trigger.periods(&sampler.source, info);
        let periods = if self
            .tree
            .current()
            .is_some_and(|node| node.parent.is_none())
        {
            self.tree.timed_own_work(count_periods)
        } else {
            count_periods()
        };
        let switches = &registry.switches;
        let is_on = switches.is_on(Switch::Everything) && switches.is_on(Switch::Sampling);
        if periods == 0 || !is_on || self.tree.is_sampling_off.load(Relaxed) {
            return;
        }
        let Ok(mut workspace) = self.workspace.try_lock() else {
            return;
        };
        // SAFETY: `prepare` took it from this thread.
        let local = unsafe { &*self.local.load(Relaxed) };
        if self.tree.is_in_timed_own_work() {
            return;
        }
        if local.is_in_own_work.get()
            || sampler.own_code.contains(&unwind::program_counter(context))
        {
            if let Some(node) = self.tree.current() {
                node.own_samples.fetch_add(periods, Relaxed);
            }
            return;
        }
        let start = registry.clock.now();
        let is_traced = registry.tracing().is_some();
        let is_in_traced_probe = is_traced && !local.is_between_probes();
        if start < workspace.cooldown_until || is_in_traced_probe {
            workspace.pending_periods += periods;
            return;
        }
        local.catch_up_with_pool();
        let periods = periods + std::mem::take(&mut workspace.pending_periods);
        // SAFETY: it is the caller's promise.
        let frame = unsafe { self.take_sample(sampler, &mut workspace, context, periods) };
        if is_traced && let Some(frame) = frame {
            local.log_sample(frame, periods, start);
        }
        let end = registry.clock.now();
        workspace.cooldown_until = end + end.saturating_sub(start).min(MAX_COOLDOWN_TICKS);
    }

    /// Returns the number of the innermost frame.
    ///
    /// # Safety
    /// As for `on_signal`.
    unsafe fn take_sample(
        &self,
        sampler: &Sampler,
        workspace: &mut Workspace,
        context: &libc::ucontext_t,
        periods: u64,
    ) -> Option<u32> {
        let node = self.tree.current()?;
        let mut frames = Frames::new(sampler.description.callers, false);
        // MPI calls are timed exactly, and the library's inner functions are of no interest.
        let wants_stack = ![NodeKind::MPI, NodeKind::MPI_SYNC].contains(&node.site.kind())
            && sampler.text.contains(&unwind::program_counter(context));
        if wants_stack {
            // SAFETY: it is the caller's promise.
            unsafe { self.read_stack(context, &mut workspace.unwinder, &mut frames) };
        }
        self.stacks.count(
            &mut workspace.arena,
            node.number,
            frames.as_slice(),
            periods,
        )
    }

    /// It waits for the map of code to catch up with a library that is new.
    ///
    /// # Safety
    /// As for `on_signal`.
    unsafe fn read_stack(
        &self,
        context: &libc::ucontext_t,
        unwinder: &mut ThreadUnwinder,
        frames: &mut Frames,
    ) {
        let mut is_current = false;
        for _ in 0..code::MAX_UPDATES_FOR_A_STACK {
            let version = code::version();
            frames.clear();
            // SAFETY: it is the caller's promise.
            let is_whole = unsafe { code::read_sample(context, unwinder, frames, is_current) };
            let wait = || code::wait_for_update(code::MAX_WAIT_OF_A_SAMPLE);
            if is_whole || is_current || !self.tree.timed_own_work(wait) {
                return;
            }
            is_current = code::version() == version;
        }
    }
}
