//! Carries bytes between the processes, over MPI.

use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

/// MPI counts in 31 bits. A shorter piece is the last of its message.
const PIECE_BYTES: usize = 1 << 26;
const LONGEST_SPIN: Duration = Duration::from_micros(200);
const LONGEST_NAP: Duration = Duration::from_millis(5);

/// Calls `work` with this process's rank and the job's size.
pub(super) fn within_job(work: impl FnOnce(usize, usize) -> ExitCode) -> ExitCode {
    let Some((universe, Threading::Serialized | Threading::Multiple)) =
        mpi::initialize_with_threading(Threading::Serialized)
    else {
        let problem = "this MPI lacks MPI_THREAD_SERIALIZED; run without a launcher";
        crate::command::tell_as("pat_report", problem);
        return ExitCode::FAILURE;
    };
    // After a panic, `MPI_Finalize` would wait for the others. Without it the launcher ends them.
    let universe = ManuallyDrop::new(universe);
    let world = universe.world();
    let status = work(world.rank() as usize, world.size() as usize);
    drop(ManuallyDrop::into_inner(universe));
    status
}

pub(super) fn send(to: usize, bytes: &[u8]) {
    let world = SimpleCommunicator::world();
    for start in (0..=bytes.len()).step_by(PIECE_BYTES) {
        let piece = &bytes[start..bytes.len().min(start + PIECE_BYTES)];
        world.process_at_rank(to as i32).send(piece);
    }
}

/// Sleeps where a plain receive would spin, and take a core from those that have work.
pub(super) fn receive(from: usize) -> Vec<u8> {
    let (world, start) = (SimpleCommunicator::world(), Instant::now());
    let sender = world.process_at_rank(from as i32);
    while sender.immediate_probe().is_none() {
        match start.elapsed() {
            waited if waited < LONGEST_SPIN => std::thread::yield_now(),
            waited => std::thread::sleep(LONGEST_NAP.min(waited / 8)),
        }
    }
    let (mut bytes, _) = sender.receive_vec::<u8>();
    let mut last = bytes.len();
    while last == PIECE_BYTES {
        let (piece, _) = sender.receive_vec::<u8>();
        last = piece.len();
        bytes.extend(piece);
    }
    bytes
}
