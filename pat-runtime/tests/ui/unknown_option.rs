use pat_runtime::pat_region;

#[pat_region(label = "sweep")]
fn sweep() {}

fn main() {
    sweep();
}
