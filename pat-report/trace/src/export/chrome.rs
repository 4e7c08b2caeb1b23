//! The Trace Event Format of Chrome, which Perfetto reads.

use std::fmt::{self, Display};
use std::io::{self, Write};

use pat_experiment::PathId;
use pat_format::events::{Collective, Event, Request};
use pat_format::files::Direction;
use pat_table::CounterBlock;
use serde_json::{Map, Value as Json, json};

use super::sink::{self, Sink};
use crate::model::{Location, Trace};
use crate::replay::Delivery;
use crate::units::seconds;

/// Returns the notes on the events.
pub fn write(trace: &Trace<'_>, out: &mut dyn Write) -> io::Result<Vec<String>> {
    let paths = &trace.experiment.paths;
    let names = paths.all().map(|path| {
        let category = if paths.is_sampled(path) {
            "caller"
        } else {
            paths.group(path).label()
        };
        format!(r#""name":{},"cat":"{category}""#, json!(paths.name(path)))
    });
    let mut chrome = Chrome {
        trace,
        out,
        result: Ok(()),
        separator: "",
        names: names.collect(),
        arguments: vec![Vec::new(); trace.locations.len()],
        messages: 0,
    };
    writeln!(chrome.out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (number, location) in trace.locations.iter().enumerate() {
        let mut describe = |what: &str, args: Json| {
            chrome.event(
                number,
                0,
                'M',
                format_args!(r#""name":"{what}","args":{args}"#),
            );
        };
        let name = format!("pe.{} on {}", location.rank.number, location.rank.host);
        describe("process_name", json!({"name": name}));
        describe(
            "thread_name",
            json!({"name": format!("thread.{}", location.thread)}),
        );
    }
    let notes = sink::replay_into(trace, &mut chrome);
    chrome.result?;
    writeln!(out, "]}}")?;
    Ok(notes)
}

struct Chrome<'a> {
    trace: &'a Trace<'a>,
    out: &'a mut dyn Write,
    result: io::Result<()>,
    separator: &'static str,
    /// The name and category of each path, as JSON.
    names: Vec<String>,
    /// By location, the arguments of each open call.
    arguments: Vec<Vec<Map<String, Json>>>,
    messages: u64,
}

/// Nanoseconds, written as microseconds.
struct Micros(u64);

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Chrome<'_> {
    /// Perfetto takes process and thread 0 for the kernel's, and needs thread ids to be unique.
    fn event(&mut self, location: usize, time: u64, phase: char, fields: impl Display) {
        let pid = self.trace.locations[location].rank.number.get() + 1;
        let tid = self.trace.experiment.size as usize + 1 + location;
        if self.result.is_ok() {
            let separator = std::mem::replace(&mut self.separator, ",");
            self.result = writeln!(
                self.out,
                r#"{separator}{{"ph":"{phase}","pid":{pid},"tid":{tid},"ts":{},{fields}}}"#,
                Micros(time)
            );
        }
    }

    fn named(&mut self, location: usize, path: PathId, time: u64, phase: char, rest: impl Display) {
        let path = path.index();
        let name = std::mem::take(&mut self.names[path]);
        self.event(location, time, phase, format_args!("{name}{rest}"));
        self.names[path] = name;
    }

    fn add_argument(&mut self, location: usize, name: &str, amount: f64) {
        if let Some(arguments) = self.arguments[location].last_mut() {
            let sum = arguments.entry(name).or_insert(Json::Null);
            *sum = json!(sum.as_f64().unwrap_or(0.0) + amount);
        }
    }

    fn file_use(&mut self, number: usize, time: u64, file: u32, direction: Direction, bytes: u64) {
        let Location { rank, .. } = self.trace.locations[number];
        let file = rank
            .files
            .as_ref()
            .and_then(|files| files.get(file as usize));
        let name = if direction == Direction::Read {
            "read"
        } else {
            "written"
        };
        let args =
            json!({"file": file.map(|file| String::from_utf8_lossy(&file.path)), "bytes": bytes});
        self.event(
            number,
            time,
            'i',
            format_args!(r#""name":"{name}","cat":"file","s":"t","args":{args}"#),
        );
    }
}

impl Sink for Chrome<'_> {
    fn enter(&mut self, location: usize, path: PathId, time: u64) {
        if !self.trace.experiment.paths.is_sampled(path) {
            self.arguments[location].push(Map::new());
        }
        self.named(location, path, time, 'B', "");
    }

    fn leave(&mut self, location: usize, path: PathId, time: u64) {
        let is_call = !self.trace.experiment.paths.is_sampled(path);
        let arguments = self.arguments[location].pop_if(|_| is_call);
        match arguments.filter(|args| !args.is_empty()) {
            Some(args) => self.named(
                location,
                path,
                time,
                'E',
                format_args!(r#","args":{}"#, Json::from(args)),
            ),
            None => self.named(location, path, time, 'E', ""),
        }
    }

    fn detail(&mut self, number: usize, time: u64, event: Event) {
        let location = &self.trace.locations[number];
        match event {
            Event::Argument { name, value } => {
                self.add_argument(number, location.argument_name(name), value)
            }
            Event::Traffic(_, bytes) => self.add_argument(number, "sent_bytes", bytes as f64),
            Event::Flops(amount) => self.add_argument(number, "declared_flops", amount),
            Event::Bytes(amount) => self.add_argument(number, "declared_bytes", amount),
            Event::FileUse {
                file,
                direction,
                transfers: call,
            } if call.bytes > 0 => {
                self.file_use(number, time, file, direction, call.bytes);
            }
            Event::Sample { frame, samples, .. } => {
                let Some(node) = location.sampled_node(frame) else {
                    return;
                };
                let stack = self
                    .trace
                    .experiment
                    .paths
                    .labels(location.nodes[node.index()].path);
                let name = json!(stack.last());
                let args = json!({"samples": samples, "stack": stack.join(" > ")});
                self.event(
                    number,
                    time,
                    'i',
                    format_args!(r#""name":{name},"cat":"sample","s":"t","args":{args}"#),
                );
            }
            // No `_`, so that a new event is not left out by mistake.
            Event::Enter(_)
            | Event::Resume(_)
            | Event::Reopen { .. }
            | Event::Leave
            | Event::Start
            | Event::Stop
            | Event::Cut
            | Event::Send(..)
            | Event::Post(..)
            | Event::Receive(..)
            | Event::Probe(_)
            | Event::Complete(_)
            | Event::Cancel(_)
            | Event::SkippedSends(..)
            | Event::SkippedReceives(..)
            | Event::Collective(..)
            | Event::Count { .. }
            | Event::Partner { .. }
            | Event::FileUse { .. }
            | Event::Unknown => {}
        }
    }

    fn delivery(&mut self, delivery: &Delivery<'_, ()>) {
        let Some((send, bytes)) = delivery.send else {
            return;
        };
        self.add_argument(delivery.location, "received_bytes", bytes as f64);
        if self.trace.window.has(send.time) {
            self.messages += 1;
            let fields = format!(r#""name":"message","cat":"message","id":{}"#, self.messages);
            self.event(send.location, send.time, 's', &fields);
            // The arrow ends at an empty slice of its own. Perfetto would reverse an arrow to a
            // call that began before the send.
            self.event(delivery.location, delivery.time, 'f', &fields);
            self.event(
                delivery.location,
                delivery.time,
                'X',
                r#""name":"received","cat":"message","dur":0"#,
            );
        }
    }

    fn completion(&mut self, _: usize, _: u64, _: Option<Request>, _: Option<&Collective>) {}

    fn counters(&mut self, location: usize, from: u64, to: u64, block: &CounterBlock) {
        let thread = self.trace.locations[location].thread;
        let rates = block
            .counts
            .iter()
            .map(|line| (line, "/s", seconds(to - from)));
        for (line, unit, divisor) in rates.chain(block.metrics.iter().map(|line| (line, "", 1.0))) {
            let Some(value) = line.value else { continue };
            let name = json!(format!("{}{unit}", line.name));
            let args = format!(
                r#""name":{name},"args":{{"thread.{thread}":{}}}"#,
                json!(value / divisor)
            )
            .to_string();
            self.event(location, from, 'C', args);
        }
    }
}
