//! Settles, once and alike on all ranks, whether collectives get a sync barrier and, where the
//! launcher gives none, the key of the run.
//!
//! A collective of our own would hang if some ranks were not measured. On one node none is needed:
//! each willing rank puts up a marker before `MPI_Init`, and looks for all others after it.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use super::communicator::Communicator;
use crate::run::launcher::{self, Job, Key};
use crate::run::{self, settings};

/// What this rank brings to the agreement.
pub(super) struct Proposal {
    wants_sync: bool,
    /// Whether it would want sync if no variable were set. Variables often miss some nodes, but how
    /// the program was started is the same on all.
    syncs_by_default: bool,
    records: bool,
    markers: Vec<UnixDatagram>,
}

pub(super) struct Outcome {
    pub(super) sync: bool,
    /// Why there is no sync although this rank wanted it.
    pub(super) refusal: Option<&'static str>,
    /// Whether all ranks are known to be measured, and some keep a full trace.
    pub(super) compares_clocks: bool,
    pub(super) run_key: String,
}

const OUTVOTED: &str = "waits before collectives are not timed, since some ranks are not measured or \
                        have PAT_RT_MPI_SYNC=0; start all ranks alike";
const MPMD: &str = "waits before collectives are not timed, since some programs of this MPMD job may \
                    not be measured";

impl Proposal {
    /// Call it before `MPI_Init`, which no rank leaves before all on its node have come.
    pub(super) fn make() -> Self {
        let settings = settings::get();
        let syncs_by_default = run::is_annotated() || settings.launch.traces_mpi;
        let wants_sync = settings.mpi_sync.unwrap_or(syncs_by_default);
        let records = run::session().is_some();
        let mut markers = Vec::new();
        if let Some((job, key)) = one_node_job().filter(|_| wants_sync) {
            // Only the first to try gets the marker that all recording ranks share.
            let names = records
                .then(|| "records".to_owned())
                .into_iter()
                .chain([job.rank.to_string()]);
            markers.extend(
                names.filter_map(|name| UnixDatagram::bind_addr(&marker(key, &name)?).ok()),
            );
        }
        Self {
            wants_sync,
            syncs_by_default,
            records,
            markers,
        }
    }

    /// `nonce` is this process's bid for the run's key.
    pub(super) fn settle(self, world: Communicator<'_>, nonce: u64) -> Outcome {
        let size = world.size() as u32;
        let outcome = |sync: bool, refusal, run_key| Outcome {
            sync,
            refusal: (self.wants_sync && !sync).then_some(refusal),
            compares_clocks: false,
            run_key,
        };
        let sums_only = u8::from(settings::get().tracing.is_none());
        if size == 1 {
            return outcome(
                self.wants_sync && self.records,
                OUTVOTED,
                launcher::short_key(nonce),
            );
        }
        // The variables may be those of a job that only started this one.
        let job = launcher::job().filter(|job| job.size == size);
        let launchers_key = job.map_or(&Key::Unknown, |job| &job.key);
        if let Some((_, key)) = one_node_job().filter(|_| job.is_some()) {
            let sync = self.wants_sync && all_markers_are_up(key, size);
            // This also keeps ours up until all have looked.
            let compares_clocks = sync && world.common_bits([sums_only]) == [0];
            drop(self.markers);
            return Outcome {
                compares_clocks,
                ..outcome(sync, OUTVOTED, key.to_owned())
            };
        }
        if job.is_some_and(|job| job.is_mpmd) {
            return outcome(false, MPMD, launchers_key.text(size));
        }
        if !self.wants_sync && !self.syncs_by_default && *launchers_key != Key::Unknown {
            return outcome(false, OUTVOTED, launchers_key.text(size));
        }

        let mut ours = [u8::MAX; 11];
        if world.rank() == 0 {
            ours[..8].copy_from_slice(&nonce.to_le_bytes());
        }
        (ours[8], ours[9]) = (self.wants_sync.into(), (!self.records).into());
        ours[10] = sums_only;
        let [nonce @ .., all_want_sync, none_records, none_traces] = world.common_bits(ours);
        let run_key = match launchers_key {
            Key::Unique(key) => key.clone(),
            Key::Reusable(_) | Key::Unknown => launcher::short_key(u64::from_le_bytes(nonce)),
        };
        Outcome {
            compares_clocks: none_traces == 0,
            ..outcome(all_want_sync == 1 && none_records == 0, OUTVOTED, run_key)
        }
    }
}

fn one_node_job() -> Option<(&'static Job, &'static str)> {
    let job = launcher::job().filter(|job| job.is_on_one_node && job.size > 1)?;
    match &job.key {
        Key::Unique(key) | Key::Reusable(key) => Some((job, key)),
        Key::Unknown => None,
    }
}

/// An abstract socket name, which needs no file and goes with its process. Nothing is sent to it.
fn marker(key: &str, name: &str) -> Option<SocketAddr> {
    SocketAddr::from_abstract_name(format!("pat/{key}/{name}")).ok()
}

fn all_markers_are_up(key: &str, ranks: u32) -> bool {
    let Ok(probe) = UnixDatagram::unbound() else {
        return false;
    };
    let mut names = (0..ranks)
        .map(|rank| rank.to_string())
        .chain(["records".to_owned()]);
    names.all(|name| marker(key, &name).is_some_and(|it| probe.connect_addr(&it).is_ok()))
}
