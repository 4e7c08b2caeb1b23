//! The replay of a changed run. It follows each location's gain: by how many nanoseconds it would
//! be ahead of the measured run.
//!
//! A shorter interval adds to the gain, and so does a wait. But no call can go on before what it
//! needs has begun, which limits its gain by that of the other location.

use pat_experiment::{NodeId, ThreadId};

use super::kinds::{Kind, Kinds};
use crate::model::Trace;
use crate::replay::{SyncPoint, Visitor, Wait, WaitKind};
use crate::stream::ClassId;
use crate::stretches::{Division, Stretches};

/// How many changed runs one replay follows.
pub(super) const MAX_VARIANTS: usize = 16;
/// A figure for each of them.
pub(super) type ByVariant = [f64; MAX_VARIANTS];

pub(super) struct Gains<'a> {
    trace: &'a Trace<'a>,
    stretches: &'a Stretches,
    kinds: &'a Kinds<'a>,
    /// How many variants are in use.
    variants: usize,
    /// By path.
    is_finalize: Vec<bool>,
    locations: Vec<LocationGain>,
}

struct LocationGain {
    gain: ByVariant,
    /// The share of the time that is saved, by kind and by class.
    saved_of_kind: Vec<ByVariant>,
    saved_of_class: Vec<ByVariant>,
    /// By kind, the time that samples do not divide.
    nanos: Vec<f64>,
    /// Whether another location may wait for it.
    is_awaited: bool,
    finalize: Option<Finalize>,
}

/// A call of `MPI_Finalize`, which is no collective in the trace.
struct Finalize {
    from: u64,
    to: u64,
    /// At its start.
    gain: ByVariant,
}

impl<'a> Gains<'a> {
    /// `saved` gives the share of a kind of time that a location saves.
    pub(super) fn new(
        trace: &'a Trace<'a>,
        stretches: &'a Stretches,
        kinds: &'a Kinds<'a>,
        variants: usize,
        saved: impl Fn(usize, &Kind<'_>) -> ByVariant,
    ) -> Self {
        let location = |number| {
            let saved_of_kind = Vec::from_iter(kinds.all.iter().map(|kind| saved(number, kind)));
            let saved_of_class = |division: &Division| {
                let mut saved = [0.0; MAX_VARIANTS];
                for part in &division.parts {
                    add(&mut saved, &saved_of_kind[kinds.of(part.path)], part.share);
                }
                saved
            };
            let divisions = stretches.divisions(number).iter();
            LocationGain {
                gain: [0.0; MAX_VARIANTS],
                saved_of_class: divisions.map(saved_of_class).collect(),
                saved_of_kind,
                nanos: vec![0.0; kinds.all.len()],
                is_awaited: false,
                finalize: None,
            }
        };
        let paths = &trace.experiment.paths;
        let is_finalize =
            |path| paths.call_kind(path).is_some() && paths.name(path) == "MPI_Finalize";
        Self {
            trace,
            stretches,
            kinds,
            variants,
            is_finalize: paths.all().map(is_finalize).collect(),
            locations: (0..trace.locations.len()).map(location).collect(),
        }
    }

    /// The predicted seconds of the slowest rank.
    pub(super) fn run_times(&self) -> ByVariant {
        let calls = self.locations.iter().filter_map(|it| it.finalize.as_ref());
        let last_start = calls.clone().map(|call| call.from).max().unwrap_or(0);
        let mut shared_gain = [f64::INFINITY; MAX_VARIANTS];
        for call in calls {
            limit(
                &mut shared_gain,
                &call.gain,
                (last_start - call.from) as f64,
            );
        }
        let mut run_times = [0.0; MAX_VARIANTS];
        for (location, own) in self.trace.locations.iter().zip(&self.locations) {
            if location.thread != ThreadId::MAIN {
                continue;
            }
            let mut gain = own.gain;
            // A call that lasted until the last rank came is taken to have waited for it.
            if let Some(call) = own.finalize.as_ref().filter(|call| call.to >= last_start) {
                add(&mut gain, &call.gain, -1.0);
                add(&mut gain, &shared_gain, 1.0);
            }
            for (run_time, gain) in run_times.iter_mut().zip(gain) {
                *run_time = f64::max(*run_time, location.rank.run_time() - gain * 1e-9);
            }
        }
        run_times
    }

    /// By location and kind, without waits.
    pub(super) fn nanos_by_kind(&self) -> Vec<Vec<f64>> {
        let of_location = |(number, own): (usize, &LocationGain)| {
            let divisions = self.stretches.divisions(number).iter();
            let mut sums = self.kinds.sums(divisions.flat_map(Division::nanos_by_path));
            add(&mut sums, &own.nanos, 1.0);
            sums
        };
        self.locations.iter().enumerate().map(of_location).collect()
    }

    /// By location, whether another may wait for it.
    pub(super) fn is_awaited(&self) -> Vec<bool> {
        self.locations.iter().map(|own| own.is_awaited).collect()
    }

    #[inline(always)]
    fn is_finalize(&self, location: usize, node: NodeId) -> bool {
        let path = self.trace.locations[location].nodes[node.index()].path;
        self.is_finalize[path.index()]
    }
}

#[inline(always)]
fn add(sums: &mut [f64], terms: &[f64], factor: f64) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}

