//! Samples each thread's call stack, and counts it under the node that is open on that thread.
//!
//! A trigger sends the thread a signal, but only while the thread runs in user mode. So the signal
//! is handled at once, and interrupts no system call. `wrappers` keeps the program from blocking
//! it.

mod callers;
mod code;
mod frames;
interposing! {
    pub(crate) mod heap_stacks;
}
mod jitter;
mod python;
mod relay;
mod section;
mod service;
mod signal;
mod signal_stack;
mod stacks;
mod thread;
mod trigger;
#[cfg_attr(target_arch = "powerpc64", path = "no_unwind.rs")]
mod unwind;
mod wrappers;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub(crate) use callers::{caller_frames, read_callers};
use pat_format::samples::Sampling;
pub(crate) use python::{python_fingerprint, python_functions, worker_processes};
pub(crate) use relay::real_sigaction;
pub(crate) use signal::uninstall;
pub(crate) use thread::ThreadSampler;
use trigger::Source;
pub(crate) use {relay::behind_relay, signal::hiding_handler};

use crate::base::notes::{self, Warning};
use crate::base::settings::sampling::SamplingSettings;
use crate::base::{fork, modules};
use crate::loader;
use crate::os::{ThreadKey, sanitizers};
use crate::recorder::{Local, tree::Tree};
use crate::run::Session;

static SAMPLER: OnceLock<Sampler> = OnceLock::new();
static OF_THIS_THREAD: OnceLock<ThreadKey<ThreadSampler>> = OnceLock::new();

/// How the process is sampled.
pub(crate) struct Sampler {
    pub(crate) description: Sampling,
    source: Source,
    /// The addresses whose samples get a stack.
    text: Range<usize>,
    /// The addresses of the preloaded library, whose samples are not the program's.
    own_code: Range<usize>,
}

/// Prepares the process for sampling, unless that is impossible. [`register_thread`] starts each
/// thread.
pub(crate) fn start(request: &SamplingSettings) {
    if let Some(sampler) = Sampler::new(request) {
        let _ = SAMPLER.set(sampler);
    }
}

/// `None` if the process is not sampled. Safe in a signal handler.
pub(crate) fn get() -> Option<&'static Sampler> {
    SAMPLER.get()
}

impl Sampler {
    fn new(request: &SamplingSettings) -> Option<Self> {
        if cfg!(target_arch = "powerpc64") {
            notes::add_quietly("nothing was sampled: that needs x86-64 or AArch64".into());
            return None;
        }
        if sanitizers::has_thread_sanitizer() {
            notes::add_quietly(
                "nothing was sampled, since ThreadSanitizer holds signals back".into(),
            );
            return None;
        }
        let Some(key) = ThreadKey::new(None) else {
            Warning::ThreadNotSampled.raise();
            return None;
        };
        let _ = OF_THIS_THREAD.set(key);
        relay::start();
        fork::run_around(code::lock_loader, code::unlock_loader);
        // The report takes the first module for the program.
        modules::number(&loader::find(|program| Some(program.describe()))?);
        if request.reads_python {
            python::detect();
        }
        let (mut source, mut event) = (Source::cpu_time(request.interval_nanos), None);
        if let Some((name, period)) = &request.overflow {
            match Source::overflow(name, *period) {
                Ok(overflow) => (source, event) = (overflow, Some(name.clone())),
                Err(cause) => notes::add(format!(
                    "samples are taken on CPU time, and not on {name}: {cause}"
                )),
            }
        }
        Some(Self {
            description: Sampling {
                event,
                period: source.period,
                callers: request.callers as u32,
            },
            source,
            own_code: loader::preloaded_span().unwrap_or_default(),
            text: request
                .text
                .as_ref()
                .and_then(in_program)
                .unwrap_or(0..usize::MAX),
        })
    }
}

/// The addresses of these bytes of the program's text.
fn in_program(bytes: &Range<usize>) -> Option<Range<usize>> {
    let text = loader::find(|program| program.code().next())?;
    let [start, end] = [bytes.start, bytes.end].map(|offset| text.start + offset.min(text.len()));
    notes::add_quietly(format!(
        "only bytes {:#x} to {:#x} of the program's text were sampled by function (PAT_RT_OFFSET, PAT_RT_SIZE)",
        start - text.start,
        end - text.start
    ));
    Some(start..end)
}

/// Gives the calling thread a tree if it has none, and samples it from now on if the process is
/// sampled. The thread must have made no probe yet. The caller passes its `stack` if it knows that.
pub(crate) fn register_thread(session: &Session, local: &Local, stack: Option<Range<usize>>) {
    local.join(&session.registry, |tree| begin_thread(session, tree, stack));
    let has_callers = get().is_some_and(|sampler| sampler.description.callers > 0);
    if has_callers && of_this_thread().is_some() {
        local.record_stacks();
    }
}

fn begin_thread(session: &Session, tree: &'static Tree, stack: Option<Range<usize>>) {
    let (Some(sampler), Some(key)) = (get(), OF_THIS_THREAD.get()) else {
        return;
    };
    if key.get().is_some() || !signal::install() {
        return;
    }
    let Some(thread) = ThreadSampler::get_or_create(tree) else {
        return Warning::NoRoomToSample.raise();
    };
    thread.prepare(stack.unwrap_or_else(crate::base::thread_stack::bounds));
    key.set(Some(thread));
    service::add_thread(session);
    thread.trigger.start(&sampler.source);
}

/// Stops sampling the calling thread, which ends. Its sampler is found by its tree, since the C
/// library has cleared the thread's keys.
pub(crate) fn end_thread(session: &Session, tree: &Tree) {
    let (Some(sampler), Some(key)) = (get(), OF_THIS_THREAD.get()) else {
        return;
    };
    key.set(None);
    if let Some(thread) = ThreadSampler::of(tree)
        && thread.release()
    {
        thread.trigger.end(&sampler.source);
        service::remove_thread(session);
    }
    if tree.number == 0 {
        service::end_main_thread(session);
    }
}

/// Ends the sampler's own thread, until [`resume`].
pub(crate) fn pause(session: &Session) {
    service::set_paused(session, true);
}

pub(crate) fn resume(session: &Session) {
    service::set_paused(session, !signal::may_be_ours());
}

interposing! {
    /// Call it before a child is made that runs no fork handlers.
    pub(crate) fn wait_for_loader_lock() {
        if crate::run::session().is_some() {
            let _errno = crate::os::KeepErrno::new();
            code::wait_for_loader_lock();
        }
    }
}

pub(crate) fn resolve_real_functions() {
    relay::SIGACTION.get();
    wrappers::resolve_real_functions();
}

/// Whether the caller runs on the program's alternate signal stack, of which the kernel does not
/// know. Safe in a signal handler.
pub(crate) fn is_on_program_signal_stack() -> bool {
    of_this_thread().is_some_and(|thread| thread.signal_stack.is_on_program_stack())
}

fn threads(session: &Session) -> impl Iterator<Item = &'static ThreadSampler> {
    session.registry.trees().filter_map(ThreadSampler::of)
}

/// Safe in a signal handler.
fn of_this_thread() -> Option<&'static ThreadSampler> {
    OF_THIS_THREAD.get()?.get()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
