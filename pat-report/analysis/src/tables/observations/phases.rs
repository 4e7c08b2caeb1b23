//! A stall, or a run that slows down: when, on which ranks, and in what code.

use std::ops::Range;

use pat_base::formatting::{duration, grouped, percent, pes};
use pat_experiment::{CallPaths, GroupRole, OUTSIDE_REGIONS, PathId, Rank, RankId};
use pat_trace::seconds;

use super::context::{Context, ranks_above};
use super::finding::Finding;
use super::pace::{self, MIN_SLOWDOWN, SlowStretch};
use crate::account::Part;
use crate::time_axis::{Alignment, Bin, Intervals, Share, Sums};

pub(super) const SLOW_PHASE: &str = "slow_phase";

/// Shorter ones happen to any run on a shared machine.
const MIN_LOST_SECONDS: f64 = 0.5;
/// The pace of a larger job is taken from this many of its ranks, which wait for the others.
const MAX_RANKS_FOR_PACE: usize = 64;
/// A damaged file may claim slices of any length.
const MAX_INTERVALS: u64 = 256;

pub(super) fn slow_phase(context: &Context<'_>, _: &[Finding]) -> Vec<Finding> {
    Vec::from_iter(Run::of(context).and_then(|run| run.stall().or_else(|| run.slowdown())))
}

/// The job's figures over time.
struct Run<'a> {
    context: &'a Context<'a>,
    alignment: Alignment,
    intervals: Intervals,
    bins: Vec<Bin>,
    /// How many ranks are in `bins`.
    ranks: usize,
    is_sampled: bool,
}

/// What ranks did at the usual pace, and in a slow stretch.
struct Contrast {
    usual: Bin,
    slow: Bin,
}

/// A slow stretch, and the ranks that caused it.
struct Phase {
    /// In seconds.
    from: f64,
    to: f64,
    lost: f64,
    /// The job's pace in it, as a share of the usual one.
    pace: f64,
    /// The worst first.
    ranks: Vec<RankId>,
    /// Of those ranks together, and of the worst.
    culprits: Contrast,
    worst: Contrast,
    /// The greatest share of either time that any rank waited for a CPU.
    starvation: f64,
    /// The share of the slow time that all ranks waited.
    waiting: f64,
}

impl Contrast {
    /// The rate of calls in the slow stretch, as a share of the usual one.
    fn pace(&self) -> f64 {
        let [usual, slow] = [&self.usual, &self.slow].map(|bin| bin.all_calls() / bin.time());
        slow / usual
    }
}

/// The share of the time in neither MPI nor a wait.
fn busy(bin: &Bin) -> f64 {
    1.0 - bin.share(Share::Mpi) - bin.share(Share::Sync)
}

fn runnable(bin: &Bin) -> f64 {
    bin.runnable_nanos as f64 / bin.time()
}

fn is_mpi(paths: &CallPaths, path: PathId) -> bool {
    matches!(
        paths.group(path).role(),
        GroupRole::Mpi | GroupRole::MpiWait
    ) && !paths.is_mpi_io(path)
}

impl<'a> Run<'a> {
    fn of(context: &'a Context<'a>) -> Option<Self> {
        let experiment = context.experiment;
        // The slices are of the whole run, and a rank makes no calls while its recording is off.
        let is_partial =
            experiment.window.is_some() || context.matters(context.parts[Part::Unrecorded]);
        if is_partial || context.run_time < MIN_LOST_SECONDS {
            return None;
        }
        let alignment = Alignment::of(experiment)?;
        let width = alignment.slice_nanos.max(alignment.end / MAX_INTERVALS);
        let intervals = Intervals::even(0, alignment.end / width * width, width);
        let all = &context.all.ranks;
        // An odd step meets every place on a node or in a grid.
        let step = all.len().div_ceil(MAX_RANKS_FOR_PACE) | 1;
        let members = Vec::from_iter(all.iter().step_by(step).map(|&rank| (rank, 0)));
        let sums = Sums::of_slices(experiment, &alignment, &members, &intervals).ok()?;
        Some(Self {
            context,
            alignment,
            bins: sums.total(&intervals),
            intervals,
            ranks: members.len(),
            is_sampled: experiment.sampling().is_some(),
        })
    }

