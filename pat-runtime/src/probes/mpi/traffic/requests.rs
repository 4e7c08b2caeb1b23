//! Keeps each request's partner and traffic. A persistent request's traffic is counted at each
//! start.

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pat_format::records::Traffic;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Message, Sink, TrafficCounter, partner};
use crate::os::KeepErrno;
use crate::probes::mpi::ffi::{Communicator, Data, Handle, Handles};
use crate::recorder::tree::MessageCount;
use crate::run;

/// It is worked out when the request is created: its datatype and communicator may be freed before
/// it starts.
struct PersistentRequest {
    messages: Vec<Message>,
    partner: Option<u32>,
}

fn persistent_requests() -> MutexGuard<'static, FxHashMap<Handle, PersistentRequest>> {
    static ALL: Mutex<FxHashMap<Handle, PersistentRequest>> =
        Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Call it before the request is freed: afterwards another thread may get the same handle.
pub(crate) fn forget_request(request: Option<Handle>) {
    if let Some(request) = request
        && run::session().is_some()
    {
        persistent_requests().remove(&request);
    }
}

/// What was counted for a send or a receive.
#[derive(Clone, Copy, Default)]
pub(crate) struct CountedMessage {
    /// The sums that a send was added to: the call path's, and the partner's.
    pub(super) counts: [Option<&'static MessageCount>; 2],
    pub(super) bytes: u64,
    /// The world rank on the other side.
    pub(crate) partner: Option<u32>,
}

impl CountedMessage {
    /// A message for which nothing has been counted.
    #[inline(always)]
    fn with_partner(partner: Option<u32>) -> Self {
        Self {
            partner,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn is_counted(&self) -> bool {
        self.counts[0].is_some()
    }
}

/// Bounds a thread's table if a library never reuses a handle.
const MAX_RECENT_REQUESTS: usize = 1 << 16;

/// The message that a thread last started under each request handle. Libraries reuse handles, so
/// entries are overwritten, and there is no need to watch requests complete.
pub(crate) struct RecentRequests(ManuallyDrop<RefCell<FxHashMap<Handle, CountedMessage>>>);

impl RecentRequests {
    pub(crate) const fn new() -> Self {
        let all = FxHashMap::with_hasher(FxBuildHasher);
        Self(ManuallyDrop::new(RefCell::new(all)))
    }

    pub(crate) fn free(&self) {
        self.with(std::mem::take);
    }

    /// Does nothing if the table is in use further up the stack.
    #[inline(always)]
    pub(crate) fn with<R>(
        &self,
        job: impl FnOnce(&mut FxHashMap<Handle, CountedMessage>) -> R,
    ) -> Option<R> {
        Some(job(&mut *self.0.try_borrow_mut().ok()?))
    }

    #[inline(always)]
    fn insert(&self, request: Handle, message: CountedMessage) {
        let Ok(mut all) = self.0.try_borrow_mut() else {
            return;
        };
        if let Some(old) = all.get_mut(&request) {
            *old = message;
        } else if message.is_counted() || message.partner.is_some() {
            let _errno = KeepErrno::new();
            if all.len() == MAX_RECENT_REQUESTS {
                all.clear();
            }
            all.insert(request, message);
        }
    }
}

impl TrafficCounter<'_> {
    #[inline]
    pub(crate) fn nonblocking_send(
        self,
        data: Data<'_>,
        dest: c_int,
        comm: Communicator<'_>,
        request: Handle,
    ) {
        let message = self.count_send(1, data, dest, comm);
        self.requests.insert(request, message);
    }

    #[inline]
    pub(crate) fn nonblocking_receive(
        self,
        source: c_int,
        comm: Communicator<'_>,
        request: Handle,
    ) {
        let message = CountedMessage::with_partner(partner(source, comm));
        self.requests.insert(request, message);
    }

    /// A request that is no message. Its handle may have been a message's before.
    #[inline]
    pub(crate) fn other_request(self, request: Handle) {
        self.requests.insert(request, CountedMessage::default());
    }

    pub(crate) fn persistent_receive(self, source: c_int, comm: Communicator<'_>, request: Handle) {
        let _errno = KeepErrno::new();
        let persistent = PersistentRequest {
            messages: Vec::new(),
            partner: partner(source, comm),
        };
        persistent_requests().insert(request, persistent);
    }

    /// Keeps what `count` counts, for each start of the persistent request.
    pub(crate) fn defer(self, request: Handle, count: impl FnOnce(TrafficCounter<'_>)) {
        let (_errno, messages) = (KeepErrno::new(), RefCell::default());
        count(TrafficCounter {
            sink: Sink::Persistent(&messages),
            ..self
        });
        let messages = messages.into_inner();
        let partner = messages
            .iter()
            .filter(|message| message.traffic == Traffic::POINT_TO_POINT)
            .find_map(|message| message.partner);
        persistent_requests().insert(request, PersistentRequest { messages, partner });
    }

    /// Counts the traffic of persistent requests that have been started.
    pub(crate) fn start(self, requests: Option<Handles<'_>>) {
        let Some(requests) = requests else { return };
        let all = persistent_requests();
        for request in requests.iter() {
            let mut counted = CountedMessage::default();
            if let Some(persistent) = all.get(&request) {
                counted.partner = persistent.partner;
                for (index, &message) in persistent.messages.iter().enumerate() {
                    let count = self.count(message);
                    if message.traffic == Traffic::POINT_TO_POINT {
                        (counted.counts[index % 2], counted.bytes) = (count, message.bytes);
                    }
                }
            }
            self.requests.insert(request, counted);
        }
    }
}
