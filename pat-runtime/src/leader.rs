//! One runtime per process, however many copies are loaded.
//!
//! An annotated program under `pat_run` holds two copies. The first that the dynamic loader knows
//! leads and records. Any other follows: it hands its regions to the leader, and lets MPI calls pass
//! on to the leader's wrappers.

use std::ptr;

use crate::control::{Command, submit};
use crate::os::loader;
use crate::recorder::{
    self, Entry, Local,
    site::{Site, Text},
};

/// What a leader offers. Another release may be the follower, so a change here, to `Site`,
/// `Entry` or `Command` needs a new symbol beside the old one.
#[repr(C)]
pub(crate) struct Table {
    /// Says that the program is annotated.
    pub(crate) join: extern "C" fn(),
    /// The calling thread's state, which a shared library is slow to find at each call.
    pub(crate) thread: extern "C" fn() -> Thread,
    pub(crate) enter: extern "C" fn(Thread, &'static Site, Entry) -> bool,
    pub(crate) leave: extern "C" fn(Thread, &'static Site),
    pub(crate) submit: extern "C" fn(Command<'_>) -> bool,
    pub(crate) declare_work: extern "C" fn(Option<&f64>, Option<&f64>),
    /// The place of an argument in its list, its name and its value.
    pub(crate) argument: extern "C" fn(usize, Text, f64),
    /// Gives the program's call site of the next MPI call, which would else lie in the follower.
    pub(crate) set_call_site: extern "C" fn(usize),
}

/// Only the leader looks inside. It cannot leave its thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Thread(*const Local);

impl Thread {
    fn local(&self) -> &Local {
        // SAFETY: `thread` made it on this thread, whose `Local` lasts as long as it does.
        unsafe { &*self.0 }
    }
}

static TABLE: Table = Table {
    join,
    thread,
    enter,
    leave,
    submit,
    declare_work,
    argument,
    set_call_site,
};

#[unsafe(no_mangle)]
extern "C" fn pat_runtime_v1() -> &'static Table {
    &TABLE
}

/// The leader, unless it is this copy.
pub(crate) fn find() -> Option<&'static Table> {
    let symbol = loader::first_symbol(c"pat_runtime_v1")?;
    // SAFETY: only `pat_runtime_v1` above, in some copy of the runtime, has this name.
    let table: extern "C" fn() -> &'static Table = unsafe { std::mem::transmute(symbol) };
    Some(table()).filter(|&table| !ptr::eq(table, &TABLE))
}

extern "C" fn join() {
    crate::run::mark_annotated();
}

extern "C" fn thread() -> Thread {
    Local::with(|local| Thread(local))
}

extern "C" fn enter(thread: Thread, site: &'static Site, entry: Entry) -> bool {
    thread.local().enter(site, 0, entry)
}

extern "C" fn leave(thread: Thread, site: &'static Site) {
    thread.local().leave(site);
}

extern "C" fn declare_work(flops: Option<&f64>, bytes: Option<&f64>) {
    recorder::declare_work(flops.copied(), bytes.copied());
}

extern "C" fn argument(place: usize, name: Text, value: f64) {
    Local::with(|local| local.log_argument(place, name.as_str(), value));
}

extern "C" fn set_call_site(return_address: usize) {
    Local::with(|local| local.mpi.set_call_site(return_address));
}
