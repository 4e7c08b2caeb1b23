//! What the user asked for, and the experiment that it is about.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::experiment::Experiment;
use crate::settings::Settings;
use crate::{load, words};

/// All that a table is made from.
#[derive(Default)]
pub struct Request {
    /// The INPUT arguments; never empty.
    pub inputs: Vec<PathBuf>,
    /// The `-s` arguments.
    pub settings: Settings,
    /// `-d`, which replaces a table's own columns.
    pub(crate) columns: Option<String>,
    /// `-b`, which replaces a table's own levels.
    pub(crate) levels: Option<String>,
    /// `-T`.
    pub(crate) all_rows: bool,
    /// `-v`.
    pub verbose: bool,
    /// Whether a table has used the setting `rank_order_file`.
    pub(crate) wrote_order: Cell<bool>,
    pub(crate) runs: OnceCell<Vec<Experiment>>,
}

impl Request {
    /// The run that the inputs hold. It is read on the first call, and then heads the report.
    pub fn experiment(&self) -> Result<&Experiment> {
        Ok(&self.runs()?[0])
    }

    /// The experiment, if a table has asked for it.
    pub(crate) fn loaded(&self) -> Option<&Experiment> {
        self.runs.get()?.first()
    }

    fn runs(&self) -> Result<&[Experiment]> {
        if let Some(runs) = self.runs.get() {
            return Ok(runs);
        }
        let runs = vec![self.newest(load::runs(&self.inputs)?)?];
        Ok(self.runs.get_or_init(|| runs))
    }

    fn newest(&self, mut runs: Vec<Experiment>) -> Result<Experiment> {
        let mut names: Vec<String> = runs.iter().rev().map(Experiment::describe).collect();
        if runs.len() > 1 && self.inputs.len() > 1 {
            bail!(
                "the inputs hold {} different runs: {}. Give one of them, compare them with `-O diff` \
                 or `-O scaling`, or join their counters with `-s merge=counters`",
                runs.len(),
                words::some_of(&names)
            );
        }
        let mut newest = runs.swap_remove(runs.len() - 1);
        names.remove(0);
        if !names.is_empty() {
            newest.notes.push(format!(
                "This is the newest run in {}. To read an older one, give its subdirectory: {}.",
                newest.source.display(),
                words::some_of(&names)
            ));
        }
        Ok(newest)
    }
}
