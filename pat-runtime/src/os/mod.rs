//! Safe interfaces to the kernel and the C library.

pub(crate) mod aside;
pub(crate) mod clock;
#[cfg(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(target_feature = "crt-static")
))]
pub(crate) mod detour;
mod dynamic;
interposing! {
    pub(crate) mod exports;
}
pub(crate) mod files;
pub(crate) mod futex;
pub(crate) mod loader;
pub(crate) mod procfs;
pub(crate) mod signals;
pub(crate) mod stack;
pub(crate) mod timer;
pub(crate) mod usage;

use std::ffi::{c_int, c_void};

/// Puts `errno` back as it was when dropped.
pub(crate) struct KeepErrno(c_int);

impl KeepErrno {
    #[inline]
    pub(crate) fn new() -> Self {
        // SAFETY: the C library gives each thread a valid place for `errno`.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeepErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Calls a function as threads end, after their thread-local destructors.
pub(crate) struct ThreadEndHook(libc::pthread_key_t);

impl ThreadEndHook {
    pub(crate) fn new(hook: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is valid to write, and the runtime's code is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(hook)) } == 0).then_some(Self(key))
    }

    pub(crate) fn arm_for_this_thread(&self) {
        // SAFETY: the key is never deleted, and the hook does not use the value.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::dangling()) };
    }
}

pub(crate) fn run_in_forked_children(hook: extern "C" fn()) {
    // SAFETY: the runtime's code is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(hook)) };
}

pub(crate) fn run_around_forks(before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: the runtime's code is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// Tells threads apart without thread-local storage, which a signal handler may not look up.
pub(crate) fn this_thread() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Whether the program is setuid or the like, so that its environment is not to be trusted.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Ends the process with no exit handlers, as the dynamic loader does for a missing symbol.
pub(crate) fn exit_like_the_loader() -> ! {
    loop {
        // SAFETY: it has no preconditions. `_exit` may be our own wrapper.
        unsafe { libc::syscall(libc::SYS_exit_group, 127) };
    }
}
