//! Linear least squares, for columns of very different sizes.

use nalgebra::{DMatrix, DVector};

use crate::student;

/// A coefficient, and half the width of its 95% confidence interval.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The best value.
    pub value: f64,
    /// How far off it may be.
    pub margin: f64,
}

pub(crate) struct Solution {
    pub(crate) coefficients: DVector<f64>,
    pub(crate) residuals: DVector<f64>,
    lengths: DVector<f64>,
    q: DMatrix<f64>,
    r: DMatrix<f64>,
}

/// `None` unless there are more rows than columns, and the columns are independent.
pub(crate) fn solve(mut matrix: DMatrix<f64>, wanted: &DVector<f64>) -> Option<Solution> {
    const DEPENDENT: f64 = 1e-7;
    (matrix.nrows() > matrix.ncols()).then_some(())?;
    let lengths = normalize(&mut matrix);
    let (q, r) = matrix.qr().unpack();
    r.diagonal()
        .iter()
        .all(|it| it.abs() > DEPENDENT)
        .then_some(())?;
    let projection = q.tr_mul(wanted);
    Some(Solution {
        coefficients: r
            .solve_upper_triangular(&projection)?
            .component_div(&lengths),
        residuals: wanted - &q * projection,
        lengths,
        q,
        r,
    })
}

/// Gives each column but those of zeros the length 1, and returns the lengths that they had.
pub(crate) fn normalize(matrix: &mut DMatrix<f64>) -> DVector<f64> {
    let count = matrix.ncols();
    let lengths = matrix
        .column_iter_mut()
        .map(|mut it| it.try_normalize_mut(0.0).unwrap_or(1.0));
    DVector::from_iterator(count, lengths)
}

pub(crate) fn root_mean_square(values: &DVector<f64>) -> f64 {
    values.norm() / (values.len() as f64).sqrt()
}

impl Solution {
    pub(crate) fn freedom(&self) -> usize {
        self.q.nrows() - self.q.ncols()
    }

    /// The typical error of predicting a row from all the others.
    pub(crate) fn cross_validation_error(&self) -> f64 {
        let spare = self
            .q
            .map(|it| it * it)
            .column_sum()
            .map(|leverage| (1.0 - leverage).max(1e-9));
        root_mean_square(&self.residuals.component_div(&spare))
    }

    pub(crate) fn estimates(&self) -> Vec<Estimate> {
        let deviation = self.residuals.norm() / (self.freedom() as f64).sqrt();
        let reach = student::reach(self.freedom()) * deviation;
        let mut inverse = DMatrix::identity(self.r.nrows(), self.r.ncols());
        self.r.solve_upper_triangular_mut(&mut inverse);
        let estimate = |at: usize| Estimate {
            value: self.coefficients[at],
            margin: reach * inverse.row(at).norm() / self.lengths[at],
        };
        (0..self.r.ncols()).map(estimate).collect()
    }
}
