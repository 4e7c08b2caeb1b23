//! Finds the nodes of a thread's tree that a selection's call paths stand for.

use pat_experiment::{NodeId, PathId, Shape, Thread};

const MAX_SHAPES: usize = 32;

/// The nodes of one selection in a few shapes of tree, by their serial numbers. Neighbouring ranks
/// tend to have the same shapes.
#[derive(Default)]
pub(super) struct NodeCache<'a>(Vec<(Option<&'a Shape>, Vec<NodeId>)>);

impl<'a> NodeCache<'a> {
    /// `paths` must be the same in every call.
    #[inline(always)]
    pub(super) fn nodes(&mut self, thread: &'a Thread, paths: &[PathId]) -> &[NodeId] {
        let shape = &*thread.shape;
        let slot = shape.serial_number % MAX_SHAPES;
        let known = self.0.get(slot).and_then(|(known, _)| *known);
        if !known.is_some_and(|known| std::ptr::eq(known, shape)) {
            self.insert(slot, shape, paths);
        }
        let (_, nodes) = &self.0[slot];
        // Outside all regions a worker thread may be asleep, so those nodes do not count.
        if nodes.first().is_some_and(|&node| !thread.is_counted(node)) {
            &nodes[shape.nodes_at(PathId::ROOT).count()..]
        } else {
            nodes
        }
    }

    #[cold]
    fn insert(&mut self, slot: usize, shape: &'a Shape, paths: &[PathId]) {
        if slot >= self.0.len() {
            self.0.resize(slot + 1, (None, Vec::new()));
        }
        self.0[slot] = (Some(shape), shape.nodes_of(paths));
    }
}
