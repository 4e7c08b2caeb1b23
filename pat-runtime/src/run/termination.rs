//! Writes a snapshot on SIGTERM, unseen by the program.
//!
//! Our handler stands in front of the program's action. The C library's functions that set and query
//! actions are wrapped to step aside during the call, so that the program sees only its own action
//! and cannot remove ours.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGTERM, sighandler_t};
use pat_format::records::Cause;

use crate::os::loader::{self, Hidden};
use crate::os::{KeepErrno, signals::BlockedSignals};

/// A launcher kills all ranks once the first is dead, so the first to finish writing waits a little.
const TIME_FOR_OTHER_RANKS: Duration = Duration::from_millis(500);

static ON_GUARD: AtomicBool = AtomicBool::new(false);
static CHANGING: AtomicBool = AtomicBool::new(false);
static PROGRAMS_HANDLER: AtomicUsize = AtomicUsize::new(SIG_DFL);
static PROGRAMS_FLAGS: AtomicI32 = AtomicI32::new(0);

type Handler = extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

pub(super) fn stand_guard() {
    ON_GUARD.store(true, SeqCst);
    stepping_aside(SIGTERM, || ());
}

/// In a forked child, where a thread that was changing the action no longer exists.
pub(super) fn stand_down() {
    if ON_GUARD.swap(false, SeqCst) {
        step_aside();
    }
}

extern "C-unwind" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let handler = PROGRAMS_HANDLER.load(SeqCst);
    let session = super::session();
    if handler != SIG_DFL {
        session.and_then(|session| session.flush(Cause::Signal(signal)));
        // SAFETY: the program installed this handler. One that takes only the signal ignores the
        // other two arguments, which the kernel passes as well.
        return unsafe { mem::transmute::<sighandler_t, Handler>(handler) }(signal, info, context);
    }
    let _errno = KeepErrno::new();
    // A handler that was installed past the wrappers may call us as the one before it.
    let action = current_action();
    let was_called_by_a_handler = ![SIG_DFL, ours()].contains(&action.sa_sigaction);
    // The kernel gives process 1, as in a container, no default action.
    if was_called_by_a_handler || std::process::id() == 1 {
        session.and_then(|session| session.flush(Cause::Signal(signal)));
        return;
    }
    if let Some(session) = session {
        session.flush_for_good(Cause::Signal(signal));
        if session.destination.get().is_some_and(|it| it.rank.size > 1) {
            std::thread::sleep(TIME_FOR_OTHER_RANKS);
        }
    }
    set_action(&libc::sigaction {
        sa_sigaction: SIG_DFL,
        ..action
    });
    // SAFETY: it has no preconditions. The signal ends the process as this handler returns.
    unsafe { libc::raise(signal) };
}

fn ours() -> sighandler_t {
    on_signal as Handler as sighandler_t
}

/// Runs `change` with the program's own action in place.
fn stepping_aside<R>(signal: c_int, change: impl FnOnce() -> R) -> R {
    let is_our_process = || super::session().is_some_and(|it| it.process.pid == std::process::id());
    if signal != SIGTERM || !ON_GUARD.load(SeqCst) || !is_our_process() {
        return change();
    }
    let _blocked = BlockedSignals::new();
    while CHANGING.swap(true, SeqCst) {
        std::thread::yield_now();
    }
    step_aside();
    let result = change();
    step_in();
    CHANGING.store(false, SeqCst);
    result
}

fn step_aside() {
    let action = current_action();
    if action.sa_sigaction == ours() {
        let (sa_sigaction, sa_flags) = (PROGRAMS_HANDLER.load(SeqCst), PROGRAMS_FLAGS.load(SeqCst));
        set_action(&libc::sigaction {
            sa_sigaction,
            sa_flags,
            ..action
        });
    }
}

fn step_in() {
    let action = current_action();
    if ![SIG_IGN, ours()].contains(&action.sa_sigaction) {
        PROGRAMS_HANDLER.store(action.sa_sigaction, SeqCst);
        PROGRAMS_FLAGS.store(action.sa_flags, SeqCst);
        let sa_flags = action.sa_flags | libc::SA_SIGINFO;
        set_action(&libc::sigaction {
            sa_sigaction: ours(),
            sa_flags,
            ..action
        });
    }
}

fn current_action() -> libc::sigaction {
    // SAFETY: zero is a valid action, and it is valid to write.
    unsafe {
        let mut action = mem::zeroed();
        real_sigaction()(SIGTERM, ptr::null(), &mut action);
        action
    }
}

fn set_action(action: &libc::sigaction) {
    // SAFETY: the handler is ours, the default or the program's own.
    unsafe { real_sigaction()(SIGTERM, action, ptr::null_mut()) };
}

static SIGACTION: Hidden = Hidden::new("sigaction\0");
static SIGNAL: Hidden = Hidden::new("signal\0");
/// What `signal` is called in strict ISO C.
static SYSV_SIGNAL: Hidden = Hidden::new("__sysv_signal\0");

/// The wrappers may be called in a signal handler, where the loader may not.
pub(super) fn find_the_real_functions() {
    for function in [&SIGACTION, &SIGNAL, &SYSV_SIGNAL] {
        function.get();
    }
}

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

fn real_sigaction() -> Sigaction {
    match SIGACTION.get() {
        // SAFETY: this is the type of `sigaction`.
        Some(function) => unsafe { mem::transmute::<loader::Symbol, Sigaction>(function) },
        // A static program has no loader, and no wrappers.
        None => libc::sigaction,
    }
}

#[cfg(not(target_feature = "crt-static"))]
mod wrappers {
    use super::*;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn sigaction(
        signal: c_int,
        new: *const libc::sigaction,
        old: *mut libc::sigaction,
    ) -> c_int {
        // SAFETY: the arguments are the caller's.
        stepping_aside(signal, || unsafe { real_sigaction()(signal, new, old) })
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
        // SAFETY: the arguments are the caller's.
        unsafe { set_handler(&SIGNAL, signal, handler) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
        // SAFETY: the arguments are the caller's.
        unsafe { set_handler(&SYSV_SIGNAL, signal, handler) }
    }

    /// # Safety
    /// As for `signal`.
    unsafe fn set_handler(real: &Hidden, signal: c_int, handler: sighandler_t) -> sighandler_t {
        type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
        let Some(real) = real.get() else {
            return libc::SIG_ERR;
        };
        // SAFETY: both real functions have this type.
        stepping_aside(signal, || unsafe {
            mem::transmute::<loader::Symbol, Signal>(real)(signal, handler)
        })
    }
}
