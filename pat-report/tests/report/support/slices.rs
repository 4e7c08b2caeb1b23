//! Gives a made-up rank a time axis, and the call tree that goes with it.

use pat_format::memory::{Limit, Memory, Recent, State, Usage};
use pat_format::slices::{CALL_BUCKETS, Header, Place, Slice, Slices, TimeUse};

use super::Pe;

/// A rank runs for this many slices of a second each.
const SECONDS: u64 = 100;

/// One second of a rank. Sizes are in MiB.
#[derive(Clone)]
pub(crate) struct Second {
    /// Each call path with its percent of the time, and its calls.
    pub(crate) code: Vec<(&'static str, u64, u64)>,
    /// In percent.
    pub(crate) cpu: u64,
    pub(crate) runnable: u64,
    pub(crate) sent: u64,
    pub(crate) written: u64,
    pub(crate) counts: Vec<u64>,
    pub(crate) resident: u64,
    /// Without it, all that is mapped is resident.
    pub(crate) mapped: Option<u64>,
}

impl Second {
    pub(crate) fn of(code: &[(&'static str, u64, u64)]) -> Self {
        Self {
            code: code.into(),
            cpu: 100,
            runnable: 0,
            sent: 0,
            written: 0,
            counts: Vec::new(),
            resident: 100,
            mapped: None,
        }
    }
}

impl Pe {
    pub(crate) fn seconds(&mut self, second: impl Fn(u64) -> Second) -> &mut Self {
        let seconds = Vec::from_iter((0..SECONDS).map(second));
        let slices = Vec::from_iter(seconds.iter().map(|second| self.slice(second)));
        let header = Header {
            unit_nanos: 10_000_000,
            slice_nanos: 1_000_000_000,
        };
        self.snapshot.slices = Some(Slices::new(&header, slices));
        let usages = seconds.iter().map(|second| Usage {
            micros: 1_000_000,
            low_kib: second.resident << 10,
            range_kib: 0,
            data_kib: second.mapped.unwrap_or(second.resident) << 10,
        });
        let last = seconds.iter().rev().take(3).rev();
        let recent = last
            .zip([2000, 1000, 0])
            .map(|(second, age_millis)| Recent {
                age_millis,
                resident_kib: second.resident << 10,
            });
        let state = State {
            recent: recent.collect(),
            ..State::default()
        };
        self.snapshot.memory = Some(Memory::new(&state, usages));
        let peak = seconds.iter().map(|second| second.resident << 20).max();
        self.snapshot.usage.as_mut().unwrap().peak_resident_bytes = peak;
        self
    }

    /// Sets how things stood at the last snapshot, after [`seconds`](Self::seconds).
    pub(crate) fn limits(&mut self, limits: &[Limit], kills: u64) -> &mut Self {
        let memory = self.snapshot.memory.take().unwrap();
        let (mut state, usages) = memory.decode().unwrap();
        (state.limits, state.kills) = (limits.to_vec().into(), Some(kills));
        self.snapshot.memory = Some(Memory::new(&state, usages));
        self
    }

    fn slice(&mut self, second: &Second) -> Slice<'static> {
        let mut slice = Slice {
            length: 100,
            cpu: second.cpu,
            runnable: second.runnable,
            messages: second.sent,
            message_bytes: second.sent << 20,
            file_bytes: [0, second.written << 20],
            counted: 100,
            ..Slice::default()
        };
        if !second.counts.is_empty() {
            // The times enabled and running come first.
            slice.counts = [&[1_000_000_000; 2], &second.counts[..]].concat().into();
        }
        for &(path, percent, calls) in &second.code {
            let node = self.time(path, percent as f64 / 100.0, calls).node(path);
            let time_use = match path {
                "MPI_Init" => TimeUse::MpiStartAndEnd,
                _ if path.contains("MPI_File_") => TimeUse::Io,
                _ if path.contains("MPI_") => TimeUse::Mpi,
                _ => TimeUse::User,
            };
            slice.times[time_use as usize] += percent;
            slice.calls[node % CALL_BUCKETS] += calls;
            let places = std::iter::repeat_n(Place::node(node as u32), percent as usize);
            slice.places.to_mut().extend(places);
        }
        slice
    }
}
