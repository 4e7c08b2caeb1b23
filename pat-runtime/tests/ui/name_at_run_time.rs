fn main() {
    let name = "halo";
    let _halo = pat_runtime::region!(name);
}
