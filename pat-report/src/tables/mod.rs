//! The tables that `-O` names.

pub(crate) mod activity;
mod critical_path;
pub(crate) mod diff;
mod efficiency;
mod environment;
mod io;
pub(crate) mod matrix;
pub(crate) mod model;
mod observations;
pub(crate) mod roofline;
pub(crate) mod scaling;
mod several;
mod sockets;
mod standard;
mod stuck;
mod threads;
mod wait_states;

use anyhow::Result;

use crate::crew::{Handler, handler};
use crate::engine::Ask;
use crate::rank_order;
use crate::request::Request;
use crate::table::Table;
use crate::usage;
pub(crate) use standard::{CUSTOM, Standard};

pub(crate) fn handlers() -> [Handler; 2] {
    [
        handler::<Ask<efficiency::MpiTimes>>(),
        handler::<Ask<stuck::OpenPaths>>(),
    ]
}

/// A table with code of its own: its name, what `-O help` says of it, and the code.
type Analysis = (&'static str, &'static str, fn(&Request) -> Result<Table>);

const ANALYSES: &[Analysis] = &[
    ("observations", "What to fix first", observations::table),
    (
        "efficiency",
        "The POP factors of parallel efficiency",
        efficiency::table,
    ),
    (
        "wait_states",
        "Who waited where, and for whose code; from a full trace",
        wait_states::table,
    ),
    (
        "critical_path",
        "The functions that set the run time; from a full trace",
        critical_path::table,
    ),
    (
        "activity",
        "User code, MPI, waits and I/O over time; from a full trace",
        activity::table,
    ),
    (
        "stuck",
        "Where the PEs of a running or killed job were, and whom they waited for",
        stuck::table,
    ),
    (
        "environment",
        "Command, hosts, binding and settings",
        environment::table,
    ),
    (
        "sockets",
        "Counters of whole sockets: memory traffic, energy, L3",
        sockets::table,
    ),
    (
        "threads",
        "Idle threads, and imbalance across threads and PEs",
        threads::table,
    ),
    ("io", "Time, bytes and rate by file", io::by_file),
    ("io_pe", "Time, bytes and rate by PE", io::by_rank),
    (
        "read_stats",
        "File input, over the PEs that read",
        io::reads,
    ),
    (
        "write_stats",
        "File output, over the PEs that write",
        io::writes,
    ),
    (
        "diff",
        "The change from A to B, or from A1 A2 ... vs B1 B2 ...",
        diff::table,
    ),
    (
        "scaling",
        "Speed-up and efficiency over runs of several sizes",
        scaling::table,
    ),
    (
        "roofline",
        "Each region's rate against the machine's peaks",
        roofline::table,
    ),
    (
        "model",
        "Models of time in work, ranks and parameters, and by BSP",
        model::table,
    ),
    (
        "mpi_matrix",
        "Bytes sent between PEs, point to point",
        matrix::table,
    ),
    (
        "mpi_sm_rank_order",
        "A rank order with the least traffic between nodes",
        rank_order::by_traffic,
    ),
    (
        "mpi_rank_order",
        "A rank order with even load per node",
        rank_order::by_load,
    ),
    (
        "mpi_hybrid_rank_order",
        "A rank order that evens the load and keeps most of the locality",
        rank_order::by_both,
    ),
];

/// CrayPat's other names for tables.
const SYNONYMS: [(&str, &str); 10] = [
    ("ca", "callers"),
    ("ct", "calltree"),
    ("ca+src", "callers+src"),
    ("ct+src", "calltree+src"),
    ("lb", "load_balance"),
    ("lb_program", "load_balance_program"),
    ("lb_group", "load_balance_group"),
    ("lb_function", "load_balance_function"),
    ("mpi", "mpi_callers"),
    ("env", "environment"),
];

#[derive(Clone, Copy)]
pub(crate) enum Recipe {
    Standard(&'static Standard),
    Analysis(&'static Analysis),
}

/// A table as it was asked for.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub(crate) name: &'static str,
    pub(crate) recipe: Recipe,
}

impl Choice {
    /// Every table, under its main name.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let standard = standard::TABLES.iter().map(Self::from);
        standard.chain(ANALYSES.iter().map(|it| Self {
            name: it.0,
            recipe: Recipe::Analysis(it),
        }))
    }

    pub(crate) fn find(word: &str) -> Result<Self> {
        let synonyms = SYNONYMS.iter().filter_map(|&(name, main)| {
            Some(Self {
                name,
                ..Self::all().find(|it| it.name == main)?
            })
        });
        let known: Vec<Self> = Self::all().chain(synonyms).collect();
        let found = known
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(&word.replace('-', "_")));
        found.copied().ok_or_else(|| {
            usage::unknown(
                "table",
                word,
                known.iter().map(|it| it.name),
                "`-O help` lists them.",
            )
        })
    }

    /// The tables of a list of names. A name may bring a second table along.
    pub(crate) fn parse(list: &str) -> Result<Vec<Self>> {
        let mut choices: Vec<Self> = Vec::new();
        for word in usage::items(list) {
            let choice = Self::find(word)?;
            let companion = match choice.recipe {
                Recipe::Standard(table) => table.companion.map(Self::find).transpose()?,
                Recipe::Analysis(_) => None,
            };
            for choice in [choice].into_iter().chain(companion) {
                if !choices.iter().any(|it| it.name == choice.name) {
                    choices.push(choice);
                }
            }
        }
        Ok(choices)
    }

    /// The tables of a report without `-O`: those that the experiment has data for.
    pub(crate) fn defaults(request: &Request) -> Result<Vec<Self>> {
        let experiment = request.experiment()?;
        let has_messages = experiment.why_no_messages().is_none();
        let tables = [
            ("profile", true),
            ("samp_profile+src", experiment.paths.has_sampled_lines()),
            (
                "profile+hwpc",
                request
                    .runs()?
                    .iter()
                    .any(|run| run.why_no_counters().is_none()),
            ),
            (
                "sockets",
                request.runs()?.iter().any(|run| run.has_socket_counters()),
            ),
            ("threads", threads::has_any(experiment)),
            ("load_balance_m", has_messages && experiment.ranks.len() > 1),
            ("mpi_callers", has_messages),
            ("io", experiment.ranks.iter().any(|it| it.files.is_some())),
            ("stuck", stuck::has_any(experiment)),
            ("program_time", true),
            ("observations", true),
        ];
        tables
            .into_iter()
            .filter(|(_, wanted)| *wanted)
            .map(|(name, _)| Self::find(name))
            .collect()
    }

    pub(crate) fn main_name(&self) -> &'static str {
        match self.recipe {
            Recipe::Standard(table) => table.name,
            Recipe::Analysis((name, ..)) => name,
        }
    }

    pub(crate) fn synonyms(&self) -> impl Iterator<Item = &'static str> {
        SYNONYMS
            .iter()
            .filter(|(_, main)| *main == self.name)
            .map(|(name, _)| *name)
    }

    pub(crate) fn make(&self, request: &Request) -> Result<Table> {
        let mut table = match self.recipe {
            Recipe::Standard(table) => table.make(request)?,
            Recipe::Analysis((.., make)) => make(request)?,
        };
        roofline::add_machine_figures(&mut table, request)?;
        Ok(Table {
            name: self.name.into(),
            ..table
        })
    }
}

impl From<&'static Standard> for Choice {
    fn from(table: &'static Standard) -> Self {
        Self {
            name: table.name,
            recipe: Recipe::Standard(table),
        }
    }
}
