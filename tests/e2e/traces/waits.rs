//! Planted delays are found, with their causes.

use std::collections::HashMap;
use std::time::Instant;

use pat_tests::{Mpi, Run, Sandbox};

use super::{TRACE, assert_within_5_percent, compile_with_api, delays, events};

/// Each scene of `delays.c`: its call, the kind of wait, who waits for whom, and the cause.
const SCENES: [(&str, &str, [u32; 2], &str, u32); 5] = [
    (
        "#2.sender / MPI_Recv",
        "late_sender",
        [1, 0],
        "#101.slow_sender",
        0,
    ),
    (
        "#3.receiver / MPI_Ssend",
        "late_receiver",
        [0, 1],
        "#102.slow_receiver",
        1,
    ),
    (
        "#4.collective / MPI_Allreduce(sync)",
        "collective",
        [0, 2],
        "#103.slow_member",
        2,
    ),
    (
        "#5.chain / MPI_Recv",
        "late_sender",
        [2, 1],
        "#104.root_cause",
        0,
    ),
    (
        "#6.wildcards / MPI_Waitall",
        "late_sender",
        [0, 2],
        "#105.slow_stranger",
        2,
    ),
];

#[track_caller]
fn assert_scenes(sandbox: &Sandbox, printed: &str, has_sync: bool) {
    let arrivals = printed.lines().filter_map(|line| line.rsplit_once(' '));
    let arrivals: HashMap<_, f64> = arrivals
        .map(|(who, at)| (who, at.parse().unwrap()))
        .collect();
    let report = sandbox.report("-O wait_states");
    for (call, kind, ranks, cause, culprit) in SCENES {
        let scene = call.split([' ', '.']).nth(1).unwrap();
        let [early, late] = ranks.map(|rank| arrivals[&*format!("{scene} {rank}")]);
        let call = if has_sync {
            call
        } else {
            call.trim_end_matches("(sync)")
        };
        let path = format!("{call} / pe.{}", ranks[0]);
        assert_within_5_percent(report.figure(&path, kind), late - early);
        let row = report.row(&path);
        assert!(row["cause"] == cause && row["cause_pe"] == culprit, "{row}");
    }
}

#[test]
fn delays_are_found_with_their_causes_and_make_up_the_critical_path() {
    for (mpi, sync) in Mpi::each().zip(["1", "0"].into_iter().cycle()) {
        let sandbox = Sandbox::new();
        let mut job = delays(mpi, &sandbox);
        let outcome = job.env("PAT_RT_MPI_SYNC", sync).arg("./delays").succeeds();
        assert_eq!(outcome.warnings(), [""; 0]);
        assert_scenes(&sandbox, &outcome.stdout, sync == "1");
        let [path, profile] =
            ["critical_path", "profile"].map(|it| sandbox.report(&format!("-O {it}")));
        for (.., cause, _) in SCENES {
            let row = format!("USER / {cause}");
            assert_within_5_percent(path.time(&row), 3.0 * profile.time(&row));
            assert_within_5_percent(path.figure(&row, "mean_time"), profile.time(&row));
        }
        let waits = sandbox
            .report("-O wait_states")
            .time("#2.sender / MPI_Recv / pe.1");
        assert!(
            sandbox
                .report("-O mpi_matrix")
                .figure("pe.0 / pe.1", "wait_time")
                > waits
        );
    }
}

fn skewed(options: &[&str]) -> (Sandbox, String) {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let options = [options, &["-shared", "-fPIC", "-lm"]].concat();
    sandbox.compile("gcc", "traces/skew.c", &options);
    let mut job = delays(mpi, &sandbox);
    job.env("PAT_RT_CLOCK", "monotonic");
    let printed = job
        .args(["env", "LD_PRELOAD=./skew", "./delays"])
        .succeeds()
        .stdout;
    (sandbox, printed)
}

#[test]
fn clocks_with_offset_and_drift_are_aligned() {
    let (sandbox, printed) = skewed(&[]);
    assert_scenes(&sandbox, &printed, true);
}

