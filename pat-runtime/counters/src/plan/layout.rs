//! Packs a thread's counters into the kernel's groups, by trying what it accepts and schedules.

use std::time::{Duration, Instant};

use pat_format::counters::Term;

use crate::MAX_WORDS;
use crate::cause::Cause;
use crate::host::Host;
use crate::kernel::usage::{self, Figure, Usage};
use crate::kernel::{Code, ENABLED, FIRST_COUNT, RUNNING};
use crate::resolve::{Counter, Recipe, Resolver, generic};
use crate::thread::ThreadCounters;

/// Time for the kernel to rotate other users' counters out of the way.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Clone, Default)]
pub(crate) struct Layout {
    groups: Vec<Group>,
    /// Its words follow those of the groups.
    usage: Vec<Figure>,
}

#[derive(Clone)]
struct Group {
    /// `None` for the kernel's own events.
    core_kind: Option<u8>,
    codes: Vec<Code>,
}

impl Layout {
    /// Adds all parts of an event or none, and returns the recipe as it will be counted.
    pub(crate) fn add(
        &mut self,
        resolver: &Resolver,
        recipe: &Recipe,
        multiplexes: bool,
    ) -> Result<Recipe, Cause> {
        let mut grown = self.clone();
        let mut counted = Recipe {
            parts: Vec::new(),
            notes: recipe.notes.clone(),
        };
        for (weight, counter) in &recipe.parts {
            match grown.add_counter(resolver, counter, multiplexes) {
                Ok(()) => counted.parts.push((*weight, counter.clone())),
                Err(cause) => {
                    let figures = usage_in_place_of(counter).ok_or(cause)?;
                    grown.usage.extend(figures);
                    counted.parts.extend(
                        figures
                            .iter()
                            .map(|&figure| (*weight, Counter::Usage(figure))),
                    );
                    if matches!(figures[0], Figure::MinorFaults | Figure::MajorFaults) {
                        counted.notes.push(
                            "from getrusage, which includes faults inside system calls".into(),
                        );
                    }
                }
            }
        }
        if grown.words() > MAX_WORDS {
            return Err(Cause::new(
                "later events fill all that one run can count",
                "split the list over several runs",
            ));
        }
        *self = grown;
        Ok(counted)
    }

    fn add_counter(
        &mut self,
        resolver: &Resolver,
        counter: &Counter,
        multiplexes: bool,
    ) -> Result<(), Cause> {
        let Some((core_kind, code)) =
            in_group(counter).filter(|_| self.term(0.0, counter).is_none())
        else {
            return Ok(());
        };
        // The newest group first, to keep the parts of a sum together.
        let mut refusal = None;
        for group in self
            .groups
            .iter_mut()
            .rev()
            .filter(|group| group.core_kind == core_kind)
        {
            let codes = [&group.codes[..], &[code]].concat();
            match try_group(resolver, core_kind, &codes) {
                Ok(()) => {
                    group.codes = codes;
                    return Ok(());
                }
                Err(cause) => refusal = Some(cause),
            }
        }
        try_group(resolver, core_kind, &[code])?;
        match (refusal, core_kind) {
            // Nothing rotates the kernel's own events, so a second group is no cure.
            (Some(cause), None) => return Err(cause),
            (Some(_), Some(_)) if !multiplexes => {
                return Err(Cause::of_no_multiplexing(resolver.host));
            }
            _ => self.groups.push(Group {
                core_kind,
                codes: vec![code],
            }),
        }
        Ok(())
    }

    #[cfg(feature = "derive")]
    pub(crate) fn is_multiplexed(&self) -> bool {
        let mut kinds = std::collections::BTreeSet::new();
        !self
            .groups
            .iter()
            .all(|group| kinds.insert(group.core_kind))
    }

    pub(super) fn words(&self) -> usize {
        self.words_of_groups()
            + if self.usage.is_empty() {
                0
            } else {
                usage::WORDS
            }
    }

    fn words_of_groups(&self) -> usize {
        self.groups.iter().map(Group::words).sum()
    }

