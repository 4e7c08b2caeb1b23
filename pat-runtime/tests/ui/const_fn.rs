use pat_runtime::pat_region;

#[pat_region]
const fn size() -> usize {
    1
}

fn main() {
    let _ = [0; size()];
}

// 4:1: error: a `const fn` cannot be a region, since it may run at compile time; annotate its caller
