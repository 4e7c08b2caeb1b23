//! The `pat_report` command.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::AutoStream;
use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};

use crate::help;
use crate::render::{self, Page, Report, printable};
use crate::request::Request;
use crate::settings::Settings;
use crate::table::Table;
use crate::tables::{CUSTOM, Choice};
use crate::usage::{self, UsageError};

/// The exit status when a table finds what it was told to fail on.
const CHECK_FAILED: u8 = 3;

/// Reports on an experiment: where the time went, how evenly, and what to fix first.
#[derive(Parser)]
#[command(name = "pat_report", version, args_override_self = true)]
struct Arguments {
    /// The tables to print; `-O help` lists them
    #[arg(short = 'O', value_name = "TABLE,...", allow_hyphen_values = true)]
    tables: Vec<String>,
    /// The columns, each with an optional threshold, as in ti%@0.95,ti,tr; `-d help` lists them
    #[arg(short = 'd', value_name = "COLUMN,...", allow_hyphen_values = true)]
    columns: Option<String>,
    /// The levels, as in gr,fu,pe=HIDE; `-b help` lists them
    #[arg(short = 'b', value_name = "LEVEL,...", allow_hyphen_values = true)]
    levels: Option<String>,
    /// A setting, such as pe=ALL; `-s help` lists them
    #[arg(short = 's', value_name = "KEY=VALUE", allow_hyphen_values = true)]
    settings: Vec<String>,
    /// Show rows below the thresholds too
    #[arg(short = 'T')]
    all_rows: bool,
    /// Show the options that each table stands for
    #[arg(short = 'v')]
    verbose: bool,
    /// The format
    #[arg(short = 'f', value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
    /// An experiment directory, or files from one
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Tables in CrayPat's layout
    #[value(alias = "rpt", alias = "txt")]
    Text,
    /// All tables under one header, with unrounded figures
    Csv,
    /// The experiment, and each table's rows
    Json,
    /// The bytes sent between ranks, for Matrix Market readers
    Mtx,
}

/// Runs `pat_report` with the process's arguments.
pub fn pat_report() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| failure("pat_report", &error))
}

/// Tells the user of an error, and gives its exit status.
pub(crate) fn failure(command: &str, error: &anyhow::Error) -> ExitCode {
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    tell_as(command, &format!("{error:#}"));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
}

fn tell(message: &str) {
    tell_as("pat_report", message);
}

pub(crate) fn tell_as(command: &str, message: &str) {
    // Nobody is left to tell if standard error is closed.
    let _ = writeln!(io::stderr(), "{command}: {}", printable(message));
}

impl Arguments {
    /// The list that an option's value asks for.
    fn help(&self) -> Option<Vec<help::Entry>> {
        let asks = |values: &[String]| values.iter().any(|value| help::is_asked(value));
        match () {
            () if asks(&self.tables) => Some(help::tables(self.verbose)),
            () if asks(self.columns.as_slice()) => Some(help::columns()),
            () if asks(self.levels.as_slice()) => Some(help::levels()),
            () => asks(&self.settings).then(help::settings),
        }
    }
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let terminal =
        terminal_size::terminal_size_of(io::stdout()).filter(|_| arguments.output.is_none());
    let terminal = terminal.map(|(width, _)| width.0.into());
    if let Some(entries) = arguments.help() {
        let page = Page::new(&Settings::default(), terminal)?;
        write_to(None, |out| help::write(&entries, &page, out))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Arguments {
        tables,
        columns,
        levels,
        settings,
        all_rows,
        verbose,
        format,
        output,
        inputs,
    } = arguments;
    let settings = Settings::parse(settings.iter().map(String::as_str))?;
    let page = Page::new(&settings, terminal)?;
    let request = Request {
        inputs,
        settings,
        columns,
        levels,
        all_rows,
        verbose,
        ..Request::default()
    };
    let mut choices = Choice::parse(&tables.join(","))?;
    // Mistakes in the options come to light before a long load.
    CUSTOM.query(&request)?;
    if request.inputs.is_empty() {
        return Err(usage::error(
            "give an experiment directory, as in `pat_report a.out+12345`; -h lists the options",
        ));
    }
    if format == Format::Mtx {
        let experiment = request.experiment()?;
        if let Some(reason) = experiment.why_no_messages() {
            bail!("{reason}");
        }
        experiment.notes.iter().for_each(|note| tell(note));
        write_to(output, |out| render::mtx::write(experiment, out))?;
        return Ok(ExitCode::SUCCESS);
    }
    if choices.is_empty() {
        let is_custom = request.columns.is_some() || request.levels.is_some();
        choices = if is_custom {
            vec![(&CUSTOM).into()]
        } else {
            Choice::defaults(&request)?
        };
    }
    let tables = choices
        .iter()
        .map(|choice| choice.make(&request))
        .collect::<Result<Vec<_>>>()?;
    let tables: Vec<_> = tables.into_iter().flat_map(Table::unfold).collect();
    let report = Report {
        experiment: request.loaded(),
        tables: &tables,
    };
    write_to(output, |out| match format {
        Format::Csv => report.write_csv(out),
        Format::Json => report.write_json(out),
        _ => report.write_text(&page, out),
    })?;
    let failures = tables
        .iter()
        .filter_map(|table| table.failure.as_deref())
        .inspect(|failure| tell(failure));
    Ok(if failures.count() > 0 {
        CHECK_FAILED.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn write_to(
    file: Option<PathBuf>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let buffered = |stream: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, stream);
        write(&mut out).and_then(|()| out.flush())
    };
    match file {
        None => Ok(buffered(&mut AutoStream::auto(io::stdout().lock()))?),
        Some(path) => File::create(&path)
            .and_then(|file| buffered(&mut AutoStream::never(file)))
            .with_context(|| format!("cannot write {}", path.display())),
    }
}
