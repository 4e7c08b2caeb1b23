//! The code that is loaded, in a form that a signal handler can use.
//!
//! A handler may neither ask the loader nor allocate. When it meets code that the map lacks, it
//! wakes a thread that makes a new map.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Once, OnceLock, PoisonError, RwLock};
use std::thread::{self, Thread};

use pat_format::records::Address;

use super::unwind::{Cache, Tables};
use crate::os::loader::{self, Object};
use crate::os::{self, signals::BlockedSignals};
use crate::recorder::Local;
use crate::run::modules;

/// Handlers only try the lock.
static MAP: RwLock<Option<Map>> = RwLock::new(None);
static UNLOADS_BEGUN: AtomicU64 = AtomicU64::new(0);
static UNLOADS_ENDED: AtomicU64 = AtomicU64::new(0);
static WATCHER: OnceLock<Thread> = OnceLock::new();
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
/// Held by the watcher while it asks the loader, and by `fork`, whose child would inherit the
/// loader's lock held.
static IS_LOADER_IN_USE: AtomicBool = AtomicBool::new(false);

struct Map {
    /// By address.
    segments: Vec<Segment>,
    tables: Tables,
    /// The map holds for as long as no further unload has begun.
    unloads: u64,
    changes: u64,
}

struct Segment {
    addresses: Range<usize>,
    bias: usize,
    /// `None` in the preloaded runtime.
    module: Option<u32>,
}

impl Map {
    fn new(unloads: u64, changes: u64) -> Self {
        let (mut segments, mut tables) = (Vec::new(), Tables::default());
        for object in Object::all() {
            let is_runtime =
                cfg!(feature = "preload") && object.is_ours() && !object.path.is_empty();
            let (bias, module) = (object.bias, (!is_runtime).then(|| modules::number(&object)));
            segments.extend(object.code().map(|addresses| Segment {
                addresses,
                bias,
                module,
            }));
            tables.add(&object);
        }
        segments.sort_by_key(|segment| segment.addresses.start);
        Self {
            segments,
            tables,
            unloads,
            changes,
        }
    }

    fn segment(&self, address: usize) -> Option<&Segment> {
        let place = self
            .segments
            .partition_point(|it| it.addresses.end <= address);
        self.segments
            .get(place)
            .filter(|it| it.addresses.contains(&address))
    }
}

/// Fills `frames` with the interrupted stack, innermost first, and returns their number. It is 0 in
/// the runtime and in code that is not known.
///
/// # Safety
/// `context` must be that of the running signal handler, and `stack` that of its thread.
pub(super) unsafe fn read_stack(
    context: &libc::ucontext_t,
    stack: &Range<usize>,
    cache: &mut Cache,
    frames: &mut [Address],
) -> usize {
    let map = MAP.try_read().ok();
    let map = map.as_deref().and_then(Option::as_ref);
    let Some(map) = map.filter(|map| map.unloads == UNLOADS_BEGUN.load(SeqCst)) else {
        wake_watcher();
        return 0;
    };
    let mut count = 0;
    let visit = |address| {
        let Some(segment) = map.segment(address) else {
            wake_watcher();
            return false;
        };
        let Some(module) = segment.module else {
            return count > 0;
        };
        let offset = address.wrapping_sub(segment.bias) as u64;
        frames[count] = Address { module, offset };
        count += 1;
        count < frames.len()
    };
    // SAFETY: `unloading` waits for the lock that is held here; the rest is the caller's promise.
    unsafe { map.tables.walk(context, stack, cache, visit) };
    count
}

/// Runs a call that may unmap code.
#[cfg_attr(target_feature = "crt-static", expect(dead_code))]
pub(super) fn unloading<R>(unload: impl FnOnce() -> R) -> R {
    UNLOADS_BEGUN.fetch_add(1, SeqCst);
    drop(MAP.write());
    let result = unload();
    UNLOADS_ENDED.fetch_add(1, SeqCst);
    wake_watcher();
    result
}

pub(super) fn start_watching() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        os::run_around_forks(take_loader, release_loader);
        // The thread inherits the mask, so no signal of the program's is ever delivered to it.
        let _blocked = BlockedSignals::new();
        match thread::Builder::new()
            .name("pat-modules".into())
            .spawn(watch)
        {
            Ok(handle) => _ = WATCHER.set(handle.thread().clone()),
            Err(_) => update(),
        }
    });
}

pub(super) fn stop_watching() {
    IS_STOPPED.store(true, SeqCst);
    wake_watcher();
}

fn wake_watcher() {
    WATCHER.get().inspect(|thread| thread.unpark());
}

fn watch() {
    Local::with(Local::switch_off);
    while !IS_STOPPED.load(SeqCst) {
        update();
        thread::park();
    }
}

fn update() {
    let unloads = UNLOADS_ENDED.load(SeqCst);
    // If one is under way, its end brings the next update.
    if unloads != UNLOADS_BEGUN.load(SeqCst) {
        return;
    }
    let old = MAP
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .as_ref()
        .map(|it| it.changes);
    take_loader();
    let changes = loader::changes();
    let new = (old != Some(changes)).then(|| Map::new(unloads, changes));
    release_loader();
    let mut map = MAP.write().unwrap_or_else(PoisonError::into_inner);
    let replaced = new.and_then(|new| map.replace(new));
    map.iter_mut().for_each(|map| map.unloads = unloads);
    drop((map, replaced));
}

extern "C" fn take_loader() {
    while IS_LOADER_IN_USE.swap(true, SeqCst) {
        thread::sleep(std::time::Duration::from_micros(50));
    }
}

extern "C" fn release_loader() {
    IS_LOADER_IN_USE.store(false, SeqCst);
}
