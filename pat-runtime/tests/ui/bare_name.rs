use pat_runtime::pat_region;

#[pat_region("sweep")]
fn sweep() {}

fn main() {}

// 3:14: error: expected `name = "…"`, `flops = …`, `bytes = …`, `args(…)` or `skip`
