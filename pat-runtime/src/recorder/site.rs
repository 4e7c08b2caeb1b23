//! The fixed description of a probe. Its address is its identity.
//!
//! The layout is C's, because one copy of the runtime may hand sites to another that a different
//! compiler built.

use pat_format::records::NodeKind;

/// A `&'static str` with a fixed layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    start: *const u8,
    len: usize,
}

// SAFETY: it stands for a `&'static str`.
unsafe impl Sync for Text {}

impl Text {
    /// Wraps `text`.
    pub const fn new(text: &'static str) -> Self {
        Self {
            start: text.as_ptr(),
            len: text.len(),
        }
    }

    /// The path of the function that holds the item with this path.
    pub fn enclosing(path: &'static str) -> Self {
        let function = path
            .rsplit_once("::")
            .map_or(path, |(function, _)| function);
        Self::new(function.trim_end_matches("::{{closure}}"))
    }

    fn as_str(self) -> &'static str {
        // SAFETY: `new` took both fields from a `&'static str`, and a library with a copy of the
        // runtime is never unloaded.
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(self.start, self.len)) }
    }
}

/// One annotation, or one wrapped function.
#[repr(C)]
pub struct Site {
    name: Name,
    file: Text,
    pub(crate) line: u32,
    pub(crate) kind: NodeKind,
}

#[repr(C, u8)]
enum Name {
    Fixed(Text),
    /// A function's path is not available in constants.
    Computed(extern "C" fn() -> Text),
}

impl Site {
    /// The site of a user's region.
    pub const fn region(name: extern "C" fn() -> Text, file: &'static str, line: u32) -> Self {
        Self {
            name: Name::Computed(name),
            file: Text::new(file),
            line,
            kind: NodeKind::USER,
        }
    }

    pub(crate) const fn named(kind: NodeKind, name: &'static str) -> Self {
        Self {
            name: Name::Fixed(Text::new(name)),
            file: Text::new(""),
            line: 0,
            kind,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.name {
            Name::Fixed(name) => name.as_str(),
            Name::Computed(name) => name().as_str(),
        }
    }

    pub(crate) fn file(&self) -> &'static str {
        self.file.as_str()
    }
}
