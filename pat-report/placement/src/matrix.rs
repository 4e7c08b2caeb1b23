//! Who sent how much to whom.

use crate::Placement;

/// A sparse matrix of amounts, such as bytes or messages, sent from rank to rank.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    ranks: usize,
    entries: Vec<(u32, u32, f64)>,
}

impl Matrix {
    /// Sums `(sender, receiver, amount)` entries. What a rank sends to itself is left out, since no
    /// order changes it.
    ///
    /// # Panics
    /// If a rank is out of range, or an amount is negative or not finite.
    pub fn new(ranks: usize, entries: impl IntoIterator<Item = (u32, u32, f64)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.retain(|&(from, to, amount)| {
            assert!((from.max(to) as usize) < ranks, "rank out of range");
            assert!(amount.is_finite() && amount >= 0.0, "not an amount");
            from != to && amount > 0.0
        });
        entries.sort_unstable_by_key(|&(from, to, amount)| (from, to, amount.to_bits()));
        entries.dedup_by(|next, kept| {
            let same_pair = (next.0, next.1) == (kept.0, kept.1);
            if same_pair {
                kept.2 += next.2;
            }
            same_pair
        });
        Self { ranks, entries }
    }

    /// The number of ranks, silent ones included.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// One `(sender, receiver, amount)` for each pair with traffic, sorted.
    pub fn entries(&self) -> &[(u32, u32, f64)] {
        &self.entries
    }

    /// The sum of all entries.
    pub fn total(&self) -> f64 {
        self.entries.iter().fold(0.0, |sum, entry| sum + entry.2)
    }

    /// What each rank sent.
    pub fn sent_by_rank(&self) -> Vec<f64> {
        let mut sent = vec![0.0; self.ranks];
        for &(from, _, amount) in &self.entries {
            sent[from as usize] += amount;
        }
        sent
    }

    /// What each node sent to other nodes.
    pub fn off_node_by_node(&self, placement: &Placement) -> Vec<f64> {
        let mut sent = vec![0.0; placement.nodes()];
        for &(from, to, amount) in &self.entries {
            if placement.node_of(from) != placement.node_of(to) {
                sent[placement.node_of(from)] += amount;
            }
        }
        sent
    }

    /// All that passed between nodes.
    pub fn off_node(&self, placement: &Placement) -> f64 {
        self.off_node_by_node(placement).iter().sum()
    }
}
