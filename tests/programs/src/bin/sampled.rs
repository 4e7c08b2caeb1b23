//! Computes in a region, in a thread and in rayon's pool, in functions that have no annotation.

use std::hint::black_box;

macro_rules! spinners {
    ($($name:ident: $steps:expr,)*) => {$(
        #[inline(never)]
        fn $name() {
            let mut left: u32 = black_box($steps);
            while left > 0 {
                left -= 1;
                black_box(left);
            }
        }
    )*};
}

spinners! {
    heavy: 1_500_000,
    light: 500_000,
    on_a_thread: 20_000_000,
    in_the_pool: 20_000_000,
}

#[pat_runtime::pat_region]
fn solve() {
    for _ in 0..100 {
        heavy();
        light();
    }
}

fn main() {
    solve();
    std::thread::spawn(on_a_thread).join().unwrap();
    rayon::broadcast(|_| in_the_pool());
}
