//! Regions whose counts are known beforehand. The argument picks the case.
#![cfg_attr(target_arch = "powerpc64", allow(unused))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::arch::asm;
use std::cell::Cell;
use std::sync::Barrier;
use std::{fs, ptr, thread};

use pat_runtime::{pat_region, region};

/// Where the tests set their breakpoints.
const WATCHED: usize = 0x1000_0000;

fn page_bytes() -> usize {
    // SAFETY: passes no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Small pages that nothing has touched, at `address` unless it is 0.
fn fresh_pages(address: usize, pages: usize) -> &'static mut [u8] {
    let length = pages * page_bytes();
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, replaces no other, and is never unmapped.
    unsafe {
        let hint = ptr::without_provenance_mut(address);
        let start = libc::mmap(hint, length, protection, flags, -1, 0);
        assert!(start != libc::MAP_FAILED && (address == 0 || start == hint));
        libc::madvise(start, length, libc::MADV_NOHUGEPAGE);
        std::slice::from_raw_parts_mut(start.cast(), length)
    }
}

#[inline(never)]
fn write_every(stride: usize, bytes: &mut [u8]) {
    for byte in bytes.iter_mut().step_by(stride) {
        // SAFETY: it is a reference.
        unsafe { ptr::write_volatile(byte, 1) };
    }
}

/// `outer` has `scale` times 3 faults of its own, and each of two calls of `inner` 5.
fn faults(scale: usize) {
    let [own, first, second] = [3, 5, 5].map(|pages| fresh_pages(0, scale * pages));
    let _outer = region!("outer");
    write_every(page_bytes(), own);
    for pages in [first, second] {
        let _inner = region!("inner");
        write_every(page_bytes(), pages);
    }
}

fn breakpoints() {
    let watched = fresh_pages(WATCHED, 1);
    let mut write = |offset: usize, times| {
        (0..times).for_each(|_| write_every(1, &mut watched[offset..=offset]));
    };
    let _outer = region!("outer");
    write(0, 55);
    for _ in 0..7 {
        let _inner = region!("inner");
        write(0, 100);
        write(64, 11);
    }
    write(0, 500);
}

/// Each turn is four instructions: two additions of doubles, a subtraction and a branch.
#[inline(always)]
fn turns(count: u64) {
    // SAFETY: changes only the registers that it names.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("2: addsd {x}, {x}", "addsd {x}, {x}", "sub {n}, 1", "jnz 2b",
            n = inout(reg) count => _, x = inout(xmm_reg) 0.0 => _);
        #[cfg(target_arch = "aarch64")]
        asm!("2: fadd {x:d}, {x:d}, {x:d}", "fadd {x:d}, {x:d}, {x:d}", "subs {n}, {n}, 1", "b.ne 2b",
            n = inout(reg) count => _, x = inout(vreg) 0.0 => _);
    }
}

#[pat_region(name = "long")]
#[inline(never)]
fn long(count: u64) {
    turns(count);
}

#[pat_region(name = "short")]
#[inline(never)]
fn short(count: u64) {
    turns(count);
}

#[pat_region(name = "caller")]
#[inline(never)]
fn caller(calls: u64, count: u64) {
    for _ in 0..calls {
        turns(count);
        short(count);
    }
}

#[pat_region(name = "empty")]
fn empty() {}

fn open_counters() -> usize {
    let links = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let targets = links.flat_map(|link| fs::read_link(link.path()));
    let is_counter = |path: &std::path::PathBuf| path.to_string_lossy().contains("perf_event");
    targets.filter(is_counter).count()
}

/// Prints the open counters before, while and after `count` threads are all in a region.
fn crowd(count: usize) {
    let (before, barrier) = (open_counters(), &Barrier::new(count + 1));
    let during = thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|_| {
            scope.spawn(|| {
                let _crowd = region!("crowd");
                barrier.wait();
                barrier.wait();
            })
        }));
        barrier.wait();
        let during = open_counters();
        barrier.wait();
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        during
    });
    println!("{before} {during} {}", open_counters());
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let number = |place: usize| arguments[place].parse::<u64>().unwrap();
    // The first probe starts the runtime's thread, whose cost is no region's.
    empty();
    match arguments[1].as_str() {
        "faults" => {
            // The first pass brings in the code and the recorder's nodes.
            for scale in [1, number(2)] {
                let _pass = match scale {
                    1 => region!("rehearsal"),
                    _ => region!("main"),
                };
                faults(scale as usize);
            }
        }
        "threads" => thread::scope(|scope| {
            faults(1);
            for scale in [100, 200] {
                scope.spawn(move || {
                    let _worker = region!("worker");
                    faults(scale);
                });
            }
        }),
        "breakpoints" => breakpoints(),
        "loops" => {
            long(number(2));
            caller(number(3), number(4));
        }
        "crowd" => crowd(number(2) as usize),
        "empty" => {
            let before = ALLOCATIONS.get();
            let _outer = region!("outer");
            (0..number(2)).for_each(|_| empty());
            println!("{}", ALLOCATIONS.get() - before);
        }
        case => panic!("no case {case}"),
    }
}
