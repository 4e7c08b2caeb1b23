//! What the ranks were doing, from moment to moment.

use anyhow::Result;

use crate::experiment::Group;
use crate::query::View;
use crate::request::Request;
use crate::settings::Key;
use crate::table::{Column, Style, Table, Value};
use crate::trace::{LaneNode, NO_TRACE, Trace, Visitor, Wait, Window, seconds};
use crate::usage;

pub(crate) const KEYS: &[Key] = &[(
    "bins",
    "N",
    "into how many intervals `-O activity` cuts the time; 20 by default",
)];

const MOST_BINS: u64 = 100_000;
const KINDS: [(&str, &str); 5] = [
    ("user", "User"),
    ("mpi", "MPI"),
    ("sync", "Sync"),
    ("io", "I/O"),
    ("other", "Other"),
];
const SYNC: usize = 2;

fn kind_of(node: LaneNode) -> usize {
    match node.group {
        Group::User => 0,
        Group::Mpi => 1,
        Group::MpiSync => SYNC,
        _ => 4,
    }
}

struct Bins<'a> {
    trace: &'a Trace<'a>,
    counts_lane: Vec<bool>,
    window: Window,
    width: u64,
    /// Nanoseconds by bin and kind.
    sums: Vec<[u64; KINDS.len()]>,
}

impl Bins<'_> {
    #[inline(always)]
    fn add(&mut self, lane: usize, kind: usize, from: u64, to: u64) {
        let (mut from, to) = (from.max(self.window.from), to.min(self.window.to));
        while from < to && self.counts_lane[lane] {
            let bin = (from - self.window.from) / self.width;
            let end = to.min(self.window.from + (bin + 1) * self.width);
            self.sums[bin as usize][kind] += end - from;
            from = end;
        }
    }
}

impl Visitor for Bins<'_> {
    type Mark = ();

    fn mark(&mut self, _: usize, _: u64) {}

    #[inline(always)]
    fn stretch(&mut self, lane: usize, node: u32, from: u64, to: u64) {
        self.add(
            lane,
            kind_of(self.trace.lanes[lane].nodes[node as usize]),
            from,
            to,
        );
    }

    fn wait(&mut self, wait: &Wait<'_, ()>) {
        self.add(wait.lane, SYNC, wait.from, wait.cause.time);
    }
}

pub(super) fn table(request: &Request) -> Result<Table> {
    let shares = KINDS.map(|(key, heading)| Column::new(key, heading, Style::Fraction));
    let mut columns = Vec::from(shares);
    columns.extend([
        Column::new("pes", "PEs", Style::COUNT),
        Column::data("from"),
        Column::data("to"),
    ]);
    let mut table = Table::new("activity", "Activity over Time", "Seconds", columns);
    let count = request
        .settings
        .parsed("bins", "a whole number")?
        .unwrap_or(20);
    if !(1..=MOST_BINS).contains(&count) {
        return Err(usage::error(format!(
            "`-s bins` takes 1 to {MOST_BINS}, not {count}"
        )));
    }
    let view = View::new(&request.settings)?;
    let Some(trace) = Trace::open(request.experiment()?) else {
        table.notes.push(NO_TRACE.into());
        return Ok(table);
    };
    let window = Window {
        to: trace.window.to.min(trace.end),
        ..trace.window
    };
    let lanes = trace.lanes.iter();
    let mut bins = Bins {
        trace: &trace,
        counts_lane: lanes
            .map(|it| it.thread == 0 && view.filter.keeps_rank(it.rank.number))
            .collect(),
        window,
        width: (window.to - window.from).div_ceil(count).max(1),
        sums: vec![Default::default(); count as usize],
    };
    let outcome = trace.replay(&mut bins);
    let decimals = (2.0 - seconds(bins.width).log10().floor()).clamp(0.0, 9.0) as usize;
    for (from, sums) in (window.from..window.to)
        .step_by(bins.width as usize)
        .zip(&bins.sums)
    {
        let (to, whole) = (
            window.to.min(from + bins.width),
            sums.iter().sum::<u64>() as f64,
        );
        let shares = sums.map(|nanos| nanos as f64 / whole).into_iter();
        let cells = shares.chain([whole / (to - from) as f64, seconds(from), seconds(to)]);
        let label = format!("{:.decimals$} to {:.decimals$}", seconds(from), seconds(to));
        table.push(label, cells.map(Value::from).collect());
    }
    table.notes.push(
        "Shares are of the main threads of the PEs that had events at the time. Sync is the wait for \
         other PEs or threads, in whatever call; MPI is the rest of the time in MPI."
            .into(),
    );
    table
        .notes
        .extend(trace.notes().into_iter().chain(outcome.notes()));
    Ok(table)
}
