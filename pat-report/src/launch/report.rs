//! The end of `pat_run -r`, which the first rank starts as it exits.

use std::collections::HashMap;
use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use pat_format::records::Cause;
use pat_format::{FINAL_EXTENSION, Reader, Snapshot};

/// A rank that has died must not hold up the job. The report names those that are missing.
const LONGEST_WAIT_FOR_A_FILE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(200);

pub(super) fn when_written(ranks: usize, run: &Path) -> Result<Infallible> {
    let mut files = Files::default();
    let (mut seen, mut last_news) = (files.ended_ranks(run), Instant::now());
    while seen < ranks && last_news.elapsed() < LONGEST_WAIT_FOR_A_FILE {
        sleep(PAUSE);
        let now = files.ended_ranks(run);
        if now != seen {
            (seen, last_news) = (now, Instant::now());
        }
    }
    let mut report = Command::new(super::sibling("pat_report")?);
    let error = report.env(crate::crew::ALONE, "1").arg(run).exec();
    Err(error).context("cannot run pat_report")
}

/// For each file, its length and time when it was last read, and the ranks that had ended in it.
#[derive(Default)]
struct Files(HashMap<PathBuf, ((u64, SystemTime), usize)>);

impl Files {
    fn ended_ranks(&mut self, run: &Path) -> usize {
        let paths = run
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path());
        let last_files = paths.filter(|it| it.extension() == Some(FINAL_EXTENSION.as_ref()));
        last_files.filter_map(|path| self.ended_in(path)).sum()
    }

    fn ended_in(&mut self, path: PathBuf) -> Option<usize> {
        let metadata = path.metadata().ok()?;
        let stamp = (metadata.len(), metadata.modified().ok()?);
        if let Some(&(_, ended)) = self.0.get(&path).filter(|it| it.0 == stamp) {
            return Some(ended);
        }
        let mut bytes = Vec::new();
        crate::load::contents(&path, &mut bytes).ok()?;
        let snapshots = Reader::default().read(&bytes).ok()?.snapshots;
        let has_ended = |it: &&Snapshot| {
            it.whole && !matches!(it.cause, Some(Cause::Interval | Cause::Request))
        };
        let ended = snapshots.iter().filter(has_ended).count();
        self.0.insert(path, (stamp, ended));
        Some(ended)
    }
}
