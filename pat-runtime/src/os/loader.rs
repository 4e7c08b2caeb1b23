//! The dynamic loader: symbols, and the objects that are loaded.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

pub(crate) type Symbol = NonNull<c_void>;

/// The definition that the program's own references resolve to.
pub(crate) fn first_symbol(name: &CStr) -> Option<Symbol> {
    lookup(libc::RTLD_DEFAULT, name)
}

/// The definition that this copy of the runtime hides.
pub(crate) fn next_symbol(name: &CStr) -> Option<Symbol> {
    lookup(libc::RTLD_NEXT, name)
}

fn lookup(scope: *mut c_void, name: &CStr) -> Option<Symbol> {
    // SAFETY: `scope` is a handle that is never closed or a pseudo-handle; `name` is a C string.
    NonNull::new(unsafe { libc::dlsym(scope, name.as_ptr()) }).or_else(forget_error)
}

/// The program's next `dlerror` must not report our failure.
fn forget_error<T>() -> Option<T> {
    // SAFETY: it has no preconditions.
    unsafe { libc::dlerror() };
    None
}

/// An executable or a shared library in memory.
pub(crate) struct Object {
    /// Empty for the executable.
    pub(crate) path: CString,
    /// What is added to the addresses in its file.
    pub(crate) bias: usize,
    pub(crate) build_id: Vec<u8>,
    segments: Vec<Range<usize>>,
}

impl Object {
    pub(crate) fn all() -> Vec<Self> {
        unsafe extern "C" fn visit(
            info: *mut libc::dl_phdr_info,
            _: usize,
            all: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader passes a valid description, and `all` is the vector below.
            unsafe { (*all.cast::<Vec<Object>>()).push(Object::describe(&*info)) };
            0
        }
        let mut all = Vec::new();
        // SAFETY: `visit` uses the pointer only during the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut all).cast()) };
        all
    }

    pub(crate) fn containing(address: usize) -> Option<Self> {
        Self::all()
            .into_iter()
            .find(|object| object.contains(address))
    }

    pub(crate) fn contains(&self, address: usize) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.contains(&address))
    }

    /// Looks in this object and its dependencies, even if it was opened with `RTLD_LOCAL`.
    pub(crate) fn symbol(&self, name: &CStr) -> Option<Symbol> {
        lookup(self.keep_loaded()?.as_ptr(), name)
    }

    /// Makes `dlclose` leave the object in memory.
    pub(crate) fn keep_loaded(&self) -> Option<NonNull<c_void>> {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: the path is a C string, and `RTLD_NOLOAD` loads nothing new.
        NonNull::new(unsafe { libc::dlopen(self.path.as_ptr(), flags) }).or_else(forget_error)
    }

    /// # Safety
    /// `info` must come from `dl_iterate_phdr`, whose call is still running.
    unsafe fn describe(info: &libc::dl_phdr_info) -> Self {
        let bias = info.dlpi_addr as usize;
        // SAFETY: the loader gives a C string and this many headers.
        let (path, headers) = unsafe {
            (
                CStr::from_ptr(info.dlpi_name),
                slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            )
        };
        let of_type = |wanted| {
            headers
                .iter()
                .filter(move |header| header.p_type == wanted)
                .map(move |header| {
                    let start = bias.wrapping_add(header.p_vaddr as usize);
                    (
                        start..start + header.p_memsz as usize,
                        header.p_align.max(4) as usize,
                    )
                })
        };
        let segments: Vec<_> = of_type(libc::PT_LOAD).map(|(range, _)| range).collect();
        let is_mapped = |it: &Range<usize>| {
            segments
                .iter()
                .any(|s| s.start <= it.start && it.end <= s.end)
        };
        let mut notes = of_type(libc::PT_NOTE).filter(|(range, _)| is_mapped(range));
        let build_id = notes.find_map(|(range, alignment)| {
            // SAFETY: the range lies in a loaded segment, which stays during the iteration.
            build_id(
                unsafe { slice::from_raw_parts(range.start as *const u8, range.len()) },
                alignment,
            )
        });
        Self {
            path: path.into(),
            bias,
            build_id: build_id.unwrap_or_default().into(),
            segments,
        }
    }
}

/// An ELF note is three words (the name's size, the value's size, the type), a name and a value.
fn build_id(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let name_end = 12 + word(0)?;
        let value = name_end.next_multiple_of(alignment);
        let end = value + word(4)?;
        if word(8)? == NT_GNU_BUILD_ID && notes.get(12..name_end)? == b"GNU\0" {
            return notes.get(value..end);
        }
        notes = notes.get(end.next_multiple_of(alignment)..)?;
    }
}
