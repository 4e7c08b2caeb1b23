//! A map of the loaded code, in a form that a signal handler can use.
//!
//! A handler may neither call the loader nor allocate. When it meets code that the map lacks, it
//! waits for a new map from the sampler's thread. A library can be unloaded at any time, in ways that no
//! wrapper sees. So the map has copies of its unwind tables, and a handler checks that the library
//! is still there before it attributes a frame to it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use pat_format::records::Address;

use super::frames::Frames;
use super::python::{self, Merger};
use super::section::Section;
use super::service;
use super::unwind::{self, ThreadUnwinder, UnwindTables};
use crate::base::modules;
use crate::loader::{self, Object, ObjectInfo};
use crate::memory::pages::{self, Priority};
use crate::memory::{HeapVec, heap_vec};
use crate::os::{futex, peek, registers::Registers};
use crate::recorder::{StackWord, forget_stacks};

/// Larger unwind tables are copied only once a sample has needed them.
const MAX_EAGER_BYTES: usize = 256 << 10;
/// Each library on a stack may need an update or two.
pub(super) const MAX_UPDATES_FOR_A_STACK: usize = 8;
pub(super) const MAX_WAIT_OF_A_PROBE: Duration = Duration::from_secs(1);
/// It is short, since the interrupted code may well hold the loader's lock.
pub(super) const MAX_WAIT_OF_A_SAMPLE: Duration = Duration::from_millis(20);
const MAX_HEADER_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 256;

/// Handlers use `try_read`, so they never wait for it.
static MAP: RwLock<Option<Map>> = RwLock::new(None);
/// How many maps there have been.
static VERSION: AtomicU32 = AtomicU32::new(0);
/// How often an update was requested, and how many of those requests have been served.
static REQUESTED: AtomicU32 = AtomicU32::new(1);
static SERVED: AtomicU32 = AtomicU32::new(0);
/// A thread has given up waiting for the update that is due.
static IS_UPDATE_STUCK: AtomicBool = AtomicBool::new(false);
/// Held while a map is made. `fork` takes it too, so that no child inherits the loader's lock from
/// the sampler's thread.
static IS_LOADER_IN_USE: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Map {
    /// Executable address ranges in ascending order, each with its index in `objects`.
    segments: Vec<(Range<usize>, usize)>,
    objects: Vec<MappedObject>,
    tables: UnwindTables,
    /// The loader's counts as the map was made.
    changes: u64,
    closes: u64,
    /// An object has been unloaded, or its tables are needed and not copied yet.
    is_outdated: AtomicBool,
}

struct MappedObject {
    description: ObjectInfo,
    /// `None` in the preloaded runtime.
    module: Option<u32>,
    /// `None` if the object cannot be unloaded.
    identity: Option<Identity>,
    sections: Option<[Section; 2]>,
    /// Its tables are large, and not copied yet.
    lacks_copy: bool,
    /// A sample has needed them since.
    is_copy_wanted: AtomicBool,
}

/// Bytes that distinguish a library from any other at the same address, each with where they lie.
#[derive(PartialEq)]
struct Identity {
    name: (usize, HeapVec<u8>),
    header: (usize, HeapVec<u8>),
}

impl Identity {
    fn of(object: &Object<'_>) -> Self {
        let kept = |bytes: &[u8]| (bytes.as_ptr().addr(), heap_vec(bytes.iter().copied()));
        let name = object.path.to_bytes_with_nul();
        Self {
            name: kept(&name[name.len().saturating_sub(MAX_NAME_BYTES)..]),
            header: kept(object.first_bytes(MAX_HEADER_BYTES)),
        }
    }

    fn still_holds(&self) -> Option<bool> {
        let expected = [&self.name, &self.header].map(|(address, bytes)| (*address, &bytes[..]));
        peek::still_holds(expected, &mut [0; MAX_NAME_BYTES + MAX_HEADER_BYTES])
    }
}

