//! Writes tables out. A renderer knows no analysis.

mod csv;
mod extrap;
pub(crate) mod html;
pub(crate) mod json;
mod mtx;
mod stacks;
mod svg;
mod text;

use std::io::{self, Write};

pub(crate) use extrap::PARAMETER;
pub(crate) use text::{Page, printable};

use crate::experiment::Experiment;
use crate::output::Format;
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
    pub(crate) caption: Option<String>,
    pub(crate) experiment: Option<&'a Experiment>,
    pub(crate) tables: &'a [Table],
}

impl Report<'_> {
    pub(crate) fn write(&self, format: Format, page: &Page, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, page, out),
            Format::Csv => csv::write(self.tables, out),
            Format::Json => json::write(self, out),
            Format::Html | Format::Chrome | Format::Otf2 => unreachable!("these hold no tables"),
            Format::Mtx => self.experiment.map_or(Ok(()), |it| mtx::write(it, out)),
            Format::Svg => svg::write(self.tables, out),
            Format::Extrap => extrap::write(&self.tables[0], out),
            Format::Folded => stacks::write_folded(&self.tables[0], out),
            Format::Hatchet => stacks::write_hatchet(&self.tables[0], out),
        }
    }
}
