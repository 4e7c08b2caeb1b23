//! The sampler of one thread, where every sample is taken.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pat_format::records::{Address, NodeKind};
use pat_format::samples::StackFrame;

use super::stacks::Stacks;
use super::trigger::Trigger;
use super::unwind::{self, Cache};
use super::{Sampler, code, signal};
use crate::memory::Arena;
use crate::os::signals::{self, BlockedSignals};
use crate::os::{self, stack::SpareStack};
use crate::recorder::tree::Tree;
use crate::recorder::{Forest, Local, Switch};
use crate::run::notes::Mishap;
use crate::run::settings::sampling::MOST_CALLERS;

/// In ticks: about a millisecond. A sample that took longer was itself interrupted.
const LONGEST_REST: u64 = 1 << 21;

/// It belongs to a tree, and so passes from a thread that ends to the next that starts.
pub(crate) struct ThreadSampler {
    tree: &'static Tree,
    /// 0 while no thread has it.
    owner: AtomicUsize,
    is_paused: AtomicBool,
    /// Whether the program believes that this thread blocks the signal.
    pub(super) seems_blocked: AtomicBool,
    stacks: Stacks,
    /// Both are locked only with all signals blocked.
    trigger: Mutex<Option<Trigger>>,
    workspace: Mutex<(SpareStack, Workspace)>,
}

struct Workspace {
    arena: Arena,
    cache: Cache,
    thread_stack: Range<usize>,
    /// Before this tick no sample is taken, so that a short period cannot starve the program.
    rests_until: u64,
    /// Periods that ended during a rest, or within a probe of a full trace.
    owed: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ThreadSampler {
    pub(super) fn begin(tree: &'static Tree, sampler: &Sampler) {
        let Some(this) = tree.sampler.get().or_else(|| Self::new(tree)) else {
            return Mishap::ThreadNotSampled.happened();
        };
        tree.sampler.set(this);
        this.seems_blocked
            .store(signals::set_blocked(signal::SIGNAL, false), Relaxed);
        this.set_paused(false);
        let _blocked = BlockedSignals::new();
        lock(&this.workspace).1.thread_stack = os::stack::bounds();
        this.owner.store(os::this_thread(), Relaxed);
        let mut trigger = lock(&this.trigger);
        // Under the lock, so that `stop` cannot be missed.
        if signal::is_ours() {
            *trigger = sampler.source.start();
            if trigger.is_none() {
                Mishap::ThreadNotSampled.happened();
            }
        }
    }

    fn new(tree: &'static Tree) -> Option<&'static Self> {
        let (mut spare, mut cache) = (SpareStack::new()?, None);
        let _blocked = BlockedSignals::new();
        spare.run(&mut || cache = Some(Cache::default()));
        let workspace = Workspace {
            arena: Arena::default(),
            cache: cache?,
            thread_stack: 0..0,
            rests_until: 0,
            owed: 0,
        };
        Some(Box::leak(Box::new(Self {
            tree,
            owner: AtomicUsize::new(0),
            is_paused: AtomicBool::new(false),
            seems_blocked: AtomicBool::new(false),
            stacks: Stacks::new(),
            trigger: Mutex::new(None),
            workspace: Mutex::new((spare, workspace)),
        })))
    }

    pub(super) fn end(&self) {
        self.check_trigger();
        self.stop();
        self.owner.store(0, Relaxed);
    }

    /// Any thread may call it.
    pub(super) fn stop(&self) {
        let _blocked = BlockedSignals::new();
        *lock(&self.trigger) = None;
    }

    pub(super) fn belongs_to(&self, thread: usize) -> bool {
        self.owner.load(Relaxed) == thread
    }

    pub(crate) fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Relaxed);
    }

    /// The stacks so far, for a snapshot.
    pub(crate) fn frames(&self) -> impl Iterator<Item = StackFrame> + use<> {
        self.check_trigger();
        self.stacks.frames()
    }

    fn check_trigger(&self) {
        let _blocked = BlockedSignals::new();
        if self
            .trigger
            .try_lock()
            .is_ok_and(|it| it.as_ref().is_some_and(Trigger::is_lost))
        {
            Mishap::ThreadNotSampled.happened();
        }
    }

    /// # Safety
    /// The last two arguments must be those of the running signal handler, on the owning thread.
    pub(super) unsafe fn on_signal(
        &self,
        sampler: &Sampler,
        forest: &Forest,
        info: &libc::siginfo_t,
        context: &libc::ucontext_t,
    ) -> Option<()> {
        let start = forest.clock.now();
        let periods = self.trigger.try_lock().ok()?.as_mut()?.periods(info);
        let is_on = [Switch::Everything, Switch::Sampling]
            .iter()
            .all(|&it| forest.switches.is_on(it));
        (periods > 0 && is_on && !self.is_paused.load(Relaxed)).then_some(())?;
        let (spare, workspace) = &mut *self.workspace.try_lock().ok()?;
        let is_traced = forest.tracing().is_some();
        if start < workspace.rests_until || is_traced && !Local::with(Local::is_between_probes) {
            workspace.owed += periods;
            return None;
        }
        let periods = periods + std::mem::take(&mut workspace.owed);
        spare.run(&mut || {
            // SAFETY: it is the caller's promise.
            let frame = unsafe { self.take_sample(sampler, workspace, context, periods) };
            if let Some(frame) = frame.filter(|_| is_traced) {
                Local::with(|local| local.log_sample(frame, periods, start));
            }
        });
        let end = forest.clock.now();
        workspace.rests_until = end + end.saturating_sub(start).min(LONGEST_REST);
        Some(())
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
        let mut stack = [Address {
            module: 0,
            offset: 0,
        }; MOST_CALLERS + 1];
        let Workspace {
            arena,
            cache,
            thread_stack,
            ..
        } = workspace;
        // MPI calls are timed exactly, and their insides are the library's business.
        let wants_stack = ![NodeKind::MPI, NodeKind::MPI_SYNC].contains(&node.site.kind())
            && sampler.text.contains(&unwind::program_counter(context));
        let room = &mut stack[..=sampler.description.callers as usize];
        let depth = match wants_stack {
            // SAFETY: it is the caller's promise, and `begin` took this thread's stack.
            true => unsafe { code::read_stack(context, thread_stack, cache, room) },
            false => 0,
        };
        self.stacks
            .count(arena, node.number, &stack[..depth], periods)
    }
}
