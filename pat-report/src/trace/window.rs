//! Limits an experiment to a stretch of time, by summing its events anew.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use pat_format::events::Event;
use pat_format::records::{Figures, Messages, Partner, Traffic, Usage, Work, size_bin};
use rayon::prelude::*;

use super::stream::Events;
use super::{Lane, NO_TRACE, Trace, seconds};
use crate::experiment::{Experiment, Packer, Thread};
use crate::settings::{Key, Settings};
use crate::usage;

pub(crate) const KEYS: &[Key] = &[(
    "window",
    "FROM:TO",
    "only these seconds of a full trace, as in 1.5:2, 300ms: or :10",
)];

/// Nanoseconds of the run, without the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub(crate) from: u64,
    pub(crate) to: u64,
}

impl Window {
    pub(crate) const ALL: Self = Self {
        from: 0,
        to: u64::MAX,
    };

    /// How much of this stretch lies within.
    #[inline(always)]
    pub(crate) fn overlap(self, from: u64, to: u64) -> u64 {
        to.min(self.to).saturating_sub(from.max(self.from))
    }

    #[inline(always)]
    pub(crate) fn has(self, time: u64) -> bool {
        (self.from..self.to).contains(&time)
    }

    pub(crate) fn of(settings: &Settings) -> Result<Option<Self>> {
        let wrong = |text| {
            usage::error(format!(
                "`-s window` takes FROM:TO in seconds, the earlier first, as in 1.5:2; not `{text}`"
            ))
        };
        let text = settings.text("window");
        text.map(|it| Self::parse(it).ok_or_else(|| wrong(it)))
            .transpose()
    }

    fn parse(text: &str) -> Option<Self> {
        let time = |text: &str, otherwise| {
            let units = [
                ("ns", 1.0),
                ("us", 1e3),
                ("µs", 1e3),
                ("ms", 1e6),
                ("s", 1e9),
                ("", 1e9),
            ];
            let nanos = units.iter().find_map(|(unit, nanos)| {
                let number: f64 = text.trim().strip_suffix(unit)?.trim().parse().ok()?;
                (number >= 0.0).then_some((number * nanos).round() as u64)
            });
            nanos.or(text.trim().is_empty().then_some(otherwise))
        };
        let text = text.to_lowercase();
        [":", "..", "-", ","].iter().find_map(|separator| {
            let (from, to) = text.split_once(separator)?;
            let (from, to) = (time(from, 0)?, time(to, u64::MAX)?);
            (from < to).then_some(Self { from, to })
        })
    }
}

/// Replaces the experiment's figures with those of the window, if the settings have one.
pub(crate) fn apply(experiment: &mut Experiment, settings: &Settings) -> Result<()> {
    let Some(window) = Window::of(settings)? else {
        return Ok(());
    };
    experiment.window = Some(window);
    let is_traced = experiment.ranks.iter().all(|it| it.recording.is_some());
    let Some(trace) = Trace::open(experiment).filter(|_| is_traced) else {
        bail!("-s window: {NO_TRACE}");
    };
    let [from, to, end] = [window.from, window.to.min(trace.end), trace.end].map(seconds);
    if window.from >= trace.end {
        bail!("-s window: it starts at {from} s, and the run ends at {end:.6} s");
    }
    let sums = trace.lanes.par_iter().map(|lane| {
        let span = lane
            .mpi_span()
            .map(|it| seconds(window.overlap(it.from, it.to)));
        (
            (lane.rank.number, lane.thread),
            (Sums::of(lane, window), span),
        )
    });
    let mut sums: BTreeMap<_, _> = sums.collect();
    if let Some(cuts) = trace.note_on_cuts() {
        bail!("-s window: it must end sooner. {cuts}");
    }
    let left_out = trace.note_on_calls_left_out();
    let notes = [trace.clock_note.clone(), left_out].into_iter().flatten();
    experiment.notes.push(format!(
        "All figures are those from {from:.6} s to {to:.6} s of the run's {end:.6} s. A call counts \
         where it begins. Memory, CPU time and socket-wide counters are known only for the whole run."
    ));
    experiment.notes.extend(notes);
    for rank in &mut experiment.ranks {
        let mut partners = BTreeMap::<_, Partner>::new();
        for thread in &mut rank.threads {
            let (sums, span) = sums
                .remove(&(rank.number, thread.number))
                .unwrap_or_default();
            for (&(to, traffic), &(messages, bytes)) in &sums.partners {
                let partner = partners.entry((to, traffic)).or_default();
                (partner.rank, partner.traffic) = (to, Traffic(traffic));
                partner.messages += messages;
                partner.bytes = partner.bytes.saturating_add(bytes);
            }
            if let Some((mpi, span)) = rank.mpi.as_mut().zip(span) {
                mpi.span = span;
            }
            *thread = sums.into_thread(thread);
        }
        rank.partners = rank
            .partners
            .take()
            .map(|_| partners.into_values().collect());
        (rank.usage, rank.sockets) = (Usage::default(), Box::default());
    }
    Ok(())
}

