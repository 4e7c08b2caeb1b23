//! Matrices of known structure.

use itertools::Itertools;
use pat_placement::{Links, Matrix};

/// The coordinates of each row-major rank.
pub(crate) fn points(extents: &[usize]) -> Vec<Vec<usize>> {
    extents
        .iter()
        .map(|&extent| 0..extent)
        .multi_cartesian_product()
        .collect()
}

/// A row-major grid with an extent, links and bytes per message for each axis.
pub(crate) fn grid(axes: &[(usize, Links, f64)]) -> Matrix {
    let points = points(&axes.iter().map(|axis| axis.0).collect_vec());
    let mut entries = Vec::new();
    for (rank, point) in points.iter().enumerate() {
        for (axis, &(extent, links, bytes)) in axes.iter().enumerate() {
            for along in 0..extent {
                let apart = along.abs_diff(point[axis]);
                if apart == 1
                    || links == Links::AllToAll
                    || (links == Links::Periodic && apart == extent - 1)
                {
                    let mut other = point.clone();
                    other[axis] = along;
                    entries.push((
                        rank as u32,
                        points.binary_search(&other).unwrap() as u32,
                        bytes,
                    ));
                }
            }
        }
    }
    Matrix::new(points.len(), entries)
}

/// A grid with the same links and one byte per message on every axis.
pub(crate) fn stencil(extents: &[usize], links: Links) -> Matrix {
    grid(
        &extents
            .iter()
            .map(|&extent| (extent, links, 1.0))
            .collect_vec(),
    )
}

pub(crate) fn relabelled(matrix: &Matrix, seed: u64) -> Matrix {
    let mut labels = (0..matrix.ranks() as u32).collect_vec();
    fastrand::Rng::with_seed(seed).shuffle(&mut labels);
    let entries = matrix.entries().iter();
    Matrix::new(
        labels.len(),
        entries.map(|&(from, to, bytes)| (labels[from as usize], labels[to as usize], bytes)),
    )
}

/// `count` messages of 1 to 1,000 bytes between random ranks.
pub(crate) fn random(ranks: usize, count: usize, seed: u64) -> Matrix {
    let mut rng = fastrand::Rng::with_seed(seed);
    Matrix::new(
        ranks,
        (0..count).map(|_| {
            (
                rng.u32(..ranks as u32),
                rng.u32(..ranks as u32),
                f64::from(rng.u32(1..=1000)),
            )
        }),
    )
}

/// `scale` times one matrix, plus another.
pub(crate) fn sum(scale: f64, scaled: &Matrix, other: &Matrix) -> Matrix {
    let entries = scaled
        .entries()
        .iter()
        .map(|&(from, to, bytes)| (from, to, scale * bytes));
    Matrix::new(
        scaled.ranks(),
        entries.chain(other.entries().iter().copied()),
    )
}

/// Calls `visit` with the node of each rank, for every way to fill the nodes.
pub(crate) fn for_each_placement(ranks: usize, per_node: usize, visit: &mut impl FnMut(&[usize])) {
    fn fill(node_of: &mut Vec<usize>, room: &mut [usize], visit: &mut impl FnMut(&[usize])) {
        if room.iter().all(|&room| room == 0) {
            visit(node_of);
        }
        for node in 0..room.len() {
            if room[node] > 0 {
                room[node] -= 1;
                node_of.push(node);
                fill(node_of, room, visit);
                node_of.pop();
                room[node] += 1;
            }
        }
    }
    let mut room = (0..ranks)
        .step_by(per_node)
        .map(|first| per_node.min(ranks - first))
        .collect_vec();
    fill(&mut Vec::new(), &mut room, visit);
}
