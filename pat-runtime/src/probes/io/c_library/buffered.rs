//! Counts the calls that stdio serves from its buffer. They take a few nanoseconds and move nothing
//! to or from the file, so they get no time and no call path.

#![forbid(unsafe_code)]

use super::call::{CharacterCall, IoCall};
use super::descriptors;
use super::function::{Action, Bytes};
use crate::probes::common::files::{BufferedCalls, File};
use crate::recorder::Local;

/// A call that was expected to fit, and was longer than the buffer's room by this much, has spent a
/// time that matters.
const MAX_UNTIMED_EXCESS: u64 = 64 << 10;

/// Counts a call of `getc` or `putc` ahead of time, if the buffer will serve it.
#[inline(always)]
pub(super) fn count_character(local: &Local, call: CharacterCall) -> Option<()> {
    let (stream, is_read) = (call.stream(), call.is_read());
    if stream.room(is_read) == 0 || !local.is_recording_now() {
        return None;
    }
    let file = descriptors::cached(stream.descriptor())?;
    file.buffered(is_read).count(local, 1);
    Some(())
}

/// Runs and counts a read or write if the buffer will serve it, and else gives it back.
#[inline]
pub(super) fn try_transfer(
    local: &Local,
    file: &File,
    call: IoCall,
    position_before: Option<u64>,
) -> Result<usize, IoCall> {
    let is_read = matches!(call.action(), Action::Reads(..));
    let sums = file.buffered(is_read);
    let room = call.stream().map_or(0, |stream| stream.room(is_read)) as u64;
    let lacks_position =
        matches!(call.action(), Action::Reads(_, Bytes::ByPosition)) && position_before.is_none();
    let fits = || local.own_work(|| expected_bytes(&call, sums)) < room;
    if room == 0 || lacks_position || !local.is_recording_now() || !fits() {
        return Err(call);
    }
    let (is_text, call) = (call.is_text(), call.pass_on());
    let bytes = local.own_work(|| call.bytes(position_before)).unwrap_or(0);
    sums.count(local, bytes);
    if is_text {
        sums.note_length(bytes);
    }
    if bytes > room + MAX_UNTIMED_EXCESS {
        file.mark_as_untimed(is_read, bytes);
    }
    Ok(call.result())
}

/// The length of a line or of formatted text is not known ahead. Guessing twice the longest so far
/// errs only a few times for each file.
fn expected_bytes(call: &IoCall, sums: &BufferedCalls) -> u64 {
    call.bytes_asked_for()
        .unwrap_or_else(|| sums.longest().saturating_mul(2).max(64))
}
