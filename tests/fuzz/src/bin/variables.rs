//! The `PAT_RT_*` variables, as lines of `NAME=value` without the prefix.
#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let variables = data.split(|&byte| byte == b'\n').filter_map(|line| {
        let equals = line.iter().position(|&byte| byte == b'=')?;
        let name = [b"PAT_RT_", &line[..equals]].concat();
        Some(
            [name, line[equals + 1..].into()]
                .map(OsString::from_vec)
                .into(),
        )
    });
    pat_runtime::__private::problems_in(variables.collect());
});
