//! Wraps POSIX and stdio calls.

mod buffered;
mod call;
mod characters;
mod descriptors;
mod function;
mod record;
mod table;
mod variadic;

use std::ffi::CStr;
use std::path::Path;

use function::IoFunction;
use rustc_hash::FxHashMap;

use crate::base::notes;
use crate::loader::exports;
use crate::probes::common::files;

/// Finds the real functions, and hides the wrappers that are not needed.
pub(super) fn start() {
    // A later call may come where the loader must not be used.
    for function in table::FUNCTIONS {
        function.real.get();
    }
    let is_on = files::session().is_some();
    let functions = table::FUNCTIONS.iter();
    let by_symbol =
        FxHashMap::from_iter(functions.map(|function| (function.symbol.as_bytes(), function)));
    let find = |name: &CStr| by_symbol.get(name.to_bytes()).copied();
    let serves_characters = crate::run::session().is_some() && characters::start();
    let is_needed = |function: &IoFunction| {
        let has_work = is_on || serves_characters && function.action.is_for_a_character();
        has_work && function.real.if_found().is_some()
    };
    exports::hide(
        |name| find(name).is_some(),
        |name| find(name).is_some_and(|function| !is_needed(function)),
    );
    if is_on {
        if !Path::new("/proc/thread-self/fd").exists() {
            notes::add(
                "-g io sees only the calls that open files, since /proc is not mounted".into(),
            );
        }
        record::switch_on();
    }
}
