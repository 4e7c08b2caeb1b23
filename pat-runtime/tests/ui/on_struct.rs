use pat_runtime::pat_region;

#[pat_region]
struct Grid;

fn main() {
    let _ = Grid;
}
