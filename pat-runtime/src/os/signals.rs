//! Signal masks.

use std::ffi::c_int;
use std::{mem, ptr};

/// Blocks all signals on this thread until dropped.
pub(crate) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub(crate) fn new() -> Self {
        // SAFETY: zero is a valid signal set, and both sets outlive the calls.
        unsafe {
            let (mut all, mut before) = mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set came from `pthread_sigmask`.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Runs `write`, and discards the signals that a closed pipe or a limit on file size raises in it,
/// which would end the program.
pub(crate) fn without_write_signals<R>(write: impl FnOnce() -> R) -> R {
    let _blocked = BlockedSignals::new();
    let before = [libc::SIGPIPE, libc::SIGXFSZ].map(|signal| (signal, is_pending(signal)));
    let result = write();
    for (signal, was_pending) in before {
        if !was_pending && is_pending(signal) {
            discard(signal);
        }
    }
    result
}

pub(crate) fn is_blocked(signal: c_int) -> bool {
    // SAFETY: the set came from `pthread_sigmask`.
    unsafe { libc::sigismember(&BlockedSignals::new().0, signal) == 1 }
}

fn is_pending(signal: c_int) -> bool {
    // SAFETY: zero is a valid signal set, and it outlives the calls.
    unsafe {
        let mut pending = mem::zeroed();
        libc::sigpending(&mut pending);
        libc::sigismember(&pending, signal) == 1
    }
}

fn discard(signal: c_int) {
    // SAFETY: zero is a valid signal set and a valid timeout, and both outlive the calls.
    unsafe {
        let (mut only, at_once) = mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::sigtimedwait(&only, ptr::null_mut(), &at_once);
    }
}

/// Sends this thread the signal that it is handling, with the same description, so that a core dump
/// shows the fault and not us.
///
/// # Safety
/// `info` must be null or the signal's description.
pub(crate) unsafe fn send_again(signal: c_int, info: *mut libc::siginfo_t) {
    // SAFETY: the caller's promise; the kernel checks the pointer too.
    unsafe {
        let (process, thread) = (libc::getpid(), libc::syscall(libc::SYS_gettid));
        if libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, signal, info) != 0 {
            libc::raise(signal);
        }
    }
}
