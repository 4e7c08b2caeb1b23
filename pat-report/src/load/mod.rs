//! Reads trace files, and sorts their processes into runs.

mod candidate;
mod notes;
mod run;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use pat_format::{FINAL_EXTENSION, FileError, SNAPSHOT_EXTENSIONS, limits};

use crate::experiment::Experiment;
use crate::words;
use candidate::{Candidate, Decoder};

/// The runs that some INPUTs hold, oldest first; never empty. `programs` are those of `-i`.
pub(crate) fn runs(inputs: &[PathBuf], programs: &[PathBuf]) -> Result<Vec<Experiment>> {
    if let Some(missing) = programs.iter().find(|program| !program.is_file()) {
        bail!("-i {}: there is no such file", missing.display());
    }
    let mut files = Vec::new();
    for input in inputs {
        files.extend(trace_files(input)?);
    }
    files.sort();
    files.dedup();
    let (candidates, mut problems) = read_all(&files);
    let mut processes = best_snapshots(candidates);
    let lost = processes.extract_if(.., |process| process.place.is_none());
    let lost = lost.map(|process| process.file).sorted().dedup();
    problems.extend(lost.map(|file| format!("{}: its rank is lost", files[file].display())));
    let mut by_key = by_run(processes);
    let keys: Vec<String> = by_key.keys().map(|key| format!("run {key}")).collect();
    let late = drop_bystanders(&mut by_key);
    let mut runs: Vec<_> = by_key
        .into_values()
        .filter_map(|run| run::assemble(run, &files, inputs, programs))
        .collect();
    if runs.is_empty() {
        if problems.is_empty() && keys.is_empty() {
            problems.push("the files hold no snapshot".into());
        }
        problems.extend(
            keys.into_iter()
                .map(|run| format!("{run}: the frames with its times are lost")),
        );
        bail!("found nothing to report: {}", words::some_of(&problems));
    }
    for run in &mut runs {
        if !problems.is_empty() {
            run.notes.push(format!(
                "Files that were left out: {}.",
                words::some_of(&problems)
            ));
        }
        if !late.is_empty() {
            run.notes.push(format!(
                "Later runs that recorded nothing: {}.",
                words::some_of(&late)
            ));
        }
    }
    runs.sort_by_key(Experiment::start);
    Ok(runs)
}

/// The file itself, or the trace files in a directory and in its runs' subdirectories.
fn trace_files(input: &Path) -> Result<Vec<PathBuf>> {
    let cannot_read = || format!("cannot read {}", input.display());
    let kind = fs::metadata(input).with_context(cannot_read)?;
    if !kind.is_dir() {
        ensure!(
            kind.is_file(),
            "{} is neither a directory nor a file",
            input.display()
        );
        // Events are found through the file beside them.
        let has_sums = input.extension() != Some(pat_format::events::EXTENSION.as_ref());
        return Ok(Vec::from_iter(has_sums.then(|| input.to_owned())));
    }
    let mut files = Vec::new();
    collect_files(input, 1, &mut files).with_context(cannot_read)?;
    ensure!(
        !files.is_empty(),
        "{} holds no trace files (*.{FINAL_EXTENSION}); give the directory that the program named as it ended",
        input.display()
    );
    Ok(files)
}

fn collect_files(directory: &Path, deeper: u32, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path
            .extension()
            .and_then(|it| it.to_str())
            .unwrap_or_default();
        let is_trace = extension == FINAL_EXTENSION || SNAPSHOT_EXTENSIONS.contains(&extension);
        if is_trace && (entry.file_type()?.is_file() || path.is_file()) {
            files.push(path);
        } else if deeper > 0 && path.is_dir() {
            collect_files(&path, deeper - 1, files)?;
        }
    }
    Ok(())
}

