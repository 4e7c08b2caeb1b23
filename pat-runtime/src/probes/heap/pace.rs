//! Chooses how many allocations the next sample stands for.
//!
//! At first every one is recorded. The bytes between samples then grow with the bytes allocated so
//! far, so the error stays the same share of those, and the samples grow only with their logarithm.
//! While that costs little time, samples are taken more often, for the sake of the live heap.

use super::countdown::{SAMPLED_CLASSES, class_of};

/// A sample stands for at most this part of all bytes so far. A site with a tenth of them then has
/// a standard error of 1.7% if it was there all along, and less if its calls come in runs.
const BYTES_PER_SAMPLE: u64 = 1 << 14;
/// It stands for at most this part of its class's calls, so that other sizes cannot drown a class.
const CALLS_PER_SAMPLE: u64 = 1 << 9;
/// The share of one core that further samples may take.
const TIME_BUDGET: f64 = 1.0 / 256.0;
/// After this many samples, their time is compared with the budget.
const WINDOW_SAMPLES: u32 = 64;
const MAX_CALLS: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Pace {
    allocated_bytes: u64,
    calls: [u64; SAMPLED_CLASSES],
    /// The bytes between samples that the time budget allows.
    affordable_bytes: u64,
    window: Window,
    seed: u64,
}

#[derive(Default)]
struct Window {
    start_tick: u64,
    samples: u32,
    ticks_spent: u64,
}

impl Pace {
    /// Counts a sample that stands for `weight` calls.
    pub(super) fn count(&mut self, size: usize, weight: u32) {
        let bytes = size as u64 * u64::from(weight);
        self.allocated_bytes = self.allocated_bytes.saturating_add(bytes);
        if let Some(calls) = self.calls.get_mut(class_of(size)) {
            *calls += u64::from(weight);
        }
    }

    /// A sample of a small block has taken from tick `start` to `end`.
    pub(super) fn spend(&mut self, start: u64, end: u64) {
        let window = &mut self.window;
        window.samples += 1;
        window.ticks_spent += end.saturating_sub(start);
        if window.samples < WINDOW_SAMPLES {
            return;
        }
        let share = window.ticks_spent as f64 / end.saturating_sub(window.start_tick).max(1) as f64;
        // A thread that lost its CPU in a sample must not slow the pace for long.
        let factor = (share / TIME_BUDGET).clamp(1.0 / 64.0, 2.0);
        let before = self.affordable_bytes.min(self.max_bytes()).max(16);
        self.affordable_bytes = (before as f64 * factor) as u64;
        self.window = Window {
            start_tick: end,
            ..Window::default()
        };
    }

    fn max_bytes(&self) -> u64 {
        self.allocated_bytes / BYTES_PER_SAMPLE
    }

    /// The calls in the next stretch of this size's class, and the index of its sample.
    pub(super) fn next_stretch(&mut self, size: usize, live_bytes: u64) -> (u32, u32) {
        // More samples would tell little more about the live heap, and each takes memory.
        let min_bytes = live_bytes / BYTES_PER_SAMPLE;
        let bytes = self.affordable_bytes.max(min_bytes).min(self.max_bytes());
        let max_calls = self.calls[class_of(size)] / CALLS_PER_SAMPLE;
        let calls = (bytes / size.max(1) as u64).min(max_calls);
        let calls = calls.clamp(1, MAX_CALLS) as u32;
        let mut random = fastrand::Rng::with_seed(self.seed);
        let index = random.u32(..calls);
        self.seed = random.get_seed();
        (calls, index)
    }
}

#[cfg(test)]
mod tests {
    use super::super::countdown::Countdown;
    use super::*;

    /// The estimated bytes of two sites, and the samples taken, when no time is ever to spare.
    fn estimate(seed: u64, calls: impl Iterator<Item = (usize, usize)>) -> ([f64; 2], u64) {
        let (countdown, mut bytes, mut samples) = (Countdown::new(), [0.0; 2], 0);
        let mut pace = Pace {
            seed,
            ..Pace::default()
        };
        for (site, size) in calls.filter(|&(_, size)| !countdown.skips(size)) {
            let weight = countdown.weight(class_of(size));
            bytes[site] += size as f64 * f64::from(weight);
            pace.count(size, weight);
            pace.spend(samples, samples + 1);
            samples += 1;
            let (calls, index) = pace.next_stretch(size, 0);
            countdown.begin_stretch(class_of(size), calls, index);
        }
        (bytes, samples)
    }

    #[test]
    fn a_tenth_of_the_bytes_is_estimated_within_five_percent_in_any_rhythm() {
        const CALLS: usize = 400_000;
        for (seed, run) in [(1, 1), (2, 4), (3, 1000), (4, CALLS / 10)] {
            let calls = (0..CALLS).map(|call| (usize::from(call / run % 10 == 9), 48));
            let ([most, tenth], samples) = estimate(seed, calls);
            let all = 48.0 * CALLS as f64;
            assert!((tenth / all - 0.1).abs() < 0.005, "{run}: {tenth}");
            assert!(((most + tenth) / all - 1.0).abs() < 0.001, "{run}: {most}");
            assert!(samples < CALLS as u64 / 4, "{run}: {samples}");
        }
    }

    #[test]
    fn a_rare_size_is_exact_beside_a_common_one() {
        let calls = (0..200_000).map(|call| if call % 500 == 0 { (1, 24) } else { (0, 4000) });
        assert_eq!(estimate(5, calls).0[1], 400.0 * 24.0);
    }
}
