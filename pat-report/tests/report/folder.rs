//! A scratch folder of experiments, and `pat_report` run in it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pat_format::Snapshot;
use serde_json::Value;

pub(crate) struct Folder(tempfile::TempDir);

pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With one run in the experiment `x`.
    pub(crate) fn with(run: &[Snapshot]) -> Self {
        let folder = Self::new();
        folder.add("x", run);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Returns the files.
    pub(crate) fn add(&self, experiment: &str, run: &[Snapshot]) -> Vec<PathBuf> {
        run.iter()
            .map(|snapshot| self.write(experiment, snapshot, "pat"))
            .collect()
    }

    pub(crate) fn write(&self, experiment: &str, snapshot: &Snapshot, extension: &str) -> PathBuf {
        let rank = snapshot.rank.as_ref().unwrap();
        let run = self.path(experiment).join(&rank.run_key);
        let (file, mut bytes) = (
            run.join(format!("{:06}-{}.{extension}", rank.rank, snapshot.id)),
            Vec::new(),
        );
        snapshot.write_to(&mut bytes);
        fs::create_dir_all(run).unwrap();
        fs::write(&file, bytes).unwrap();
        file
    }

    /// The arguments are split as a shell would.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pat_report"));
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.0)
            .env_clear()
            .env("PAT_MACHINE_DIR", self.path("machines"))
            .env("TZ", "UTC");
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Outcome {
            status: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub(crate) fn text(&self, arguments: &str) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, Some(0), "{arguments}: {}", outcome.stderr);
        outcome.stdout
    }

    /// The message of a command that must end with this status, and print no report.
    #[track_caller]
    pub(crate) fn error(&self, arguments: &str, status: i32) -> String {
        let outcome = self.run(arguments);
        assert_eq!(
            (outcome.status, &*outcome.stdout),
            (Some(status), ""),
            "{arguments}: {}",
            outcome.stderr
        );
        outcome.stderr
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Json {
        Json(serde_json::from_str(&self.text(&format!("-f json {arguments}"))).unwrap())
    }
}

/// A report. Lookups use its first table, and a path is labels joined by `/`.
pub(crate) struct Json(pub(crate) Value);

pub(crate) fn labels(row: &Value) -> Vec<&str> {
    row["path"]
        .as_array()
        .unwrap()
        .iter()
        .map(|label| label.as_str().unwrap())
        .collect()
}

impl Json {
    /// The same report with only this table.
    #[track_caller]
    pub(crate) fn table(&self, name: &str) -> Self {
        let mut report = self.0.clone();
        report["tables"]
            .as_array_mut()
            .unwrap()
            .retain(|it| it["name"] == name);
        assert!(report["tables"][0].is_object(), "no {name} in {}", self.0);
        Self(report)
    }

    pub(crate) fn rows(&self) -> &[Value] {
        self.0["tables"][0]["rows"].as_array().unwrap()
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.rows()
            .iter()
            .map(|row| labels(row).join("/"))
            .collect()
    }

    #[track_caller]
    pub(crate) fn row(&self, path: &str) -> &Value {
        let Some(row) = self.rows().iter().find(|row| labels(row).join("/") == path) else {
            panic!("no row {path:?} among {:#?}", self.paths());
        };
        row
    }

    /// Checks figures of a row; a key may be a path such as `counters/A`.
    #[track_caller]
    pub(crate) fn has(&self, path: &str, figures: &[(&str, f64)]) -> &Self {
        let row = self.row(path);
        for (key, expected) in figures {
            let found = row.pointer(&format!("/{key}")).and_then(Value::as_f64);
            assert!(
                found.is_some_and(|found| is_close(found, *expected)),
                "{key} is not {expected} in {row}"
            );
        }
        self
    }

    /// The notes on the experiment and on the first table.
    pub(crate) fn notes(&self) -> String {
        let lists = [
            &self.0["experiment"]["notes"],
            &self.0["tables"][0]["notes"],
        ];
        let notes = lists.into_iter().filter_map(Value::as_array).flatten();
        notes
            .map(|note| note.as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.0["experiment"]["complete"].as_bool().unwrap()
    }
}

pub(crate) fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * a.abs().max(1.0)
}

/// Line breaks in the text count as spaces.
#[track_caller]
pub(crate) fn says(text: &str, phrase: &str) {
    assert!(
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .contains(phrase),
        "no {phrase:?} in:\n{text}"
    );
}
