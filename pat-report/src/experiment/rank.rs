//! One process of a run.

use std::sync::Arc;

use pat_format::counters::{CounterSetup, SocketCounts};
use pat_format::records::{Cause, Node, Overhead, Partner, Traffic, Usage};

use super::{Group, Thread};

/// How a process was started. Ranks that agree share one.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Launch {
    pub(crate) program: String,
    pub(crate) command: Vec<String>,
    pub(crate) cpu_model: String,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) runtime_version: String,
}

impl Launch {
    /// The threads that `OMP_NUM_THREADS` asks for.
    pub(crate) fn threads(&self) -> u32 {
        let list = self.variable("OMP_NUM_THREADS");
        let first = list.and_then(|list| list.split(',').next()?.trim().parse().ok());
        first.unwrap_or(1).max(1)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.settings
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.as_str())
    }
}

pub(crate) struct MpiUse {
    pub(crate) library: Arc<str>,
    pub(crate) sync: bool,
    /// Seconds from `MPI_Init` to `MPI_Finalize`, or to the snapshot.
    pub(crate) span: f64,
    pub(crate) finalized: bool,
}

/// Where a thread was when a process that did not exit was last seen.
pub(crate) struct Whereabouts {
    /// Its place among the rank's threads.
    pub(crate) thread: usize,
    pub(crate) node: usize,
    /// For how long the node had been open.
    pub(crate) ticks: Option<u64>,
    /// The world ranks that it waited for.
    pub(crate) awaited: Box<[u32]>,
}

