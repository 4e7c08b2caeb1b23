use pat_runtime::pat_region;

trait Shape {
    #[pat_region]
    fn area(&self);
}

fn main() {}
