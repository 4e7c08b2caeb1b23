//! Rank orders, from their inputs to the nodes that ranks really run on.

mod commands;
mod experiments;
mod inputs;
mod launchers;
mod tables;

use std::fs;

use pat_tests::{Outcome, Run, Sandbox};
use serde_json::Value;

const BANNER: &str = "%%MatrixMarket matrix coordinate integer general";

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        fs::write(sandbox.path(name), text).unwrap();
    }
    sandbox
}

/// Runs a command line that is split at spaces, outside any batch job.
fn run(sandbox: &Sandbox, line: &str) -> Outcome {
    let mut words = line.split(' ');
    let mut command = sandbox.command(words.next().unwrap());
    for name in ["SLURM_JOB_NODELIST", "PBS_NODEFILE", "LSB_DJOB_HOSTFILE"] {
        command.env_remove(name);
    }
    command.args(words).ends()
}

#[track_caller]
fn output(sandbox: &Sandbox, line: &str) -> String {
    let outcome = run(sandbox, line);
    assert!(outcome.status.success(), "{line}: {outcome:?}");
    outcome.stdout
}

#[track_caller]
fn assert_fails(outcome: Outcome, status: i32, message: &str) {
    assert_eq!(outcome.status.code(), Some(status), "{outcome:?}");
    assert!(
        outcome.stderr.contains(message),
        "no {message:?} in {outcome:?}"
    );
}

/// The ranks of each node, and the nodes, ascending.
fn nodes(sandbox: &Sandbox, file: &str, per_node: usize) -> Vec<Vec<usize>> {
    let mut nodes: Vec<_> = sandbox
        .rank_order(file)
        .chunks(per_node)
        .map(<[_]>::to_vec)
        .collect();
    nodes.iter_mut().for_each(|node| node.sort_unstable());
    nodes.sort();
    nodes
}

/// The tables of one `-O` name, in JSON.
struct Tables {
    name: &'static str,
    json: Value,
}

impl Tables {
    #[track_caller]
    fn new(sandbox: &Sandbox, name: &'static str, arguments: &str) -> Self {
        let text = output(
            sandbox,
            &format!("pat_report -f json -O {name} {arguments}"),
        );
        Self {
            name,
            json: serde_json::from_str(&text).unwrap(),
        }
    }

    #[track_caller]
    fn table(&self, suffix: &str) -> &Value {
        let mut tables = self.json["tables"].as_array().unwrap().iter();
        tables
            .find(|table| table["name"] == format!("{}{suffix}", self.name))
            .unwrap()
    }

    /// The values of these keys, joined by spaces, in each row with this label.
    #[track_caller]
    fn cells(&self, suffix: &str, label: &str, keys: &str) -> String {
        let rows = self.table(suffix)["rows"].as_array().unwrap().iter();
        let cells = rows
            .filter(|row| row["path"][0] == label)
            .flat_map(|row| keys.split(' ').map(|key| &row[key]));
        let text = |cell: &Value| match cell.as_f64() {
            Some(number) => ((number * 1e6).round() / 1e6).to_string(),
            None => cell.as_str().unwrap_or("none").to_owned(),
        };
        cells.map(text).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn assert_says(&self, words: &str) {
        let notes = self.table("")["notes"].to_string();
        assert!(notes.contains(words), "no {words:?} in {notes}");
    }
}
