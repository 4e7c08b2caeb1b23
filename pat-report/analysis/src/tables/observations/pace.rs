//! Finds the intervals in which a run went slower than it otherwise does.
//!
//! A run's pace is the rate of its calls, which a loop repeats. A program also changes its pace when it
//! goes from one phase to the next, so only times with the same mix of calls are compared.

use std::ops::Range;

use crate::time_axis::Bin;

/// In a stall, the pace is below this share of the usual one.
const STALL_PACE: f64 = 1.0 / 3.0;
/// The loop runs for at least this many intervals, and this share of the run, on each side of a stall.
const MIN_LOOP_BINS: usize = 3;
const MIN_LOOP_SHARE: f64 = 0.05;
/// A run that slows down ends this many times as slow as it began.
pub(super) const MIN_SLOWDOWN: f64 = 1.5;
/// It is compared in this many parts, each with some calls on every rank.
const PARTS: usize = 8;
const MIN_CALLS_IN_PART: f64 = 3.0;

/// A slow stretch of intervals, and one before it with the usual pace.
pub(super) struct SlowStretch {
    pub(super) usual: Range<usize>,
    pub(super) slow: Range<usize>,
    /// How many intervals the run would be shorter at the usual pace.
    pub(super) lost: f64,
}

fn mean(pace: &[f64]) -> f64 {
    pace.iter().sum::<f64>() / pace.len() as f64
}

fn lost(pace: &[f64], usual: f64) -> f64 {
    pace.len() as f64 * (1.0 - mean(pace) / usual)
}

/// Whether two times have their calls in about the same proportions.
fn is_same_loop(first: &Bin, second: &Bin) -> bool {
    const MIN_OVERLAP: f64 = 0.85;
    let buckets = first.calls.into_iter().zip(second.calls);
    let shared =
        buckets.map(|(a, b)| (a as f64 / first.all_calls()).min(b as f64 / second.all_calls()));
    shared.sum::<f64>() >= MIN_OVERLAP
}

pub(super) fn calls(bins: &[Bin]) -> Vec<f64> {
    bins.iter().map(Bin::all_calls).collect()
}

/// The share of the time for which a process wants a CPU, at most 1.
pub(super) fn wanted_cpu(bin: &Bin) -> f64 {
    ((bin.cpu_nanos as f64 + bin.runnable_nanos as f64) / bin.time().max(1.0)).min(1.0)
}

/// The longest stall of a loop that goes on afterwards. `is_alike` tells whether the same code runs
/// in two stretches.
pub(super) fn stall_in_calls(
    bins: &[Bin],
    is_alike: impl Fn(&Range<usize>, &Range<usize>) -> bool,
) -> Option<SlowStretch> {
    let (stall, after) = stall(&calls(bins), is_alike)?;
    let [before, after] = [stall.usual.clone(), after].map(|range| Bin::sum(&bins[range]));
    is_same_loop(&before, &after).then_some(stall)
}

/// The same for a program that makes no calls: the longest time in which it does not run at all.
pub(super) fn stall_in_cpu_time(
    bins: &[Bin],
    is_alike: impl Fn(&Range<usize>, &Range<usize>) -> bool,
) -> Option<SlowStretch> {
    let pace = Vec::from_iter(bins.iter().map(wanted_cpu));
    let (stall, _) = stall(&pace, is_alike)?;
    (mean(&pace[stall.usual.clone()]) >= 0.5).then_some(stall)
}

