//! The frames of a trace file, with good checksums and with bad ones.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut reader = pat_format::Reader::default();
    let _ = reader.read(data);
    let _ = reader.read(&pat_fuzz::with_checksums(data));
});
