//! Programs whose shares are known.

use pat_tests::{Mpi, Report, Run, Sandbox, program};

use super::{assert_three_to_one, below, build, sampled};

#[track_caller]
fn assert_functions_add_up(profile: &Report) {
    for key in ["time", "samples"] {
        let functions = profile.rows().filter(|(path, row)| {
            path.contains(" / ") && (key == "samples" || row["marks"] != "*")
        });
        let sum: f64 = functions.filter_map(|(_, row)| row[key].as_f64()).sum();
        assert!((sum / profile.figure("", key) - 1.0).abs() < 1e-6, "{key}");
    }
}

#[test]
fn c_has_its_shares_callers_and_lines() {
    let source = include_str!("../../programs/sampling/shares.c");
    let line = 1 + source
        .lines()
        .position(|line| line.contains("the hot line"))
        .unwrap();
    for compiler in ["gcc", "clang"] {
        let sandbox = build(compiler, &[]);
        assert_eq!(
            sampled(&sandbox, "pat_run ./shares").succeeds().warnings(),
            [""; 0]
        );
        let tree = sandbox.report("-O calltree");
        let [heavy, light] = ["heavy", "light"]
            .map(|caller| tree.figure(&format!("main / work / step / {caller} / spin"), "samples"));
        assert_three_to_one(heavy, light);
        assert_eq!(
            sandbox
                .report("-O callers")
                .figure("USER / spin / heavy / step", "samples"),
            heavy
        );

        let profile = sandbox.report("");
        assert_functions_add_up(&profile);
        assert!(
            (0.45..0.65).contains(&profile.time("USER / spin")),
            "{}",
            profile.json
        );
        assert!(profile.row("USER / spin")["calls"].is_null());
        let lines = sandbox.report("-O samp_profile+src");
        let (_, hot) = lines
            .rows()
            .find(|row| row.0.ends_with(&format!("shares.c / line.{line}")))
            .unwrap();
        assert!(hot["samples_pct"].as_f64().unwrap() > 90.0);
    }
}

#[test]
fn fortran_has_its_shares_and_names() {
    let sandbox = Sandbox::new();
    sandbox.compile("gfortran", "sampling/shares.f90", &["-O2", "-fno-inline"]);
    sandbox.command("pat_build").arg("shares").succeeds();
    sampled(&sandbox, "./shares+pat").succeeds();
    let tree = sandbox.report("-O calltree");
    assert_three_to_one(
        below(&tree, " / kernels::heavy"),
        below(&tree, " / kernels::light"),
    );
}

#[test]
fn a_timer_takes_the_samples_where_perf_event_is_denied() {
    let sandbox = build("gcc", &[]);
    sandbox.compile("gcc", "sampling/barred.c", &[]);
    // The timer fires on the kernel's ticks. A step of the usual length takes about one tick, and
    // ends with a read of the CPU clock, where a busy machine switches threads. So each sample could
    // hit it at the same point. These steps span many ticks.
    assert_eq!(
        sampled(&sandbox, "./barred pat_run ./shares 2 20")
            .succeeds()
            .warnings(),
        [""; 0]
    );
    let tree = sandbox.report("-O calltree");
    assert_three_to_one(below(&tree, "step / heavy"), below(&tree, "step / light"));
    assert!((1000.0..3000.0).contains(&tree.figure("", "samples")));
}

#[test]
fn a_thread_that_idles_half_the_time_has_half_the_samples() {
    let sandbox = build("gcc", &[]);
    sampled(&sandbox, "pat_run ./shares threads").succeeds();
    let tree = sandbox.report("-O calltree");
    let [busy, idle] =
        ["busy", "half_idle"].map(|function| tree.figure(function, "inclusive_samples"));
    assert!((1.7..2.3).contains(&(busy / idle)), "{busy} : {idle}");
}

