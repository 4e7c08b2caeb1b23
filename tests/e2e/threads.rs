//! Threads and OpenMP. The programs sleep and time themselves, so a busy machine moves both figures.

use std::fs;

use pat_tests::{Mpi, Report, Run, Sandbox, program, source};

/// The seconds for which a thread may be preempted between a probe and its own read of the clock.
const SLACK: f64 = 0.1;
/// `HALF` of `uneven.c`, in seconds.
const HALF: f64 = 0.4;

/// The row of the construct whose directive ends in the comment `mark`.
fn construct(kind: &str, file: &str, mark: &str) -> String {
    let text = fs::read_to_string(source(&format!("threads/{file}"))).unwrap();
    let is_directive =
        |line: &str| line.contains("omp ") && line.trim_end_matches(" */").ends_with(mark);
    format!(
        "{kind}@{file}:{}",
        text.lines().position(is_directive).unwrap() + 1
    )
}

fn seconds(printed: &str) -> [f64; 2] {
    let numbers = printed.split_whitespace().map(|word| word.parse().unwrap());
    numbers.collect::<Vec<_>>().try_into().unwrap()
}

#[track_caller]
fn assert_near(measured: f64, expected: f64) {
    assert!(
        (measured - expected).abs() < SLACK,
        "{measured} is not {expected}"
    );
}

/// The table has the times that the two threads printed, among so many threads.
#[track_caller]
fn assert_shared(threads: &Report, row: &str, [long, short]: [f64; 2], count: f64) {
    assert_eq!(threads.figure(row, "threads"), count);
    assert_near(threads.figure(row, "max_time"), long);
    assert_near(threads.time(row) * count, long + short);
}

/// The sum of a figure over the rows whose last label begins and ends so.
fn sum(report: &Report, start: &str, end: &str, key: &str) -> f64 {
    let rows = report.rows().filter(|(path, _)| {
        let label = path.rsplit(" / ").next().unwrap();
        label.starts_with(start)
            && label.ends_with(end)
            && label.ends_with(')') == end.ends_with(')')
    });
    rows.map(|(_, row)| row[key].as_f64().unwrap()).sum()
}

#[test]
fn an_openmp_thread_that_idles_half_the_time_shows_with_each_compiler() {
    for (compiler, file) in [
        ("gcc", "uneven.c"),
        ("clang", "uneven.c"),
        ("gfortran", "uneven.f90"),
    ] {
        println!("{compiler}");
        let sandbox = Sandbox::new();
        let program = sandbox.compile(compiler, &format!("threads/{file}"), &["-fopenmp", "-O2"]);
        let mut run = sandbox.command("pat_run");
        let outcome = run
            .args(["-g", "omp"])
            .arg(program)
            .env("OMP_NUM_THREADS", "4")
            .succeeds();
        assert_eq!(outcome.warnings(), [""; 0]);
        let (worked, region) = (
            seconds(&outcome.stdout),
            construct("REGION", file, "uneven"),
        );
        // Four threads were asked for, and the region uses two.
        assert_shared(&sandbox.report("-O threads"), &region, worked, 4.0);

        // The wait ends with the region, not with the serial code after it.
        let by_thread = sandbox.report("-b fu,th");
        let time = |row: &str, thread| by_thread.time(&format!("{row} / thread.{thread}"));
        let wait = format!("{region}(wait)");
        let primary_time = time(&region, 0) + time(&wait, 0) + time(&format!("{region}(ovhd)"), 0);
        let workers_wait = sandbox.report("").time(&format!("OMP / {wait}"));
        assert!(workers_wait > HALF / 2.0, "{workers_wait}");
        assert!(
            worked[1] + workers_wait < primary_time + SLACK,
            "{workers_wait} {primary_time}"
        );

        // On a busy machine, a further finding would take the table's room.
        let text = sandbox.pat_report("-T").stdout;
        for expected in [
            "Load Balance across Threads",
            "Imbalance across threads in REGION@",
            "Threads idle during",
        ] {
            assert!(text.contains(expected), "{text}");
        }
        if compiler == "gfortran" {
            assert_eq!(sandbox.report("").calls("OMP / omp_set_lock"), 2.0);
        }
    }
}

