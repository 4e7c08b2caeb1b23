//! Student's t distribution.

use std::f64::consts::FRAC_PI_2;

/// The probability of a value between `-t` and `t` (Abramowitz and Stegun, 26.7.3 and 26.7.4).
pub(crate) fn within(t: f64, freedom: usize) -> f64 {
    let angle = (t.abs() / (freedom as f64).sqrt()).atan();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { angle.cos() } else { 1.0 });
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= angle.cos().powi(2) * (power + 1) as f64 / (power + 2) as f64;
    }
    match is_odd {
        true => (angle + angle.sin() * sum) / FRAC_PI_2,
        false => angle.sin() * sum,
    }
}

/// How many standard errors a 95% confidence interval reaches to each side.
pub(crate) fn reach(freedom: usize) -> f64 {
    let (mut low, mut high) = (1.9, 13.0);
    for _ in 0..30 {
        let middle = (low + high) / 2.0;
        *(if within(middle, freedom) < 0.95 {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    high
}
