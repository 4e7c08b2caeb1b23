//! Varies the sampling period, so that samples cannot keep step with a program's loop.
//!
//! With a fixed period, a time step that lasts a multiple of it is sampled at the same few places
//! again and again. So each burst of samples gets a period of its own, which takes them to a random
//! distance from the even grid. That distance is bounded, so the number of samples still gives the
//! CPU time.

use fastrand::Rng;

/// The period changes after this many samples. Each change wakes the sampler's thread.
pub(super) const BURST: u32 = 8;

pub(super) struct Jitter {
    mean: i64,
    period: i64,
    /// How far the present burst began behind the even grid.
    lag: i64,
    random: Rng,
}

impl Jitter {
    pub(super) fn new(mean: u64, seed: u64) -> Self {
        let mut jitter = Self {
            mean: mean as i64,
            period: mean as i64,
            lag: 0,
            random: Rng::with_seed(seed),
        };
        jitter.lag = jitter.random_lag();
        jitter
    }

    /// The period of the next burst. The last has had this many `samples`, and has ended `delay`
    /// after the last of them.
    pub(super) fn next_period(&mut self, samples: u32, delay: u64) -> u64 {
        self.lag += i64::from(samples) * (self.period - self.mean) + (delay as i64).min(self.mean);
        let change = (self.random_lag() - self.lag) / i64::from(BURST);
        self.period = self.mean + change.clamp(-self.mean / 2, self.mean / 2);
        self.period as u64
    }

    /// Up to two periods, so that the samples within a burst are spread over a whole one too.
    fn random_lag(&mut self) -> i64 {
        self.random.i64(0..2 * self.mean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEAN: u64 = 10_000_000;

    /// The times of the samples, if each new period takes effect this late.
    fn times(seed: u64, delay: u64) -> Vec<u64> {
        let (mut jitter, mut now, mut times) = (Jitter::new(MEAN, seed), 0, Vec::new());
        let mut period = jitter.next_period(0, 0);
        for _ in 0..5000 {
            times.extend((1..=u64::from(BURST)).map(|sample| now + sample * period));
            now += u64::from(BURST) * period + delay;
            period = jitter.next_period(BURST, delay);
        }
        times
    }

    /// A fixed period would give some tenths nothing. A step that keeps exact pace with the mean
    /// period still shifts a share by up to a quarter, since a burst's samples lie on a line.
    #[test]
    fn each_tenth_of_a_step_gets_its_share_whatever_the_steps_length() {
        for (seed, step) in (0..).zip([MEAN / 2, MEAN, 2 * MEAN, 4 * MEAN, 8 * MEAN, 10 * MEAN]) {
            let times = times(seed, 0);
            for tenth in 0..10 {
                let inside = times
                    .iter()
                    .filter(|&time| time % step * 10 / step == tenth);
                let share = inside.count() as f64 / times.len() as f64;
                assert!((0.075..0.125).contains(&share), "{step} {tenth}: {share}");
            }
        }
    }

    #[test]
    fn the_number_of_samples_gives_the_time_even_if_changes_come_late() {
        for (seed, delay) in (0..).zip([0, MEAN / 100, MEAN / 3]) {
            for (count, time) in (1..).zip(times(seed, delay)) {
                assert!(time.abs_diff(count * MEAN) <= 2 * MEAN + 2 * delay);
            }
        }
    }
}
