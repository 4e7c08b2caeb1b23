//! Writes the suggested orders, under CrayPat's names or the user's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::comparison::{Aim, Comparison, Origin};
use super::files::order;
use crate::request::Request;
use crate::usage;

/// The longest part of a file's name that comes from a metric's.
const LONGEST_NAME: usize = 64;

/// Writes each suggestion to a file of its own; with `rank_order_file`, only the main one.
pub(super) fn write_suggestions(
    request: &Request,
    comparisons: &mut [Comparison<'_>],
) -> Result<()> {
    // A second table in the same report must not overwrite the order of the first.
    let chosen = request
        .settings
        .text("rank_order_file")
        .filter(|_| !request.wrote_order.replace(true));
    let has_several_sizes = comparisons.len() > 1;
    for comparison in comparisons {
        let was_read = |path: &str| {
            request
                .inputs
                .iter()
                .chain(&comparison.options.compared)
                .any(|input| is_same_file(input, path))
        };
        for place in 0..comparison.entries.len() {
            let entry = &comparison.entries[place];
            let (Origin::Suggested(aim), Some(order)) = (entry.origin, &entry.order) else {
                continue;
            };
            let mut path = match chosen {
                Some(_) if place > 0 => continue,
                Some(path) => path.to_owned(),
                None => default_name(comparison, aim),
            };
            if has_several_sizes {
                path += &format!(".{}", comparison.per_node);
            }
            while was_read(&path) {
                if chosen.is_some() {
                    return Err(usage::error(format!(
                        "`-s rank_order_file` would overwrite the input {path}"
                    )));
                }
                path += ".new";
            }
            let text = order::format(
                &comments(comparison, aim),
                order.ranks().iter().copied(),
                comparison.per_node,
            );
            fs::write(&path, text).with_context(|| {
                format!("cannot write {path}; choose a file with `-s rank_order_file=`")
            })?;
            comparison.entries[place].file = Some(PathBuf::from(path));
        }
    }
    Ok(())
}

fn is_same_file(one: &Path, other: &str) -> bool {
    matches!((fs::canonicalize(one), fs::canonicalize(other)), (Ok(one), Ok(other)) if one == other)
}

fn default_name(comparison: &Comparison<'_>, aim: Aim) -> String {
    let metric = comparison
        .job
        .load
        .iter()
        .flat_map(|load| load.name.chars())
        .take(LONGEST_NAME);
    let metric: String = metric
        .map(|letter| {
            if letter.is_ascii_alphanumeric() || letter == '-' {
                letter
            } else {
                '_'
            }
        })
        .collect();
    match aim {
        Aim::Locality => "MPICH_RANK_ORDER.Grid".into(),
        Aim::Balance => format!("MPICH_RANK_ORDER.{metric}"),
        Aim::Hybrid => format!("MPICH_RANK_ORDER.{metric}_hybrid"),
    }
}

fn comments(comparison: &Comparison<'_>, aim: Aim) -> Vec<String> {
    let job = comparison.job;
    vec![
        format!(
            "A rank order from pat_report that {}.",
            comparison.purpose(aim)
        ),
        String::new(),
        format!("Number PEs: {}", job.ranks),
        order::per_node_comment(comparison.per_node),
        format!("Program:    {}", job.name),
        String::new(),
        "The ranks fill the nodes in this order. For Cray MPICH, copy this file to".into(),
        "MPICH_RANK_ORDER and set MPICH_RANK_REORDER_METHOD=3. For Slurm, MPICH's Hydra".into(),
        "and Open MPI, pat_hostfile turns it into a host file.".into(),
    ]
}
