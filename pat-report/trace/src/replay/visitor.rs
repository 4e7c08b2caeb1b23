//! What a replay reports to an analysis or an export.

use pat_experiment::NodeId;
use pat_format::events::{Channel, Collective, Event, Request};
use serde::{Deserialize, Serialize};

use crate::stream::ClassId;
use crate::units::short_time;

/// `location` is an index into the trace's locations, and `node` into that location's nodes.
///
/// A location's callbacks come in the order of time, and after those of the locations that it
/// depends on. Its intervals and waits together cover its time exactly once.
#[allow(unused_variables)]
pub trait Visitor {
    /// What the visitor saves at a `SyncPoint`, and gets back when another location waits for it.
    type Mark: Clone;

    /// If set, no waits are reported, and times are not repaired where the clocks put an effect
    /// before its cause.
    const WANTS_RAW_TIMES: bool = false;

    /// If set, `Outcome::ideal_time` is computed.
    const WANTS_IDEAL_TIME: bool = false;

    fn mark(&mut self, location: usize, time: u64) -> Self::Mark;

    /// Lets the mark of a collective's latest member stand for another member too, which came so
    /// many nanoseconds earlier.
    fn join(&self, latest: &mut Self::Mark, other: &Self::Mark, earlier: u64) {}

    /// The location was in this node and in none of its children, and did not wait.
    fn interval(&mut self, location: usize, node: NodeId, from: u64, to: u64) {}

    /// Several intervals in a row, each as `node`, `from` and `to`. It must take them all.
    #[inline(always)]
    fn intervals(&mut self, location: usize, all: impl Iterator<Item = (NodeId, u64, u64)>) {
        for (node, from, to) in all {
            self.interval(location, node, from, to);
        }
    }

    /// As `interval`, where the replay's [`Stretches`](crate::Stretches) divide it among functions.
    fn stretch(&mut self, location: usize, node: NodeId, class: ClassId, from: u64, to: u64) {
        self.interval(location, node, from, to);
    }

    /// A call that began at `from` needs this, whether or not it had to wait for it. All that it
    /// needs is reported before its wait.
    fn dependency(&mut self, location: usize, from: u64, on: &SyncPoint<Self::Mark>) {}

    fn wait(&mut self, wait: &Wait<'_, Self::Mark>) {}

    fn enter(&mut self, location: usize, node: NodeId, time: u64) {}

    fn leave(&mut self, location: usize, node: NodeId, time: u64) {}

    /// Any other event, within the innermost open node. `time` is that of the last entry or exit.
    fn detail(&mut self, location: usize, node: NodeId, time: u64, event: Event) {}

    /// A receive completes. This is called just before its call is left.
    fn delivery(&mut self, delivery: &Delivery<'_, Self::Mark>) {}

    /// A send or a collective completes. This is called just before its call is left.
    fn completion(
        &mut self,
        location: usize,
        time: u64,
        request: Option<Request>,
        part: Option<&Collective>,
    ) {
    }
}

impl Visitor for () {
    type Mark = ();

    const WANTS_IDEAL_TIME: bool = true;

    fn mark(&mut self, _: usize, _: u64) {}
}

/// The start of a call that another location may depend on.
#[derive(Clone)]
pub struct SyncPoint<M> {
    pub location: usize,
    pub time: u64,
    pub mark: M,
    /// Its time on an ideal network.
    pub(super) ideal: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Collective,
    /// At a barrier of OpenMP.
    Threads,
    /// A worker thread had no parallel region to run. This counts as no loss, and may take no time.
    Idle,
}

impl WaitKind {
    /// The kinds that count as lost time: all but `Idle`.
    pub const ALL: [Self; 4] = [
        Self::LateSender,
        Self::LateReceiver,
        Self::Collective,
        Self::Threads,
    ];
}

/// A location could not go on until the time of `cause`.
pub struct Wait<'a, M> {
    pub kind: WaitKind,
    pub location: usize,
    pub node: NodeId,
    pub from: u64,
    pub cause: &'a SyncPoint<M>,
    /// The communicator, if all its members waited for each other.
    pub(crate) communicator: Option<u64>,
}

/// A completed receive.
pub struct Delivery<'a, M> {
    pub location: usize,
    /// Never before the send, unless times are raw.
    pub time: u64,
    pub(crate) channel: Channel,
    pub(crate) request: Option<Request>,
    /// The send and the message's bytes; `None` if the send is not in the trace.
    pub send: Option<(&'a SyncPoint<M>, u64)>,
}

/// The results of a replay that need no visitor.
#[derive(Default)]
pub struct Outcome {
    /// The nanoseconds between `MPI_Init` and `MPI_Finalize`, had communication taken no time.
    pub ideal_time: u64,
    pub(super) received: u64,
    pub(super) unmatched: u64,
    /// How many calls were made to end later, since by the clocks they ended before their cause.
    pub(super) repairs: u64,
    pub(super) largest_repair: u64,
}

impl Outcome {
    pub fn is_all_matched(&self) -> bool {
        self.unmatched == 0
    }

    pub fn notes(&self) -> impl Iterator<Item = String> + use<> {
        let count = |number: u64| pat_base::formatting::grouped(number as f64, 0);
        let unmatched = (self.unmatched > 0).then(|| {
            format!(
                "{} of {} receives have no send in the trace, so any waits in them are not seen.",
                count(self.unmatched),
                count(self.received)
            )
        });
        let repairs = (self.repairs > 0).then(|| {
            format!(
                "By the clocks, {} calls ended before what they waited for had begun. They were \
                 moved later, by up to {}, and what followed with them.",
                count(self.repairs),
                short_time(self.largest_repair as f64)
            )
        });
        unmatched.into_iter().chain(repairs)
    }
}
