//! Turns addresses into functions and lines.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache};
use pat_format::records::Module;

use super::Source;

/// An instruction of a module.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Code {
    file: PathBuf,
    build_id: Vec<u8>,
    offset: u64,
}

impl Code {
    pub(super) fn function(module: &Module, offset: u64) -> Self {
        Self {
            file: OsStr::from_bytes(&module.path).into(),
            build_id: module.build_id.clone(),
            offset,
        }
    }

    /// A return address may lie in the next line or function; the byte before it is in the call.
    pub(super) fn call(module: &Module, return_address: u64) -> Self {
        Self::function(module, return_address.saturating_sub(1))
    }
}

pub(super) struct Place {
    /// The function's name, or else module and offset.
    pub(super) function: String,
    pub(super) is_named: bool,
    pub(super) source: Option<Source>,
    pub(super) problem: Option<String>,
}

pub(super) fn resolve(code: &[Code], moved: &[PathBuf]) -> Vec<Place> {
    let mut modules = HashMap::new();
    let places = code.iter().map(|code| {
        let module = modules
            .entry((&code.file, &code.build_id))
            .or_insert_with(|| {
                let found = moved
                    .iter()
                    .find_map(|file| Symbols::open(file, &code.build_id).ok());
                found.map_or_else(|| Symbols::open(&code.file, &code.build_id), Ok)
            });
        let (function, source) = module
            .as_ref()
            .map_or((None, None), |it| it.find(code.offset));
        let problem = match module {
            Err(problem) => Some(*problem),
            Ok(_) if function.is_none() => {
                Some("is stripped, so some of its code shows as offsets")
            }
            Ok(_) if source.is_none() => Some("has no line numbers; build it with -g"),
            Ok(_) => None,
        };
        let name = code.file.file_name().unwrap_or_default().display();
        Place {
            is_named: function.is_some(),
            function: function.unwrap_or_else(|| format!("{name}+{:#x}", code.offset)),
            source,
            problem: problem.map(|problem| format!("{} {problem}.", code.file.display())),
        }
    });
    places.collect()
}

struct Symbols {
    debug_info: Loader,
    /// With their extents, so that a stripped function does not take its neighbour's name.
    functions: Vec<(std::ops::Range<u64>, String)>,
}

impl Symbols {
    fn open(file: &Path, build_id: &[u8]) -> Result<Self, &'static str> {
        const UNREADABLE: &str =
            "cannot be read here, so its code shows as offsets; -i names a copy";
        if !file.is_file() {
            return Err(UNREADABLE);
        }
        let cache = ReadCache::new(File::open(file).map_err(|_| UNREADABLE)?);
        let elf = object::File::parse(&cache).map_err(|_| UNREADABLE)?;
        if build_id.is_empty() {
            return Err(
                "has no build id, so its code shows as offsets; link it with -Wl,--build-id",
            );
        }
        if elf.build_id() != Ok(Some(build_id)) {
            return Err("was rebuilt since the run, so its code shows as offsets");
        }
        let functions = elf
            .symbols()
            .chain(elf.dynamic_symbols())
            .filter_map(|symbol| {
                let extent = symbol.address()..symbol.address().checked_add(symbol.size())?;
                (symbol.kind() == object::SymbolKind::Text && !extent.is_empty())
                    .then_some((extent, symbol.name().ok()?.to_owned()))
            });
        let mut functions: Vec<_> = functions.collect();
        functions.sort_by_key(|(extent, _)| extent.start);
        let separate = debug_file(build_id);
        let debug_info = Loader::new(if separate.is_file() { &separate } else { file });
        Ok(Self {
            debug_info: debug_info.map_err(|_| UNREADABLE)?,
            functions,
        })
    }

    fn find(&self, offset: u64) -> (Option<String>, Option<Source>) {
        let mut inlined = Vec::new();
        if let Ok(mut frames) = self.debug_info.find_frames(offset) {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame
                    .function
                    .and_then(|name| Some(name.demangle().ok()?.into_owned()));
                let source = frame.location.and_then(|at| {
                    Some(Source {
                        file: at.file?.into(),
                        line: at.line?,
                    })
                });
                inlined.push((name, source));
            }
        }
        let users = inlined
            .iter()
            .position(|(_, at)| at.as_ref().is_some_and(|at| !at.is_library()));
        inlined.truncate(users.map_or(usize::MAX, |innermost| innermost + 1));
        let (name, source) = inlined.pop().unwrap_or_default();
        (name.or_else(|| self.symbol(offset)), source)
    }

    fn symbol(&self, offset: u64) -> Option<String> {
        let after = self
            .functions
            .partition_point(|(extent, _)| extent.start <= offset);
        let (extent, name) = self.functions[..after].last()?;
        extent
            .contains(&offset)
            .then(|| addr2line::demangle_auto(name.into(), None).into_owned())
    }
}

/// Where distributions install the debug information of a stripped module.
fn debug_file(build_id: &[u8]) -> PathBuf {
    let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    Path::new("/usr/lib/debug/.build-id").join(format!("{}/{}.debug", &hex[..2], &hex[2..]))
}
