//! Reads and numbers the stacks of allocations. They are kept apart from those of regions and calls,
//! which they would crowd out.

use std::sync::Mutex;

use pat_format::records::Address;
use pat_format::samples::CallerFrame;

use super::stacks::Stacks;
use super::{callers, code, lock};
use crate::base::notes::Warning;
use crate::memory::{Arena, HeapVec, stack};
use crate::os::registers::Registers;
use crate::recorder::StackWord;

/// Past this many frames, a new stack keeps only its [`INNER_FRAMES`], and at twice as many none.
const MAX_FRAMES: usize = 1 << 16;
const INNER_FRAMES: usize = 6;

static STACKS: Stacks = Stacks::new();
/// Held while a stack is added, with all signals blocked.
static ARENA: Mutex<Option<Arena>> = Mutex::new(None);

/// As [`read_callers`](super::read_callers). Returns the number of the innermost frame, and whether
/// any is Python's.
pub(crate) fn read(
    registers: &Registers,
    return_address: usize,
    words: &mut HeapVec<StackWord>,
) -> Option<(u32, bool)> {
    stack::on_own_stack(|| {
        // A tree that is built by recursion would have a stack for each of its nodes.
        let is_folding = true;
        let frames = callers::unwind(registers, return_address, words, is_folding)?;
        let has_python = frames.has_python();
        let frames = Some(frames.as_slice()).filter(|frames| !frames.is_empty())?;
        let mut arena = lock(&ARENA);
        let arena = arena.get_or_insert_default();
        let innermost = STACKS.add(arena, frames, MAX_FRAMES).or_else(|| {
            Warning::TooManyStacks.raise();
            let inner = &frames[..frames.len().min(INNER_FRAMES)];
            STACKS.add(arena, inner, 2 * MAX_FRAMES)
        });
        Some((innermost?, has_python))
    })
}

pub(crate) fn frames() -> impl Iterator<Item = CallerFrame> {
    callers::frames_of(&STACKS)
}

/// The file and offset of the code that is at this address now. It neither waits nor allocates.
pub(crate) fn locate(address: usize) -> Option<Address> {
    code::locate(address)
}

/// Waits until [`locate`] knows all code that is loaded.
pub(crate) fn wait_for_code() {
    code::wait_for_update(code::MAX_WAIT_OF_A_PROBE);
}
