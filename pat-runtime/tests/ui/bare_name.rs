use pat_runtime::pat_region;

#[pat_region("sweep")]
fn sweep() {}

fn main() {}
