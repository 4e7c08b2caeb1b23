//! The `PAT_RT_*` variables. A bad value gets a note and the default: it never stops the job.

mod nearest;
pub(crate) mod sampling;
mod tracing;
mod variables;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use pat_shared::ranges::NumberSet;
pub(crate) use tracing::TraceSettings;

use self::variables::Variables;
use super::launch::Launch;
use crate::os::clock::Clock;

const PREFIX: &str = "PAT_RT_";
const EXPECTED_NUMBERS: &str = "numbers, ranges and strides, such as 0,4-7,16-63:8";
const DEFAULT_MAX_FILES: u32 = 256;
const MIN_FLUSH_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Debug, PartialEq)]
pub(crate) struct Settings {
    /// Whether the user asked for recording, by any variable or by `pat_run`.
    pub(crate) is_requested: bool,
    pub(crate) enabled: bool,
    /// Absolute, so that the program may change its directory.
    pub(crate) directory_base: PathBuf,
    pub(crate) directory_name: Option<PathBuf>,
    /// In a job of more ranks, those of a node share one file.
    pub(crate) max_files: u32,
    pub(crate) counters: Option<String>,
    pub(crate) mpi_sync: Option<bool>,
    /// Zero turns timed snapshots off. `None` leaves it to the job's size.
    pub(crate) flush_interval: Option<Duration>,
    pub(crate) clock: Option<Clock>,
    pub(crate) honours_api: bool,
    /// Whether regions are recorded on fibers whose switches are not seen.
    pub(crate) trusts_fibers: bool,
    pub(crate) sampling: Option<sampling::SamplingSettings>,
    /// `None` keeps only sums.
    pub(crate) tracing: Option<TraceSettings>,
    pub(crate) ranks: NumberSet,
    pub(crate) threads: NumberSet,
    pub(crate) max_depth: Option<usize>,
    pub(crate) launch: Launch,
}

/// The settings as they were at the first call, which is at the start of the process.
pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let (settings, problems) = Settings::parse(std::env::vars_os(), Launch::of_this_process());
        problems.into_iter().for_each(super::notes::add);
        settings
    })
}

/// Reads these variables, and returns the warnings.
#[cfg(feature = "fuzzing")]
pub fn problems_in(environment: Vec<(OsString, OsString)>) -> Vec<String> {
    Settings::parse(environment.into_iter(), Launch::default()).1
}

impl Settings {
    fn parse(
        environment: impl Iterator<Item = (OsString, OsString)>,
        launch: Launch,
    ) -> (Self, Vec<String>) {
        let mut variables = Variables::new(environment, &launch.variables);
        let is_requested = launch.is_by_command || !variables.is_empty();
        let base = variables.path("PAT_RT_EXPDIR_BASE").unwrap_or_default();
        let max_depth = variables.parsed("PAT_RT_CALLSTACK", "a depth, such as 8", |text| {
            text.parse().ok()
        });
        let settings = Self {
            is_requested,
            enabled: variables
                .parsed("PAT_RT_ENABLE", "0 or 1", switch)
                .unwrap_or(true),
            directory_base: std::env::current_dir().unwrap_or_default().join(base),
            directory_name: variables.path("PAT_RT_EXPDIR_NAME"),
            max_files: variables
                .parsed("PAT_RT_EXPFILE_MAX", "a number of ranks, or -1", max_files)
                .unwrap_or(DEFAULT_MAX_FILES),
            counters: counters(&mut variables),
            mpi_sync: variables.parsed("PAT_RT_MPI_SYNC", "0 or 1", switch),
            flush_interval: variables.parsed(
                "PAT_RT_FLUSH_INTERVAL",
                "seconds, such as 10 or 0.5",
                interval,
            ),
            clock: variables.parsed("PAT_RT_CLOCK", "cpu or monotonic", clock),
            trusts_fibers: variables
                .parsed("PAT_RT_TRUST_FIBERS", "0 or 1", switch)
                .unwrap_or(false),
            honours_api: variables
                .parsed("PAT_RT_TRACE_API", "0 or 1", switch)
                .unwrap_or(true),
            sampling: sampling::SamplingSettings::parse(&mut variables, &launch, max_depth),
            tracing: TraceSettings::read(&mut variables),
            ranks: variables
                .parsed("PAT_RT_RECORD_PE", EXPECTED_NUMBERS, NumberSet::parse)
                .unwrap_or_else(NumberSet::all),
            threads: variables
                .parsed("PAT_RT_RECORD_THREAD", EXPECTED_NUMBERS, NumberSet::parse)
                .unwrap_or_else(NumberSet::all),
            max_depth,
            launch,
        };
        (settings, variables.finish())
    }
}

/// The groups and events of `PAT_RT_HWPC`, and then those in the file of `PAT_RT_PERFCTR_FILE`.
fn counters(variables: &mut Variables) -> Option<String> {
    const MAX_FILE_BYTES: u64 = 1 << 16;
    let listed = variables.text("PAT_RT_HWPC");
    let Some(path) = variables.path("PAT_RT_PERFCTR_FILE") else {
        return listed;
    };
    // Opening a pipe would hold up the program.
    let is_fit = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
    let Some(text) = is_fit
        .then(|| std::fs::read_to_string(&path).ok())
        .flatten()
    else {
        variables.problems.push(format!(
            "PAT_RT_PERFCTR_FILE is ignored: {} is no readable list of events",
            path.display()
        ));
        return listed;
    };
    let lines = text.lines().filter_map(|line| line.split('#').next());
    Some(Vec::from_iter(listed.as_deref().into_iter().chain(lines)).join(","))
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "on" | "yes" | "true" => Some(true),
        "0" | "off" | "no" | "false" => Some(false),
        _ => None,
    }
}

