fn main() {
    let name = "halo";
    let _halo = pat_runtime::region!(name);
}

// 3:38: error[E0435]: attempt to use a non-constant value in a constant
