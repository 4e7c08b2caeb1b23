//! A scratch folder, and the commands that run in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs};

use pat_format::{Reader, Snapshot};

use crate::{Matrix, Report, command_path, source};

/// The experiment that programs in a [`Sandbox`] write.
pub const EXPERIMENT: &str = "experiment";

/// Variables of the user's shell that would change what the tests' programs do.
const SETTING_PREFIXES: [&str; 2] = ["PAT_RT_", "OMP_"];

/// A folder that is removed when the test ends.
pub struct Sandbox(tempfile::TempDir);

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// Makes an empty one.
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A path inside it.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// A command that runs in this folder, with pat's commands on the `PATH`, and records into [`EXPERIMENT`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let starts_with = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            if SETTING_PREFIXES.into_iter().any(starts_with) {
                command.env_remove(name);
            }
        }
        let inherited = env::var_os("PATH").unwrap();
        let path = [command_path("")]
            .into_iter()
            .chain(env::split_paths(&inherited));
        command.env("PATH", env::join_paths(path).unwrap());
        command.env("PAT_RT_EXPDIR_NAME", EXPERIMENT);
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        command.env("PAT_MACHINE_DIR", self.path("machines"));
        command.current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Builds a file below `tests/programs` into a program named after it.
    pub fn compile(&self, compiler: &str, file: &str, options: &[&str]) -> PathBuf {
        self.compile_with(self.command(compiler), file, options)
    }

    /// As [`Self::compile`], with the flags that `pat_build` prints.
    pub fn compile_with_api(&self, compiler: &str, file: &str, options: &[&str]) -> PathBuf {
        let flags = self.api_flags();
        let flags = Vec::from_iter(flags.split_whitespace());
        self.compile(compiler, file, &[options, &flags].concat())
    }

    pub(crate) fn api_flags(&self) -> String {
        let mut pat_build = self.command("pat_build");
        pat_build.args(["--cflags", "--libs"]).succeeds().stdout
    }

    pub(crate) fn compile_with(
        &self,
        mut compiler: Command,
        file: &str,
        options: &[&str],
    ) -> PathBuf {
        let program = self.path(Path::new(file).file_stem().unwrap());
        compiler
            .args(["-g", "-O1", "-o"])
            .args([&program, &source(file)])
            .args(options)
            .succeeds();
        program
    }

    /// What the files of [`EXPERIMENT`] hold.
    pub fn snapshots(&self) -> Vec<Snapshot> {
        let read = |file| {
            Reader::default()
                .read(&fs::read(file).unwrap())
                .unwrap()
                .snapshots
        };
        self.recorded_files(EXPERIMENT)
            .into_iter()
            .flat_map(read)
            .collect()
    }

    /// The files with snapshots below `folder`: not those of events, nor those that a report adds.
    pub fn recorded_files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let others = ["json", "apa", "events"];
        let mut files = self.files(folder);
        files.retain(|file| {
            !others
                .iter()
                .any(|other| file.extension() == Some(other.as_ref()))
        });
        files
    }

    /// Runs `pat_report` on [`EXPERIMENT`]. `options` are split at spaces.
    pub fn pat_report(&self, options: &str) -> Outcome {
        self.command("pat_report")
            .args(options.split_whitespace())
            .arg(EXPERIMENT)
            .succeeds()
    }

    /// The tables that `options` ask for, with all rows.
    pub fn report(&self, options: &str) -> Report {
        Report::parse(&self.pat_report(&format!("-T -f json {options}")).stdout)
    }

    /// The bytes that each rank sent to each other, point to point.
    pub fn matrix(&self) -> Matrix {
        crate::report::parse_matrix(&self.pat_report("-O mpi_matrix -f mtx").stdout)
    }

    /// The ranks in an `MPICH_RANK_ORDER` file. Panics unless each is there once.
    pub fn rank_order(&self, file: &str) -> Vec<usize> {
        let text = fs::read_to_string(self.path(file)).unwrap();
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let ranks: Vec<usize> = lines
            .flat_map(|line| line.split(','))
            .map(|rank| rank.parse().unwrap())
            .collect();
        let mut sorted = ranks.clone();
        sorted.sort_unstable();
        assert!(sorted.into_iter().eq(0..ranks.len()), "{text}");
        ranks
    }

    /// All files below `folder`, sorted; none if it does not exist.
    pub fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths
            .flat_map(|path| {
                if path.is_dir() {
                    self.files(path)
                } else {
                    vec![path]
                }
            })
            .collect();
        files.sort();
        files
    }
}

/// A command's exit status and output.
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// The lines that the runtime printed, other than the experiment's path.
    pub fn warnings(&self) -> Vec<&str> {
        let ours = self
            .stderr
            .lines()
            .filter_map(|line| line.strip_prefix("pat: "));
        ours.filter(|line| !line.starts_with("experiment: "))
            .collect()
    }
}

/// Runs a command to its end.
pub trait Run {
    /// Accepts any exit status.
    fn ends(&mut self) -> Outcome;
    /// Panics unless the status is 0.
    fn succeeds(&mut self) -> Outcome;
}

impl Run for Command {
    #[track_caller]
    fn ends(&mut self) -> Outcome {
        let output = self
            .output()
            .unwrap_or_else(|error| panic!("{self:?}: {error}; run tests/setup/run"));
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Outcome {
            status: output.status,
            stdout,
            stderr,
        }
    }

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        let outcome = self.ends();
        let Outcome {
            status,
            stdout,
            stderr,
        } = &outcome;
        assert!(status.success(), "{self:?}: {status}\n{stdout}\n{stderr}");
        outcome
    }
}
