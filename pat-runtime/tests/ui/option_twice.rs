use pat_runtime::pat_region;

#[pat_region(flops = 1, flops = 2)]
fn sweep() {}

fn main() {}

// 3:25: error: `flops` is given twice
