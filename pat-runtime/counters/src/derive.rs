//! Turns summed counter words into the lines of a counter block.

use exmex::{Express, FlatEx};
use pat_format::counters::{CounterSetup, Event};

/// What one row of a report measured. All figures are sums over ranks, after overhead subtraction.
#[derive(Clone, Copy, Debug)]
pub struct Sums<'a> {
    /// The counter words.
    pub words: &'a [f64],
    /// The time of the threads whose words these are, added up.
    pub seconds: f64,
    /// The wall-clock time, in which threads that ran side by side count once.
    pub wall_seconds: f64,
    /// The number of calls.
    pub calls: f64,
    /// How many ranks the sums are over.
    pub ranks: usize,
}

/// The counter figures of one row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The counts, as means per rank.
    pub events: Vec<Line>,
    /// The derived metrics, from the summed counts.
    pub metrics: Vec<Line>,
}

/// One figure.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The label, and the key in JSON; no two lines of a list share one.
    pub name: String,
    /// A finite figure, or a few words on why it is missing.
    pub value: Result<f64, String>,
    /// The unit to print after the value; may be empty.
    pub unit: String,
    /// The decimals to print.
    pub decimals: u8,
    /// For events, the count per second of user time.
    pub rate: Option<f64>,
    /// Set only if the value is an estimate from multiplexed counters: the share of the time, from
    /// 0 to 1, in which they counted.
    pub coverage: Option<f64>,
    /// A caveat to print with the value, such as that the event counts loads only on this CPU.
    pub note: Option<String>,
}

/// Evaluates the formulas of one setup for any number of rows.
pub struct Evaluator {
    setup: CounterSetup,
    formulas: Vec<Result<FlatEx<f64>, String>>,
}

impl Evaluator {
    /// Parses the formulas. One that does not parse gives missing values.
    pub fn new(setup: &CounterSetup) -> Self {
        let formulas = setup
            .metrics
            .iter()
            .map(|metric| exmex::parse(&metric.formula).map_err(|error| error.to_string()));
        Self {
            formulas: formulas.collect(),
            setup: setup.clone(),
        }
    }

    /// The block of one row.
    pub fn evaluate(&self, sums: &Sums) -> Block {
        let events: Vec<Line> = self
            .setup
            .events
            .iter()
            .map(|event| count(event, sums))
            .collect();
        let metrics = self
            .setup
            .metrics
            .iter()
            .zip(&self.formulas)
            .map(|(metric, formula)| {
                let input = |name: &String| {
                    events
                        .iter()
                        .find(|line| line.name == *name)
                        .ok_or(format!("needs {name}"))?
                        .value
                        .clone()
                };
                let value = formula.as_ref().map_err(String::clone).and_then(|formula| {
                    let inputs = formula
                        .var_names()
                        .iter()
                        .map(input)
                        .collect::<Result<Vec<_>, _>>()?;
                    formula
                        .eval(&inputs)
                        .ok()
                        .filter(|value| value.is_finite())
                        .ok_or("divides by zero".into())
                });
                Line {
                    name: metric.name.clone(),
                    value,
                    unit: metric.unit.clone(),
                    decimals: metric.decimals,
                    rate: None,
                    coverage: None,
                    note: None,
                }
            });
        Block {
            metrics: metrics.collect(),
            events,
        }
    }
}

fn count(event: &Event, sums: &Sums) -> Line {
    let word = |place: u32| sums.words.get(place as usize).copied().unwrap_or(0.0);
    let total: f64 = event
        .terms
        .iter()
        .map(|term| term.weight * word(term.count))
        .sum();
    let value = event
        .missing
        .clone()
        .map_or(Ok(total / sums.ranks as f64), Err);
    let rate = (value.is_ok() && sums.seconds > 0.0).then(|| total / sums.seconds);
    Line {
        name: event.name.clone(),
        value,
        unit: event.unit.clone(),
        decimals: 0,
        rate,
        coverage: None,
        note: None,
    }
}
