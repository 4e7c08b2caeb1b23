//! The dynamic loader: symbols, and the objects that are loaded.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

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
    // SAFETY: `scope` is an open handle or a pseudo-handle; `name` is a C string.
    NonNull::new(unsafe { libc::dlsym(scope, name.as_ptr()) }).or_else(forget_error)
}

/// The program's next `dlerror` must not report our failure.
fn forget_error<T>() -> Option<T> {
    // SAFETY: it has no preconditions.
    unsafe { libc::dlerror() };
    None
}

/// The name of the exported function that starts at `address`.
pub(crate) fn name_at(address: usize) -> Option<String> {
    // SAFETY: zero is a valid description, and the loader fills it with null or C strings.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut found);
        let is_it = found.dli_saddr.addr() == address && !found.dli_sname.is_null();
        is_it.then(|| {
            CStr::from_ptr(found.dli_sname)
                .to_string_lossy()
                .into_owned()
        })
    }
}

/// A function that an export of ours hides, found at its first use.
pub(crate) struct Hidden {
    pub(crate) name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Hidden {
    /// `name` ends in a NUL.
    pub(crate) const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("the name must end in a NUL");
        };
        Self {
            name,
            address: AtomicPtr::new(std::ptr::null_mut()),
        }
    }

    #[inline(always)]
    pub(crate) fn if_found(&self) -> Option<Symbol> {
        Symbol::new(self.address.load(Ordering::Acquire))
    }

    pub(crate) fn get(&self) -> Option<Symbol> {
        self.if_found().or_else(|| {
            let _errno = super::KeepErrno::new();
            next_symbol(self.name)
                .inspect(|found| self.address.store(found.as_ptr(), Ordering::Release))
        })
    }
}

/// An executable or a shared library in memory.
pub(crate) struct Object {
    /// Empty for the executable.
    pub(crate) path: CString,
    /// What is added to the addresses in its file.
    pub(crate) bias: usize,
    pub(crate) build_id: Vec<u8>,
    /// Each with its `PF_*` flags.
    segments: Vec<(Range<usize>, u32)>,
    /// What the loader made read-only after relocating it.
    relro: Range<usize>,
    unwind_tables: Option<[Range<usize>; 2]>,
    /// Tags and values.
    pub(super) dynamic: Vec<[usize; 2]>,
}

/// Keeps an object in memory until dropped.
pub(crate) struct Opened<'a> {
    pub(super) object: &'a Object,
    handle: NonNull<c_void>,
}

