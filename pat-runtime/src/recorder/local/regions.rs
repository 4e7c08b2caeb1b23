//! Enters and leaves regions, and declares what the innermost one does.

use pat_format::events::Event;
use pat_format::records::NodeKind;

use super::{Local, Mode, with_cursor_in};
use crate::base::fork;
use crate::base::notes::Warning;
use crate::os::KeepErrno;
use crate::recorder::cursor::Cursor;
use crate::recorder::site::{Site, Text};
use crate::recorder::tree::Node;
use crate::recorder::{Entry, StackId, ThreadRegistry};

impl Local {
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
    pub(super) fn enter_known(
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
    pub(super) fn enter_by_mode(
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
    pub(super) fn record_entry(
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
    pub(super) fn record_exit(
        &self,
        registry: &ThreadRegistry,
        site: &'static Site,
        as_of: Option<u64>,
    ) {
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
}
