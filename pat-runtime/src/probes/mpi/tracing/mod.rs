//! Logs the messages, requests and collectives of MPI calls in a full trace.

mod communicators;
mod completion;
mod logger;

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use communicators::{TracedCommunicator, number_of};
use logger::{Communication, Logger, Moment, PostedReceive};
use pat_format::events::{ANY, Channel, Collective, Needs};

use super::ffi::signature::Operation;
use super::ffi::traced::{NewCommunicator, PendingCall, ReturnedCall, SucceededCall};
use crate::os::KeepErrno;
use crate::recorder::Local;
use crate::run;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Whether calls must go through [`run_and_log`].
#[inline(always)]
pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(super) fn switch_on() {
    IS_ON.store(true, Relaxed);
}

/// Runs the call, and logs what it has done.
#[inline]
pub(super) fn run_and_log<'call>(
    local: &Local,
    is_recorded: bool,
    mut call: PendingCall<'call>,
) -> ReturnedCall<'call> {
    let errno = KeepErrno::new();
    let Some(settings) = run::session().and_then(|session| session.registry.tracing()) else {
        drop(errno);
        return call.run();
    };
    let is_logged = is_recorded && local.is_logging();
    if is_logged && settings.max_arguments.is_some() {
        for (index, (name, value)) in call.numbers().enumerate() {
            local.log_argument(index, name, value);
        }
    }
    let tracer = Tracer { local, is_logged };
    let start = local.own_work(|| tracer.before(&mut call));
    drop(errno);

    let returned = call.run();

    let _errno = KeepErrno::new();
    if let Some(call) = returned.succeeded() {
        local.own_work(|| tracer.after(call, start));
    }
    returned
}

/// Traces one call. Requests and communicators are tracked even if the call is not logged.
#[derive(Clone, Copy)]
struct Tracer<'a> {
    local: &'a Local,
    is_logged: bool,
}

