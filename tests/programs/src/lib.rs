//! What the test programs share.

use std::ffi::{CString, c_int};

/// Loads the C library that the second argument names, and calls its `ring` inside a region.
#[pat_runtime::pat_region(name = "in C")]
pub fn call_c_library() {
    let path = CString::new(std::env::args().nth(2).unwrap()).unwrap();
    // SAFETY: the library is `mpi/ring.c`, whose function has this type.
    let code = unsafe {
        let ring = libc::dlsym(
            libc::dlopen(path.as_ptr(), libc::RTLD_NOW),
            c"ring".as_ptr(),
        );
        std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn() -> c_int>>(ring).unwrap()()
    };
    assert_eq!(code, 0);
}
