#![deny(unused_must_use)]

fn main() {
    pat_runtime::region!("halo");
}

// 4:5: error: unused `Region` that must be used
