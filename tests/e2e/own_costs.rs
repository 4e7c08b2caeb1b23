//! What the runtime does shows as its overhead, and never as the program's.

use pat_tests::{Mpi, Run, Sandbox};

#[test]
fn a_worker_that_only_makes_empty_calls_spends_its_time_in_pat() {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::open_mpi());
    let program = mpi.compile(&sandbox, "mpi/busy_worker.c", &["-pthread"]);
    let mut run = mpi.run(&sandbox, 1);
    run.env("PAT_RT_INTERVAL", "1000");
    let outcome = run.arg("pat_run").arg(program).succeeds();
    let cpu_seconds: f64 = outcome.stdout.trim().parse().unwrap();

    // Alone, such a call takes a few nanoseconds.
    let profile = sandbox.report("-O profile -T -s aggr_th=max");
    assert!(profile.time("OVERHEAD") > 0.7 * cpu_seconds);
    assert!(sandbox.report("-O account").figure("pat", "core_seconds") > 0.7 * cpu_seconds);
    for (path, _) in profile.rows() {
        assert!(!path.contains("pat_") && !path.contains("__tls_get_addr"));
    }
}

#[test]
fn reading_the_stacks_of_allocations_is_not_the_programs_time() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("gcc", "heap/many_stacks.c", &[]);
    let mut run = sandbox.command("pat_run");
    let outcome = run.args(["-g", "heap"]).arg(program).succeeds();
    let cpu_seconds: f64 = outcome.stdout.trim().parse().unwrap();
    // Alone, the program takes a millisecond.
    assert!(sandbox.report("").time("OVERHEAD") > 0.8 * cpu_seconds);
}