/// One process of a run.
pub struct Rank {
    /// The world rank.
    pub number: u32,
    /// The node's host name.
    pub host: Arc<str>,
    /// The CPUs that it may run on; empty if unknown.
    pub allowed_cpus: Arc<[u32]>,
    pub(crate) launch: Arc<Launch>,
    pub(crate) start_unix_nanos: Option<u64>,
    pub(crate) cause: Option<Cause>,
    /// Empty if it exited. Workers that were outside all regions are left out.
    pub(crate) whereabouts: Box<[Whereabouts]>,
    pub(crate) usage: Usage,
    pub(crate) clock_source: Arc<str>,
    pub(crate) seconds_per_tick: f64,
    pub(crate) mpi: Option<MpiUse>,
    pub(crate) counters: Option<Arc<CounterSetup>>,
    /// Its place among the experiment's counter sets.
    pub(crate) counter_set: Option<usize>,
    /// What it read for all ranks on these sockets.
    pub(crate) sockets: Box<[SocketCounts<'static>]>,
    /// `None` if I/O was not recorded.
    pub(crate) files: Option<Box<[pat_format::files::File<'static>]>>,
    pub(crate) overhead: Option<Overhead>,
    pub(crate) sampling: Option<Arc<pat_format::samples::Sampling>>,
    /// Its events, if it kept a full trace.
    pub(crate) recording: Option<Box<crate::trace::Recording>>,
    pub(crate) notes: Arc<[String]>,
    /// By number, so the main thread comes first.
    pub(crate) threads: Box<[Thread]>,
    /// By receiver, summed over the threads; `None` if messages were not counted.
    pub(crate) partners: Option<Box<[Partner]>>,
}

impl Rank {
    /// Seconds from the start of recording to its end.
    pub fn run_time(&self) -> f64 {
        self.threads[0].total_ticks() * self.seconds_per_tick
    }

    /// The main thread's seconds in a group, without the recorder's overhead.
    pub fn time_in(&self, group: Group) -> f64 {
        let main = &self.threads[0];
        let nodes = main.shape.nodes_in(group);
        let ticks = nodes.map(|node| main.ticks(node) - main.overhead_ticks(node, self));
        ticks.sum::<f64>() * self.seconds_per_tick
    }

    /// The main thread's seconds in MPI calls and in the waits before them.
    pub fn mpi_time(&self) -> f64 {
        self.time_in(Group::Mpi) + self.time_in(Group::MpiSync)
    }

    /// The seconds that the recorder adds to a call.
    pub(crate) fn overhead_per_call(&self) -> Option<f64> {
        let Overhead { inside, outside } = self.overhead.as_ref()?;
        Some((inside.ticks + outside.ticks) * self.seconds_per_tick)
    }

    /// The seconds that the recorder added to the main thread.
    pub(crate) fn overhead_time(&self) -> f64 {
        self.overhead_of(&self.threads[0])
    }

    /// The most seconds that the recorder added to one thread.
    pub(crate) fn greatest_overhead(&self) -> f64 {
        self.threads
            .iter()
            .map(|thread| self.overhead_of(thread))
            .fold(0.0, f64::max)
    }

    pub(crate) fn overhead_of(&self, thread: &Thread) -> f64 {
        thread.total(self).overhead * self.seconds_per_tick
    }

    /// `None` unless samples were taken on CPU time.
    pub(crate) fn ticks_per_sample(&self) -> Option<f64> {
        let by_time = self.sampling.as_ref().filter(|it| it.event.is_none());
        by_time.map(|it| it.period as f64 * 1e-9 / self.seconds_per_tick)
    }

    /// Gives the thread at this place the samples of each node, and the times that follow from them.
    pub(crate) fn add_samples(&mut self, thread: usize, nodes: &[Node<'_>], samples: &[u64]) {
        self.threads[thread].add_samples(samples);
        let overhead = self.threads[thread].overhead_ticks(0, self);
        let each = self.ticks_per_sample().unwrap_or(0.0);
        self.threads[thread].estimate_times(nodes, each, overhead);
    }

    /// Whether its messages were counted.
    pub fn counts_messages(&self) -> bool {
        self.partners.is_some()
    }

    /// What it sent point to point, by receiver; `None` if messages were not counted.
    pub fn sent(&self) -> Option<impl Iterator<Item = &Partner>> {
        let partners = self.partners.as_ref()?.iter();
        Some(partners.filter(|partner| partner.traffic == Traffic::POINT_TO_POINT))
    }

    /// All its entries by partner, of any kind of traffic; `None` if messages were not counted.
    pub fn partners(&self) -> Option<&[Partner]> {
        self.partners.as_deref()
    }

    /// The ranks that an entry's data flows from and to.
    pub(crate) fn ends(&self, partner: &Partner) -> (u32, u32) {
        match partner.traffic {
            Traffic::GET => (partner.rank, self.number),
            _ => (self.number, partner.rank),
        }
    }

    /// What it put into other ranks' windows and fetched from them.
    pub(crate) fn one_sided(&self) -> impl Iterator<Item = &Partner> {
        let partners = self.partners.iter().flatten();
        partners.filter(|partner| [Traffic::PUT, Traffic::GET].contains(&partner.traffic))
    }

    /// The bytes of its own buffers in collectives; `None` if messages were not counted.
    pub fn collective_bytes(&self) -> Option<f64> {
        let messages = self.threads.iter().flat_map(Thread::messages);
        let collective = messages.filter(|sent| sent.traffic == Traffic::COLLECTIVE);
        self.counts_messages()
            .then(|| collective.map(|sent| sent.bytes as f64).sum())
    }

    /// Whether threads used much CPU time outside the regions that they recorded, if any.
    pub(crate) fn has_unrecorded_work(&self) -> bool {
        let (Some(all), Some(main)) = (self.usage.process_cpu_nanos, self.usage.main_cpu_nanos)
        else {
            return false;
        };
        let workers = self.threads[1..]
            .iter()
            .map(Thread::total_ticks)
            .sum::<f64>()
            * self.seconds_per_tick;
        let recorded = main as f64 * 1e-9 + workers;
        // Progress threads and the snapshot thread use a little in every process.
        all as f64 * 1e-9 - recorded > (recorded / 5.0).max(0.02)
    }
}
