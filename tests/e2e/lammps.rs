//! LAMMPS, unmodified, with Open MPI's own monitoring as the oracle.

use std::fs;
use std::process::Command;

use pat_tests::{Matrix, Mpi, Run, Sandbox};

const EXAMPLES: &str = "/usr/share/lammps/examples";

/// Open MPI's launcher, told to count each rank's messages.
pub(crate) fn monitored(sandbox: &Sandbox, ranks: u32) -> Command {
    let mut job = Mpi::open_mpi().run(sandbox, ranks);
    job.args("--mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3".split(' '));
    job.args(["--mca", "pml_monitoring_filename"])
        .arg(sandbox.path("monitor"));
    job.envs([("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")]);
    job
}

/// Lines such as `E 0 1 18868124 bytes …` give what the program itself sent.
pub(crate) fn monitored_matrix(sandbox: &Sandbox, ranks: u32) -> Matrix {
    let files = (0..ranks)
        .map(|rank| fs::read_to_string(sandbox.path(format!("monitor.{rank}.prof"))).unwrap());
    let text: String = files.collect();
    let entries = text.lines().filter_map(|line| {
        let mut fields = line
            .strip_prefix("E\t")?
            .split_whitespace()
            .map(|it| it.parse::<u64>().unwrap());
        Some((
            (fields.next()? as u32, fields.next()? as u32),
            fields.next()?,
        ))
    });
    entries.filter(|&(_, bytes)| bytes > 0).collect()
}

/// The table of thermodynamic values.
fn results(output: &str) -> Vec<&str> {
    let table = output
        .lines()
        .skip_while(|line| !line.trim_start().starts_with("Step"));
    let table: Vec<_> = table
        .take_while(|line| !line.starts_with("Loop time"))
        .collect();
    assert!(table.len() > 2, "{output}");
    table
}

/// Runs the input with and without pat, and compares the results and the bytes.
fn measure(sandbox: &Sandbox, ranks: u32, input: &str) {
    let lammps = ["lmp", "-log", "none", "-in", input];
    let plain = Mpi::open_mpi().run(sandbox, ranks).args(lammps).succeeds();
    let measured = monitored(sandbox, ranks)
        .args(["pat_run", "-g", "mpi"])
        .args(lammps)
        .succeeds();
    assert_eq!(measured.warnings(), [""; 0]);
    assert_eq!(results(&measured.stdout), results(&plain.stdout));
    let expected = monitored_matrix(sandbox, ranks);
    assert!(expected.len() >= 2 * ranks as usize);
    assert_eq!(sandbox.matrix(), expected);
}

#[test]
fn melt_is_profiled_unchanged_and_gets_a_rank_order() {
    let sandbox = Sandbox::new();
    measure(&sandbox, 8, &format!("{EXAMPLES}/melt/in.melt"));
    let report = sandbox.report("");
    assert_eq!(report.ranks_and_completeness(), (8, true));
    assert_eq!(
        report.calls("MPI / MPI_Send"),
        report.calls("MPI / MPI_Irecv")
    );
    assert_eq!(
        report.calls("MPI / MPI_Allreduce"),
        report.calls("MPI_SYNC / MPI_Allreduce(sync)")
    );

    for table in ["mpi_sm_rank_order", "mpi_rank_order"] {
        sandbox.pat_report(&format!(
            "-O {table} -s cores_per_node=4 -s rank_order_file={table}"
        ));
        let order = fs::read_to_string(sandbox.path(table)).unwrap();
        let lines = order.lines().filter(|line| !line.starts_with('#'));
        let mut ranks: Vec<u32> = lines
            .flat_map(|it| it.split_terminator(','))
            .map(|it| it.parse().unwrap())
            .collect();
        ranks.sort();
        assert_eq!(ranks, Vec::from_iter(0..8));
    }
}
