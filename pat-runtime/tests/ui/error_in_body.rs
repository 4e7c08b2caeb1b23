use pat_runtime::pat_region;

#[pat_region]
fn sweep() -> u8 {
    "one"
}

fn main() {}
