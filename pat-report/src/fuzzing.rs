//! The ways in for `tests/fuzz`. Each may refuse its input, but must neither panic nor hang.

use std::path::Path;

use clap::Parser;

use crate::command::{self, Arguments};
use crate::rank_order::files::{hosts, loads, matrix_market, order};
use crate::{bench, launch, text_file};

/// Runs `pat_report`, and tells whether it took the arguments and the input.
pub fn report(arguments: &[&str]) -> bool {
    let arguments = Arguments::try_parse_from(["pat_report"].iter().chain(arguments));
    arguments.is_ok_and(|it| command::run(it).is_ok())
}

/// Reads a file as each kind of text that is not part of an experiment.
pub fn read_as_each_kind(path: &Path) {
    let _ = launch::options_file::read(path);
    let _ = text_file::read(path, |text| {
        let _ = matrix_market::parse(text);
        let _ = [None, Some("time")].map(|column| loads::parse(text, column));
        let _ = (order::parse(text), hosts::parse(text));
        bench::counters::read(text).map(|signatures| signatures.analyse())
    });
}
