//! Adds MPI-IO calls to the sums of their files, for `-g io`.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pat_format::records::NodeKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ffi::{Argument, FileData, Handle, SpareStatus};
use crate::os::{KeepErrno, clock::Clock};
use crate::probes::common::files::{self, Access, Amount, File, Index, Timing};
use crate::recorder::Local;

fn open_files() -> MutexGuard<'static, FxHashMap<Handle, &'static File>> {
    static OPEN: Mutex<FxHashMap<Handle, &File>> =
        Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An MPI-IO call that is being timed.
pub(super) struct FileCall {
    file: Option<&'static File>,
    clock: Clock,
    start: u64,
}

impl FileCall {
    /// The status to pass to a blocking read. Only that shows whether the file ended early.
    pub(super) fn status(spare: &mut SpareStatus, given: Argument) -> Argument {
        if files::session().is_some() {
            spare.unless_given(given)
        } else {
            given
        }
    }
}

/// The ways to start one. Each gives `None` without `-g io`.
impl FileCall {
    pub(super) fn on(file: Handle) -> Option<Self> {
        Self::start(|| open_files().get(&file).copied())
    }

    pub(super) fn opening() -> Option<Self> {
        Self::start(|| None)
    }

    pub(super) fn closing(file: Option<Handle>) -> Option<Self> {
        Self::start(|| open_files().remove(&file?))
    }

    fn start(find_file: impl FnOnce() -> Option<&'static File>) -> Option<Self> {
        let clock = files::session()?.registry.clock;
        Some(Self {
            file: Local::with(|local| local.unrecorded(find_file)),
            clock,
            start: clock.now(),
        })
    }
}

/// The ways to end one that has succeeded.
impl FileCall {
    pub(super) fn opened(self, name: &CStr, handle: Option<Handle>) {
        let register = || {
            let file = file_named(name.to_bytes())?;
            open_files().insert(handle?, file);
            Some(file)
        };
        let file = Local::with(|local| local.unrecorded(register));
        Self { file, ..self }.end(Access::Other);
    }

    pub(super) fn read(self, data: FileData<'_>) {
        self.end_transfer(Access::Read, data, false);
    }

    pub(super) fn nonblocking_read(self, data: FileData<'_>) {
        self.end_transfer(Access::Read, data, true);
    }

    pub(super) fn write(self, data: FileData<'_>) {
        self.end_transfer(Access::Write, data, false);
    }

    pub(super) fn nonblocking_write(self, data: FileData<'_>) {
        self.end_transfer(Access::Write, data, true);
    }

    pub(super) fn finish_reads(self) {
        self.end(Access::AwaitRead);
    }

    pub(super) fn finish_writes(self) {
        self.end(Access::Flush);
    }

    pub(super) fn other(self) {
        self.end(Access::Other);
    }

    fn end_transfer(self, access: fn(Amount) -> Access, data: FileData<'_>, is_nonblocking: bool) {
        let _errno = KeepErrno::new();
        self.end(access(Amount {
            bytes: data.bytes(),
            is_nonblocking,
        }));
    }

    fn end(self, access: Access) {
        let open_node = Local::with(Local::open_node);
        let is_recorded = open_node.is_some_and(|node| node.site.kind() == NodeKind::MPI);
        if is_recorded && let Some(file) = self.file {
            let timing = Timing {
                ticks: self.clock.now().saturating_sub(self.start),
                is_logged: Local::with(Local::is_logging),
            };
            file.count(access, timing);
        }
    }
}

/// A name may begin with the kind of file system, as in `ufs:out.dat`.
fn file_named(name: &[u8]) -> Option<&'static File> {
    let without_prefix = name.splitn(2, |&byte| byte == b':').last()?;
    let canonical = |name| std::fs::canonicalize(OsStr::from_bytes(name));
    let path = canonical(name).or_else(|_| canonical(without_prefix));
    let path = path
        .as_ref()
        .map_or(name, |path| path.as_os_str().as_bytes());
    Index::with(|index| index.file(path, name))
}
