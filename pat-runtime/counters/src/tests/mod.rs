//! Tests of names, definitions and causes, through a fake kernel. The repository's `tests/` has those
//! on the real kernel, and on a simulated x86 PMU.

mod arm;
mod causes;
mod fake;
mod files;
mod names;
mod peaks;
mod published;
mod sockets;

use std::borrow::Cow;
use std::collections::BTreeMap;

use pat_format::counters::SocketCounts;

use crate::catalog::Catalog;
use crate::host::Host;
use crate::plan::Settings;
use crate::{Block, Evaluator, Line, Plan, Sums};
use fake::Fake;

fn host(machine: Fake) -> Host {
    Host(Box::leak(Box::new(machine)))
}

fn plan(machine: Fake, request: &str) -> Plan {
    Plan::on(host(machine), &Catalog::shipped(), request)
}

impl Plan {
    fn on(host: Host, catalog: &Catalog, request: &str) -> Self {
        Self::with(host, catalog, request, Settings::default())
    }
}

/// What each socket counts in the fake kernel's one second.
fn read_sockets(plan: &Plan, run: &str) -> Vec<SocketCounts<'static>> {
    let counters = plan.claim_sockets(&format!("{run}{}", std::process::id()));
    assert!(counters.start(true));
    counters.update();
    let mut sockets = Vec::new();
    counters.totals(|counts| {
        sockets.push(SocketCounts {
            setup: Cow::Owned(counts.setup.clone().into_owned()),
            words: Cow::Owned(counts.words.to_vec()),
            ..*counts
        });
    });
    sockets
}

fn with_file(text: &str) -> Catalog {
    let mut catalog = Catalog::shipped();
    catalog.add(text).unwrap();
    catalog
}

/// What a thread counts in the fake kernel's one second.
fn measure(plan: &Plan) -> Block {
    let mut words = vec![0; plan.setup().words as usize];
    assert!(plan.open().unwrap().read(&mut words));
    evaluate(plan.setup(), &words)
}

fn evaluate(setup: &pat_format::counters::CounterSetup, words: &[u64]) -> Block {
    let words: Vec<f64> = words.iter().map(|&word| word as f64).collect();
    Evaluator::new(setup).evaluate(&Sums {
        words: &words,
        seconds: 1.0,
        call_seconds: 1.0,
        wall_seconds: 1.0,
        calls: 1.0,
        ranks: 1,
    })
}

fn line<'a>(block: &'a Block, name: &str) -> &'a Line {
    let mut lines = block.events.iter().chain(&block.metrics);
    lines
        .find(|line| line.name == name)
        .unwrap_or_else(|| panic!("no {name} in {block:#?}"))
}

#[track_caller]
fn assert_figure(block: &Block, name: &str, expected: f64) {
    let value = line(block, name)
        .value
        .clone()
        .unwrap_or_else(|why| panic!("{name}: {why}"));
    assert!(
        (value - expected).abs() <= 1e-6 * expected.abs(),
        "{name} is {value}, not {expected}"
    );
}

/// The reasons, by event.
fn missing(plan: &Plan) -> BTreeMap<&str, &str> {
    let events = plan.setup().events.iter();
    let events = events.filter(|event| !event.is_auxiliary());
    events
        .filter_map(|event| Some((event.name.as_str(), event.missing.as_deref()?)))
        .collect()
}
