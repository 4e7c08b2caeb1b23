//! Writes tables out. A renderer knows no analysis.

mod csv;
mod json;
pub(crate) mod mtx;
mod text;

use std::io::{self, Write};

pub(crate) use text::{Page, printable};

use crate::experiment::Experiment;
use crate::settings::Key;
use crate::table::Table;

pub(crate) const KEYS: &[Key] = &[
    (
        "show_data",
        "cols|rows|csv",
        "print tables in columns, as a block for each row, or with commas",
    ),
    (
        "width",
        "N",
        "the width of text; by default the terminal's; 0 shortens nothing",
    ),
];

/// Tables, and the experiment that they are about, if there is just one.
pub(crate) struct Report<'a> {
    pub(crate) experiment: Option<&'a Experiment>,
    pub(crate) tables: &'a [Table],
}

impl Report<'_> {
    pub(crate) fn write_text(&self, page: &Page, out: &mut dyn Write) -> io::Result<()> {
        text::write(self, page, out)
    }

    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        csv::write(self.tables, out)
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::write(self, out)
    }
}
