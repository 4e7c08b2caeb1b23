use pat_runtime::pat_region;

struct Grid;

#[pat_region(name = "grid")]
impl Grid {}

fn main() {}
