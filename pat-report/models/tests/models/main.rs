//! Fits times that follow known laws, with and without seeded noise.

mod laws;
mod lines;

/// About normal, with a deviation of 1.
fn noise(random: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}
