//! Finds the MPI library's own symbols.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

pub(super) use crate::os::loader::Symbol;
use crate::os::loader::{self, Object};
use crate::recorder::Local;
use crate::run::notes;

/// The definition after ours: the library's, or that of another tool in between.
pub(super) fn function(name: &CStr) -> Option<Symbol> {
    loader::next_symbol(name).or_else(|| in_local_library(name))
}

/// An executable may hold its own copy of a library's variable; that is the one in use.
pub(super) fn data(name: &CStr) -> Option<Symbol> {
    loader::first_symbol(name).or_else(|| in_local_library(name))
}

/// Python loads MPI with `RTLD_LOCAL`, which hides it from a global search.
fn in_local_library(name: &CStr) -> Option<Symbol> {
    let is_mpi = |object: &Object| {
        let file_name = object.path.as_bytes().rsplit(|&byte| byte == b'/').next();
        file_name.is_some_and(|name| name.starts_with(b"libmpi"))
    };
    let (ours, others): (Vec<_>, Vec<_>) = Object::all()
        .into_iter()
        .partition(|it| it.contains((in_local_library as *const ()).addr()));
    let mut found = others
        .iter()
        .filter(|it| is_mpi(it))
        .filter_map(|it| it.symbol(name));
    found.find(|symbol| !ours.iter().any(|it| it.contains(symbol.addr().get())))
}

/// The function that a wrapper passes its call on to, found at the first call.
pub(super) struct Next {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Next {
    /// `name` ends in a NUL.
    pub(super) const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("a wrapper's name must end in a NUL");
        };
        Self {
            name,
            address: AtomicPtr::new(ptr::null_mut()),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self) -> Symbol {
        Symbol::new(self.address.load(Ordering::Acquire)).unwrap_or_else(|| self.find())
    }

    #[cold]
    fn find(&self) -> Symbol {
        let Some(symbol) = Local::with(|local| local.unrecorded(|| function(self.name))) else {
            notes::say(format_args!(
                "the program calls {}, but no loaded library has it. If the linker left MPI out, \
                 call MPI_Initialized somewhere or link with -Wl,--no-as-needed",
                self.name.to_string_lossy(),
            ));
            crate::os::exit_like_the_loader();
        };
        self.address.store(symbol.as_ptr(), Ordering::Release);
        symbol
    }
}
