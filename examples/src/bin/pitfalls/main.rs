//! Small programs with one fault each, to see what `pat_report` says of it.
//!
//! `mpirun -n 4 pitfalls CASE`; `docs/observations.md` says what each case needs.

mod balance;
mod messages;
mod processor;

use std::process::ExitCode;

use mpi::topology::SimpleCommunicator;

type Case = (&'static str, fn(&SimpleCommunicator));

const CASES: [Case; 13] = [
    ("balanced", balance::balanced),
    ("load_imbalance", balance::load_imbalance),
    ("slow_node", balance::slow_node),
    ("collective_wait", balance::collective_wait),
    ("small_messages", messages::small_messages),
    ("placement", messages::placement),
    ("threads_would_pay", messages::threads_would_pay),
    ("threads_would_not_pay", messages::threads_would_not_pay),
    ("cache", processor::cache),
    ("tlb", processor::tlb),
    ("vectorization", processor::vectorization),
    ("shared_cores", processor::shared_cores),
    ("overhead", processor::overhead),
];

fn main() -> ExitCode {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let Some((_, case)) = CASES.iter().find(|(name, _)| *name == wanted) else {
        eprintln!("usage: pitfalls {}", CASES.map(|(name, _)| name).join("|"));
        return ExitCode::from(2);
    };
    let universe = mpi::initialize().expect("MPI starts once");
    case(&universe.world());
    ExitCode::SUCCESS
}
