//! The results of `pat_bench`, and the symbols that an experiment keeps.
#![no_main]

use std::fs;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    pat_fuzz::write_alone("machine", data);
    pat_fuzz::copy_frozen("summary");
    fs::write("symbols.json", data).unwrap();
    let tables = "roofline,model,hwpc,ca+src";
    let bsp = "bsp_work=1e6/P,bsp_words=1e3,bsp_supersteps=P";
    pat_fuzz::report(&["-O", tables, "-s", bsp, "-s", "machine=machine", "."]);
});
