//! Reads and numbers the stacks from which regions and calls are entered.

use std::sync::Mutex;

use pat_format::samples::CallerFrame;

use super::frames::Frames;
use super::stacks::Stacks;
use super::{code, lock};
use crate::base::notes::Warning;
use crate::memory::{Arena, HeapVec, stack};
use crate::os::registers::Registers;
use crate::recorder::{StackId, StackWord};

/// Past this many frames, recursion is folded. A function that calls itself from two lines would
/// otherwise use up all the rest.
const MAX_UNFOLDED_FRAMES: usize = 1 << 13;

/// All threads share them, so that a worker's node can have the stack of the thread that it works
/// for.
static STACKS: Stacks = Stacks::new();
/// Held while a stack is added, with all signals blocked.
static ARENA: Mutex<Option<Arena>> = Mutex::new(None);

pub(crate) fn caller_frames() -> impl Iterator<Item = CallerFrame> {
    frames_of(&STACKS)
}

pub(super) fn frames_of(stacks: &Stacks) -> impl Iterator<Item = CallerFrame> + use<> {
    stacks.frames().map_while(|frame| {
        Some(CallerFrame {
            caller: frame.caller,
            address: frame.address?,
        })
    })
}

/// See [`RecorderHooks::read_stack`](crate::recorder::RecorderHooks::read_stack).
pub(crate) fn read_callers(
    registers: &Registers,
    return_address: usize,
    words: &mut HeapVec<StackWord>,
) -> StackId {
    let is_folding = STACKS.len() > MAX_UNFOLDED_FRAMES;
    let known = stack::on_own_stack(|| {
        let frames = unwind(registers, return_address, words, is_folding)?;
        let id = StackId::of_frame(add(&frames)?);
        if frames.has_python() {
            id.mark_as_python();
        }
        Some(id)
    });
    known.unwrap_or(StackId::UNKNOWN)
}

/// It waits for the map of code to catch up with a library that is new.
pub(super) fn unwind(
    registers: &Registers,
    return_address: usize,
    words: &mut HeapVec<StackWord>,
    is_folding: bool,
) -> Option<Frames> {
    let (sampler, thread) = (super::get()?, super::of_this_thread()?);
    let mut workspace = thread.workspace.try_lock().ok()?;
    let mut updates = 0;
    loop {
        let mut frames = Frames::new(sampler.description.callers, is_folding);
        let version = code::version();
        words.clear();
        let unwinder = &mut workspace.unwinder;
        let is_whole = code::read_callers(registers, return_address, unwinder, &mut frames, words);
        if is_whole || updates == code::MAX_UPDATES_FOR_A_STACK {
            return Some(frames);
        }
        code::wait_for_update(code::MAX_WAIT_OF_A_PROBE);
        if code::version() == version {
            return Some(frames);
        }
        updates += 1;
    }
}

/// Returns the number of the innermost frame.
fn add(frames: &Frames) -> Option<u32> {
    if frames.as_slice().is_empty() {
        return None;
    }
    let mut arena = lock(&ARENA);
    let arena = arena.get_or_insert_default();
    let innermost = STACKS.add(arena, frames.as_slice(), StackId::MAX_FRAMES);
    if innermost.is_none() {
        Warning::TooManyStacks.raise();
    }
    innermost
}
