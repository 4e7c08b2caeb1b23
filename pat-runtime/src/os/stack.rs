//! Threads' stacks.

use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::signals::BlockedSignals;
use crate::memory::Arena;

/// The addresses that the calling thread's stack may take; empty if they are unknown.
pub(crate) fn bounds() -> Range<usize> {
    /// Without a limit, the main thread's is said to reach down to the next mapping.
    const LARGEST: usize = 1 << 30 << (usize::BITS / 16);
    // SAFETY: the attributes are read only once they are filled in.
    unsafe {
        let (mut attributes, mut low, mut size) = mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return 0..0;
        }
        libc::pthread_attr_getstack(&attributes, &mut low, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        let high = low.addr() + size;
        high - size.min(LARGEST)..high
    }
}

/// A stack for work that a thread's own may be too small for. Only its used pages take memory.
pub(crate) struct SpareStack(&'static mut [MaybeUninit<u128>]);

impl SpareStack {
    /// `None` if memory has run out.
    pub(crate) fn new() -> Option<Self> {
        const BYTES: usize = 1 << 20;
        Arena::default()
            .reserve(BYTES / size_of::<u128>())
            .map(Self)
    }

    /// A panic in `job` aborts.
    pub(crate) fn run(&mut self, mut job: &mut dyn FnMut()) {
        extern "C" fn call(job: &mut &mut dyn FnMut()) {
            job();
        }
        let top = self.0.as_mut_ptr_range().end;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `top` is aligned, the memory below it is ours, and the call keeps `r12`.
        unsafe {
            std::arch::asm!(
                "xchg rsp, r12", "call {}", "mov rsp, r12",
                sym call, in("rdi") &raw mut job, inout("r12") top => _, clobber_abi("C"),
            );
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: `top` is aligned, the memory below it is ours, and the call keeps `x20`.
        unsafe {
            std::arch::asm!(
                "mov x20, sp", "mov sp, x1", "bl {}", "mov sp, x20",
                sym call, in("x0") &raw mut job, in("x1") top, out("x20") _, clobber_abi("C"),
            );
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let _ = (top, call(&mut job));
    }
}

/// Runs `job` on a stack that all threads share in turn, since a thread's own may have 16 KiB.
/// `None` if memory has run out.
pub(crate) fn on_large_stack<R>(job: impl FnOnce() -> R) -> Option<R> {
    static SHARED: Mutex<Option<SpareStack>> = Mutex::new(None);
    let _blocked = BlockedSignals::new();
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut job, mut result) = (Some(job), None);
    *shared = shared.take().or_else(SpareStack::new);
    shared
        .as_mut()?
        .run(&mut || result = job.take().map(|job| job()));
    result
}
