//! Divides the measured time of a thread's regions, and its time outside them, among the functions
//! that were sampled there.

use std::collections::BTreeMap;

use pat_format::records::NodeKind;
use serde::{Deserialize, Serialize};

use super::{Rank, SampledTree, Thread};
use crate::ids::{NodeId, ThreadId};

/// A shorter wait for a CPU, as a share of the CPU time, gets no row below each function.
const MIN_RUNNABLE_SHARE: f64 = 0.02;
/// Samples that fall short of the thread's user time by more than this share were switched off, or
/// lost.
const MAX_SHORTFALL: f64 = 0.1;
/// A smaller part of the sleep and kernel time that could be either is divided between the two.
const MAX_AMBIGUOUS_SHARE: f64 = 0.1;

/// Ticks that an inferred node takes from its region.
pub(super) struct Estimate {
    pub(super) node: NodeId,
    pub(super) ticks: f64,
}

impl Rank {
    /// See [`SamplingMode::waits_for_cpu`](super::SamplingMode::waits_for_cpu).
    pub(crate) fn waits_for_cpu(&self) -> bool {
        let runnable = self
            .scheduling
            .as_deref()
            .and_then(|times| times.runnable_nanos);
        let times = runnable.zip(self.usage.main_cpu_nanos);
        times.is_some_and(|(runnable, cpu)| runnable as f64 > MIN_RUNNABLE_SHARE * cpu as f64)
    }
}

/// `thread` has its samples, and no estimates yet.
pub(super) fn estimates(thread: &Thread, tree: &SampledTree, rank: &Rank) -> Vec<Estimate> {
    let Some(period) = rank.ticks_per_sample() else {
        return Vec::new();
    };
    let mut by_region: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    for (node, inferred) in tree
        .all_inferred()
        .filter(|(_, inferred)| inferred.is_timed)
    {
        by_region.entry(inferred.region).or_default().push(node);
    }
    let mut estimates = Vec::new();
    for (region, nodes) in by_region {
        let measured = thread.ticks(region) - thread.overhead_ticks(region, rank);
        let samples: f64 = nodes.iter().map(|&node| thread.samples(node)).sum();
        let has_states = nodes
            .iter()
            .any(|node| tree.nodes[node.index()].kind == NodeKind::ASLEEP);
        let mut split = Split {
            per_sample: period.min(measured / samples),
            ..Split::default()
        };
        if has_states && let Some(totals) = tree.totals {
            split = totals.split(measured, samples + thread.samples(region), period);
        }
        for node in nodes {
            let caller = tree.callers[node.index()];
            let ticks = match tree.nodes[node.index()].kind {
                NodeKind::ASLEEP => split.asleep,
                NodeKind::IN_KERNEL => split.kernel,
                NodeKind::ASLEEP_OR_IN_KERNEL => split.asleep_or_kernel,
                NodeKind::RUNNABLE if caller == NodeId::ROOT => split.runnable,
                NodeKind::RUNNABLE => split.runnable_per_sample * thread.samples(caller),
                _ => split.per_sample * thread.samples(node),
            };
            estimates.push(Estimate { node, ticks });
        }
    }
    estimates
}

/// The parts of a node's ticks.
#[derive(Debug, Default, PartialEq)]
struct Split {
    per_sample: f64,
    runnable_per_sample: f64,
    runnable: f64,
    kernel: f64,
    asleep: f64,
    asleep_or_kernel: f64,
}

/// The main thread's ticks in each state, in all its nodes together, over the whole run. The
/// runtime's timed work is left out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Totals {
    user: f64,
    kernel: f64,
    runnable: f64,
    /// Without the sleep that has nodes of its own.
    asleep: f64,
    samples: f64,
    has_runnable_rows: bool,
}

impl Totals {
    pub(crate) fn of_main_thread(thread: &Thread, tree: &SampledTree, rank: &Rank) -> Option<Self> {
        let period = rank.ticks_per_sample()?;
        let scheduling = rank
            .scheduling
            .as_deref()
            .filter(|_| thread.number == ThreadId::MAIN)?;
        let nanos = [
            rank.usage.main_cpu_nanos?,
            scheduling.kernel_nanos,
            scheduling.runnable_nanos?,
        ];
        let [cpu, kernel, runnable] =
            nanos.map(|nanos| nanos as f64 * 1e-9 / rank.seconds_per_tick);
        let nodes = || (0..tree.nodes.len()).map(NodeId::from_index);
        let sleeps = nodes().filter(|node| tree.nodes[node.index()].kind == NodeKind::ASLEEP);
        let seen_asleep: f64 = sleeps.map(|node| thread.ticks(node)).sum();
        let unexplained = thread.total_ticks() - cpu - runnable - seen_asleep;
        let samples: f64 = tree.samples.iter().map(|&samples| samples as f64).sum();
        let samples = samples + thread.own_samples();
        // The runtime's timed work has no samples, and has slept for whatever time it did not run.
        let unsampled_share = 1.0 - (samples * period / cpu.max(1.0)).min(1.0);
        let own_sleep = (thread.timed_own_ticks() - unsampled_share * (cpu + runnable)).max(0.0);
        // The rest of that work is in the user time that lacks samples, and in the kernel's.
        let user = (cpu - kernel).max(0.0);
        let unsampled_user = (user - samples * period).max(0.0);
        let own_cpu = (thread.timed_own_ticks() - own_sleep) * cpu / (cpu + runnable).max(1.0);
        let own_user = own_cpu.min(unsampled_user);
        period.is_finite().then(|| Self {
            user: user - own_user,
            kernel: (kernel - (own_cpu - own_user)).max(0.0),
            runnable,
            asleep: (unexplained - own_sleep).max(0.0),
            samples,
            has_runnable_rows: rank.waits_for_cpu(),
        })
    }

