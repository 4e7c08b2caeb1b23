use pat_runtime::pat_region;

struct Grid;

#[pat_region(name = "grid")]
impl Grid {}

fn main() {}

// 5:14: error: this option describes one function; put it on that function