#[test]
fn workers_time_and_counts_fall_under_the_region_that_started_them() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        sandbox.compile(
            compiler,
            "threads/uneven.c",
            &["-fopenmp", "-finstrument-functions"],
        );
        sandbox
            .command("pat_build")
            .args(["-g", "omp", "-T", "main,step", "uneven"])
            .succeeds();
        sandbox
            .command(sandbox.path("uneven+pat"))
            .env("PAT_RT_HWPC", "page-faults")
            .succeeds();
        let tree = sandbox.report("-O calltree -s aggr_th=sum");
        let region = format!(
            "main / step / {}",
            construct("REGION", "uneven.c", "uneven")
        );
        assert_eq!((tree.calls("main / step"), tree.calls(&region)), (1.0, 2.0));
        let profile = sandbox.report("-b fu -s aggr_th=sum");
        let name = construct("REGION", "uneven.c", "uneven");
        assert!(profile.time(&name) >= 3.0 * HALF);
        // Only the worker touches its 1,000 pages.
        let faults = tree.row(&region)["counters"]["page-faults"]
            .as_f64()
            .unwrap();
        assert!((1000.0..1200.0).contains(&faults), "{compiler}: {faults}");
    }
}

#[test]
fn each_construct_is_counted_and_computes_the_same() {
    let builds = [
        ("gcc", &["-O2"][..]),
        ("clang", &[]),
        ("gcc", &["-l:libomp.so.5"]),
    ];
    for (compiler, options) in builds {
        println!("{compiler} {options:?}");
        let sandbox = Sandbox::new();
        let options = [&["-fopenmp", "-fno-optimize-sibling-calls"], options].concat();
        let program = sandbox.compile(compiler, "threads/constructs.c", &options);
        let expected = sandbox.command(&program).succeeds().stdout;
        let outcome = sandbox
            .command("pat_run")
            .args(["-g", "omp"])
            .arg(&program)
            .succeeds();
        assert_eq!(outcome.stdout, expected);

        let profile = sandbox.report("-s aggr_th=sum");
        let calls = |start: &str, end: &str| sum(&profile, start, end, "calls");
        // Ten regions in rounds, three more of three threads, three of two, and one of one.
        assert_eq!(calls("REGION@", ""), 30.0 + 9.0 + 6.0 + 1.0);
        assert_eq!(calls("REGION@", "(ovhd)"), 10.0 + 3.0 + 3.0 + 1.0);
        assert_eq!(calls("ORDERED@", ""), 150.0);
        assert_eq!(calls("CRITICAL@", ""), 3.0);
        assert_eq!(calls("omp_set_lock", ""), 3.0);
        // fibonacci(10) makes 176 tasks in 88 calls, and there are 9 others. One is untied.
        assert_eq!(calls("TASK@", ""), 185.0);
        assert_eq!(calls("TASKWAIT@", "(wait)"), 88.0);
        if options.contains(&"-l:libomp.so.5") {
            continue;
        }
        // GCC's static loop makes no call.
        assert_eq!(
            calls("LOOP@", ""),
            if compiler == "gcc" { 45.0 } else { 60.0 }
        );
        assert_eq!(calls("SECTIONS@", ""), 15.0);
        assert_eq!(calls("BARRIER@", "(wait)"), 4.0 * 15.0 + 3.0);
        assert!(calls("LOOP@", "(ovhd)") >= 150.0);
        let row = |kind, mark| format!("USER / {}", construct(kind, "constructs.c", mark));
        assert_eq!(profile.calls(&row("REGION", "sharing")), 15.0);
        assert_eq!(profile.calls(&row("REGION", "combined")), 15.0);
        assert_eq!(profile.calls(&row("TASK", "left")), 88.0);
        // Three threads hold the critical section for 0.1 s each, and one task sleeps as long.
        let measured = sandbox.report("-s overhead=include -s aggr_th=sum");
        assert!(sum(&measured, "CRITICAL@", "", "time") >= 0.3);
        assert!(sum(&measured, "CRITICAL@", "(wait)", "time") >= 0.1);
        assert!(sum(&measured, "TASK@", "", "time") >= 0.1);
    }
}