/// A synchronous send then seems to end before its receive is posted.
#[test]
fn waits_are_found_although_a_clock_is_off_within_its_error() {
    let sandbox = Sandbox::new();
    let mut job = delays(Mpi::open_mpi(), &sandbox);
    let printed = job.arg("./delays").succeeds().stdout;
    crate::report::rewrite(&sandbox, |snapshot| {
        if snapshot.rank.as_ref().unwrap().rank == 1 {
            for it in &mut snapshot.trace.as_mut().unwrap().offsets {
                (it.offset, it.error) = (5_000_000, 5_000_000);
            }
        }
    });
    assert_scenes(&sandbox, &printed, true);
}

#[test]
fn no_message_arrives_before_it_was_sent() {
    let (sandbox, _) = skewed(&["-DHUMP"]);
    let text = sandbox.pat_report("-O wait_states -s width=0").stdout;
    assert!(text.contains("They were moved later"), "{text}");
    let [starts, ends] = ["s", "f"].map(|phase| events(&sandbox, "", phase));
    assert_eq!([starts.len(), ends.len()], [6, 6]);
    for (start, end) in starts.iter().zip(&ends) {
        assert!(start["id"] == end["id"] && start["ts"].as_f64() <= end["ts"].as_f64());
    }
}

#[test]
fn work_in_turns_is_serialization_and_the_observations_say_so() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = compile_with_api(mpi, &sandbox, "traces/turns.c");
    mpi.run(&sandbox, 2).envs([TRACE]).arg(program).succeeds();
    let efficiency = sandbox.report("-O efficiency");
    for (key, expected) in [
        ("load_balance", 1.0),
        ("serialization", 0.5),
        ("transfer", 1.0),
    ] {
        assert!(
            (efficiency.figure("", key) - expected).abs() < 0.08,
            "{}",
            efficiency.json
        );
    }
    let (work, observations) = (
        sandbox.report("").time("USER / #1.work"),
        sandbox.report("-O observations"),
    );
    for kind in ["critical_imbalance", "late_partner"] {
        assert_eq!(observations.row(kind)["region"], "#1.work");
        assert_within_5_percent(observations.figure(kind, "seconds"), work);
    }
    // Whenever one works, the other waits.
    let activity = sandbox.report("-O activity -s bins=200");
    let is_half =
        |row: &serde_json::Value, key| (row[key].as_f64().unwrap_or(0.0) - 0.5).abs() < 0.01;
    let turns = activity
        .rows()
        .filter(|(_, row)| is_half(row, "user") && is_half(row, "sync"));
    let seconds: f64 = turns
        .map(|(_, it)| it["to"].as_f64().unwrap() - it["from"].as_f64().unwrap())
        .sum();
    assert!((seconds / (2.0 * work) - 1.0).abs() < 0.15, "{seconds}");
}

#[test]
fn threads_wait_at_openmp_barriers_and_the_critical_path_runs_through_them() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        sandbox.compile(compiler, "traces/team.c", &["-fopenmp"]);
        let mut run = sandbox.command("pat_run");
        let start = Instant::now();
        let printed = run
            .envs([TRACE])
            .args(["-g", "omp", "./team"])
            .succeeds()
            .stdout;
        let run_time = start.elapsed().as_secs_f64();
        let seconds: Vec<f64> = printed
            .split_whitespace()
            .map(|it| it.parse().unwrap())
            .collect();
        let (waits, path) = (
            sandbox.report("-O wait_states"),
            sandbox.report("-O critical_path"),
        );
        assert_within_5_percent(waits.figure("", "omp_barrier"), seconds[1] + seconds[2]);
        assert_eq!(waits.row("")["cause"], "REGION@team.c:11", "{compiler}");
        assert_within_5_percent(
            path.time("USER / REGION@team.c:11"),
            seconds[1] + seconds[2],
        );
        assert!(path.time("USER / (outside regions)") > seconds[0] * 0.99);
        assert!(path.time("") <= run_time);
    }
}

#[test]
fn the_start_of_a_team_is_on_the_critical_path_only_once() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        sandbox.compile(compiler, "traces/short_teams.c", &["-fopenmp"]);
        let mut run = sandbox.command("pat_run");
        run.envs([TRACE, ("OMP_WAIT_POLICY", "passive")])
            .args(["-g", "omp", "./short_teams"])
            .succeeds();
        let path = sandbox.report("-O critical_path").time("");
        let whole = sandbox.report("").time("");
        assert!(path <= whole * 1.001, "{compiler}: {path} of {whole}");
    }
}
