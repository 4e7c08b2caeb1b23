//! Simulated annealing of a partition.
//!
//! Swaps alone would keep the sizes exact but freeze early. Here single vertices move, and a part of
//! the wrong size pays a quadratic penalty plus a price that rises for as long as it is too full (an
//! augmented Lagrangian). So vertices can flow round any cycle of parts.

use fastrand::Rng;

use crate::graph::Graph;

/// Steps of falling temperature.
const STAGES: usize = 48;
/// The last temperature, as a share of the first.
const LAST_HEAT: f64 = 0.15;
/// The penalty's factor at the start, in units of a vertex's tie to its part over the part's size.
const FIRST_STIFFNESS: f64 = 0.7;
/// What is added to that by the end.
const STIFFENING: f64 = 4.0;
/// The rise of a part's price for each sweep and excess vertex, as a share of the penalty's factor.
const PRICE_RATE: f64 = 0.02;
/// Each vertex proposes to join the part of one of this many neighbours, drawn once by weight.
const GUIDES: usize = 32;
/// The exponential distribution is sampled at this many quantiles.
const QUANTILES: usize = 1024;

/// How hot and how long to anneal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    /// The first temperature, as a share of the weight that ties a vertex to its part.
    pub(crate) heat: f64,
    /// The budget in proposed moves; the updates after a move count too.
    pub(crate) work: u64,
}

/// A partition with the same sizes and a cut that is no larger. Memory grows with vertices x parts.
pub(crate) fn anneal(
    graph: &Graph,
    part_of: &[u32],
    parts: usize,
    schedule: Schedule,
    seed: u64,
) -> Vec<u32> {
    let mut rng = Rng::with_seed(seed);
    let mut state = State::new(graph, part_of, parts);
    if state.cut == 0 {
        return state.best;
    }
    let guides = guides(graph, &mut rng);
    let quantiles = exponential_quantiles();
    let total = graph.total_weight();
    let tie = 2.0 * (total - state.cut).max(total / parts as i64) as f64 / graph.len() as f64;
    let part_size = graph.len() as f64 / parts as f64;
    let mut spent = 0;
    for stage in 0..STAGES {
        let progress = stage as f64 / (STAGES - 1) as f64;
        let temperature = tie * schedule.heat * (1.0 - (1.0 - LAST_HEAT) * progress);
        let thresholds = quantiles.map(|quantile| (quantile * temperature) as i64);
        let stiffness = tie / part_size * (FIRST_STIFFNESS + STIFFENING * progress * progress);
        state.set_stiffness(stiffness as i64);
        while spent < schedule.work * (stage as u64 + 1) / STAGES as u64 {
            spent += state.sweep(&guides, &thresholds, &mut rng);
            state.raise_prices((stiffness * PRICE_RATE) as i64);
        }
    }
    state.restore_sizes();
    state.remember_if_best();
    state.best
}

/// For each vertex: neighbours in proportion to the root of their weight, and one stranger.
fn guides(graph: &Graph, rng: &mut Rng) -> Vec<[u32; GUIDES]> {
    let draw = |vertex| {
        let mut guides = [0; GUIDES].map(|_| rng.u32(graph.vertices()));
        let shares = graph
            .edges(vertex)
            .map(|(other, weight)| (other, (weight as f64).sqrt()));
        let step = shares.clone().map(|share| share.1).sum::<f64>() / (GUIDES - 1) as f64;
        let (mut filled, mut reached) = (1, step * rng.f64());
        for (other, share) in shares {
            reached += share;
            while filled < GUIDES && reached >= step * filled as f64 {
                guides[filled] = other;
                filled += 1;
            }
        }
        guides
    };
    graph.vertices().map(draw).collect()
}

/// The expected order statistics of the exponential distribution. Unlike `ln`, these sums round the
/// same way on every platform.
fn exponential_quantiles() -> [f64; QUANTILES] {
    let mut sum = 0.0;
    std::array::from_fn(|index| {
        sum += 1.0 / (QUANTILES - index) as f64;
        sum
    })
}

struct State<'a> {
    graph: &'a Graph,
    parts: usize,
    part_of: Vec<u32>,
    /// The weight from each vertex (row) to each part (column).
    pull: Vec<i64>,
    /// Each part's vertices beyond its size.
    excess: Vec<i64>,
    /// The sum of the squared excesses; 0 when all sizes are right.
    misfit: i64,
    /// The factor of the quadratic penalty.
    stiffness: i64,
    /// The cost of one more vertex in each part: its price plus the slope of its penalty.
    toll: Vec<i64>,
    cut: i64,
    best: Vec<u32>,
    best_cut: i64,
}

