use pat_runtime::pat_region;

#[pat_region(label = "sweep")]
fn sweep() {}

fn main() {
    sweep();
}

// 3:14: error: expected `name = "…"`, `flops = …`, `bytes = …`, `args(…)` or `skip`
