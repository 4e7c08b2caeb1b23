//! Times empty regions beside two bare clock reads. Start it with `run`.

mod peers;
mod timing;

use std::hint::black_box;
use std::sync::Barrier;

use pat_runtime::{pat_region, region};
use timing::{compare, four};

/// Each copy has its own sites.
macro_rules! ten_times {
    ($($code:tt)*) => {
        $($code)* $($code)* $($code)* $($code)* $($code)*
        $($code)* $($code)* $($code)* $($code)* $($code)*
    };
}

#[pat_region]
#[inline(never)]
fn thousand_siblings() {
    ten_times!(ten_times!(ten_times!({
        #[pat_region]
        #[inline(never)]
        fn sibling() {
            black_box(());
        }
        sibling();
    });););
}

fn at_depth_1000(job: impl FnOnce()) {
    ten_times!(ten_times!(ten_times!(let _level = region!("level"););););
    job();
}

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

fn main() {
    let _parent = region!("parent");
    let regions = four!(#[pat_region]);
    if let Some(label) = std::env::args().nth(1) {
        return compare(&label, 4, regions);
    }
    compare("pat", 4, regions);
    at_depth_1000(|| compare("pat, 1,000 regions deep", 4, regions));
    let start = Barrier::new(2);
    std::thread::scope(|scope| {
        for label in ["pat, first of two threads", "pat, second of two threads"] {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                compare(label, 4, regions);
            });
        }
    });
    compare("pat, among 1,000 siblings", 1001, thousand_siblings);

    let before = resident_kib();
    (0..25_000_000).for_each(|_| regions());
    let growth = resident_kib().saturating_sub(before);

    peers::compare_all();
    println!("pat's memory grew by {growth} KiB over 100 million calls");
}