impl Opened<'_> {
    /// Looks in this object and its dependencies, even if it was opened with `RTLD_LOCAL`.
    pub(crate) fn symbol(&self, name: &CStr) -> Option<Symbol> {
        lookup(self.handle.as_ptr(), name)
    }
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and this is its last use.
        unsafe { libc::dlclose(self.handle.as_ptr()) };
    }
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
            .any(|(segment, _)| segment.contains(&address))
    }

    /// Whether it holds this copy of the runtime.
    pub(crate) fn is_ours(&self) -> bool {
        self.contains((lookup as *const ()).addr())
    }

    /// From its first byte to its last. ELF lists segments in ascending order.
    pub(crate) fn span(&self) -> Range<usize> {
        let ends = self.segments.first().zip(self.segments.last());
        ends.map_or(0..0, |((first, _), (last, _))| first.start..last.end)
    }

    /// Its executable segments.
    pub(crate) fn code(&self) -> impl Iterator<Item = Range<usize>> {
        let code = self.segments.iter().filter(|it| it.1 & libc::PF_X != 0);
        code.map(|(range, _)| range.clone())
    }

    /// Where `.eh_frame_hdr` is, and from `.eh_frame` to the end of its segment.
    pub(crate) fn unwind_tables(&self) -> Option<[Range<usize>; 2]> {
        self.unwind_tables.clone()
    }

    /// The `PROT_*` flags of the page that holds `address`.
    pub(super) fn protection(&self, address: usize, page_size: usize) -> c_int {
        if (self.relro.start / page_size..self.relro.end / page_size)
            .contains(&(address / page_size))
        {
            return libc::PROT_READ;
        }
        let segment = self
            .segments
            .iter()
            .find(|(range, _)| range.contains(&address));
        let has = |flag| c_int::from(segment.is_some_and(|(_, flags)| flags & flag != 0));
        libc::PROT_READ | (has(libc::PF_W) * libc::PROT_WRITE) | (has(libc::PF_X) * libc::PROT_EXEC)
    }

    /// `None` if it has been unloaded.
    pub(crate) fn open(&self) -> Option<Opened<'_>> {
        let path = if self.path.is_empty() {
            std::ptr::null()
        } else {
            self.path.as_ptr()
        };
        // SAFETY: the path is null or a C string, and `RTLD_NOLOAD` loads nothing new.
        let handle = unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        Some(Opened {
            object: self,
            handle: NonNull::new(handle).or_else(forget_error)?,
        })
    }

    /// Makes the program's `dlclose` leave the object in memory.
    pub(crate) fn keep_loaded(&self) {
        std::mem::forget(self.open());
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
                    (start..start + header.p_memsz as usize, header)
                })
        };
        let segments: Vec<_> = of_type(libc::PT_LOAD)
            .map(|(range, header)| (range, header.p_flags))
            .collect();
        let bytes = |range: Range<usize>| {
            let is_mapped = segments
                .iter()
                .any(|(it, _)| it.start <= range.start && range.end <= it.end);
            // SAFETY: the range lies in a loaded segment, which stays during the iteration.
            is_mapped
                .then(|| unsafe { slice::from_raw_parts(range.start as *const u8, range.len()) })
        };
        let build_id = of_type(libc::PT_NOTE)
            .find_map(|(range, header)| build_id(bytes(range)?, header.p_align.max(4) as usize));
        let unwind_tables = of_type(libc::PT_GNU_EH_FRAME).find_map(|(index, _)| {
            let start = eh_frame_start(bytes(index.clone())?)?;
            let (segment, _) = segments.iter().find(|it| it.0.contains(&start))?;
            Some([index, start..segment.end])
        });
        let dynamic = of_type(libc::PT_DYNAMIC).find_map(|(range, _)| bytes(range));
        let entries = dynamic.unwrap_or_default().as_chunks().0.as_chunks().0;
        let entries = entries
            .iter()
            .map(|entry: &[_; 2]| entry.map(usize::from_ne_bytes));
        Self {
            path: path.into(),
            bias,
            build_id: build_id.unwrap_or_default().into(),
            relro: of_type(libc::PT_GNU_RELRO)
                .next()
                .map_or(0..0, |(range, _)| range),
            unwind_tables,
            dynamic: entries.take_while(|&[tag, _]| tag != 0).collect(),
            segments,
        }
    }
}

/// `.eh_frame_hdr` is a version, three encodings and a pointer. All linkers make that one a 32-bit
/// distance from itself.
fn eh_frame_start(index: &[u8]) -> Option<usize> {
    const PCREL_SDATA4: u8 = 0x1b;
    let [1, PCREL_SDATA4, _, _, pointer @ ..] = index else {
        return None;
    };
    let distance = i32::from_ne_bytes(*pointer.first_chunk()?);
    pointer
        .as_ptr()
        .addr()
        .checked_add_signed(distance as isize)
}

/// How often an object has been loaded or unloaded.
pub(crate) fn changes() -> u64 {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `sum` is the number below.
        unsafe { *sum.cast::<u64>() = (*info).dlpi_adds.wrapping_add((*info).dlpi_subs) };
        1
    }
    let mut sum = 0_u64;
    // SAFETY: `visit` uses the pointer only during the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut sum).cast()) };
    sum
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
