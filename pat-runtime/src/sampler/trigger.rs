//! What makes a thread take a sample.

use std::hash::BuildHasher;

use pat_counters::{Alarm, OverflowEvent};
use rustc_hash::FxBuildHasher;

use super::signal::SIGNAL;
use crate::os::{clock, timer::UserTimer};

pub(super) struct Source {
    event: OverflowEvent,
    pub(super) period: u64,
    is_cpu_time: bool,
}

/// The running trigger of one thread. Nothing here allocates.
pub(super) enum Trigger {
    /// With the period that it takes on at its first signal.
    Clock(Alarm, Option<u64>),
    Timer(UserTimer),
    Overflow {
        alarm: Alarm,
        period: u64,
        seen: u64,
    },
}

impl Source {
    pub(super) fn cpu_time(nanos: u64) -> Self {
        Self {
            event: OverflowEvent::cpu_time(),
            period: nanos,
            is_cpu_time: true,
        }
    }

    /// The error is a cause for the user.
    pub(super) fn overflow(name: &str, period: u64) -> Result<Self, String> {
        let event = OverflowEvent::named(name)?;
        let never = 1 << 62;
        event
            .start(never, SIGNAL)
            .map_err(|error| format!("the kernel refuses it ({error})"))?;
        Ok(Self {
            event,
            period,
            is_cpu_time: false,
        })
    }

    /// Starts one on the calling thread.
    pub(super) fn start(&self) -> Option<Trigger> {
        let period = self.period;
        if !self.is_cpu_time {
            let alarm = self.event.start(period, SIGNAL).ok()?;
            return Some(Trigger::Overflow {
                alarm,
                period,
                seen: 0,
            });
        }
        // At a random phase, a thread that is shorter than the period gets its share of samples too.
        // perf repeats the first period until the first signal, so that one must not be tiny.
        let first = (FxBuildHasher.hash_one(clock::cpu_ticks()) % period).max(50_000);
        match self.event.start(first, SIGNAL) {
            Ok(alarm) => Some(Trigger::Clock(alarm, Some(period))),
            Err(_) => UserTimer::start(first, period, SIGNAL)
                .ok()
                .map(Trigger::Timer),
        }
    }
}

impl Trigger {
    /// How many periods a signal stands for; 0 if it is not this trigger's.
    pub(super) fn periods(&mut self, info: &libc::siginfo_t) -> u64 {
        const POLL_IN: i32 = 1;
        match (self, info.si_code) {
            (Self::Clock(alarm, period), POLL_IN) => {
                period.take().inspect(|&period| alarm.set_period(period));
                1
            }
            (Self::Timer(timer), libc::SI_TIMER) => 1 + timer.overruns(),
            (
                Self::Overflow {
                    alarm,
                    period,
                    seen,
                },
                POLL_IN,
            ) => {
                let all = alarm.count().map_or(*seen, |count| count / *period);
                all.saturating_sub(std::mem::replace(seen, all))
            }
            _ => 0,
        }
    }

    /// Whether the program has closed its descriptor.
    pub(super) fn is_lost(&self) -> bool {
        matches!(self, Self::Clock(alarm, _) | Self::Overflow { alarm, .. } if !alarm.is_open())
    }
}
