//! Counts the points of the Mandelbrot set. Rows near the real axis cost the most, so it matters how
//! the ranks share them out.
//!
//! `mandelbrot blocks|cyclic`

use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};
use pat_runtime::pat_region;

const SIDE: i32 = 1200;
const STEPS: usize = 1000;

fn is_inside(re: f64, im: f64) -> bool {
    let (mut x, mut y) = (0.0, 0.0);
    (0..STEPS).all(|_| {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        x * x + y * y <= 4.0
    })
}

#[pat_region]
fn count_row(row: i32) -> usize {
    let at = |index| f64::from(index) / f64::from(SIDE);
    (0..SIDE)
        .filter(|&column| is_inside(2.5 * at(column) - 2.0, 1.25 * at(row)))
        .count()
}

fn main() {
    let is_cyclic = match std::env::args().nth(1).as_deref() {
        Some("blocks") => false,
        Some("cyclic") => true,
        _ => return eprintln!("usage: mandelbrot blocks|cyclic"),
    };
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let ranks = world.size();
    let owner = |row| {
        if is_cyclic {
            row % ranks
        } else {
            row * ranks / SIDE
        }
    };
    let mine: usize = (0..SIDE)
        .filter(|&row| owner(row) == world.rank())
        .map(count_row)
        .sum();
    let mut all = 0_usize;
    world.all_reduce_into(&mine, &mut all, SystemOperation::sum());
    if world.rank() == 0 {
        println!("{all} points are inside");
    }
}