/// What is copied from an object while the loader's list is locked.
struct ScannedObject {
    entry: MappedObject,
    is_runtime: bool,
    code: HeapVec<Range<usize>>,
    new_copies: Option<[(usize, HeapVec<u8>); 2]>,
}

impl ScannedObject {
    fn of(object: &Object<'_>, can_be_unloaded: bool, old: &Map) -> Self {
        let mut scanned = Self {
            entry: MappedObject {
                description: object.describe(),
                module: None,
                identity: can_be_unloaded.then(|| Identity::of(object)),
                sections: None,
                lacks_copy: false,
                is_copy_wanted: AtomicBool::new(false),
            },
            is_runtime: object.is_preloaded_runtime(),
            code: heap_vec(object.code()),
            new_copies: None,
        };
        let Some(tables) = object.unwind_tables() else {
            return scanned;
        };
        let entry = &mut scanned.entry;
        let is_same = |other: &&MappedObject| {
            (&other.description, &other.identity) == (&entry.description, &entry.identity)
        };
        let known = old.objects.iter().find(is_same);
        let bytes = tables[0].len() + tables[1].len();
        if !can_be_unloaded {
            // SAFETY: the object stays loaded permanently.
            entry.sections = Some(tables.map(|range| unsafe { Section::in_place(range) }));
        } else if let Some(known) = known.filter(|known| !known.lacks_copy) {
            entry.sections = known.sections.clone();
        } else if bytes > MAX_EAGER_BYTES
            && !known.is_some_and(|known| known.is_copy_wanted.load(SeqCst))
        {
            entry.lacks_copy = true;
        } else if pages::room_for(Priority::Detail).is_none_or(|room| room > bytes) {
            scanned.new_copies = copies(object, tables);
        }
        scanned
    }
}

fn copies(object: &Object<'_>, tables: [Range<usize>; 2]) -> Option<[(usize, HeapVec<u8>); 2]> {
    let [index, frames] = tables.map(|range| {
        let mut copy = heap_vec([]);
        copy.try_reserve_exact(range.len()).ok()?;
        copy.extend_from_slice(object.bytes(range.clone())?);
        Some((range.start, copy))
    });
    Some([index?, frames?])
}

impl Map {
    /// A new map, which reuses the copies in `old`.
    fn rebuild(old: &Self) -> Self {
        let mut map = Self {
            closes: loader::closes(),
            ..Self::default()
        };
        let all_scanned = loader::with_all(|all| {
            map.changes = loader::changes();
            let (initial, all) = (loader::initial_count(all), all.iter().enumerate());
            heap_vec(all.map(|(index, object)| {
                ScannedObject::of(object, index >= initial && !object.is_ours(), old)
            }))
        });
        for scanned in all_scanned {
            map.add(scanned);
        }
        map.segments.sort_by_key(|(addresses, _)| addresses.start);
        map
    }

    fn add(&mut self, scanned: ScannedObject) {
        let (mut entry, index) = (scanned.entry, self.objects.len());
        entry.module = (!scanned.is_runtime).then(|| modules::number(&entry.description));
        if let Some(copies) = scanned.new_copies {
            entry.sections =
                Some(copies.map(|(start, copy)| Section::copied(start, Arc::new(copy))));
        }
        if let Some(sections) = entry.sections.clone() {
            self.tables.add(&entry.description, sections);
        }
        self.segments
            .extend(scanned.code.into_iter().map(|range| (range, index)));
        self.objects.push(entry);
    }

    fn segment_at(&self, address: usize) -> Option<&(Range<usize>, usize)> {
        let next = self
            .segments
            .partition_point(|(range, _)| range.end <= address);
        self.segments
            .get(next)
            .filter(|(range, _)| range.contains(&address))
    }

