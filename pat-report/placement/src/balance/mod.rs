//! The order with the most even load per node.

mod repack;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use fastrand::Rng;
use itertools::Itertools;

use self::repack::{MAX_ITEMS, repack};
use crate::Order;
use crate::graph::whole_number_scale;
use crate::order::capacities;

/// The search ends within one part in this many of the lower bound.
const CLOSE_ENOUGH: i64 = 200_000;
/// Nodes exchange sets of ranks of a given size only if each has at most this many such sets.
const MAX_SETS: usize = 2100;

/// The order whose heaviest node is lightest, with `per_node` ranks on a node and the remainder on
/// the last. If nothing beats the SMP order, it is that order.
///
/// Loads must be finite and not negative.
pub fn balanced_order(loads: &[f64], per_node: usize) -> Order {
    let loads = whole_loads(loads);
    let sizes = capacities(loads.len(), per_node);
    let work = (loads.len() as u64 * 200_000).min(40_000_000) + loads.len() as u64 * 1000;
    let node_of = balance(&loads, &sizes, work);
    let smp_heaviest = loads
        .chunks(per_node)
        .map(|node| node.iter().sum::<i64>())
        .max();
    if node_sums(&loads, &node_of, sizes.len()).into_iter().max() < smp_heaviest {
        Order::from_parts(&node_of, per_node)
    } else {
        Order::smp(loads.len())
    }
}

pub(crate) fn whole_loads(loads: &[f64]) -> Vec<i64> {
    loads
        .iter()
        .copied()
        .map(whole_number_scale(loads.iter().sum()))
        .collect()
}

pub(crate) fn node_sums(loads: &[i64], node_of: &[u32], nodes: usize) -> Vec<i64> {
    let mut sums = vec![0; nodes];
    for (load, &node) in loads.iter().zip(node_of) {
        sums[node as usize] += load;
    }
    sums
}

/// No placement has a lighter heaviest node. Only the last size may differ from the others.
pub(crate) fn lower_bound(loads: &[i64], sizes: &[usize]) -> i64 {
    let sorted: Vec<i64> = loads.iter().copied().sorted_unstable().collect();
    let (Some(&last_size), Some(&heaviest)) = (sizes.last(), sorted.last()) else {
        return 0;
    };
    let mean = sorted.iter().sum::<i64>() / sizes.len() as i64;
    let around_heaviest = heaviest + sorted[..last_size - 1].iter().sum::<i64>();
    let beside_last_node =
        sorted[..sorted.len() - last_size].iter().sum::<i64>() / (sizes.len() as i64 - 1).max(1);
    mean.max(around_heaviest).max(beside_last_node)
}

/// The node of each item: heaviest first, and then exchanges with the heaviest node.
pub(crate) fn balance(loads: &[i64], sizes: &[usize], work: u64) -> Vec<u32> {
    let bound = lower_bound(loads, sizes);
    let mut nodes = Nodes::heaviest_first(loads, sizes);
    let mut rng = Rng::with_seed(0);
    while sizes.len() > 1 && nodes.heaviest().0 > bound + bound / CLOSE_ENOUGH && nodes.work < work
    {
        if !nodes.relieve_heaviest() && !nodes.repack_heaviest(&mut rng) {
            nodes.stir(&mut rng);
        }
    }
    let mut node_of = vec![0; loads.len()];
    for (node, members) in (0..).zip(&nodes.members) {
        for &item in members {
            node_of[item] = node;
        }
    }
    node_of
}

/// Some of a node's items: their load, and their places in the node.
type Set = (i64, [u32; 4]);

struct Nodes<'a> {
    loads: &'a [i64],
    members: Vec<Vec<usize>>,
    sums: Vec<i64>,
    by_sum: BTreeSet<(i64, usize)>,
    work: u64,
}

impl<'a> Nodes<'a> {
    /// Gives each item to the lightest node with room. A short node counts as lighter by the items
    /// that it will never get.
    fn heaviest_first(loads: &'a [i64], sizes: &[usize]) -> Self {
        let lightest = loads.iter().copied().min().unwrap_or(0);
        let mut members = vec![Vec::new(); sizes.len()];
        let mut open: BinaryHeap<_> = sizes
            .iter()
            .enumerate()
            .map(|(node, &size)| Reverse((size as i64 * lightest, node)))
            .collect();
        for item in (0..loads.len()).sorted_by_key(|&item| Reverse(loads[item])) {
            let Reverse((sum, node)) = open.pop().expect("the sizes add up to the items");
            members[node].push(item);
            if members[node].len() < sizes[node] {
                open.push(Reverse((sum + loads[item] - lightest, node)));
            }
        }
        let sums: Vec<i64> = members
            .iter()
            .map(|node| node.iter().map(|&item| loads[item]).sum())
            .collect();
        Self {
            loads,
            members,
            by_sum: sums.iter().copied().zip(0..).collect(),
            sums,
            work: 0,
        }
    }

    fn heaviest(&self) -> (i64, usize) {
        *self.by_sum.last().expect("there are nodes")
    }

