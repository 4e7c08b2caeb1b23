//! The bulk of a rank's figures, which stays with the process that read it, and a brief of them.

use std::sync::OnceLock;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Experiment, Group, Rank, Thread};
use crate::crew::{self, RANKS_AT_ONCE, Shelf, Slot, Task};
use crate::trace::Recording;

#[derive(Serialize, Deserialize)]
pub(crate) struct Detail {
    /// By number, so the main thread comes first.
    pub(crate) threads: Box<[Thread]>,
    /// Its events, if it kept a full trace.
    pub(crate) recording: Option<Box<Recording>>,
}

/// Where a rank's detail is.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Home {
    pub(crate) experiment: Slot,
    /// The part of the files that it came from.
    pub(crate) part: u8,
    #[serde(skip)]
    here: OnceLock<Detail>,
}

impl Home {
    pub(crate) fn here(part: u8, detail: Detail) -> Self {
        Self {
            experiment: Slot::default(),
            part,
            here: detail.into(),
        }
    }
}

/// What is known of a rank without its detail. Times are seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub(crate) threads: u32,
    pub(crate) is_traced: bool,
    /// Whether the main thread ran OpenMP constructs.
    pub(crate) is_openmp: bool,
    /// Whether another thread has time in the user's code.
    pub(crate) has_workers: bool,
    /// Whether threads used much CPU time outside the regions that they recorded, if any.
    pub(crate) has_unrecorded_work: bool,
    pub(super) run_time: f64,
    /// The main thread's time with recording off.
    pub(crate) unrecorded_time: f64,
    /// What the recorder added to the main thread, and the most that it added to any.
    pub(crate) overhead_time: f64,
    pub(crate) greatest_overhead: f64,
}

impl Rank {
    /// Fetches it if need be. For many ranks, [`fetch`] them first, or ask a `Question`.
    pub(crate) fn detail(&self) -> &Detail {
        self.home.here.get_or_init(|| {
            let task = Fetch(self.home.experiment, vec![self.number]);
            crew::ask_one(self.keeper(), task).remove(0)
        })
    }

    pub(crate) fn detail_mut(&mut self) -> &mut Detail {
        self.detail();
        self.home.here.get_mut().expect("it was fetched")
    }

    pub(crate) fn threads(&self) -> &[Thread] {
        &self.detail().threads
    }

    pub(crate) fn is_here(&self) -> bool {
        self.home.here.get().is_some()
    }

    /// The member of the crew that read it.
    pub(crate) fn keeper(&self) -> usize {
        crew::member_of(self.home.part)
    }

    /// Fills in what of the brief is known before the threads have their shapes.
    pub(crate) fn start_brief(&mut self) {
        let Detail { threads, recording } = self.detail();
        let ticks = threads.first().map_or(0.0, Thread::total_ticks);
        self.brief = Brief {
            threads: threads.len() as u32,
            is_traced: recording.is_some(),
            run_time: ticks * self.seconds_per_tick,
            ..Brief::default()
        };
    }

    /// Call it whenever the detail has changed.
    pub(crate) fn write_brief(&mut self) {
        self.start_brief();
        let threads = self.threads();
        let overhead = |thread: &Thread| thread.total(self).overhead * self.seconds_per_tick;
        let brief = Brief {
            is_openmp: threads[0].shape.has_constructs,
            has_workers: self.workers().next().is_some(),
            has_unrecorded_work: self.has_unrecorded_work(),
            unrecorded_time: self.time_in(Group::Unrecorded),
            overhead_time: overhead(&threads[0]),
            greatest_overhead: threads.iter().map(overhead).fold(0.0, f64::max),
            ..self.brief
        };
        self.brief = brief;
    }

    fn has_unrecorded_work(&self) -> bool {
        let (Some(all), Some(main)) = (self.usage.process_cpu_nanos, self.usage.main_cpu_nanos)
        else {
            return false;
        };
        let workers: f64 = self.threads()[1..].iter().map(Thread::total_ticks).sum();
        let recorded = main as f64 * 1e-9 + workers * self.seconds_per_tick;
        // Progress threads and the snapshot thread use a little in every process.
        all as f64 * 1e-9 - recorded > (recorded / 5.0).max(0.02)
    }
}

/// Brings the details of these ranks, which are of one experiment, to the lead for good.
pub(crate) fn fetch<'a>(ranks: impl IntoIterator<Item = &'a Rank>) {
    let absent = ranks.into_iter().filter(|rank| !rank.is_here());
    for (keeper, ranks) in absent.into_group_map_by(|rank| rank.keeper()) {
        for ranks in ranks.chunks(RANKS_AT_ONCE) {
            let numbers = ranks.iter().map(|rank| rank.number).collect();
            let details = crew::ask_one(keeper, Fetch(ranks[0].home.experiment, numbers));
            for (rank, detail) in ranks.iter().zip(details) {
                rank.home.here.get_or_init(|| detail);
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fetch(Slot, Vec<u32>);

impl Task for Fetch {
    type Answer = Vec<Detail>;

    fn run(self, shelf: &mut Shelf) -> impl Serialize {
        let kept = &*shelf.get::<Experiment>(self.0);
        Vec::from_iter(self.1.into_iter().map(|it| kept.rank(it).detail()))
    }
}
