//! What makes a thread take a sample.
//!
//! A trigger on CPU time is started by the sampler's thread, which has its own descriptor table. So
//! its descriptor takes none of the program's numbers, counts against no limit of the program, and
//! cannot be closed by it.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use pat_counters::{OverflowCounter, OverflowEvent};
use rustc_hash::FxBuildHasher;

use super::jitter::{BURST, Jitter};
use super::signal::{self, SIGNAL};
use super::{lock, service};
use crate::base::notes::Warning;
use crate::os::signals::BlockedSignals;
use crate::os::{self, clock, futex, timer::UserTimer};

/// How long a thread waits for the sampler's thread. After that it goes on, and only loses samples.
const TIMEOUT: Duration = Duration::from_millis(100);

pub(super) struct Source {
    event: OverflowEvent,
    pub(super) period: u64,
    pub(super) is_cpu_time: bool,
}

impl Source {
    pub(super) fn cpu_time(nanos: u64) -> Self {
        Self {
            event: OverflowEvent::cpu_time(),
            period: nanos,
            is_cpu_time: true,
        }
    }

    /// The error is a message for the user.
    pub(super) fn overflow(name: &str, period: u64) -> Result<Self, String> {
        let event = OverflowEvent::named(name)?;
        let never = 1 << 62;
        let trial = event
            .start(never, SIGNAL)
            .map_err(|error| format!("the kernel refuses it ({error})"))?;
        if trial.count().is_none() {
            return Err("the counter that it needs is taken".into());
        }
        Ok(Self {
            event,
            period,
            is_cpu_time: false,
        })
    }
}

/// The trigger of one thread at a time. Nothing here allocates, and both locks are taken only with
/// all signals blocked.
#[derive(Default)]
pub(super) struct Trigger {
    /// The number of its tree.
    number: usize,
    /// The id of the thread to sample on CPU time; 0 if there is none.
    thread: AtomicI32,
    /// How often [`serve`](Self::serve) was requested, and how many of those requests it has seen.
    requested: AtomicU32,
    served: AtomicU32,
    /// A counter's first period is a random fraction of the later ones, so that a thread shorter
    /// than the period gets its share of samples too. Once it has fired, `serve` sets the full
    /// period.
    has_fired: AtomicBool,
    has_full_period: AtomicBool,
    /// The signals since the period last changed.
    signals: AtomicU32,
    /// The thread's CPU time at the last of them, once they make a whole burst.
    signalled_at: AtomicU64,
    /// The thread's user time that a timer's samples stand for so far; 0 before the first.
    sampled_nanos: AtomicU64,
    clock: Mutex<Option<RunningClock>>,
    /// The overflow counter, and the periods sampled so far. The handler reads it, so its
    /// descriptor is in the program's table.
    overflow: Mutex<Option<(OverflowCounter, u64)>>,
}

struct RunningClock {
    thread: i32,
    clock: CpuClock,
    jitter: Jitter,
}

enum CpuClock {
    Counter(OverflowCounter),
    Timer(UserTimer),
}

impl Trigger {
    pub(super) fn new(number: usize) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    /// Starts it for the calling thread.
    pub(super) fn start(&self, source: &Source) {
        let _blocked = BlockedSignals::new();
        if source.is_cpu_time {
            self.thread.store(os::thread_id(), SeqCst);
            return self.request_service(source, TIMEOUT);
        }
        let mut overflow = lock(&self.overflow);
        // Under the lock, so that `stop_overflow` cannot be missed.
        if signal::is_ours() {
            *overflow = match source.event.start(source.period, SIGNAL) {
                Ok(counter) => Some((counter, 0)),
                Err(_) => {
                    Warning::ThreadNotSampled.raise();
                    None
                }
            };
        }
    }

    /// The calling thread ends.
    pub(super) fn end(&self, source: &Source) {
        let _blocked = BlockedSignals::new();
        self.check();
        self.stop_overflow();
        if self.thread.swap(0, SeqCst) != 0 {
            self.request_service(source, Duration::ZERO);
        }
    }

    fn request_service(&self, source: &Source, timeout: Duration) {
        let ticket = self.requested.fetch_add(1, SeqCst).wrapping_add(1);
        if service::request(self.number) {
            futex::wait_until(&self.served, timeout, |served| served == ticket);
        } else {
            self.serve(source, false);
        }
    }

    /// Starts, stops or adjusts the clock to match `thread`. A caller without its own descriptor
    /// table can only start a timer, which needs no descriptor.
    pub(super) fn serve(&self, source: &Source, has_own_descriptors: bool) {
        let (ticket, mut clock) = (self.requested.load(SeqCst), lock(&self.clock));
        let id = self.thread.load(SeqCst);
        let thread = if id != 0 && signal::is_ours() {
            Some(id)
        } else {
            None
        };
        if clock.as_ref().map(|clock| clock.thread) != thread {
            *clock = None;
            if let Some(thread) = thread {
                *clock = self.new_clock(source, thread, has_own_descriptors);
            }
        } else if let Some(clock) = &mut *clock {
            self.change_period_if_due(clock);
        }
        self.served.store(ticket, SeqCst);
        futex::wake(&self.served);
    }

