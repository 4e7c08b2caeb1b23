//! Times a call of the C library, and adds it to the sums of its file.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

use super::call::{CharacterCall, IoCall, ReturnedCall};
use super::function::{Action, Bytes};
use super::{buffered, characters, descriptors};
use crate::loader::exports;
use crate::probes::common::files::{Access, Amount, File, Timing};
use crate::recorder::Local;
use crate::run::{self, Session};

static IS_ON: AtomicBool = AtomicBool::new(false);

pub(super) fn switch_on() {
    IS_ON.store(true, Ordering::Release);
}

/// Runs the call, and returns its result. `caller` is its return address.
///
/// Each use makes the call anew. One that is passed to `intercept_any` must lie in memory, which
/// would make `getc` five times slower.
#[inline(always)]
pub(super) fn intercept(call: impl Fn() -> IoCall, caller: usize) -> usize {
    if let Some(character) = call().for_a_character()
        && (!IS_ON.load(Ordering::Relaxed) || count_ahead(character))
    {
        return match characters::serve(character) {
            Some(character) => character.into(),
            None => call().pass_on().result(),
        };
    }
    intercept_any(call(), caller)
}

/// Counts the call if the buffer will serve it. The runtime makes no such calls.
#[inline(always)]
fn count_ahead(call: CharacterCall) -> bool {
    Local::with(
        #[inline(always)]
        |local| local.library_depth.get() == 0 && buffered::count_character(local, call).is_some(),
    )
}

#[inline(never)]
fn intercept_any(call: IoCall, caller: usize) -> usize {
    if IS_ON.load(Ordering::Acquire)
        && let Some(session) = run::session()
    {
        return Local::with(|local| {
            let recording = Recording {
                local,
                session,
                is_from_program: !exports::is_our_code(caller) && local.library_depth.get() == 0,
            };
            recording.run(call)
        });
    }
    call.pass_on().result()
}

/// What is needed to record one call.
struct Recording<'a> {
    local: &'a Local,
    session: &'static Session,
    /// The runtime's own calls and those inside MPI are not recorded, but may close descriptors.
    is_from_program: bool,
}

impl Recording<'_> {
    fn run(&self, call: IoCall) -> usize {
        match call.action() {
            Action::Opens(_) | Action::OpensStream => self.open(call),
            Action::Reads(_, bytes) => self.transfer(call, bytes, Access::Read),
            Action::Writes(_, bytes) => self.transfer(call, bytes, Access::Write),
            Action::Flushes(_) if is_unused_standard_stream(&call) => call.pass_on().result(),
            Action::Flushes(_) => self.access(self.file_of(&call), call, Access::Flush),
            Action::Uses(_) => self.access(self.file_of(&call), call, Access::Other),
            Action::Closes(_) => self.close(self.file_of(&call), call),
            Action::ClosesUnrecorded(_) => self.close(None, call),
            Action::ClosesManyUnrecorded => {
                let result = call.pass_on().result();
                descriptors::forget_all();
                result
            }
        }
    }

    /// `None` if the call is not to be recorded.
    fn file_of(&self, call: &IoCall) -> Option<&'static File> {
        if !self.is_from_program {
            return None;
        }
        descriptors::file(call.descriptor())
    }

    fn open(&self, call: IoCall) -> usize {
        let (call, timing) = self.time(call, self.is_from_program);
        if let Some(descriptor) = call.opened_descriptor() {
            descriptors::forget(descriptor);
            if let Some(timing) = timing
                && let Some(file) = descriptors::opened(descriptor, call.opened_name())
            {
                file.count(Access::Other, timing);
            }
        }
        call.result()
    }

    fn transfer(&self, call: IoCall, bytes: Bytes, access: impl FnOnce(Amount) -> Access) -> usize {
        let Some(file) = self.file_of(&call) else {
            return call.pass_on().result();
        };
        let position_before = match bytes {
            Bytes::ByPosition => self.local.own_work(|| call.position()),
            _ => None,
        };
        let call = match buffered::try_transfer(self.local, file, call, position_before) {
            Ok(result) => return result,
            Err(call) => call,
        };
        let sums = file.buffered(matches!(call.action(), Action::Reads(..)));
        let is_text = call.is_text();
        let (call, timing) = self.time(call, true);
        if let Some(timing) = timing {
            let amount = Amount {
                bytes: self.local.own_work(|| call.bytes(position_before)),
                is_nonblocking: false,
            };
            if is_text {
                sums.note_length(amount.bytes.unwrap_or(0));
            }
            file.count(access(amount), timing);
        }
        call.result()
    }

    fn close(&self, file: Option<&File>, call: IoCall) -> usize {
        let descriptor = call.descriptor();
        // Another thread may be given the number before this call returns.
        descriptors::forget(descriptor);
        let result = self.access(file, call, Access::Other);
        descriptors::forget(descriptor);
        result
    }

    /// A call that moves no bytes.
    fn access(&self, file: Option<&File>, call: IoCall, access: Access) -> usize {
        let (call, timing) = self.time(call, file.is_some());
        if let (Some(file), Some(timing)) = (file, timing) {
            file.count(access, timing);
        }
        call.result()
    }

    /// Runs the call. It has a timing if it was recorded.
    fn time(&self, call: IoCall, is_wanted: bool) -> (ReturnedCall, Option<Timing>) {
        let (site, registry) = (&call.function().site, &self.session.registry);
        if !is_wanted || !self.local.enter_passively(registry, site) {
            return (call.pass_on(), None);
        }
        let _open = self.local.leave_on_drop(site);
        let clock = registry.clock;
        let start = clock.now();
        let call = call.pass_on();
        let timing = Timing {
            ticks: clock.now().saturating_sub(start),
            is_logged: self.local.is_logging(),
        };
        (call, Some(timing))
    }
}

/// Libraries flush these as they end, whether or not anything has written to them.
fn is_unused_standard_stream(call: &IoCall) -> bool {
    let Some(stream) = call.stream() else {
        return false;
    };
    let descriptor = stream.descriptor();
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].contains(&descriptor)
        && descriptors::cached(descriptor).is_none()
        && !stream.has_buffered_output()
}
