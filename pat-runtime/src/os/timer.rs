//! A timer on a thread's CPU time in user mode.

use std::ffi::c_int;
use std::{io, mem, ptr};

/// The kernel checks it at each scheduler tick, and it advances only on ticks that find the thread
/// in user mode. So its signal never interrupts a system call.
pub(crate) struct UserTimer(c_int);

impl UserTimer {
    /// Sends `signal` to the thread after `first` nanoseconds, and then each `period`.
    pub(crate) fn start(thread: i32, first: u64, period: u64, signal: c_int) -> io::Result<Self> {
        // `MAKE_THREAD_CPUCLOCK(thread, CPUCLOCK_VIRT)` in the kernel's `posix-timers.h`.
        let user_time = !thread << 3 | 4 | 1;
        // SAFETY: zero is a valid event, and all pointers outlive the call. Older C libraries have
        // the timers' functions in a library of their own, and allocate in them.
        let timer = unsafe {
            let (mut event, mut id): (libc::sigevent, c_int) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = thread;
            let result = libc::syscall(libc::SYS_timer_create, user_time, &event, &mut id);
            check(result).map(|()| Self(id))?
        };
        timer.set(first, period)?;
        Ok(timer)
    }

    /// The next signal comes `first` nanoseconds from now, and later ones each `period`.
    pub(crate) fn set(&self, first: u64, period: u64) -> io::Result<()> {
        let time = |nanos: u64| libc::timespec {
            tv_sec: (nanos / 1_000_000_000) as _,
            tv_nsec: (nanos % 1_000_000_000) as _,
        };
        let times = libc::itimerspec {
            it_value: time(first),
            it_interval: time(period),
        };
        let no_old_times = ptr::null::<()>();
        // SAFETY: the times outlive the call.
        check(unsafe { libc::syscall(libc::SYS_timer_settime, self.0, 0, &times, no_old_times) })
    }

    /// The calling thread's time in user mode. Unlike the timer's count of ticks, the kernel scales
    /// this so that it adds up to the thread's true CPU time.
    pub(crate) fn user_nanos() -> u64 {
        // SAFETY: zero is a valid value, and it is valid to write.
        let time = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage.ru_utime
        };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000
    }

    /// How many more periods had passed when the signal came, as when a tick is longer than the
    /// period.
    pub(crate) fn overruns(info: &libc::siginfo_t) -> u64 {
        // SAFETY: a `siginfo_t` has this many integers. `si_overrun` is the last of them.
        let [.., overruns] = unsafe { ptr::from_ref(info).cast::<[c_int; 6]>().read() };
        overruns.max(0) as u64
    }
}

fn check(result: libc::c_long) -> io::Result<()> {
    if result == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

impl Drop for UserTimer {
    fn drop(&mut self) {
        // SAFETY: passes no memory.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
