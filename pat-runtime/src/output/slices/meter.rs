//! Reads what the threads have recorded since the last slice, while they run on.

use pat_counters::MAX_WORDS;
use pat_format::Buffer;
use pat_format::records::NodeKind;
use pat_format::slices::{CALL_BUCKETS, Place, TimeUse};

use super::places::{Dice, Places};
use super::slice::{LiveSlice, MemoryRange, Sums};
use crate::base::Hooks;
use crate::base::memory_limits::Sizes;
use crate::memory::MappedBuffer;
use crate::output::OutputHooks;
use crate::recorder::tree::{Node, Running, Tree};
use crate::run::Session;
use crate::sampler::{self, ThreadSampler};

pub(in crate::output) struct Meter {
    /// What the slices so far add up to, with the trees' times in ticks.
    sums: Option<Sums>,
    counts: [u64; MAX_WORDS],
    /// The ticks of the main thread's nodes.
    nodes: Ledger,
    /// The ticks that its samples stand for, by frame.
    frames: Ledger,
    /// The readings since the last slice.
    memory: Option<MemoryRange>,
}

impl Meter {
    pub(in crate::output) const fn new() -> Self {
        Self {
            sums: None,
            counts: [0; MAX_WORDS],
            nodes: Ledger::new(),
            frames: Ledger::new(),
            memory: None,
        }
    }

    pub(in crate::output) fn add_sizes(&mut self, sizes: Sizes) {
        let reading = MemoryRange {
            low: sizes.resident,
            high: sizes.resident,
            low_data: sizes.data,
        };
        self.memory = MemoryRange::spanning(self.memory, Some(reading));
    }

    /// Sets all figures of a new slice. `runnable` is the main thread's wait for a CPU so far.
    pub(in crate::output) fn read(
        &mut self,
        session: &Session,
        runnable: Option<u64>,
        may_open_files: bool,
        slice: &mut LiveSlice,
        dice: &mut Dice,
    ) {
        let registry = &session.registry;
        let ticks_per_nano = registry.ticks_per_nano();
        slice.sums = Sums {
            cpu: session.usage.process_cpu_nanos().unwrap_or(0),
            runnable: runnable.unwrap_or(0),
            file_bytes: Hooks::file_bytes(),
            ..Sums::default()
        };
        slice.counts.fill(0);
        slice.lacks_counts = false;
        slice.memory = self.memory.take();
        for tree in registry.trees() {
            if !tree.is_selected && tree.number != 0 {
                continue;
            }
            let now = registry.clock.now();
            // Some counters are read from files.
            let running = if may_open_files {
                tree.running(&registry.switches, now)
            } else {
                tree.running_without_counts(&registry.switches, now)
            };
            slice.lacks_counts |= !tree.counters.are_complete();
            if tree.number == 0 {
                self.note_samples(tree, ticks_per_nano);
            }
            for node in tree.nodes.iter() {
                let running = running
                    .as_ref()
                    .filter(|open| open.node.number == node.number);
                self.add_node(slice, tree, node, running);
            }
        }

        // Threads run on while they are read, so a total may be below its last reading for a moment.
        let earlier = self.sums.get_or_insert_default().figures();
        let totals = slice.sums.figures().chain(&mut *slice.counts);
        for (total, earlier) in totals.zip(earlier.chain(&mut self.counts)) {
            *total = total.saturating_sub(*earlier);
            *earlier += *total;
        }
        for ticks in slice.sums.times.iter_mut().chain([&mut slice.sums.counted]) {
            *ticks = (*ticks as f64 / ticks_per_nano) as u64;
        }
        let times = self
            .nodes
            .news(Place::node)
            .chain(self.frames.news(Place::frame));
        slice.places = Places::draw(times, dice);
    }

    /// Gives each frame the time of its new samples, and takes that from its node.
    fn note_samples(&mut self, tree: &Tree, ticks_per_nano: f64) {
        let (Some(sampler), Some(thread)) = (sampler::get(), ThreadSampler::of(tree)) else {
            return;
        };
        if sampler.description.event.is_some() {
            return;
        }
        let period = (sampler.description.period as f64 * ticks_per_nano) as u64;
        for (number, frame) in (0..).zip(thread.frames_unchecked()) {
            if frame.address.is_some() {
                let ticks = self.frames.update(number, frame.samples, period);
                self.nodes.count_as_known(frame.node, ticks);
            }
        }
    }

