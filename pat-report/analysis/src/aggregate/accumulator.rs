//! Adds up a selection's figures, rank by rank. This is the inner loop of most tables.

use pat_base::stat::{Aggregate, Stat};
use pat_experiment::{Group, LocalRank, NodeSums, Rank, Thread, WorkerCaveat};

use super::messages::MessageSums;
use super::node_cache::NodeCache;
use super::{Figures, Selection};
use crate::query::Quantity::{self, *};
use crate::query::{Formula, Threads};

/// One thread's seconds.
#[derive(Clone, Copy, Default)]
struct Times {
    /// What tables show: without the overhead, unless the view leaves that in.
    shown: f64,
    raw: f64,
    overhead: f64,
    /// The part of `shown` for which it waited for its workers.
    waited: f64,
    has_calls: bool,
}

/// The figures of the ranks that were added so far.
pub(super) struct Accumulator<'s, 'a> {
    selection: &'s Selection<'a>,
    figures: Figures,
    cache: NodeCache<'a>,
    /// Scratch space for the threads of one rank.
    times: Vec<Times>,
    /// Whether it adds up times, calls and samples.
    adds_nodes: bool,
    adds_messages: bool,
    is_timed: bool,
    is_sampled: bool,
    has_overhead_row: bool,
    /// The shown times of the ranks that have one thread. Four quantities are equal to that.
    lone_threads: Stat,
    /// How many ranks are known to have sent nothing here. In most rows that is all of them, so
    /// `finish` adds their zeros at once.
    ranks_without_messages: usize,
}

impl<'s, 'a> Accumulator<'s, 'a> {
    pub(super) fn new(selection: &'s Selection<'a>) -> Self {
        let (paths, call_paths) = (&selection.paths, &selection.experiment.paths);
        Self {
            selection,
            is_timed: paths.is_empty() || paths.iter().any(|&path| call_paths.is_timed(path)),
            is_sampled: selection.is_sampled(),
            figures: Figures::default(),
            cache: NodeCache::default(),
            times: Vec::new(),
            has_overhead_row: selection.has_overhead_row(),
            lone_threads: Stat::default(),
            // Time and calls are not recorded by message size.
            adds_nodes: selection.size_bin.is_none(),
            adds_messages: selection.groups().any(|group| group == Group::Mpi),
            ranks_without_messages: 0,
        }
    }

    /// One that adds up only what `formula` needs. Its other quantities must not be read.
    pub(super) fn for_formula(selection: &'s Selection<'a>, formula: Formula) -> Self {
        let quantities = match formula {
            Formula::Ratio(numerator, denominator, _) => [numerator, denominator],
            _ => [formula.quantity(); 2],
        };
        let is_traffic = quantities.map(Quantity::is_traffic);
        let mut accumulator = Self::new(selection);
        accumulator.adds_nodes &= is_traffic.contains(&false);
        accumulator.adds_messages &= is_traffic.contains(&true);
        accumulator
    }

    /// `by_thread` has the figures of each thread's nodes, or is empty if they were not read ahead.
    /// The figures of the process as a whole are left to [`Figures::add_process`].
    #[inline(always)]
    pub(super) fn add(&mut self, rank: LocalRank<'a>, by_thread: &[Vec<NodeSums>]) {
        if self.adds_nodes {
            self.add_nodes(rank, by_thread);
        }
        if rank.counts_messages() && !(self.adds_messages && self.add_messages(rank)) {
            self.ranks_without_messages += 1;
        }
    }

    #[inline(always)]
    fn add_nodes(&mut self, rank: LocalRank<'a>, by_thread: &[Vec<NodeSums>]) {
        let is_sampled_rank = rank.sampling.is_some();
        if self.is_sampled && !is_sampled_rank {
            return;
        }
        let sums = match rank.threads() {
            [thread] if self.selection.has_thread(thread) && thread.worker_times().is_empty() => {
                let (sums, times) = self.thread_times(&rank, thread, by_thread.first());
                if self.is_timed {
                    self.lone_threads.add(times.shown);
                    add_unshown_times(&rank, times, times.in_calls(), &mut self.figures);
                }
                sums
            }
            _ => self.add_threads(rank, by_thread),
        };
        if !self.is_sampled {
            self.figures.add(Calls, sums.calls);
        }
        if is_sampled_rank {
            self.figures.add(Samples, sums.samples);
        }
    }

    /// Adds the times of any number of threads, and returns their sums.
    #[inline(never)]
    fn add_threads(&mut self, rank: LocalRank<'a>, by_thread: &[Vec<NodeSums>]) -> NodeSums {
        let (selection, mut all) = (self.selection, NodeSums::default());
        self.times.clear();
        for (index, thread) in rank.threads().iter().enumerate() {
            if !selection.has_thread(thread) {
                continue;
            }
            let (sums, mut times) = self.thread_times(&rank, thread, by_thread.get(index));
            if !thread.worker_times().is_empty() {
                let nodes = self.cache.nodes(thread, &selection.paths);
                times.waited =
                    (thread.ticks_waited(nodes) * rank.seconds_per_tick).min(times.shown);
                for (sum, caveat) in self.figures.caveat_times.iter_mut().zip(WorkerCaveat::ALL) {
                    *sum += thread.ticks_with_caveat(caveat, nodes) * rank.seconds_per_tick;
                }
            }
            self.times.push(times);
            all = [all, sums].into_iter().sum();
        }
        if self.is_timed {
            add_times(selection, &rank, &self.times, &mut self.figures);
        }
        all
    }

