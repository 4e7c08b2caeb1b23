//! Statistics of one quantity over many ranks.

use serde::{Deserialize, Serialize};

/// How several values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Aggregate {
    Mean,
    Sum,
    Min,
    Max,
}

impl Aggregate {
    pub const WORDS: [(&str, Self); 5] = [
        ("mean", Self::Mean),
        ("avg", Self::Mean),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
    ];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Mean => "means",
            Self::Sum => "sums",
            Self::Min => "minima",
            Self::Max => "maxima",
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stat {
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    /// How many values there are.
    pub count: usize,
}

impl Default for Stat {
    fn default() -> Self {
        Self {
            sum: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            count: 0,
        }
    }
}

impl FromIterator<f64> for Stat {
    fn from_iter<T: IntoIterator<Item = f64>>(values: T) -> Self {
        let mut stat = Self::default();
        values.into_iter().for_each(|value| stat.add(value));
        stat
    }
}

/// The time that perfect balance would save.
#[derive(Clone, Copy, Debug)]
pub struct Imbalance {
    pub amount: f64,
    /// Not a number where all values are zero.
    pub percent: f64,
}

impl Stat {
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.sum += value;
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
        self.count += 1;
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.count += other.count;
    }

    /// Not a number if there are no values.
    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    pub fn get(&self, how: Aggregate) -> Option<f64> {
        (self.count > 0).then(|| match how {
            Aggregate::Mean => self.mean(),
            Aggregate::Sum => self.sum,
            Aggregate::Min => self.min,
            Aggregate::Max => self.max,
        })
    }

    /// For work: 0% if all ranks do the same, and 100% if one does it all.
    pub fn imbalance(&self) -> Option<Imbalance> {
        let (amount, ranks) = ((self.max - self.mean()).max(0.0), self.count as f64);
        (self.count > 1).then(|| Imbalance {
            amount,
            percent: 100.0 * amount / self.max * ranks / (ranks - 1.0),
        })
    }

    /// For waits: the last rank to arrive waits least, and what the others wait beyond that is lost.
    pub fn wait_imbalance(&self) -> Option<Imbalance> {
        let amount = (self.mean() - self.min).max(0.0);
        (self.count > 1).then(|| Imbalance {
            amount,
            percent: 100.0 * amount / self.mean(),
        })
    }
}
