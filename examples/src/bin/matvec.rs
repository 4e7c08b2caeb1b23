//! Multiplies a matrix, stored row by row, with a vector. The order of the loops decides how much of
//! each cache line is used.
//!
//! `matvec columns|rows`

use std::hint::black_box;

use pat_runtime::pat_region;

const N: usize = 4000;

#[pat_region(name = "matvec", flops = 2 * N * N, bytes = 8 * N * N)]
fn by_columns(matrix: &[f64], x: &[f64], y: &mut [f64]) {
    for (column, sum) in y.iter_mut().enumerate() {
        *sum = (0..N).map(|row| x[row] * matrix[row * N + column]).sum();
    }
}

#[pat_region(name = "matvec", flops = 2 * N * N, bytes = 8 * N * N)]
fn by_rows(matrix: &[f64], x: &[f64], y: &mut [f64]) {
    y.fill(0.0);
    for (row, factor) in matrix.chunks(N).zip(x) {
        for (sum, element) in y.iter_mut().zip(row) {
            *sum += factor * element;
        }
    }
}

fn main() {
    let multiply = match std::env::args().nth(1).as_deref() {
        Some("columns") => by_columns,
        Some("rows") => by_rows,
        _ => return eprintln!("usage: matvec columns|rows"),
    };
    let matrix: Vec<f64> = (0..N * N).map(|at| (at % 7) as f64).collect();
    let (x, mut y) = (vec![1.0; N], vec![0.0; N]);
    for _ in 0..10 {
        multiply(black_box(&matrix), &x, black_box(&mut y));
    }
    println!("the sum is {}", y.iter().sum::<f64>());
}
