//! Ranks that spend their time exchanging data.

use std::hint::black_box;

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use pat_runtime::pat_region;

/// Each rank trades with the one half the job away, which the usual order puts on another node.
#[pat_region]
fn exchange(world: &SimpleCommunicator, messages: usize, bytes: usize) {
    let away =
        |distance: i32| world.process_at_rank((world.rank() + distance).rem_euclid(world.size()));
    let (to, from) = (away(world.size() / 2), away(-(world.size() / 2)));
    let (sent, mut received) = (vec![1u8; bytes], vec![0u8; bytes]);
    for _ in 0..messages {
        send_receive_into(&sent[..], &to, &mut received[..], &from);
    }
}

#[pat_region(flops = 0, bytes = 2 * from.len())]
fn copy(from: &[u8], to: &mut [u8]) {
    black_box(to).copy_from_slice(from);
}

/// An array goes out one number at a time.
pub(crate) fn small_messages(world: &SimpleCommunicator) {
    exchange(world, 100_000, 8);
}

/// Large messages between ranks that are far apart.
pub(crate) fn placement(world: &SimpleCommunicator) {
    exchange(world, 50, 4 << 20);
}

/// Ranks of one node copy to each other what threads would share.
pub(crate) fn threads_would_pay(world: &SimpleCommunicator) {
    exchange(world, 500, 1 << 20);
}

/// As much communication, but the rest of the time goes to streaming through memory.
pub(crate) fn threads_would_not_pay(world: &SimpleCommunicator) {
    let (from, mut to) = (vec![1; 64 << 20], vec![2; 64 << 20]);
    for _ in 0..15 {
        copy(&from, &mut to);
    }
    exchange(world, 25, 32 << 20);
}
