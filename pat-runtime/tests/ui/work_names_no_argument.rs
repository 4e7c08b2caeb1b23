use pat_runtime::pat_region;

#[pat_region(bytes = 8 * m)]
fn sweep(cells: usize) {}

fn main() {}
