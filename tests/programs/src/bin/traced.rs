//! Three steps, each with a long call and as many tiny ones as the argument says; then two threads.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use pat_runtime::pat_region;

#[pat_region(name = "tiny")]
fn tiny() {
    black_box(());
}

#[pat_region(name = "long")]
fn long() {
    thread::sleep(Duration::from_millis(50));
}

#[pat_region(name = "step", args(number, calls))]
fn step(number: u32, calls: u32) {
    long();
    (0..calls).for_each(|_| tiny());
}

#[pat_region(name = "\"helper\" <\\>")]
fn helper(barrier: &std::sync::Barrier) {
    barrier.wait();
}

fn main() {
    let calls = std::env::args().nth(1).unwrap().parse().unwrap();
    (0..3).for_each(|number| step(number, calls));
    let barrier = std::sync::Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| helper(&barrier));
        scope.spawn(|| helper(&barrier));
    });
    println!("done");
}
