//! Further ways to enter and leave regions, which only the preloaded library's wrappers need.

use std::sync::atomic::AtomicU64;

use super::frames::OtherCall;
use super::{Local, Mode};
use crate::recorder::site::Site;
use crate::recorder::{Entry, ThreadRegistry};

/// Leaves a region even if the thread is cancelled in it.
pub(crate) struct LeaveOnDrop<'a> {
    local: &'a Local,
    site: &'static Site,
    /// The call that was open before, as when a signal handler has interrupted it.
    outer: Option<OtherCall>,
}

impl Drop for LeaveOnDrop<'_> {
    #[inline]
    fn drop(&mut self) {
        self.local.leave(self.site);
        self.local.frames.other_call.set(self.outer);
    }
}

impl Local {
    /// A `longjmp` out of the caller leaves the region too.
    #[inline(always)]
    pub(crate) fn leave_on_drop(&self, site: &'static Site) -> LeaveOnDrop<'_> {
        let frame = crate::os::this_frame();
        LeaveOnDrop {
            local: self,
            site,
            outer: self
                .frames
                .other_call
                .replace(Some(OtherCall { site, frame })),
        }
    }

    /// As `enter`, but this alone does not make the process write an experiment. A script reads
    /// files too, and is not worth one.
    #[inline]
    pub(crate) fn enter_passively(
        &self,
        registry: &'static ThreadRegistry,
        site: &'static Site,
    ) -> bool {
        if let Mode::New = self.mode.get() {
            self.unrecorded(|| self.join(registry, |_| ()));
            self.mode.set(Mode::Passive(registry));
        }
        match self.mode.get() {
            Mode::Passive(registry) => self.record_entry(registry, site, 0, None, Entry::Call),
            _ => self.enter(site, 0, Entry::Call),
        }
    }

    /// Whether a probe would be recorded as it is. It is a quick test; false proves nothing.
    #[inline(always)]
    pub(crate) fn is_recording_now(&self) -> bool {
        matches!(self.mode.get(), Mode::Recording(_) | Mode::Passive(_))
            && self.with_cursor(|cursor| !cursor.must_sync_pause_state()) == Some(true)
    }

    /// As `leave`, but at an earlier `tick` if one is given. Counters are read now all the same.
    pub(crate) fn leave_as_of(&self, site: &'static Site, tick: Option<u64>) {
        match self.mode.get() {
            Mode::Recording(registry) if tick.is_some() => self.record_exit(registry, site, tick),
            _ => self.leave(site),
        }
    }

    /// Whether the runtime's own code runs now, or the thread records nothing at all.
    #[inline]
    pub(crate) fn is_switched_off(&self) -> bool {
        matches!(self.mode.get(), Mode::Off)
    }

    /// Makes snapshots stop this thread's time at `tick`, once another thread has set that to
    /// nonzero.
    pub(crate) fn stop_time_at(&self, tick: Option<&'static AtomicU64>) {
        self.with_cursor(|cursor| cursor.tree().stops_at.set_or_clear(tick));
    }

    /// The innermost open region that `is_wanted` accepts; `None` also if the thread is not
    /// recording.
    pub(crate) fn innermost_site(
        &self,
        is_wanted: impl Fn(&Site) -> bool,
    ) -> Option<&'static Site> {
        let Mode::Recording(_) = self.mode.get() else {
            return None;
        };
        self.with_cursor(|cursor| cursor.open_sites().find(|site| is_wanted(site)))?
    }
}
