//! Puts snapshots on disk, each with one write, and keeps the last whole one until the next is.

use std::ffi::{CStr, CString};
use std::io::{self, ErrorKind, Write};
use std::ptr;

use pat_format::Writer;
use pat_format::records::Cause;

use super::{Destination, snapshot};
use crate::memory::MappedBuffer;
use crate::os::{files, signals};
use crate::run::{Session, notes};

#[derive(Default)]
pub(super) struct Store {
    encoded: MappedBuffer,
    scratch: MappedBuffer,
    /// How many snapshots were written whole.
    sequence: u32,
    /// Where the newest of them is.
    previous: Option<&'static Destination>,
    has_warned: bool,
}

impl Store {
    /// Returns the bytes written.
    pub(super) fn save(&mut self, session: &Session, cause: Cause, is_last: bool) -> Option<u64> {
        let to = session
            .destination
            .get()
            .filter(|_| session.is_worth_writing())?;
        self.encoded.clear();
        let writer = Writer::new(&mut self.encoded, session.id, self.sequence);
        snapshot::write(writer, session, &to.rank, cause, &mut self.scratch);
        let path = if is_last {
            &to.last_file
        } else {
            &to.snapshot_files[self.sequence as usize % 2]
        };
        let written = signals::without_write_signals(|| {
            let bytes = self.encoded.contents().ok_or(ErrorKind::OutOfMemory)?;
            let mut file = create(path, &to.directories)?;
            file.write_all(bytes)?;
            // The next snapshot overwrites the only other, and the node may be lost by then.
            if cause == Cause::Interval {
                file.sync_data()
            } else {
                Ok(())
            }
        });
        session.announce_problems();
        match &written {
            Ok(()) => self.succeeded(to, is_last),
            Err(error) => {
                // A cut file would only look like damage.
                files::remove(path);
                self.warn(to, error);
            }
        }
        written
            .ok()
            .and(self.encoded.contents())
            .map(|bytes| bytes.len() as u64)
    }

    fn succeeded(&mut self, to: &'static Destination, is_last: bool) {
        self.sequence = self.sequence.wrapping_add(1);
        let previous = self.previous.replace(to);
        if let Some(old) = previous.filter(|&old| is_last || !ptr::eq(old, to)) {
            let is_in_use = |file: &CString| !is_last && to.snapshot_files.contains(file);
            old.snapshot_files
                .iter()
                .filter(|it| !is_in_use(it))
                .for_each(|it| files::remove(it));
            if old.rank.run_key != to.rank.run_key {
                old.directories[..old.own_directories]
                    .iter()
                    .for_each(|it| files::remove(it));
            }
        }
        let is_news = previous.is_none_or(|old| old.experiment != to.experiment);
        if is_news && to.speaks_for_the_run() {
            notes::say(format_args!("experiment: {}", to.experiment.display()));
        }
    }

    fn warn(&mut self, to: &Destination, error: &io::Error) {
        if to.speaks_for_the_run() && !std::mem::replace(&mut self.has_warned, true) {
            notes::say(format_args!(
                "cannot write to {} ({}); the job goes on. Set PAT_RT_EXPDIR_BASE to a writable \
                 folder with free space",
                to.experiment.display(),
                error.kind(),
            ));
        }
    }
}

/// Most ranks find the directory there, and so cost the file system one request.
fn create(path: &CStr, directories: &[CString]) -> io::Result<std::fs::File> {
    match files::create(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make_with_parents(directories)?;
            files::create(path)
        }
        other => other,
    }
}

fn make_with_parents(innermost_first: &[CString]) -> io::Result<()> {
    let Some((directory, parents)) = innermost_first.split_first() else {
        return Ok(());
    };
    let made = files::make_directory(directory).or_else(|error| match error.kind() {
        ErrorKind::NotFound => {
            make_with_parents(parents).and_then(|()| files::make_directory(directory))
        }
        _ => Err(error),
    });
    made.or_else(|error| {
        if error.kind() == ErrorKind::AlreadyExists {
            Ok(())
        } else {
            Err(error)
        }
    })
}
