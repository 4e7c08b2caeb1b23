//! Models of time: in a region's work, in the parameters of runs, and by BSP.

mod bsp;
mod formula;
mod parameters;
mod runs;
mod scaling;
mod space;
mod work;

use anyhow::Result;

pub(crate) use bsp::is_asked as needs_no_input;
pub(crate) use scaling::measurements;

use crate::request::Request;
use crate::settings::{Key, Settings};
use crate::table::{Column, Row, Style, Table, Value};
use parameters::Wanted;
use runs::Runs;

pub(crate) const KEYS: &[Key] = &[
    (
        "predict",
        "P=256,1024,N=5000",
        "model: the ranks and parameters to predict the time for",
    ),
    (
        "formula",
        "FORMULA",
        "model: a law to fit, such as a*N^3/P+b; names that are no parameters are fitted",
    ),
    (
        "bsp_work",
        "FORMULA",
        "model: the operations of one rank, in P and the parameters",
    ),
    (
        "bsp_words",
        "FORMULA",
        "model: the 8-byte words that one rank sends",
    ),
    (
        "bsp_supersteps",
        "FORMULA",
        "model: the number of supersteps",
    ),
    (
        "bsp_gamma",
        "SECONDS",
        "model: the time of an operation; by default from the runs, or else the peak",
    ),
    (
        "bsp_g",
        "SECONDS",
        "model: the time of a word; by default from `pat_bench network`",
    ),
    (
        "bsp_l",
        "SECONDS",
        "model: the time of a superstep; by default from `pat_bench network`",
    ),
];

/// An option that did nothing would pass for one that found nothing.
pub(crate) fn check_settings(settings: &Settings, is_asked: bool) -> Result<()> {
    let idle = KEYS
        .iter()
        .find(|key| !is_asked && settings.text(key.0).is_some());
    idle.map_or(Ok(()), |key| {
        Err(crate::usage::error(format!(
            "`-s {}` needs `-O model`",
            key.0
        )))
    })
}

pub(super) fn table(request: &Request) -> Result<Table> {
    let settings = &request.settings;
    let (wanted, formula, bsp) = (
        Wanted::new(settings)?,
        formula::setting(settings, "formula")?,
        bsp::Program::new(settings)?,
    );
    let runs = Runs::load(request)?;
    let columns = vec![
        Column::new("formula", "Time in Seconds", Style::COUNT),
        Column::new("error", "Error", Style::Fraction),
        Column::new("verdict", "", Style::COUNT),
    ];
    let mut models = Models(Table::new(
        "model",
        "Performance Models",
        "Function / Model",
        columns,
    ));
    if !runs.all.is_empty() {
        let why_no_work = work::add(&mut models, &runs, request)?;
        let why_no_scaling = scaling::add(&mut models, &runs, &wanted, formula.as_ref(), request)?;
        // What is lacking matters if there is no other model, or if the user asked for this one.
        let has_nothing = models.0.rows.is_empty() && bsp.is_none();
        let wants_scaling = has_nothing
            || runs.all.len() > 1
            || formula.is_some()
            || !wanted.is_empty() && bsp.is_none();
        models.0.notes.extend(why_no_work.filter(|_| has_nothing));
        models
            .0
            .notes
            .extend(why_no_scaling.filter(|_| wants_scaling));
    }
    if let Some(bsp) = bsp {
        bsp.add(&mut models, &runs, &wanted, settings)?;
    }
    models.0.notes.extend(runs.notes);
    Ok(models.0)
}

/// The table with a row for each model. The figures behind them are its details.
struct Models(Table);

impl Models {
    fn add(
        &mut self,
        function: &[String],
        kind: &str,
        formula: String,
        error: Option<f64>,
        verdict: &str,
    ) {
        let verdict = if verdict.is_empty() {
            Value::Absent
        } else {
            verdict.into()
        };
        self.0.rows.push(row(
            function,
            kind,
            vec![
                formula.into(),
                error.map_or(Value::Absent, Value::from),
                verdict,
            ],
        ));
    }
}

/// A row below a function, or below Total.
fn row(function: &[String], label: &str, cells: Vec<Value>) -> Row {
    let total = function.is_empty().then_some("Total");
    let path = function
        .iter()
        .map(String::as_str)
        .chain(total)
        .chain([label]);
    Row {
        path: path.map(String::from).collect(),
        cells,
        ..Row::default()
    }
}
