//! Ties the nodes of a thread's call tree to the experiment's call paths.

use std::sync::atomic::{AtomicUsize, Ordering};

use pat_format::records::Node;
use serde::{Deserialize, Serialize};

use super::{CallPaths, Group, WaitNode};
use crate::ids::{NodeId, PathId};

/// A call tree without its figures: each node's parent, children and call path. Threads with equal
/// trees share one.
#[derive(Default, Serialize, Deserialize)]
pub struct Shape {
    /// Shapes that were made one after another have consecutive numbers, which caches use as a hash.
    pub serial_number: usize,
    /// By node.
    parents: Vec<NodeId>,
    /// By node.
    children: Vec<Vec<NodeId>>,
    /// By node. A folded node has the path of its caller.
    paths: Vec<PathId>,
    /// By node.
    is_folded: Vec<bool>,
    by_group: Vec<(Group, Vec<NodeId>)>,
    /// Sorted.
    by_path: Vec<(PathId, NodeId)>,
    /// Sorted. The nodes of the waits follow the recorded nodes.
    waits: Vec<WaitNode>,
    /// By node: for a collective, its index in `waits`.
    wait_indices: Vec<Option<u32>>,
    /// Whether it has OpenMP constructs.
    pub has_constructs: bool,
}

impl Shape {
    /// `paths` has the path of each node.
    pub(super) fn new(
        nodes: &[Node<'_>],
        waits: Vec<WaitNode>,
        paths: Vec<PathId>,
        call_paths: &CallPaths,
    ) -> Self {
        let ids = || (0..).map(NodeId::new);
        let parents = Vec::from_iter(nodes.iter().map(|node| NodeId::new(node.parent)));
        let mut children = vec![Vec::new(); nodes.len()];
        for (node, parent) in ids().zip(&parents).skip(1) {
            children[parent.index()].push(node);
        }
        let mut by_path: Vec<_> = paths.iter().copied().zip(ids()).collect();
        by_path.sort_unstable();
        let mut by_group: Vec<(Group, Vec<NodeId>)> = Vec::new();
        for (node, &path) in ids().zip(&paths) {
            let group = call_paths.group(path);
            match by_group.iter_mut().find(|(known, _)| *known == group) {
                Some((_, nodes)) => nodes.push(node),
                None => by_group.push((group, vec![node])),
            }
        }
        let is_folded = (parents.iter().zip(&paths))
            .map(|(parent, &path)| path == paths[parent.index()])
            .collect();
        let mut wait_indices = vec![None; nodes.len()];
        for (index, node) in (0..).zip(&waits) {
            wait_indices[node.call.index()] = Some(index);
        }
        static SHAPES: AtomicUsize = AtomicUsize::new(0);
        Self {
            serial_number: SHAPES.fetch_add(1, Ordering::Relaxed),
            wait_indices,
            has_constructs: paths.iter().any(|&path| call_paths.is_construct(path)),
            parents,
            children,
            paths,
            is_folded,
            by_group,
            by_path,
            waits,
        }
    }

    /// The nodes that have one of these sorted paths. Those of the root's path come first.
    pub fn nodes_of(&self, paths: &[PathId]) -> Vec<NodeId> {
        if paths.len() < self.by_path.len() {
            paths.iter().flat_map(|&path| self.nodes_at(path)).collect()
        } else {
            let is_wanted = |(path, _): &(PathId, NodeId)| paths.binary_search(path).is_ok();
            let wanted = self.paths().filter(is_wanted);
            wanted.map(|(_, node)| node).collect()
        }
    }

    /// The nodes that have this path: its own, and those that are folded into it.
    pub fn nodes_at(&self, path: PathId) -> impl Iterator<Item = NodeId> {
        let first = self.by_path.partition_point(|entry| entry.0 < path);
        let same = self.by_path[first..]
            .iter()
            .take_while(move |entry| entry.0 == path);
        same.map(|&(_, node)| node)
    }

    /// Whether the node has no path of its own: the root, or a function that was dropped.
    #[inline]
    pub(crate) fn is_folded(&self, node: NodeId) -> bool {
        self.is_folded[node.index()]
    }

    /// Each node with its path, sorted by path.
    pub fn paths(&self) -> impl Iterator<Item = (PathId, NodeId)> {
        self.by_path.iter().copied()
    }

    pub(crate) fn nodes_in(&self, group: Group) -> impl Iterator<Item = NodeId> {
        let entry = self.by_group.iter().find(|(known, _)| *known == group);
        entry.map_or(&[][..], |(_, nodes)| nodes).iter().copied()
    }

    #[inline]
    pub fn path_of(&self, node: NodeId) -> PathId {
        self.paths[node.index()]
    }

    /// The blocking collectives whose waits the report estimates.
    pub fn waits(&self) -> &[WaitNode] {
        &self.waits
    }

    /// `None` unless the node is one of the collectives in [`waits`](Self::waits).
    pub(crate) fn wait_in(&self, call: NodeId) -> Option<&WaitNode> {
        Some(&self.waits[self.wait_index(call)?])
    }

    /// The index in [`waits`](Self::waits) of a collective's node.
    #[inline]
    pub(super) fn wait_index(&self, call: NodeId) -> Option<usize> {
        Some((*self.wait_indices.get(call.index())?)? as usize)
    }

    /// Whether probes ran for the node. They did not for the waits, which the report adds.
    #[inline]
    pub(super) fn is_probed(&self, node: NodeId) -> bool {
        self.waits.first().is_none_or(|first| node < first.wait)
    }

    /// By node.
    pub(super) fn parents(&self) -> &[NodeId] {
        &self.parents
    }

    #[inline]
    pub(super) fn parent(&self, node: NodeId) -> NodeId {
        self.parents[node.index()]
    }

    #[inline]
    pub(super) fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.children[node.index()].iter().copied()
    }
}
