//! The clock that times regions.

use pat_format::records::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Clock {
    /// The CPU's own counter.
    Cpu,
    /// `clock_gettime`, in nanoseconds.
    Monotonic,
}

impl Clock {
    /// The CPU's counter if its rate is constant and all cores agree on it; else the monotonic
    /// clock.
    pub(crate) fn best() -> Self {
        if cpu::is_steady() {
            Self::Cpu
        } else {
            Self::Monotonic
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cpu => cpu::NAME,
            Self::Monotonic => "monotonic",
        }
    }

    #[inline]
    pub(crate) fn now(self) -> u64 {
        match self {
            Self::Cpu => cpu_ticks(),
            Self::Monotonic => monotonic_nanos(),
        }
    }

    /// Measures the clock's rate, to within a percent or so. It takes a tenth of a millisecond.
    pub(crate) fn ticks_per_second(self) -> f64 {
        let start = self.instant();
        while monotonic_nanos() < start.nanos + 100_000 {}
        let end = self.instant();
        end.ticks.saturating_sub(start.ticks) as f64 * 1e9 / (end.nanos - start.nanos) as f64
    }

    /// Reads this clock and the monotonic one together. It keeps the quickest of a few tries, which
    /// nothing has interrupted.
    pub(crate) fn instant(self) -> Instant {
        let tries = [(); 4].map(|()| {
            let (before, ticks, after) = (monotonic_nanos(), self.now(), monotonic_nanos());
            (
                after - before,
                Instant {
                    ticks,
                    nanos: before.midpoint(after),
                },
            )
        });
        tries
            .into_iter()
            .min_by_key(|(gap, _)| *gap)
            .unwrap_or_default()
            .1
    }
}

pub(crate) use cpu::ticks as cpu_ticks;

pub(crate) fn nanos_of(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write.
    let read = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The calling thread's CPU clock, in a form that any thread can read.
pub(crate) fn of_this_thread() -> Option<libc::clockid_t> {
    let mut id = 0;
    // SAFETY: the thread is alive, and `id` is valid to write.
    let found = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) } == 0;
    found.then_some(id)
}

/// The CPU time of a thread of this process.
pub(crate) fn cpu_nanos_of(thread: i32) -> Option<u64> {
    // `MAKE_THREAD_CPUCLOCK(thread, CPUCLOCK_SCHED)` in the kernel's `posix-timers.h`.
    nanos_of(!thread << 3 | 4 | 2)
}

/// The wall clock minus the monotonic clock, in nanoseconds.
pub(crate) fn wall_offset() -> i64 {
    let tries = [(); 4].map(|()| {
        let (before, wall) = (monotonic_nanos(), nanos_of(libc::CLOCK_REALTIME));
        (
            monotonic_nanos() - before,
            wall.unwrap_or(0) as i64 - before as i64,
        )
    });
    tries.into_iter().min().unwrap_or_default().1
}

pub(crate) fn monotonic_nanos() -> u64 {
    nanos_of(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

#[cfg(target_arch = "x86_64")]
mod cpu {
    pub(super) const NAME: &str = "tsc";

    #[inline(always)]
    pub(crate) fn ticks() -> u64 {
        // SAFETY: every x86-64 CPU has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// The kernel checks the counter's rate and its agreement between cores, and keeps time by it
    /// only while it passes.
    pub(super) fn is_steady() -> bool {
        let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        std::fs::read_to_string(source).is_ok_and(|name| name.trim() == NAME)
    }
}

#[cfg(target_arch = "aarch64")]
mod cpu {
    pub(super) const NAME: &str = "cntvct";

    #[inline(always)]
    pub(crate) fn ticks() -> u64 {
        let ticks;
        // SAFETY: Linux lets user space read this register.
        unsafe {
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags))
        };
        ticks
    }

    /// The architecture requires a constant rate, and one value on all cores.
    pub(super) fn is_steady() -> bool {
        true
    }
}

#[cfg(target_arch = "powerpc64")]
mod cpu {
    pub(super) const NAME: &str = "monotonic";

    pub(crate) fn ticks() -> u64 {
        super::monotonic_nanos()
    }

    pub(super) fn is_steady() -> bool {
        false
    }
}
