//! The POP factors of parallel efficiency.

use anyhow::Result;

use crate::engine::Stat;
use crate::experiment::{CallKind, Experiment, MpiUse, NO_MPI, Rank};
use crate::request::Request;
use crate::table::{Column, Row, Style, Table};

pub(super) fn table(request: &Request) -> Result<Table> {
    let experiment = request.experiment()?;
    let columns = vec![
        Column::new("parallel", "Parallel\nEfficiency", Style::Fraction),
        Column::new("load_balance", "Load\nBalance", Style::Fraction),
        Column::new("communication", "Comm.\nEfficiency", Style::Fraction),
        Column::new("time", "Time", Style::SECONDS),
        Column::new("mean_useful_time", "Mean\nUseful", Style::SECONDS),
        Column::new("max_useful_time", "Max.\nUseful", Style::SECONDS),
    ];
    let mut table = Table::new("efficiency", "Parallel Efficiency (POP)", "", columns);
    let ranks = || {
        experiment
            .ranks
            .iter()
            .filter_map(|rank| Some((rank, rank.mpi.as_ref()?)))
    };
    let Some(time) = ranks().map(|(_, mpi)| mpi.span).reduce(f64::max) else {
        table.notes.push(NO_MPI.into());
        return Ok(table);
    };
    let useful: Stat = ranks()
        .map(|(rank, mpi)| useful_time(experiment, rank, mpi))
        .collect();
    let (mean, max) = (useful.mean(), useful.max);
    let cells = [mean / time, mean / max, max / time, time, mean, max]
        .map(Into::into)
        .into();
    table.rows.push(Row {
        cells,
        ..Row::default()
    });
    table.notes.push(
        "Time runs from the end of MPI_Init to the start of MPI_Finalize. A PE's useful time is what it spent \
         outside MPI in that span. Load balance = mean / max. useful time; communication = max. useful time / \
         Time; parallel = their product."
            .into(),
    );
    if ranks().any(|(_, mpi)| !mpi.finalized) {
        table
            .notes
            .push("Where MPI_Finalize was not reached, Time runs to the last snapshot.".into());
    }
    if useful.count < experiment.size as usize {
        table.notes.push(format!(
            "Only {} of the {} PEs have MPI figures.",
            useful.count, experiment.size
        ));
    }
    Ok(table)
}

/// Of the thread that initialized MPI, which need not be the process's first.
fn useful_time(experiment: &Experiment, rank: &Rank, mpi: &MpiUse) -> f64 {
    let calls = |number: usize| {
        let thread = &rank.threads[number];
        let nodes = thread
            .shape
            .paths()
            .filter_map(|(path, node)| Some((experiment.paths.call_kind(path)?, node)));
        nodes.map(|(kind, node)| (kind, thread.ticks(node) * rank.seconds_per_tick))
    };
    let starter = (0..rank.threads.len())
        .find(|&number| calls(number).any(|(kind, _)| kind == CallKind::StartOrEnd));
    let within = calls(starter.unwrap_or(0)).filter(|(kind, _)| *kind != CallKind::StartOrEnd);
    (mpi.span - within.map(|(_, seconds)| seconds).sum::<f64>()).max(0.0)
}
