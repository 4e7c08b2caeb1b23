#![deny(unused_must_use)]

fn main() {
    pat_runtime::region!("halo");
}
