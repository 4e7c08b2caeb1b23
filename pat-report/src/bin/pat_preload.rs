//! The runtime as the library that `pat_run` preloads; see `build.rs`. It is not a command.

#![no_main]

use pat_runtime as _;