#[test]
fn openmp_workers_are_sampled() {
    let sandbox = build("gcc", &["-fopenmp"]);
    sampled(&sandbox, "pat_run ./shares openmp").succeeds();
    let threads = sandbox.report("-d sa -b fu,th");
    for thread in 0..2 {
        assert!(
            (200.0..330.0).contains(&threads.figure(&format!("spin / thread.{thread}"), "samples"))
        );
    }
}

#[test]
fn an_annotated_program_keeps_its_regions_exact() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(program("sampled"));
    command.env("RAYON_NUM_THREADS", "2").succeeds();
    assert!(sandbox.report("").row("")["samples"].is_null());
    assert!(
        sandbox
            .pat_report("-O samp_profile")
            .stdout
            .contains("Nothing was sampled")
    );

    command
        .envs([
            ("PAT_RT_EXPERIMENT", "samp_cs_time"),
            ("PAT_RT_INTERVAL", "500"),
        ])
        .succeeds();
    let tree = sandbox.report("-O calltree");
    let solve = "sampled::main / sampled::solve";
    let [heavy, light] = ["heavy", "light"].map(|name| format!("{solve} / sampled::{name}"));
    assert_three_to_one(
        tree.figure(&heavy, "inclusive_samples"),
        tree.figure(&light, "inclusive_samples"),
    );
    // The region keeps its measured time, of which its callees have their parts.
    let measured = sandbox.report("-O profile").time("USER / sampled::solve");
    let [whole, part] = [solve, &heavy].map(|path| tree.figure(path, "inclusive_time"));
    assert!((whole - measured).abs() < 1e-6 && (0.2..measured).contains(&part));
    assert!(
        below(&tree, "sampled::on_a_thread") > 0.0 && below(&tree, "sampled::in_the_pool") > 0.0
    );
    assert_eq!(
        sandbox
            .snapshots()
            .iter()
            .map(|snapshot| snapshot.threads.len())
            .max(),
        Some(3)
    );
}

#[test]
fn ranks_show_their_imbalance_beside_exact_mpi_calls() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, "sampling/uneven.c", &[]);
        mpi.run(&sandbox, 2)
            .args(["env", "PAT_RT_INTERVAL=1000", "pat_run", "./uneven"])
            .succeeds();
        let profile = sandbox.report("");
        assert_eq!(profile.calls("MPI / MPI_Barrier"), 1.0);
        assert_functions_add_up(&profile);
        // Of 0.2 and 0.6 seconds: (0.6 - 0.4) / 0.6 * 2 / (2 - 1).
        for key in ["imb_pct", "imb_samples_pct"] {
            assert!(
                (profile.figure("USER / compute", key) - 66.7).abs() < 8.0,
                "{key}"
            );
        }
        assert!(
            sandbox
                .snapshots()
                .iter()
                .all(|snapshot| snapshot.threads.len() == 1)
        );
    }
}

#[test]
fn lammps_agrees_with_its_own_breakdown() {
    let sandbox = Sandbox::new();
    let mut job = Mpi::open_mpi().run(&sandbox, 1);
    job.args("env PAT_RT_INTERVAL=1000 pat_run lmp -log none -in in".split(' '));
    let melt = std::fs::read_to_string("/usr/share/lammps/examples/melt/in.melt").unwrap();
    // Its timers read the wall clock, which also runs while other programs have the CPU.
    std::fs::write(
        sandbox.path("in"),
        format!("timer full\n{}", melt.replace("250", "500")),
    )
    .unwrap();
    let output = job.succeeds().stdout;
    let cpu_seconds = |section: &str| {
        let line = output
            .lines()
            .find(|line| line.starts_with(section) && line.contains('|'))
            .unwrap();
        let cell = |at| {
            line.split('|')
                .nth(at)
                .unwrap()
                .trim()
                .parse::<f64>()
                .unwrap()
        };
        cell(2) * cell(5) / 100.0
    };
    let tree = sandbox.report("-O calltree");
    let all: f64 = ["Pair", "Neigh", "Comm", "Output", "Modify"]
        .map(cpu_seconds)
        .iter()
        .sum();
    let run = "LAMMPS_NS::Verlet::run(int)";
    for (section, function) in [
        ("Pair", "PairLJCut::compute(int, int)"),
        ("Neigh", "Neighbor::build(int)"),
    ] {
        let own = cpu_seconds(section) / all;
        let share = below(&tree, &format!("{run} / LAMMPS_NS::{function}")) / below(&tree, run);
        println!("{section}: LAMMPS {own:.3}, sampled {share:.3}");
        assert!((share - own).abs() < 0.05);
    }
}