impl<'a> Tracer<'a> {
    fn logger(self) -> Logger<'a> {
        Logger::lock(self.local, self.is_logged)
    }

    /// Returns the start of a call that may complete requests.
    fn before(self, call: &mut PendingCall<'_>) -> Moment {
        match call.operation() {
            Operation::Transfer | Operation::Probe => call.require_statuses(),
            Operation::Complete => return self.before_completion(call),
            Operation::FreeRequest => {
                if let Some(request) = call.freed() {
                    self.logger().free_request(request);
                }
            }
            Operation::FreeCommunicator => {
                if let Some(comm) = call.freed() {
                    self.logger().communicators().forget(comm);
                }
            }
            _ => {}
        }
        Moment::default()
    }

    fn after(self, call: &SucceededCall<'_>, start: Moment) {
        use Operation::*;
        match call.operation() {
            Nothing | FreeRequest | FreeCommunicator => {}
            Finalize => self.after_finalize(),
            Complete => self.after_completion(call, start),
            Probe | Transfer if call.is_flag_false() => {}
            Probe => {
                if let Some((mut logger, probe)) = self.point_to_point(call)
                    && let Some(found) = probe.received(|| call.status(0))
                {
                    logger.log_probe(found);
                }
            }
            Transfer | Persistent => {
                if let Some((logger, communication)) = self.point_to_point(call) {
                    log_or_track(logger, call, communication, call.operation() == Persistent);
                }
            }
            Start => {
                for request in call.requests() {
                    self.logger().start_persistent(request);
                }
            }
            Cancel => {
                for request in call.requests() {
                    self.logger().mark_cancelled(request);
                }
            }
            AllToAll | OneToAll | AllToOne | SomeToAll | Neighbourhood | Duplicate | Split => {
                self.after_collective(call);
            }
            Create => {
                if let Some(NewCommunicator::Other(new)) = call.new_communicator() {
                    self.logger().communicators().add(new, None);
                }
            }
        }
    }

    fn after_finalize(self) {
        let Some(destination) = run::session().and_then(|session| session.destination.get()) else {
            return;
        };
        self.logger().log_collective(Collective {
            communicator: 0,
            // It comes last, and MPI can no longer be queried about the world.
            sequence: u64::MAX,
            size: destination.rank.size,
            root: None,
            needs: Needs::All,
            is_certain: false,
        });
    }

    fn communicator(self, call: &SucceededCall<'_>) -> Option<Arc<TracedCommunicator>> {
        let comm = call.comm()?;
        Some(self.logger().communicators().get(comm).clone())
    }

    /// The call's send and receive. The logger comes with them, since a second lock would cost as
    /// much as an event.
    #[inline(always)]
    fn point_to_point(self, call: &SucceededCall<'_>) -> Option<(Logger<'a>, Communication)> {
        let comm = call.comm()?;
        let send = call
            .send()
            .map(|(dest, tag, data)| (dest, tag, data.bytes()));
        let mut logger = self.logger();
        let comm = logger.communicators().get(comm);
        let channel = |peer, tag: c_int| Channel {
            communicator: comm.number,
            peer,
            // `MPI_ANY_TAG` is the only negative one.
            tag: tag.try_into().unwrap_or(ANY),
        };
        let mut communication = Communication::default();
        if let Some((dest, tag, bytes)) = send
            && let Some(peer) = comm.world_rank(dest)
        {
            communication.send = Some((channel(peer, tag), bytes));
        }
        if let Some((source, tag)) = call.receive() {
            let peer = if source < 0 {
                Some(ANY)
            } else {
                comm.world_rank(source)
            };
            communication.receive = peer.map(|peer| PostedReceive::new(channel(peer, tag), comm));
        }
        Some((logger, communication))
    }

    fn after_collective(self, call: &SucceededCall<'_>) {
        let Some(comm) = self.communicator(call) else {
            return;
        };
        let mut collective = next_collective(call, &comm);
        let origin = (comm.number, collective.sequence);
        match call.new_communicator() {
            Some(NewCommunicator::Duplicate(handle)) => {
                let duplicate = comm.duplicate(collective.sequence);
                self.logger().communicators().insert(handle, duplicate);
            }
            Some(NewCommunicator::Other(new)) => {
                self.logger().communicators().add(new, Some(origin));
            }
            None => {}
        }
        let is_persistent = call.is_persistent_collective();
        if is_persistent {
            // Ranks may start such requests in different orders, so each counts as a communicator.
            (collective.communicator, collective.sequence) = (number_of(origin), 0);
        }
        let communication = Communication {
            collective: Some(collective),
            ..Communication::default()
        };
        log_or_track(self.logger(), call, communication, is_persistent);
    }
}

/// Logs a blocking call whole, starts a nonblocking one's request, or keeps a persistent one's.
#[inline(always)]
fn log_or_track(
    mut logger: Logger<'_>,
    call: &SucceededCall<'_>,
    communication: Communication,
    is_persistent: bool,
) {
    match call.request() {
        Some(request) if is_persistent => logger.add_persistent(request, communication),
        Some(request) => logger.start_request(request, communication),
        None => {
            logger.log_outgoing(&communication, None);
            if let Some(channel) = communication.received(|| call.status(0)) {
                logger.log_receive(channel);
            }
        }
    }
}

/// Numbers the call on its communicator, and describes this rank's part in it.
fn next_collective(call: &SucceededCall<'_>, comm: &TracedCommunicator) -> Collective {
    use Operation::{AllToAll, AllToOne, Neighbourhood, OneToAll};
    let root = call.root().filter(|_| !comm.is_inter);
    let is_root = root.map(|root| root as u32 == comm.rank);
    let needs = match (call.operation(), is_root) {
        (OneToAll, Some(true)) => Needs::IsSource,
        (OneToAll, Some(false)) => Needs::Source,
        (AllToOne, Some(true)) => Needs::All,
        (OneToAll | AllToOne | Neighbourhood, _) => Needs::Nobody,
        _ => Needs::All,
    };
    let is_certain = matches!(call.operation(), AllToAll | OneToAll)
        && needs != Needs::IsSource
        // With nothing to move, a library may return at once.
        && call.count() != Some(0)
        // In an inter-communicator each side waits only for the other.
        && !comm.is_inter;
    Collective {
        communicator: comm.number,
        sequence: comm.next_sequence(),
        size: comm.size,
        root: root.and_then(|root| comm.world_rank(root)),
        needs,
        is_certain,
    }
}