fn interval(text: &str) -> Option<Duration> {
    let seconds = text.strip_suffix('s').unwrap_or(text).trim().parse().ok()?;
    let interval = Duration::try_from_secs_f64(seconds).ok()?;
    Some(if interval.is_zero() {
        interval
    } else {
        interval.max(MIN_FLUSH_INTERVAL)
    })
}

/// As in CrayPat, -1 gives each rank a file.
fn max_files(text: &str) -> Option<u32> {
    (text == "-1").then_some(u32::MAX).or(text.parse().ok())
}

fn clock(text: &str) -> Option<Clock> {
    match text {
        "cpu" => Some(Clock::Cpu),
        "monotonic" => Some(Clock::Monotonic),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        Settings::parse(
            variables
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
            Launch::default(),
        )
    }

    #[test]
    fn values_read_the_same_as_people_type_them() {
        let clean = parse(&[
            ("PAT_RT_ENABLE", "1"),
            ("PAT_RT_MPI_SYNC", "0"),
            ("PAT_RT_FLUSH_INTERVAL", "0.5"),
            ("PAT_RT_EXPDIR_NAME", "run"),
            ("PAT_RT_HWPC", "1"),
        ]);
        let typed = parse(&[
            ("PAT_RT_ENABLE", " Yes"),
            ("PAT_RT_MPI_SYNC", "OFF\r"),
            ("PAT_RT_FLUSH_INTERVAL", ".5 s"),
            ("PAT_RT_EXPDIR_NAME", "run\r"),
            ("PAT_RT_PERFCTR", " 1 "),
            ("PAT_RT_CLOCK", ""),
        ]);
        assert_eq!(typed, clean);
        assert_eq!(clean.0.flush_interval, Some(Duration::from_millis(500)));
        assert_eq!((clean.0.mpi_sync, clean.1), (Some(false), vec![]));
    }

    #[test]
    fn a_bad_value_keeps_the_default_and_is_named() {
        for bad in ["ten", "-1", "nan", "inf", "1e300"] {
            let (settings, problems) = parse(&[("PAT_RT_FLUSH_INTERVAL", bad)]);
            assert_eq!(settings.flush_interval, None);
            let cure = "it takes seconds, such as 10 or 0.5";
            assert_eq!(
                problems,
                [format!("PAT_RT_FLUSH_INTERVAL={bad} is ignored: {cure}")]
            );
        }
    }

    #[test]
    fn unknown_and_conflicting_names_are_named() {
        let (settings, problems) = parse(&[
            ("PAT_RT_HWCP", "1"),
            ("PAT_RT_HWPC", "2"),
            ("PAT_RT_PERFCTR", "3"),
            ("PAT_RT_HWPC_MPX", "0"),
        ]);
        assert_eq!(settings.counters.as_deref(), Some("2"));
        assert!(problems[0].starts_with("PAT_RT_PERFCTR is ignored"));
        assert_eq!(
            problems[1..],
            ["PAT_RT_HWCP is ignored: there is no such setting. Did you mean PAT_RT_HWPC?"]
        );
    }

    #[test]
    fn each_of_craypats_variables_is_served_or_gets_one_line() {
        use pat_shared::craypat::{Kind, Service};
        for (name, service) in Kind::Variable.names() {
            let (_, problems) = parse(&[(&name.replace('*', "X"), "")]);
            let lines = usize::from(matches!(service, Service::Not(_)));
            assert_eq!(problems.len(), lines, "{problems:?}");
            assert!(!problems.concat().contains("no such setting"));
        }
    }

    #[test]
    fn the_environment_overrides_what_pat_build_put_in_under_either_name() {
        let mut launch = Launch::default();
        launch.variables = [("PAT_RT_HWPC", "1"), ("PAT_RT_SAMPLING_INTERVAL", "500")]
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        let environment = [("PAT_RT_PERFCTR".into(), "2".into())];
        let (settings, problems) = Settings::parse(environment.into_iter(), launch);
        assert_eq!(
            (settings.counters.as_deref(), problems),
            (Some("2"), vec![])
        );
        assert_eq!(settings.sampling.unwrap().interval_nanos, 500_000);
    }

    #[test]
    fn a_slip_gets_one_warning_with_the_nearest_right_name_or_value() {
        for (name, value, meant) in [
            ("PAT_RT_SUMARY", "0", "PAT_RT_SUMMARY"),
            ("PAT_RT_record_pe", "0", "PAT_RT_RECORD_PE"),
            ("PAT_RT_BUFFER_SIZE", "1M", "PAT_RT_WRITE_BUFFER_SIZE"),
            ("PAT_RT_SUMMARY", "O", "0"),
            ("PAT_RT_SUMMARY", "flase", "false"),
            ("PAT_RT_CLOCK", "monotone", "monotonic"),
            ("PAT_RT_FLUSH_INTERVAL", "0,5", "0.5"),
            ("PAT_RT_RECORD_PE", "0..3", "0-3"),
        ] {
            let (_, problems) = parse(&[(name, value)]);
            let hint = format!(". Did you mean {meant}?");
            assert!(
                problems.len() == 1 && problems[0].ends_with(&hint),
                "{problems:?}"
            );
        }
    }
}
