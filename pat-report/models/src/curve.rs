//! Fits the coefficients of any formula, by the method of Levenberg and Marquardt.

use nalgebra::{DMatrix, DVector};

use crate::Point;
use crate::least_squares::{self, Estimate, normalize, root_mean_square};

/// Each is tried as the first guess of all coefficients.
const STARTS: [f64; 5] = [1.0, 0.1, -0.5, 2.0, 1e-3];
const MOST_STEPS: usize = 200;

/// The coefficients with which a formula fits best.
#[derive(Clone, Debug)]
pub struct Curve {
    /// In the formula's order.
    pub coefficients: Vec<Estimate>,
    /// The typical relative error of predicting a point from the others.
    pub error: f64,
}

impl Curve {
    /// `formula` takes the coefficients and a point's parameters. `None` unless the points, which
    /// must outnumber the coefficients, determine each of them.
    pub fn fit(
        points: &[Point],
        count: usize,
        formula: &dyn Fn(&[f64], &[f64]) -> f64,
    ) -> Option<Self> {
        let ratios = |coefficients: &DVector<f64>| {
            let ratios = points
                .iter()
                .map(|it| formula(coefficients.as_slice(), &it.at) / it.mean());
            DVector::from_iterator(points.len(), ratios)
        };
        let ends = STARTS.map(|start| descend(DVector::repeat(count, start), &ratios));
        let usable = ends.into_iter().filter(|it| error(&ratios(it)).is_finite());
        let best = usable.min_by(|a, b| error(&ratios(a)).total_cmp(&error(&ratios(b))))?;
        let near = least_squares::solve(slopes(&best, &ratios), &ratios(&best).map(|it| 1.0 - it))?;
        let estimates = near.estimates().into_iter().zip(&best);
        Some(Self {
            coefficients: estimates
                .map(|(estimate, &value)| Estimate { value, ..estimate })
                .collect(),
            error: near.cross_validation_error(),
        })
    }
}

/// The formula's time over the measured one, at each point.
type Ratios<'a> = &'a dyn Fn(&DVector<f64>) -> DVector<f64>;

fn error(ratios: &DVector<f64>) -> f64 {
    root_mean_square(&ratios.add_scalar(-1.0))
}

fn slopes(at: &DVector<f64>, ratios: Ratios<'_>) -> DMatrix<f64> {
    let slope = |which: usize| {
        let mut step = DVector::zeros(at.len());
        step[which] = 1e-5 * at[which].abs().max(1e-3);
        (ratios(&(at + &step)) - ratios(&(at - &step))) / (2.0 * step[which])
    };
    DMatrix::from_columns(&(0..at.len()).map(slope).collect::<Vec<_>>())
}

fn descend(mut at: DVector<f64>, ratios: Ratios<'_>) -> DVector<f64> {
    for _ in 0..MOST_STEPS {
        let (now, mut slopes) = (ratios(&at), slopes(&at, ratios));
        let lengths = normalize(&mut slopes);
        let (curvature, gradient) = (slopes.tr_mul(&slopes), slopes.tr_mul(&now.add_scalar(-1.0)));
        let damped = (-7..4).filter_map(|power| {
            let damping = DMatrix::identity(at.len(), at.len()) * 100f64.powi(power);
            Some(
                &at - (&curvature + damping)
                    .cholesky()?
                    .solve(&gradient)
                    .component_div(&lengths),
            )
        });
        let mut gains = damped.filter(|next| error(&ratios(next)) < (1.0 - 1e-9) * error(&now));
        match gains.next() {
            Some(next) => at = next,
            None => break,
        }
    }
    at
}
