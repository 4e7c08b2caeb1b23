//! Gives a thread its tree and its mode, and takes them back.

use super::{Local, Mode, with_cursor_in};
use crate::base::Hooks;
use crate::base::notes::Warning;
use crate::memory::stack;
use crate::recorder::tree::Tree;
use crate::recorder::{RecorderHooks, ThreadRegistry};

impl Local {
    /// Sets the thread up as its first probe would, unless that is done.
    pub(crate) fn attach_if_new(&self) {
        if let Mode::New | Mode::Passive(_) = self.mode.get() {
            self.attach();
        }
    }

    /// Sets the thread up for recording or forwarding. Returns false if the runtime is still
    /// starting.
    pub(super) fn attach(&self) -> bool {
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

    /// Gives the thread a tree, and so starts its time, ahead of its first probe.
    pub(crate) fn claim_tree(&self, registry: &ThreadRegistry) {
        let cursor = stack::on_own_stack(|| registry.claim());
        self.general.set(cursor.or_else(Warning::out_of_memory));
    }

    pub(super) fn choose_slot(&self) {
        if self.with_cursor(|cursor| cursor.helping.is_pool_worker()) == Some(true) {
            self.general.set(self.fast.take().or(self.general.take()));
        } else if let Mode::Recording(registry) = self.mode.get()
            && registry.reads_only_the_cpu_clock()
        {
            self.fast.set(self.general.take().or(self.fast.take()));
        }
    }

    /// Records into `registry` during `job`. The thread must have no tree yet.
    pub(in crate::recorder) fn calibrate<R>(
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
