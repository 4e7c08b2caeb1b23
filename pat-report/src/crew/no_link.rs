//! Without the feature `mpi`, every process is a crew of one.

use std::process::ExitCode;

pub(super) fn within_job(work: impl FnOnce(usize, usize) -> ExitCode) -> ExitCode {
    let advice = format!(
        "this build cannot share out a report, so each process of the job makes all of it. Install \
         with `--features mpi`, or set {}=1 if that is what you want",
        super::ALONE
    );
    crate::command::tell_as("pat_report", &advice);
    work(super::LEAD, 1)
}

pub(super) fn send(_: usize, _: &[u8]) {
    unreachable!("a crew of one has no keepers")
}

pub(super) fn receive(_: usize) -> Vec<u8> {
    unreachable!("a crew of one has no keepers")
}
