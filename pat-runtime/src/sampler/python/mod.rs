//! Puts Python's frames in the place of the interpreter's, in samples and among the callers of
//! probes. It reads CPython's own structures, so nothing is installed in the interpreter.

mod chain;
mod fingerprint;
mod functions;
mod interpreter;
mod layout;
mod lines;
mod main_thread;
mod merge;
mod objects;
mod reader;
mod stack;
mod workers;

pub(crate) use fingerprint::fingerprint as python_fingerprint;
pub(crate) use functions::all as python_functions;
pub(super) use interpreter::{detect, note_if_loaded_late};
pub(super) use merge::{Merger, with_merger};
pub(super) use workers::Watcher;
pub(crate) use workers::all as worker_processes;
