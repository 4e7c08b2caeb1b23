//! Control flow that leaves the stack, or the process: fibers, jumps, `MPI_Pcontrol`, children, and
//! MPI through `dlsym`.

use pat_tests::{EXPERIMENT, Mpi, Outcome, Run, Sandbox};

/// What a program with `naps.h` has measured itself.
struct Naps {
    total: f64,
    sums: Vec<f64>,
}

impl Naps {
    fn of(outcome: &Outcome) -> Self {
        let words = outcome.stdout.split_whitespace();
        let mut sums = Vec::from_iter(words.map(|word| word.parse().unwrap()));
        let total = sums.remove(0);
        Self { total, sums }
    }

    /// Checks that `time` has the naps of these sums, and none of the others.
    #[track_caller]
    fn assert_only(&self, sums: &[usize], time: f64, what: &str) {
        let own: f64 = sums.iter().map(|&sum| self.sums[sum]).sum();
        let others = self.sums.iter().sum::<f64>() - own;
        // The report takes off the probes' cost, and the two clocks differ a little.
        let slack = 0.002 + 0.01 * self.total;
        let bounds = own - slack..self.total - others + slack;
        assert!(bounds.contains(&time), "{what}: {time} not in {bounds:?}");
    }
}

fn pat_run(sandbox: &Sandbox, words: &str) -> Outcome {
    let _ = std::fs::remove_dir_all(sandbox.path(EXPERIMENT));
    let mut command = sandbox.command("pat_run");
    command.args(words.split(' ')).succeeds()
}

/// The default report, with single spaces between its words.
fn report_text(sandbox: &Sandbox) -> String {
    let text = sandbox.pat_report("").stdout;
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn with_fibers() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut options = vec!["-finstrument-functions", "-pthread", "-U_FORTIFY_SOURCE"];
    if cfg!(target_arch = "x86_64") {
        sandbox.compile("gcc", "control/fcontext.c", &["-shared", "-fPIC"]);
        options.extend(["-Wl,--no-as-needed", "./fcontext"]);
    }
    sandbox.compile_with_api("gcc", "control/fibers.c", &options);
    sandbox
}

#[test]
fn a_fibers_regions_have_only_its_own_time_however_it_switches() {
    let sandbox = with_fibers();
    let mut ways = vec!["swapcontext", "within", "setcontext", "longjmp"];
    if cfg!(target_arch = "x86_64") {
        ways.push("boost");
    }
    for how in ways {
        let (run, is_traced) = (format!("-u ./fibers {how}"), how == "setcontext");
        let _ = std::fs::remove_dir_all(sandbox.path(EXPERIMENT));
        let mut command = sandbox.command("pat_run");
        command.env("PAT_RT_SUMMARY", if is_traced { "0" } else { "1" });
        let outcome = command.args(run.split(' ')).succeeds();
        assert_eq!(outcome.warnings(), [""; 0], "{run}");
        let naps = Naps::of(&outcome);
        let window = if is_traced { "-s window=0:" } else { "" };
        let tree = sandbox.report(&format!("-O calltree {window}"));
        for (path, sums) in [
            ("main / schedule", &[0, 1, 2][..]),
            ("main / schedule / quick", &[1]),
            ("main / schedule / quick / #1.short", &[1]),
            ("main / schedule / slow", &[2]),
            ("main / schedule / slow / #1.long", &[2]),
        ] {
            naps.assert_only(
                sums,
                tree.figure(path, "inclusive_time"),
                &format!("{run}: {path}"),
            );
        }
        assert_eq!(tree.calls("main / schedule / slow / #1.long"), 1.0);
    }

    let outcome = pat_run(&sandbox, "-u ./fibers threads");
    assert_eq!(outcome.warnings(), [""; 0]);
    let threads = sandbox.report("-d ti,tr -b fu,th");
    for (region, sum) in [("#1.short", 1), ("#1.long", 2)] {
        let on_each = threads.rows();
        let on_each = on_each.filter(|(path, _)| path.starts_with(&format!("{region} / ")));
        let times = Vec::from_iter(on_each.map(|(_, row)| row["time"].as_f64().unwrap()));
        assert_eq!(times.len(), 2);
        Naps::of(&outcome).assert_only(&[sum], times.iter().sum(), region);
    }
}

