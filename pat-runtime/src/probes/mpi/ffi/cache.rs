//! Caches, for each thread, the queries about communicators and windows that are slow. Only ranks
//! that were sent to are looked up, so memory grows with a rank's partners and not with the job.

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::argument::Handle;
use crate::os::KeepErrno;

/// A cache that has missed more frees than this is emptied.
const KEPT_FREES: usize = 64;

/// How many handles have been freed.
static FREES: AtomicUsize = AtomicUsize::new(0);
/// The latest of them, each at its number modulo the length.
static FREED: Mutex<[Handle; KEPT_FREES]> = Mutex::new([Handle(0); KEPT_FREES]);

struct Cache {
    /// How many of the frees it has taken into account.
    frees: usize,
    by_handle: FxHashMap<Handle, Answers>,
}

#[derive(Default)]
struct Answers {
    world_ranks: FxHashMap<c_int, Option<u32>>,
    neighbours: Option<Rc<[c_int]>>,
}

impl Cache {
    const EMPTY: Self = Self {
        frees: 0,
        by_handle: FxHashMap::with_hasher(FxBuildHasher),
    };

    #[cold]
    fn forget_freed(&mut self) {
        let freed = FREED.lock().unwrap_or_else(PoisonError::into_inner);
        let missed = self.frees..FREES.load(Ordering::Acquire);
        self.frees = missed.end;
        if missed.len() > KEPT_FREES {
            return self.by_handle.clear();
        }
        for number in missed {
            self.by_handle.remove(&freed[number % KEPT_FREES]);
        }
    }
}

thread_local! {
    static CACHE: ManuallyDrop<RefCell<Cache>> = const { ManuallyDrop::new(RefCell::new(Cache::EMPTY)) };
}

/// Frees the calling thread's cache.
pub(crate) fn end_thread() {
    CACHE.with(|cache| {
        if let Ok(mut cache) = cache.try_borrow_mut() {
            *cache = Cache::EMPTY;
        }
    });
}

/// Call it before a communicator or window is freed, since another may get its handle.
pub(crate) fn forget_ranks_of(handle: Option<Handle>) {
    // A forked child may have inherited the lock.
    if let Some(handle) = handle
        && crate::run::session().is_some()
    {
        let mut freed = FREED.lock().unwrap_or_else(PoisonError::into_inner);
        freed[FREES.fetch_add(1, Ordering::Release) % KEPT_FREES] = handle;
    }
}

/// Call it before any number of communicators are freed.
pub(crate) fn forget_all_ranks() {
    FREES.fetch_add(KEPT_FREES + 1, Ordering::Release);
}

/// The world rank of a rank of this communicator or window.
pub(super) fn world_rank(
    handle: Handle,
    rank: c_int,
    query: impl Fn() -> Option<u32>,
) -> Option<u32> {
    with_answers(handle, |answers| {
        let entry = answers.world_ranks.entry(rank);
        *entry.or_insert_with(|| keeping_errno(&query))
    })
}

pub(super) fn neighbours(comm: Handle, query: impl Fn() -> Rc<[c_int]>) -> Rc<[c_int]> {
    with_answers(comm, |answers| {
        let known = &mut answers.neighbours;
        known.get_or_insert_with(|| keeping_errno(&query)).clone()
    })
}

fn keeping_errno<R>(query: impl Fn() -> R) -> R {
    let _errno = KeepErrno::new();
    query()
}

fn with_answers<R>(handle: Handle, job: impl FnOnce(&mut Answers) -> R) -> R {
    CACHE.with(|cache| {
        let Ok(mut cache) = cache.try_borrow_mut() else {
            return job(&mut Answers::default());
        };
        if cache.frees != FREES.load(Ordering::Acquire) {
            cache.forget_freed();
        }
        job(cache.by_handle.entry(handle).or_default())
    })
}
