//! The sizes of a call's buffers, from its counts and datatypes.

use std::ffi::c_int;
use std::rc::Rc;

use super::argument::{Argument, Handle};
use super::library::{LibraryRef, StatusBuffer, output_of};

/// A count of elements, and their datatype.
#[derive(Clone, Copy)]
pub(crate) struct Data<'call> {
    library: LibraryRef<'call>,
    count: u64,
    datatype: Handle,
}

impl<'call> Data<'call> {
    /// # Safety
    /// Unless `count` is 0, `datatype` must be `MPI_DATATYPE_NULL` or live during `'call`.
    #[inline(always)]
    pub(super) unsafe fn new(library: LibraryRef<'call>, count: u64, datatype: Argument) -> Self {
        Self {
            library,
            count,
            datatype: library.abi.handle(datatype),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.count == 0
    }

    #[inline]
    pub(crate) fn bytes(self) -> u64 {
        // MPICH 5 returns success from a bad call once the program's error handler has run.
        if self.is_empty() || self.datatype == self.library.abi.datatype_null {
            return 0;
        }
        let type_size = self.library.functions.type_size;
        // SAFETY: the datatype is live.
        let size = output_of(|size| unsafe { type_size(self.datatype, size) });
        self.count.saturating_mul(u64::try_from(size).unwrap_or(0))
    }
}

/// The data of an MPI-IO call. Only a view makes one.
#[derive(Clone, Copy)]
pub(crate) struct FileData<'call> {
    /// `None` if the ABI is not known.
    pub(super) requested: Option<Data<'call>>,
    /// The status that a blocking read has filled in.
    pub(super) status: Option<Argument>,
}

impl FileData<'_> {
    /// A read that reaches the end of the file is short, which only its status shows.
    pub(crate) fn bytes(self) -> Option<u64> {
        let mut data = self.requested?;
        if let Some(status) = self.status
            && !data.is_empty()
        {
            let get_count = data.library.functions.get_count;
            // SAFETY: the call has filled in the status, for this datatype.
            let count = output_of(|count| unsafe { get_count(status, data.datatype, count) });
            // It is negative for a part of an element, or too many for an `int`.
            if let Ok(count) = u64::try_from(count) {
                data.count = data.count.min(count);
            }
        }
        Some(data.bytes())
    }
}

/// Room for the status of a read whose caller wants none.
#[derive(Default)]
pub(crate) struct SpareStatus(StatusBuffer);

impl SpareStatus {
    /// The program's `status`, or else this one, which must then stay in place until the call ends.
    pub(crate) fn unless_given(&mut self, status: Argument) -> Argument {
        if LibraryRef::get().is_some_and(|library| status.0 == library.abi.status_ignore) {
            Argument((&raw mut self.0).expose_provenance())
        } else {
            status
        }
    }
}

/// The arguments that describe the blocks in one buffer of a collective.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// One count and one datatype.
    Equal(Argument, Argument),
    /// An array of counts, and one datatype.
    Counted(Argument, Argument),
    /// An array of counts, and an array of datatypes.
    Typed(Argument, Argument),
}

impl Layout {
    /// # Safety
    /// The call must have used the block with this index.
    pub(super) unsafe fn block(
        self,
        library: LibraryRef<'_>,
        is_large: bool,
        index: usize,
    ) -> Data<'_> {
        // SAFETY: the call has used this element of each array, and the datatype with it.
        unsafe {
            let count = match self {
                Self::Equal(count, _) => count,
                Self::Counted(counts, _) | Self::Typed(counts, _) if is_large => {
                    counts.element(index)
                }
                Self::Counted(counts, _) | Self::Typed(counts, _) => {
                    Argument(counts.element::<c_int>(index) as usize)
                }
            };
            let datatype = match self {
                Self::Equal(_, datatype) | Self::Counted(_, datatype) => datatype,
                Self::Typed(_, datatypes) => Argument(library.abi.handle_at(datatypes, index).0),
            };
            Data::new(library, count.count(is_large), datatype)
        }
    }
}

/// A buffer of a collective, of which the call has used `len` blocks. Only a view makes one.
#[derive(Clone, Copy)]
pub(crate) struct Blocks<'call> {
    pub(super) library: LibraryRef<'call>,
    pub(super) is_large: bool,
    pub(super) layout: Layout,
    pub(super) len: usize,
}

impl<'call> Blocks<'call> {
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// Whether one count and one datatype describe all blocks.
    pub(crate) fn are_equal(self) -> bool {
        matches!(self.layout, Layout::Equal(..))
    }

    /// The size of one block; 0 past the last.
    pub(crate) fn bytes(self, index: usize) -> u64 {
        if index >= self.len {
            return 0;
        }
        // SAFETY: the call has used this block.
        unsafe { self.layout.block(self.library, self.is_large, index) }.bytes()
    }

    pub(crate) fn total_bytes(self) -> u64 {
        if self.are_equal() {
            return self.bytes(0).saturating_mul(self.len as u64);
        }
        let sizes = (0..self.len).map(|index| self.bytes(index));
        sizes.fold(0, u64::saturating_add)
    }
}

/// The send buffer of a neighbourhood collective. Only a view makes one.
pub(crate) struct NeighbourBlocks<'call> {
    pub(super) blocks: Blocks<'call>,
    pub(super) receivers: Rc<[c_int]>,
}

impl NeighbourBlocks<'_> {
    /// Each receiver's rank, and the size of its block. `MPI_PROC_NULL` is left out.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (c_int, u64)> {
        let receivers = self.receivers.iter().copied().enumerate();
        receivers
            .filter(|&(_, receiver)| receiver >= 0)
            .map(|(index, receiver)| (receiver, self.blocks.bytes(index)))
    }
}
