use pat_runtime::pat_region;

#[pat_region]
async fn sweep() {
    let _count: u8 = "one";
}

fn main() {}

// 5:22: error[E0308]: mismatched types
