//! Gives a communicator the same number on all its members, without communication.
//!
//! The number is a hash of its members and of the collective that created it. Without a parent, a
//! count of such communicators with the same members stands in for that. All members create them in
//! the same order, as MPI demands of collective calls.

use std::ffi::c_int;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::probes::mpi::ffi::{Communicator, Handle};

/// What the trace needs to know about a communicator.
pub(super) struct TracedCommunicator {
    pub(super) number: u64,
    /// How many ranks its collectives have.
    pub(super) size: u32,
    pub(super) rank: u32,
    pub(super) is_inter: bool,
    /// The world ranks that messages can go to; `None` if they are the world's own.
    peers: Option<Arc<[c_int]>>,
    collectives: AtomicU64,
}

impl TracedCommunicator {
    /// `None` for `MPI_PROC_NULL`, and for a process of another job.
    pub(super) fn world_rank(&self, peer: c_int) -> Option<u32> {
        let rank = match &self.peers {
            Some(peers) => *peers.get(usize::try_from(peer).ok()?)?,
            None => peer,
        };
        u32::try_from(rank).ok()
    }

    /// Counts a collective, and returns how many came before.
    pub(super) fn next_sequence(&self) -> u64 {
        self.collectives.fetch_add(1, Relaxed)
    }

    /// The duplicate that the collective with this sequence number has created.
    pub(super) fn duplicate(&self, sequence: u64) -> Arc<Self> {
        Arc::new(Self {
            number: number_of((self.number, sequence)),
            peers: self.peers.clone(),
            collectives: AtomicU64::new(0),
            ..*self
        })
    }
}

/// A hash of 49 bits, which takes seven bytes in the trace. It is never 0, the world's number.
pub(super) fn number_of(origin: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(origin);
    ((hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 15).max(1)
}

#[derive(Default)]
pub(super) struct Communicators {
    by_handle: FxHashMap<Handle, Arc<TracedCommunicator>>,
    /// For each set of members, how many communicators were created without a parent.
    parentless: FxHashMap<u64, u64>,
}

impl Communicators {
    pub(super) fn get(&mut self, comm: Communicator<'_>) -> &Arc<TracedCommunicator> {
        if !self.by_handle.contains_key(&comm.handle()) {
            self.add(comm, None);
        }
        &self.by_handle[&comm.handle()]
    }

    /// `origin` is the parent's number, and the sequence number of the collective that created this
    /// one.
    pub(super) fn add(&mut self, comm: Communicator<'_>, origin: Option<(u64, u64)>) {
        let mut traced = TracedCommunicator {
            number: 0,
            size: comm.size() as u32,
            rank: comm.rank() as u32,
            is_inter: comm.is_inter(),
            peers: None,
            collectives: AtomicU64::new(0),
        };
        if !comm.is_world() {
            let [local, peers] = [comm.local_group(), comm.peer_group()]
                .map(|group| group.map_or_else(Vec::new, |group| group.world_ranks()));
            // Sorted, so that both sides of an inter-communicator get the same.
            let members = number_of([(&local).min(&peers), (&local).max(&peers)]);
            let origin = origin.unwrap_or_else(|| {
                let count = self.parentless.entry(members).or_default();
                *count += 1;
                (u64::MAX, *count)
            });
            traced.number = number_of((members, origin));
            if traced.is_inter {
                traced.size += peers.len() as u32;
            }
            traced.peers = Some(peers.into());
        }
        self.insert(comm.handle(), Arc::new(traced));
    }

    pub(super) fn insert(&mut self, handle: Handle, traced: Arc<TracedCommunicator>) {
        self.by_handle.insert(handle, traced);
    }

    pub(super) fn forget(&mut self, handle: Handle) {
        self.by_handle.remove(&handle);
    }
}
