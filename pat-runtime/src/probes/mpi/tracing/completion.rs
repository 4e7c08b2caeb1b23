//! Finds out which requests a wait or a test has completed, and what they received.
//!
//! A call may get thousands of requests and complete one. So their handles are only copied before the
//! call, which overwrites them, and just the completed ones are looked up.

use super::Tracer;
use super::logger::{Moment, Outcome};
use crate::probes::mpi::ffi::Handle;
use crate::probes::mpi::ffi::traced::{PendingCall, Status, SucceededCall};

impl Tracer<'_> {
    pub(super) fn before_completion(self, call: &mut PendingCall<'_>) -> Moment {
        call.save_requests();
        let logger = self.logger();
        let (start, needs_statuses) = (logger.now(), logger.any_request_needs_status());
        drop(logger);
        if needs_statuses {
            call.require_statuses();
        }
        start
    }

    pub(super) fn after_completion(self, call: &SucceededCall<'_>, start: Moment) {
        call.for_each_completed(|handle, status| self.complete(call, start, handle, status));
    }

    fn complete(
        self,
        call: &SucceededCall<'_>,
        start: Moment,
        handle: Handle,
        status_index: usize,
    ) {
        let mut logger = self.logger();
        let Some((request, has_handle)) = logger.take_request(handle, start) else {
            return;
        };
        let status = || call.status(status_index);
        let outcome = if request.may_be_cancelled && status().is_some_and(Status::is_cancelled) {
            Outcome::Cancelled
        } else {
            Outcome::Done(request.communication.received(status))
        };
        logger.log_end(&request, outcome, has_handle);
    }
}
