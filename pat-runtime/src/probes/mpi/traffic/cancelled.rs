//! Takes back what was counted for a send that MPI has withdrawn. Some libraries decide that in
//! `MPI_Cancel`, and others only as the request completes.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::TrafficCounter;
use super::requests::CountedMessage;
use crate::base::notes;
use crate::os::KeepErrno;
use crate::probes::mpi::ffi::signature::Operation;
use crate::probes::mpi::ffi::traced::{PendingCall, ReturnedCall, Status};
use crate::probes::mpi::ffi::{Handle, LiveRequest};

static ARE_ANY_PENDING: AtomicBool = AtomicBool::new(false);

/// Whether MPI has yet to say of some send whether it was withdrawn.
#[inline(always)]
pub(crate) fn are_any_pending() -> bool {
    ARE_ANY_PENDING.load(Relaxed)
}

fn with_pending<R>(job: impl FnOnce(&mut FxHashMap<Handle, CountedMessage>) -> R) -> R {
    static PENDING: Mutex<FxHashMap<Handle, CountedMessage>> =
        Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    let _errno = KeepErrno::new();
    let mut pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let result = job(&mut pending);
    ARE_ANY_PENDING.store(!pending.is_empty(), Relaxed);
    result
}

fn take_back(message: CountedMessage) {
    for count in message.counts.into_iter().flatten() {
        count.undo(message.bytes);
    }
}

impl TrafficCounter<'_> {
    pub(crate) fn cancel(self, request: LiveRequest<'_>) {
        let _errno = KeepErrno::new();
        let removed = self.requests.with(|all| all.remove(&request.handle()));
        let Some(message) = removed.flatten().filter(CountedMessage::is_counted) else {
            return;
        };
        match request.was_cancelled() {
            Some(true) => take_back(message),
            Some(false) => {}
            None => _ = with_pending(|pending| pending.insert(request.handle(), message)),
        }
    }
}

/// Makes the call with `run`, settles the pending sends that it ends, and returns its code.
#[inline]
pub(crate) fn watch<'call>(
    mut call: PendingCall<'call>,
    run: impl FnOnce(PendingCall<'call>) -> ReturnedCall<'call>,
) -> c_int {
    // A forked child may have inherited the lock.
    if !are_any_pending() || crate::run::session().is_none() {
        return run(call).code();
    }
    if call.operation() == Operation::FreeRequest
        && let Some(request) = call.freed()
    {
        forget(request);
    }
    if call.operation() != Operation::Complete {
        return run(call).code();
    }
    call.save_requests();
    call.require_statuses();
    let returned = run(call);
    if let Some(call) = returned.succeeded() {
        let _errno = KeepErrno::new();
        call.for_each_completed(|request, status_index| {
            if let Some(message) = with_pending(|pending| pending.remove(&request))
                && call.status(status_index).is_some_and(Status::is_cancelled)
            {
                take_back(message);
            }
        });
    }
    returned.code()
}

fn forget(request: Handle) {
    if with_pending(|pending| pending.remove(&request)).is_some() {
        let _errno = KeepErrno::new();
        notes::add(
            "it is not known whether a cancelled send was withdrawn, since the program freed its \
             request without waiting for it; it counts as sent"
                .into(),
        );
    }
}
