use pat_runtime::pat_region;

#[pat_region(bytes = 8 * m)]
fn sweep(cells: usize) {}

fn main() {}

// 3:26: error[E0425]: cannot find value `m` in this scope
