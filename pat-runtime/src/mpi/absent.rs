//! Keeps up the absence of functions that the program's MPI does not have.
//!
//! mpi4py and others import newer functions weakly, or look them up, and use any that they find.
//! They must not find a wrapper with nothing behind it.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

use super::symbols;
use crate::os::loader::{self, Object};

/// Call it at the start of the process, and again when MPI may have been loaded since.
pub(crate) fn hide_wrappers_without_a_function() {
    static HAS_SEEN_MPI: AtomicBool = AtomicBool::new(false);
    if HAS_SEEN_MPI.load(Ordering::Relaxed) {
        return;
    }
    let all = Object::all();
    let ours = all.iter().find(|object| object.is_ours());
    let Some((ours, ours_opened)) = ours.and_then(|it| Some((it, it.open()?))) else {
        return;
    };
    let home_of = |symbol: loader::Symbol| all.iter().find(|it| it.contains(symbol.addr().get()));
    if !ours_opened
        .symbol(c"PMPI_Init")
        .and_then(home_of)
        .is_some_and(Object::is_ours)
    {
        return;
    }
    let mpi = symbols::function(c"PMPI_Init")
        .and_then(home_of)
        .and_then(Object::open);
    if mpi.is_some() && HAS_SEEN_MPI.swap(true, Ordering::Relaxed) {
        // Another thread was first.
        return;
    }
    let is_absent = |name: &CStr| {
        loader::next_symbol(name).is_none()
            && mpi.as_ref().is_none_or(|it| it.symbol(name).is_none())
    };
    // Fortran's functions are in another library, which may come later.
    let is_c =
        |name: &CStr| name.to_bytes().starts_with(b"MPI") || name.to_bytes().starts_with(b"PMPI");
    if mpi.is_some() {
        ours_opened.withdraw_exports(|name| is_c(name) && is_absent(name));
    }
    for importer in all.iter().filter_map(Object::open) {
        importer.clear_weak_imports(|name, target| {
            (is_c(name) || name.to_bytes().starts_with(b"mpi_"))
                && ours.contains(target)
                && is_absent(name)
                && importer
                    .symbol(name)
                    .and_then(home_of)
                    .is_none_or(Object::is_ours)
        });
    }
}
