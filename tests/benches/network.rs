//! Whether the suggested rank order makes a real job faster, and by as much as predicted.
//!
//! `cargo bench -p pat-tests --bench network [-- MBIT_PER_SECOND]`, as root or with user namespaces.
//! LAMMPS runs on two nodes that are network namespaces, with a slow link between them.

use std::process::{Command, ExitCode};
use std::{env, fs};

use pat_tests::{Cluster, Mpi, Run, Sandbox};
use serde_json::Value;

const MELT: &str = "/usr/share/lammps/examples/melt/in.melt";
const REPEATS: usize = 3;

fn main() -> ExitCode {
    let megabits: f64 = env::args()
        .nth(1)
        .and_then(|word| word.parse().ok())
        .unwrap_or(20.0);
    let sandbox = Sandbox::new();
    // The default order cuts this box along its long side.
    let input = fs::read_to_string(MELT)
        .unwrap()
        .replace("0 10 0 10 0 10", "0 6 0 24 0 8");
    fs::write(sandbox.path("input"), format!("processors 2 2 1\n{input}")).unwrap();
    fs::write(sandbox.path("default"), "0-3").unwrap();
    let lammps = |order: &str, tool: &[&str]| {
        let mut job = launcher(&sandbox, megabits, order);
        let printed = job
            .args(tool)
            .args(["lmp", "-log", "none", "-in", "input"])
            .succeeds()
            .stdout;
        let (_, rest) = printed.split_once("Loop time of ").unwrap();
        rest.split(' ').next().unwrap().parse::<f64>().unwrap()
    };

    lammps("default", &["pat_run", "-g", "mpi"]);
    let predictions = [String::new(), format!("-s link_gbs={}", megabits / 8000.0)]
        .map(|link| suggestion(&sandbox, &link));
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..REPEATS {
        for (times, order) in times.iter_mut().zip(["default", "suggested"]) {
            times.push(lammps(order, &[]));
            times.sort_by(f64::total_cmp);
        }
    }

    println!("LAMMPS melt on 2 nodes of 2 ranks at {megabits} Mbit/s; seconds in its loop");
    for (times, order) in times.iter().zip(["default order", "suggested order"]) {
        println!(
            "{order:36} {:6.2} (median; {:.2} to {:.2})",
            times[REPEATS / 2],
            times[0],
            times[REPEATS - 1]
        );
    }
    let [default, suggested] = times.map(|times| times[REPEATS / 2]);
    println!(
        "{:36} {:6.2} ({:.2} times as fast)",
        "saved",
        default - suggested,
        default / suggested
    );
    for (saved, basis) in predictions
        .iter()
        .zip(["from the time in MPI", "from the link's rate"])
    {
        println!("{:36} {saved:6.2}", format!("predicted {basis}"));
    }
    ExitCode::from(u8::from(suggested >= default))
}

fn launcher(sandbox: &Sandbox, megabits: f64, order: &str) -> Command {
    let hosts = sandbox
        .command("pat_hostfile")
        .args(["--hosts", "node[1-2]", order])
        .succeeds();
    fs::write(sandbox.path("hosts"), hosts.stdout).unwrap();
    let cluster = Cluster {
        nodes: 2,
        rate: &format!("{megabits}mbit"),
    };
    let mut job = cluster.launcher(Mpi::open_mpi(), sandbox);
    job.args("--map-by seq --hostfile hosts -n 4".split(' '))
        .env("OMP_NUM_THREADS", "1");
    job
}

/// Writes the order, and returns the seconds that it is said to save at most.
fn suggestion(sandbox: &Sandbox, options: &str) -> f64 {
    let report = sandbox.report(&format!(
        "-O mpi_sm_rank_order -s rank_order_file=suggested {options}"
    ));
    let mut tables = report.json["tables"].as_array().into_iter().flatten();
    let comparison = tables.find(|table| table["name"] == "mpi_sm_rank_order");
    comparison
        .and_then(|table| Value::as_f64(&table["rows"][0]["max_time_saved"]))
        .unwrap()
}
