use pat_runtime::pat_region;

trait Shape {
    #[pat_region]
    fn area(&self);
}

fn main() {}

// 4:5: error: a method without a body cannot be a region; annotate its implementations
