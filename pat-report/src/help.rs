//! The lists that `-O help`, `-d help`, `-b help`, `-s help` and `-f help` print.

use std::io::{self, Write};

use clap::ValueEnum;

use crate::output::Format;
use crate::query::{LEVELS, MEASURES};
use crate::render::Page;
use crate::request::Request;
use crate::settings;
use crate::tables::{Choice, Recipe};

/// A term, and lines that explain it.
pub(crate) type Entry = (String, Vec<String>);

/// Whether an option's value asks for its list.
pub(crate) fn is_asked(value: &str) -> bool {
    ["help", "-h", "--help", "list"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(value))
}

pub(crate) fn tables(verbose: bool) -> Vec<Entry> {
    let entries = Choice::all().map(|choice| {
        let names: Vec<_> = [choice.name].into_iter().chain(choice.synonyms()).collect();
        let lines = match choice.recipe {
            Recipe::Standard(table) if verbose => {
                vec![table.title.into(), table.expansion(&Request::default())]
            }
            Recipe::Standard(table) => vec![table.title.into()],
            Recipe::Analysis(&(_, about, _)) => vec![about.into()],
        };
        (names.join(", "), lines)
    });
    entries.collect()
}

pub(crate) fn columns() -> Vec<Entry> {
    MEASURES
        .iter()
        .map(|it| {
            (
                format!("{}, {}", it.code, it.key),
                vec![it.heading.replace('\n', " ")],
            )
        })
        .collect()
}

pub(crate) fn levels() -> Vec<Entry> {
    LEVELS
        .iter()
        .map(|&(names, heading, _)| (names[..2].join(", "), vec![heading.into()]))
        .collect()
}

pub(crate) fn settings() -> Vec<Entry> {
    settings::keys()
        .map(|&(key, values, about)| (format!("{key}={values}"), vec![about.into()]))
        .collect()
}

pub(crate) fn formats() -> Vec<Entry> {
    let formats = Format::value_variants()
        .iter()
        .filter_map(Format::to_possible_value);
    formats
        .map(|it| {
            (
                it.get_name().into(),
                it.get_help().iter().map(ToString::to_string).collect(),
            )
        })
        .collect()
}

pub(crate) fn write(entries: &[Entry], page: &Page, out: &mut dyn Write) -> io::Result<()> {
    const TERM_WIDTH: usize = 28;
    for (term, lines) in entries {
        let mut term = term.as_str();
        if term.len() > TERM_WIDTH {
            writeln!(out, "{}", std::mem::take(&mut term))?;
        }
        for line in lines {
            writeln!(
                out,
                "{}",
                page.paragraph(
                    &format!("{:TERM_WIDTH$}  ", std::mem::take(&mut term)),
                    line
                )
            )?;
        }
    }
    Ok(())
}
