//! How evenly the threads of each rank share some work.

use super::{Imbalance, Selection, Stat};
use crate::experiment::{Group, Rank};
use crate::query::Quantity;

/// Ranks differ if the imbalances of their threads are this many percentage points apart.
const LEAST_DIFFERENCE: f64 = 20.0;
/// No variable makes a team larger than this.
const MOST_THREADS: usize = 1 << 16;

/// The threads of a rank that are there to work.
pub(crate) struct Team<'a> {
    pub(crate) rank: &'a Rank,
    /// Those with time in the user's code. A library's helper threads have none.
    workers: Vec<u32>,
    /// In OpenMP the main thread is one of the team. Elsewhere it may only wait for the others.
    pub(crate) has_main: bool,
    requested: usize,
}

impl<'a> Team<'a> {
    /// One for each rank of the selection, or none if no rank has threads.
    pub(crate) fn all(selection: &Selection<'a>) -> Vec<Self> {
        let teams: Vec<_> = selection
            .ranks
            .iter()
            .map(|rank| Self::of(rank, selection))
            .collect();
        let has_threads = teams
            .iter()
            .any(|it| it.requested > 1 || !it.workers.is_empty());
        if has_threads { teams } else { Vec::new() }
    }

    fn of(rank: &'a Rank, selection: &Selection<'a>) -> Self {
        let workers = rank.threads[1..].iter().filter(|thread| {
            let mut nodes = thread.shape.nodes_in(Group::User);
            nodes.any(|node| thread.nodes().contains(&node) && thread.ticks(node) > 0.0)
        });
        let workers: Vec<u32> = workers.map(|thread| thread.number).collect();
        let paths = &selection.experiment.paths;
        let has_main = rank.threads[0]
            .shape
            .paths()
            .any(|(path, _)| paths.is_construct(path));
        let variable = |name| {
            rank.launch
                .variable(name)?
                .split(',')
                .next()?
                .trim()
                .parse()
                .ok()
        };
        // Sites set these for all jobs, so they count only where threads were seen.
        let requested = match has_main {
            true => variable("OMP_NUM_THREADS"),
            false if workers.is_empty() => None,
            false => variable("RAYON_NUM_THREADS").or_else(|| variable("OMP_NUM_THREADS")),
        };
        Self {
            rank,
            workers,
            has_main,
            requested: requested.unwrap_or(0).min(MOST_THREADS),
        }
    }

    /// Each thread's seconds in the selection, with zeros for those that were idle. `None` if they
    /// are all those of a main thread that may have been waiting.
    pub(crate) fn times(&self, selection: &Selection<'a>) -> Option<Stat> {
        let mut one = selection.with_ranks([self.rank]);
        let mut time = |thread| {
            one.thread = Some(thread);
            one.figures().of(Quantity::Time).sum
        };
        let main = time(0);
        let mut times: Stat = self.workers.iter().map(|&it| time(it)).collect();
        if !self.has_main && times.sum == 0.0 && main > 0.0 {
            return None;
        }
        if self.has_main || main > 0.0 || times.count == 0 {
            times.add(main);
        }
        (times.count..self.requested).for_each(|_| times.add(0.0));
        Some(times)
    }
}

/// The threads' times in one piece of work, on each rank.
pub(crate) struct Sharing(pub(crate) Vec<(u32, Stat)>);

impl Sharing {
    pub(crate) fn new<'a>(teams: &[Team<'a>], selection: &Selection<'a>) -> Self {
        let times = teams
            .iter()
            .filter_map(|it| Some((it.rank.number, it.times(selection)?)));
        Self(times.collect())
    }

    /// One figure of each rank's threads.
    pub(crate) fn over_ranks(&self, figure: impl Fn(&Stat) -> f64) -> Stat {
        self.0.iter().map(|(_, times)| figure(times)).collect()
    }

    /// That of each rank that has several threads, and did any of the work.
    pub(crate) fn imbalances(&self) -> impl Iterator<Item = (u32, Imbalance)> {
        let busy = self.0.iter().filter(|(_, times)| times.max > 0.0);
        busy.filter_map(|(rank, times)| Some((*rank, times.imbalance()?)))
    }

    pub(crate) fn percents(&self) -> Stat {
        self.imbalances().map(|(_, it)| it.percent).collect()
    }

    /// The ranks whose threads are less even than those of others; none if all are alike.
    pub(crate) fn worse_ranks(&self) -> Vec<u32> {
        let Stat { min, max, .. } = self.percents();
        let worse = self
            .imbalances()
            .filter(|(_, it)| max - min >= LEAST_DIFFERENCE && it.percent > min.midpoint(max));
        worse.map(|(rank, _)| rank).collect()
    }
}
