//! Counts point-to-point messages, when their sends start.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pat_format::records::Traffic;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::argument::{Argument, Handle};
use super::call::Meter;
use super::communicators;
use super::library::LIBRARY;

#[derive(Clone, Copy)]
struct Message {
    /// A world rank, or `None` for a process of another job.
    receiver: Option<u32>,
    bytes: u64,
}

/// What each persistent request sends. Its type and communicator may be freed before it starts.
static PERSISTENT: Mutex<FxHashMap<Handle, Message>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn persistent() -> MutexGuard<'static, FxHashMap<Handle, Message>> {
    PERSISTENT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Meter<'_> {
    #[inline]
    pub(super) unsafe fn send(
        self,
        count: Argument,
        datatype: Argument,
        dest: Argument,
        comm: Argument,
    ) {
        // SAFETY: the caller's promise.
        if let Some(message) = unsafe { self.message(count, datatype, dest, comm) } {
            self.count(message);
        }
    }

    pub(super) unsafe fn prepare_send(
        self,
        [count, datatype, dest, comm]: [Argument; 4],
        request: Argument,
    ) {
        // SAFETY: the caller's promise; the call has written the request.
        let (message, request) = unsafe {
            (
                self.message(count, datatype, dest, comm),
                self.library.abi.handle_at(request, 0),
            )
        };
        persistent().extend(message.map(|message| (request, message)));
    }

    pub(super) unsafe fn start(self, count: u64, requests: Argument) {
        let persistent = persistent();
        for index in 0..count as usize {
            // SAFETY: the call has just used this many requests.
            let request = unsafe { self.library.abi.handle_at(requests, index) };
            persistent
                .get(&request)
                .inspect(|&&message| self.count(message));
        }
    }

    /// `None` for `MPI_PROC_NULL`, to which nothing is sent.
    #[inline]
    unsafe fn message(
        self,
        count: Argument,
        datatype: Argument,
        dest: Argument,
        comm: Argument,
    ) -> Option<Message> {
        (dest.int() >= 0).then(|| {
            // SAFETY: the call has just used the communicator and the type.
            let (comm, bytes) =
                unsafe { (self.library.communicator(comm), self.bytes(count, datatype)) };
            Message {
                receiver: communicators::world_rank(comm, dest.int()),
                bytes,
            }
        })
    }

    #[inline]
    fn count(self, Message { receiver, bytes }: Message) {
        self.count_message(Traffic::POINT_TO_POINT, bytes);
        self.count_for_partner(receiver, Traffic::POINT_TO_POINT, bytes);
    }
}

/// Call it before the request is freed: afterwards another thread may get the same handle.
///
/// # Safety
/// `request` must be null or point to a request.
pub(super) unsafe fn forget(request: Argument) {
    if let Some(library) = LIBRARY
        .get()
        .filter(|_| request.0 != 0 && crate::run::session().is_some())
    {
        // SAFETY: the caller's promise.
        persistent().remove(&unsafe { library.abi.handle_at(request, 0) });
    }
}
