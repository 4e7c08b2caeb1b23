//! Measuring that changes what it measures.

use super::Finding;
use super::survey::{self, Survey};
use crate::query::Quantity;
use crate::words::{duration, grouped};

pub(super) fn distortion(survey: &Survey<'_>, _: &[Finding]) -> Vec<Finding> {
    let ranks = &survey.all.ranks;
    let seconds = ranks
        .iter()
        .map(|rank| rank.greatest_overhead())
        .sum::<f64>()
        / ranks.len() as f64;
    if !survey.matters(seconds) {
        return Vec::new();
    }
    let calls = |function: &survey::Function<'_>| function.figures.of(Quantity::Calls).mean();
    let busiest = survey::functions(&survey.all)
        .into_iter()
        .max_by(|a, b| calls(a).total_cmp(&calls(b)));
    let finding = busiest.map(|function| Finding {
        kind: "overhead",
        title: "Measuring distorts the run".into(),
        seconds,
        evidence: format!(
            "The recorder took about {} on each PE, most of all for {} calls of {}. The tables subtract it, but only as an estimate.",
            duration(seconds), grouped(calls(&function), 0), function.name
        ),
        advice: match survey.experiment.counter_sets.iter().any(|set| set.setup.words > 0) {
            true => "Move the region to the loop around it, or time the run without PAT_RT_HWPC, since counters are slow to read.",
            false => "Move the region to the loop around it.",
        }
        .into(),
        command: survey.command("-O overhead"),
        region: Some(function.name),
        ..Finding::default()
    });
    finding.into_iter().collect()
}
