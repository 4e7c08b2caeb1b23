//! Memory that needs no allocator and no lock, so that probes and signal handlers can use it.

mod arena;
mod buffer;
mod link;
mod list;

pub(crate) use arena::Arena;
pub(crate) use buffer::MappedBuffer;
pub(crate) use link::Link;
pub(crate) use list::{List, SharedList};

use std::ffi::c_long;
use std::ptr::NonNull;

/// Maps fresh, zeroed pages. UCX and Open MPI patch the C library's `mmap` and `munmap` with code that
/// locks or spins, so a signal handler must not go through them.
fn map(bytes: usize) -> Option<NonNull<u8>> {
    let _errno = crate::os::KeepErrno::new();
    let access = c_long::from(libc::PROT_READ | libc::PROT_WRITE);
    let kind = c_long::from(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let [anywhere, no_file, offset]: [c_long; 3] = [0, -1, 0];
    // SAFETY: an anonymous mapping at an address of the kernel's choice touches nothing else.
    let start = unsafe {
        libc::syscall(
            libc::SYS_mmap,
            anywhere,
            bytes,
            access,
            kind,
            no_file,
            offset,
        )
    };
    NonNull::new(std::ptr::with_exposed_provenance_mut(start as usize)).filter(|_| start != -1)
}
