//! From a request to the counters that open here.

use std::collections::BTreeMap;

use pat_format::counters::{CounterSetup, Event, Metric, Term};
use serde::Deserialize;

use crate::thread::{self, ThreadCounters};

#[derive(Default, Deserialize)]
struct Catalog {
    groups: BTreeMap<String, Vec<String>>,
    events: BTreeMap<String, Native>,
    metric: Vec<Formula>,
}

#[derive(Deserialize)]
struct Native {
    r#type: u32,
    config: u64,
    unit: String,
}

#[derive(Deserialize)]
struct Formula {
    name: String,
    needs: Vec<String>,
    formula: String,
    unit: String,
}

/// What every thread of a process counts.
pub struct Plan {
    setup: CounterSetup,
    codes: Vec<(u32, u64)>,
}

impl Plan {
    /// Tries the groups and events of `request`, the value of `PAT_RT_HWPC`. What cannot be counted
    /// is named in the setup.
    pub fn new(request: &str) -> Self {
        let catalog: Catalog =
            toml::from_str(include_str!("../data/groups.toml")).unwrap_or_default();
        let mut plan = Self {
            setup: CounterSetup {
                request: request.into(),
                ..Default::default()
            },
            codes: vec![],
        };
        for item in request
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            for name in catalog
                .groups
                .get(item)
                .cloned()
                .unwrap_or(vec![item.into()])
            {
                if plan.setup.events.iter().all(|event| event.name != name) {
                    plan.add(catalog.events.get(&name), name);
                }
            }
        }
        for Formula {
            name,
            needs,
            formula,
            unit,
        } in catalog.metric
        {
            if needs
                .iter()
                .all(|need| plan.setup.events.iter().any(|event| event.name == *need))
            {
                plan.setup.metrics.push(Metric {
                    name,
                    formula,
                    unit,
                    decimals: 2,
                });
            }
        }
        plan
    }

    fn add(&mut self, native: Option<&Native>, name: String) {
        let mut event = Event {
            name,
            ..Default::default()
        };
        match native.map(|native| (native, thread::open(native.r#type, native.config))) {
            Some((native, Ok(_))) => {
                let count = self.setup.words;
                event.unit.clone_from(&native.unit);
                event.terms.push(Term {
                    weight: 1.0,
                    count,
                    enabled: count + 1,
                    running: count + 2,
                });
                self.setup.words += 3;
                self.codes.push((native.r#type, native.config));
            }
            Some((_, Err(error))) => {
                event.missing = Some(match error.kind() {
                    std::io::ErrorKind::PermissionDenied => "counters are not permitted; set kernel.perf_event_paranoid=2",
                    _ => "this machine shows no hardware counters; run on bare metal or enable the virtual PMU",
                }.into());
            }
            None => event.missing = Some(format!("there is no event {}", event.name)),
        }
        self.setup.problems.extend(
            event
                .missing
                .clone()
                .filter(|problem| !self.setup.problems.contains(problem)),
        );
        self.setup.events.push(event);
    }

    /// The meaning of the words, to be stored with them.
    pub fn setup(&self) -> &CounterSetup {
        &self.setup
    }

    /// Starts counting on the calling thread. The error is a line for the user.
    pub fn open(&self) -> Result<ThreadCounters, String> {
        let files = self
            .codes
            .iter()
            .map(|&(kind, config)| thread::open(kind, config));
        files
            .collect::<Result<_, _>>()
            .map(ThreadCounters)
            .map_err(|error| format!("a thread has no counters: {error}"))
    }
}
