//! The runtime's own threads.
//!
//! They are not `std`'s threads, which call `malloc` and so make it reserve 64 MB for each. They
//! can be stopped and started again, for the calls that need a single-threaded process.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use super::own_usage::OwnUsage;
use crate::loader::{self, Symbol};
use crate::memory::pages::{self, Priority};
use crate::memory::stack;
use crate::os::signals::BlockedSignals;
use crate::os::{self, futex, sanitizers};

const STOPPED: u32 = 0;
const RUNNING: u32 = 1;
const STOPPING: u32 = 2;

/// A thread that is stuck on a file system must not hold up the program for longer.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The C library gives each thread all static thread-local storage, and touches every page of it.
const MAX_STACK_BYTES: usize = 16 << 20;

/// How many of these threads run their bodies, plus [`ONE_CHANGE`] for each start and each end.
static LIVING: AtomicU32 = AtomicU32::new(0);
const ONE_CHANGE: u32 = 1 << 8;

interposing! {
    /// Whether the process has only the caller and the runtime's threads. `all` is the C library's
    /// count, which has each thread from before its start until after its end.
    #[inline(always)]
    pub(crate) fn is_only_thread_of_the_program(all: &AtomicU32) -> bool {
        let ours = LIVING.load(SeqCst);
        all.load(SeqCst) == ours % ONE_CHANGE + 1
            && LIVING.load(SeqCst) == ours
            && !super::fork::is_child()
    }
}

pub(crate) struct HelperThread {
    name: &'static CStr,
    /// It must return once [`HelperThread::wait`] returns false.
    body: fn(),
    state: AtomicU32,
    /// 1 from a `wake` until the thread's `wait` returns.
    is_woken: AtomicU32,
    /// The kernel's id of the latest thread.
    id: AtomicI32,
    has_had_a_stack: AtomicBool,
    usage: OwnUsage,
}

impl HelperThread {
    pub(crate) const fn new(name: &'static CStr, body: fn()) -> Self {
        Self {
            name,
            body,
            state: AtomicU32::new(STOPPED),
            is_woken: AtomicU32::new(0),
            id: AtomicI32::new(0),
            has_had_a_stack: AtomicBool::new(false),
            usage: OwnUsage::new(),
        }
    }

    /// Starts the thread, unless it is running. The error is a message for the user.
    pub(crate) fn start(&'static self) -> Result<(), &'static str> {
        let claim = self
            .state
            .compare_exchange(STOPPED, RUNNING, SeqCst, SeqCst);
        if claim.is_err() {
            return Ok(());
        }
        self.is_woken.store(1, SeqCst);
        let result = self.spawn();
        if result.is_err() {
            self.set_stopped();
        }
        result
    }

    fn spawn(&'static self) -> Result<(), &'static str> {
        type Routine = extern "C" fn(*mut c_void) -> *mut c_void;
        type Create = unsafe extern "C" fn(
            *mut libc::pthread_t,
            *const libc::pthread_attr_t,
            Routine,
            *mut c_void,
        ) -> c_int;
        let stack_bytes = stack::MIN_BYTES + super::thread_stack::reserved_bytes();
        if stack_bytes > MAX_STACK_BYTES {
            return Err("it would need a copy of the program's large thread-local storage");
        }
        // It is counted once, since the C library reuses the stack after a restart.
        if !self.has_had_a_stack.load(SeqCst) {
            if pages::room_for(Priority::Sums).is_some_and(|room| room < stack_bytes) {
                return Err("pat takes at most a tenth of `ulimit -v`; raise that");
            }
            pages::count_as_used(stack_bytes);
            self.has_had_a_stack.store(true, SeqCst);
        }
        // The thread inherits the mask, so no signal of the program's is ever delivered to it.
        let _blocked = BlockedSignals::new();
        // SAFETY: this is the type of `pthread_create`, and `self` is static.
        let error = unsafe {
            // A sanitizer in front of the runtime must know of every thread.
            let create = match loader::first_symbol(c"pthread_create") {
                Some(symbol) => mem::transmute::<Symbol, Create>(symbol),
                None => libc::pthread_create,
            };
            let (mut attributes, mut thread) = mem::zeroed();
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
            libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
            let this = ptr::from_ref(self).cast_mut().cast();
            create(&mut thread, &attributes, Self::run, this)
        };
        match error {
            0 => Ok(()),
            libc::EAGAIN => Err("the process may have no more; raise `ulimit -u`"),
            _ => Err("the kernel refuses it, as it does after `unshare(CLONE_NEWPID)`"),
        }
    }

    extern "C" fn run(this: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passed it.
        let this = unsafe { &*this.cast::<Self>() };
        let id = os::thread_id();
        this.id.store(id, SeqCst);
        let _ = rustix::thread::set_name(this.name);
        LIVING.fetch_add(ONE_CHANGE + 1, SeqCst);
        this.usage
            .count_during(id, || sanitizers::ignoring_reads(this.body));
        LIVING.fetch_add(ONE_CHANGE - 1, SeqCst);
        this.set_stopped();
        ptr::null_mut()
    }

    fn set_stopped(&self) {
        self.state.store(STOPPED, SeqCst);
        futex::wake(&self.state);
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state.load(SeqCst) == RUNNING
    }

    /// Ends the thread's current [`wait`](Self::wait), or its next one. Safe in a signal handler.
    pub(crate) fn wake(&self) {
        if self.is_woken.swap(1, SeqCst) == 0 {
            futex::wake(&self.is_woken);
        }
    }

    /// For the thread itself: sleeps until a `wake` or the timeout. Returns false if it is to stop.
    pub(crate) fn wait(&self, timeout: Duration) -> bool {
        self.usage.update();
        futex::wait_until(&self.is_woken, timeout, |is_woken| {
            is_woken == 1 || !self.is_running()
        });
        self.is_woken.store(0, SeqCst);
        self.is_running()
    }

    /// Stops the thread, and returns whether it has ended. A thread that is stuck keeps running.
    ///
    /// It waits until the kernel has removed the thread. So the process can be single-threaded
    /// afterwards, and this thread is never the last one, which would run the program's exit
    /// handlers.
    pub(crate) fn stop(&self) -> bool {
        let change = |from, to| self.state.compare_exchange(from, to, SeqCst, SeqCst);
        if change(RUNNING, STOPPING) == Err(STOPPED) {
            return true;
        }
        self.wake();
        futex::wait_until(&self.state, TIMEOUT, |state| state != STOPPING);
        if change(STOPPING, RUNNING) != Err(STOPPED) {
            return false;
        }
        let (id, start) = (self.id.load(SeqCst), Instant::now());
        // SAFETY: signal 0 only asks whether the thread is there.
        let is_there = || unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, 0) } == 0;
        while is_there() && start.elapsed() < TIMEOUT {
            futex::sleep(Duration::from_micros(20));
        }
        // The kernel frees the id just before it removes the thread, under a lock that this call
        // takes too.
        let _ = rustix::process::getpriority_pgrp(None);
        true
    }
}
