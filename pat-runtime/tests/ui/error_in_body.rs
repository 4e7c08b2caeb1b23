use pat_runtime::pat_region;

#[pat_region]
fn sweep() -> u8 {
    "one"
}

fn main() {}

// 5:5: error[E0308]: mismatched types
