//! The account of one rank, from its threads' call trees and the kernel's figures.

use pat_experiment::{CallKind, CallPaths, GroupRole, LocalRank, PathId, Rank, Thread};
use pat_format::records::NodeKind;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::threads::{CpuTimes, ThreadSums};
use super::{Part, Parts};
use crate::aggregate::{RankQuery, Selection, requested_threads};

/// A thread that is active for less than this share of the run holds no core.
const MIN_ACTIVE_SHARE: f64 = 0.05;

#[derive(Serialize, Deserialize)]
pub(crate) struct RankAccount {
    pub(crate) parts: Parts,
    pub(crate) cores: u32,
    pub(super) has_scheduling: bool,
    /// The share of the time in its own code for which it was not waiting for a CPU.
    pub(crate) share_with_cpu: f64,
    /// The share of the time for which its threads wanted a CPU that they had none, waits included.
    pub(crate) runnable_share: f64,
    /// The part of the useful work that is sure to have run on a CPU.
    pub(crate) computing: f64,
    /// The main thread's seconds of useful work.
    pub(crate) main_useful: f64,
    /// The seconds in MPI calls that both wait and move data. Until all ranks are known, they count
    /// as waiting.
    pub(super) mixed: f64,
    /// What it sent in those calls.
    pub(super) messages: f64,
    pub(super) bytes: f64,
}

/// What a call path's time counts as, before the kernel's figures correct that.
#[derive(Clone, Copy)]
enum Class {
    Part(Part),
    /// A blocking collective, whose wait may have a path of its own.
    Collective,
    /// Any other MPI call that may wait.
    Mixed,
}

