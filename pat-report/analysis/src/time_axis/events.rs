//! Spreads the events of a full trace over the intervals.

use std::collections::HashMap;

use anyhow::Result;
use pat_experiment::{Group, GroupRole, NodeId, ThreadId};
use pat_format::events::Event;
use pat_format::files::Direction;
use pat_trace::{LocationNode, Trace, Visitor, Wait};

use super::bin::add;
use super::{Bin, Intervals, Members, Piece, Share, Sums};

impl Sums {
    /// Returns the notes on the replay too. Memory and the busiest code come from the slices.
    pub(crate) fn of_events(
        trace: &Trace<'_>,
        members: &Members<'_>,
        intervals: &Intervals,
    ) -> Result<(Self, Vec<String>)> {
        let locations = trace.locations.iter();
        let starts: HashMap<_, _> = locations.map(|at| (at.rank.number, at.start())).collect();
        let mut members = members.to_vec();
        members.retain(|(rank, _)| starts.contains_key(&rank.number));
        let mut sums = Self::of_slices_from(trace.experiment, &members, intervals, |rank| {
            starts[&rank.number]
        })?;
        for bin in sums.0.values_mut().flatten() {
            (bin.nanos, bin.message_bytes, bin.file_bytes) = Default::default();
            bin.counts.clear();
        }
        let locations = trace.locations.iter().map(|location| {
            let found =
                members.binary_search_by_key(&location.rank.number, |(rank, _)| rank.number);
            LocationState {
                group: found.ok().map(|index| members[index].1),
                ..LocationState::default()
            }
        });
        let mut visitor = EventSums {
            trace,
            locations: locations.collect(),
            intervals,
            sums,
        };
        let outcome = trace.replay(&mut visitor);
        let notes = trace.notes().into_iter().chain(outcome.notes());
        Ok((visitor.sums, notes.collect()))
    }
}

fn share_of(trace: &Trace<'_>, node: LocationNode) -> Share {
    let paths = &trace.experiment.paths;
    match node.group.role() {
        GroupRole::UserCode => Share::User,
        GroupRole::Mpi if paths.is_mpi_io(node.path) => Share::Io,
        GroupRole::Mpi => Share::Mpi,
        GroupRole::MpiWait => Share::Sync,
        GroupRole::Io => Share::Io,
        GroupRole::Threading | GroupRole::Library | GroupRole::Overhead | GroupRole::Unrecorded => {
            Share::Other
        }
    }
}

/// A location's state between its events.
#[derive(Default)]
struct LocationState {
    /// `None` if its rank is left out.
    group: Option<usize>,
    /// Each counter word and its increase in the current interval.
    counts: Vec<(u32, u64)>,
    /// When the wait began, if the current interval follows one. Its counts cover the wait too.
    wait_start: Option<u64>,
}

struct EventSums<'a> {
    trace: &'a Trace<'a>,
    locations: Vec<LocationState>,
    intervals: &'a Intervals,
    sums: Sums,
}

impl EventSums<'_> {
    /// Calls `add` for each of a location's bins that a stretch overlaps.
    #[inline(always)]
    fn spread(&mut self, location: usize, from: u64, to: u64, add: impl Fn(&mut Bin, Piece)) {
        if let Some(group) = self.locations[location].group {
            let bins = self.sums.bins_mut(group, self.intervals);
            for piece in self.intervals.cut(from, to) {
                add(&mut bins[piece.index], piece);
            }
        }
    }

    #[inline(always)]
    fn add_time(&mut self, location: usize, share: Share, from: u64, to: u64) {
        if self.trace.locations[location].thread == ThreadId::MAIN {
            self.spread(location, from, to, |bin, piece| {
                add(&mut bin.nanos[share as usize], piece.nanos());
            });
        }
    }

    fn add_counts(&mut self, location: usize, set: usize, from: u64, to: u64) {
        let counts = std::mem::take(&mut self.locations[location].counts);
        self.spread(location, from, to.max(from + 1), |bin, piece| {
            let sums = bin.counts.entry(set).or_default();
            add(&mut sums.nanos, piece.nanos());
            for &(word, increase) in &counts {
                sums.count(word as usize, piece.part_of(increase).into());
            }
        });
    }
}

impl Visitor for EventSums<'_> {
    type Mark = ();

    fn mark(&mut self, _: usize, _: u64) {}

    #[inline(always)]
    fn interval(&mut self, number: usize, node: NodeId, from: u64, to: u64) {
        let location = &self.trace.locations[number];
        let share = share_of(self.trace, location.nodes[node.index()]);
        self.add_time(number, share, from, to);
        let from = self.locations[number].wait_start.take().unwrap_or(from);
        if let Some(set) = location.rank.counter_set
            && !self.locations[number].counts.is_empty()
        {
            self.add_counts(number, set, from, to);
        }
    }

    fn wait(&mut self, wait: &Wait<'_, ()>) {
        self.add_time(wait.location, Share::Sync, wait.from, wait.cause.time);
        self.locations[wait.location].wait_start = Some(wait.from);
    }

    fn detail(&mut self, number: usize, node: NodeId, time: u64, event: Event) {
        match event {
            Event::Count { word, increase } => self.locations[number].counts.push((word, increase)),
            Event::Traffic(_, bytes) => {
                self.spread(number, time, time + 1, |bin, _| {
                    add(&mut bin.message_bytes, bytes)
                });
            }
            Event::FileUse {
                direction: direction @ (Direction::Read | Direction::Write),
                transfers: call,
                ..
            } => {
                let location = &self.trace.locations[number];
                let length = location.nanos(call.ticks).clamp(1, self.trace.end.max(1));
                // MPI-IO records a call's bytes before the call is left, the C library after.
                let is_open = location.nodes[node.index()].group == Group::Mpi;
                let from = if is_open {
                    time
                } else {
                    time.saturating_sub(length)
                };
                self.spread(number, from, from + length, |bin, piece| {
                    add(
                        &mut bin.file_bytes[direction as usize],
                        piece.part_of(call.bytes),
                    );
                });
            }
            _ => {}
        }
    }
}
