//! Predicts the run time of a changed program, by replaying its trace with shorter or longer
//! intervals. Waits are not kept: each call waits anew for what it needs.

mod balance;
mod gains;
mod kinds;
mod spent;

use balance::Sharing;
use gains::{ByVariant, Gains, MAX_VARIANTS};
use itertools::Itertools;
use kinds::{Kind, Kinds};
use pat_experiment::{CallKind, PathId, ThreadId};
use rustc_hash::FxHashMap;

use crate::model::Trace;
use crate::replay::Outcome;
use crate::stretches::Stretches;

/// Changes that are made together. A name stands for a function with its callees.
#[derive(Clone, Default)]
pub struct Scenario<'a> {
    /// The functions whose work the ranks share evenly.
    pub balanced: Vec<&'a str>,
    /// Functions, and how many times as fast each is.
    pub faster: Vec<(&'a str, f64)>,
    /// How many times as fast the network is.
    pub network: Option<f64>,
}

impl<'a> Scenario<'a> {
    pub fn balancing(names: &[&'a str]) -> Self {
        Self {
            balanced: names.to_vec(),
            ..Self::default()
        }
    }

    fn names(&self) -> impl Iterator<Item = &'a str> {
        let faster = self.faster.iter().map(|&(name, _)| name);
        self.balanced.iter().copied().chain(faster)
    }
}

/// What a scenario would bring, in seconds.
#[derive(Clone, Copy)]
pub struct Prediction {
    pub run_time: f64,
    /// The standard error of the changed functions' time, on the thread where it is largest.
    pub sampling_error: f64,
    /// The most time that a thread spends in those functions beyond its main thread's, among the
    /// threads for which the trace shows nobody waiting.
    pub unseen_thread_time: f64,
}

pub struct WhatIf<'a> {
    trace: &'a Trace<'a>,
    stretches: Stretches,
}

/// One way to carry out a scenario. A replay follows many at once.
struct Variant<'a> {
    /// An index into the scenarios.
    number: usize,
    scenario: &'a Scenario<'a>,
    sharing: Sharing,
}

impl<'a> WhatIf<'a> {
    /// `None` under `-s window`, since a change anywhere may bear on any later time.
    pub fn new(trace: &'a Trace<'a>) -> Option<Self> {
        trace.experiment.window.is_none().then(|| Self {
            trace,
            stretches: Stretches::of(trace),
        })
    }

    /// The measured seconds of the slowest rank that has events.
    pub fn run_time(&self) -> f64 {
        let locations = self.trace.locations.iter();
        let times = locations.map(|location| location.rank.run_time());
        times.fold(0.0, f64::max)
    }

    /// The program's own regions and functions, with the most seconds that any thread spends in each
    /// and in the libraries that it calls; the longest first.
    pub fn functions(&self) -> Vec<(&'a str, f64)> {
        let paths = &self.trace.experiment.paths;
        let function = |path: PathId| {
            let own = paths.own_code(path).filter(|_| paths.group(path).is_work());
            own.map(|own| paths.name(own))
        };
        let function_of_path = Vec::from_iter(paths.all().map(function));
        let mut longest = FxHashMap::<&str, f64>::default();
        for location in 0..self.trace.locations.len() {
            let mut own = FxHashMap::<&str, f64>::default();
            for (path, nanos) in self.measured(location).chain(self.sampled(location)) {
                if let Some(name) = function_of_path[path.index()] {
                    *own.entry(name).or_default() += nanos * 1e-9;
                }
            }
            for (name, seconds) in own {
                let longest = longest.entry(name).or_default();
                *longest = longest.max(seconds);
            }
        }
        let mut functions = Vec::from_iter(longest);
        functions.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        functions
    }

