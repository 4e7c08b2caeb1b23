//! Samples each thread's call stack, and counts it under the node that is open on that thread.
//!
//! A trigger sends the thread a signal, and only ever while it runs in user mode: so the signal is
//! handled at once, and no system call sees it. `wrappers` keeps the program from blocking it.

mod code;
mod signal;
mod stacks;
mod thread;
mod trigger;
#[cfg_attr(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "no_unwind.rs"
)]
mod unwind;
#[cfg(not(target_feature = "crt-static"))]
mod wrappers;

use std::ops::Range;

use pat_format::samples::Sampling;
#[cfg_attr(target_feature = "crt-static", expect(unused_imports))]
pub(crate) use signal::hiding_handler;
pub(crate) use signal::stand_down;
pub(crate) use thread::ThreadSampler;
use trigger::Source;

use crate::os::{self, loader::Object};
use crate::recorder::tree::Tree;
use crate::run::settings::sampling::Request;
use crate::run::{Session, modules, notes};

/// How the process is sampled.
pub(crate) struct Sampler {
    pub(crate) description: Sampling,
    source: Source,
    /// The addresses whose samples get a stack.
    text: Range<usize>,
}

impl Sampler {
    pub(crate) fn new(request: &Request) -> Option<Self> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            notes::keep("nothing was sampled: that needs x86-64 or AArch64".into());
            return None;
        }
        // The report takes the first module for the program.
        Object::all().first().map(modules::number);
        let overflow = request.overflow.as_ref().and_then(|(event, period)| {
            let source = Source::overflow(event, *period).inspect_err(|cause| {
                notes::add(format!(
                    "samples are taken on CPU time, and not on {event}: {cause}"
                ));
            });
            Some((source.ok()?, Some(event.clone())))
        });
        let (source, event) = overflow.unwrap_or((Source::cpu_time(request.interval_nanos), None));
        Some(Self {
            description: Sampling {
                event,
                period: source.period,
                callers: request.callers as u32,
            },
            source,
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
    let text = Object::all().first()?.code().next()?;
    let [start, end] = [bytes.start, bytes.end].map(|it| text.start + it.min(text.len()));
    notes::keep(format!(
        "only bytes {:#x} to {:#x} of the program's text were sampled by function (PAT_RT_OFFSET, PAT_RT_SIZE)",
        start - text.start,
        end - text.start
    ));
    Some(start..end)
}

/// Samples the calling thread, which has `tree`, from now on.
pub(crate) fn begin_thread(session: &'static Session, tree: &'static Tree) {
    let Some(sampler) = session
        .sampler
        .as_ref()
        .filter(|_| of_this_thread(session).is_none())
    else {
        return;
    };
    if signal::install() {
        code::start_watching();
        ThreadSampler::begin(tree, sampler);
    }
}

pub(crate) fn end_thread(session: &Session) {
    of_this_thread(session).inspect(|thread| thread.end());
}

/// The process must not outlive its own threads.
pub(crate) fn end_main_thread() {
    code::stop_watching();
}

/// The wrappers may be called in a signal handler, where the loader may not.
pub(crate) fn find_the_real_functions() {
    #[cfg(not(target_feature = "crt-static"))]
    wrappers::find_the_real_functions();
}

fn threads(session: &Session) -> impl Iterator<Item = &'static ThreadSampler> {
    session.forest.trees().filter_map(|tree| tree.sampler.get())
}

/// Safe in a signal handler.
fn of_this_thread(session: &Session) -> Option<&'static ThreadSampler> {
    let caller = os::this_thread();
    threads(session).find(|thread| thread.belongs_to(caller))
}