    /// The object that holds this code now. `checked` is the index of the last one that this stack
    /// walk has found to be still loaded.
    fn entry_at(&self, address: usize, checked: &mut usize) -> Option<&MappedObject> {
        let &(_, index) = self.segment_at(address)?;
        let entry = &self.objects[index];
        if index != *checked
            && let Some(identity) = &entry.identity
        {
            // If the kernel refuses to check, any `dlclose` since counts as having unloaded it.
            // So it does without a build id, since another library may then begin with the same bytes.
            let has_build_id = !entry.description.build_id.is_empty();
            let is_unchanged = self.closes == loader::closes();
            let is_there = identity.still_holds().unwrap_or(is_unchanged);
            if !is_there || !(has_build_id || is_unchanged) {
                self.is_outdated.store(true, SeqCst);
                return None;
            }
            *checked = index;
        }
        Some(entry)
    }
}

/// Turns the addresses of one stack into frames. Those of the preloaded runtime are left out.
struct Walk<'a> {
    map: &'a Map,
    frames: &'a mut Frames,
    python: Option<Merger<'a>>,
    /// Whether it has met any code but the runtime's.
    has_left_runtime: bool,
    /// See [`Map::entry_at`].
    checked: usize,
    /// The map lacks a frame's code, or its tables.
    is_cut_short: bool,
}

impl<'a> Walk<'a> {
    fn new(map: &'a Map, frames: &'a mut Frames, python: Option<Merger<'a>>) -> Self {
        Self {
            map,
            frames,
            python,
            has_left_runtime: false,
            checked: usize::MAX,
            is_cut_short: false,
        }
    }

    /// Returns false, without having added this frame, if the walk must end.
    fn add(&mut self, address: usize, stack_pointer: usize) -> bool {
        if self.is_cut_short {
            return false;
        }
        if let Some(python) = &mut self.python {
            if !python.add_inside(address, stack_pointer, self.frames) {
                return false;
            }
            if python.replaces(address) {
                self.has_left_runtime = true;
                return true;
            }
        }
        let Some(entry) = self.map.entry_at(address, &mut self.checked) else {
            self.is_cut_short = true;
            return false;
        };
        if entry.lacks_copy {
            entry.is_copy_wanted.store(true, SeqCst);
            self.map.is_outdated.store(true, SeqCst);
            self.is_cut_short = true;
        }
        let offset = address.wrapping_sub(entry.description.bias) as u64;
        self.has_left_runtime |= entry.module.is_some();
        match entry.module {
            Some(module) => self.frames.push(Address { module, offset }),
            None => true,
        }
    }
}

/// Fills `frames` with the interrupted stack; a sample in the runtime gets none. Returns false if a
/// newer map might give more. If the map `is_current`, code that it lacks is in no file.
///
/// # Safety
/// `context` must be that of the running signal handler.
pub(super) unsafe fn read_sample(
    context: &libc::ucontext_t,
    thread: &mut ThreadUnwinder,
    frames: &mut Frames,
    is_current: bool,
) -> bool {
    let Ok(map) = MAP.try_read() else {
        return false;
    };
    let Some(map) = &*map else {
        return false;
    };
    python::with_merger(|python| {
        let mut walk = Walk::new(map, frames, python);
        let visit =
            |address, stack_pointer| walk.add(address, stack_pointer) && walk.has_left_runtime;
        let segment = map.segment_at(unwind::program_counter(context));
        let own_code = segment.map_or(&(0..0), |(addresses, _)| addresses);
        // SAFETY: the caller's promise.
        unsafe {
            map.tables
                .walk_interrupted(context, thread, own_code, visit)
        };
        let has_missed = walk.is_cut_short && !walk.has_left_runtime;
        if has_missed && is_current {
            walk.frames.push(Address::GENERATED);
        }
        if let Some(python) = &mut walk.python
            && (walk.has_left_runtime || has_missed)
        {
            python.add_rest(walk.frames);
        }
        !walk.is_cut_short
    })
}

