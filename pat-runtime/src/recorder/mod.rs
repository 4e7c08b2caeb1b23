//! Turns "entered" and "left" into a call tree per thread. A probe on a known path takes no lock,
//! allocates nothing and, without counters, makes no system call.

mod blocked_on;
mod builder;
mod by_python_stack;
mod by_stack;
mod call_paths;
mod copies;
mod counting;
mod cursor;
mod edges;
mod figure;
pub(crate) mod forwarding;
mod hooks;
mod idle;
mod inherited;
mod interval;
mod local;
mod logging;
pub(crate) mod overhead;
mod pausing;
mod pool_worker;
mod pools;
mod registry;
pub(crate) mod site;
mod sizes;
mod stack_cache;
mod stack_id;
mod started;
mod switches;
#[cfg(test)]
mod tests;
mod trace;
mod trace_buffer;
pub(crate) mod tree;
mod worker_times;

use std::sync::atomic::Ordering;

pub(crate) use cursor::MAX_DEPTH;
pub(crate) use hooks::RecorderHooks;
#[cfg_attr(target_arch = "powerpc64", expect(unused_imports))]
pub(crate) use local::frames::{SuspendedRegion, WrappedCalls};
pub(crate) use local::logging::argument_names;
pub(crate) use local::{Local, Mode, workers};
use pat_format::events::Event;
use pat_format::records::Traffic;
#[cfg_attr(target_arch = "powerpc64", expect(unused_imports))]
pub(crate) use pools::{Call, Rayon, WorkerPosition};
pub(crate) use registry::ThreadRegistry;
use site::Site;
pub(crate) use stack_cache::{StackWord, forget_stacks};
interposing! {
    pub(crate) use stack_cache::{Key as StackKey, StackCache};
}
pub(crate) use stack_id::StackId;
pub(crate) use switches::Switch;
pub(crate) use trace_buffer::TraceBuffer;
use tree::MessageCount;

use crate::base::notes::Warning;

/// Why a region is entered.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Entry {
    Call,
    /// A later poll of an `async fn`.
    Resumption,
}

/// Opens a region, and returns whether it is recorded and must be left.
#[inline]
pub(crate) fn enter(site: &'static Site, entry: Entry) -> bool {
    Local::with(|local| match local.primary() {
        Some((primary, thread)) => (primary.enter)(thread, site, entry),
        None => local.enter(site, 0, entry),
    })
}

/// Closes a region that [`enter`] has opened.
#[inline]
pub(crate) fn leave(site: &'static Site) {
    Local::with(|local| match local.primary() {
        Some((primary, thread)) => (primary.leave)(thread, site),
        None => local.leave(site),
    });
}

/// Adds declared work to the innermost open region.
pub(crate) fn declare_work(flops: Option<f64>, bytes: Option<f64>) {
    Local::with(|local| local.declare_work(flops, bytes));
}

impl Local {
    /// Applies the process's switches to this thread, and sets the thread's own switch if there is
    /// a `change`. Returns whether its own was on.
    pub(crate) fn set_thread_switch(
        &self,
        registry: &ThreadRegistry,
        change: Option<bool>,
    ) -> bool {
        let was_off = self.with_cursor(|cursor| {
            let was_off = cursor.pause.is_thread_off;
            cursor.charge_counters();
            cursor.sync_pause_state(&registry.switches, registry.clock.now(), |cursor| {
                let is_off = change.map_or(was_off, |is_on| !is_on);
                cursor.pause.is_thread_off = is_off || !cursor.tree().is_selected;
            });
            let is_off = cursor.pause.is_thread_off;
            cursor
                .tree()
                .is_sampling_off
                .store(is_off, Ordering::Relaxed);
            was_off
        });
        was_off == Some(false)
    }

    /// The number of the thread's tree.
    pub(crate) fn thread_number(&self) -> Option<u32> {
        self.with_cursor(|cursor| cursor.tree().number)
    }

    /// The node of the innermost open region.
    #[inline(always)]
    pub(crate) fn open_node(&self) -> Option<&'static tree::Node> {
        self.with_cursor(|cursor| cursor.current())
    }

    /// The thread is about to make a call that waits for these world ranks.
    #[inline(always)]
    pub(crate) fn set_blocked_on(&self, call: &'static Site, ranks: impl IntoIterator<Item = u32>) {
        if let Some(tree) = self.with_cursor(|cursor| cursor.tree()) {
            tree.blocked_on.set(call, ranks);
        }
    }

    /// The thread's counter words so far.
    pub(crate) fn read_counters(&self) -> Option<[u64; pat_counters::MAX_WORDS]> {
        self.with_cursor(|cursor| cursor.counting.as_mut()?.so_far())?
    }

    /// Counts a message under the innermost open region.
    #[inline(always)]
    pub(crate) fn count_message(
        &self,
        traffic: Traffic,
        bytes: u64,
    ) -> Option<&'static MessageCount> {
        self.with_cursor(|cursor| {
            cursor.log_detail(|| Event::Traffic(traffic, bytes));
            cursor
                .count_message(traffic, bytes)
                .or_else(Warning::out_of_memory)
        })?
    }

    /// Counts a message for its partner's world rank.
    #[inline(always)]
    pub(crate) fn count_for_partner(
        &self,
        rank: u32,
        traffic: Traffic,
        bytes: u64,
    ) -> Option<&'static MessageCount> {
        self.with_cursor(|cursor| {
            cursor.log_detail(|| Event::Partner {
                rank,
                traffic,
                bytes,
            });
            cursor
                .count_for_partner(rank, traffic, bytes)
                .or_else(Warning::out_of_memory)
        })?
    }
}
