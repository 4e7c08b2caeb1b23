//! The API's headers. `cargo install` copies only binaries, so `pat_build` holds them itself.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub(super) const MODULE: &str = "pat_api.f90";

const FILES: [(&str, &str); 3] = [
    ("pat_api.h", include_str!("../../include/pat_api.h")),
    ("pat_apif.h", include_str!("../../include/pat_apif.h")),
    (MODULE, include_str!("../../include/pat_api.f90")),
];

/// Their folder in the user's cache, written if need be.
pub(super) fn folder() -> Result<PathBuf> {
    let cache =
        dirs::cache_dir().context("there is no folder for the headers; set XDG_CACHE_HOME")?;
    let folder = cache.join(concat!("pat/", env!("CARGO_PKG_VERSION"), "/include"));
    for (name, text) in FILES {
        let file = folder.join(name);
        if fs::read(&file).ok().as_deref() != Some(text.as_bytes()) {
            // Under `make -j`, a compiler may be reading it.
            let draft = folder.join(format!("{name}.{}", std::process::id()));
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(&draft, text))
                .and_then(|()| fs::rename(&draft, &file))
                .with_context(|| {
                    format!("cannot write {file:?}; set XDG_CACHE_HOME to a writable folder")
                })?;
        }
    }
    Ok(folder)
}
