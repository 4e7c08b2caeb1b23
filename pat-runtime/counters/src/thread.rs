//! The open counters of one thread.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};

/// The counters of the thread that opened them. They close on drop.
pub struct ThreadCounters(pub(crate) Vec<File>);

pub(crate) fn open(kind: u32, config: u64) -> io::Result<File> {
    let mut builder = perf_event::Builder::new();
    builder.enabled(true);
    (builder.attrs_mut().type_, builder.attrs_mut().config) = (kind, config);
    // SAFETY: the counter gives up its descriptor.
    let low = unsafe { File::from_raw_fd(builder.build()?.into_raw_fd()) };
    // SAFETY: duplicates an open descriptor.
    match unsafe { libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 512) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the duplicate has no other owner.
        high => Ok(unsafe { File::from_raw_fd(high) }),
    }
}

impl ThreadCounters {
    /// Fills `words` with the totals since opening. Only for the thread that opened the counters.
    /// After `false` the words mean nothing.
    pub fn read(&self, words: &mut [u64]) -> bool {
        self.read_remotely(words)
    }

    /// Like [`read`](Self::read), from any thread.
    pub fn read_remotely(&self, words: &mut [u64]) -> bool {
        self.0
            .iter()
            .zip(words.chunks_mut(3))
            .all(|(mut file, words)| {
                let mut bytes = [0; 24];
                let is_read = file.read_exact(&mut bytes).is_ok();
                for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
                    *word = u64::from_ne_bytes(*bytes);
                }
                is_read
            })
    }
}