#[derive(Default)]
struct Sums {
    figures: Vec<Figures>,
    words: usize,
    counts: Vec<u64>,
    /// Messages and bytes by node, traffic and size bin.
    messages: BTreeMap<(u32, u8, u8), (u64, u64)>,
    partners: BTreeMap<(u32, u8), (u64, u64)>,
    work: BTreeMap<u32, Work>,
    /// The counts of the stretch that is running.
    running: Vec<(usize, u64)>,
    /// All counts of the stream so far.
    counted: Vec<u64>,
}

impl Sums {
    fn of(lane: &Lane<'_>, window: Window) -> Self {
        let thread = lane.rank.threads.iter().find(|it| it.number == lane.thread);
        let words = thread.map_or(0, |it| it.counts(0).len());
        let mut sums = Self {
            figures: vec![Figures::default(); lane.nodes.len()],
            words,
            counts: vec![0; words * lane.nodes.len()],
            counted: vec![0; words],
            ..Self::default()
        };
        let window = Window {
            // A thread's time starts just before its process reads the clock.
            from: if window.from == 0 {
                0
            } else {
                lane.timebase.ticks(window.from)
            },
            to: lane.timebase.ticks(window.to),
        };
        let (mut events, mut callers) = (Events::new(lane), Vec::new());
        let (mut node, mut since) = (0, u64::MAX);
        while let Some(event) = events.next() {
            let now = events.ticks;
            let next = match event {
                Event::Leave => callers.pop().unwrap_or(0),
                Event::Enter(next) | Event::Resume(next) | Event::Reopen(next, _) => {
                    callers.push(node);
                    if window.has(now) {
                        sums.count_entry(event);
                    }
                    next
                }
                Event::Start | Event::Stop => 0,
                _ => {
                    sums.add_detail(event, node, window.has(now));
                    continue;
                }
            };
            sums.charge(node, since, now, window);
            if now >= window.to {
                return sums;
            }
            (node, since) = (
                next,
                if matches!(event, Event::Stop) {
                    u64::MAX
                } else {
                    now
                },
            );
        }
        // Only the snapshot has the counts since the last event.
        for (word, counted) in sums.counted.iter().enumerate() {
            let all = (0..lane.nodes.len()).filter_map(|node| Some(thread?.counts(node)[word]));
            let rest = all.fold(0, u64::saturating_add).saturating_sub(*counted);
            sums.running.push((word, rest));
        }
        sums.charge(node, since, events.end(), window);
        sums
    }

    #[inline(always)]
    fn count_entry(&mut self, event: Event) {
        match event {
            Event::Enter(node) => self.figures[node as usize].calls += 1,
            Event::Resume(node) => self.figures[node as usize].resumptions += 1,
            Event::Reopen(node, before) if self.figures[before as usize].calls > 0 => {
                self.figures[before as usize].calls -= 1;
                self.figures[node as usize].calls += 1;
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn charge(&mut self, node: u32, since: u64, now: u64, window: Window) {
        let within = window.overlap(since, now);
        self.figures[node as usize].ticks += within;
        while let Some((word, increase)) = self.running.pop() {
            let share = match now > since {
                true => within as f64 / (now - since) as f64,
                false => f64::from(window.has(now)),
            };
            let count = &mut self.counts[node as usize * self.words + word];
            *count = count.saturating_add((increase as f64 * share).round() as u64);
        }
    }

    #[inline(never)]
    fn add_detail(&mut self, event: Event, node: u32, is_within: bool) {
        let tally = |sum: &mut (u64, u64), bytes| *sum = (sum.0 + 1, sum.1.saturating_add(bytes));
        match event {
            Event::Count(word, increase) if (word as usize) < self.words => {
                self.running.push((word as usize, increase));
                let counted = &mut self.counted[word as usize];
                *counted = counted.saturating_add(increase);
            }
            _ if !is_within => {}
            Event::Traffic(traffic, bytes) => {
                let key = (node, traffic.0, size_bin(bytes) as u8);
                tally(self.messages.entry(key).or_default(), bytes);
            }
            Event::Partner(rank, traffic, bytes) => {
                tally(self.partners.entry((rank, traffic.0)).or_default(), bytes);
            }
            Event::Flops(more) => {
                *self.work.entry(node).or_default().flops.get_or_insert(0.0) += more
            }
            Event::Bytes(more) => {
                *self.work.entry(node).or_default().bytes.get_or_insert(0.0) += more
            }
            _ => {}
        }
    }

    fn into_thread(mut self, whole: &Thread) -> Thread {
        self.figures.resize(whole.nodes().end, Figures::default());
        let messages = self.messages.into_iter();
        let messages = messages.map(|((node, traffic, size_bin), (messages, bytes))| Messages {
            node,
            traffic: Traffic(traffic),
            size_bin,
            messages,
            bytes,
        });
        let read = pat_format::Thread {
            figures: self.figures,
            counts: self.counts,
            messages: messages.collect(),
            work: self
                .work
                .into_iter()
                .map(|(node, it)| Work { node, ..it })
                .collect(),
            ..Default::default()
        };
        Thread::new(
            whole.number,
            read,
            whole.shape.clone(),
            &mut Packer::default(),
        )
    }
}
