//! One thread's figures, by the nodes of its call tree.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pat_format::records::{CallSize, Messages, OwnCost, Traffic, Work};
use pat_format::workers::{Inherited, WorkerTime};
use pat_parallel::codec::shared;
use serde::{Deserialize, Serialize};

use super::estimates::Estimate;
use super::own_costs::Correction;
use super::workers::move_inherited_figures;
use super::{Group, NodeSums, SampledTree, Shape};
use crate::ids::{NodeId, PathId, ThreadId};
use crate::packed::{Packed, Packer};

/// The numbers of a node: ticks, calls, and how many entries of messages it and earlier nodes have.
const NODE_WORDS: usize = 3;
/// The numbers in an entry of messages: traffic and size bin, count, and bytes.
const MESSAGE_WORDS: usize = 3;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct NodeSamples {
    samples: u64,
    /// The estimated ticks of a sampled function. They are taken from its region or the root, whose
    /// figure here is negative.
    moved_ticks: f64,
    /// The region that counts those ticks as its own too, when it is shown without its callees.
    region: Option<NodeId>,
    /// In a region: the sum of those ticks.
    ticks_of_callees: f64,
}

/// Its nodes have the numbers that they have in the file. After those come the nodes that the
/// report adds: the waits in collectives, and then the sampled lines.
#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub number: ThreadId,
    #[serde(with = "shared")]
    pub shape: Arc<Shape>,
    /// Each node's numbers; then each node's counter words; then the messages, by node.
    packed: Packed,
    /// How many nodes are in `packed`. Waits and sampled lines are not.
    node_count: u32,
    /// How many it has with those.
    all_nodes: u32,
    /// The counter words of each node; 0 if the thread has no counters.
    words: u32,
    /// Each wait's ticks and counter words. In `packed` they still count for its collective.
    waits: Box<[u64]>,
    total_ticks: f64,
    #[serde(skip)]
    pub(super) total: OnceLock<NodeSums>,
    extras: Option<Box<Extras>>,
}

/// The lists that most threads lack, boxed to keep a [`Thread`] small. Any of them may be empty.
#[derive(Default, Serialize, Deserialize)]
struct Extras {
    /// By node, the sampled lines included.
    samples: Vec<NodeSamples>,
    /// By node.
    resumptions: Vec<u64>,
    work: Vec<Work>,
    call_sizes: Vec<CallSize>,
    inherited: Vec<Inherited>,
    worker_times: Vec<WorkerTime>,
    /// Sorted by node.
    own_costs: Vec<OwnCost>,
    #[serde(skip)]
    correction: OnceLock<Correction>,
}

impl Thread {
    /// Packs the figures of a thread that was read. While loading, `shape` is a placeholder until
    /// the run's call paths are known.
    pub fn new(
        number: ThreadId,
        mut read: pat_format::Thread,
        shape: Arc<Shape>,
        packer: &mut Packer,
    ) -> Self {
        move_inherited_figures(&mut read);
        let figures = &read.figures;
        read.messages.sort_by_key(|sent| sent.node);
        let mut values = Vec::with_capacity(
            NODE_WORDS * figures.len() + read.counts.len() + MESSAGE_WORDS * read.messages.len(),
        );
        let mut entries = 0;
        for (number, node) in (0..).zip(figures) {
            let messages = read.messages[entries..].iter();
            entries += messages.take_while(|sent| sent.node == number).count();
            values.extend_from_slice(&[node.ticks, node.calls, entries as u64]);
        }
        values.extend(&read.counts);
        values.extend(read.messages.iter().flat_map(|sent| {
            let kind = u16::from_le_bytes([sent.size_bin, sent.traffic.0]);
            [kind.into(), sent.messages, sent.bytes]
        }));

        let mut resumptions = Vec::new();
        if figures.iter().any(|node| node.resumptions > 0) {
            resumptions.extend(figures.iter().map(|node| node.resumptions));
        }
        let mut extras = None;
        let has_work = !read.work.is_empty() || !read.call_sizes.is_empty();
        let has_workers_records = !read.inherited.is_empty() || !read.worker_times.is_empty();
        read.own_costs.sort_by_key(|cost| cost.node);
        if !resumptions.is_empty() || has_work || has_workers_records || !read.own_costs.is_empty()
        {
            extras = Some(Box::new(Extras {
                samples: Vec::new(),
                resumptions,
                work: read.work,
                call_sizes: read.call_sizes,
                inherited: read.inherited,
                worker_times: read.worker_times,
                own_costs: read.own_costs,
                correction: OnceLock::new(),
            }));
        }
        let counted = figures.iter().skip(first_counted_node(number));
        Self {
            number,
            shape,
            packed: packer.pack(&values),
            node_count: figures.len() as u32,
            all_nodes: figures.len() as u32,
            words: (read.counts.len() / figures.len()) as u32,
            waits: Box::default(),
            total_ticks: counted.map(|node| node.ticks as f64).sum(),
            total: OnceLock::new(),
            extras,
        }
    }

