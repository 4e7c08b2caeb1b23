//! A thread with descriptors of its own, on which the flusher opens its files.
//!
//! A program with one thread may count on getting the lowest free descriptor, or `dup2` onto any.
//! A file that was opened beside it would take that number, or be swapped for the program's.
//! The flusher itself keeps the program's descriptors, for the counters and standard error.

use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::this_thread;

type Work<'a> = &'a mut (dyn FnMut() + Send);

enum Desk {
    Vacant,
    Idle,
    Handed(Work<'static>),
    Busy,
    Closed,
}

static DESK: Mutex<Desk> = Mutex::new(Desk::Vacant);
static CHANGED: Condvar = Condvar::new();
static CLIENT: AtomicUsize = AtomicUsize::new(0);
static SERVER: AtomicUsize = AtomicUsize::new(0);

fn desk_once(is_ready: impl Fn(&Desk) -> bool) -> MutexGuard<'static, Desk> {
    let desk = DESK.lock().unwrap_or_else(PoisonError::into_inner);
    let desk = CHANGED.wait_while(desk, |it| !is_ready(it));
    desk.unwrap_or_else(PoisonError::into_inner)
}

/// Makes the calling thread the one aside, until [`dismiss`]. It returns at once if the kernel
/// refuses, and then files are opened in place. Either way the thread must end afterwards.
pub(crate) fn serve(when_settled: impl FnOnce()) {
    SERVER.store(this_thread(), SeqCst);
    let is_apart = leave_the_programs_descriptors();
    if is_apart {
        // What the C library prints must not land in a file that took the number of standard error.
        (0..3).for_each(|_| std::mem::forget(File::open("/dev/null")));
        let mut desk = desk_once(|_| true);
        if matches!(*desk, Desk::Vacant) {
            *desk = Desk::Idle;
        }
    }
    when_settled();
    if is_apart {
        work_until_dismissed();
    }
    SERVER.store(0, SeqCst);
}

fn work_until_dismissed() {
    loop {
        let mut desk = desk_once(|it| !matches!(it, Desk::Idle));
        let Desk::Handed(work) = std::mem::replace(&mut *desk, Desk::Busy) else {
            return;
        };
        drop(desk);
        work();
        *desk_once(|_| true) = Desk::Idle;
        CHANGED.notify_one();
    }
}

/// From now on, [`run`] on this thread goes aside.
pub(crate) fn engage() {
    CLIENT.store(this_thread(), SeqCst);
}

/// Ends the thread aside. No work may be under way.
pub(crate) fn dismiss() {
    CLIENT.store(0, SeqCst);
    *desk_once(|_| true) = Desk::Closed;
    CHANGED.notify_one();
}

interposing! {
    /// Whether this thread's descriptors are not the program's.
    pub(crate) fn is_here() -> bool {
        SERVER.load(SeqCst) == this_thread()
    }
}

/// Runs `work`, which must close what it opens, and waits for it. It does not allocate.
pub(crate) fn run<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let (mut work, mut result) = (Some(work), None);
    hand_over(&mut || result = work.take().map(|it| it()));
    result.expect("the work was done once")
}

fn hand_over(work: Work<'_>) {
    let is_client = CLIENT.load(SeqCst) == this_thread();
    let desk = is_client.then(|| desk_once(|_| true));
    let Some(mut desk) = desk.filter(|it| matches!(**it, Desk::Idle)) else {
        return work();
    };
    // SAFETY: the borrow lasts until the desk is idle again, when the server has let go of it.
    *desk = Desk::Handed(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
    drop(desk);
    CHANGED.notify_one();
    drop(desk_once(|it| matches!(it, Desk::Idle)));
}

/// Keeps no copy of them either, since a pipe ends only when its last copy is closed.
fn leave_the_programs_descriptors() -> bool {
    // SAFETY: it closes descriptors only in the new table, which nothing uses.
    if unsafe { libc::syscall(libc::SYS_close_range, 0, !0_u32, libc::CLOSE_RANGE_UNSHARE) } == 0 {
        return true;
    }
    // Linux before 5.9 has only this way, which containers often forbid.
    // SAFETY: it has no preconditions.
    if unsafe { libc::unshare(libc::CLONE_FILES) } != 0 {
        return false;
    }
    let copies = std::fs::read_dir("/proc/thread-self/fd").map(|entries| {
        let names = entries.flatten().map(|it| it.file_name());
        Vec::<i32>::from_iter(names.filter_map(|it| it.to_str()?.parse().ok()))
    });
    for &copy in copies.iter().flatten() {
        // SAFETY: the table is this thread's own now, and nothing uses it.
        unsafe { libc::syscall(libc::SYS_close, copy) };
    }
    copies.is_ok()
}
