//! Memory that needs no allocator and no lock, so that probes and signal handlers can use it.

mod arena;
mod buffer;
mod link;
mod list;

pub(crate) use arena::Arena;
pub(crate) use buffer::MappedBuffer;
pub(crate) use link::Link;
pub(crate) use list::{List, SharedList};

use std::ptr::NonNull;

/// Maps fresh, zeroed pages.
fn map(bytes: usize) -> Option<NonNull<u8>> {
    let _errno = crate::os::KeepErrno::new();
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: an anonymous mapping at an address of the kernel's choice touches nothing else.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}
