//! The preloaded library's view of itself.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;

use super::loader::Object;

static OUR_CODE: OnceLock<Range<usize>> = OnceLock::new();

/// Safe in a signal handler, and always false before [`hide`].
#[inline]
pub(crate) fn is_our_code(address: usize) -> bool {
    OUR_CODE.get().is_some_and(|it| it.contains(&address))
}

/// Makes the loader pass over the exports that are `unwanted`, and clears the weak imports of those
/// that have nothing behind them. Calls that are bound already still reach us.
pub(crate) fn hide(
    is_unwanted: impl Fn(&CStr) -> bool,
    is_absent: impl Fn(&CStr) -> bool,
) -> Option<()> {
    let all = Object::all();
    let ours = all.iter().find(|it| it.is_ours())?;
    OUR_CODE.get_or_init(|| ours.span());
    for importer in all.iter().filter_map(Object::open) {
        importer.clear_weak_imports(|name, target| ours.contains(target) && is_absent(name));
    }
    ours.open()?.withdraw_exports(is_unwanted)
}
