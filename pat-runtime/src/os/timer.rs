//! A timer on the calling thread's CPU time in user mode.

use std::ffi::c_int;
use std::{io, mem, ptr};

/// The kernel looks at it on each tick, and it advances only on ticks that find the thread in user
/// mode. So its signal finds no system call to interrupt.
pub(crate) struct UserTimer(c_int);

impl UserTimer {
    /// Sends `signal` to the calling thread after `first` nanoseconds, and then each `period`.
    pub(crate) fn start(first: u64, period: u64, signal: c_int) -> io::Result<Self> {
        /// `MAKE_THREAD_CPUCLOCK(0, CPUCLOCK_VIRT)` in the kernel's `posix-timers.h`.
        const USER_TIME: c_int = !0 << 3 | 4 | 1;
        let time = |nanos: u64| libc::timespec {
            tv_sec: (nanos / 1_000_000_000) as _,
            tv_nsec: (nanos % 1_000_000_000) as _,
        };
        let times = libc::itimerspec {
            it_value: time(first),
            it_interval: time(period),
        };
        let check = |result| {
            if result == 0 {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        };
        // SAFETY: zero is a valid event, and all pointers outlive the calls. Older C libraries have
        // these functions in a library of their own, and allocate in them.
        unsafe {
            let (mut event, mut id): (libc::sigevent, c_int) = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
            check(libc::syscall(
                libc::SYS_timer_create,
                USER_TIME,
                &event,
                &mut id,
            ))?;
            let timer = Self(id);
            check(libc::syscall(
                libc::SYS_timer_settime,
                id,
                0,
                &times,
                ptr::null::<()>(),
            ))?;
            Ok(timer)
        }
    }

    /// The further periods that had passed when its last signal came, as when a tick is longer.
    pub(crate) fn overruns(&self) -> u64 {
        // SAFETY: passes no memory.
        unsafe { libc::syscall(libc::SYS_timer_getoverrun, self.0) }.max(0) as u64
    }
}

impl Drop for UserTimer {
    fn drop(&mut self) {
        // SAFETY: passes no memory.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