    #[inline]
    fn extra<T>(&self, list: impl Fn(&Extras) -> &Vec<T>) -> &[T] {
        self.extras.as_ref().map_or(&[], |extras| list(extras))
    }

    pub fn work(&self) -> &[Work] {
        self.extra(|extras| &extras.work)
    }

    pub fn call_sizes(&self) -> &[CallSize] {
        self.extra(|extras| &extras.call_sizes)
    }

    pub fn inherited(&self) -> &[Inherited] {
        self.extra(|extras| &extras.inherited)
    }

    #[inline]
    pub fn worker_times(&self) -> &[WorkerTime] {
        self.extra(|extras| &extras.worker_times)
    }

    #[inline]
    pub(super) fn own_costs(&self) -> &[OwnCost] {
        self.extra(|extras| &extras.own_costs)
    }

    pub(super) fn correction_cache(&self) -> Option<&OnceLock<Correction>> {
        Some(&self.extras.as_ref()?.correction)
    }

    #[inline]
    fn node_samples(&self) -> &[NodeSamples] {
        self.extra(|extras| &extras.samples)
    }

    #[inline]
    pub(super) fn resumptions(&self, node: NodeId) -> u64 {
        let resumptions = self.extra(|extras| &extras.resumptions);
        resumptions.get(node.index()).copied().unwrap_or(0)
    }