impl<'a> State<'a> {
    fn new(graph: &'a Graph, part_of: &[u32], parts: usize) -> Self {
        let mut pull = vec![0; graph.len() * parts];
        for (vertex, row) in graph.vertices().zip(pull.chunks_mut(parts)) {
            for (other, weight) in graph.edges(vertex) {
                row[part_of[other as usize] as usize] += weight;
            }
        }
        let cut = graph.cut(part_of);
        Self {
            graph,
            parts,
            part_of: part_of.to_vec(),
            pull,
            excess: vec![0; parts],
            misfit: 0,
            stiffness: 0,
            toll: vec![0; parts],
            cut,
            best: part_of.to_vec(),
            best_cut: cut,
        }
    }

    fn set_stiffness(&mut self, stiffness: i64) {
        self.raise_prices(2 * (stiffness - self.stiffness));
        self.stiffness = stiffness;
    }

    fn raise_prices(&mut self, per_excess_vertex: i64) {
        for (toll, excess) in self.toll.iter_mut().zip(&self.excess) {
            *toll += per_excess_vertex * excess;
        }
    }

    /// By how much the cut grows if the vertex moves.
    fn loss(&self, vertex: usize, to: usize) -> i64 {
        let row = vertex * self.parts;
        self.pull[row + self.part_of[vertex] as usize] - self.pull[row + to]
    }

    /// Proposes one move for each vertex. Returns the work done.
    fn sweep(
        &mut self,
        guides: &[[u32; GUIDES]],
        thresholds: &[i64; QUANTILES],
        rng: &mut Rng,
    ) -> u64 {
        let mut work = guides.len();
        for (vertex, guides) in guides.iter().enumerate() {
            let random = rng.u64(..) as usize;
            let from = self.part_of[vertex] as usize;
            let to = self.part_of[guides[random % GUIDES] as usize] as usize;
            let cost = self.loss(vertex, to) + self.toll[to] - self.toll[from] + 2 * self.stiffness;
            // One rarely taken branch: `from == to` alone would be mispredicted half the time.
            let cost = std::hint::select_unpredictable(from == to, i64::MAX, cost);
            if cost < thresholds[random / GUIDES % QUANTILES] {
                self.shift(vertex, to);
                self.remember_if_best();
                work += 6 + self.graph.neighbours(vertex as u32).len() / 2;
            }
        }
        work as u64
    }

    fn shift(&mut self, vertex: usize, to: usize) {
        let from = self.part_of[vertex] as usize;
        self.cut += self.loss(vertex, to);
        self.misfit += 2 * (self.excess[to] - self.excess[from] + 1);
        self.part_of[vertex] = to as u32;
        self.excess[from] -= 1;
        self.excess[to] += 1;
        self.toll[from] -= 2 * self.stiffness;
        self.toll[to] += 2 * self.stiffness;
        for (other, weight) in self.graph.edges(vertex as u32) {
            let row = other as usize * self.parts;
            self.pull[row + from] -= weight;
            self.pull[row + to] += weight;
        }
    }

    fn remember_if_best(&mut self) {
        if self.misfit == 0 && self.cut < self.best_cut {
            self.best_cut = self.cut;
            self.best.copy_from_slice(&self.part_of);
        }
    }

    /// Passes vertices along the cheapest chains of parts, from those too full to those with room.
    /// Gives up once the best state is out of reach.
    fn restore_sizes(&mut self) {
        while self.misfit > 0 && self.cut < self.best_cut {
            for (vertex, to) in self.cheapest_chain() {
                self.shift(vertex, to);
            }
        }
    }

    /// Dijkstra's search over the parts, with each step's loss taken as at least 0.
    fn cheapest_chain(&self) -> Vec<(usize, usize)> {
        let members = crate::order::members(&self.part_of, self.parts);
        let mut distance: Vec<i64> = self
            .excess
            .iter()
            .map(|&excess| if excess > 0 { 0 } else { i64::MAX })
            .collect();
        let mut arrival: Vec<Option<usize>> = vec![None; self.parts];
        let mut open: Vec<usize> = (0..self.parts).collect();
        let mut part = loop {
            let nearest = (0..open.len())
                .min_by_key(|&place| distance[open[place]])
                .expect("some part has room");
            let part = open.swap_remove(nearest);
            if self.excess[part] < 0 {
                break part;
            }
            for &vertex in &members[part] {
                for &to in &open {
                    let through = distance[part] + self.loss(vertex as usize, to).max(0) + 1;
                    if through < distance[to] {
                        (distance[to], arrival[to]) = (through, Some(vertex as usize));
                    }
                }
            }
        };
        let mut chain = Vec::new();
        while let Some(vertex) = arrival[part] {
            chain.push((vertex, part));
            part = self.part_of[vertex] as usize;
        }
        chain
    }
}