#[test]
fn regions_on_fibers_that_switch_unseen_are_left_out_with_a_note() {
    let sandbox = with_fibers();
    let note = "regions on fibers whose switches pat cannot follow are missing";
    for settings in ["", "PAT_RT_SUMMARY=0", "PAT_RT_EXPERIMENT=samp_cs_time"] {
        let _ = std::fs::remove_dir_all(sandbox.path(EXPERIMENT));
        let mut command = sandbox.command("env");
        command.args(settings.split_whitespace());
        let outcome = command
            .args(["pat_run", "-u", "./fibers", "unseen"])
            .succeeds();
        assert!(outcome.stderr.contains(note), "{outcome:?}");
        assert!(report_text(&sandbox).contains(note));
        let profile = sandbox.report("");
        assert!(profile.rows().all(|(path, _)| !path.contains("#1.")));
        Naps::of(&outcome).assert_only(&[0, 1, 2], profile.time("USER / schedule"), settings);
    }

    let outcome = pat_run(&sandbox, "env PAT_RT_TRUST_FIBERS=1 ./fibers unseen");
    assert!(!outcome.stderr.contains(note), "{outcome:?}");
    assert_eq!(sandbox.report("").calls("USER / #1.long"), 1.0);
}

#[test]
fn a_jump_ends_the_functions_and_the_io_call_that_it_skips() {
    for fortify in ["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"] {
        let sandbox = Sandbox::new();
        let options = ["-finstrument-functions", fortify];
        sandbox.compile("gcc", "control/jumps.c", &options);
        let outcome = pat_run(&sandbox, "-u -g io ./jumps");
        assert_eq!(outcome.warnings(), [""; 0]);
        let (naps, tree) = (Naps::of(&outcome), sandbox.report("-O calltree"));
        for (path, sums) in [
            ("main / catching", &[0, 1][..]),
            ("main / catching / descend", &[1]),
            ("main / catching / inlined", &[]),
            ("main / catching / writing", &[]),
            ("main / catching / writing / write", &[]),
        ] {
            naps.assert_only(sums, tree.figure(path, "inclusive_time"), path);
        }
        let handler = "main / catching / writing / write / on_signal";
        assert_eq!(tree.calls(handler), 2.0);
    }
}

#[test]
fn a_jump_out_of_an_mpi_call_ends_it_and_later_calls_count() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        let program = mpi.compile(&sandbox, "control/handler_jumps.c", &[]);
        let outcome = mpi.run(&sandbox, 1).arg("pat_run").arg(program).succeeds();
        let profile = sandbox.report("");
        assert_eq!(profile.calls("MPI / MPI_Send"), 3.0);
        assert_eq!(profile.calls("MPI / MPI_Allreduce"), 3.0);
        Naps::of(&outcome).assert_only(&[1], profile.time("MPI / MPI_Send"), "MPI_Send");
    }
}