#[test]
fn a_cancelled_region_ends() {
    for compiler in ["gcc", "clang"] {
        let sandbox = Sandbox::new();
        let program = sandbox.compile(compiler, "threads/cancelled.c", &["-fopenmp"]);
        let mut run = sandbox.command("timeout");
        run.args(["60", "pat_run", "-g", "omp"]).arg(program);
        assert_eq!(run.env("OMP_CANCELLATION", "true").succeeds().stdout, "0\n");
        assert_eq!(sum(&sandbox.report(""), "REGION@", "", "calls"), 3.0);
        let has_note = sandbox.pat_report("").stdout.contains("OMP_CANCELLATION");
        assert_eq!(has_note, compiler == "gcc");
    }
}

#[test]
fn openmp_in_a_python_module_is_recorded_only_if_asked_for() {
    for compiler in ["gcc", "clang"] {
        for (options, regions) in [(&["-g", "omp"][..], 46.0), (&[], 0.0)] {
            let sandbox = Sandbox::new();
            let flags = ["-fopenmp", "-shared", "-fPIC", "-O2", "-Wl,-z,now"];
            sandbox.compile(compiler, "threads/constructs.c", &flags);
            let script = "import ctypes; ctypes.CDLL('./constructs').main()";
            sandbox
                .command("pat_run")
                .args(options)
                .args(["/usr/bin/python3", "-c", script])
                .succeeds();
            assert_eq!(sum(&sandbox.report(""), "REGION@", "", "calls"), regions);
        }
    }
}

#[test]
fn hybrid_runs_point_out_the_rank_whose_threads_are_uneven() {
    for (mpi, compiler) in Mpi::each().flat_map(|mpi| [(mpi, "gcc"), (mpi, "clang")]) {
        let sandbox = Sandbox::new();
        let mut build = mpi.compiler(&sandbox, "mpicc");
        build.env("OMPI_CC", compiler).env("MPICH_CC", compiler);
        build
            .args(["-g", "-O1", "-fopenmp", "-DHYBRID", "-o", "uneven"])
            .arg(source("threads/uneven.c"))
            .succeeds();
        let outcome = mpi
            .run(&sandbox, 2)
            .args(["pat_run", "-g", "mpi,omp", "./uneven"])
            .succeeds();
        let region = construct("REGION", "uneven.c", "uneven");
        let threads = sandbox.report("-O threads -s pe=ALL");
        assert_shared(
            &threads,
            &format!("{region} / pe.1"),
            seconds(&outcome.stdout),
            2.0,
        );
        assert!(threads.figure(&format!("{region} / pe.0"), "min_time") >= 2.0 * HALF);
        assert_eq!(threads.row(&region)["marks"], "~");
        let funneled = construct("REGION", "uneven.c", "funneled");
        assert_eq!(
            sandbox
                .report("-O calltree")
                .calls(&format!("main / {funneled} / MPI_Barrier")),
            1.0
        );
    }
}

#[test]
fn pthreads_std_threads_and_rayon_show_their_idle_threads() {
    let sandbox = Sandbox::new();
    let posix = sandbox.compile(
        "gcc",
        "threads/posix.c",
        &["-pthread", "-finstrument-functions"],
    );
    let outcome = sandbox
        .command("pat_run")
        .args(["-T", "work"])
        .arg(posix)
        .succeeds();
    assert_shared(
        &sandbox.report("-O threads"),
        "work",
        seconds(&outcome.stdout),
        2.0,
    );

    let outcome = sandbox.command(program("workers")).succeeds();
    assert_shared(
        &sandbox.report("-O threads"),
        "work",
        seconds(&outcome.stdout),
        2.0,
    );

    let mut rayon = sandbox.command(program("workers"));
    let outcome = rayon.arg("rayon").env("RAYON_NUM_THREADS", "3").succeeds();
    assert_shared(
        &sandbox.report("-O threads"),
        "work",
        seconds(&outcome.stdout),
        3.0,
    );
}