#[test]
fn overflow_samples_count_events_and_have_no_time() {
    let sandbox = build("gcc", &[]);
    let mut command = sandbox.command("pat_run");
    command
        .args(["./shares", "faults"])
        .env("PAT_RT_EXPERIMENT", "samp_cs_ovfl");
    assert_eq!(
        command
            .env("PAT_RT_HWPC_OVERFLOW", "page-faults:50")
            .succeeds()
            .warnings(),
        [""; 0]
    );
    let profile = sandbox.report("");
    assert!((profile.figure("USER / touch", "samples") - 10000.0 / 50.0).abs() < 20.0);
    assert!(profile.row("USER / touch")["time"].is_null());

    let outcome = command
        .env("PAT_RT_HWPC_OVERFLOW", "page-fautls:50")
        .succeeds();
    assert!(
        outcome.warnings()[0].starts_with("samples are taken on CPU time, and not on page-fautls")
    );
    assert!(sandbox.report("").time("USER / spin") > 0.0);
}

#[test]
fn variables_limit_the_stack_depth_and_the_sampled_code() {
    let sandbox = build("gcc", &[]);
    let tree_with = |name, value| {
        let outcome = sampled(&sandbox, "pat_run ./shares 0.05")
            .env(name, value)
            .succeeds();
        (sandbox.report("-O calltree"), outcome.warnings().join(""))
    };
    assert!(
        tree_with("PAT_RT_CALLSTACK", "1")
            .0
            .has("step / heavy / spin")
    );
    assert!(
        tree_with("PAT_RT_EXPERIMENT", "SAMP_PC_TIME")
            .0
            .has("heavy / spin")
    );
    assert!(tree_with("PAT_RT_EXPERIMENT", "trace").0.row("")["samples"].is_null());
    assert!(
        tree_with("PAT_RT_SIZE", "0x100000")
            .0
            .has("main / work / step / heavy")
    );
    let (tree, _) = tree_with("PAT_RT_SIZE", "16");
    assert!(!tree.has("main") && tree.figure("", "samples") > 20.0);
    let (tree, warning) = tree_with("PAT_RT_CALLSTACK", "deep");
    assert!(tree.has("main / work"));
    assert_eq!(
        warning,
        "PAT_RT_CALLSTACK=deep is ignored: it takes a depth, such as 8"
    );
}

#[test]
fn switches_stop_samples() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_api("gcc", "sampling/shares.c", &[]);
    // PAT_record, PAT_state, PAT_sampling_state and PAT_tracing_state.
    for (switch, stops) in [true, true, true, false].into_iter().enumerate() {
        sampled(&sandbox, &format!("./shares switches {switch}")).succeeds();
        let tree = sandbox.report("-O calltree");
        assert_eq!(below(&tree, "heavy") == 0.0, stops, "{switch}");
        assert!(below(&tree, "light") > 0.0);
    }
}

#[test]
fn a_step_as_long_as_the_interval_is_sampled_evenly() {
    let sandbox = Sandbox::new();
    sandbox.compile("gcc", "sampling/steady.c", &[]);
    sampled(&sandbox, "pat_run ./steady").succeeds();
    let tree = sandbox.report("-O calltree");
    for function in ["first", "second", "third", "fourth"] {
        let share = below(&tree, function) / below(&tree, "main");
        assert!((0.17..0.33).contains(&share), "{function}: {share}");
    }
}