    /// The wait for a CPU that goes with these ticks of user time. The scheduler makes a thread wait
    /// in proportion to the CPU time that it wants.
    pub fn runnable_during(&self, user: f64) -> f64 {
        self.runnable * (user / self.user.max(1.0)).min(1.0)
    }

    /// The states of `unsampled` ticks outside all regions, in which a trace shows that the thread
    /// did not run its own code. What no state can explain is left out. The other arguments are
    /// those of `split`, so that the states agree with the summary's.
    pub fn states_of(
        &self,
        unsampled: f64,
        measured: f64,
        samples: f64,
        period: f64,
    ) -> [(NodeKind, f64); 4] {
        let split = self.split(measured, samples, period);
        let blocked = split.kernel + split.asleep + split.asleep_or_kernel;
        let scale = (unsampled / blocked.max(1.0)).min(1.0);
        let rest = (unsampled - scale * blocked).max(0.0);
        let runnable = rest.min(self.runnable);
        let either = (rest - runnable).min((self.kernel + self.asleep - blocked).max(0.0));
        [
            (NodeKind::ASLEEP, scale * split.asleep),
            (NodeKind::IN_KERNEL, scale * split.kernel),
            (
                NodeKind::ASLEEP_OR_IN_KERNEL,
                scale * split.asleep_or_kernel + either,
            ),
            (NodeKind::RUNNABLE, runnable),
        ]
    }

    /// Divides the `measured` ticks outside all regions, which have this many samples.
    ///
    /// The kernel counts states by thread, not by node. So a state gets what the others cannot
    /// explain, even if all their time was here.
    fn split(&self, measured: f64, samples: f64, period: f64) -> Split {
        let sampled = (samples * period).min(measured);
        let unsampled_user = (1.0 - MAX_SHORTFALL) * self.user - (self.samples + 2.0) * period;
        let mut rest = (measured - sampled - unsampled_user.max(0.0)).max(0.0);
        // Where the thread is in and out of calls, chance decides how many samples fall here.
        let noise = 1.0 + 2.0 * (samples * (1.0 - samples / self.samples.max(1.0))).sqrt();
        let mut split = Split::default();
        let mut take = |wanted: f64| {
            let part = wanted.clamp(0.0, rest);
            rest -= part;
            part
        };
        let runnable = take(self.runnable_during(sampled));
        let is_noise = measured - sampled - runnable <= noise * period;
        if !is_noise {
            let either = take(self.kernel + self.asleep);
            split.runnable = take(self.runnable - runnable);
            split.kernel = (either - self.asleep).max(0.0);
            split.asleep = (either - self.kernel).max(0.0);
            split.asleep_or_kernel = either - split.kernel - split.asleep;
            if split.asleep_or_kernel < MAX_AMBIGUOUS_SHARE * either {
                split.kernel = either * self.kernel / (self.kernel + self.asleep);
                split.asleep = either - split.kernel;
                split.asleep_or_kernel = 0.0;
            }
        }
        if samples > 0.0 {
            if self.has_runnable_rows {
                split.runnable_per_sample = runnable / samples;
            } else {
                rest += runnable;
            }
            split.per_sample = (sampled + rest) / samples;
        }
        split
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn totals(user: f64, kernel: f64, runnable: f64, asleep: f64) -> Totals {
        Totals {
            user,
            kernel,
            runnable,
            asleep,
            samples: user / 10.0,
            has_runnable_rows: runnable > 0.0,
        }
    }

    #[test]
    fn a_thread_without_calls_gets_the_kernels_own_figures() {
        let expected = Split {
            per_sample: 10.0,
            runnable_per_sample: 5.0,
            kernel: 300.0,
            asleep: 700.0,
            ..Split::default()
        };
        let totals = totals(1000.0, 300.0, 500.0, 700.0);
        assert_eq!(totals.split(2500.0, 100.0, 10.0), expected);
    }

    #[test]
    fn what_could_be_either_state_is_not_given_to_one() {
        let split = totals(1000.0, 600.0, 0.0, 400.0).split(1500.0, 100.0, 10.0);
        let parts = [split.kernel, split.asleep, split.asleep_or_kernel];
        assert_eq!(parts, [100.0, 0.0, 400.0]);
    }

    #[test]
    fn time_without_its_samples_is_neither_a_state_nor_the_sampled_functions() {
        let mut totals = totals(10_000.0, 0.0, 0.0, 0.0);
        totals.samples = 10.0;
        let split = totals.split(8_980.0, 10.0, 10.0);
        assert_eq!((split.per_sample, split.asleep), (10.0, 0.0));
    }
}
