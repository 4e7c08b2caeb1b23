//! Where experiments go, and that runs never mix.

use std::fs;
use std::process::{Command, Stdio};

use pat_tests::{EXPERIMENT, Mpi, Report, Run, Sandbox, program};

fn calls(sandbox: &Sandbox, calls: u32) -> Command {
    let mut command = sandbox.command(program("regions"));
    command.args(["calls", &calls.to_string()]);
    command
}

/// The report of each run in the experiment.
fn runs(sandbox: &Sandbox) -> Vec<Report> {
    let folders = fs::read_dir(sandbox.path(EXPERIMENT))
        .unwrap()
        .map(|it| it.unwrap().path());
    let report = |run| {
        sandbox
            .command("pat_report")
            .args(["-T", "-f", "json"])
            .arg(run)
            .succeeds()
    };
    folders
        .filter(|it| it.is_dir())
        .map(|run| Report::parse(&report(run).stdout))
        .collect()
}

#[test]
fn the_default_directory_is_named_after_the_program_and_printed() {
    let sandbox = Sandbox::new();
    let outcome = calls(&sandbox, 1)
        .env_remove("PAT_RT_EXPDIR_NAME")
        .env("PAT_RT_EXPDIR_BASE", "a/b")
        .succeeds();
    let printed = outcome
        .stderr
        .strip_prefix("pat: experiment: ")
        .unwrap()
        .trim_end();
    assert!(printed.contains("/a/b/regions+"), "{printed}");
    sandbox.command("pat_report").arg(printed).succeeds();
}

#[test]
fn a_second_run_keeps_the_first_and_is_the_one_reported() {
    let sandbox = Sandbox::new();
    calls(&sandbox, 3).succeeds();
    let first_run = sandbox.files(EXPERIMENT)[0]
        .parent()
        .unwrap()
        .file_name()
        .unwrap()
        .to_owned();
    calls(&sandbox, 5).succeeds();
    assert_eq!(sandbox.report("").calls("USER / regions::plain"), 5.0);
    let text = sandbox.pat_report("");
    assert!((text.stdout + &text.stderr).contains(first_run.to_str().unwrap()));
    let sum: f64 = runs(&sandbox)
        .iter()
        .map(|run| run.calls("USER / regions::plain"))
        .sum();
    assert_eq!(sum, 8.0);
}

#[test]
fn jobs_that_run_at_once_do_not_mix() {
    for mpi in Mpi::each() {
        let (sandbox, ranks) = (Sandbox::new(), mpi.program("ranks"));
        let jobs = [0, 1].map(|job| {
            let scratch = sandbox.path(job.to_string());
            fs::create_dir(&scratch).unwrap();
            mpi.run(&sandbox, 2)
                .arg(&ranks)
                .env("TMPDIR", scratch)
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        });
        assert!(
            jobs.map(|mut job| job.wait().unwrap())
                .iter()
                .all(|it| it.success())
        );
        let runs = runs(&sandbox);
        assert_eq!(runs.len(), 2);
        for run in runs {
            assert_eq!(run.ranks_and_completeness(), (2, true));
            assert_eq!(run.calls("USER / shift"), 3.0);
        }
    }
}

#[test]
fn an_unwritable_directory_gives_one_warning_and_the_job_goes_on() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        // Not even root can make a directory inside a file.
        fs::write(sandbox.path("file"), "").unwrap();
        let mut job = mpi.run(&sandbox, 2);
        job.arg(mpi.program("ranks")).envs([
            ("PAT_RT_EXPDIR_BASE", "file"),
            ("PAT_RT_FLUSH_INTERVAL", "0.05"),
        ]);
        let outcome = job.succeeds();
        assert!(
            matches!(outcome.warnings()[..], [line] if line.starts_with("cannot write to")),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_limit_on_file_size_does_not_kill_the_program() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("sh");
    let outcome = shell
        .args(["-c", "ulimit -f 0; exec \"$0\" calls 1"])
        .arg(program("regions"))
        .succeeds();
    assert!(outcome.warnings()[0].starts_with("cannot write to"));
}

#[test]
fn enable_0_writes_and_prints_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(
        calls(&sandbox, 1)
            .env("PAT_RT_ENABLE", "0")
            .succeeds()
            .stderr,
        ""
    );
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn a_program_without_mpi_takes_its_rank_from_the_launcher() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        mpi.run(&sandbox, 3)
            .arg(program("regions"))
            .args(["calls", "4"])
            .succeeds();
        let report = sandbox.report("");
        assert_eq!(report.ranks_and_completeness(), (3, true));
        assert_eq!(report.calls("USER / regions::plain"), 4.0);
    }
}
