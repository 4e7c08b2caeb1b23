//! Makes a report and writes it, for each kind of format.

use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use pat_analysis::header;
use pat_analysis::request::Request;
use pat_analysis::tables::{self, Choice};
use pat_base::diagnostics::print_message;
use pat_base::usage;
use pat_files::output::Destination;
use pat_table::text::{self, Page};
use pat_table::{csv, json};
use pat_trace::export::{chrome, otf2};
use pat_trace::{NO_TRACE, Trace};

use super::format::TablesFormat;

/// The exit status when a table finds what it was told to fail on.
const CHECK_FAILED: u8 = 3;

/// What to write, and where.
pub(super) struct Report<'a> {
    pub(super) request: Request,
    pub(super) choices: Vec<Choice>,
    pub(super) caption: Option<String>,
    /// `-o`.
    pub(super) path: Option<&'a Path>,
}

impl Report<'_> {
    pub(super) fn write_tables(self, format: TablesFormat) -> Result<ExitCode> {
        let destination = self.destination()?;
        // Freeing the ranks one by one would add a twentieth to the time of a large report.
        let request = &*ManuallyDrop::new(self.request);
        let page = Page::new(&request.settings, terminal_width(&destination))?;
        if matches!(format, TablesFormat::Text) && self.choices.is_empty() && !request.is_custom() {
            let overview = tables::make_overview(request)?;
            let header = request.loaded().map(|experiment| text::Header {
                lines: header::first_screen(experiment),
                notes: &experiment.notes,
            });
            destination.write(|out| overview.write(self.caption.as_deref(), header, &page, out))?;
            return Ok(ExitCode::SUCCESS);
        }
        let tables = match format {
            TablesFormat::Text | TablesFormat::Csv | TablesFormat::Json => {
                tables::make_report(self.choices, request)?
            }
            TablesFormat::Single(format) => {
                tables::make_for_format(format, &self.choices, request)?
            }
        };
        let experiment = request.loaded();
        let holds_notes = matches!(format, TablesFormat::Text | TablesFormat::Json);
        if !holds_notes {
            print_notes(experiment.iter().flat_map(|experiment| &experiment.notes));
            print_notes(tables.iter().flat_map(|table| &table.notes));
        }
        destination.write(|out| match format {
            TablesFormat::Text => {
                let header = experiment.map(|experiment| text::Header {
                    lines: header::lines(experiment),
                    notes: &experiment.notes,
                });
                text::write(self.caption.as_deref(), header, &tables, &page, out)
            }
            TablesFormat::Csv => csv::write(&tables, out),
            TablesFormat::Json => json::write(experiment.map(header::json), &tables, out),
            TablesFormat::Single(format) => (format.write)(request, &tables, out),
        })?;
        let failures = Vec::from_iter(tables.iter().flat_map(|table| &table.failure));
        if failures.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        print_notes(failures);
        Ok(CHECK_FAILED.into())
    }

    pub(super) fn write_viewer(self) -> Result<()> {
        let destination = self.destination()?;
        if self.request.inputs.is_empty() || terminal_width(&destination).is_some() {
            return Err(usage::error(
                "give a file and an experiment, as in `pat_report -f html -o report.html a.out+12345`",
            ));
        }
        let document = pat_viewer::document(self.request, self.choices, self.caption)?;
        destination.write(|out| pat_viewer::html::write(&document, out))
    }

    pub(super) fn write_chrome(self) -> Result<()> {
        self.check_for_events()?;
        let destination = Destination::new(self.path)?;
        let trace = Trace::open(self.request.experiment()?).context(NO_TRACE)?;
        let mut notes = Vec::new();
        destination.write(|out| {
            notes = chrome::write(&trace, out)?;
            Ok(())
        })?;
        print_notes(trace.experiment.notes.iter().chain(&notes));
        Ok(())
    }

    pub(super) fn write_otf2(self) -> Result<()> {
        self.check_for_events()?;
        let folder = self.path.ok_or_else(no_place_or_experiment)?;
        otf2::ensure_free(folder)?;
        let trace = Trace::open(self.request.experiment()?).context(NO_TRACE)?;
        let notes = otf2::write(&trace, folder)?;
        print_notes(trace.experiment.notes.iter().chain(&notes));
        Ok(())
    }

    /// Where tables go. It has passed the checks of the chosen ones.
    fn destination(&self) -> Result<Destination> {
        let destination = Destination::new(self.path)?;
        tables::check(&self.choices, &self.request, &destination)?;
        Ok(destination)
    }

    fn check_for_events(&self) -> Result<()> {
        if !self.choices.is_empty() || self.request.is_custom() {
            return Err(usage::error(
                "this format holds events, and takes no -O, -d or -b",
            ));
        }
        if self.request.inputs.is_empty() {
            return Err(no_place_or_experiment());
        }
        Ok(())
    }
}

fn no_place_or_experiment() -> anyhow::Error {
    usage::error("give a place and an experiment, as in `pat_report -f otf2 -o trace a.out+12345`")
}

/// A launcher may give its processes a terminal, wherever their output really goes.
pub(super) fn terminal_width(destination: &Destination) -> Option<usize> {
    destination
        .terminal_width()
        .filter(|_| pat_parallel::size() == 1)
}

fn print_notes<'a>(notes: impl IntoIterator<Item = &'a String>) {
    for note in notes {
        print_message("pat_report", note);
    }
}
