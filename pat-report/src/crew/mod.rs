//! The processes of `mpirun -n N pat_report`.
//!
//! The first, the lead, makes the report. The others are keepers: each holds a share of the data on
//! its [`Shelf`], and does the [`Task`]s that the lead sends. A serial report is a crew of one, and
//! runs the same code.

#[cfg_attr(not(feature = "mpi"), path = "no_link.rs")]
mod link;
mod shelf;
mod task;
pub(crate) mod wire;

use std::ops::Range;
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock, PoisonError};

pub(crate) use shelf::{Claim, Shelf, Slot};
pub(crate) use task::{Handler, Task, handler};

/// Makes a process of a job report by itself.
pub(crate) const ALONE: &str = "PAT_REPORT_ALONE";
/// Files are divided into this many parts, and sums are made part by part. So they round alike on
/// any number of cores and processes.
pub(crate) const PARTS: usize = 64;
pub(crate) const LEAD: usize = 0;
/// Keeps a message small beside what it adds to.
pub(crate) const RANKS_AT_ONCE: usize = 1024;

/// Set only on a lead that has keepers.
static SIZE: OnceLock<usize> = OnceLock::new();
static TURN: Mutex<()> = Mutex::new(());

/// Runs `report` on the lead, while the keepers do the tasks that `handlers` know.
pub(crate) fn run(handlers: &[Handler], report: impl FnOnce() -> ExitCode) -> ExitCode {
    if !is_one_of_many() {
        return report();
    }
    link::within_job(|member, size| {
        if member != LEAD {
            task::serve(handlers);
            return ExitCode::SUCCESS;
        }
        if size > 1 {
            SIZE.get_or_init(|| size);
            // A launcher may give its processes a terminal, wherever their output really goes.
            anstream::ColorChoice::Never.write_global();
        }
        let status = report();
        (1..size).for_each(task::dismiss);
        status
    })
}

/// `MPI_Init` takes long, and may fail where no launcher has prepared for it.
fn is_one_of_many() -> bool {
    let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    let sizes = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
    let size = sizes.into_iter().find_map(variable);
    // These launchers tell a process its rank, but not the size.
    let has_rank = || {
        ["PMIX_RANK", "PALS_RANKID"]
            .into_iter()
            .any(|it| variable(it).is_some())
    };
    variable(ALONE).is_none_or(|it| it == "0") && size.map_or_else(has_rank, |it| it.trim() != "1")
}

/// How many members get work.
pub(crate) fn size() -> usize {
    SIZE.get().map_or(1, |&size| size.min(PARTS))
}

pub(crate) fn keepers() -> Range<usize> {
    LEAD + 1..size()
}

/// Which of `among` even shares an item of a list falls in.
pub(crate) fn share_of(item: usize, items: usize, among: usize) -> usize {
    item * among / items
}

pub(crate) fn member_of(part: u8) -> usize {
    share_of(part.into(), PARTS, size())
}

/// Gives each task to its keeper, which gets one at most. The answers come in the same order.
pub(crate) fn ask<T: Task>(tasks: Vec<(usize, T)>) -> Vec<T::Answer> {
    if tasks.is_empty() {
        return Vec::new();
    }
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let keepers = tasks.into_iter().map(|(keeper, it)| {
        task::hand_over(keeper, &it);
        keeper
    });
    let keepers: Vec<usize> = keepers.collect();
    keepers.into_iter().map(task::answer::<T>).collect()
}

pub(crate) fn ask_one<T: Task>(keeper: usize, task: T) -> T::Answer {
    ask(vec![(keeper, task)]).remove(0)
}

/// As [`ask`], while the lead does its `own` share.
pub(crate) fn ask_while<T: Task, R>(
    tasks: Vec<(usize, T)>,
    own: impl FnOnce() -> R,
) -> (R, Vec<T::Answer>) {
    if tasks.is_empty() {
        return (own(), Vec::new());
    }
    // A worker of rayon must not hold the turn: while it waits, it takes on jobs that may ask too.
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| ask(tasks));
        let own = own();
        (own, asking.join().expect("the keepers answer"))
    })
}
