//! Tracks the process's communicators and requests, and writes their events to the thread's trace.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use pat_format::events::{ANY, Channel, Collective, Event, Request};
use rustc_hash::FxHashMap;

use super::communicators::{Communicators, TracedCommunicator};
use crate::base::notes;
use crate::probes::mpi::ffi::Handle;
use crate::probes::mpi::ffi::traced::Status;
use crate::recorder::Local;

const MAX_SKIPPED_CHANNELS: usize = 1 << 16;
const MAX_DISPLACED: usize = 1 << 10;

/// A point in the order in which requests start.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment(u64);

/// What a receive or a probe asks for.
#[derive(Clone)]
pub(super) struct PostedReceive {
    /// Kept only for a wildcard, whose status gives a rank of it.
    comm: Option<Arc<TracedCommunicator>>,
    channel: Channel,
}

impl PostedReceive {
    pub(super) fn new(channel: Channel, comm: &Arc<TracedCommunicator>) -> Self {
        let is_wildcard = channel.peer == ANY || channel.tag == ANY;
        Self {
            comm: is_wildcard.then(|| comm.clone()),
            channel,
        }
    }

    fn is_wildcard(&self) -> bool {
        self.comm.is_some()
    }
}

/// What a call or a request does.
#[derive(Clone, Default)]
pub(super) struct Communication {
    /// With its bytes.
    pub(super) send: Option<(Channel, u64)>,
    pub(super) receive: Option<PostedReceive>,
    pub(super) collective: Option<Collective>,
}

impl Communication {
    /// The channel of the message that was received, if any. Only a wildcard needs the status.
    pub(super) fn received<'call>(
        &self,
        status: impl FnOnce() -> Option<Status<'call>>,
    ) -> Option<Channel> {
        let receive = self.receive.as_ref()?;
        let mut channel = receive.channel;
        if let Some(comm) = &receive.comm {
            let [source, tag] = status()?.source_and_tag();
            channel.peer = comm.world_rank(source)?;
            channel.tag = tag.try_into().ok()?;
        }
        Some(channel)
    }
}

/// A request that has started, and has not been seen to end.
pub(super) struct ActiveRequest {
    /// In the trace, that of its send or collective. Its receive has the next one.
    number: Request,
    pub(super) communication: Communication,
    /// Whether its start is in the trace.
    is_logged: bool,
    pub(super) may_be_cancelled: bool,
}

impl ActiveRequest {
    /// Whether only its status shows how it ends.
    fn needs_status(&self) -> bool {
        let receive = self.communication.receive.as_ref();
        self.may_be_cancelled || receive.is_some_and(PostedReceive::is_wildcard)
    }

    fn receive_number(&self) -> Request {
        self.number.saturating_add(1)
    }
}

/// How a request has ended.
pub(super) enum Outcome {
    Cancelled,
    /// With the channel of what was received, if anything was and if that is known.
    Done(Option<Channel>),
}

/// How many messages of a channel were left out of the trace.
#[derive(Default)]
struct Skipped {
    sends: u64,
    receives: u64,
}

/// What all threads of the process share.
#[derive(Default)]
struct TraceState {
    communicators: Communicators,
    active: FxHashMap<Handle, ActiveRequest>,
    /// How many of those, and of the displaced ones, need their status.
    needing_status: usize,
    /// Receives whose handle a later request has got, oldest first. MPI has completed them, and the
    /// thread that waited for them has yet to say so.
    displaced: VecDeque<(Handle, ActiveRequest)>,
    persistent: FxHashMap<Handle, Communication>,
    used_request_numbers: u64,
    /// These are logged before the next event, or later messages would be matched wrongly.
    skipped: FxHashMap<Channel, Skipped>,
}

/// The lock on the [`TraceState`], and the calling thread's trace.
pub(super) struct Logger<'a> {
    state: MutexGuard<'static, TraceState>,
    local: &'a Local,
    /// Whether the current call is in the trace.
    is_logged: bool,
}

impl<'a> Logger<'a> {
    /// Never hold it over an MPI call that waits.
    pub(super) fn lock(local: &'a Local, is_logged: bool) -> Self {
        static STATE: LazyLock<Mutex<TraceState>> = LazyLock::new(Mutex::default);
        Self {
            state: STATE.lock().unwrap_or_else(PoisonError::into_inner),
            local,
            is_logged,
        }
    }

    pub(super) fn communicators(&mut self) -> &mut Communicators {
        &mut self.state.communicators
    }

    #[inline(always)]
    fn log(&mut self, event: Event) {
        if !self.state.skipped.is_empty() {
            self.log_skipped();
        }
        self.local.log(event);
    }

    #[cold]
    fn log_skipped(&mut self) {
        for (channel, Skipped { sends, receives }) in std::mem::take(&mut self.state.skipped) {
            if sends > 0 {
                self.local.log(Event::SkippedSends(channel, sends));
            }
            if receives > 0 {
                self.local.log(Event::SkippedReceives(channel, receives));
            }
        }
    }

    fn skipped(&mut self, channel: Channel) -> &mut Skipped {
        let skipped = &mut self.state.skipped;
        if skipped.len() == MAX_SKIPPED_CHANNELS {
            skipped.clear();
            notes::add_quietly(
                "messages with too many different tags were left out of the trace, so later ones \
                 with those tags may be matched wrongly"
                    .into(),
            );
        }
        skipped.entry(channel).or_default()
    }

    pub(super) fn log_probe(&mut self, channel: Channel) {
        if self.is_logged {
            self.log(Event::Probe(channel));
        }
    }

    /// A blocking collective.
    pub(super) fn log_collective(&mut self, collective: Collective) {
        if self.is_logged {
            self.log(Event::Collective(collective, None));
        }
    }

