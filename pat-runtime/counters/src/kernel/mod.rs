//! All that the crate asks of the kernel, behind one interface that tests replace.

mod alarm;
mod descriptor;
mod group;
mod page;
pub(crate) mod usage;

use std::fs::{self, File};
use std::io::{self, Read};

pub use alarm::Alarm;
pub(crate) use descriptor::move_up;
pub(crate) use perf_event::hooks::sys::bindings;

/// A group's words are these two times, in nanoseconds, and then its counts.
pub(crate) const ENABLED: usize = 0;
pub(crate) const RUNNING: usize = 1;
pub(crate) const FIRST_COUNT: usize = 2;

/// The part of a `perf_event_attr` that says what to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) pmu_type: u32,
    /// `config`, `config1` and `config2`.
    pub(crate) config: [u64; 3],
    pub(crate) breakpoint_type: u32,
    pub(crate) modes: Modes,
}

impl Code {
    pub(crate) fn new(pmu_type: u32, config: u64) -> Self {
        Self {
            pmu_type,
            config: [config, 0, 0],
            ..Self::default()
        }
    }
}

/// The privilege levels at which a counter counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Modes {
    #[default]
    User,
    Kernel,
    All,
}

pub(crate) trait Kernel: Sync {
    /// The start of a file in `/proc` or `/sys`, trimmed.
    fn file(&self, path: &str) -> Option<String>;

    /// The names in a folder, sorted.
    fn folder(&self, path: &str) -> Vec<String>;

    /// Starts counters that run all together or not at all: those of the calling thread, or of
    /// everything on one CPU.
    fn open(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Box<dyn Group>>;
}

/// Open counters. Reading never allocates; after `false` the words mean nothing.
pub(crate) trait Group: Send + Sync {
    /// Reads from any thread.
    fn read_remotely(&self, words: &mut [u64]) -> bool;

    /// Whether a read opens files, and uses no descriptor from before.
    fn opens_files(&self) -> bool {
        false
    }

    /// Reads in the way that is fastest for the thread that opened the group.
    fn read(&self, words: &mut [u64]) -> bool {
        self.read_remotely(words)
    }
}

pub(crate) struct Linux;

impl Kernel for Linux {
    fn file(&self, path: &str) -> Option<String> {
        // All of /proc/cpuinfo is slow to produce on a large node.
        const LONGEST: u64 = 16 << 10;
        let mut bytes = Vec::new();
        File::open(path)
            .ok()?
            .take(LONGEST)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().into())
    }

    fn folder(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }

    fn open(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Box<dyn Group>> {
        Ok(Box::new(group::PerfGroup::open(codes, cpu)?))
    }
}

/// The value of the first `name: value` line, as in `/proc/cpuinfo`.
pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    Some(fields.find(|(key, _)| key.trim() == name)?.1.trim())
}

/// Tells threads apart without a system call.
fn this_thread() -> libc::pthread_t {
    // SAFETY: has no preconditions.
    unsafe { libc::pthread_self() }
}

pub(crate) fn page_bytes() -> usize {
    // SAFETY: passes no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
