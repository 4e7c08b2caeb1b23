//! Describes a wrapped function of the C library. Numbers here are indices among its arguments.

use crate::loader::RealFn;
use crate::recorder::site::Site;

pub(super) struct IoFunction {
    pub(super) symbol: &'static str,
    pub(super) site: Site,
    pub(super) real: RealFn,
    pub(super) action: Action,
}

/// What a function does.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Returns a descriptor for the file name in this argument.
    Opens(usize),
    /// Returns a stream for the file name in the first argument.
    OpensStream,
    Reads(Target, Bytes),
    Writes(Target, Bytes),
    Flushes(Target),
    Closes(Target),
    Uses(Target),
    /// Is not recorded, but closes this descriptor or stream.
    ClosesUnrecorded(Target),
    /// Is not recorded, but closes many descriptors.
    ClosesManyUnrecorded,
}

impl Action {
    #[inline(always)]
    pub(super) fn is_for_a_character(self) -> bool {
        matches!(
            self,
            Self::Reads(_, Bytes::Character) | Self::Writes(_, Bytes::Character)
        )
    }
}

/// The file that a function works on.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Descriptor(usize),
    Stream(usize),
    Stdin,
    Stdout,
}

/// How to learn the number of bytes that a call has moved.
#[derive(Clone, Copy)]
pub(super) enum Bytes {
    /// It returns them as an `ssize_t`.
    Size,
    /// It returns them as an `int`.
    Int,
    /// It returns a number of items, whose size is in this argument.
    Items(usize),
    /// One, unless it returns `EOF`.
    Character,
    /// The length of the string in the first argument plus this many, unless it returns `EOF`.
    GivenString(usize),
    /// It returns the string, or null.
    ReturnedString,
    /// Only the change of the stream's position shows them.
    ByPosition,
}
