//! Counts the messages and bytes of a call that has succeeded, for its call path and for its
//! partners.

pub(super) mod cancelled;
mod collectives;
mod point_to_point;
mod requests;

use std::cell::RefCell;
use std::ffi::c_int;

use pat_format::events::ANY;
use pat_format::records::Traffic;
pub(super) use requests::{RecentRequests, forget_request};

use super::ffi::Communicator;
use crate::recorder::{Local, tree::MessageCount};

/// Counts the traffic of one call. The rows of the table name its methods.
#[derive(Clone, Copy)]
pub(crate) struct TrafficCounter<'a> {
    sink: Sink<'a>,
    requests: &'a RecentRequests,
}

/// Where the counts go.
#[derive(Clone, Copy)]
enum Sink<'a> {
    Tree(&'a Local),
    /// Into a persistent request, to be counted at each start.
    Persistent(&'a RefCell<Vec<Message>>),
    /// The call is not recorded.
    Nowhere,
}

/// One message, to be counted either for the call path or for a partner.
#[derive(Clone, Copy)]
struct Message {
    /// A world rank; `None` stands for the call path.
    partner: Option<u32>,
    traffic: Traffic,
    bytes: u64,
}

impl<'a> TrafficCounter<'a> {
    #[inline(always)]
    pub(super) fn recorded(local: &'a Local, requests: &'a RecentRequests) -> Self {
        let sink = Sink::Tree(local);
        Self { sink, requests }
    }

    /// It counts nothing, but keeps track of requests, which later calls may need.
    #[inline(always)]
    pub(super) fn unrecorded(requests: &'a RecentRequests) -> Self {
        let sink = Sink::Nowhere;
        Self { sink, requests }
    }

    #[inline(always)]
    fn count_for_call_path(self, traffic: Traffic, bytes: u64) -> Option<&'static MessageCount> {
        self.count(Message {
            partner: None,
            traffic,
            bytes,
        })
    }

    /// `partner` is a world rank, or `None` for a process of another job, which is not counted.
    #[inline(always)]
    fn count_for_partner(
        self,
        partner: Option<u32>,
        traffic: Traffic,
        bytes: u64,
    ) -> Option<&'static MessageCount> {
        self.count(Message {
            partner: Some(partner?),
            traffic,
            bytes,
        })
    }

    /// Returns the sum that the message was added to.
    #[inline(always)]
    fn count(self, message: Message) -> Option<&'static MessageCount> {
        match (self.sink, message.partner) {
            (Sink::Tree(local), None) => local.count_message(message.traffic, message.bytes),
            (Sink::Tree(local), Some(rank)) => {
                local.count_for_partner(rank, message.traffic, message.bytes)
            }
            (Sink::Persistent(messages), _) => {
                keep_for_later(messages, message);
                None
            }
            (Sink::Nowhere, _) => None,
        }
    }
}

#[cold]
fn keep_for_later(messages: &RefCell<Vec<Message>>, message: Message) {
    messages.borrow_mut().push(message);
}

/// The world rank of a source or destination, or [`ANY`]. `None` if it is no process of the job.
#[inline(always)]
pub(super) fn partner(peer: c_int, comm: Communicator<'_>) -> Option<u32> {
    if peer < 0 {
        return (!comm.is_proc_null(peer)).then_some(ANY);
    }
    if comm.is_null() {
        return None;
    }
    comm.world_rank(peer)
}
