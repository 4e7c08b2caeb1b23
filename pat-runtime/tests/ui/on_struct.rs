use pat_runtime::pat_region;

#[pat_region]
struct Grid;

fn main() {
    let _ = Grid;
}

// 3:1: error: `#[pat_region]` goes on a function, an `impl` block, a trait or an inline module; for a block, use `pat_runtime::region!`
