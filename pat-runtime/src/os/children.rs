//! The CPU time of the process's descendants. Nothing here allocates.

use std::ffi::CStr;
use std::io::Write;
use std::{fmt, mem};

use super::files::{self, File};

/// Enough for a shell, a launcher, a server of workers, and a worker.
const MAX_GENERATIONS: u32 = 4;

/// What the children have used that the process has waited for, with their own such children.
pub(crate) fn usage_of_ended() -> libc::rusage {
    // SAFETY: zero is a valid value, and it is valid to write.
    unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    }
}

/// In user mode and in the kernel.
pub(crate) fn cpu_nanos(usage: &libc::rusage) -> u64 {
    let nanos = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000;
    nanos(usage.ru_utime) + nanos(usage.ru_stime)
}

/// Whether the process has children that it has not waited for.
pub(crate) fn are_left() -> bool {
    let without_reaping = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zero is a valid value, and it is valid to write.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut mem::zeroed(), without_reaping) == 0 }
}

/// The CPU time of those children and their descendants. It opens files.
pub(crate) fn cpu_nanos_of_those_left() -> u64 {
    // SAFETY: it only reads the auxiliary vector.
    let ticks_per_second = unsafe { libc::getauxval(libc::AT_CLKTCK) };
    ticks_below(&"self", MAX_GENERATIONS) * (1_000_000_000 / ticks_per_second.max(1))
}

fn ticks_below(process: &dyn fmt::Display, generations: u32) -> u64 {
    let mut ticks = 0;
    for_each(process, |child| {
        ticks += ticks_of(child).unwrap_or(0);
        if generations > 1 {
            ticks += ticks_below(&child, generations - 1);
        }
    });
    ticks
}

/// Gives `visit` the id of each child of a process.
pub(super) fn for_each(process: &dyn fmt::Display, mut visit: impl FnMut(u64)) {
    let mut room = [0; 64];
    let threads = path(&mut room, format_args!("/proc/{process}/task"));
    files::any_entry(threads, |_, thread| {
        let thread = thread.to_str().unwrap_or_default();
        let mut room = [0; 64];
        let list = path(
            &mut room,
            format_args!("/proc/{process}/task/{thread}/children"),
        );
        for_each_number(list, &mut visit);
        false
    });
}

/// Fields 14 to 17 of proc(5): the times of the process, and of the children that it has waited for.
fn ticks_of(process: u64) -> Option<u64> {
    let mut stat = [0; 512];
    let file = File::open(path(&mut [0; 64], format_args!("/proc/{process}/stat"))).ok()?;
    let len = file.read_at(&mut stat, 0).ok()?;
    // The second field is a name in brackets, which may hold any character.
    let from_third = stat[..len].rsplit(|&byte| byte == b')').next()?;
    let fields = str::from_utf8(from_third).ok()?.split_whitespace();
    let times = fields.skip(14 - 3).take(4);
    times.map(|time| time.parse::<u64>().ok()).sum()
}

/// Reads a file in which each number is followed by a space.
fn for_each_number(path: &CStr, mut visit: impl FnMut(u64)) {
    let Ok(file) = File::open(path) else { return };
    let (mut piece, mut offset, mut number) = ([0; 256], 0, 0);
    while let Ok(len @ 1..) = file.read_at(&mut piece, offset) {
        offset += len as u64;
        for &byte in &piece[..len] {
            if byte.is_ascii_digit() {
                number = 10 * number + u64::from(byte - b'0');
            } else {
                visit(mem::take(&mut number));
            }
        }
    }
}

pub(super) fn path<'a>(zeros: &'a mut [u8; 64], text: fmt::Arguments<'_>) -> &'a CStr {
    let _ = zeros.as_mut_slice().write_fmt(text);
    CStr::from_bytes_until_nul(zeros).unwrap_or_default()
}