    /// A thread's counters are enabled only while it is on a CPU, so CPU time needs none of its own.
    pub(super) fn cpu_time(&self) -> Option<u32> {
        let first = if self.groups.is_empty() {
            Figure::CpuTime as usize
        } else {
            ENABLED
        };
        (self.words() > 0).then_some(first as u32)
    }

    /// Where a counter's words are, once all are added.
    pub(super) fn term(&self, weight: f64, counter: &Counter) -> Option<Term> {
        if let Counter::Usage(figure) = counter {
            let place = |figure| (self.words_of_groups() + figure as usize) as u32;
            let time = place(Figure::CpuTime);
            return Some(Term {
                weight,
                count: place(*figure),
                enabled: time,
                running: time,
                core_kind: 0,
            });
        }
        let (core_kind, code) = in_group(counter)?;
        let mut start = 0;
        for group in &self.groups {
            if let Some(place) = group.codes.iter().position(|known| *known == code) {
                return Some(Term {
                    core_kind: core_kind.unwrap_or(0),
                    ..term_in_group(weight, start, place)
                });
            }
            start += group.words();
        }
        None
    }

    pub(super) fn open(&self, host: Host) -> Result<ThreadCounters, Cause> {
        let mut groups = Vec::new();
        for group in &self.groups {
            let opened = host.0.open(&group.codes, None);
            let opened =
                opened.map_err(|error| Cause::of_refusal(host, &error, &group.codes[0], false))?;
            groups.push((opened, group.words()));
        }
        if !self.usage.is_empty() {
            groups.push((
                Box::new(Usage::new(self.usage.contains(&Figure::Migrations))),
                usage::WORDS,
            ));
        }
        Ok(ThreadCounters { groups })
    }
}

impl Group {
    fn words(&self) -> usize {
        FIRST_COUNT + self.codes.len()
    }
}

/// The term of the counter at `place` in a group whose words begin at `start`.
pub(crate) fn term_in_group(weight: f64, start: usize, place: usize) -> Term {
    let word = |offset| (start + offset) as u32;
    Term {
        weight,
        count: word(FIRST_COUNT + place),
        enabled: word(ENABLED),
        running: word(RUNNING),
        core_kind: 0,
    }
}

fn in_group(counter: &Counter) -> Option<(Option<u8>, Code)> {
    match *counter {
        Counter::Core(kind, code) => Some((Some(kind), code)),
        Counter::Software(code) => Some((None, code)),
        Counter::Usage(_) | Counter::Shared(..) => None,
    }
}

fn usage_in_place_of(counter: &Counter) -> Option<&'static [Figure]> {
    let Counter::Software(code) = counter else {
        return None;
    };
    generic::usage_figures(code)
        .filter(|figures| *figures != [Figure::Migrations] || Usage::can_count_migrations())
}

/// The kernel opens a group that would fit an idle PMU. If others hold counters, as the NMI
/// watchdog does, it then never runs and reads 0.
fn try_group(resolver: &Resolver, core_kind: Option<u8>, codes: &[Code]) -> Result<(), Cause> {
    let host = resolver.host;
    let refused = |error| Cause::of_refusal(host, &error, &codes[codes.len() - 1], false);
    if let Some(kind) = core_kind.filter(|_| resolver.is_hybrid()) {
        // The thread may be on another kind of core, so a stand-in takes the watchdog's counter.
        let watchdog = resolver.cycles_on(kind).filter(|_| host.has_watchdog());
        let codes: Vec<Code> = codes.iter().copied().chain(watchdog).collect();
        return host.0.open(&codes, None).map(drop).map_err(refused);
    }
    let group = host.0.open(codes, None).map_err(refused)?;
    let mut words = vec![0; FIRST_COUNT + codes.len()];
    let start = Instant::now();
    while group.read_remotely(&mut words) {
        // With a coarse clock no time may have passed yet.
        if words[RUNNING] > 0 || words[ENABLED] == 0 {
            return Ok(());
        }
        if codes.len() > 1 || start.elapsed() > PATIENCE {
            break;
        }
    }
    Err(Cause::of_busy_counters(host))
}
