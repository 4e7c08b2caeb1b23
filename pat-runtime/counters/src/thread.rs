//! The open counters of one thread.

use crate::kernel::Group;

/// The counters of the thread that opened them. They close on drop.
pub struct ThreadCounters {
    /// Each with the number of its words.
    pub(crate) groups: Vec<(Box<dyn Group>, usize)>,
}

impl ThreadCounters {
    /// Fills `words` with running totals, without allocating. It is meant for the thread that
    /// opened the counters. After `false` the words mean nothing, and there is no use in reading on.
    #[inline]
    pub fn read(&self, words: &mut [u64]) -> bool {
        self.fill(words, |group, words| group.read(words))
    }

    /// Like [`read`](Self::read), for any other thread. A read that opens files is left to `run`.
    pub fn read_remotely(
        &self,
        words: &mut [u64],
        run: impl Fn(&mut (dyn FnMut() -> bool + Send)) -> bool,
    ) -> bool {
        self.fill(words, |group, words| match group.opens_files() {
            true => run(&mut || group.read_remotely(words)),
            false => group.read_remotely(words),
        })
    }

    #[inline]
    fn fill(&self, mut words: &mut [u64], read: impl Fn(&dyn Group, &mut [u64]) -> bool) -> bool {
        self.groups.iter().all(|(group, length)| {
            words
                .split_off_mut(..*length)
                .is_some_and(|words| read(group.as_ref(), words))
        })
    }
}
