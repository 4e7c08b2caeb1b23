//! Uses the library without asking for recording.

fn main() {
    println!("{}", pat_test_library::triangle(4));
}
