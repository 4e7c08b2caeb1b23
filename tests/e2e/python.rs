//! Python's frames. `PAT_TEST_PYTHON` names another interpreter than Debian's, as
//! `tests/environments/python` does.

use std::process::Command;
use std::{env, fs};

use pat_tests::{EXPERIMENT, Mpi, Report, Run, Sandbox, repository, source};

const DEBIANS: &str = "/usr/bin/python3";

fn interpreter() -> String {
    env::var("PAT_TEST_PYTHON").unwrap_or(DEBIANS.into())
}

/// `prefix` comes before the interpreter.
fn python(sandbox: &Sandbox, prefix: &str, script: &str) -> Command {
    let mut command = sandbox.command("env");
    command
        .env("PYTHONPATH", repository().join("pat-runtime/python"))
        .args(prefix.split_whitespace())
        .args([&interpreter(), "-B"])
        .arg(source(&format!("python/{script}")));
    command
}

fn line_of(script: &str, comment: &str) -> usize {
    let text = fs::read_to_string(source(&format!("python/{script}"))).unwrap();
    1 + text
        .lines()
        .position(|line| line.ends_with(comment))
        .unwrap()
}

/// What a program has printed as `NAME=SECONDS`.
fn own_seconds(printed: &str) -> impl Iterator<Item = (&str, f64)> {
    printed.lines().map(|line| {
        let (name, seconds) = line.split_once('=').unwrap();
        (name, seconds.parse().unwrap())
    })
}

fn sum_of(report: &Report, key: &str, is_wanted: impl Fn(&str) -> bool) -> f64 {
    let rows = report.rows().filter(|(path, _)| is_wanted(path));
    rows.filter_map(|(_, row)| row[key].as_f64()).sum()
}

/// Samples of CPU time come at even steps, so little is left to chance. The margin is for the time
/// in the kernel, and for timers that fire late on a busy machine.
#[track_caller]
fn assert_sampled(samples: f64, interval: f64, seconds: f64, what: &str) {
    let ratio = samples * interval / seconds;
    assert!(
        (0.5..1.5).contains(&ratio),
        "{what}: {samples} in {seconds} s"
    );
}

#[test]
fn calls_through_libffi_have_their_python_callers() {
    let sandbox = Sandbox::new();
    python(&sandbox, "pat_run -g io", "foreign.py").succeeds();
    let tree = sandbox.report("-T -O calltree");
    for caller in ["<module> / first / ", "<module> / second / "] {
        let is_wanted = |path: &str| path.starts_with(caller) && path.ends_with(" / write");
        assert_eq!(sum_of(&tree, "calls", is_wanted), 3.0, "{caller}");
    }
}

#[test]
fn each_kind_of_function_has_its_samples_in_its_place() {
    let sandbox = Sandbox::new();
    let library = sandbox.compile("cc", "python/call_back.c", &["-shared", "-fPIC"]);
    let mut run = python(&sandbox, "PAT_RT_INTERVAL=2000 pat_run", "shares.py");
    let outcome = run.arg("0.1").arg(library).succeeds();
    assert_eq!(outcome.warnings(), [""; 0]);
    let tree = sandbox.report("-O calltree");
    assert_eq!(tree.json["experiment"]["program"], "shares.py");
    assert_eq!(own_seconds(&outcome.stdout).count(), 10);
    for (path, seconds) in own_seconds(&outcome.stdout) {
        assert_sampled(tree.figure(path, "samples"), 0.002, seconds, path);
    }

    let lines = sandbox.report("-O samp_profile+src");
    let in_spin = format!("USER / spin / {}", source("python/shares.py").display());
    let on_line = |line| {
        sum_of(&lines, "samples", |path| {
            path == format!("{in_spin} / line.{line}")
        })
    };
    let hottest = line_of("shares.py", "# the hottest line");
    let share = |samples| samples / lines.figure(&in_spin, "samples");
    assert!(share(on_line(hottest)) > 0.2);
    assert!(share(on_line(hottest - 1) + on_line(hottest)) > 0.8);

    let text = sandbox.pat_report("-T").stdout;
    for advice in ["pat_build", "with -g", "is stripped", "_PyEval"] {
        assert!(!text.contains(advice), "{text}");
    }
    assert!(!sandbox.path("experiment/build-options.apa").exists());
}

