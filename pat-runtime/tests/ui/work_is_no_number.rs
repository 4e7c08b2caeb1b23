use pat_runtime::pat_region;

#[pat_region(flops = label)]
fn sweep(label: &str) {}

fn main() {}

// 3:22: error[E0277]: declared work must be a number, not `&str`
