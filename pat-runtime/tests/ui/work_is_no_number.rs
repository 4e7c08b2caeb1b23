use pat_runtime::pat_region;

#[pat_region(flops = label)]
fn sweep(label: &str) {}

fn main() {}
