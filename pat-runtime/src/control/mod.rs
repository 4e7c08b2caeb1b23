//! CrayPat's API. Each language turns its calls into [`Command`]s, which the leading copy of the
//! runtime carries out.

mod c;
mod fortran;
#[cfg(feature = "preload")]
mod functions;
mod named;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int};
use std::sync::OnceLock;

use pat_format::counters::Event;
use pat_format::records::Cause;

use crate::os::{KeepErrno, loader};
pub(crate) use crate::recorder::Switch;
use crate::recorder::{Local, site::Bytes};
use crate::run::{self, Role, Session, notes, settings};

const STATE_OFF: c_int = 0;
const STATE_ON: c_int = 1;

/// The layout is C's, as in [`crate::leader`]. A state other than off or on is a query.
#[repr(C, u8)]
pub(crate) enum Command<'a> {
    Begin(c_int, Bytes<'a>),
    End(c_int),
    Push(Bytes<'a>),
    Pop(Bytes<'a>),
    Work(f64, f64),
    Process(Switch, c_int),
    Thread(c_int),
    FunctionAt(usize, c_int),
    FunctionNamed(Bytes<'a>, c_int),
    /// Gets the number of bytes written.
    Flush(&'a mut u64),
    Counters(&'a mut Counts),
}

/// The calling thread's events, up to the first without a name.
#[repr(C)]
pub(crate) struct Counts([Count; pat_counters::MAX_WORDS]);

#[repr(C)]
#[derive(Clone, Copy)]
struct Count {
    /// With its NUL.
    name: Bytes<'static>,
    value: u64,
}

/// The calling thread's counts so far; `None` if they cannot be read.
pub(crate) fn counts() -> Option<Vec<(&'static CStr, u64)>> {
    let mut counts = Counts(
        [Count {
            name: Bytes::new(b""),
            value: 0,
        }; pat_counters::MAX_WORDS],
    );
    let named = |count: &Count| {
        Some((
            CStr::from_bytes_with_nul(count.name.as_slice()).ok()?,
            count.value,
        ))
    };
    submit(Command::Counters(&mut counts)).then(|| counts.0.iter().map_while(named).collect())
}

/// What the API and the compiler's hooks keep for each thread.
pub(crate) struct ThreadState {
    named: RefCell<named::Regions>,
    #[cfg(feature = "preload")]
    functions: RefCell<functions::Calls>,
}

impl ThreadState {
    pub(crate) const fn new() -> Self {
        Self {
            named: RefCell::new(named::Regions::new()),
            #[cfg(feature = "preload")]
            functions: RefCell::new(functions::Calls::new()),
        }
    }

    /// Frees its memory, as the thread ends.
    pub(crate) fn clear(&self) {
        let _ = self
            .named
            .try_borrow_mut()
            .map(|mut it| *it = named::Regions::new());
        #[cfg(feature = "preload")]
        let _ = self
            .functions
            .try_borrow_mut()
            .map(|mut it| *it = functions::Calls::new());
    }
}

/// Tells whether the command succeeded or, for a switch of the process or thread, whether that was on.
pub(crate) extern "C" fn submit(command: Command<'_>) -> bool {
    match run::role() {
        Role::Follower(leader) => (leader.submit)(command),
        Role::Recorder(session) if settings::get().honours_api => {
            let _errno = KeepErrno::new();
            Local::with(|local| carry_out(command, session, local))
        }
        // A program that checks for failure must not behave differently when it is not measured.
        _ => !matches!(command, Command::Process(..) | Command::Thread(_)),
    }
}

fn carry_out(command: Command<'_>, session: &'static Session, local: &Local) -> bool {
    let with_named = |job: &dyn Fn(&mut named::Regions) -> bool| {
        local
            .control
            .named
            .try_borrow_mut()
            .is_ok_and(|mut it| job(&mut it))
    };
    let change = |state| {
        [(STATE_OFF, false), (STATE_ON, true)]
            .into_iter()
            .find(|it| it.0 == state)
            .map(|it| it.1)
    };
    let forest = &session.forest;
    local.attach_if_new();
    match command {
        Command::Begin(id, label) => with_named(&|it| it.begin(local, Some(id), label.as_slice())),
        Command::End(id) => with_named(&|it| it.end(local, Some(id), b"")),
        Command::Push(label) => with_named(&|it| it.begin(local, None, label.as_slice())),
        Command::Pop(label) => with_named(&|it| it.end(local, None, label.as_slice())),
        Command::Work(flops, bytes) => {
            let [flops, bytes] = [flops, bytes].map(|amount| (amount >= 0.0).then_some(amount));
            with_named(&|it| it.declare_work(local, flops, bytes))
        }
        Command::Process(switch, state) => {
            let was_on = forest.switches.is_on(switch);
            if let Some(is_on) = change(state) {
                forest.set_switch(switch, is_on);
                local.set_thread_switch(forest, None);
            }
            was_on
        }
        Command::Thread(state) => local.set_thread_switch(forest, change(state)),
        Command::FunctionAt(address, state) => local.unrecorded(|| {
            match loader::name_at(address).filter(|name| name.starts_with("MPI_")) {
                Some(name) => set_function(session, name.trim_end_matches("_c"), change(state)),
                #[cfg(feature = "preload")]
                None => functions::set_traced(address, change(state)),
                #[cfg(not(feature = "preload"))]
                None => false,
            }
        }),
        Command::FunctionNamed(name, state) => local.unrecorded(|| {
            set_function(
                session,
                &String::from_utf8_lossy(name.as_slice()),
                change(state),
            )
        }),
        Command::Flush(bytes) => session
            .flush(Cause::Request)
            .inspect(|&written| *bytes = written)
            .is_some(),
        Command::Counters(counts) => read_counters(session, local, counts).is_some(),
    }
}

/// Without a change, tells whether the function is traced.
fn set_function(session: &Session, name: &str, change: Option<bool>) -> bool {
    let Some(is_traced) = change else {
        return session.forest.switches.untraced().all(|it| it != name);
    };
    if !is_traced {
        notes::keep(format!(
            "the program switched off the tracing of {name}; calls made while it was off count as their callers' time"
        ));
    }
    session.forest.set_function(name, is_traced);
    true
}

fn read_counters(session: &Session, local: &Local, counts: &mut Counts) -> Option<()> {
    static NAMES: OnceLock<Vec<CString>> = OnceLock::new();
    let Some(setup) = session
        .plan
        .map(|plan| plan.setup())
        .filter(|setup| setup.words > 0)
    else {
        return Some(());
    };
    let words = local.read_counters()?;
    let name = |event: &Event| CString::new(event.name.as_str()).unwrap_or_default();
    let names = NAMES.get_or_init(|| local.unrecorded(|| setup.events.iter().map(name).collect()));
    let counted = setup.events.iter().zip(names).filter_map(|(event, name)| {
        Some(Count {
            name: Bytes::new(name.as_bytes_with_nul()),
            value: estimate(event, &words)? as u64,
        })
    });
    counts
        .0
        .iter_mut()
        .zip(counted)
        .for_each(|(place, count)| *place = count);
    Some(())
}

/// `None` if a part of the event has not been counted.
fn estimate(event: &Event, words: &[u64]) -> Option<f64> {
    let terms = event.terms.iter().map(|term| {
        let [count, enabled, running] =
            [term.count, term.enabled, term.running].map(|at| words[at as usize] as f64);
        (running > 0.0).then(|| term.weight * count * (enabled / running))
    });
    terms
        .sum::<Option<f64>>()
        .filter(|_| event.missing.is_none())
}
