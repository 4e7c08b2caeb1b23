//! Links the `pat_preload` binary as a shared library, since `cargo install` copies only binaries.

use std::path::PathBuf;
use std::{env, fs, io};

/// Nothing else is visible, so the library's copy of `std` cannot replace a program's.
const EXPORTS: &str = "{
global:
    MPI*; PMPI*; mpi_*; mpix_*;
    PAT_*; pat_*;
    __cyg_profile_func_*;
    exec*; fexecve; _exit; _Exit; quick_exit; abort;
    sigaction; signal; __sysv_signal;
    pthread_create; pthread_sigmask; sigprocmask; dlclose;
local: *;
};";

fn main() -> io::Result<()> {
    let script =
        PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("exports.map");
    fs::write(&script, EXPORTS)?;
    let script = format!("--version-script={}", script.display());
    for argument in [
        "-shared",
        "-nostartfiles",
        "-Wl,--no-pie",
        "-Xlinker",
        &script,
    ] {
        println!("cargo::rustc-link-arg-bin=pat_preload={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
