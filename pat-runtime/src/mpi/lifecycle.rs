//! What happens as MPI starts and ends.

use std::sync::atomic::{AtomicBool, Ordering};

use pat_format::records::{Cause, Mpi, Rank};

use super::agreement::Proposal;
use super::argument::Argument;
use super::call::Call;
use super::communicators;
use super::library::{self, LIBRARY, Library};
use crate::recorder::Local;
use crate::run::{self, notes};

static IS_SYNCHRONIZING: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn library_if_synchronizing() -> Option<&'static Library> {
    IS_SYNCHRONIZING
        .load(Ordering::Relaxed)
        .then(|| LIBRARY.get())?
}

pub(super) fn before_init() -> Proposal {
    Local::with(|local| local.unrecorded(Proposal::make))
}

/// Call it once `MPI_Init` has succeeded.
pub(super) fn after_init(proposal: Proposal) {
    Local::with(|local| local.unrecorded(|| join_the_job(proposal)));
}

fn join_the_job(proposal: Proposal) {
    let session = run::session();
    let version = library::version().unwrap_or_else(|| "an unnamed MPI".into());
    let library = Library::find(&version).map(|found| LIBRARY.get_or_init(|| found));
    if let Some(library) = library {
        if library.was_spawned() {
            communicators::expect_other_jobs();
        }
        let world = library.world();
        let outcome = proposal.settle(world, session.map_or_else(run::random_id, |it| it.id.0));
        IS_SYNCHRONIZING.store(outcome.sync, Ordering::Relaxed);
        outcome.refusal.inspect(|&why| notes::add(why.into()));
        let (rank, size) = (world.rank() as u32, world.size() as u32);
        session.inspect(|it| {
            it.settle(Rank {
                run_key: outcome.run_key,
                rank,
                size,
                from_mpi: true,
            })
        });
    } else {
        notes::add(format!(
            "MPI calls are timed, but messages, bytes and waits before collectives are missing: \
             the ABI of {version} is not known"
        ));
    }
    if let Some(session) = session {
        let _ = session.mpi.set(Mpi {
            library: version.into(),
            counts_messages: library.is_some(),
            sync: IS_SYNCHRONIZING.load(Ordering::Relaxed),
            initialized_at: session.forest.clock.now(),
            finalized_at: None,
        });
        session.announce_problems();
    }
}

pub(super) fn before_finalize(call: &Call<'_>) {
    if let Some(session) = run::session() {
        let _ = session.finalized_at.set(session.forest.clock.now());
    }
    if let Some(library) = LIBRARY.get() {
        // SAFETY: `MPI_Finalize` is collective over the world.
        unsafe { call.synchronize(Argument(library.abi.comm_world.0)) };
    }
    IS_SYNCHRONIZING.store(false, Ordering::Relaxed);
}

/// The library ends the process without running its exit handlers.
pub(super) fn before_abort(code: Argument) {
    run::session().inspect(|session| session.flush_for_good(Cause::MpiAbort(code.int())));
}
