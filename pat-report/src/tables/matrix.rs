//! Who sent how much to whom.

use anyhow::Result;

use crate::query::View;
use crate::request::Request;
use crate::table::{Column, Row, Style, Table};
use crate::words;

pub(super) fn table(request: &Request) -> Result<Table> {
    let (view, experiment) = (View::new(&request.settings)?, request.experiment()?);
    let columns = vec![
        Column::new("sent_bytes", "Sent Msg\nBytes", Style::Decimals(0)),
        Column::new("sent_msgs", "Sent Msg\nCount", Style::Decimals(0)),
        Column::data("from"),
        Column::data("to"),
    ];
    let mut table = Table::new(
        "mpi_matrix",
        "Bytes Sent between PEs, Point to Point",
        "Sender / Receiver",
        columns,
    );
    if let Some(reason) = experiment.why_no_messages() {
        table.notes.push(reason.into());
        return Ok(table);
    }
    let mut unknown = Vec::new();
    for rank in experiment
        .ranks
        .iter()
        .filter(|rank| view.filter.keeps_rank(rank.number))
    {
        unknown.extend((!rank.counts_messages()).then_some(rank.number));
        table
            .rows
            .extend(rank.sent().into_iter().flatten().map(|to| {
                Row {
                    path: vec![format!("pe.{}", rank.number), format!("pe.{}", to.rank)],
                    cells: [to.bytes, to.messages, rank.number.into(), to.rank.into()]
                        .map(Into::into)
                        .into(),
                    ..Row::default()
                }
            }));
    }
    if !unknown.is_empty() {
        table
            .notes
            .push(format!("What {} sent is not known.", words::pes(unknown)));
    } else if table.rows.is_empty() {
        table
            .notes
            .push("No messages were sent point to point.".into());
    }
    Ok(table)
}