    /// The most seconds that a thread spends in MPI calls whose waits no trace shows.
    pub fn time_with_unseen_waits(&self) -> f64 {
        let paths = &self.trace.experiment.paths;
        let hides_waits = |path| {
            let words = ["MPI_Test", "Iprobe", "Improbe", "eighbor_", "MPI_Parrived"];
            paths.call_kind(path).is_some_and(|kind| {
                kind == CallKind::OneSided
                    || words.iter().any(|word| paths.name(path).contains(word))
            })
        };
        let hides_waits = Vec::from_iter(paths.all().map(hides_waits));
        let seconds = (0..self.trace.locations.len()).map(|location| {
            let times = self.measured(location);
            let hiding = times.filter(|(path, _)| hides_waits[path.index()]);
            hiding.map(|(_, nanos)| nanos * 1e-9).sum()
        });
        seconds.fold(0.0, f64::max)
    }

    /// One prediction for each scenario. Up to eight take one replay.
    pub fn predict(&self, scenarios: &[Scenario<'_>]) -> (Vec<Prediction>, Outcome) {
        let names = scenarios.iter().flat_map(Scenario::names).unique();
        let kinds = Kinds::new(&self.trace.experiment.paths, &Vec::from_iter(names));
        let locations = 0..self.trace.locations.len();
        let spent = Vec::from_iter(
            locations
                .map(|location| kinds.sums(self.measured(location).chain(self.sampled(location)))),
        );
        let mut variants = Vec::new();
        for (number, scenario) in scenarios.iter().enumerate() {
            let ways = Sharing::ways(self.trace, scenario, &kinds, &spent);
            variants.extend(ways.into_iter().map(|sharing| Variant {
                number,
                scenario,
                sharing,
            }));
        }
        let mut run_times = vec![f64::INFINITY; scenarios.len()];
        let (mut outcome, mut is_awaited) = (Outcome::default(), Vec::new());
        for variants in variants.chunks(MAX_VARIANTS) {
            let saved = |location, kind: &Kind<'_>| saved_shares(variants, location, kind);
            let mut gains = Gains::new(self.trace, &self.stretches, &kinds, variants.len(), saved);
            outcome = self
                .trace
                .replay_condensed_with(&self.stretches, &mut gains);
            let replayed = gains.nanos_by_kind();
            for (variant, run_time) in variants.iter().zip(gains.run_times()) {
                let sharing = &variant.sharing;
                if sharing.is_valid(self.trace) {
                    let added =
                        sharing.added_seconds(self.trace, variant.scenario, &kinds, &replayed);
                    run_times[variant.number] = run_times[variant.number].min(run_time + added);
                }
            }
            is_awaited = gains.is_awaited();
        }
        let prediction = |(scenario, run_time): (&Scenario<'_>, f64)| {
            let is_named = Vec::from_iter(kinds.all.iter().map(|kind| kind.is_named_in(scenario)));
            Prediction {
                run_time,
                sampling_error: self.sampling_error(|path| is_named[kinds.of(path)]),
                unseen_thread_time: self.unseen_thread_time(&is_named, &spent, &is_awaited),
            }
        };
        let predictions = scenarios.iter().zip(run_times).map(prediction);
        (predictions.collect(), outcome)
    }

    /// `is_named` is by kind, `is_awaited` by location, and `spent` by both.
    fn unseen_thread_time(
        &self,
        is_named: &[bool],
        spent: &[Vec<f64>],
        is_awaited: &[bool],
    ) -> f64 {
        let (mut on_main_thread, mut most) = (0.0, 0.0);
        for (number, location) in self.trace.locations.iter().enumerate() {
            let named = spent[number].iter().zip(is_named).filter(|(_, is)| **is);
            let seconds: f64 = named.map(|(nanos, _)| nanos * 1e-9).sum();
            if location.thread == ThreadId::MAIN {
                on_main_thread = seconds;
            } else if !is_awaited[number] {
                most = f64::max(most, seconds - on_main_thread);
            }
        }
        most
    }
}

/// The share of a kind of time that each variant saves on a location.
fn saved_shares(variants: &[Variant<'_>], location: usize, kind: &Kind<'_>) -> ByVariant {
    let mut shares = [0.0; MAX_VARIANTS];
    for (share, variant) in shares.iter_mut().zip(variants) {
        let mut scale = kind.scale_in(variant.scenario);
        if kind.is_balanced_in(variant.scenario) {
            scale *= variant.sharing.scale(location);
        }
        *share = 1.0 - scale;
    }
    shares
}
