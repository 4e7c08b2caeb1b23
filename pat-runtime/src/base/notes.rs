//! Messages about what went wrong. Rank 0 prints each note once, and every rank stores its own for
//! the report.

use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::memory::SharedList;
use crate::os::{KeepErrno, signals, standard_error};

struct Note {
    text: String,
    announced: AtomicBool,
}

impl PartialEq for Note {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

static NOTES: SharedList<Note> = SharedList::new();

/// Adds a note that is printed too. It should give the cause and the cure.
pub(crate) fn add(text: String) {
    insert(text, false);
}

/// Adds a note that only the report shows.
pub(crate) fn add_quietly(text: String) {
    insert(text, true);
}

fn insert(mut text: String, is_announced: bool) {
    // It may quote a variable's value.
    pat_format::secrets::mask_text(&mut text);
    NOTES.insert(Note {
        text,
        announced: is_announced.into(),
    });
}

macro_rules! warnings {
    ($($(#[$attribute:meta])* $name:ident = $text:literal,)*) => {
        /// A note with a fixed text, which a probe or a signal handler can raise without
        /// allocating.
        #[derive(Clone, Copy)]
        pub(crate) enum Warning {
            $($(#[$attribute])* $name,)*
        }

        const WARNING_TEXTS: &[&str] = &[$($text),*];
    };
}

warnings! {
    NoTraceBuffer =
        "a thread's events are missing: there was no memory for its buffer, of which pat takes at \
         most a tenth of `ulimit -v`. Raise that, or lower PAT_RT_WRITE_BUFFER_SIZE",
    TraceUnwritable =
        "the trace ends early, since its file could not be written (a full disk, a quota or a limit \
         on file size); the job and its sums go on. Make room, or see `pat_help traces size`",
    TraceStalled =
        "the trace ends early, since the file system did not take a buffer within 30 s; the job \
         and its sums go on",
    OutOfMemory =
        "some calls are missing, and their time is their callers': memory ran out (pat takes at most \
         a tenth of `ulimit -v`), or a thread had over 4 million regions open",
    CountersUnreadable =
        "a thread's counters are missing: they could no longer be read, as happens when a program \
         closes descriptors that it did not open",
    SocketsNotCounted =
        "a socket's counters are missing: they could not all be opened; raise `ulimit -n`",
    ThreadNotSampled =
        "a thread's samples are missing: its counter or timer could not be started, or the program \
         closed its descriptor; check `ulimit -n` and `ulimit -i`, and stop any other profiler",
    SamplingSignalTaken =
        "sampling stopped, since the program itself uses SIGURG; later time is in no sampled function",
    TooManyStacks =
        "some samples or calls lack their callers, since there were too many distinct stacks; lower \
         PAT_RT_CALLSTACK",
    TooManyPythonFunctions =
        "some Python functions are missing, and their time is their callers': pat keeps 32,768, \
         and takes at most a tenth of `ulimit -v`",
    NoRoomToSample =
        "a thread's samples are missing: pat takes at most a tenth of `ulimit -v`, and samples at \
         most 4096 threads at once. Raise the limit",
    #[allow(dead_code, reason = "only the builds that wrap `malloc` raise it")]
    HeapStopped =
        "the heap's figures end early, so later frees are missing: pat had no memory for them (it \
         takes at most a tenth of `ulimit -v`), or a thread was stopped while it recorded one",
    #[allow(dead_code, reason = "only the builds that wrap `malloc` raise it")]
    HeapBypassed =
        "later allocations and frees are missing: a library has put its own malloc or munmap in the \
         place of pat's. If that is UCX, set UCX_MEM_MMAP_HOOK_MODE=bistro",
    RegionsOnUnseenFibers =
        "regions on fibers whose switches pat cannot follow are missing, and their time is their \
         scheduler's. If no region is open during a switch, set PAT_RT_TRUST_FIBERS=1; see \
         `pat_help regions fibers`",
    LostFiber =
        "pat lost track of a fiber, so its open regions lack the time after its last switch; see \
         `pat_help regions fibers`",
    JumpedOutOfProbe =
        "some of a thread's calls are missing, and their time is that of the call before: a signal \
         handler jumped or switched away while pat was recording that one",
    UnreadableJump =
        "a call that the program left by longjmp has the time after the jump too, since this C \
         library's jmp_buf is not known",
    #[allow(dead_code, reason = "only the builds that wrap `clone` raise it")]
    ThreadCloned =
        "a thread's later calls are missing, since it made a child with `clone` that shares its \
         memory and thread-local storage",
}

struct WarningState {
    is_raised: AtomicBool,
    announced: AtomicBool,
}

static WARNINGS: [WarningState; WARNING_TEXTS.len()] = [const {
    WarningState {
        is_raised: AtomicBool::new(false),
        announced: AtomicBool::new(false),
    }
}; WARNING_TEXTS.len()];

impl Warning {
    #[cold]
    pub(crate) fn raise(self) {
        WARNINGS[self as usize]
            .is_raised
            .store(true, Ordering::Relaxed);
    }

    /// Raises [`OutOfMemory`](Self::OutOfMemory), and returns `None`. It is for `Option::or_else`.
    #[cold]
    pub(crate) fn out_of_memory<T>() -> Option<T> {
        Self::OutOfMemory.raise();
        None
    }
}

/// The text of each note and raised warning, and whether it has been printed.
fn with_flags() -> impl Iterator<Item = (&'static str, &'static AtomicBool)> {
    let notes = NOTES
        .iter()
        .map(|note| (note.text.as_str(), &note.announced));
    let warnings = WARNING_TEXTS.iter().zip(&WARNINGS);
    let raised = warnings.filter(|(_, state)| state.is_raised.load(Ordering::Relaxed));
    notes.chain(raised.map(|(text, state)| (*text, &state.announced)))
}

pub(crate) fn all() -> impl Iterator<Item = &'static str> {
    with_flags().map(|(text, _)| text)
}

/// Prints the notes that have not been printed yet.
pub(crate) fn announce() {
    for (text, announced) in with_flags() {
        if !announced.swap(true, Ordering::Relaxed) {
            print(format_args!("{text}"));
        }
    }
}

/// Prints one line on standard error, without allocating.
pub(crate) fn print(message: fmt::Arguments<'_>) {
    const MAX_BYTES: usize = 2048;
    let _errno = KeepErrno::new();
    let mut line = [0; MAX_BYTES + 1];
    let mut room = &mut line[..MAX_BYTES];
    // A longer line is cut.
    let _ = write!(room, "pat: {message}");
    let len = MAX_BYTES - room.len();
    for byte in &mut line[..len] {
        if byte.is_ascii_control() {
            *byte = b'?';
        }
    }
    line[len] = b'\n';
    signals::without_write_signals(|| standard_error::write(&line[..=len]));
}
