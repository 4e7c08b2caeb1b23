//! Times an empty region beside its floor: two bare reads of the same group and of the clock.
//! `tests/benches/counters/run` runs it.

use std::hint::black_box;
use std::time::Instant;

use pat_runtime::pat_region;
use perf_event::hooks::sys::{self, bindings::*};

const BATCHES: usize = 501;
const CALLS_PER_BATCH: usize = 200;

#[pat_region]
#[inline(never)]
fn empty() {
    black_box(());
}

fn code(event: &str) -> (u32, u32) {
    match event {
        "cycles" => (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES),
        "instructions" => (PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS),
        "page-faults" => (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS),
        "minor-faults" => (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN),
        "major-faults" => (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ),
        _ => panic!("the floor has no event {event}"),
    }
}

/// Returns the leader's descriptor.
fn open_group(events: &str) -> i32 {
    events.split(',').map(code).fold(-1, |leader, (type_, id)| {
        let times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        let mut attributes = perf_event_attr {
            type_,
            size: size_of::<perf_event_attr>() as u32,
            config: id.into(),
            read_format: (PERF_FORMAT_GROUP | times).into(),
            ..Default::default()
        };
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        // SAFETY: the attributes are whole.
        let opened = unsafe { sys::perf_event_open(&mut attributes, 0, -1, leader, 0) };
        assert!(opened >= 0, "{}", std::io::Error::last_os_error());
        if leader < 0 { opened } else { leader }
    })
}

#[inline(always)]
fn read_group_and_clock(leader: i32) {
    let mut words = std::mem::MaybeUninit::<[u64; 8]>::uninit();
    // SAFETY: the kernel writes at most 64 bytes, and user space may read the clock.
    unsafe {
        assert!(libc::syscall(libc::SYS_read, leader, words.as_mut_ptr(), 64) > 0);
        #[cfg(target_arch = "x86_64")]
        black_box(std::arch::x86_64::_rdtsc());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) _);
    }
}

fn nanoseconds_each(call: impl Fn()) -> f64 {
    let start = Instant::now();
    (0..CALLS_PER_BATCH).for_each(|_| call());
    start.elapsed().as_nanos() as f64 / CALLS_PER_BATCH as f64
}

fn main() {
    let events = std::env::var("PAT_RT_HWPC").expect("PAT_RT_HWPC names the events");
    let leader = open_group(&events);
    let two_reads = || (0..2).for_each(|_| read_group_and_clock(leader));
    // In turns, so that both see the same machine.
    let batches = (0..BATCHES).map(|_| (nanoseconds_each(two_reads), nanoseconds_each(empty)));
    let (mut floor, mut region): (Vec<_>, Vec<_>) = batches.unzip();
    floor.sort_by(f64::total_cmp);
    region.sort_by(f64::total_cmp);
    let [floor, region] = [floor[BATCHES / 2], region[BATCHES / 2]];
    println!("{:12}{floor:9.0}{:7.2}", "floor", 1.0);
    println!("{:12}{region:9.0}{:7.2}", "pat", region / floor);
}