/// Fills `frames` with the stack of the calling thread, without any frames inside the one that
/// has `return_address`. Returns false if a newer map might give more.
pub(super) fn read_callers(
    registers: &Registers,
    return_address: usize,
    thread: &mut ThreadUnwinder,
    frames: &mut Frames,
    words: &mut HeapVec<StackWord>,
) -> bool {
    let Ok(map) = MAP.try_read() else {
        return false;
    };
    let Some(map) = &*map else {
        return false;
    };
    python::with_merger(|python| {
        let python = python.map(|merger| merger.for_probe(super::signal::restorer()));
        let (mut walk, mut has_found_call) = (Walk::new(map, frames, python), false);
        map.tables
            .walk_callers(registers, thread, words, |address, stack_pointer| {
                if address + 1 == return_address && !has_found_call {
                    has_found_call = true;
                    walk.frames.clear();
                }
                walk.add(address, stack_pointer)
            });
        if let Some(python) = &mut walk.python
            && python.has_reached_python()
        {
            python.add_rest(walk.frames);
        }
        !walk.is_cut_short
    })
}

pub(super) fn version() -> u32 {
    VERSION.load(SeqCst)
}

fn is_update_due() -> bool {
    REQUESTED.load(SeqCst) != SERVED.load(SeqCst)
}

/// Waits until the map has all that is loaded now, and returns whether it has. The caller may hold a
/// lock that the sampler's thread needs. So it gives up after the `timeout`, and then nobody waits
/// for that update again. Safe in a signal handler.
pub(super) fn wait_for_update(timeout: Duration) -> bool {
    let ticket = REQUESTED.fetch_add(1, SeqCst).wrapping_add(1);
    let is_served = |served: u32| served.wrapping_sub(ticket).cast_signed() >= 0;
    if !service::wake() || IS_UPDATE_STUCK.load(SeqCst) {
        return false;
    }
    let is_done = futex::wait_until(&SERVED, timeout, is_served);
    IS_UPDATE_STUCK.fetch_or(!is_done, SeqCst);
    is_done
}

pub(super) fn update_if_due() {
    if !is_update_due() {
        return;
    }
    lock_loader();
    let ticket = REQUESTED.load(SeqCst);
    let new = match &*MAP.read().unwrap_or_else(PoisonError::into_inner) {
        Some(old) if old.changes == loader::changes() && !old.is_outdated.load(SeqCst) => None,
        Some(old) => Some(Map::rebuild(old)),
        None => Some(Map::rebuild(&Map::default())),
    };
    if let Some(new) = new {
        let old = MAP
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .replace(new);
        drop(old);
        VERSION.fetch_add(1, SeqCst);
        forget_stacks();
        python::note_if_loaded_late();
    }
    IS_UPDATE_STUCK.store(false, SeqCst);
    SERVED.store(ticket, SeqCst);
    futex::wake(&SERVED);
    unlock_loader();
}

/// It waits for a second at most, since a thread that forks may hold a lock that the sampler's
/// thread is waiting for.
pub(super) extern "C" fn lock_loader() {
    let start = Instant::now();
    while IS_LOADER_IN_USE.swap(true, SeqCst) && start.elapsed() < Duration::from_secs(1) {
        futex::sleep(Duration::from_micros(50));
    }
}

pub(super) extern "C" fn unlock_loader() {
    IS_LOADER_IN_USE.store(false, SeqCst);
}

interposing! {
    /// `None` for the runtime's code, and for code that the map lacks.
    pub(super) fn locate(address: usize) -> Option<Address> {
        let map = MAP.try_read().ok()?;
        let map = map.as_ref()?;
        let entry = &map.objects[map.segment_at(address)?.1];
        Some(Address {
            module: entry.module?,
            offset: address.wrapping_sub(entry.description.bias) as u64,
        })
    }

    /// Waits until no map is being made, or about to be.
    pub(super) fn wait_for_loader_lock() {
        let start = Instant::now();
        while is_update_due() && service::wake() && start.elapsed().as_secs() < 1 {
            futex::sleep(Duration::from_micros(50));
        }
        lock_loader();
        unlock_loader();
    }
}
