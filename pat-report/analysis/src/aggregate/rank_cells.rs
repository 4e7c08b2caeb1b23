//! One column's value on every rank, without making a row for each.

use pat_base::stat::Aggregate;
use pat_experiment::LocalRank;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::accumulator::Accumulator;
use super::cells::CellInputs;
use super::reduce::MIN_PARALLEL_RANKS;
use super::{Figures, RankQuery, Selection};
use crate::query::{Formula, Quantity};

impl Selection<'_> {
    /// The time of each rank.
    pub fn times_by_rank(&self) -> Vec<f64> {
        self.query_ranks(CellQuery {
            formula: Formula::Sum(Quantity::Time),
            base: (Figures::default(), Aggregate::Sum),
            if_missing: 0.0,
        })
    }
}

/// What a column would show in the row of each rank.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CellQuery {
    pub(super) formula: Formula,
    /// What counts as 100%, and how its ranks are combined.
    pub(super) base: (Figures, Aggregate),
    pub(super) if_missing: f64,
}

impl RankQuery for CellQuery {
    type Answer = f64;

    fn answers<'a>(&self, selection: &Selection<'a>, ranks: &[LocalRank<'a>]) -> Vec<f64> {
        let cell = |figures: &Figures| {
            let cell_inputs = CellInputs {
                all: figures,
                own: figures,
                base: &self.base.0,
                is_of_any_thread: false,
                ranks: self.base.1,
                imbalance: None,
                has_mpi_calls: false,
                share_above: None,
            };
            cell_inputs.value(self.formula).unwrap_or(self.if_missing)
        };
        let ranks = ranks.par_iter().with_min_len(MIN_PARALLEL_RANKS);
        let cells = ranks.map_init(
            || Accumulator::for_formula(selection, self.formula),
            |accumulator, &rank| {
                accumulator.reset();
                accumulator.add(rank, &[]);
                let figures = accumulator.finish();
                figures.add_process(&rank);
                cell(figures)
            },
        );
        cells.collect()
    }
}