#[test]
fn mpi_pcontrol_switches_recording_and_says_so() {
    let (mpi, sandbox) = (Mpi::all().last().unwrap(), Sandbox::new());
    mpi.compile(&sandbox, "control/pcontrol.c", &[]);
    // The barriers after the first level count 1, those after the second 2, and so on.
    for (command, barriers, warnings) in [
        ("pat_run ./pcontrol 3 0 2 1 0", 1 + 8, 0),
        // IPM's regions and commands.
        ("pat_run ./pcontrol 1 -1 0", 1 + 2 + 4, 0),
        ("pat_run ./pcontrol 3 0 0", 1, 1),
        ("env PAT_RT_TRACE_API=0 pat_run ./pcontrol 3 0 0", 7, 0),
    ] {
        let _ = std::fs::remove_dir_all(sandbox.path(EXPERIMENT));
        let outcome = mpi.run(&sandbox, 1).args(command.split(' ')).succeeds();
        assert_eq!(outcome.warnings().len(), warnings, "{outcome:?}");
        let report = sandbox.report("");
        assert_eq!(report.calls("MPI / MPI_Barrier"), f64::from(barriers));
        let is_noted = report.json.to_string().contains("MPI_Pcontrol(0)");
        assert_eq!(is_noted, barriers != 7, "{command}");
    }
}

#[test]
fn mpi_pcontrol_works_in_fortran() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        let program = mpi.compile(&sandbox, "control/levels.f90", &[]);
        mpi.run(&sandbox, 1).arg("pat_run").arg(program).succeeds();
        assert_eq!(sandbox.report("").calls("MPI / MPI_Barrier"), 2.0);
    }
}

#[test]
fn mpi_functions_from_the_librarys_handle_are_recorded() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        let program = sandbox.compile("gcc", "control/by_handle.c", &[]);
        let mut job = mpi.run(&sandbox, 1);
        let outcome = job.arg("pat_run").args([program, mpi.library()]).succeeds();
        assert_eq!(outcome.warnings(), [""; 0]);
        assert_eq!(sandbox.report("").calls("MPI / MPI_Barrier"), 10.0);
    }
}

#[test]
fn a_spawned_job_is_named_as_missing_and_the_advice_records_it() {
    let (mpi, sandbox) = (Mpi::open_mpi(), Sandbox::new());
    mpi.compile(&sandbox, "control/spawner.c", &[]);
    let command = "pat_run ./spawner pat_run ./spawner".split(' ');
    let outcome = mpi.run(&sandbox, 1).args(command).succeeds();
    let note = "MPI_Comm_spawn started are missing from this run";
    assert_eq!(outcome.stderr.matches(note).count(), 1, "{outcome:?}");
    let runs = std::fs::read_dir(sandbox.path(EXPERIMENT)).unwrap();
    let mut runs = Vec::from_iter(runs.map(|run| {
        let mut report = sandbox.command("pat_report");
        report.args(["-T", "-f", "json"]).arg(run.unwrap().path());
        let json = report.succeeds().stdout;
        let barriers = pat_tests::Report::parse(&json).calls("MPI / MPI_Barrier");
        (barriers as u32, json.contains(note))
    }));
    runs.sort_unstable();
    assert_eq!(runs, [(1, true), (2, false)]);
}

#[test]
fn forked_workers_are_named_with_their_cpu_time() {
    #[track_caller]
    fn assert_has_the_time(text: &str, before: &str) {
        let (_, rest) = text.split_once(before).expect(text);
        let mut words = rest.split(' ');
        let number: f64 = words.next().unwrap().parse().unwrap();
        let unit = if words.next() == Some("ms") {
            1e-3
        } else {
            1.0
        };
        // The time of a child that lives on comes in ticks of 10 ms.
        assert!((0.17..0.5).contains(&(number * unit)), "{text}");
    }
    let sandbox = Sandbox::new();
    sandbox.compile("gcc", "control/forker.c", &[]);
    pat_run(&sandbox, "./forker busy");
    assert_has_the_time(&report_text(&sandbox), "child processes used ");
    let outcome = pat_run(&sandbox, "./forker");
    assert_has_the_time(&outcome.stderr, "forked workers, which used ");
}

#[test]
fn a_go_program_is_told_what_it_will_lack() {
    let sandbox = Sandbox::new();
    sandbox.compile("gcc", "control/like_go.c", &[]);
    let outcome = pat_run(&sandbox, "./like_go");
    assert!(outcome.stderr.contains("is a Go program"), "{outcome:?}");
}
