//! A thread's figures that the kernel tells anyone, for where `perf_event_open` is forbidden.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Group, field, this_thread};

/// The places of the words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Figure {
    CpuTime,
    MinorFaults,
    MajorFaults,
    Switches,
    Migrations,
}

pub(crate) const WORDS: usize = Figure::Migrations as usize + 1;

const MIGRATIONS: &str = "se.nr_migrations";
const LONGEST_FILE: usize = 4096;

pub(crate) struct Usage {
    owner: libc::pthread_t,
    thread: libc::pid_t,
    clock: libc::clockid_t,
    counts_migrations: bool,
    /// The switches and migrations at the last look: a thread only migrates while switched out.
    seen: [AtomicU64; 2],
}

impl Usage {
    /// For the calling thread.
    pub(crate) fn new(counts_migrations: bool) -> Self {
        let mut clock = libc::CLOCK_THREAD_CPUTIME_ID;
        // SAFETY: the thread is alive, and `clock` has room for the answer.
        let thread = unsafe {
            libc::pthread_getcpuclockid(this_thread(), &mut clock);
            libc::syscall(libc::SYS_gettid) as libc::pid_t
        };
        Self {
            owner: this_thread(),
            thread,
            clock,
            counts_migrations,
            seen: [u64::MAX, 0].map(AtomicU64::new),
        }
    }

    /// Kernels built without the scheduler's statistics do not tell.
    pub(crate) fn can_count_migrations() -> bool {
        Self::new(true).migrations().is_some()
    }

    fn own_words(&self) -> Option<[u64; WORDS]> {
        // SAFETY: zeros are a valid `rusage`, and the call writes no more than one.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)?
        };
        let switches = (usage.ru_nvcsw + usage.ru_nivcsw) as u64;
        let [seen_switches, migrations] = &self.seen;
        if seen_switches.load(Relaxed) != switches {
            migrations.store(self.migrations()?, Relaxed);
            seen_switches.store(switches, Relaxed);
        }
        Some([
            self.cpu_time()?,
            usage.ru_minflt as u64,
            usage.ru_majflt as u64,
            switches,
            migrations.load(Relaxed),
        ])
    }

    fn remote_words(&self) -> Option<[u64; WORDS]> {
        let buffer = &mut [0; LONGEST_FILE];
        // Fields 10 and 12 of proc_pid_stat(5). The name, field 2, may hold anything.
        let mut fields = self
            .proc_file("stat", buffer)?
            .rsplit_once(") ")?
            .1
            .split(' ');
        let (minor, major) = (fields.nth(7)?.parse().ok()?, fields.nth(1)?.parse().ok()?);
        let status = self.proc_file("status", buffer)?;
        let switches = |kind| field(status, kind)?.parse::<u64>().ok();
        let switches =
            switches("voluntary_ctxt_switches")? + switches("nonvoluntary_ctxt_switches")?;
        Some([self.cpu_time()?, minor, major, switches, self.migrations()?])
    }

    fn cpu_time(&self) -> Option<u64> {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` has room for the answer.
        let is_read = unsafe { libc::clock_gettime(self.clock, &mut time) } == 0;
        is_read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }

    #[inline(never)]
    fn migrations(&self) -> Option<u64> {
        match self.counts_migrations {
            true => field(self.proc_file("sched", &mut [0; LONGEST_FILE])?, MIGRATIONS)?
                .parse()
                .ok(),
            false => Some(0),
        }
    }

    /// The file without its first bytes if they, being the thread's name, are not text. Raw system
    /// calls neither allocate nor act on a thread's cancellation.
    fn proc_file<'a>(&self, name: &str, buffer: &'a mut [u8]) -> Option<&'a str> {
        let mut path = [0; 64];
        write!(&mut path[..63], "/proc/self/task/{}/{name}", self.thread).ok()?;
        // SAFETY: the path ends in a zero, the read fits the buffer, and the descriptor is our own.
        let length = unsafe {
            let flags = libc::O_RDONLY | libc::O_CLOEXEC;
            let file = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags);
            (file >= 0).then_some(())?;
            let length = libc::syscall(libc::SYS_read, file, buffer.as_mut_ptr(), buffer.len());
            libc::syscall(libc::SYS_close, file);
            usize::try_from(length).ok()?
        };
        Some(buffer[..length].utf8_chunks().last()?.valid())
    }
}

impl Group for Usage {
    fn read_remotely(&self, words: &mut [u64]) -> bool {
        self.remote_words()
            .map(|read| words.copy_from_slice(&read))
            .is_some()
    }

    fn opens_files(&self) -> bool {
        true
    }

    fn read(&self, words: &mut [u64]) -> bool {
        match this_thread() == self.owner {
            true => self
                .own_words()
                .map(|read| words.copy_from_slice(&read))
                .is_some(),
            false => self.read_remotely(words),
        }
    }
}