    /// All sets of `count` items of a node, by rising load; none if they are too many.
    fn sets(&mut self, node: usize, count: usize) -> Vec<Set> {
        let members = &self.members[node];
        let mut sets: Vec<Set> = vec![(0, [0; 4])];
        for filled in 0..count {
            if filled > 0
                && sets.len() * members.len().saturating_sub(filled) / (filled + 1) > MAX_SETS
            {
                return Vec::new();
            }
            let extend = |(load, places): Set| {
                let first = if filled == 0 {
                    0
                } else {
                    places[filled - 1] + 1
                };
                let loads = self.loads;
                (first..members.len() as u32).map(move |place| {
                    let mut places = places;
                    places[filled] = place;
                    (load + loads[members[place as usize]], places)
                })
            };
            sets = sets.into_iter().flat_map(extend).collect();
        }
        sets.sort_unstable();
        self.work += 8 + 2 * sets.len() as u64;
        sets
    }

    /// The exchange with a node that brings the moved load nearest to `ideal`, within `allowed`.
    fn best_exchange(
        &mut self,
        given: &[Set],
        other: usize,
        count: usize,
        ideal: i64,
        allowed: std::ops::Range<i64>,
    ) -> Option<(Set, Set)> {
        let taken = self.sets(other, count);
        let nearest = given.iter().flat_map(|&give| {
            let place = taken.partition_point(|take| give.0 - take.0 > ideal);
            taken[place.saturating_sub(1)..]
                .iter()
                .take(2)
                .map(move |&take| (give, take))
        });
        nearest
            .filter(|(give, take)| allowed.contains(&(give.0 - take.0)))
            .min_by_key(|(give, take)| (give.0 - take.0 - ideal).abs())
    }

    /// Evens the heaviest node out with the lightest node that allows it, by as few items as do.
    fn relieve_heaviest(&mut self) -> bool {
        let (top, node) = self.heaviest();
        for count in 1..=(self.members[0].len() / 2).clamp(1, 4) {
            let given = self.sets(node, count);
            let mut next = self.by_sum.first().copied();
            while let Some((sum, other)) =
                next.filter(|lighter| lighter.0 < top && !given.is_empty())
            {
                if let Some(exchange) =
                    self.best_exchange(&given, other, count, (top - sum) / 2, 1..top - sum)
                {
                    self.exchange(node, other, count, exchange);
                    return true;
                }
                next = self.by_sum.range((sum, other + 1)..).next().copied();
            }
        }
        false
    }

    /// Fills the heaviest node and a few random others anew, if all can then be lighter than it is.
    fn repack_heaviest(&mut self, rng: &mut Rng) -> bool {
        const STEPS: u64 = 5000;
        let (top, heaviest) = self.heaviest();
        let others = (0..MAX_ITEMS).map(|_| rng.u32(..self.members.len() as u32) as usize);
        let group = [heaviest]
            .into_iter()
            .chain(others)
            .unique()
            .take(MAX_ITEMS / self.members[0].len())
            .collect_vec();
        if group.len() < 3 {
            return false;
        }
        let items = group.iter().flat_map(|&node| &self.members[node]).copied();
        let items = items
            .sorted_by_key(|&item| Reverse(self.loads[item]))
            .collect_vec();
        let loads = items.iter().map(|&item| self.loads[item]).collect_vec();
        let sizes = group
            .iter()
            .map(|&node| self.members[node].len())
            .collect_vec();
        let mut steps = STEPS;
        let packed = repack(&loads, &sizes, top - 1, &mut steps);
        self.work += STEPS - steps;
        let Some(place_of) = packed else { return false };
        for (place, node) in group.into_iter().enumerate() {
            self.members[node] = place_of
                .iter()
                .positions(|&found| found == place)
                .map(|index| items[index])
                .collect();
            self.update_sum(node);
        }
        true
    }

    /// Leaves a dead end by random exchanges that make no node heavier than the heaviest.
    fn stir(&mut self, rng: &mut Rng) {
        let nodes = self.members.len() as u32;
        for _ in 0..2 * nodes {
            let top = self.heaviest().0;
            let node = rng.u32(..nodes);
            let other = ((node + rng.u32(1..nodes)) % nodes) as usize;
            let node = node as usize;
            let count = rng.u32(1..=(self.members[0].len() as u32 / 2).clamp(1, 2)) as usize;
            let allowed = self.sums[node] - top..top - self.sums[other] + 1;
            let given = self.sets(node, count);
            let ideal = rng.i64(allowed.clone());
            if let Some(exchange) = self.best_exchange(&given, other, count, ideal, allowed) {
                self.exchange(node, other, count, exchange);
            }
        }
    }

    fn exchange(&mut self, node: usize, other: usize, count: usize, (give, take): (Set, Set)) {
        let [here, there] = self
            .members
            .get_disjoint_mut([node, other])
            .expect("two different nodes");
        for (&given, &taken) in give.1.iter().zip(&take.1).take(count) {
            std::mem::swap(&mut here[given as usize], &mut there[taken as usize]);
        }
        self.update_sum(node);
        self.update_sum(other);
    }

    fn update_sum(&mut self, node: usize) {
        self.by_sum.remove(&(self.sums[node], node));
        self.sums[node] = self.members[node]
            .iter()
            .map(|&item| self.loads[item])
            .sum();
        self.by_sum.insert((self.sums[node], node));
    }
}
