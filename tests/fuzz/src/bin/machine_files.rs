//! The results of `pat_bench`, and the symbols that an experiment keeps.
#![no_main]

use std::fs;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    pat_fuzz::write_alone("machine", data);
    for file in fs::read_dir(format!("{}/summary", pat_fuzz::FROZEN)).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), file.file_name()).unwrap();
    }
    fs::write("symbols.json", data).unwrap();
    let tables = "roofline,model,hwpc,ca+src";
    let bsp = "bsp_work=1e6/P,bsp_words=1e3,bsp_supersteps=P";
    pat_fuzz::report(&["-O", tables, "-s", bsp, "-s", "machine=machine", "."]);
});