#[test]
fn calls_from_one_native_stack_count_for_their_python_lines() {
    let sandbox = Sandbox::new();
    let outcome = python(&sandbox, "pat_run -g io", "callers.py").succeeds();
    assert_eq!(outcome.stdout, "5000050000\n");
    let tree = sandbox.report("-O calltree+src");
    let writes_below = |label: &str| {
        let is_write = |path: &str| path.rsplit(" / ").next().unwrap().starts_with("write:");
        sum_of(&tree, "calls", |path| {
            path.contains(label) && is_write(path)
        })
    };
    for (function, comment, calls) in [
        ("first", "# three", 30.0),
        ("first", "# five", 50.0),
        ("second", "# seven", 70.0),
        ("Made.__init__", "# one", 200.0),
    ] {
        let line = line_of("callers.py", comment);
        assert_eq!(
            writes_below(&format!("{function}:callers.py:line.{line}")),
            calls
        );
    }
    for count in 1..20 {
        assert_eq!(writes_below(&format!("made_{count:02}:")), f64::from(count));
    }
}

#[test]
fn an_allocation_belongs_to_its_python_function() {
    let sandbox = Sandbox::new();
    python(&sandbox, "pat_run -g heap", "heap.py").succeeds();
    let heap = sandbox.report("-O heap");
    for (function, mebibytes) in [("small", 5.0 * 4.0), ("large", 5.0 * 12.0)] {
        let found = heap.figure(function, "allocated_bytes") / f64::from(1 << 20);
        assert!(
            (found / mebibytes - 1.0).abs() < 0.05,
            "{function}: {found}"
        );
    }
}

#[test]
fn regions_are_recorded_under_pat_and_change_nothing() {
    let sandbox = Sandbox::new();
    let [plain, measured] =
        ["", "pat_run"].map(|prefix| python(&sandbox, prefix, "regions.py").succeeds());
    assert_eq!((&*plain.stderr, &plain.stdout), ("", &measured.stdout));
    assert_eq!(measured.warnings(), [""; 0]);
    let tree = sandbox.report("-O calltree");
    assert_eq!(tree.calls("<module> / Grid.sweep"), 4.0);
    assert_eq!(tree.calls("<module> / Grid.sweep / halo"), 4.0);
    // Each step of a generator or coroutine is a call, and none holds what ran between them.
    let regions = tree.without_sampled_functions();
    for (path, calls) in [
        ("made", 1.0),
        ("echo", 3.0),
        ("nap", 1.0),
        ("task", 4.0),
        ("task / waiting", 4.0),
    ] {
        assert_eq!(
            sum_of(&regions, "calls", |other| other == path),
            calls,
            "{path}"
        );
    }
    assert!(regions.figure("nap", "inclusive_time") >= 0.05);
}

#[test]
fn worker_processes_are_sampled_however_they_start() {
    for method in ["fork", "spawn", "forkserver"] {
        let sandbox = Sandbox::new();
        let mut run = python(&sandbox, "PAT_RT_INTERVAL=5000 pat_run", "workers.py");
        let outcome = run.arg(method).succeeds();
        let tree = sandbox.report("-O calltree");
        assert_eq!(tree.json["experiment"]["program"], "workers.py");
        assert_eq!(own_seconds(&outcome.stdout).count(), 2);
        for (name, seconds) in own_seconds(&outcome.stdout) {
            let end = format!("task / {name} / spin");
            let samples = sum_of(&tree, "samples", |path| path.ends_with(&end));
            assert_sampled(samples, 0.005, seconds, &format!("{method}: {name}"));
        }
    }
}