    fn change_period_if_due(&self, running: &mut RunningClock) {
        let is_first = self.has_fired.load(SeqCst) && !self.has_full_period.load(SeqCst);
        if !is_first && self.signals.load(SeqCst) < BURST {
            return;
        }
        let (signals, signalled_at) =
            (self.signals.swap(0, SeqCst), self.signalled_at.load(SeqCst));
        let now = clock::cpu_nanos_of(running.thread).filter(|_| signals >= BURST);
        let delay = now.map_or(0, |now| now.saturating_sub(signalled_at));
        let period = running.jitter.next_period(signals, delay);
        match &running.clock {
            CpuClock::Counter(counter) => counter.set_period(period),
            CpuClock::Timer(timer) => _ = timer.set(period, period),
        }
        self.has_full_period.store(true, SeqCst);
    }

    fn new_clock(&self, source: &Source, thread: i32, may_count: bool) -> Option<RunningClock> {
        self.signals.store(0, SeqCst);
        self.has_fired.store(false, SeqCst);
        self.has_full_period.store(false, SeqCst);
        self.sampled_nanos.store(0, SeqCst);
        let random = FxBuildHasher.hash_one(clock::cpu_ticks());
        let running = |clock| RunningClock {
            thread,
            clock,
            jitter: Jitter::new(source.period, random),
        };
        // A counter repeats its first period until that is changed, so it must not be tiny.
        let first = (random % source.period).max(50_000);
        if may_count && let Ok(counter) = source.event.start_for(thread, first, SIGNAL) {
            return Some(running(CpuClock::Counter(counter)));
        }
        let timer = UserTimer::start(thread, first, source.period, SIGNAL);
        // A thread that gave up waiting may have ended since.
        if timer.is_err() && self.thread.load(SeqCst) == thread {
            Warning::ThreadNotSampled.raise();
        }
        Some(running(CpuClock::Timer(timer.ok()?)))
    }

    /// Stops the clock until the next `serve`. A counter must be stopped by the thread that started
    /// it.
    pub(super) fn stop_clock(&self) {
        *lock(&self.clock) = None;
    }

    pub(super) fn stop_overflow(&self) {
        *lock(&self.overflow) = None;
    }

    /// How many periods a signal stands for; 0 if it is not this trigger's.
    pub(super) fn periods(&self, source: &Source, info: &libc::siginfo_t) -> u64 {
        const POLL_IN: i32 = 1;
        match info.si_code {
            libc::SI_TIMER => {
                self.count_signal();
                self.timer_periods(source.period, info)
            }
            POLL_IN if !source.is_cpu_time => self.overflows(source.period).unwrap_or(0),
            POLL_IN if self.has_full_period.load(SeqCst) => {
                self.count_signal();
                1
            }
            POLL_IN if !self.has_fired.swap(true, SeqCst) => {
                self.request_service(source, TIMEOUT);
                1
            }
            _ => 0,
        }
    }

    /// After a burst it asks for a new period. It does not wait, since `Jitter` makes up for a delay.
    fn count_signal(&self) {
        if self.signals.load(SeqCst) + 1 >= BURST {
            let now = clock::nanos_of(libc::CLOCK_THREAD_CPUTIME_ID);
            self.signalled_at.store(now.unwrap_or(0), SeqCst);
        }
        if self.signals.fetch_add(1, SeqCst) + 1 == BURST {
            service::request(self.number);
        }
    }

    /// On a busy machine a thread gets far more or fewer ticks than its CPU time is worth. So the
    /// timer only says when to sample, and the CPU time says how much a sample weighs.
    fn timer_periods(&self, period: u64, info: &libc::siginfo_t) -> u64 {
        let (now, before) = (UserTimer::user_nanos(), self.sampled_nanos.load(SeqCst));
        if before == 0 {
            self.sampled_nanos.store(now, SeqCst);
            return 1 + UserTimer::overruns(info);
        }
        let periods = (now + period / 2).saturating_sub(before) / period;
        self.sampled_nanos.store(before + periods * period, SeqCst);
        periods
    }

    fn overflows(&self, period: u64) -> Option<u64> {
        let mut overflow = self.overflow.try_lock().ok()?;
        let (counter, seen) = overflow.as_mut()?;
        let all = counter.count()? / period;
        Some(all.saturating_sub(std::mem::replace(seen, all)))
    }

    /// Raises a warning if the overflow counter no longer counts.
    pub(super) fn check(&self) {
        let _blocked = BlockedSignals::new();
        if let Ok(overflow) = self.overflow.try_lock()
            && let Some((counter, _)) = &*overflow
            && counter.count().is_none()
        {
            Warning::ThreadNotSampled.raise();
        }
    }
}
