//! Holds each preset's signature against its known answer.

use serde::{Deserialize, Serialize};

use super::answers::{Answer, Kind};
use super::selection::Event;
use super::{Kernel, Signature};

/// The relative error up to which a count is approximate.
const APPROXIMATE: f64 = 0.25;
/// So are real misses that a cache policy halves, or that the prefetch of a neighbouring line doubles.
const APPROXIMATE_MISSES: std::ops::RangeInclusive<f64> = -0.5..=1.25;

/// Whether a preset counts what its name says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// In every kernel.
    Right,
    /// It follows the right count at some distance.
    Approximate,
    /// In at least one kernel it is far off.
    Wrong,
    /// It could not be counted, or no kernel has a known count of it.
    Unchecked,
}

impl Mark {
    /// As it is printed.
    pub fn word(self) -> &'static str {
        match self {
            Self::Right => "right",
            Self::Approximate => "approximate",
            Self::Wrong => "wrong",
            Self::Unchecked => "unchecked",
        }
    }
}

/// The verdict on one preset.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The preset.
    pub name: String,
    /// The sum that was checked.
    pub definition: String,
    /// The verdict.
    pub mark: Mark,
    /// The relative error in the worst kernel.
    pub error: Option<f64>,
    /// That kernel's counts, or why it is unchecked; empty if it is right.
    pub detail: String,
}

pub(super) fn check(kernels: &[Kernel], preset: &Signature) -> Check {
    let verdict = |mark, error, detail| Check {
        name: preset.name.clone(),
        definition: preset.definition.clone(),
        mark,
        error,
        detail,
    };
    if let Some(reason) = &preset.missing {
        return verdict(Mark::Unchecked, None, reason.clone());
    }
    let Some(answer) = Answer::of(&preset.name, kernels) else {
        return verdict(Mark::Unchecked, None, NO_ANSWER.into());
    };
    let counts = Event::new(kernels, preset).counts;
    let judged = answer
        .counts
        .iter()
        .zip(answer.scales())
        .map(|(&(kernel, due), scale)| {
            let error = (counts[kernel] - due) / scale;
            let is_miss = answer.kind == Kind::Speculative && due > 0.0;
            let mark = match error.abs() {
                size if size <= answer.kind.tolerance() => Mark::Right,
                size if size <= APPROXIMATE || is_miss && APPROXIMATE_MISSES.contains(&error) => {
                    Mark::Approximate
                }
                _ => Mark::Wrong,
            };
            (mark, error.abs(), kernel, due)
        });
    let worst = judged.max_by(|a, b| (a.0 as u8).cmp(&(b.0 as u8)).then(a.1.total_cmp(&b.1)));
    let (mark, error, kernel, due) = worst.expect("an answer has a kernel");
    let [counted, due] =
        [counts[kernel], due].map(|it| (it * kernels[kernel].size() * 100.0).round() / 100.0 + 0.0);
    let detail = format!("counts {counted} for {due} in `{}`", kernels[kernel].name);
    verdict(
        mark,
        Some(error),
        if mark == Mark::Right {
            String::new()
        } else {
            detail
        },
    )
}

pub(super) const NO_ANSWER: &str = "no kernel has a known count of it";
