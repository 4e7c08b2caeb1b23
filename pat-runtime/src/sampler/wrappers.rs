//! The C library's functions that the sampler must know of.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::Ordering::Relaxed;

use libc::{pthread_attr_t, pthread_t, sigset_t};

use super::code;
use super::signal::{self, SIGNAL};
use crate::os::loader::{Hidden, Symbol};
use crate::os::{self, signals};
use crate::recorder::Local;
use crate::run::{self, Role, Session};

static PTHREAD_CREATE: Hidden = Hidden::new("pthread_create\0");
static PTHREAD_SIGMASK: Hidden = Hidden::new("pthread_sigmask\0");
static SIGPROCMASK: Hidden = Hidden::new("sigprocmask\0");
static DLCLOSE: Hidden = Hidden::new("dlclose\0");

pub(super) fn find_the_real_functions() {
    for function in [&PTHREAD_CREATE, &PTHREAD_SIGMASK, &SIGPROCMASK, &DLCLOSE] {
        function.get();
    }
}

fn real(function: &Hidden) -> Symbol {
    function.get().unwrap_or_else(|| os::exit_like_the_loader())
}

/// `pthread_exit` unwinds out of it.
type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

struct Start {
    routine: Routine,
    argument: *mut c_void,
    session: &'static Session,
    seems_blocked: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    type Create =
        unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;
    // SAFETY: this is its type, and the other arguments are the caller's.
    let create = |routine, argument| unsafe {
        transmute::<Symbol, Create>(real(&PTHREAD_CREATE))(thread, attributes, routine, argument)
    };
    // MPI's progress threads and the runtime's own are not the program's.
    let session = match Local::with(Local::is_in_the_program).then(run::role) {
        Some(Role::Recorder(session)) if session.sampler.is_some() => session,
        _ => return create(routine, argument),
    };
    let seems_blocked =
        super::of_this_thread(session).is_some_and(|it| it.seems_blocked.load(Relaxed));
    let start = Start {
        routine,
        argument,
        session,
        seems_blocked,
    };
    let start = Local::with(|local| local.unrecorded(|| Box::into_raw(Box::new(start))));
    let error = create(run_sampled, start.cast());
    if error != 0 {
        // SAFETY: no thread has got it.
        Local::with(|local| local.unrecorded(|| drop(unsafe { Box::from_raw(start) })));
    }
    error
}

unsafe extern "C-unwind" fn run_sampled(start: *mut c_void) -> *mut c_void {
    let (routine, argument) = Local::with(|local| {
        let is_new = local.is_new();
        local.unrecorded(|| {
            // SAFETY: `pthread_create` above made it for this thread alone.
            let start = unsafe { Box::from_raw(start.cast::<Start>()) };
            if is_new {
                local.join(start.session);
            }
            super::of_this_thread(start.session)
                .map(|it| it.seems_blocked.fetch_or(start.seems_blocked, Relaxed));
            (start.routine, start.argument)
        })
    });
    // SAFETY: they are the program's. Nothing here needs dropping if the thread exits in there.
    unsafe { routine(argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe { change_mask(&PTHREAD_SIGMASK, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe { change_mask(&SIGPROCMASK, how, new, old) }
}

/// A thread that blocks all signals only seems to block ours. Were that left pending, it would end
/// the thread's next `ppoll` or `sigsuspend`, or turn up in its `sigwait`.
///
/// # Safety
/// As for `sigprocmask`.
unsafe fn change_mask(
    function: &Hidden,
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    type Change = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;
    // SAFETY: both real functions have this type, and the arguments are the caller's or a copy.
    let change = |new| unsafe { transmute::<Symbol, Change>(real(function))(how, new, old) };
    let Some(thread) = run::session()
        .filter(|_| signal::is_ours())
        .and_then(super::of_this_thread)
    else {
        return change(new);
    };
    // SAFETY: it is null or a set.
    let mut set = unsafe { new.as_ref() }.copied();
    let has = |signal| set.is_some_and(|set| signals::contains(&set, signal));
    let (names_ours, was_blocked) = (has(SIGNAL), thread.seems_blocked.load(Relaxed));
    let names_it_on_purpose = names_ours && !has(libc::SIGWINCH) && !has(libc::SIGXCPU);
    if how == libc::SIG_BLOCK && names_it_on_purpose {
        signal::leave_to_the_program();
        return change(new);
    }
    if let Some(set) = set.as_mut().filter(|_| how != libc::SIG_UNBLOCK) {
        // SAFETY: the set is valid to write.
        unsafe { libc::sigdelset(set, SIGNAL) };
    }
    let result = change(set.as_ref().map_or(std::ptr::null(), std::ptr::from_ref));
    if result == 0 {
        let is_blocked = match how {
            libc::SIG_SETMASK if set.is_some() => names_ours,
            libc::SIG_UNBLOCK => was_blocked && !names_ours,
            _ => was_blocked || names_ours,
        };
        thread.seems_blocked.store(is_blocked, Relaxed);
        if was_blocked && !old.is_null() {
            // SAFETY: the real function has just written this set.
            unsafe { libc::sigaddset(old, SIGNAL) };
        }
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: this is its type, and the argument is the caller's.
    let close = || unsafe { transmute::<Symbol, Close>(real(&DLCLOSE))(handle) };
    match run::session().is_some_and(|it| it.sampler.is_some()) {
        true => code::unloading(close),
        false => close(),
    }
}