    fn paths(&self) -> &'a CallPaths {
        &self.context.experiment.paths
    }

    /// The region that a path is in, or outside regions its function; `None` for MPI, and for the
    /// time that a sampled program spends without samples.
    fn own_code(&self, path: PathId) -> Option<&'a str> {
        let paths = self.paths();
        let is_unknown = path == PathId::ROOT && self.is_sampled;
        (!is_mpi(paths, path) && !is_unknown)
            .then(|| paths.name(paths.own_code(path).unwrap_or(path)))
    }

    fn main_code(&self, bin: &Bin) -> Option<&'a str> {
        Some(bin.shares_by(|path| self.own_code(path)).first()?.0)
    }

    fn share_of(&self, bin: &Bin, code: &str) -> f64 {
        let shares = bin.shares_by(|path| (self.own_code(path)? == code).then_some(()));
        shares.first().map_or(0.0, |&((), share)| share)
    }

    /// Looks at every rank. `None` if the loss is small.
    fn phase(&self, stretch: &SlowStretch) -> Option<Phase> {
        let SlowStretch { usual, slow, lost } = stretch;
        let edge = |index| self.intervals.edge(index);
        let lost = lost * seconds(edge(1));
        if lost < MIN_LOST_SECONDS || !self.context.matters(lost) {
            return None;
        }
        let edges = [usual.start, usual.end, slow.start, slow.end].map(edge);
        let all = &self.context.all.ranks;
        let members: Vec<(&Rank, usize)> = all.iter().copied().zip(0..).collect();
        let intervals = Intervals::between(edges.into());
        let sums = Sums::of_slices(
            self.context.experiment,
            &self.alignment,
            &members,
            &intervals,
        )
        .ok()?;
        let measured = members
            .iter()
            .filter_map(|&(rank, group)| match sums.of_group(group) {
                [usual, _, slow] if usual.time() > 0.0 && slow.time() > 0.0 => {
                    Some((rank.number, usual, slow))
                }
                _ => None,
            });
        let measured = Vec::from_iter(measured);
        let together = |is_wanted: &dyn Fn(RankId) -> bool| {
            let wanted = measured.iter().filter(|(rank, ..)| is_wanted(*rank));
            Contrast {
                usual: Bin::sum(wanted.clone().map(|(_, usual, _)| *usual)),
                slow: Bin::sum(wanted.map(|(.., slow)| *slow)),
            }
        };
        let job = together(&|_| true);
        // It is NaN for a program without calls.
        let pace = job.pace();
        let pace = if pace.is_nan() { 0.0 } else { pace.min(1.0) };
        // A rank is a cause if it is busy for longer than the calls that it still makes explain.
        let excess = measured
            .iter()
            .map(|(rank, usual, slow)| (*rank, busy(slow) - pace * busy(usual)));
        let excess = Vec::from_iter(excess);
        let most = excess.iter().map(|&(_, excess)| excess).fold(0.0, f64::max);
        // If none is, the time went to MPI on all of them.
        let limit = if most < (1.0 - pace) / 4.0 {
            f64::MIN
        } else {
            most / 2.0
        };
        let ranks = ranks_above(excess, limit);
        let (&worst, mut sorted) = (ranks.first()?, ranks.clone());
        sorted.sort_unstable();
        let starved = measured
            .iter()
            .flat_map(|(_, usual, slow)| [runnable(usual), runnable(slow)]);
        Some(Phase {
            from: seconds(edges[2]),
            to: seconds(edges[3]),
            lost,
            pace,
            culprits: together(&|rank| sorted.binary_search(&rank).is_ok()),
            worst: together(&|rank| rank == worst),
            starvation: starved.fold(0.0, f64::max),
            waiting: job.slow.share(Share::Sync) - pace * job.usual.share(Share::Sync),
            ranks,
        })
    }

    fn stall(&self) -> Option<Finding> {
        let code_in = |range: &Range<usize>| self.main_code(&Bin::sum(&self.bins[range.clone()]));
        let is_alike = |a: &Range<usize>, b: &Range<usize>| code_in(a) == code_in(b);
        let stretch = pace::stall_in_calls(&self.bins, is_alike)
            .or_else(|| pace::stall_in_cpu_time(&self.bins, is_alike))?;
        let phase = self.phase(&stretch)?;
        let Contrast { usual, slow } = &phase.culprits;
        let is_idle = pace::wanted_cpu(slow) < 0.5;
        // Ranks that spin without a CPU slow each other down at will; `waiting_for_cpu` tells of that.
        let has_stopped = phase.worst.pace() < 0.02 && runnable(&phase.worst.slow) < 0.8;
        let is_real = has_stopped || phase.starvation < 0.2 && phase.worst.pace() < 0.5;
        // Other work for all ranks is a phase of the program.
        let is_on_all = phase.ranks.len() == self.context.all.ranks.len();
        let is_other_work = slow.share(Share::User) > 0.5
            && self
                .main_code(slow)
                .is_some_and(|code| self.share_of(usual, code) < 0.1);
        if !is_idle && (!is_real || is_on_all && is_other_work) {
            return None;
        }
        let (place, region) = self.what_ran(&phase)?;
        let state = if is_idle { ", without using a CPU" } else { "" };
        let others = match self.context.all.ranks.len() - phase.ranks.len() {
            0 => "",
            _ if phase.waiting > 0.05 => ", and the others waited",
            _ => "",
        };
        let advice = if slow.share(Share::Io) > 0.5 {
            "Move fewer bytes there, or do it while the work goes on. If other runs are faster, the file system was busy."
        } else if busy(slow) < 0.5 {
            "No PE was late with its own work, so suspect the network or the MPI library."
        } else if is_idle {
            "Look for what it waited for: a sleep, a lock, a child process or a disk. pat_run -g io shows file calls."
        } else {
            "Look for what is different about that step, such as its input or work that is seldom done."
        };
        Some(Finding {
            evidence: format!(
                "The run all but stopped from {} to {}. {} spent {place}{state}{others}.",
                duration(phase.from),
                duration(phase.to),
                pes(phase.ranks.iter().copied()),
            ),
            advice: advice.into(),
            ..self.finding(phase, "A stall", region, is_idle)
        })
    }

    fn slowdown(&self) -> Option<Finding> {
        let stretch = pace::slowdown(&self.bins, self.ranks)?;
        let phase = self.phase(&stretch)?;
        let Contrast { usual, slow } = &phase.culprits;
        // Ranks that are done early lower the job's pace, but not that of those that still work.
        let is_real = phase.worst.pace() * MIN_SLOWDOWN <= 1.0 && phase.starvation < 0.2;
        // The work that it began with must go on, or else this is another phase.
        let goes_on = self.main_code(usual).is_none_or(|code| {
            self.share_of(slow, code) >= phase.pace * self.share_of(usual, code) / 2.0
        });
        if !is_real || !goes_on || !self.context.is_large(phase.lost) {
            return None;
        }
        let (place, region) = self.what_ran(&phase)?;
        let is_idle = pace::wanted_cpu(slow) < 0.5;
        let advice = if phase.ranks.len() < self.context.all.ranks.len() {
            "Work may gather on those PEs: balance it again as the run goes on."
        } else {
            "Look for data that grows or loses its order with each step, and for a CPU that lowers its clock."
        };
        Some(Finding {
            evidence: format!(
                "From {} on, the same calls take {} times as long as at {}. {} then spent {place}.",
                duration(phase.from),
                grouped(1.0 / phase.pace, 1),
                duration(seconds(self.intervals.edge(stretch.usual.start))),
                pes(phase.ranks.iter().copied()),
            ),
            advice: advice.into(),
            ..self.finding(phase, "The run slows down", region, is_idle)
        })
    }

    /// The code whose time grew most: as in `90% of the time in write in save`, and its name alone.
    fn what_ran(&self, phase: &Phase) -> Option<(String, Option<String>)> {
        let (paths, Contrast { usual, slow }) = (self.paths(), &phase.culprits);
        let label = |path: PathId| {
            let own = paths.innermost_own_code(path).map(|own| paths.name(own));
            let call = (!paths.group(path).is_work()).then(|| paths.name(path));
            Some(match (call, own) {
                (Some(call), Some(own)) => (own, Some(call)),
                _ => (own.unwrap_or(paths.name(path)), None),
            })
        };
        let before = usual.shares_by(label);
        let growth = |(name, share): &(_, f64)| {
            let earlier = before.iter().find(|(other, _)| other == name);
            let growth = share - phase.pace * earlier.map_or(0.0, |&(_, share)| share);
            // Any function with a fair part of it says more.
            if *name == (OUTSIDE_REGIONS, None) {
                growth / 4.0
            } else {
                growth
            }
        };
        let shares = slow.shares_by(label).into_iter();
        let ((own, call), share) = shares.max_by(|a, b| growth(a).total_cmp(&growth(b)))?;
        let (place, region) = match (own, call) {
            (OUTSIDE_REGIONS, _) if self.is_sampled => ("without samples".into(), None),
            (OUTSIDE_REGIONS, _) => ("outside all regions".into(), None),
            (_, Some(call)) => (format!("in {call} in {own}"), Some(own.into())),
            (_, None) => (format!("in {own}"), Some(own.into())),
        };
        Some((format!("{} of that time {place}", percent(share)), region))
    }

    fn finding(&self, phase: Phase, what: &str, region: Option<String>, is_idle: bool) -> Finding {
        let share_of_ranks = phase.ranks.len() as f64 / self.context.all.ranks.len() as f64;
        let waits = phase.lost * phase.waiting.max(0.0) / (1.0 - phase.pace);
        let mut explains = vec![(Part::WaitingForRanks, waits)];
        if is_idle {
            explains.push((Part::Asleep, phase.lost * share_of_ranks));
        }
        let worst = match self.context.all.ranks.len() {
            1 => String::new(),
            _ => format!(" -s pe={}", phase.ranks[0]),
        };
        Finding {
            kind: SLOW_PHASE,
            seconds: phase.lost,
            command: self.context.command(&format!("-O activity{worst}")),
            title: region
                .as_ref()
                .map_or(what.into(), |region| format!("{what} in {region}")),
            region,
            ranks: phase.ranks,
            explains,
            ..Finding::default()
        }
    }
}