/// Limits the gain of something that needs what happened `earlier` nanoseconds before it.
#[inline(always)]
fn limit(gains: &mut [f64], needed: &[f64], earlier: f64) {
    for (gain, needed) in gains.iter_mut().zip(needed) {
        *gain = gain.min(needed + earlier);
    }
}

impl Visitor for Gains<'_> {
    type Mark = ByVariant;

    fn mark(&mut self, location: usize, _: u64) -> ByVariant {
        let own = &mut self.locations[location];
        own.is_awaited = true;
        own.gain
    }

    fn join(&self, latest: &mut ByVariant, other: &ByVariant, earlier: u64) {
        limit(&mut latest[..self.variants], other, earlier as f64);
    }

    #[inline(always)]
    fn interval(&mut self, location: usize, node: NodeId, from: u64, to: u64) {
        let path = self.trace.locations[location].nodes[node.index()].path;
        let (own, kind) = (&mut self.locations[location], self.kinds.of(path));
        let nanos = to.saturating_sub(from) as f64;
        own.nanos[kind] += nanos;
        add(
            &mut own.gain[..self.variants],
            &own.saved_of_kind[kind],
            nanos,
        );
    }

    fn stretch(&mut self, location: usize, _: NodeId, class: ClassId, from: u64, to: u64) {
        let (own, nanos) = (&mut self.locations[location], to.saturating_sub(from));
        let saved = &own.saved_of_class[class.index()];
        add(&mut own.gain[..self.variants], saved, nanos as f64);
    }

    fn dependency(&mut self, location: usize, from: u64, on: &SyncPoint<ByVariant>) {
        let gain = &mut self.locations[location].gain[..self.variants];
        limit(gain, &on.mark, from as f64 - on.time as f64);
    }

    fn wait(&mut self, wait: &Wait<'_, ByVariant>) {
        let gain = &mut self.locations[wait.location].gain;
        if wait.kind == WaitKind::Idle {
            *gain = wait.cause.mark;
            return;
        }
        for gain in &mut gain[..self.variants] {
            *gain += (wait.cause.time - wait.from) as f64;
        }
    }

    #[inline(always)]
    fn enter(&mut self, location: usize, node: NodeId, time: u64) {
        if self.is_finalize(location, node) {
            let own = &mut self.locations[location];
            own.finalize = Some(Finalize {
                from: time,
                to: time,
                gain: own.gain,
            });
        }
    }

    #[inline(always)]
    fn leave(&mut self, location: usize, node: NodeId, time: u64) {
        if self.locations[location].finalize.is_none() || !self.is_finalize(location, node) {
            return;
        }
        let own = &mut self.locations[location];
        if let Some(call) = &mut own.finalize {
            (call.to, own.gain) = (time, call.gain);
        }
    }
}
