//! Presets in native events, and native events in concepts.

use std::collections::BTreeSet;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::Kernel;
use super::answers::{self, Answer, Kind};
use super::selection::{Event, Selection};
use super::solving::simple_weights;

/// A part of a sum.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    /// Its factor.
    pub weight: f64,
    /// An event, or a concept.
    pub name: String,
}

/// A native event that discovery does not use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dropped {
    /// The event.
    pub name: String,
    /// `not counted`, `all zero`, `noisy` or `duplicate`.
    pub reason: String,
    /// Figures for that; may be empty.
    pub detail: String,
}

/// A preset as a sum of native events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    /// The preset, or the event that is explained.
    pub name: String,
    /// `None` if there is no exact one.
    pub sum: Option<Vec<Term>>,
    /// The relative error of the nearest sum in its worst kernel.
    pub error: f64,
}

/// A native event as a sum of concepts.
pub type Explanation = Definition;

/// Any event matches a few kernels by chance, so a sum must hold in most.
fn covers_enough(rows: usize, kernels: &[Kernel]) -> bool {
    2 * rows > kernels.len()
}

/// A sum, and how far off it may be.
struct Attempt {
    terms: Vec<Term>,
    error: f64,
    tolerance: f64,
}

/// The shortest exact one.
fn choose(name: &str, attempts: impl Iterator<Item = Attempt>) -> Definition {
    let (exact, off): (Vec<_>, Vec<_>) = attempts.partition(|it| it.error <= it.tolerance);
    let best = exact.into_iter().min_by(|a, b| {
        a.terms
            .len()
            .cmp(&b.terms.len())
            .then(a.error.total_cmp(&b.error))
    });
    Definition {
        name: name.into(),
        error: best.as_ref().map_or_else(
            || off.iter().map(|it| it.error).fold(1.0, f64::min),
            |it| it.error,
        ),
        sum: best.map(|it| it.terms),
    }
}

/// `part` gives the count of one of the `names` in a kernel.
fn attempt(answer: &Answer, names: &[&str], part: impl Fn(usize, usize) -> f64) -> Attempt {
    const RETRIES: usize = 8;
    let rows = &answer.counts;
    // Each kernel's error is relative, so that scalar operations weigh as much as wide ones.
    let scales = answer.scales();
    let columns = DMatrix::from_fn(rows.len(), names.len(), |row, name| {
        part(name, rows[row].0) / scales[row]
    });
    let wanted = DVector::from_fn(rows.len(), |row, _| rows[row].1 / scales[row]);
    let weights = simple_weights(&columns, &wanted, answer.kind.tolerance(), RETRIES);
    let terms = weights.iter().zip(names).filter(|it| *it.0 > 0.0);
    Attempt {
        terms: terms
            .map(|(&weight, &name)| Term {
                weight,
                name: name.into(),
            })
            .collect(),
        error: (columns * weights - wanted).amax(),
        tolerance: answer.kind.tolerance(),
    }
}

pub(super) fn define_presets(kernels: &[Kernel], selection: &Selection) -> Vec<Definition> {
    let define = |preset| {
        let answer =
            Answer::of(preset, kernels).filter(|it| covers_enough(it.counts.len(), kernels))?;
        // An event that depends on others may still make a shorter sum, which takes fewer counters.
        let attempts = [&selection.independent, &selection.distinct]
            .into_iter()
            .map(|events| {
                let names: Vec<&str> = events.iter().map(|it| it.name.as_str()).collect();
                attempt(&answer, &names, |event, kernel| {
                    events[event].counts[kernel]
                })
            });
        Some(choose(preset, attempts))
    };
    answers::presets().filter_map(define).collect()
}

pub(super) fn explain(kernels: &[Kernel], events: &[Event]) -> Vec<Explanation> {
    let all: BTreeSet<&str> = kernels
        .iter()
        .flat_map(|it| it.counts.keys())
        .map(String::as_str)
        .collect();
    let (exact, speculative): (Vec<&str>, Vec<&str>) =
        all.into_iter().partition(|it| Kind::of(it) == Kind::Exact);
    // Each further concept costs the kernels in which it is unknown, so few are tried before many.
    let mut sets: Vec<Vec<&str>> = exact
        .iter()
        .chain(&speculative)
        .map(|&it| vec![it])
        .collect();
    let known = |set: &[&str]| -> Vec<usize> {
        (0..kernels.len())
            .filter(|&kernel| set.iter().all(|it| kernels[kernel].count(it).is_some()))
            .collect()
    };
    let general: Vec<&str> = exact
        .iter()
        .copied()
        .filter(|&it| covers_enough(known(&[it]).len(), kernels))
        .collect();
    let misses = speculative
        .iter()
        .copied()
        .filter(|&it| it != answers::TLB_MISSES);
    sets.extend([general.clone(), general.into_iter().chain(misses).collect()]);
    let sets: Vec<_> = sets
        .into_iter()
        .map(|set| (known(&set), set))
        .filter(|it| covers_enough(it.0.len(), kernels))
        .collect();

    let explain = |event: &Event| {
        let attempts = sets.iter().filter_map(|(rows, set)| {
            let counts: Vec<_> = rows
                .iter()
                .map(|&kernel| (kernel, event.counts[kernel]))
                .collect();
            counts
                .iter()
                .any(|it| it.1 > event.counts.amax() / 4.0)
                .then_some(())?;
            let is_speculative = set.iter().any(|it| Kind::of(it) == Kind::Speculative);
            let answer = Answer {
                counts,
                kind: if is_speculative {
                    Kind::Speculative
                } else {
                    Kind::Exact
                },
            };
            Some(signed_attempt(&answer, set, kernels))
        });
        choose(&event.name, attempts)
    };
    events.iter().map(explain).collect()
}

/// Hits are loads less misses, so each concept is offered with either sign.
fn signed_attempt(answer: &Answer, concepts: &[&str], kernels: &[Kernel]) -> Attempt {
    let negated: Vec<String> = concepts.iter().map(|it| format!("-{it}")).collect();
    let names: Vec<&str> = concepts
        .iter()
        .copied()
        .chain(negated.iter().map(String::as_str))
        .collect();
    let mut attempt = attempt(answer, &names, |name, kernel| {
        let count = kernels[kernel]
            .count(concepts[name % concepts.len()])
            .unwrap_or(0.0)
            / kernels[kernel].size();
        if name < concepts.len() { count } else { -count }
    });
    for term in &mut attempt.terms {
        if let Some(concept) = term.name.strip_prefix('-') {
            *term = Term {
                weight: -term.weight,
                name: concept.into(),
            };
        }
    }
    if attempt
        .terms
        .iter()
        .all(|it| Kind::of(&it.name) == Kind::Exact)
    {
        attempt.tolerance = Kind::Exact.tolerance();
    }
    attempt
}