    #[inline(always)]
    fn thread_times(
        &mut self,
        rank: &Rank,
        thread: &'a Thread,
        by_node: Option<&Vec<NodeSums>>,
    ) -> (NodeSums, Times) {
        let view = self.selection.view;
        let nodes = self.cache.nodes(thread, &self.selection.paths);
        let sums = thread.sums(nodes, by_node.map_or(&[], Vec::as_slice), rank);
        let (mut raw, overhead) = (sums.ticks, sums.overhead);
        if rank.sampling.is_some() && !view.divides_regions {
            raw += thread.ticks_of_other_callees(nodes);
        }
        let mut shown = if view.subtracts_overhead {
            raw - overhead
        } else {
            raw
        };
        if self.has_overhead_row {
            shown += thread.all_overhead(rank);
        }
        let times = Times {
            shown: shown * rank.seconds_per_tick,
            raw: raw * rank.seconds_per_tick,
            overhead: overhead * rank.seconds_per_tick,
            waited: 0.0,
            has_calls: sums.calls > 0.0,
        };
        (sums, times)
    }

    /// Returns false, and adds nothing, if the rank has sent nothing here.
    #[inline(never)]
    fn add_messages(&mut self, rank: LocalRank<'a>) -> bool {
        let (selection, mut sent) = (self.selection, MessageSums::default());
        for thread in selection.threads(rank) {
            let nodes = self.cache.nodes(thread, &selection.paths);
            sent.add(thread, nodes, selection.size_bin);
        }
        if !sent.is_empty() {
            sent.add_to(&mut self.figures);
        }
        !sent.is_empty()
    }

    /// Completes the figures so far. Call [`reset`](Self::reset) before more ranks are added.
    pub(super) fn finish(&mut self) -> &mut Figures {
        for quantity in [Time, BusiestTime, MaxTime, ThreadTime] {
            self.figures.merge_into(quantity, &self.lone_threads);
        }
        MessageSums::add_zeros(self.ranks_without_messages, &mut self.figures);
        &mut self.figures
    }

    /// Starts again from no ranks.
    pub(super) fn reset(&mut self) {
        self.figures = Figures::default();
        (self.lone_threads, self.ranks_without_messages) = (Stat::default(), 0);
    }
}

impl Times {
    #[inline]
    fn in_calls(&self) -> f64 {
        if self.has_calls { self.shown } else { 0.0 }
    }
}

/// Combines the times of a rank's threads as the view says, and adds the result to `figures`.
fn add_times(selection: &Selection<'_>, rank: &Rank, threads: &[Times], figures: &mut Figures) {
    let first = threads.first().copied().unwrap_or_default();
    let busiest = threads.iter().fold(
        first,
        |max, &times| if times.shown > max.shown { times } else { max },
    );
    let scaled_sum = |factor: f64| {
        let sum = |field: fn(&Times) -> f64| threads.iter().map(field).sum::<f64>() * factor;
        Times {
            shown: sum(|times| times.shown),
            raw: sum(|times| times.raw),
            overhead: sum(|times| times.overhead),
            ..Times::default()
        }
    };
    let combined = match selection.view.threads {
        Threads::Busiest if !selection.is_function => first,
        Threads::Busiest | Threads::AlwaysBusiest => {
            figures.is_worker_thread_time |= busiest.shown > first.shown;
            busiest
        }
        Threads::Main => first,
        Threads::All(Aggregate::Max) => busiest,
        Threads::All(Aggregate::Min) => {
            threads.iter().fold(
                first,
                |min, &times| if times.shown < min.shown { times } else { min },
            )
        }
        Threads::All(Aggregate::Sum) => scaled_sum(1.0),
        Threads::All(Aggregate::Mean) => scaled_sum(1.0 / threads.len().max(1) as f64),
    };
    let busiest_time = if selection.view.threads.picks_busiest() {
        busiest.shown
    } else {
        combined.shown
    };
    figures.add(Time, combined.shown);
    figures.add(BusiestTime, busiest_time);
    figures.add(MaxTime, busiest.shown.max(combined.shown));
    let (mut thread_time, mut call_time) = (0.0, 0.0);
    for times in threads {
        thread_time += times.shown - times.waited;
        call_time += times.in_calls();
    }
    figures.add(ThreadTime, thread_time);
    add_unshown_times(rank, combined, call_time, figures);
}

/// The quantities that differ from the shown time even in a rank of one thread.
#[inline(always)]
fn add_unshown_times(rank: &Rank, combined: Times, call_time: f64, figures: &mut Figures) {
    figures.add(CallTime, call_time);
    figures.add(RawTime, combined.raw);
    if rank.overhead.is_some() {
        figures.add(Overhead, combined.overhead);
    }
}
