//! What `-d`, `-b` and `-s` ask of the table engine.

mod filter;
mod level;
mod measure;

use anyhow::Result;

pub(crate) use filter::Filter;
pub(crate) use level::{Dimension, LEVELS, Level, Pick};
pub(crate) use measure::{Formula, MEASURES, Measure, Quantity, SIZE_LABELS, Shown};

use serde::{Deserialize, Serialize};

use crate::settings::{Key, Settings};
use crate::usage;

pub(crate) const KEYS: &[Key] = &[
    (
        "pe",
        "ALL|HIDE|[mmm]|[max,min]|[max10]|0-3,8",
        "the ranks that get rows",
    ),
    ("th", "as pe", "the threads that get rows"),
    ("ni", "as pe", "the nodes that get rows"),
    (
        "aggr_pe",
        "mean|sum|min|max",
        "how ranks are combined; mean by default",
    ),
    (
        "aggr_th",
        "main|mean|sum|min|max",
        "how the times of a rank's threads are combined",
    ),
    (
        "sort",
        "COLUMN|name",
        "the order of rows; by default the first column, largest first",
    ),
    (
        "sort_by_pe",
        "yes|no",
        "list ranks, nodes and threads by number",
    ),
    (
        "percent",
        "a|r",
        "percentages of Total (a), or of the parent row (r)",
    ),
    (
        "overhead",
        "exclude|include",
        "include leaves the recorder's own cost in the figures",
    ),
    ("source", "yes|no", "add file and line to callers"),
    (
        "filter_input",
        "0-3,8|pe<4|pe%2==0",
        "use only these ranks; join conditions with &&",
    ),
    (
        "filter_name",
        "PATTERN,...",
        "use only the functions that match; * and ? are wildcards",
    ),
    (
        "exclude_name",
        "PATTERN,...",
        "leave out the functions that match",
    ),
];

/// How several values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Aggregate {
    Mean,
    Sum,
    Min,
    Max,
}

impl Aggregate {
    const WORDS: [(&str, Self); 5] = [
        ("mean", Self::Mean),
        ("avg", Self::Mean),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
    ];

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Mean => "means",
            Self::Sum => "sums",
            Self::Min => "minima",
            Self::Max => "maxima",
        }
    }
}

/// How the times of a rank's threads become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Threads {
    /// The busiest thread for a function, and the main thread for groups and Total.
    Busiest,
    Main,
    All(Aggregate),
}

/// What decides a row's figures, whichever table it is in.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub(crate) ranks: Aggregate,
    pub(crate) threads: Threads,
    pub(crate) subtracts_overhead: bool,
    pub(crate) filter: Filter,
}

impl Default for View {
    fn default() -> Self {
        Self {
            ranks: Aggregate::Mean,
            threads: Threads::Busiest,
            subtracts_overhead: true,
            filter: Filter::default(),
        }
    }
}

impl View {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let mut threads = vec![("main", Threads::Main), ("select0", Threads::Main)];
        threads.extend(Aggregate::WORDS.map(|(word, how)| (word, Threads::All(how))));
        let overhead = settings.choice("overhead", &[("exclude", true), ("include", false)])?;
        let default = Self::default();
        Ok(Self {
            ranks: settings
                .choice("aggr_pe", &Aggregate::WORDS)?
                .unwrap_or(default.ranks),
            threads: settings
                .choice("aggr_th", &threads)?
                .unwrap_or(default.threads),
            subtracts_overhead: overhead.unwrap_or(default.subtracts_overhead),
            filter: Filter::new(settings)?,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// Largest first.
    By(&'static Measure),
    Name,
}

pub(crate) struct Query {
    /// Never empty.
    pub(crate) columns: Vec<Shown>,
    pub(crate) levels: Vec<Level>,
    pub(crate) view: View,
    pub(crate) order: Order,
    pub(crate) sorts_by_number: bool,
    pub(crate) percent_of_parent: bool,
    pub(crate) with_source: bool,
    /// Without Total, the top row is 100%.
    pub(crate) has_total: bool,
}

impl Query {
    pub(crate) fn parse(columns: &str, levels: &str, settings: &Settings) -> Result<Self> {
        let columns = measure::parse(columns)?;
        let first = columns
            .first()
            .ok_or_else(|| usage::error("`-d` needs a column; `-d help` lists them"))?;
        let order = match settings.text("sort") {
            None => Order::By(first.measure),
            Some(word) if word.eq_ignore_ascii_case("name") => Order::Name,
            Some(word) => Order::By(measure::find(word)?),
        };
        let percent = [
            ("a", false),
            ("absolute", false),
            ("r", true),
            ("relative", true),
        ];
        Ok(Self {
            columns,
            levels: level::parse(levels, settings)?,
            view: View::new(settings)?,
            order,
            sorts_by_number: settings.flag("sort_by_pe")?,
            percent_of_parent: settings.choice("percent", &percent)?.unwrap_or(false),
            with_source: settings.flag("source")?,
            has_total: true,
        })
    }

    /// Adds columns that text leaves out, unless the query has them.
    pub(crate) fn add_data(&mut self, columns: &str) -> Result<()> {
        for column in measure::parse(columns)? {
            if !self
                .columns
                .iter()
                .any(|it| it.measure.code == column.measure.code)
            {
                self.columns.push(Shown {
                    in_text: false,
                    ..column
                });
            }
        }
        Ok(())
    }

    /// Adds the columns of samples to a table of times.
    pub(crate) fn add_samples(&mut self) -> Result<()> {
        self.columns.extend(measure::parse("sa%")?);
        self.add_data("sa,imb_sa,imb_sa%")
    }

    /// Keeps only the thresholds that hide rows of zeros, as `Mc@` does.
    pub(crate) fn drop_thresholds(&mut self) {
        for column in &mut self.columns {
            column.threshold.take_if(|threshold| *threshold > 0.0);
        }
    }

    /// A function may send from several places, so a table of messages tells its lines apart.
    pub(crate) fn has_call_lines(&self) -> bool {
        self.with_source || self.columns[0].measure.formula.quantity().is_traffic()
    }

    pub(crate) fn shows(&self, dimension: Dimension) -> bool {
        self.levels
            .iter()
            .any(|level| level.dimension == dimension && level.pick != Pick::Hide)
    }
}
