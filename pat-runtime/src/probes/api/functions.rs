//! Records the functions of code that was compiled with `-finstrument-functions`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pat_format::records::Address;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Api;
use super::selection::Selection;
use crate::base::{modules, notes::Warning, settings};
use crate::loader;
use crate::probes::common::Listed;
use crate::recorder::site::{Code, Site};
use crate::recorder::{Entry, Local, MAX_DEPTH};
use crate::run;

/// A function is no longer recorded if its first `TRIAL_CALLS` calls took less than `TOO_SHORT` on
/// average, callees included. An unoptimized runtime itself takes longer than a microsecond.
const TRIAL_CALLS: u32 = 10_000;
const TOO_SHORT: Duration = Duration::from_micros(if cfg!(debug_assertions) { 20 } else { 1 });

struct InstrumentedFunction {
    site: Site,
    code: &'static Code,
    is_enabled: AtomicBool,
    /// The user has named this function, so it is never dropped for being short.
    is_kept: AtomicBool,
    /// Its library was loaded late, so another function may come to have its address.
    can_be_unloaded: bool,
}

/// One thread's calls.
pub(super) struct Calls {
    /// Indices into `trials`, by the function's address.
    known: FxHashMap<usize, usize>,
    /// The loader's count when `known` was last checked.
    closes: u64,
    /// The same indices by the address of the [`InstrumentedFunction`], which no unload changes.
    ever_known: FxHashMap<usize, usize>,
    trials: Vec<Trial>,
    pub(super) open: Vec<Call>,
}

/// The time of a function's first calls on this thread.
struct Trial {
    function: &'static InstrumentedFunction,
    calls: u32,
    time: Duration,
}

pub(super) struct Call {
    address: usize,
    /// That of the function, as it was entered.
    pub(super) stack_pointer: usize,
    trial: usize,
    is_recorded: bool,
    /// Set during the function's first `TRIAL_CALLS` calls.
    start: Option<Instant>,
}

impl Calls {
    pub(super) const fn new() -> Self {
        Self {
            known: FxHashMap::with_hasher(FxBuildHasher),
            closes: 0,
            ever_known: FxHashMap::with_hasher(FxBuildHasher),
            trials: Vec::new(),
            open: Vec::new(),
        }
    }

    #[inline]
    fn enter(&mut self, local: &Local, address: usize, stack_pointer: usize) {
        if self.closes != loader::closes() {
            self.forget_late_libraries();
        }
        let known = self.known.get(&address).copied();
        let Some(trial) = known.or_else(|| self.add_function(local, address)) else {
            return;
        };
        if self.open.len() == self.open.capacity() && !local.unrecorded(|| self.grow()) {
            return;
        }
        let Trial {
            function, calls, ..
        } = self.trials[trial];
        let is_recorded =
            function.is_enabled.load(Relaxed) && local.enter(&function.site, 0, Entry::Call);
        let start = (is_recorded && calls < TRIAL_CALLS).then(Instant::now);
        self.open.push(Call {
            address,
            stack_pointer,
            trial,
            is_recorded,
            start,
        });
    }

    #[cold]
    fn forget_late_libraries(&mut self) {
        self.closes = loader::closes();
        let trials = &self.trials;
        self.known
            .retain(|_, trial| !trials[*trial].function.can_be_unloaded);
    }

    /// Takes up a call of a fiber, which may have begun on another thread.
    pub(super) fn resume(&mut self, local: &Local, call: Call) {
        let known = self.known.get(&call.address).copied();
        if let Some(trial) = known.or_else(|| self.add_function(local, call.address))
            && (self.open.len() < self.open.capacity() || local.unrecorded(|| self.grow()))
        {
            self.open.push(Call { trial, ..call });
        }
    }

    /// Makes room for another open call, and returns whether it could.
    fn grow(&mut self) -> bool {
        self.open.len() < MAX_DEPTH && self.open.try_reserve(1).is_ok()
    }

    #[cold]
    fn add_function(&mut self, local: &Local, address: usize) -> Option<usize> {
        if run::session().is_none() || !settings::get().launch.records_functions() {
            return None;
        }
        local.unrecorded(|| {
            let function = function_at(address);
            let entry = self.ever_known.entry(std::ptr::from_ref(function).addr());
            let trial = *entry.or_insert_with(|| {
                self.trials.push(Trial {
                    function,
                    calls: 0,
                    time: Duration::ZERO,
                });
                self.trials.len() - 1
            });
            self.known.insert(address, trial);
            Some(trial)
        })
    }

