//! An annotated MPI program with known calls. Rank r works for r × 200 ms, then sends 8 × (r + 1)
//! bytes to the next rank three times. The argument picks how it ends.

use std::thread::sleep;
use std::time::Duration;

use mpi::point_to_point::send_receive_into;
use mpi::traits::{Communicator, CommunicatorCollectives};
use pat_runtime::{pat_region, region};

fn main() {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "library" => pat_test_programs::call_c_library(),
        ending => whole(ending),
    }
}

#[pat_region(name = "whole")]
fn whole(ending: &str) {
    drop(region!("before"));
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let (rank, size) = (world.rank(), world.size());
    if rank > 0 {
        let _work = region!("work");
        sleep(Duration::from_millis(200 * rank as u64));
    }
    world.barrier();
    for _ in 0..3 {
        let _shift = region!("shift");
        let [next, previous] =
            [1, size - 1].map(|step| world.process_at_rank((rank + step) % size));
        let mut received = vec![0.0; size as usize];
        send_receive_into(
            &vec![1.0; rank as usize + 1][..],
            &next,
            &mut received[..],
            &previous,
        );
    }
    match ending {
        "no-finalize" => {
            // A launcher ends the job when the first such rank exits.
            world.barrier();
            std::process::exit(0);
        }
        "abort" => {
            world.barrier();
            if rank == 0 {
                world.abort(7);
            }
            sleep(Duration::from_secs(120));
        }
        "wait" => {
            world.barrier();
            println!("ready");
            sleep(Duration::from_secs(120));
        }
        _ => drop(universe),
    }
    let _after = region!("after");
}