    /// Pairs records with the call paths of their nodes. Those of the root are left out.
    pub fn with_paths<'a, T>(
        &self,
        records: &'a [T],
        node_of: fn(&T) -> NodeId,
    ) -> impl Iterator<Item = (PathId, &'a T)> {
        let mut paths = vec![None; self.counted_range().end];
        for (path, node) in self.shape.paths() {
            if node != NodeId::ROOT {
                paths[node.index()] = Some(path);
            }
        }
        records.iter().filter_map(move |record| {
            let path = paths.get(node_of(record).index()).copied().flatten()?;
            Some((path, record))
        })
    }

    /// Whether the node was entered without a call, as a future is that is polled again.
    pub fn was_resumed(&self, node: NodeId) -> bool {
        self.resumptions(node) > 0
    }

    /// Sets the samples of each node. This adds the nodes of the sampled lines, as yet without
    /// time.
    pub(super) fn set_samples(&mut self, samples: &[u64]) {
        let nodes = samples.iter().map(|&samples| NodeSamples {
            samples,
            ..NodeSamples::default()
        });
        self.extras.get_or_insert_default().samples = nodes.collect();
        self.all_nodes = self.all_nodes.max(samples.len() as u32);
    }

    /// Moves time from regions, and from the root, to the functions that were sampled in them.
    pub(super) fn move_ticks(&mut self, tree: &SampledTree, estimates: Vec<Estimate>) {
        for Estimate { node, ticks } in estimates {
            let Some(region) = tree.inferred(node).map(|inferred| inferred.region) else {
                continue;
            };
            // `max` also turns a damaged file's NaN into 0.
            let ticks = ticks.floor().max(0.0).min(self.ticks(region));
            let samples = &mut self.extras.get_or_insert_default().samples;
            samples[node.index()].moved_ticks = ticks;
            samples[region.index()].moved_ticks -= ticks;
            if region != NodeId::ROOT && Group::of(tree.nodes[node.index()].kind) == Group::User {
                samples[node.index()].region = Some(region);
                samples[region.index()].ticks_of_callees += ticks;
            }
            // Only the main thread's total has the root's time already.
            if region == NodeId::ROOT && self.number != ThreadId::MAIN {
                self.total_ticks += ticks;
            }
        }
    }

    /// The ticks that regions among `nodes` have spent in sampled functions that are not among them.
    pub fn ticks_of_other_callees(&self, nodes: &[NodeId]) -> f64 {
        let samples = self.node_samples();
        let sampled = || {
            nodes
                .iter()
                .filter_map(|&node| Some((node, samples.get(node.index())?)))
        };
        let regions = sampled().filter(|(_, sampled)| sampled.ticks_of_callees > 0.0);
        let mut others: BTreeMap<NodeId, f64> = regions
            .map(|(node, sampled)| (node, sampled.ticks_of_callees))
            .collect();
        for (_, callee) in sampled() {
            if let Some(ticks) = callee.region.and_then(|region| others.get_mut(&region)) {
                *ticks -= callee.moved_ticks;
            }
        }
        others.values().sum()
    }

    /// Moves ticks from the collectives to the nodes of their waits; `waits` has a figure for each
    /// of [`Shape::waits`]. Counts and samples are moved in proportion. Call it only once.
    pub fn split_waits(&mut self, waits: &[f64]) {
        let mut words = Vec::with_capacity(waits.len() * self.wait_words());
        for (node, &wait_ticks) in self.shape.waits().iter().zip(waits) {
            let share = wait_ticks / self.measured_ticks(node.call).max(1.0);
            let part_of = |whole: u64| ((whole as f64 * share).round() as u64).min(whole);
            words
                .extend((0..self.wait_words()).map(|word| part_of(self.recorded(node.call, word))));
            if let Some(extras) = &mut self.extras
                && !extras.samples.is_empty()
            {
                let samples = part_of(extras.samples[node.call.index()].samples);
                extras.samples[node.call.index()].samples -= samples;
                extras.samples[node.wait.index()].samples = samples;
            }
        }
        let wait_count = words.len() / self.wait_words();
        self.all_nodes = self.all_nodes.max(self.node_count + wait_count as u32);
        self.waits = words.into();
        self.total = OnceLock::new();
        if let Some(extras) = &mut self.extras {
            extras.correction = OnceLock::new();
        }
    }

    #[inline]
    pub(super) fn samples(&self, node: NodeId) -> f64 {
        let sampled = self.node_samples().get(node.index());
        sampled.map_or(0.0, |sampled| sampled.samples as f64)
    }

    /// The numbers of one wait: its ticks, and its counter words.
    #[inline]
    fn wait_words(&self) -> usize {
        1 + self.words as usize
    }

    /// A node's ticks for `word` 0, and after those its counter words; 0 for a sampled line.
    #[inline]
    fn recorded(&self, node: NodeId, word: usize) -> u64 {
        let nodes = self.node_count as usize;
        let of_wait = |wait: usize| self.waits.get(wait * self.wait_words() + word).copied();
        if node.index() >= nodes {
            return of_wait(node.index() - nodes).unwrap_or(0);
        }
        let index = match word {
            0 => NODE_WORDS * node.index(),
            _ => NODE_WORDS * nodes + node.index() * self.words as usize + word - 1,
        };
        self.packed.get(index) - self.shape.wait_index(node).and_then(of_wait).unwrap_or(0)
    }

    /// The node's time without its recorded children; 0 for a sampled line.
    #[inline]
    pub fn measured_ticks(&self, node: NodeId) -> f64 {
        self.recorded(node, 0) as f64
    }

    /// A wait has the calls of its collective, and a sampled line has none.
    #[inline]
    pub(super) fn measured_calls(&self, node: NodeId) -> u64 {
        let call = match node.index().checked_sub(self.node_count as usize) {
            None => node,
            Some(wait) if wait * self.wait_words() < self.waits.len() => {
                self.shape.waits()[wait].call
            }
            Some(_) => return 0,
        };
        self.packed.get(NODE_WORDS * call.index() + 1)
    }

    /// Replaces `sums` by the [measured ticks](Self::measured_ticks) and calls of all nodes.
    pub(super) fn read_measured(&self, sums: &mut Vec<NodeSums>) {
        let recorded = self.packed.pairs::<NODE_WORDS>(self.node_count as usize);
        sums.clear();
        sums.extend(recorded.map(|[ticks, calls]| NodeSums {
            ticks: ticks as f64,
            calls: calls as f64,
            ..NodeSums::default()
        }));
        sums.resize(self.all_nodes as usize, NodeSums::default());
        let waits = self.shape.waits().iter().filter(|_| !self.waits.is_empty());
        for node in waits.flat_map(|node| [node.call, node.wait]) {
            sums[node.index()].ticks = self.measured_ticks(node);
            sums[node.index()].calls = self.measured_calls(node) as f64;
        }
    }

    /// Whether it has no samples, no resumptions and no other rare records.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.extras.is_none()
    }

    /// The node's time without its children: measured, or estimated from samples.
    pub fn ticks(&self, node: NodeId) -> f64 {
        self.measured_ticks(node) + self.moved_ticks(node)
    }

    /// What samples add to the node's measured time, or take from it.
    #[inline]
    pub(super) fn moved_ticks(&self, node: NodeId) -> f64 {
        let sampled = self.node_samples().get(node.index());
        sampled.map_or(0.0, |sampled| sampled.moved_ticks)
    }

    pub(super) fn total_ticks(&self) -> f64 {
        self.total_ticks
    }

    #[inline]
    pub(super) fn counted_range(&self) -> Range<usize> {
        first_counted_node(self.number)..self.all_nodes as usize
    }

    /// The nodes whose figures count. That is all of them, except the root of a thread other than
    /// the main one: outside all regions, such a thread may well be asleep.
    pub fn counted_nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.counted_range().map(NodeId::from_index)
    }

    /// Whether the node is among the [counted nodes](Self::counted_nodes).
    #[inline]
    pub fn is_counted(&self, node: NodeId) -> bool {
        self.counted_range().contains(&node.index())
    }

    #[inline(always)]
    pub fn messages_of(&self, node: NodeId) -> impl Iterator<Item = Messages> {
        let end_of = |index: usize| self.packed.get(NODE_WORDS * index + 2) as usize;
        let entries = match node.index() {
            index if index >= self.node_count as usize => 0..0,
            0 => 0..end_of(0),
            index => end_of(index - 1)..end_of(index),
        };
        let first = (NODE_WORDS + self.words as usize) * self.node_count as usize;
        entries.map(move |entry| {
            let word = |word: usize| self.packed.get(first + MESSAGE_WORDS * entry + word);
            let [size_bin, traffic] = (word(0) as u16).to_le_bytes();
            Messages {
                node: node.get(),
                traffic: Traffic(traffic),
                size_bin,
                messages: word(1),
                bytes: word(2),
            }
        })
    }

    /// The node's counter words; empty if the thread has no counters.
    pub fn counts(&self, node: NodeId) -> Vec<u64> {
        let words = 1..self.wait_words();
        words.map(|word| self.recorded(node, word)).collect()
    }
}

/// See [`Thread::counted_nodes`].
#[inline]
fn first_counted_node(thread: ThreadId) -> usize {
    usize::from(thread != ThreadId::MAIN)
}