    /// Also ends the calls that `longjmp` or an exception left open inside it.
    #[inline]
    fn leave(&mut self, local: &Local, address: usize) {
        let Some(depth) = self.open.iter().rposition(|call| call.address == address) else {
            if local.frames.is_in_fiber() && self.known.contains_key(&address) {
                Warning::LostFiber.raise();
            }
            return;
        };
        self.leave_down_to(local, depth);
    }

    #[inline]
    pub(super) fn leave_down_to(&mut self, local: &Local, depth: usize) {
        while self.open.len() > depth
            && let Some(call) = self.open.pop()
        {
            let trial = &mut self.trials[call.trial];
            if let Some(start) = call.start {
                trial.count(start.elapsed());
            }
            if call.is_recorded {
                local.leave(&trial.function.site);
            }
        }
    }
}

impl Trial {
    fn count(&mut self, time: Duration) {
        self.calls += 1;
        self.time += time;
        if self.calls == TRIAL_CALLS
            && self.time < TOO_SHORT * TRIAL_CALLS
            && !self.function.is_kept.load(Relaxed)
        {
            self.function.is_enabled.store(false, Relaxed);
            self.function.code.is_dropped.store(true, Relaxed);
        }
    }
}

/// The function that is at this address now.
fn function_at(address: usize) -> &'static InstrumentedFunction {
    /// By module and offset; by address alone if no file holds it.
    static ALL: Mutex<FxHashMap<Result<Address, usize>, &InstrumentedFunction>> =
        Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    let all = || ALL.lock().unwrap_or_else(PoisonError::into_inner);
    let location = modules::locate(address);
    let key = location.ok_or(address);
    if let Some(known) = all().get(&key) {
        return known;
    }
    // Without our lock: this takes the loader's, which a library's constructor holds while it runs
    // instrumented code.
    let Selection {
        is_named,
        is_skipped,
        can_be_unloaded,
    } = Selection::of(address);
    all().entry(key).or_insert_with(|| {
        let code = &*Box::leak(Box::new(Code {
            address: location,
            is_dropped: false.into(),
        }));
        let is_enabled = is_named || settings::get().launch.records_all_functions && !is_skipped;
        Box::leak(Box::new(InstrumentedFunction {
            site: Site::function(code),
            code,
            is_enabled: is_enabled.into(),
            is_kept: is_named.into(),
            can_be_unloaded,
        }))
    })
}

/// Switches a function by address. Without a change, returns whether it is recorded.
pub(super) fn set_traced(address: usize, change: Option<bool>) -> bool {
    if !settings::get().launch.records_functions() {
        return false;
    }
    let function = function_at(address);
    let Some(is_enabled) = change else {
        return function.is_enabled.load(Relaxed);
    };
    function.is_kept.store(true, Relaxed);
    function.is_enabled.store(is_enabled, Relaxed);
    true
}

#[inline(always)]
fn with_calls(job: impl FnOnce(&mut Calls, &Local)) {
    Local::with(|local| {
        if let Ok(mut calls) = Api::thread_state(local).functions.try_borrow_mut() {
            job(&mut calls, local);
        }
    });
}

interposing! {
    /// Replaces the second argument, which is the call site, by the caller's stack pointer.
    #[unsafe(naked)]
    #[unsafe(no_mangle)]
    unsafe extern "C" fn __cyg_profile_func_enter() {
        #[cfg(target_arch = "x86_64")]
        std::arch::naked_asm!("endbr64", "lea rsi, [rsp + 8]", "jmp {}", sym enter_function);
        // The hint is `bti c`.
        #[cfg(target_arch = "aarch64")]
        std::arch::naked_asm!("hint #34", "mov x1, sp", "b {}", sym enter_function);
    }
}

not_interposing! {
    #[unsafe(no_mangle)]
    extern "C" fn __cyg_profile_func_enter(function: usize, _call_site: usize) {
        enter_function(function, 0);
    }
}

extern "C" fn enter_function(function: usize, stack_pointer: usize) {
    with_calls(|calls, local| calls.enter(local, function, stack_pointer));
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize, _call_site: usize) {
    with_calls(|calls, local| calls.leave(local, function));
}
