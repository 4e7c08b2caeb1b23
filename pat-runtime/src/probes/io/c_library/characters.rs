//! Keeps `getc` and `putc` as quick as they are without pat.
//!
//! Once a process has had a second thread, glibc locks the stream in each of these calls, which makes
//! them several times slower. The runtime's threads use no streams. So while the program has only
//! one thread, the wrappers serve these calls from the stream's buffer themselves.

use std::sync::atomic::AtomicU32;

use super::call::CharacterCall;
use super::table;
use crate::base::helper_thread::is_only_thread_of_the_program;
use crate::loader;
use crate::memory::AtomicRef;

/// glibc's count of threads, which it exports for debuggers since version 2.34.
static THREADS: AtomicRef<AtomicU32> = AtomicRef::empty();

/// Returns whether the wrappers will serve such calls.
pub(super) fn start() -> bool {
    // glibc lowers its count without a barrier, so on other CPUs the last writes of a thread that
    // has ended might not be seen yet.
    if !cfg!(target_arch = "x86_64") {
        return false;
    }
    let count = loader::find(|object| {
        let count = object.symbol(c"__nptl_nthreads")?;
        // Another tool that wraps these functions must still get their calls.
        let functions = table::FUNCTIONS.iter();
        let mut functions = functions.filter(|function| function.action.is_for_a_character());
        let are_its_own = functions.all(|function| {
            let real = function.real.if_found();
            real.is_some_and(|real| object.contains(real.addr().get()))
        });
        Some(are_its_own.then_some(count))
    });
    if let Some(Some(count)) = count {
        // SAFETY: it is an `unsigned int` that glibc changes atomically, and glibc stays loaded.
        THREADS.set(unsafe { count.cast().as_ref() });
    }
    THREADS.get().is_some()
}

/// Returns the character; `None` if the call is left to the C library.
#[inline(always)]
pub(super) fn serve(call: CharacterCall) -> Option<u8> {
    if !is_only_thread_of_the_program(THREADS.get()?) {
        return None;
    }
    // SAFETY: no other thread can use the stream, and only this one could start another.
    unsafe { call.serve_unlocked() }
}
