//! Reads trace files, and sorts their processes into runs.

mod candidate;
mod joining;
mod notes;
mod reading;
mod run;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use pat_format::{FINAL_EXTENSION, SNAPSHOT_EXTENSIONS};

use crate::crew::{Claim, Handler, handler};
use crate::experiment::Experiment;
use crate::words;
use candidate::Candidate;
pub(crate) use reading::contents;

pub(crate) fn handlers() -> [Handler; 6] {
    [
        handler::<reading::ReadFiles>(),
        handler::<reading::Introduce>(),
        handler::<joining::Choose>(),
        handler::<joining::AddTrees>(),
        handler::<joining::Settle>(),
        handler::<crate::experiment::Fetch>(),
    ]
}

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
    let kept = Claim::new();
    let (candidates, mut problems) = reading::read_all(&files, kept.0);
    let mut processes = best_snapshots(candidates);
    let lost = processes.extract_if(.., |process| process.place.is_none());
    let lost = lost.map(|process| process.file).sorted().dedup();
    problems.extend(lost.map(|file| format!("{}: its rank is lost", files[file].display())));
    let mut by_key = by_run(processes);
    let keys: Vec<String> = by_key.keys().map(|key| format!("run {key}")).collect();
    let late = drop_bystanders(&mut by_key);
    let mut runs: Vec<_> = by_key
        .into_values()
        .filter_map(|run| run::assemble(run, kept.0, &files, inputs, programs))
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
            if run.iter().any(|it| it.has_samples) {
                return true;
            }
            late.push(key.clone());
        }
        !empty
    });
    late
}
