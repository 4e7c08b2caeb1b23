use pat_runtime::pat_region;

#[pat_region]
const fn size() -> usize {
    1
}

fn main() {
    let _ = [0; size()];
}
