//! Puts the ticks of all ranks on one clock.

use std::collections::HashMap;

use pat_format::events::ClockOffset;

use super::{Recording, Window};
use crate::experiment::Rank;
use crate::words;

/// Two readings of one node's wall clock offset differ by less than this many nanoseconds.
const SAME_CLOCK: u64 = 1_000_000;
/// Ranks leave `MPI_Init` within this many nanoseconds of each other.
const INIT_SPREAD: f64 = 1e9;

/// A straight line from a rank's ticks to the run's nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Timebase {
    first_tick: u64,
    start: f64,
    nanos_per_tick: f64,
}

impl Timebase {
    #[inline(always)]
    pub(super) fn time(self, ticks: u64) -> u64 {
        (self.exact(ticks) as i64).clamp(0, 1 << 61) as u64
    }

    #[inline(always)]
    fn exact(self, ticks: u64) -> f64 {
        self.start + ticks.wrapping_sub(self.first_tick) as i64 as f64 * self.nanos_per_tick
    }

    pub(super) fn in_ticks(self, Window { from, to }: Window) -> Window {
        Window {
            // A thread's time starts just before its process reads the clock.
            from: if from == 0 { 0 } else { self.ticks(from) },
            to: self.ticks(to),
        }
    }

    /// The first tick at this time or after it.
    pub(super) fn ticks(self, time: u64) -> u64 {
        let later = ((time as f64 - self.start) / self.nanos_per_tick).ceil();
        self.first_tick.saturating_add_signed(later as i64)
    }
}

/// Each rank's line, and what a reader must know of them; `None` if there are no ranks.
pub(super) fn align(ranks: &[(&Rank, &Recording)]) -> Option<(Vec<Timebase>, Option<String>)> {
    let first = ranks.first()?.1;
    let line = |(rank, it): &(&Rank, &Recording), offset: i128, drift: f64| Timebase {
        first_tick: it.start.ticks,
        start: (i128::from(it.start.nanos) - i128::from(first.start.nanos) + offset) as f64,
        nanos_per_tick: rank.seconds_per_tick * 1e9 * (1.0 + drift),
    };
    let measured = ranks.iter().map(|rank| {
        let (offset, drift) = offset_and_drift(&rank.1.trace.offsets, rank.1.start.nanos)?;
        Some(line(rank, offset, drift))
    });
    let (mut lines, note) = match measured.collect::<Option<Vec<_>>>() {
        Some(lines) => (lines, note_on_errors(ranks)),
        None => {
            let offsets = wall_offsets(ranks);
            let lines = ranks
                .iter()
                .zip(&offsets)
                .map(|(rank, &it)| line(rank, it, 0.0));
            let mut lines: Vec<_> = lines.collect();
            meet_at_init(ranks, &offsets, &mut lines);
            let note = offsets.iter().any(|&it| it != 0).then(|| {
                "The clocks of the nodes were not compared, so times rest on their wall clocks. \
                 With `pat_run -g mpi` they are."
                    .into()
            });
            (lines, note)
        }
    };
    let origin = lines
        .iter()
        .map(|it| it.start)
        .fold(f64::INFINITY, f64::min);
    lines.iter_mut().for_each(|it| it.start -= origin);
    Some((lines, note))
}

/// The offset at `start`, and by how much it grows in each nanosecond.
fn offset_and_drift(offsets: &[ClockOffset], start: u64) -> Option<(i128, f64)> {
    let (first, last) = (offsets.first()?, offsets.last()?);
    let change = i128::from(last.offset) - i128::from(first.offset);
    if change.abs() <= i128::from(first.error) + i128::from(last.error) || last.at <= first.at {
        return Some((offsets.iter().min_by_key(|it| it.error)?.offset.into(), 0.0));
    }
    let drift = (change as f64 / (last.at - first.at) as f64).clamp(-0.5, 0.5);
    let before = drift * first.at.saturating_sub(start) as f64;
    Some((i128::from(first.offset) - before as i128, drift))
}

/// The nanoseconds by which a rank's clock may still differ from the first's, as far as measured.
pub(super) fn greatest_error(ranks: &[(&Rank, &Recording)]) -> u64 {
    let offsets = ranks.iter().flat_map(|(_, it)| &it.trace.offsets);
    offsets.map(|it| it.error).max().unwrap_or(0)
}

fn note_on_errors(ranks: &[(&Rank, &Recording)]) -> Option<String> {
    let error = Some(greatest_error(ranks)).filter(|&it| it > 0)?;
    let drift = match ranks.iter().any(|(_, it)| it.trace.offsets.len() < 2) {
        true => " Their drift since MPI_Init is not known, as MPI_Finalize was not reached.",
        false => "",
    };
    let error = words::duration(super::seconds(error));
    Some(format!(
        "The clocks were compared to within {error}.{drift}"
    ))
}

/// What to add to each rank's monotonic clock to get the first's, if all wall clocks are right.
fn wall_offsets(ranks: &[(&Rank, &Recording)]) -> Vec<i128> {
    let mut of_host: HashMap<&str, i64> = HashMap::new();
    let offsets = ranks.iter().map(|(rank, recording)| {
        let own = recording.trace.wall_offset;
        let shared = *of_host.entry(&rank.host).or_insert(own);
        let offset = if own.abs_diff(shared) < SAME_CLOCK {
            shared
        } else {
            own
        };
        i128::from(offset) - i128::from(ranks[0].1.trace.wall_offset)
    });
    offsets.collect()
}

/// Where a wall clock is far off, the end of `MPI_Init` is the better guide.
fn meet_at_init(ranks: &[(&Rank, &Recording)], offsets: &[i128], lines: &mut [Timebase]) {
    let init = |place: usize, line: Timebase| Some(line.exact(ranks[place].1.mpi?[0]));
    let (first, mut moves) = (init(0, lines[0]), HashMap::new());
    for (place, line) in lines.iter_mut().enumerate().filter(|it| offsets[it.0] != 0) {
        let gap = first
            .zip(init(place, *line))
            .map(|(first, own)| first - own);
        let gap = gap.filter(|it| it.abs() > INIT_SPREAD).unwrap_or(0.0);
        line.start += *moves.entry(offsets[place]).or_insert(gap);
    }
}
