use pat_runtime::pat_region;

#[pat_region(name = "")]
fn sweep() {}

fn main() {}

// 3:21: error: a region's name cannot be empty
