//! Writes one vector as a sum of others, with simple weights.

use nalgebra::{DMatrix, DVector};

/// No event stands for more than this many of anything: the bytes of a line.
const LARGEST_WEIGHT: f64 = 64.0;

/// Simple weights, none negative, that come within `tolerance` of each wanted number if they can.
/// A column whose weight is far from simple is set aside, up to `retries` times.
pub(super) fn simple_weights(
    columns: &DMatrix<f64>,
    wanted: &DVector<f64>,
    tolerance: f64,
    retries: usize,
) -> DVector<f64> {
    let error = |weights: &DVector<f64>| (columns * weights - wanted).amax();
    let (mut allowed, mut best) = (
        Vec::from_iter(0..columns.ncols()),
        DVector::zeros(columns.ncols()),
    );
    for _ in 0..=retries {
        let exact = non_negative(columns, wanted, &allowed, tolerance / 2.0);
        let rounded = exact.map(simple);
        let damage = |&it: &usize| (exact[it] - rounded[it]).abs() * columns.column(it).amax();
        let worst = allowed
            .iter()
            .copied()
            .max_by(|a, b| damage(a).total_cmp(&damage(b)));
        if error(&rounded) < error(&best) {
            best = rounded;
        }
        if error(&best) <= tolerance || error(&exact) > tolerance {
            break;
        }
        allowed.retain(|&it| Some(it) != worst);
    }
    best
}

/// Least squares by the method of Lawson and Hanson. It stops once what is left is within `enough`,
/// as more columns would only fit the noise.
fn non_negative(
    columns: &DMatrix<f64>,
    wanted: &DVector<f64>,
    allowed: &[usize],
    enough: f64,
) -> DVector<f64> {
    let lengths = Vec::from_iter(columns.column_iter().map(|it| it.norm()));
    let (mut weights, mut used) = (DVector::zeros(columns.ncols()), Vec::new());
    for _ in 0..3 * columns.nrows() {
        let left = wanted - columns * &weights;
        let pull = columns.tr_mul(&left);
        let unused = allowed
            .iter()
            .filter(|&&it| lengths[it] > 0.0 && !used.contains(&it));
        let strongest = unused
            .map(|&it| (it, pull[it] / lengths[it]))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        match strongest.filter(|_| left.amax() > enough && used.len() < columns.nrows()) {
            Some((column, pull)) if pull > 1e-6 * wanted.norm() => used.push(column),
            _ => break,
        }
        settle(columns, wanted, &mut used, &mut weights);
    }
    weights
}

/// Moves to the best weights of the used columns, and drops those whose weight reaches 0 on the way.
fn settle(
    columns: &DMatrix<f64>,
    wanted: &DVector<f64>,
    used: &mut Vec<usize>,
    weights: &mut DVector<f64>,
) {
    while !used.is_empty() {
        let (factors, mut projection) = (columns.select_columns(&*used).qr(), wanted.clone());
        factors.q_tr_mul(&mut projection);
        let Some(best) = factors
            .r()
            .solve_upper_triangular(&projection.rows(0, used.len()))
        else {
            return;
        };
        let falling = used.iter().zip(&best).filter(|(_, best)| **best <= 0.0);
        let zeros = falling.map(|(&it, best)| {
            (
                it,
                weights[it] / (weights[it] - best).max(f64::MIN_POSITIVE),
            )
        });
        let first_zero = zeros.min_by(|a, b| a.1.total_cmp(&b.1));
        for (&it, best) in used.iter().zip(&best) {
            weights[it] += first_zero.map_or(1.0, |it| it.1) * (best - weights[it]);
        }
        let Some((dropped, _)) = first_zero else {
            return;
        };
        weights[dropped] = 0.0;
        used.retain(|&it| it != dropped);
    }
}

/// The nearest of 0, an eighth, a quarter, a half and the small whole numbers.
fn simple(weight: f64) -> f64 {
    match weight {
        ..0.09 => 0.0,
        ..0.75 => weight.log2().round().min(-1.0).exp2(),
        _ => weight.round().min(LARGEST_WEIGHT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_whole_weights_are_found_among_many_columns() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let columns =
                DMatrix::from_fn(40, 30, |_, _| f64::from(random.u8(..4) == 0) * random.f64());
            let weights = DVector::from_fn(30, |_, _| {
                f64::from(random.u8(..6) == 0) * f64::from(random.u8(1..=16))
            });
            assert_eq!(
                simple_weights(&columns, &(&columns * &weights), 0.02, 0),
                weights
            );
        }
    }

    #[test]
    fn a_column_that_fits_only_with_an_odd_weight_gives_way() {
        for odd in [1e-4, 0.7] {
            let columns = DMatrix::from_column_slice(3, 2, &[odd, odd, 0.0, 1.0, 0.999, 0.0]);
            let weights =
                simple_weights(&columns, &DVector::from_vec(vec![1.0, 1.0, 0.0]), 0.02, 1);
            assert_eq!(weights.as_slice(), [0.0, 1.0]);
        }
    }
}
