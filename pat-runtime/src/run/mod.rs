//! The process's part in a run: whether it records, from its first constructor to its exit.

mod groups;
mod harness;
mod launch;
pub(crate) mod launcher;
pub(crate) mod modules;
pub(crate) mod notes;
mod process;
mod report;
mod session;
pub(crate) mod settings;
mod termination;

use std::ffi::c_void;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use session::Session;
pub(crate) use termination::real_sigaction;

use crate::os::{self, loader::Object};
use crate::recorder::Local;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Records nothing, but enters sync barriers like every other rank.
    Idle,
    /// Another copy of the runtime does all the work.
    Follower(&'static crate::leader::Table),
    Recorder(&'static Session),
}

static ROLE: OnceLock<Role> = OnceLock::new();
static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);
static HAS_FOLLOWER: AtomicBool = AtomicBool::new(false);

/// Starts the runtime if a probe has come before its constructor.
pub(crate) fn role() -> Role {
    match IS_FORKED_CHILD.load(Ordering::Relaxed) {
        true => Role::Idle,
        false => *ROLE.get_or_init(|| Local::with(|local| local.unrecorded(|| start(local)))),
    }
}

/// The session, if this process records.
pub(crate) fn session() -> Option<&'static Session> {
    match ROLE.get()? {
        Role::Recorder(session) if !IS_FORKED_CHILD.load(Ordering::Relaxed) => Some(session),
        _ => None,
    }
}

/// A child of `vfork` or a raw `clone` runs no fork handlers, and so still sees its parent's session.
pub(crate) fn own_session() -> Option<&'static Session> {
    session().filter(|it| it.process.pid == std::process::id())
}

pub(crate) fn random_id() -> u64 {
    RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()))
}

pub(crate) fn mark_annotated() {
    HAS_FOLLOWER.store(true, Ordering::Relaxed);
}

/// Whether the runtime is linked into the program, and not only preloaded.
pub(crate) fn is_annotated() -> bool {
    !settings::get().launch.is_by_command || HAS_FOLLOWER.load(Ordering::Relaxed)
}

fn start(local: &Local) -> Role {
    // Threads, hooks and the leader keep pointers into this object.
    Object::containing((&raw const ROLE).addr()).inspect(Object::keep_loaded);
    termination::find_the_real_functions();
    crate::sampler::find_the_real_functions();

    if let Some(leader) = crate::leader::find() {
        (leader.join)();
        return Role::Follower(leader);
    }
    let settings = settings::get();
    let is_wanted = settings.is_requested || !harness::is_cargo_test();
    if !settings.enabled || !is_wanted || os::is_privileged() {
        return Role::Idle;
    }
    os::run_in_forked_children(in_forked_child);
    Role::Recorder(Session::start(local, settings, at_thread_end))
}

extern "C" fn at_start() {
    Local::with(|local| local.unrecorded(crate::mpi::hide_wrappers_without_a_function));
    // What `pat_run` itself started is measured even if no probe ever runs. Its children, such as
    // the commands of a script, are measured from their first probe.
    if let Role::Recorder(session) = role() {
        let is_chosen = settings::get().launch.is_chosen;
        Local::with(|local| {
            if is_chosen {
                local.unrecorded(|| session.activate());
            }
            if local.is_new() && (is_chosen || is_annotated()) {
                local.unrecorded(|| local.join(session));
            }
        });
    }
    Local::with(|local| local.unrecorded(groups::start));
}

extern "C" fn at_exit() {
    if let Some(session) = session() {
        Local::with(|local| local.unrecorded(crate::mpi::note_if_unseen));
        Local::with(|local| local.unrecorded(groups::end));
        session.flush_for_good(termination::cause_of_exit());
        let destination = session
            .destination
            .get()
            .filter(|it| it.speaks_for_the_run());
        if let Some(destination) =
            destination.filter(|_| settings::get().launch.reports && session.is_worth_writing())
        {
            Local::with(|local| local.unrecorded(|| report::print(destination)));
        }
    }
}

extern "C" fn at_thread_end(_: *mut c_void) {
    if let Some(session) = session() {
        let _errno = os::KeepErrno::new();
        session.end_thread();
    }
}

extern "C" fn in_forked_child() {
    IS_FORKED_CHILD.store(true, Ordering::Relaxed);
    Local::with(Local::switch_off);
    termination::stand_down();
    crate::sampler::stand_down();
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = at_start;

// This runs after the program's `atexit` handlers, so their regions and MPI calls count.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;
