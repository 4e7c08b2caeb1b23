//! Joins the trees of a run's processes into its call paths.
//!
//! The paths go from member to member, and each adds its own trees in the order of their parts. So
//! they get the same numbers however many members there are.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use pat_format::ProcessId;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use crate::crew::{self, Claim, LEAD, Shelf, Slot, Task};
use crate::experiment::{Brief, CallPaths, Experiment, Rank, Recorded, Sighted, Symbols};

/// `processes` are the chosen ones, by rank. The keepers have theirs in `candidates`.
pub(super) fn join(
    mut processes: Vec<Candidate>,
    candidates: Slot,
    symbols: Symbols,
) -> Experiment {
    let claim = Claim::new();
    let slot = claim.0;
    let tasks = choices(&processes, candidates, slot);
    let keepers = Vec::from_iter(tasks.iter().map(|it| it.0));
    let (own, mut sighted) = crew::ask_while(tasks, || sight(&processes));
    sighted.push(own);

    let mut paths = CallPaths::new(symbols, sighted);
    add_trees(&mut processes, &mut paths);
    for &keeper in &keepers {
        paths.replace_with(crew::ask_one(keeper, AddTrees(slot, paths.copy())));
    }
    let tasks = keepers.iter().map(|&it| (it, Settle(slot, paths.copy())));
    let (mut ranks, briefs) = crew::ask_while(tasks.collect(), || into_ranks(processes, slot));
    let mut briefs: HashMap<_, _> = keepers
        .into_iter()
        .zip(briefs.into_iter().map(Vec::into_iter))
        .collect();
    for rank in ranks.iter_mut().filter(|rank| !rank.is_here()) {
        let brief = briefs.get_mut(&rank.keeper()).and_then(Iterator::next);
        rank.brief = brief.expect("a keeper has a brief for each rank");
    }
    if ranks.iter().any(|rank| rank.sampling.is_some()) {
        paths.save_symbols();
    }
    Experiment::new(ranks, paths, claim)
}

fn choices(processes: &[Candidate], candidates: Slot, run: Slot) -> Vec<(usize, Choose)> {
    let kept = processes.iter().filter(|it| it.rank.keeper() != LEAD);
    let chosen = kept.map(|it| (it.rank.keeper(), ((it.id, it.file), it.rank.number)));
    let tasks = chosen.into_group_map().into_iter().sorted_by_key(|it| it.0);
    let task = |chosen: Vec<_>| Choose {
        candidates,
        run,
        chosen: chosen.into_iter().collect(),
    };
    tasks.map(|(keeper, it)| (keeper, task(it))).collect()
}

fn sight(processes: &[Candidate]) -> Sighted {
    Sighted::among(
        processes
            .iter()
            .flat_map(|process| (0..process.trees.len()).map(|thread| process.recorded(thread))),
    )
}

fn add_trees(processes: &mut [Candidate], paths: &mut CallPaths) {
    let mut own = Vec::from_iter(processes.iter_mut().filter(|it| it.rank.is_here()));
    own.sort_by_cached_key(|it| it.rank.home.part);
    let mut shapes = HashMap::new();
    for process in own {
        let (trees, stacks) = (
            std::mem::take(&mut process.trees),
            std::mem::take(&mut process.stacks),
        );
        let (rank, modules) = (&mut process.rank, &process.modules);
        for (number, tree) in trees.into_iter().enumerate() {
            let stacks = stacks.get(number).filter(|it| !it.is_empty());
            if let Some(stacks) = stacks.filter(|_| rank.sampling.is_some()) {
                let recorded = Recorded {
                    nodes: &tree,
                    stacks,
                    modules,
                };
                add_samples(rank, number, recorded, paths);
                continue;
            }
            // The entry keeps the tree alive, so that its address stays its own.
            let (shape, _) = shapes
                .entry((Arc::as_ptr(&tree), Arc::as_ptr(modules)))
                .or_insert_with(|| (paths.add(&tree, modules), tree));
            rank.detail_mut().threads[number].shape = shape.clone();
        }
    }
}

/// Gives a thread its shape, with a node for each sampled line.
fn add_samples(rank: &mut Rank, thread: usize, recorded: Recorded<'_>, paths: &mut CallPaths) {
    let tree = paths
        .sampled
        .graft(recorded, rank.ticks_per_sample().is_some());
    rank.detail_mut().threads[thread].shape = paths.add(&tree.nodes, recorded.modules);
    rank.add_samples(thread, &tree.nodes, &tree.samples);
    if let Some(recording) = &mut rank.detail_mut().recording {
        recording.threads[thread].sampled = Some(tree);
    }
}

fn into_ranks(processes: Vec<Candidate>, experiment: Slot) -> Vec<Rank> {
    // Collecting reuses the memory of the processes.
    let mut ranks: Vec<Rank> = processes.into_iter().map(|it| it.rank).collect();
    ranks.shrink_to_fit();
    ranks.par_iter_mut().for_each(|rank| {
        rank.home.experiment = experiment;
        if rank.is_here() {
            rank.write_brief();
        }
    });
    ranks
}

/// Moves a run's processes to a slot of their own.
#[derive(Serialize, Deserialize)]
pub(super) struct Choose {
    candidates: Slot,
    run: Slot,
    /// The rank of each, by its id and file.
    chosen: HashMap<(ProcessId, usize), u32>,
}

impl Task for Choose {
    type Answer = Sighted;

    fn run(self, shelf: &mut Shelf) -> impl Serialize {
        let number = |it: &Candidate| self.chosen.get(&(it.id, it.file)).copied();
        // Most often all are chosen, and this spares a copy of them.
        let mut processes = std::mem::take(shelf.get::<Vec<Candidate>>(self.candidates));
        let others = Vec::from_iter(processes.extract_if(.., |it| number(it).is_none()));
        shelf.put(self.candidates, others);
        for process in &mut processes {
            process.rank.number = number(process).unwrap_or_default();
        }
        processes.sort_by_cached_key(|it| it.rank.number);
        let sighted = sight(&processes);
        shelf.put(self.run, processes);
        sighted
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct AddTrees(Slot, CallPaths);

impl Task for AddTrees {
    type Answer = CallPaths;

    fn run(mut self, shelf: &mut Shelf) -> impl Serialize {
        add_trees(shelf.get::<Vec<Candidate>>(self.0), &mut self.1);
        self.1
    }
}

/// Turns a keeper's processes into its experiment, with the paths of all.
#[derive(Serialize, Deserialize)]
pub(super) struct Settle(Slot, CallPaths);

impl Task for Settle {
    type Answer = Vec<Brief>;

    fn run(self, shelf: &mut Shelf) -> impl Serialize {
        let ranks = into_ranks(std::mem::take(shelf.get(self.0)), self.0);
        let briefs = Vec::from_iter(ranks.iter().map(|rank| rank.brief));
        shelf.put(self.0, Experiment::new(ranks, self.1, Claim(self.0)));
        briefs
    }
}
