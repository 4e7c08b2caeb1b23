//! Arguments whose C types are not known when we are built.

use std::ffi::c_int;

/// An integer, a handle or a pointer, as the register or stack slot held it. Past the C type's
/// width its bits mean nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Argument(pub(super) usize);

impl Argument {
    #[inline]
    pub(super) fn int(self) -> c_int {
        self.0 as c_int
    }

    /// A count of elements; 0 if it is negative.
    #[inline]
    pub(super) fn count(self) -> u64 {
        u64::try_from(self.int()).unwrap_or(0)
    }

    /// # Safety
    /// This must point to more than `index` values of `T`.
    #[inline]
    pub(super) unsafe fn element<T: Copy>(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            std::ptr::with_exposed_provenance::<T>(self.0)
                .add(index)
                .read_unaligned()
        }
    }

    /// # Safety
    /// This must point to more than `index` counts.
    pub(super) unsafe fn count_at(self, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        u64::try_from(unsafe { self.element::<c_int>(index) }).unwrap_or(0)
    }
}

/// A communicator, type, request or the like, with no stray bits, so that it can be compared.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Handle(pub(super) usize);
