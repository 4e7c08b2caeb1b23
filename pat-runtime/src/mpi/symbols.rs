//! Finds the MPI library's own symbols.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr;

use crate::memory::SharedList;
pub(super) use crate::os::loader::Symbol;
use crate::os::loader::{self, Hidden, Object};
use crate::recorder::Local;
use crate::run::notes;

/// The definition after ours: the library's, or that of another tool in between.
pub(super) fn function(name: &CStr) -> Option<Symbol> {
    loader::next_symbol(name).or_else(|| in_local_scope(name, is_mpi))
}

/// An executable may hold its own copy of a library's variable; that is the one in use.
pub(super) fn data(name: &CStr) -> Option<Symbol> {
    loader::first_symbol(name).or_else(|| in_local_scope(name, is_mpi))
}

fn is_mpi(object: &Object) -> bool {
    let file_name = object.path.as_bytes().rsplit(|&byte| byte == b'/').next();
    file_name.is_some_and(|name| name.starts_with(b"libmpi"))
}

/// Looks in the chosen objects and what they depend on. Python loads its modules with `RTLD_LOCAL`,
/// which hides their MPI from a global search.
fn in_local_scope(name: &CStr, is_chosen: impl Fn(&Object) -> bool) -> Option<Symbol> {
    let all = Object::all();
    let chosen = all.iter().filter(|it| !it.path.is_empty() && is_chosen(it));
    chosen
        .filter_map(|object| object.open()?.symbol(name))
        .find(|symbol| {
            let home = all.iter().find(|it| it.contains(symbol.addr().get()));
            home.filter(|it| !it.is_ours())
                .inspect(|it| it.keep_loaded())
                .is_some()
        })
}

/// The function that a wrapper passes its call on to, found at the first call.
pub(crate) struct Next {
    global: Hidden,
    /// By the caller's addresses: one module may use real MPI, and another a serial stand-in.
    local: SharedList<(Range<usize>, usize)>,
}

impl Next {
    /// `name` ends in a NUL.
    pub(crate) const fn new(name: &'static str) -> Self {
        Self {
            global: Hidden::new(name),
            local: SharedList::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, caller: usize) -> Symbol {
        self.global
            .if_found()
            .unwrap_or_else(|| self.get_locally(caller))
    }

    #[cold]
    fn get_locally(&self, caller: usize) -> Symbol {
        self.if_any(caller).unwrap_or_else(|| {
            notes::say(format_args!(
                "the program calls {}, but no loaded library has it. If the linker left MPI out, \
                 call MPI_Initialized somewhere or link with -Wl,--no-as-needed",
                self.global.name.to_string_lossy(),
            ));
            crate::os::exit_like_the_loader()
        })
    }

    pub(super) fn if_any(&self, caller: usize) -> Option<Symbol> {
        let known = || {
            self.local
                .iter()
                .find(|(callers, _)| callers.contains(&caller))
        };
        self.global
            .if_found()
            .or_else(|| Symbol::new(ptr::with_exposed_provenance_mut(known()?.1)))
            .or_else(|| Local::with(|local| local.unrecorded(|| self.find(caller))))
    }

    fn find(&self, caller: usize) -> Option<Symbol> {
        if let Some(symbol) = self.global.get() {
            return Some(symbol);
        }
        let symbol = in_local_scope(self.global.name, |object| object.contains(caller))
            .or_else(|| in_local_scope(self.global.name, is_mpi))
            .or_else(|| in_local_scope(self.global.name, |_| true))?;
        let callers = Object::containing(caller).map_or(caller..caller + 1, |it| it.span());
        self.local
            .insert((callers, symbol.as_ptr().expose_provenance()));
        Some(symbol)
    }
}