/// Every snapshot of the files, and a line for each file that gave none.
fn read_all(files: &[PathBuf]) -> (Vec<Candidate>, Vec<String>) {
    let style = ProgressStyle::with_template("reading {pos} of {len} files {wide_bar} {eta}");
    let progress =
        ProgressBar::new(files.len() as u64).with_style(style.expect("a valid template"));
    let started = std::time::Instant::now();
    // One list for all threads, since joining several would for a moment take twice the memory.
    let (next, found) = (AtomicUsize::new(0), Mutex::new((Vec::new(), Vec::new())));
    let files_per_turn = (files.len() / 256).clamp(1, 1024);
    rayon::broadcast(|_| {
        let mut decoder = Decoder::default();
        let turns = std::iter::repeat_with(|| next.fetch_add(files_per_turn, Ordering::Relaxed));
        let numbers = turns.flat_map(|first| first..first + files_per_turn);
        for number in numbers.take_while(|&number| number < files.len()) {
            let outcome = read(&files[number], number, &mut decoder);
            let (candidates, problems) = &mut *found.lock().expect("no reader has panicked");
            match outcome {
                Ok(snapshots) => candidates.extend(snapshots),
                Err(problem) => problems.push(format!("{}: {problem}", files[number].display())),
            }
            if started.elapsed().as_millis() > 500 {
                progress.set_position(next.load(Ordering::Relaxed).min(files.len()) as u64);
            }
        }
    });
    progress.finish_and_clear();
    let (candidates, mut problems) = found.into_inner().expect("no reader has panicked");
    problems.sort();
    (candidates, problems)
}

fn read(path: &Path, number: usize, decoder: &mut Decoder) -> Result<Vec<Candidate>> {
    let result = contents(path, &mut decoder.buffer).and_then(|()| decoder.decode(number));
    // A running process empties and removes its snapshots at any time.
    let is_snapshot = path
        .extension()
        .is_some_and(|it| SNAPSHOT_EXTENSIONS.iter().any(|known| it == *known));
    match result {
        Err(error)
            if is_snapshot
                && (!path.exists() || error.downcast_ref() == Some(&FileError::Empty)) =>
        {
            Ok(Vec::new())
        }
        result => result,
    }
}

/// Replaces `bytes` with those of a trace file.
pub(crate) fn contents(path: &Path, bytes: &mut Vec<u8>) -> Result<()> {
    /// A file with another start is searched for good frames only up to this size.
    const LARGEST_STRANGER: u64 = 1 << 28;
    let mut file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    limits::FILE_BYTES.check(size)?;
    bytes.clear();
    if size > LARGEST_STRANGER {
        file.by_ref().take(64).read_to_end(bytes)?;
        ensure!(pat_format::begins_like_a_trace(bytes), FileError::Foreign);
    }
    bytes.try_reserve(size as usize)?;
    file.take(limits::FILE_BYTES.most).read_to_end(bytes)?;
    Ok(())
}

/// For each process, its newest whole snapshot, or else the one of which most is left.
fn best_snapshots(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_cached_key(|it| (it.id, std::cmp::Reverse(it.quality()), it.file));
    candidates.dedup_by(|worse, best| {
        let same = worse.id == best.id;
        if same && best.place.is_none() {
            best.place = worse.place.take();
        }
        same
    });
    candidates
}

/// One run keeps the list, which spares a copy where there is only one.
fn by_run(mut processes: Vec<Candidate>) -> BTreeMap<String, Vec<Candidate>> {
    fn key(process: &Candidate) -> &str {
        process.place.as_ref().map_or("", |place| &place.run_key)
    }
    let mut runs: BTreeMap<String, Vec<Candidate>> = BTreeMap::new();
    let Some(first) = processes.first().map(|it| key(it).to_owned()) else {
        return runs;
    };
    for process in processes.extract_if(.., |it| key(it) != first) {
        runs.entry(key(&process).into()).or_default().push(process);
    }
    runs.insert(first, processes);
    runs
}

/// Where ranks agree on a key in `MPI_Init`, a wrapper script has a key of its own. Drops such
/// runs, and returns the keys of those that began after all real ones had ended.
fn drop_bystanders(runs: &mut BTreeMap<String, Vec<Candidate>>) -> Vec<String> {
    let real = runs
        .values()
        .flatten()
        .filter(|process| !process.is_bystander());
    let Some(last_end) = real.map(Candidate::end_unix_nanos).max() else {
        return Vec::new();
    };
    let mut late = Vec::new();
    runs.retain(|key, run| {
        let empty = run.iter().all(Candidate::is_bystander);
        if empty
            && run
                .iter()
                .all(|process| process.rank.start_unix_nanos > Some(last_end))
        {
            if run.iter().any(Candidate::has_samples) {
                return true;
            }
            late.push(key.clone());
        }
        !empty
    });
    late
}
