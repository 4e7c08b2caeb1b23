//! The program cannot tell that it is sampled.

use pat_tests::{Run, Sandbox};

use super::{build, sampled};

fn calm() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile(
        "gcc",
        "sampling/calm.c",
        &["-pthread", "-Wl,-z,now", "-rdynamic"],
    );
    sandbox.compile("gcc", "sampling/barred.c", &[]);
    sandbox
}

#[test]
fn no_wait_is_interrupted() {
    let sandbox = calm();
    for line in ["pat_run ./calm", "./barred pat_run ./calm"] {
        let outcome = sampled(&sandbox, line)
            .env("PAT_RT_INTERVAL", "200")
            .succeeds();
        assert_eq!(outcome.warnings(), [""; 0]);
        let threads = sandbox.report("-d sa -b fu,th");
        for thread in 0..2 {
            assert!(threads.figure(&format!("compute / thread.{thread}"), "samples") > 10.0);
        }
    }
}

#[test]
fn a_program_that_uses_the_signal_gets_only_its_own() {
    let sandbox = calm();
    let outcome = sampled(&sandbox, "pat_run ./calm urgent").succeeds();
    assert!(
        outcome.warnings()[0].starts_with("sampling stopped, since the program itself uses SIGURG")
    );
}

#[test]
fn a_longer_run_keeps_no_more_stacks() {
    let frames = |seconds| {
        let sandbox = build("gcc", &[]);
        sampled(&sandbox, &format!("pat_run ./shares {seconds}")).succeeds();
        sandbox.snapshots()[0].threads[&0].stacks.len()
    };
    // Rare instructions still turn up.
    assert!(frames(1.0) < frames(0.1) + 60);
}