    /// A receive that has no request in the trace.
    pub(super) fn log_receive(&mut self, channel: Channel) {
        if self.is_logged {
            self.log(Event::Receive(channel, None));
        } else {
            self.skipped(channel).receives += 1;
        }
    }

    /// Logs the send or the collective, but not the receive.
    pub(super) fn log_outgoing(&mut self, communication: &Communication, request: Option<Request>) {
        match communication.send {
            Some((channel, bytes)) if self.is_logged => {
                self.log(Event::Send(channel, bytes, request))
            }
            Some((channel, _)) => self.skipped(channel).sends += 1,
            None => {}
        }
        if self.is_logged
            && let Some(collective) = communication.collective
        {
            self.log(Event::Collective(collective, request));
        }
    }
}

/// Requests.
impl Logger<'_> {
    pub(super) fn now(&self) -> Moment {
        Moment(self.state.used_request_numbers)
    }

    pub(super) fn any_request_needs_status(&self) -> bool {
        self.state.needing_status > 0
    }

    /// Stops tracking the request that had this handle at `moment`. Also returns whether it still had
    /// the handle, which another thread may have got by now.
    pub(super) fn take_request(
        &mut self,
        handle: Handle,
        moment: Moment,
    ) -> Option<(ActiveRequest, bool)> {
        let state = &mut *self.state;
        let is_earlier = |request: &ActiveRequest| request.number.get() <= moment.0;
        let (request, has_handle) = match state.active.entry(handle) {
            Entry::Occupied(entry) if is_earlier(entry.get()) => (entry.remove(), true),
            _ => {
                let mut displaced = state.displaced.iter();
                let at =
                    displaced.rposition(|(old, request)| *old == handle && is_earlier(request))?;
                (state.displaced.remove(at)?.1, false)
            }
        };
        state.needing_status -= usize::from(request.needs_status());
        Some((request, has_handle))
    }

    fn displace(&mut self, handle: Handle, request: ActiveRequest) {
        self.log_outgoing_complete(&request);
        let state = &mut *self.state;
        let dropped = if request.communication.receive.is_some() {
            state.displaced.push_back((handle, request));
            let is_full = state.displaced.len() > MAX_DISPLACED;
            is_full.then(|| state.displaced.pop_front()).flatten()
        } else {
            Some((handle, request))
        };
        let needed_status = dropped.is_some_and(|(_, request)| request.needs_status());
        state.needing_status -= usize::from(needed_status);
    }

    pub(super) fn add_persistent(&mut self, handle: Handle, communication: Communication) {
        self.state.persistent.insert(handle, communication);
    }

    pub(super) fn start_persistent(&mut self, handle: Handle) {
        let Some(communication) = self.state.persistent.get_mut(&handle) else {
            return;
        };
        if let Some(collective) = &mut communication.collective {
            collective.sequence += 1;
        }
        let communication = communication.clone();
        self.start_request(handle, communication);
    }

    pub(super) fn start_request(&mut self, handle: Handle, communication: Communication) {
        // Libraries give all requests that are complete at once the same handle.
        if let Some(old) = self.state.active.remove(&handle) {
            self.displace(handle, old);
        }
        let request = ActiveRequest {
            number: Request::MIN.saturating_add(self.state.used_request_numbers),
            communication,
            is_logged: self.is_logged,
            may_be_cancelled: false,
        };
        self.state.used_request_numbers += 2;
        self.log_outgoing(&request.communication, Some(request.number));
        if self.is_logged
            && let Some(receive) = &request.communication.receive
        {
            self.log(Event::Post(receive.channel, request.receive_number()));
        }
        self.state.needing_status += usize::from(request.needs_status());
        self.state.active.insert(handle, request);
    }

    /// The program has called `MPI_Cancel`. The request's status will show whether that worked.
    pub(super) fn mark_cancelled(&mut self, handle: Handle) {
        let state = &mut *self.state;
        if let Some(request) = state.active.get_mut(&handle) {
            state.needing_status += usize::from(!request.needs_status());
            request.may_be_cancelled = true;
        }
    }

    pub(super) fn free_request(&mut self, handle: Handle) {
        self.state.persistent.remove(&handle);
        let Some((request, has_handle)) = self.take_request(handle, self.now()) else {
            return;
        };
        let outcome = if request.may_be_cancelled && request.communication.receive.is_some() {
            Outcome::Cancelled
        } else {
            Outcome::Done(None)
        };
        self.log_end(&request, outcome, has_handle);
    }

    /// If a request's start is in the trace, so is its end, even within a call that is left out.
    pub(super) fn log_end(&mut self, request: &ActiveRequest, outcome: Outcome, has_handle: bool) {
        let is_receive = request.communication.receive.is_some();
        let Outcome::Done(received) = outcome else {
            if request.is_logged {
                let number = if is_receive {
                    request.receive_number()
                } else {
                    request.number
                };
                self.log(Event::Cancel(number));
            }
            return;
        };
        match received {
            Some(channel) if request.is_logged => {
                self.log(Event::Receive(channel, Some(request.receive_number())));
            }
            Some(channel) => self.log_receive(channel),
            None if request.is_logged && is_receive => {
                self.log(Event::Complete(request.receive_number()));
            }
            None => {}
        }
        if has_handle {
            self.log_outgoing_complete(request);
        }
    }

    fn log_outgoing_complete(&mut self, request: &ActiveRequest) {
        let communication = &request.communication;
        if request.is_logged && (communication.send.is_some() || communication.collective.is_some())
        {
            self.log(Event::Complete(request.number));
        }
    }
}
