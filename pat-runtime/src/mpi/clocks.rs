//! Compares each rank's clock with that of rank 0, as MPI starts and as it ends.
//!
//! Ranks form a binomial tree, so the time grows with the logarithm of their number. Each asks its
//! parent for the time, and then answers its children in rank 0's time.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::Mutex;

use pat_format::events::ClockOffset;

use super::argument::Handle;
use super::communicator::Communicator;
use super::library::{LIBRARY, Library, answer};
use crate::os::clock::monotonic_nanos;
use crate::os::procfs;
use crate::run;

/// The round trips with a parent on another node.
const ROUNDS: usize = 16;

/// A copy of the world, which no receive of the program can take our messages from.
static PRIVATE_WORLD: Mutex<Option<Handle>> = Mutex::new(None);

/// All ranks must call it.
pub(super) fn compare_at_the_start(library: &Library) {
    // SAFETY: MPI has started, and all ranks are here.
    let copy = answer(|copy| unsafe { (library.functions.comm_dup)(library.abi.comm_world, copy) });
    if let Some(mut kept) = PRIVATE_WORLD.lock().ok().filter(|_| copy.0 != 0) {
        *kept = Some(copy);
        // SAFETY: it is live until the end.
        compare(unsafe { Communicator::new(library, copy) });
    }
}

/// Call it before `MPI_Finalize`.
pub(super) fn compare_at_the_end() {
    let copy = PRIVATE_WORLD.try_lock().ok().and_then(|mut it| it.take());
    if let (Some(mut copy), Some(library)) = (copy, LIBRARY.get()) {
        // SAFETY: it is ours, and this is its last use.
        unsafe {
            compare(Communicator::new(library, copy));
            (library.functions.comm_free)(&mut copy);
        }
    }
}

fn compare(world: Communicator<'_>) {
    let (rank, size) = (world.rank(), world.size());
    let host = rustc_hash::FxBuildHasher.hash_one(procfs::host_name()) as i64;
    let first_step = (rank + 1).next_power_of_two();
    let ours = match rank {
        0 => ClockOffset {
            at: monotonic_nanos(),
            ..ClockOffset::default()
        },
        _ => ask(world, (rank - first_step / 2) as c_int, host),
    };
    let steps = std::iter::successors(Some(first_step), |step| Some(2 * step));
    for child in steps.map(|step| rank + step).take_while(|&it| it < size) {
        while world.receive::<1>(child as c_int) == [1] {
            let now = monotonic_nanos() as i64;
            world.send(child as c_int, [now, ours.offset, ours.error as i64, host]);
        }
    }
    if let Some(session) = run::session() {
        session.clock_offsets.insert(ours);
    }
}

/// The parent read its clock after each question and before its answer, which bounds the offset.
/// The quickest round trip gives the closest bounds.
fn ask(world: Communicator<'_>, parent: c_int, host: i64) -> ClockOffset {
    let mut best = ClockOffset {
        error: u64::MAX,
        ..ClockOffset::default()
    };
    for _ in 0..ROUNDS {
        let before = monotonic_nanos() as i64;
        world.send(parent, [1]);
        let [theirs, offset, error, their_host] = world.receive(parent);
        let after = monotonic_nanos() as i64;
        let at = before.midpoint(after);
        // One node has one clock, unless a container has been given another.
        let is_same_clock = their_host == host && (before..=after).contains(&theirs);
        let (own_offset, own_error) = match is_same_clock {
            true => (0, 0),
            false => (theirs - at, after.abs_diff(at)),
        };
        let found = ClockOffset {
            at: at as u64,
            offset: offset + own_offset,
            error: error as u64 + own_error,
        };
        best = std::cmp::min_by_key(best, found, |it| it.error);
        if is_same_clock {
            break;
        }
    }
    world.send(parent, [0]);
    best
}
