//! Finds CPython among the objects that the program was started with.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::layout::{self, Layout};
use crate::base::notes;
use crate::loader::{self, Symbol};
use crate::memory::heap_vec;
use crate::os::{self, peek};

const VERSION: &CStr = c"Py_GetVersion";
const EVALUATE: &CStr = c"_PyEval_EvalFrameDefault";
/// Only a free-threaded build exports it.
const OF_FREE_THREADING: &CStr = c"_Py_DecRefShared";

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();
/// Whether Python's frames are wanted, and the program has no interpreter so far.
static MAY_COME_LATE: AtomicBool = AtomicBool::new(false);

pub(super) struct Interpreter {
    pub(super) layout: &'static Layout,
    /// The address of `PyCode_Type`.
    pub(super) code_type: usize,
    /// The function that runs Python's frames.
    pub(super) evaluation: Range<usize>,
    /// The code whose frames give way to Python's.
    pub(super) own_code: Range<usize>,
    /// Where signal handlers return to, if the kernel provides that code.
    pub(super) kernels_signal_return: Option<usize>,
    /// The `pthread_t` of the thread that the process began with.
    pub(super) main_thread: usize,
    /// The address of `_PyRuntime`.
    runtime: usize,
    main_state: extern "C" fn() -> usize,
    thread_state: extern "C" fn() -> usize,
    is_initialized: extern "C" fn() -> c_int,
}

/// `None` unless the process has an interpreter whose frames can be read. Safe in a signal handler.
#[inline]
pub(super) fn get() -> Option<&'static Interpreter> {
    INTERPRETER.get()
}

pub(in crate::sampler) fn detect() {
    let Some(version) = version() else {
        return MAY_COME_LATE.store(true, Relaxed);
    };
    match Interpreter::new(&version) {
        Ok(interpreter) => drop(INTERPRETER.set(interpreter)),
        Err(cause) => notes::add(format!(
            "stacks have the interpreter's frames, and no Python functions: {cause}"
        )),
    }
}

/// Call it when libraries have been loaded. Such an interpreter could be unloaded during a sample.
pub(in crate::sampler) fn note_if_loaded_late() {
    if MAY_COME_LATE.load(Relaxed) && loader::first_symbol(VERSION).is_some() {
        MAY_COME_LATE.store(false, Relaxed);
        notes::add_quietly(
            "stacks have the interpreter's frames, and no Python functions: the program loaded \
             Python with dlopen. Name that library in LD_PRELOAD, before pat_run"
                .into(),
        );
    }
}

/// Such as `3.12.1`.
fn version() -> Option<String> {
    let function = loader::first_symbol(VERSION)?;
    // SAFETY: this is its type. It may be called before Python starts, and returns a C string.
    let text = unsafe {
        CStr::from_ptr(transmute::<Symbol, extern "C" fn() -> *const c_char>(
            function,
        )())
    };
    Some(text.to_str().ok()?.split(' ').next()?.into())
}

impl Interpreter {
    /// The error has the cause and the cure.
    fn new(version: &str) -> Result<Self, String> {
        let unknown = || format!("this is Python {version}, and pat reads CPython 3.9 to 3.14");
        let layout = layout::of_version(version).ok_or_else(unknown)?;
        if loader::first_symbol(OF_FREE_THREADING).is_some() {
            return Err(format!(
                "this Python {version} is free-threaded; use a build with the GIL"
            ));
        }
        if !peek::can_gather() {
            return Err("a sandbox refuses process_vm_writev, with which pat reads them".into());
        }
        Self::with_layout(layout).ok_or_else(unknown)
    }

    fn with_layout(layout: &'static Layout) -> Option<Self> {
        let (evaluation, span, path) = loader::find(|object| {
            let path = heap_vec(object.path.to_bytes().iter().copied());
            Some((object.symbol_span(EVALUATE)?, object.span(), path))
        })?;
        let path = match str::from_utf8(&path) {
            Ok("") => std::env::current_exe().unwrap_or_default(),
            _ => Path::new(&*String::from_utf8_lossy(&path)).into(),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let address = |name| Some(loader::first_symbol(name)?.addr().get());
        let thread_state = loader::first_symbol(c"PyGILState_GetThisThreadState")?;
        let main_state = loader::first_symbol(c"PyInterpreterState_Main")?;
        let is_initialized = loader::first_symbol(c"Py_IsInitialized")?;
        Some(Self {
            layout,
            code_type: address(c"PyCode_Type")?,
            // A program into which the interpreter is linked keeps its own frames.
            own_code: if pat_shared::python::is_interpreter(&name) {
                span
            } else {
                evaluation.clone()
            },
            evaluation,
            kernels_signal_return: address(c"__kernel_rt_sigreturn"),
            main_thread: os::this_thread(),
            runtime: address(c"_PyRuntime")?,
            // SAFETY: this is its type. It only reads a pointer.
            main_state: unsafe { transmute::<Symbol, extern "C" fn() -> usize>(main_state) },
            // SAFETY: this is its type. It needs no GIL, and only calls `pthread_getspecific`.
            thread_state: unsafe { transmute::<Symbol, extern "C" fn() -> usize>(thread_state) },
            // SAFETY: this is its type. It only reads a flag.
            is_initialized: unsafe {
                transmute::<Symbol, extern "C" fn() -> c_int>(is_initialized)
            },
        })
    }

    /// The address of the calling thread's `PyThreadState`. Safe in a signal handler.
    #[inline]
    pub(super) fn thread_state(&self) -> Option<usize> {
        Some((self.thread_state)()).filter(|&address| address != 0)
    }

    /// The addresses of `_PyRuntime` and of the main `PyInterpreterState`, while Python runs.
    pub(super) fn runtime_and_main_state(&self) -> Option<(usize, usize)> {
        let main = (self.main_state)();
        (main != 0 && self.is_initialized()).then_some((self.runtime, main))
    }

    /// It turns false before the ending interpreter frees the states of other threads.
    #[inline]
    pub(super) fn is_initialized(&self) -> bool {
        (self.is_initialized)() != 0
    }
}
