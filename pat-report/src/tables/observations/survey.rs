//! The figures that several checks need.

use anyhow::Result;

use super::{LEAST_SECONDS, LEAST_SHARE};
use crate::engine::{Figures, Part, Selection, Stat};
use crate::experiment::{CallKind, Experiment, Group, OUTSIDE_REGIONS};
use crate::query::{Quantity, View};
use crate::words::quoted;

pub(super) struct Survey<'a> {
    pub(super) experiment: &'a Experiment,
    pub(super) all: Selection<'a>,
    /// The slowest rank's, without `MPI_Init` and `MPI_Finalize`, which a user cannot shorten.
    pub(super) run_time: f64,
    /// The user's regions, and the time outside them; longest first.
    pub(super) regions: Vec<Function<'a>>,
    /// The INPUT of the commands to run next.
    input: String,
}

pub(super) struct Function<'a> {
    pub(super) name: String,
    pub(super) selection: Selection<'a>,
    pub(super) figures: Figures,
}

impl Function<'_> {
    pub(super) fn time(&self) -> &Stat {
        self.figures.of(Quantity::Time)
    }

    /// Its name within a sentence.
    pub(super) fn phrase(&self) -> &str {
        if self.name == OUTSIDE_REGIONS {
            "the code outside regions"
        } else {
            &self.name
        }
    }
}

/// Longest first.
pub(super) fn functions<'a>(selection: &Selection<'a>) -> Vec<Function<'a>> {
    let parts = selection.functions().into_iter();
    let function = |Part {
                        label, selection, ..
                    }| Function {
        name: label.into(),
        figures: selection.figures(),
        selection,
    };
    let mut functions: Vec<_> = parts.map(function).collect();
    functions.sort_by(|a, b| b.time().sum.total_cmp(&a.time().sum));
    functions
}

impl<'a> Survey<'a> {
    pub(super) fn new(experiment: &'a Experiment, view: &'a View, input: String) -> Result<Self> {
        let all = Selection::all(experiment, view)?;
        let paths = &experiment.paths;
        let running =
            all.with_paths_where(|path| paths.call_kind(path) != Some(CallKind::StartOrEnd));
        let regions = functions(&all.with_paths_where(|path| paths.group(path) == Group::User));
        Ok(Self {
            experiment,
            run_time: running.figures().of(Quantity::Time).max,
            regions,
            all,
            input,
        })
    }

    pub(super) fn matters(&self, seconds: f64) -> bool {
        seconds >= (LEAST_SHARE * self.run_time).max(LEAST_SECONDS)
    }

    /// The MPI calls of these kinds.
    pub(super) fn calls(&self, kinds: &[CallKind]) -> Selection<'a> {
        self.all.with_paths_where(|path| {
            self.experiment
                .paths
                .call_kind(path)
                .is_some_and(|kind| kinds.contains(&kind))
        })
    }

    pub(super) fn user_code(&self) -> Selection<'a> {
        self.all
            .with_paths_where(|path| self.experiment.paths.group(path) == Group::User)
    }

    /// A `pat_report` command for the same run.
    pub(super) fn command(&self, options: &str) -> String {
        format!("pat_report {options} {}", self.input)
    }

    /// As `command`, for the rows of one function.
    pub(super) fn command_for(&self, options: &str, function: &str) -> String {
        // A comma would split the pattern, and `?` matches it too.
        let pattern = function.replace(|it: char| ",[]".contains(it) || it.is_control(), "?");
        self.command(&format!(
            "{options} -s {}",
            quoted(&format!("filter_name={pattern}"))
        ))
    }
}
