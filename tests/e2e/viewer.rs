//! The viewer on real runs, in headless Chromium.

use pat_tests::{Mpi, Run, Sandbox, repository};

#[test]
#[ignore = "needs Chromium and Node"]
fn every_view_of_lammps_agrees_with_the_json_report() {
    let sandbox = Sandbox::new();
    for ranks in [2, 4] {
        Mpi::open_mpi()
            .run(&sandbox, ranks)
            .env("PAT_RT_EXPDIR_NAME", format!("melt{ranks}"))
            .envs([("PAT_RT_HWPC", "page-faults"), ("OMP_NUM_THREADS", "1")])
            .args("pat_run -g mpi lmp -log none -in".split(' '))
            .arg("/usr/share/lammps/examples/melt/in.melt")
            .succeeds();
    }
    let tests = repository().join("pat-report/viewer/test/lammps.test.js");
    sandbox.command("node").arg(tests).succeeds();
}
