use pat_runtime::pat_region;

#[pat_region(name = "")]
fn sweep() {}

fn main() {}