#[test]
fn a_wait_in_debians_mpi4py_has_its_python_line_and_cause() {
    let sandbox = Sandbox::new();
    let mut job = Mpi::open_mpi().run(&sandbox, 2);
    job.env("PAT_RT_SUMMARY", "0")
        .args(["pat_run", DEBIANS, "-B"])
        .arg(source("python/late.py"))
        .succeeds();
    let callers = sandbox.report("-O callers+src");
    for comment in ["# the first barrier", "# the second barrier"] {
        let line = line_of("late.py", comment);
        let path = format!("MPI / MPI_Barrier / step:late.py:line.{line}");
        assert_eq!(callers.calls(&path), 4.0);
    }
    let waits = &sandbox.report("-O wait_states").json["tables"];
    // A small cause may be native code, such as mpi4py's own.
    let rows = waits[0]["rows"].as_array().unwrap().iter();
    let callers = String::from_iter(rows.map(|row| row["path"].to_string()));
    let waits = waits.to_string();
    assert!(waits.contains("<module> > step > work"), "{waits}");
    assert!(!callers.contains("cpython"), "{callers}");
}

#[test]
fn the_ranks_of_torchrun_form_one_run() {
    let sandbox = Sandbox::new();
    let ranks = ["0", "1"].map(|rank| {
        let mut run = sandbox.command("pat_run");
        run.args([&interpreter(), "-c", "import time; time.sleep(0.2)"])
            .envs([("TORCHELASTIC_RUN_ID", "none"), ("WORLD_SIZE", "2")])
            .env("RANK", rank);
        run.spawn().unwrap()
    });
    for mut rank in ranks {
        assert!(rank.wait().unwrap().success());
    }
    assert_eq!(sandbox.report("").ranks_and_completeness(), (2, true));

    let mut wrong_order = sandbox.command("pat_run");
    let refusal = wrong_order.args(["torchrun", "train.py"]).ends().stderr;
    assert!(refusal.contains("--no-python pat_run python"), "{refusal}");
}

#[test]
fn an_unknown_python_gets_a_note() {
    let sandbox = Sandbox::new();
    let future = sandbox.compile("cc", "python/future.c", &["-shared", "-fPIC"]);
    let mut run = sandbox.command("pat_run");
    let outcome = run
        .env("LD_PRELOAD", future)
        .args(["sleep", "0.01"])
        .succeeds();
    let [warning] = outcome.warnings()[..] else {
        panic!("{outcome:?}");
    };
    assert!(
        warning.contains("this is Python 3.99.0, and pat reads"),
        "{warning}"
    );
}

#[test]
fn a_python_that_is_loaded_late_gets_a_note() {
    let sandbox = Sandbox::new();
    let future = source("python/future.c").display().to_string();
    let library = ["-shared", "-fPIC", "-DNAME=work", &future, "-o", "late.so"];
    sandbox.compile("cc", "sampling/named.c", &library);
    sandbox.compile("cc", "sampling/named.c", &[]);
    let mut run = sandbox.command("pat_run");
    run.args(["./named", ".", "./late.so"]).succeeds();
    let report = sandbox.pat_report("-f json").stdout;
    assert!(report.contains("loaded Python with dlopen"), "{report}");
}

#[test]
fn pythons_frames_can_be_switched_off() {
    let sandbox = Sandbox::new();
    python(&sandbox, "PAT_RT_PYTHON=0 pat_run -g heap", "heap.py").succeeds();
    let heap = sandbox.report("-O heap");
    assert!(heap.figure("", "allocated_bytes") > f64::from(60 << 20));
    assert!(!heap.has("large"));
}

/// `tests/frozen/freeze-python` has recorded it from `workers.py`.
#[test]
fn the_frozen_python_run_keeps_its_functions_and_workers() {
    let sandbox = Sandbox::new();
    let frozen = repository().join("tests/frozen/1-python");
    let mut copy = sandbox.command("cp");
    copy.arg("-r").arg(frozen).arg(EXPERIMENT).succeeds();
    let tree = sandbox.report("-O calltree");
    for (name, seconds) in [("light", 0.15), ("heavy", 0.45)] {
        let end = format!("task / {name} / spin");
        let samples = sum_of(&tree, "samples", |path| path.ends_with(&end));
        assert_sampled(samples, 0.01, seconds, name);
    }
}
