//! The runtime leaves the program's stacks, descriptor numbers and `dlerror` alone.

use std::os::unix::process::ExitStatusExt;

use pat_tests::{Mpi, Run, Sandbox};

use super::{assert_sampled, build, build_library, line, samples};

#[test]
fn a_sample_uses_none_of_a_coroutines_stack() {
    let sandbox = Sandbox::new();
    build(&sandbox, "stacks.c", &[]);
    line(&sandbox, "pat_run ./stacks coroutine").succeeds();
    assert_sampled(&sandbox, "crowded", 200.0);
}

#[test]
fn alternate_stacks_look_and_work_as_without_pat() {
    let sandbox = Sandbox::new();
    build(&sandbox, "stacks.c", &[]);
    for tool in ["", "pat_run"] {
        let run = |case| line(&sandbox, &format!("{tool} ./stacks {case}")).ends();
        assert_eq!(run("fault").status.code(), Some(42));
        assert_eq!(run("overflow").status.signal(), Some(libc::SIGSEGV));
        let outcome = run("alternate");
        assert!(outcome.status.success(), "{outcome:?}");
    }
    assert_sampled(&sandbox, "crowded", 500.0);
}

#[test]
fn a_handler_may_switch_its_context_or_leave_by_a_fortified_longjmp() {
    let sandbox = Sandbox::new();
    build(&sandbox, "stacks.c", &["-D_FORTIFY_SOURCE=2"]);
    line(&sandbox, "./stacks leave").succeeds();
    line(&sandbox, "pat_run ./stacks leave").succeeds();
    assert!(samples(&sandbox, "crowded") > 130.0);
}

#[test]
fn dlerror_keeps_its_message_across_mpi_calls() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        mpi.compile(&sandbox, "transparency/pending_error.c", &[]);
        let mut job = mpi.run(&sandbox, 2);
        job.args(["pat_run", "./pending_error"]).succeeds();
    }
}

#[test]
fn a_function_in_two_libraries_resolves_as_without_pat() {
    let sandbox = Sandbox::new();
    build_library(&sandbox, "rivals.c", "libfirst.so", &["-DNUMBER=1"]);
    let old_hash = ["-DNUMBER=2", "-Wl,--hash-style=sysv"];
    build_library(&sandbox, "rivals.c", "libsecond.so", &old_hash);
    let linked = ["-DCALLER", "-Wl,-rpath,.", "-L.", "-lsecond"];
    build_library(&sandbox, "rivals.c", "caller.so", &linked);
    build(&sandbox, "rivals.c", &[]);
    for (scope, answer) in [("", "12\n"), ("global", "11\n")] {
        let run = format!("./rivals ./libfirst.so ./caller.so {scope}");
        let alone = line(&sandbox, &run).succeeds().stdout;
        assert!(alone.starts_with(answer), "{alone}");
        let measured = line(&sandbox, &format!("pat_run -g omp {run}")).succeeds();
        assert_eq!(measured.stdout, alone);
        assert_eq!(sandbox.report("-d tr -b fu").calls("omp_test_lock"), 1.0);
    }
}

#[test]
fn a_new_thread_never_takes_the_lowest_descriptor() {
    let sandbox = Sandbox::new();
    build(&sandbox, "numbers.c", &[]);
    line(&sandbox, "pat_run ./numbers beside").succeeds();
    line(&sandbox, "PAT_RT_HWPC=page-faults pat_run ./numbers after").succeeds();
}

#[test]
fn a_file_that_took_the_number_of_standard_error_gets_no_message() {
    let sandbox = Sandbox::new();
    build(&sandbox, "numbers.c", &[]);
    line(&sandbox, "pat_run ./numbers stderr").succeeds();
    assert_eq!(std::fs::read(sandbox.path("data")).unwrap(), b"42\n");
    assert_eq!(sandbox.report("").ranks_and_completeness(), (1, true));
}

#[test]
fn characters_are_neither_lost_nor_doubled_with_and_without_threads() {
    let sandbox = Sandbox::new();
    build(&sandbox, "characters.c", &[]);
    let bytes = Vec::from_iter((0..=u8::MAX).cycle().take(100_000));
    std::fs::write(sandbox.path("in"), &bytes).unwrap();
    for tool in ["pat_run", "pat_run -g io"] {
        let command = format!("exec {tool} ./characters <in >out");
        line(&sandbox, "sh -c").arg(command).succeeds();
        assert!(std::fs::read(sandbox.path("out")).unwrap() == bytes);
    }
}