impl Class {
    fn of(paths: &CallPaths, path: PathId) -> Self {
        let is_start_or_end = |path| paths.call_kind(path) == Some(CallKind::StartOrEnd);
        let role = paths.group(path).role();
        if matches!(role, GroupRole::Mpi | GroupRole::MpiWait)
            && [path]
                .into_iter()
                .chain(paths.ancestors(path))
                .any(is_start_or_end)
        {
            return Self::Part(Part::StartAndEnd);
        }
        Self::Part(match role {
            GroupRole::Mpi if paths.is_mpi_io(path) => Part::Io,
            GroupRole::Mpi if paths.call_kind(path) == Some(CallKind::Collective) => {
                return Self::Collective;
            }
            GroupRole::Mpi => return Self::Mixed,
            GroupRole::MpiWait => Part::WaitingForRanks,
            GroupRole::Threading => Part::WaitingForThreads,
            GroupRole::Io => Part::Io,
            GroupRole::Overhead => Part::Pat,
            GroupRole::Unrecorded => Part::Unrecorded,
            GroupRole::UserCode | GroupRole::Library => match paths.kind(path) {
                NodeKind::ASLEEP => Part::Asleep,
                NodeKind::IN_KERNEL => Part::Kernel,
                NodeKind::RUNNABLE => Part::WaitingForCpu,
                _ => Part::Useful,
            },
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AccountQuery;

impl RankQuery for AccountQuery {
    type Answer = RankAccount;

    fn answers<'a>(&self, selection: &Selection<'a>, ranks: &[LocalRank<'a>]) -> Vec<RankAccount> {
        let paths = &selection.experiment.paths;
        let classes = Vec::from_iter(paths.all().map(|path| Class::of(paths, path)));
        let ranks = ranks.par_iter().with_min_len(pat_parallel::RANKS_AT_ONCE);
        ranks.map(|&rank| account(rank, paths, &classes)).collect()
    }
}

fn account(rank: LocalRank<'_>, paths: &CallPaths, classes: &[Class]) -> RankAccount {
    let run_time = rank.run_time();
    let mut main = sums(&rank, &rank.threads()[0], paths, classes);
    let (mut workers, mut team) = (ThreadSums::default(), 0);
    for thread in &rank.threads()[1..] {
        let own = sums(&rank, thread, paths, classes);
        let is_active = own.parts.total() > MIN_ACTIVE_SHARE * run_time;
        team += usize::from(is_active || thread.shape.has_constructs);
        workers.add(&own);
    }
    let cpu_times = CpuTimes::of(&rank);
    if let Some([of_main, of_workers]) = cpu_times {
        main.correct(of_main);
        workers.correct_workers(of_workers, &rank);
    }
    let is_openmp = rank.summary.is_openmp;
    if !is_openmp && (team > 0 || rank.summary.has_unrecorded_work) {
        if cpu_times.is_none() {
            main.take_idle_time_for_sleep(&rank);
        }
        // A main thread that sleeps while its workers run holds no core.
        let on_cpus = cpu_times.map_or(0.0, |[_, of_workers]| of_workers.cpu);
        let running = workers.parts.total().max(on_cpus).max(main.for_workers);
        main.parts[Part::Asleep] = (main.parts[Part::Asleep] - running).max(0.0);
    }

    let mut all = main;
    all.add(&workers);
    // A main thread that waits while its pool works takes turns with it on the same cores.
    let takes_turns = main.for_workers * team as f64 > workers.parts.total() / 2.0;
    let is_main_in_team = is_openmp || !takes_turns && main.parts.total() > run_time / 2.0;
    let busy = (all.parts.total() / run_time - 2.0 * MIN_ACTIVE_SHARE).ceil() as usize;
    let cores = (team + usize::from(is_main_in_team))
        .max(busy)
        .max(requested_threads(&rank))
        .max(1);

    // While the main thread is in these, the rest of its team has nothing to do.
    let mut parts = all.parts;
    parts[Part::WaitingForThreads] = 0.0;
    let held = cores as f64 * run_time;
    let idle = (held - parts.total()).max(0.0);
    let mut serial = Parts::default();
    for part in [
        Part::WaitingForRanks,
        Part::MovingData,
        Part::Io,
        Part::StartAndEnd,
        Part::Unrecorded,
    ] {
        serial[part] = main.parts[part];
    }
    if !is_openmp {
        serial[Part::Asleep] = main.parts[Part::Asleep];
    }
    let others = (idle / serial.total()).min(cores as f64 - 1.0).max(0.0);
    parts.add(&serial, others);
    parts[Part::WaitingForThreads] = (held - parts.total()).max(0.0);

    let mut per_core = Parts::default();
    let scale = if parts.total() > 0.0 {
        run_time / parts.total()
    } else {
        0.0
    };
    per_core.add(&parts, scale);
    let with_cpu = parts[Part::Useful] + parts[Part::Kernel] + parts[Part::Asleep];
    RankAccount {
        parts: per_core,
        cores: cores as u32,
        has_scheduling: cpu_times.is_some(),
        share_with_cpu: (with_cpu / (with_cpu + parts[Part::WaitingForCpu])).min(1.0),
        runnable_share: cpu_times.map_or(0.0, CpuTimes::runnable_share),
        computing: (all.computing * scale).min(per_core[Part::Useful]),
        main_useful: main.parts[Part::Useful],
        mixed: (all.mixed + others * main.mixed) * scale,
        messages: all.messages,
        bytes: all.bytes,
    }
}

fn sums(rank: &Rank, thread: &Thread, paths: &CallPaths, classes: &[Class]) -> ThreadSums {
    let mut sums = ThreadSums::default();
    let has_waits = rank.mpi.as_ref().is_some_and(|mpi| mpi.sync);
    let per_sample = rank
        .ticks_per_sample()
        .map(|ticks| ticks * rank.seconds_per_tick);
    let by_node = thread.sums_by_node(rank);
    // In the order of the nodes, so that the sums round alike whatever the order of the files.
    for node in thread.counted_nodes() {
        let path = thread.shape.path_of(node);
        let own = by_node[node.index()];
        let seconds = (own.ticks - own.overhead) * rank.seconds_per_tick;
        let part = match classes[path.index()] {
            Class::Part(part) => part,
            Class::Collective if has_waits => Part::MovingData,
            Class::Collective | Class::Mixed => {
                sums.mixed += seconds;
                for sent in thread.messages_of(node) {
                    sums.messages += sent.messages as f64;
                    sums.bytes += sent.bytes as f64;
                }
                Part::WaitingForRanks
            }
        };
        sums.parts[part] += seconds;
        if part == Part::Useful && !thread.worker_times().is_empty() {
            let waited = thread.ticks_waited(&[node]) * rank.seconds_per_tick;
            let waited = waited.min(seconds).max(0.0);
            sums.parts.shift(waited, Part::Useful, Part::Asleep);
            sums.for_workers += waited;
        }
        sums.parts[Part::Pat] += own.overhead * rank.seconds_per_tick;
        if let Some(per_sample) = per_sample {
            sums.sampled.get_or_insert_default()[part] += own.samples * per_sample;
        }
        if part == Part::Useful && paths.measured_in(path) == Some(PathId::ROOT) {
            sums.outside_regions += seconds;
        }
    }
    sums.parts[Part::Pat] += thread.overhead_of_uncounted_root(rank) * rank.seconds_per_tick;
    if let Some(per_sample) = per_sample {
        sums.sampled.get_or_insert_default()[Part::Pat] += thread.own_samples() * per_sample;
    }
    sums
}