    fn add_node(
        &mut self,
        slice: &mut LiveSlice,
        tree: &Tree,
        node: &Node,
        running: Option<&Running>,
    ) {
        let sums = &mut slice.sums;
        let ticks = node.ticks.get().max(running.map_or(0, |open| open.ticks));
        if tree.number == 0 {
            self.nodes.update(node.number, ticks, 1);
            sums.times[time_use(node) as usize] += ticks;
            if means_progress(node) {
                sums.calls[node.number as usize % CALL_BUCKETS] += node.calls.get();
            }
        } else if node.parent.is_none() {
            // As in the tables, another thread counts only inside regions.
            return;
        }
        for sent in node.sent.get().into_iter().flatten().flatten() {
            sums.messages = sums.messages.wrapping_add(sent.messages.get());
            sums.message_bytes = sums.message_bytes.wrapping_add(sent.bytes.get());
        }
        if !node.counts.is_empty() {
            sums.counted += ticks;
        }
        for (word, (sum, count)) in slice.counts.iter_mut().zip(node.counts).enumerate() {
            let count = count.get().max(running.map_or(0, |open| open.counts[word]));
            *sum = sum.saturating_add(count);
        }
    }
}

fn time_use(node: &Node) -> TimeUse {
    match node.site.kind() {
        NodeKind::MPI => match node.site.name() {
            "MPI_Init" | "MPI_Init_thread" | "MPI_Finalize" => TimeUse::MpiStartAndEnd,
            name if name.starts_with("MPI_File_") => TimeUse::Io,
            _ => TimeUse::Mpi,
        },
        NodeKind::IO => TimeUse::Io,
        NodeKind::OMP_WAIT => TimeUse::ThreadWait,
        NodeKind::OMP_OVERHEAD
        | NodeKind::OMP_CALL
        | NodeKind::OVERFLOW
        | NodeKind::UNRECORDED
        | NodeKind::FLUSH => TimeUse::Other,
        _ => TimeUse::User,
    }
}

/// Regions and MPI calls do, but not the calls that a rank repeats while it waits.
fn means_progress(node: &Node) -> bool {
    const POLLS: [&str; 6] = [
        "MPI_Test",
        "MPI_Iprobe",
        "MPI_Improbe",
        "MPI_Request_get_status",
        "MPI_Win_test",
        "MPI_Parrived",
    ];
    match node.site.kind() {
        NodeKind::USER | NodeKind::OMP_WORK => true,
        NodeKind::MPI => {
            let is_poll = POLLS.iter().any(|poll| node.site.name().starts_with(poll));
            time_use(node) == TimeUse::Mpi && !is_poll
        }
        _ => false,
    }
}

/// For each of some growing figures: how much of it the slices know, and the ticks that were new at
/// its last update. If memory runs out, the later figures have no entry.
struct Ledger(MappedBuffer);

impl Ledger {
    const fn new() -> Self {
        Self(MappedBuffer::new())
    }

    fn entry(&mut self, number: u32) -> Option<&mut [[u8; 8]]> {
        let first = 2 * number as usize;
        for _ in self.0.bytes().len() / 8..first + 2 {
            self.0.append(&[0; 8]);
        }
        self.0.bytes().as_chunks_mut().0.get_mut(first..first + 2)
    }

    /// Returns the new ticks. The figure counts in units of `unit_ticks`.
    fn update(&mut self, number: u32, figure: u64, unit_ticks: u64) -> u64 {
        let Some([known, new]) = self.entry(number) else {
            return 0;
        };
        let before = u64::from_ne_bytes(*known);
        let ticks = figure.saturating_sub(before).saturating_mul(unit_ticks);
        (*known, *new) = (before.max(figure).to_ne_bytes(), ticks.to_ne_bytes());
        ticks
    }

    /// What is more than the figure has yet comes out of its later growth.
    fn count_as_known(&mut self, number: u32, amount: u64) {
        if let Some([known, _]) = self.entry(number) {
            *known = u64::from_ne_bytes(*known)
                .saturating_add(amount)
                .to_ne_bytes();
        }
    }

    fn news(&mut self, place: fn(u32) -> Place) -> impl Iterator<Item = (Place, u64)> + Clone {
        let entries = self.0.bytes().as_chunks::<8>().0.chunks_exact(2);
        (0..)
            .zip(entries)
            .map(move |(number, entry)| (place(number), u64::from_ne_bytes(entry[1])))
    }
}
