//! The trees of all threads. A tree outlives its thread, and the next new thread goes on with it,
//! so memory grows with the threads that run at once and not with those that ever ran.

use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pat_counters::Plan;
use pat_format::counters::CounterSetup;
use pat_format::records::Instant;

use super::counting::{Counting, SharedCounters};
use super::cursor::Cursor;
use super::idle::IdleCursors;
use super::switches::{Switch, Switches};
use super::trace::{EventLog, TraceConfig};
use super::tree::Tree;
use crate::base::notes::Warning;
use crate::base::settings::{Settings, TraceSettings};
use crate::memory::{Arena, AtomicRef, List};
use crate::os::clock::Clock;

pub(crate) struct ThreadRegistry {
    pub(crate) clock: Clock,
    made_at: Instant,
    pub(crate) switches: Switches,
    plan: Option<&'static Plan>,
    settings: Option<&'static Settings>,
    logging: Option<TraceConfig>,
    trees: List<Tree>,
    /// The lock also orders additions to `trees`.
    idle: Mutex<IdleCursors>,
}

impl ThreadRegistry {
    pub(crate) fn new(clock: Clock, plan: Option<&'static Plan>) -> Self {
        let plan = plan.filter(|plan| plan.setup().words > 0);
        Self {
            clock,
            made_at: clock.instant(),
            plan,
            switches: Switches::new(),
            settings: None,
            logging: None,
            trees: List::new(),
            idle: Mutex::default(),
        }
    }

    /// Applies the settings for the full trace, the depth and the choice of threads.
    pub(crate) fn with_settings(self, settings: &'static Settings) -> Self {
        let logging = settings.tracing.as_ref().map(|settings| TraceConfig {
            settings,
            ticks_per_second: self.clock.ticks_per_second(),
            is_calibration: false,
        });
        Self {
            settings: Some(settings),
            logging,
            ..self
        }
    }

    /// Whether the user has promised that no region is open while a fiber switches unseen.
    pub(super) fn trusts_fibers(&self) -> bool {
        self.settings.is_none_or(|settings| settings.trusts_fibers)
    }

    /// The settings of the full trace, if there is one.
    pub(crate) fn tracing(&self) -> Option<&'static TraceSettings> {
        self.logging.map(|logging| logging.settings)
    }

    /// An empty registry that records in the same way.
    pub(super) fn for_calibration(&self) -> Self {
        Self {
            logging: self.logging.map(|logging| TraceConfig {
                is_calibration: true,
                ..logging
            }),
            ..Self::new(self.clock, self.plan)
        }
    }

    /// The clock's rate so far.
    pub(crate) fn ticks_per_nano(&self) -> f64 {
        let (start, now) = (self.made_at, self.clock.instant());
        now.ticks.saturating_sub(start.ticks) as f64 / (now.nanos - start.nanos).max(1) as f64
    }

    pub(crate) fn trees(&self) -> impl Iterator<Item = &'static Tree> + use<> {
        self.trees.iter()
    }

    pub(super) fn counter_setup(&self) -> Option<&'static CounterSetup> {
        self.plan.map(Plan::setup)
    }

    /// Whether a probe has nothing to read but the CPU's clock, and nothing to log.
    pub(super) fn reads_only_the_cpu_clock(&self) -> bool {
        self.plan.is_none() && self.clock == Clock::Cpu && self.logging.is_none()
    }

    pub(crate) fn set_switch(&self, switch: Switch, is_on: bool) {
        self.switches.set(switch, is_on, self.clock.now());
        self.alert_all_threads();
    }

    pub(crate) fn set_function(&self, name: &str, is_enabled: bool) {
        self.switches.set_function(name, is_enabled);
        self.alert_all_threads();
    }

    fn alert_all_threads(&self) {
        for tree in self.trees() {
            tree.must_sync_pause_state.store(true, Ordering::SeqCst);
        }
    }

    /// Gives the calling thread a tree; `None` if memory has run out.
    pub(super) fn claim(&self) -> Option<&'static mut Cursor> {
        let cursor = {
            let mut idle = self.idle();
            idle.take().or_else(|| self.new_tree(&mut idle))?
        };
        let shared = &cursor.tree().counters;
        cursor.counting = self.plan.and_then(|plan| Counting::open(plan, shared));
        let now = self.clock.now();
        cursor.start(now);
        cursor.pause.is_thread_off = !cursor.tree().is_selected;
        cursor.sync_pause_state(&self.switches, now, |_| ());
        Some(cursor)
    }

    /// Takes back the tree of a thread that ends. Tree 0 stays the main thread's, and is never
    /// reused.
    pub(super) fn release(&self, cursor: &'static mut Cursor) {
        cursor.leave_pool();
        cursor.judge_inherited_regions(self);
        cursor.charge_counters();
        cursor.counting = None;
        cursor.stacks = None;
        let now = self.clock.now();
        cursor.sync_pause_state(&self.switches, now, |_| ());
        cursor.end_pause(now);
        let number = cursor.tree().number;
        if number == 0 {
            return cursor.leave_all(now);
        }
        cursor.stop(now);
        self.idle().put(cursor);
    }

    fn idle(&self) -> MutexGuard<'_, IdleCursors> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn new_tree(&self, idle: &mut IdleCursors) -> Option<&'static mut Cursor> {
        let mut arena = Arena::default();
        idle.make_room(self.trees.len(), &mut arena)?;
        let words = self.plan.map_or(0, |plan| plan.setup().words as usize);
        let tree = Tree {
            interval: super::interval::OpenInterval::new(),
            must_sync_pause_state: Default::default(),
            paused_ticks_seen: Default::default(),
            stops_at: AtomicRef::empty(),
            blocked_on: super::blocked_on::BlockedOn::new(),
            clock: self.clock,
            own_work_since: Default::default(),
            number: self.trees.len() as u32,
            threads: Default::default(),
            nodes: List::new(),
            partners: List::new(),
            sizes: List::new(),
            is_sampling_off: Default::default(),
            is_selected: self
                .settings
                .is_none_or(|settings| settings.threads.contains(self.trees.len() as u32)),
            starts: List::new(),
            worker_times: super::worker_times::WorkerTimes::new(),
            trace_buffer: AtomicRef::empty(),
            counters: SharedCounters::new(&mut arena, words)?,
        };
        let tree = self.trees.push(&mut arena, tree)?;
        let cursor = Cursor::new(tree, arena)?;
        let max_depth = self.settings.and_then(|settings| settings.max_depth);
        cursor.builder.max_depth = max_depth;
        if let Some(config) = self.logging
            && tree.is_selected
        {
            cursor.log = EventLog::new(
                config,
                self.clock,
                max_depth,
                tree,
                &mut cursor.builder.arena,
            );
            if cursor.log.is_none() {
                Warning::NoTraceBuffer.raise();
            }
        }
        Some(cursor)
    }
}
