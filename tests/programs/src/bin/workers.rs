//! Two threads, of which the second works half as long: `std`'s, or with `rayon` those of its pool.
//! It prints the seconds that each worked.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use pat_runtime::pat_region;

#[pat_region(name = "work")]
fn work(millis: u64) -> f64 {
    let start = Instant::now();
    thread::sleep(Duration::from_millis(millis));
    start.elapsed().as_secs_f64()
}

fn main() {
    let both = Barrier::new(2);
    let job = |millis| {
        both.wait();
        let seconds = work(millis);
        both.wait();
        seconds
    };
    let (long, short) = match std::env::args().nth(1).as_deref() {
        Some("rayon") => rayon::join(|| job(800), || job(400)),
        _ => thread::scope(|scope| {
            let [long, short] = [800, 400].map(|millis| scope.spawn(move || job(millis)));
            (long.join().unwrap(), short.join().unwrap())
        }),
    };
    println!("{long} {short}");
}
