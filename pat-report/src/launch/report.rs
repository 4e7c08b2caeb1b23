//! The end of `pat_run -r`, which the first rank starts as it exits.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pat_format::FINAL_EXTENSION;

/// A rank that has died must not hold up the job. The report names those that are missing.
const LONGEST_WAIT_FOR_A_FILE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(200);

pub(super) fn when_written(ranks: usize, run: &Path) -> Result<Infallible> {
    let (mut seen, mut last_news) = (written(run), Instant::now());
    while seen.0 < ranks && last_news.elapsed() < LONGEST_WAIT_FOR_A_FILE {
        sleep(PAUSE);
        let now = written(run);
        if now != seen {
            (seen, last_news) = (now, Instant::now());
        }
    }
    let error = Command::new(super::sibling("pat_report")?).arg(run).exec();
    Err(error).context("cannot run pat_report")
}

/// The number and size of the files of ranks that have ended.
fn written(run: &Path) -> (usize, u64) {
    let files = run.read_dir().into_iter().flatten().flatten();
    let last_files = files.filter(|it| it.path().extension() == Some(FINAL_EXTENSION.as_ref()));
    let sizes = last_files.filter_map(|it| Some(it.metadata().ok()?.len()).filter(|&it| it > 0));
    sizes.fold((0, 0), |(files, bytes), size| (files + 1, bytes + size))
}
