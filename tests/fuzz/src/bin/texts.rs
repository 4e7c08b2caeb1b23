//! Matrices, loads, rank orders, host lists, build options and counters' signatures.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    pat_fuzz::write_alone("text", data);
    pat_report::fuzzing::read_as_each_kind("text".as_ref());
});
