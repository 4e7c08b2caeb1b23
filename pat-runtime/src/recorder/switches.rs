//! What the program has switched off.
//!
//! A thread learns of a switch at its next probe, which may be long after. So the time for which
//! tracing was off is kept as a clock of its own, and each thread takes its share from that.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

use super::site::Site;
use crate::memory::SharedList;

/// A switch for the whole process.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Switch {
    Everything = 1,
    Tracing = 2,
    Sampling = 4,
}

struct Function {
    name: String,
    is_traced: AtomicBool,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub(crate) struct Switches {
    /// The bits of the switches that are off.
    off: AtomicU8,
    /// Above the lowest bit: the ticks for which tracing was off or, if that bit says that it is off
    /// now, what to take from the present tick to get them.
    pause: AtomicU64,
    changing: Mutex<()>,
    functions: SharedList<Function>,
}

impl Switches {
    pub(super) const fn new() -> Self {
        Self {
            off: AtomicU8::new(0),
            pause: AtomicU64::new(0),
            changing: Mutex::new(()),
            functions: SharedList::new(),
        }
    }

    pub(crate) fn is_on(&self, switch: Switch) -> bool {
        self.off.load(SeqCst) & switch as u8 == 0
    }

    pub(super) fn set(&self, switch: Switch, is_on: bool, now: u64) {
        let _changing = self.changing.lock().unwrap_or_else(PoisonError::into_inner);
        let paused_ticks = self.paused_ticks(now);
        match is_on {
            true => self.off.fetch_and(!(switch as u8), SeqCst),
            false => self.off.fetch_or(switch as u8, SeqCst),
        };
        let traces = self.is_on(Switch::Everything) && self.is_on(Switch::Tracing);
        self.pause.store(
            if traces {
                paused_ticks << 1
            } else {
                now.saturating_sub(paused_ticks) << 1 | 1
            },
            SeqCst,
        );
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pause.load(SeqCst) & 1 == 1
    }

    /// For how long tracing has been off in all.
    pub(super) fn paused_ticks(&self, now: u64) -> u64 {
        match self.pause.load(SeqCst) {
            running if running & 1 == 0 => running >> 1,
            paused => now.saturating_sub(paused >> 1),
        }
    }

    pub(super) fn set_function(&self, name: &str, is_traced: bool) {
        let place = self.functions.insert(Function {
            name: name.into(),
            is_traced: is_traced.into(),
        });
        self.functions
            .iter()
            .nth(place)
            .inspect(|it| it.is_traced.store(is_traced, SeqCst));
    }

    pub(crate) fn untraced(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.functions
            .iter()
            .filter(|it| !it.is_traced.load(SeqCst))
            .map(|it| it.name.as_str())
    }

    pub(super) fn traces(&self, site: &Site) -> bool {
        self.untraced().all(|name| name != site.name())
    }
}
