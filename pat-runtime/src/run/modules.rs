//! Turns addresses into places in files, which the report resolves later.

use std::os::unix::ffi::{OsStrExt, OsStringExt};

use pat_format::records::{Address, Module};

use crate::memory::SharedList;
use crate::os::loader::Object;

static MODULES: SharedList<Module> = SharedList::new();

pub(crate) fn all() -> impl Iterator<Item = &'static Module> {
    MODULES.iter()
}

/// `None` for 0, and for code that no file holds.
pub(crate) fn locate(address: usize) -> Option<Address> {
    if address == 0 {
        return None;
    }
    let object = Object::containing(address)?;
    Some(Address {
        module: number(&object),
        offset: (address - object.bias) as u64,
    })
}

/// The object's place in the list of modules.
pub(crate) fn number(object: &Object) -> u32 {
    let path = match object.path.as_bytes() {
        b"" => std::env::current_exe(),
        path => std::path::absolute(std::ffi::OsStr::from_bytes(path)),
    };
    let module = MODULES.insert(Module {
        path: path.unwrap_or_default().into_os_string().into_vec(),
        build_id: object.build_id.clone(),
    });
    module as u32
}