/// Also returns the intervals after it that have the usual pace.
fn stall(
    pace: &[f64],
    is_alike: impl Fn(&Range<usize>, &Range<usize>) -> bool,
) -> Option<(SlowStretch, Range<usize>)> {
    let mut moving = Vec::from_iter(pace.iter().copied().filter(|&pace| pace > 0.0));
    moving.sort_by(f64::total_cmp);
    // The stall may be most of the run.
    let limit = STALL_PACE * moving.get(moving.len() * 3 / 4)?;
    let indices = Vec::from_iter((0..pace.len()).filter(|&index| pace[index] < limit));
    let stretches = indices.chunk_by(|a, b| a + 1 == *b);
    let stretches = Vec::from_iter(stretches.map(|all| all[0]..all[all.len() - 1] + 1));
    let is_inside = |stretch: &Range<usize>| stretch.start > 0 && stretch.end < pace.len();
    let inner = stretches.iter().filter(|stretch| is_inside(stretch));
    let slow = inner.max_by_key(|stretch| stretch.len())?.clone();

    // What comes again and again is the program's rhythm.
    let long = stretches
        .iter()
        .filter(|other| 3 * other.len() >= slow.len());
    if long
        .clone()
        .filter(|other| is_inside(other) || is_alike(other, &slow))
        .count()
        > 2
    {
        return None;
    }
    // The loop reaches to the next long stretch, or to the program's start-up and end. The intervals
    // next to the stall have a part of it.
    let bounds = long.chain(stretches.iter().filter(|other| !is_inside(other)));
    let ends = bounds
        .clone()
        .map(|other| other.end)
        .filter(|&end| end <= slow.start);
    let starts = bounds
        .map(|other| other.start)
        .filter(|&start| start >= slow.end);
    let before = ends.max().unwrap_or(0)..slow.start - 1;
    let after = slow.end + 1..starts.min().unwrap_or(pace.len());
    let min_len = MIN_LOOP_BINS.max((MIN_LOOP_SHARE * pace.len() as f64) as usize);
    if before.len() < min_len || after.len() < min_len {
        return None;
    }
    let [usual, resumed] = [&before, &after].map(|range| mean(&pace[range.clone()]));
    if !(0.5..=2.0).contains(&(resumed / usual)) {
        return None;
    }
    let stall = SlowStretch {
        lost: lost(&pace[before.end..after.start], usual),
        usual: before,
        slow,
    };
    Some((stall, after))
}

/// A loop that ends much slower than it began, and does not recover on the way. `slow` is its last
/// quarter.
pub(super) fn slowdown(bins: &[Bin], ranks: usize) -> Option<SlowStretch> {
    let pace = calls(bins);
    // The first and the last interval with calls are only partly the loop's.
    let first = pace.iter().position(|&pace| pace > 0.0)? + 1;
    let end = pace.iter().rposition(|&pace| pace > 0.0)?;
    let len = end.checked_sub(first).filter(|&len| len >= PARTS)?;
    let parts = |from: usize, to: usize| first + from * len / PARTS..first + to * len / PARTS;
    let slow = parts(PARTS - 2, PARTS);
    let late = Bin::sum(&bins[slow.clone()]);
    // The first parts may be the program's start-up.
    (0..3).find_map(|start| {
        let usual = parts(start, start + 1);
        let early = Bin::sum(&bins[usual.clone()]);
        let each = Vec::from_iter((start..PARTS).map(|part| &pace[parts(part, part + 1)]));
        let has_calls =
            |part: &&[f64]| part.iter().sum::<f64>() >= MIN_CALLS_IN_PART * ranks as f64;
        let (usual_pace, slow_pace) = (mean(each[0]), mean(&pace[slow.clone()]));
        let only_falls = each
            .windows(2)
            .all(|pair| mean(pair[1]) <= mean(pair[0]) + 0.15 * usual_pace);
        // Each of the last parts must be slow, or it was a stall.
        let stays_slow = each
            .iter()
            .rev()
            .take(2)
            .all(|part| usual_pace >= MIN_SLOWDOWN * mean(part));
        // A benchmark whose messages grow is meant to slow down.
        let [early_size, late_size] =
            [&early, &late].map(|bin| bin.message_bytes as f64 / bin.all_calls());
        let has_same_messages = late_size <= early_size * (usual_pace / slow_pace).sqrt();
        let is_found = each.iter().all(has_calls)
            && only_falls
            && stays_slow
            && has_same_messages
            && is_same_loop(&early, &late);
        is_found.then(|| SlowStretch {
            lost: lost(&pace[usual.start..end], usual_pace),
            usual,
            slow: slow.clone(),
        })
    })
}
