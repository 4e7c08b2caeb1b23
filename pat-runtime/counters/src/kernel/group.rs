//! A group of the kernel's counters.

use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::descriptor::Descriptor;
use super::page::Page;
use super::{Code, ENABLED, FIRST_COUNT, Group, RUNNING, this_thread};
use crate::MAX_WORDS;

/// For so many nanoseconds after a check, the leader's number is taken to be still ours. A check
/// costs half as much as a read. No program closes a number and opens its way back up to it in
/// this time, and a read between the two fails and ends all reading.
const TRUSTED_FOR: u64 = 50_000;

pub(super) struct PerfGroup {
    /// One for each counter, or none if they cannot be read in user space.
    pages: Vec<Page>,
    leader: Descriptor,
    _members: Vec<Descriptor>,
    owner: libc::pthread_t,
    opened: Instant,
    /// Nanoseconds after `opened`.
    trusted_until: AtomicU64,
}

impl PerfGroup {
    pub(super) fn open(codes: &[Code], cpu: Option<u32>) -> io::Result<Self> {
        let (first, others) = codes.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let leader = Descriptor::open(first, cpu, None)?;
        let members = others
            .iter()
            .map(|code| Descriptor::open(code, cpu, Some(&leader)));
        let mut members = members.collect::<io::Result<Vec<_>>>()?;
        leader.enable()?;

        let all = std::iter::once(&leader).chain(&members);
        let pages: Option<Vec<_>> = cpu.map_or_else(|| all.map(Page::map).collect(), |_| None);
        if pages.is_some() {
            // A mapping keeps its counter alive.
            members.clear();
        }
        Ok(Self {
            pages: pages.unwrap_or_default(),
            leader,
            _members: members,
            owner: this_thread(),
            opened: Instant::now(),
            trusted_until: AtomicU64::new(0),
        })
    }

    #[inline]
    fn read_in_user_space(&self, words: &mut [u64]) -> Option<()> {
        let leader = self.pages.first().filter(|_| this_thread() == self.owner)?;
        let (times, counts) = words.split_first_chunk_mut::<FIRST_COUNT>()?;
        // The group is scheduled as one, so the leader's page tells of any interruption.
        loop {
            let version = leader.version();
            for (count, page) in counts.iter_mut().zip(&self.pages) {
                *count = page.count()?;
            }
            (times[ENABLED], times[RUNNING]) = leader.times()?;
            if leader.version() == version {
                return Some(());
            }
        }
    }

    #[inline]
    fn was_ours_just_now(&self) -> bool {
        let now = self.opened.elapsed().as_nanos() as u64;
        if now >= self.trusted_until.load(Ordering::Relaxed) {
            if !self.leader.is_still_ours() {
                return false;
            }
            self.trusted_until
                .store(now + TRUSTED_FOR, Ordering::Relaxed);
        }
        true
    }

    /// The kernel gives the number of counters, and then the words.
    #[inline]
    fn read_by_system_call(&self, words: &mut [u64]) -> bool {
        let mut buffer = [MaybeUninit::uninit(); MAX_WORDS + 1];
        let Some(answer) = buffer.get_mut(..=words.len()) else {
            return false;
        };
        if !self.leader.read(answer) {
            return false;
        }
        // SAFETY: the read has filled all of `answer`.
        let mut answer = answer.iter().map(|word| unsafe { word.assume_init() });
        let counters = answer.next();
        words
            .iter_mut()
            .zip(answer)
            .for_each(|(word, read)| *word = read);
        counters
            == words
                .len()
                .checked_sub(FIRST_COUNT)
                .map(|counters| counters as u64)
    }
}

impl Group for PerfGroup {
    fn read_remotely(&self, words: &mut [u64]) -> bool {
        self.leader.is_still_ours() && self.read_by_system_call(words)
    }

    fn read(&self, words: &mut [u64]) -> bool {
        self.read_in_user_space(words).is_some()
            || self.was_ours_just_now() && self.read_by_system_call(words)
    }
}
