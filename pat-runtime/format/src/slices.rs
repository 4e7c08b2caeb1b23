//! A process's time axis: what it did in each slice of its run. As with [`records`](crate::records),
//! none of the records may change once it is released.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::codec::{Encoded, encoded_len};

/// Into how many sums a slice divides its calls.
pub const CALL_BUCKETS: usize = 8;

/// What the main thread's time is spent on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeUse {
    /// The program's own code, and its sleep.
    User,
    /// MPI calls, other than the two kinds below.
    Mpi,
    /// `MPI_Init` and `MPI_Finalize`.
    MpiStartAndEnd,
    /// MPI-IO, and other file calls under `-g io`.
    Io,
    /// Waits in OpenMP constructs.
    ThreadWait,
    /// Anything else, such as the time with recording off.
    Other,
}

impl TimeUse {
    /// How many there are.
    pub const COUNT: usize = Self::Other as usize + 1;
}

/// What all slices of a process share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The unit of the slices' times. It grows with them, which keeps the numbers short.
    pub unit_nanos: u64,
    /// The usual length of a slice.
    pub slice_nanos: u64,
}

/// One slice. The first starts with the recording, and each other where the one before it ends.
/// Times are in [units](Header::unit_nanos).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slice<'a> {
    /// How long it is.
    pub length: u64,
    /// The main thread's time, by [`TimeUse`].
    pub times: [u64; TimeUse::COUNT],
    /// The CPU time of the whole process.
    pub cpu: u64,
    /// The time for which the main thread was ready to run and had no CPU.
    pub runnable: u64,
    /// The main thread's calls that mean progress, by their node's number modulo [`CALL_BUCKETS`].
    /// While one loop runs, these keep their proportions.
    pub calls: [u64; CALL_BUCKETS],
    /// The messages of all threads, those of collectives included.
    pub messages: u64,
    /// Their bytes.
    pub message_bytes: u64,
    /// The bytes that were read from files, and those that were written.
    pub file_bytes: [u64; 2],
    /// Where the main thread was. Each stands for an equal part of the slice.
    pub places: Cow<'a, [Place]>,
    /// The summed time of the threads whose counters are in `counts`.
    pub counted: u64,
    /// The increase of each counter word; empty without counters.
    pub counts: Cow<'a, [u64]>,
}

/// A node of the main thread, or a frame of its samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(u32);

impl Place {
    /// The time of this node that no sample stands for.
    pub fn node(number: u32) -> Self {
        Self(number << 1)
    }

    /// The time of the samples that end in this frame.
    pub fn frame(number: u32) -> Self {
        Self(number << 1 | 1)
    }

    /// If not, it is a node.
    pub fn is_frame(self) -> bool {
        self.0 & 1 == 1
    }

    /// That of the node or frame.
    pub fn number(self) -> u32 {
        self.0 >> 1
    }
}

/// A frame of slices.
pub type Slices = Encoded<Header, Slice<'static>>;

/// The length of the payload that holds these slices.
pub fn payload_bytes<'a>(header: &Header, slices: impl Iterator<Item = Slice<'a>>) -> usize {
    encoded_len(header) + slices.map(|slice| encoded_len(&slice)).sum::<usize>()
}
