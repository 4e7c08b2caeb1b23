//! Large parts of the account that go to the operating system: I/O, the kernel and sleep.

use pat_base::formatting::{duration, percent};
use pat_experiment::{Group, PathId};
use pat_format::records::NodeKind;

use super::context::{self, Context};
use super::finding::Finding;
use crate::account::Part;
use crate::query::Quantity;

/// The start of a finding about a whole part; `None` if that is not large.
fn large_part(context: &Context<'_>, part: Part, what: &str) -> Option<Finding> {
    context
        .is_large(context.parts[part])
        .then(|| whole_part(context, part, what))
}

fn whole_part(context: &Context<'_>, part: Part, what: &str) -> Finding {
    let seconds = context.parts[part];
    Finding {
        seconds,
        evidence: format!(
            "A PE spends {} ({}) {what}.",
            duration(seconds),
            percent(seconds / context.account.run_time)
        ),
        ranks: context.ranks_with_most(part),
        ..Finding::default()
    }
}

pub(super) fn io(context: &Context<'_>, _: &[Finding]) -> Vec<Finding> {
    /// A call that is shorter than this moves too little to pay for itself.
    const MIN_CALL_SECONDS: f64 = 100e-6;
    let paths = &context.experiment.paths;
    let is_io = |path: PathId| paths.group(path) == Group::Io || paths.is_mpi_io(path);
    let finding = whole_part(context, Part::Io, "in I/O calls");
    let Some(&busiest) = finding.ranks.first() else {
        return Vec::new();
    };
    // One rank that does all the I/O keeps the others waiting.
    let with_waits = finding.seconds + context.parts[Part::WaitingForRanks];
    let seconds = context.account_of(busiest).parts[Part::Io].min(with_waits);
    if !context.is_large(seconds) {
        return Vec::new();
    }
    let Some(call) = context
        .calls_by_caller(&context.all.with_paths_where(is_io))
        .into_iter()
        .next()
    else {
        return Vec::new();
    };
    let function = paths.name(call.selection.paths[0]);
    let calls = call.figures.of(Quantity::Calls).mean();
    let advice = if function.contains("sync") || function.contains("flush") {
        "Flush less often."
    } else if call.time().mean() < MIN_CALL_SECONDS * calls {
        "Its calls are short: gather the data in a buffer, and make fewer."
    } else {
        "Move fewer bytes, do it less often, or use a faster file system."
    };
    vec![Finding {
        kind: "io",
        title: format!("I/O at {}", call.name),
        seconds,
        advice: advice.into(),
        command: context.command_for("-O callers+src", function),
        region: Some(function.into()),
        explains: vec![(Part::WaitingForRanks, seconds - finding.seconds)],
        ..finding
    }]
}

pub(super) fn kernel(context: &Context<'_>, _: &[Finding]) -> Vec<Finding> {
    let Some(finding) = large_part(
        context,
        Part::Kernel,
        "in the kernel, in no call that was recorded",
    ) else {
        return Vec::new();
    };
    let name = code_with_most_time_off_user_mode(context);
    let has_io = context.all.ranks.iter().any(|rank| rank.files.is_some());
    let search = if has_io {
        ""
    } else {
        " pat_run -g io shows file calls."
    };
    vec![Finding {
        kind: "kernel_time",
        title: format!("Time in the kernel, around {name}"),
        advice: format!(
            "Look for fresh memory, which PAT_RT_HWPC=page-faults shows and reused buffers avoid, and \
             for many system calls.{search}"
        ),
        command: context.command("-O libraries,account"),
        region: Some(name),
        ..finding
    }]
}

pub(super) fn sleep(context: &Context<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let Some(finding) = large_part(context, Part::Asleep, "asleep") else {
        return Vec::new();
    };
    // Uneven sleep is one problem with the waits that it causes.
    let waits = earlier
        .iter()
        .flat_map(|finding| &finding.explains)
        .map(|(_, seconds)| seconds);
    if waits.filter(|seconds| seconds.is_finite()).sum::<f64>() > finding.seconds / 3.0 {
        return Vec::new();
    }
    let paths = &context.experiment.paths;
    let sleeps = context
        .all
        .with_paths_where(|path| paths.kind(path) == NodeKind::ASLEEP);
    let caller = context::by_own_code(&sleeps).into_iter().next();
    let (name, advice) = match caller.filter(|caller| caller.time().mean() > finding.seconds / 2.0)
    {
        Some(caller) if paths.is_python() => (caller.name, super::python::SLEEPING),
        Some(caller) => (
            caller.name,
            "It calls a function such as usleep. Wait for the event itself, or sleep less.",
        ),
        None => (
            code_with_most_time_off_user_mode(context),
            "No rule explains it. It may wait for a lock, a pipe, a child process or a disk; pat_run -g \
             io shows file calls.",
        ),
    };
    vec![Finding {
        kind: "asleep",
        title: format!("Asleep in {name}"),
        advice: advice.into(),
        command: context.command("-O calltree+src"),
        region: Some(name),
        ..finding
    }]
}

/// The region whose samples explain least of its time. Without samples in regions, the longest code.
fn code_with_most_time_off_user_mode(context: &Context<'_>) -> String {
    let period = context
        .experiment
        .sampling()
        .map_or(0.0, |sampling| sampling.period as f64 * 1e-9);
    let unsampled = |region: &&context::FunctionFigures<'_>| {
        region.figures.of(Quantity::ThreadTime).sum
            - period * region.figures.of(Quantity::Samples).sum
    };
    let measured = context
        .regions
        .iter()
        .filter(|region| !region.selection.is_sampled());
    let most = measured.max_by(|a, b| unsampled(a).total_cmp(&unsampled(b)));
    let most = most.filter(|region| context.matters(unsampled(region)));
    most.map_or(context.main_code(), |region| &region.name)
        .into()
}
