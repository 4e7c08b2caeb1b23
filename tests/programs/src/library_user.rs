//! Uses the annotated library, in a package that asks for recording.

fn main() {
    assert_eq!(pat_test_library::triangle(4), 10);
}
