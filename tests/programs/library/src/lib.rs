//! A library that leaves it to the program whether its regions are recorded.

use pat_runtime::{pat_region, region};

/// ```
/// assert_eq!(pat_test_library::triangle(3), 6);
/// ```
#[pat_region(name = "the library's triangle", flops = n)]
pub fn triangle(n: u64) -> u64 {
    let _sum = region!("the library's sum");
    (1..=n).sum()
}

/// The same, as a future.
#[pat_region]
pub async fn triangle_later(mut n: u64) -> u64 {
    n = triangle(n);
    n
}

#[test]
fn sums() {
    assert_eq!(triangle(4), 10);
}
