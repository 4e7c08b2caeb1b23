//! Resolves an event's name to the kernel's counters that make it up on this machine.

mod energy;
pub(crate) mod generic;
pub(crate) mod libpfm;
mod native;
mod sysfs;
mod ways;

use std::cell::{OnceCell, RefCell};

use pat_shared::craypat::{Kind, Service};
use pat_shared::suggest;

#[cfg(feature = "derive")]
pub(crate) use native::Origin;

pub(crate) use ways::Choices;

use crate::catalog::schema::Native;
use crate::catalog::sum::{ExpandError, Expansion};
use crate::catalog::{Catalog, CoreTable, CpuModel, PMU_SLOTS, key};
use crate::cause::{self, Cause, SEE_LIST};
use crate::host::{Host, Pmu, parse_number};
use crate::kernel::usage::UsageField;
use crate::kernel::{EnergyFile, EventCode, Modes};

/// Where a count comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Counter {
    /// A hardware event, on the PMU of the kind of core with this index.
    Core(u8, EventCode),
    /// An event that needs no core counter, such as a software event, tracepoint or breakpoint.
    Software(EventCode),
    /// The fallback for a software event where `perf_event_open` is forbidden.
    Usage(UsageField),
    /// A socket-wide event, which counts all processes and is opened on each of these CPUs.
    Shared(EventCode, Vec<u32>),
    /// The energy of the socket with this number, or of the node.
    File(EnergyFile, Option<u32>),
}

/// What an event counts for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    Thread,
    Socket,
    Node,
}

impl Counter {
    fn scope(&self) -> Scope {
        match self {
            Self::Core(..) | Self::Software(_) | Self::Usage(_) => Scope::Thread,
            Self::Shared(..) | Self::File(_, Some(_)) => Scope::Socket,
            Self::File(_, None) => Scope::Node,
        }
    }
}

/// An event as a weighted sum of counters, or else as a formula over other events.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CounterSum {
    pub(crate) parts: Vec<(f64, Counter)>,
    pub(crate) formula: Option<String>,
    pub(crate) notes: Vec<String>,
}

/// A name from the request, resolved.
pub(crate) struct Definition {
    /// Its canonical spelling, whatever the letter case in the request.
    pub(crate) name: String,
    pub(crate) unit: String,
    pub(crate) scope: Scope,
    pub(crate) counter_sum: Result<CounterSum, Cause>,
}

enum ResolveError {
    /// Nothing has this name.
    Unknown(String),
    /// The name is known, but this CPU or kernel lacks the event.
    Unsupported(Cause),
    /// As `Unsupported`, for an event that needs no PMU.
    NotOnThisNode(Cause),
    Malformed(Cause),
}

/// One kind of core.
struct Core {
    table: CoreTable,
    pmu: Option<Pmu>,
}

impl Core {
    fn counts_its_numa_node(&self, code: &EventCode) -> bool {
        let mut events = self.table.per_numa_node.iter();
        events.any(|name| self.table.events.get(name) == Some(&Native::Config(code.config[0])))
    }
}

pub(crate) struct Resolver<'a> {
    pub(crate) host: Host,
    pub(crate) catalog: &'a Catalog,
    pub(crate) model: CpuModel,
    cores: Vec<Core>,
    generic: Vec<generic::Generic>,
    no_hardware: OnceCell<Option<Cause>>,
    all_names: OnceCell<Vec<String>>,
    pub(crate) choices: RefCell<Choices>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(host: Host, catalog: &'a Catalog) -> Self {
        let mut resolver = Self::of_cpu(host, catalog, catalog.identify(host));
        // A peak that the user has set for all CPUs stands.
        if host.has_half_fma_rate()
            && !catalog.constants.contains_key("peak_dp")
            && let Some(peak) = resolver.model.constants.get_mut("peak_dp")
        {
            *peak = peak.min(16.0);
        }
        resolver
    }

    /// With the definitions of this entry of the catalog.
    pub(crate) fn of_cpu(host: Host, catalog: &'a Catalog, cpu: &str) -> Self {
        let mut model = catalog.model(cpu, host.has_smt());
        let mut pmus = host.core_pmus();
        let slots = (pmus.first()).and_then(|pmu| parse_number(&pmu.file("caps/slots")?));
        if let Some(slots @ 1..) = slots {
            model.constants.insert(PMU_SLOTS.into(), slots as f64);
        }
        // The kernel may show fewer kinds of core than the CPU has, or some that we do not know.
        let table_index = |pmu: &Pmu| {
            model
                .tables
                .iter()
                .position(|table| table.pmu.as_ref() == Some(&pmu.name))
        };
        pmus.sort_by_key(|pmu| table_index(pmu).unwrap_or(usize::MAX));
        let table = |pmu: &Pmu| match table_index(pmu) {
            Some(index) => model.tables[index].clone(),
            None if pmus.len() == 1 => model.tables[0].clone(),
            None => (catalog.model(Catalog::GENERIC, host.has_smt()).tables).swap_remove(0),
        };
        let mut cores: Vec<_> = pmus
            .iter()
            .map(|pmu| Core {
                table: table(pmu),
                pmu: Some(pmu.clone()),
            })
            .collect();
        if cores.is_empty() {
            cores.push(Core {
                table: model.tables[0].clone(),
                pmu: None,
            });
        }
        Self {
            host,
            catalog,
            model,
            cores,
            generic: generic::all(),
            no_hardware: OnceCell::new(),
            all_names: OnceCell::new(),
            choices: RefCell::default(),
        }
    }

    pub(crate) fn is_hybrid(&self) -> bool {
        self.cores.len() > 1
    }

    /// Why this process can use no hardware counter at all; `None` if it can.
    pub(crate) fn no_hardware(&self) -> Option<&Cause> {
        self.no_hardware
            .get_or_init(|| Cause::of_no_hardware(self.host))
            .as_ref()
    }

    pub(crate) fn resolve(&self, typed: &str) -> Definition {
        let (bare, modes) = split_modes(typed);
        let preset = self.catalog.presets.get(&key(bare));
        let wanted = match preset {
            Some((_, preset)) if preset.node == Some(true) => Scope::Node,
            Some((_, preset)) if preset.socket == Some(true) => Scope::Socket,
            _ => Scope::Thread,
        };
        let mut unit = preset.and_then(|(_, preset)| preset.unit.clone());
        let counter_sum = self
            .counter_sum(bare, &mut unit)
            .and_then(|counter_sum| self.set_scope(counter_sum, modes, wanted));
        let first = (counter_sum.as_ref().ok()).and_then(|counter_sum| counter_sum.parts.first());
        let name = match &counter_sum {
            Err(ResolveError::Unknown(name)) if name == bare => typed.into(),
            _ => self.canonical_name(bare) + &typed[bare.len()..].to_lowercase(),
        };
        Definition {
            name,
            unit: unit.unwrap_or_default(),
            scope: first.map_or(wanted, |(_, counter)| counter.scope()),
            counter_sum: counter_sum.map_err(|error| self.explain(error)),
        }
    }

    pub(crate) fn is_known(&self, name: &str) -> bool {
        !matches!(
            self.counter_sum(split_modes(name).0, &mut None),
            Err(ResolveError::Unknown(_))
        )
    }

    /// Whether the machine has the event, though this process may not be allowed to count it.
    pub(crate) fn is_present(&self, name: &str) -> bool {
        self.counter_sum(split_modes(name).0, &mut None).is_ok()
    }

    /// The event's counters on every kind of core that has it.
    fn counter_sum(
        &self,
        name: &str,
        unit: &mut Option<String>,
    ) -> Result<CounterSum, ResolveError> {
        let mut total = CounterSum::default();
        let mut first_error = None;
        for kind in 0..self.cores.len() {
            match self.counter_sum_on(kind, name, unit) {
                // The events in a formula are each counted on all kinds.
                Ok(counter_sum) if counter_sum.formula.is_some() => return Ok(counter_sum),
                Ok(CounterSum {
                    mut parts,
                    mut notes,
                    ..
                }) => {
                    // What does not belong to a core is counted once.
                    let is_first = total.parts.is_empty();
                    parts.retain(|(_, counter)| is_first || matches!(counter, Counter::Core(..)));
                    notes.retain(|note| !total.notes.contains(note));
                    total.parts.extend(parts);
                    total.notes.extend(notes);
                }
                Err(error) => {
                    first_error.get_or_insert(error);
                }
            }
        }
        if total.parts.is_empty() {
            let cancels = || ResolveError::Malformed(Cause::of_bad_file("its terms cancel".into()));
            return Err(first_error.unwrap_or_else(cancels));
        }
        let counts_on = |kind| {
            total
                .parts
                .iter()
                .any(|(_, part)| matches!(part, Counter::Core(on, _) if usize::from(*on) == kind))
        };
        let (with, without): (Vec<_>, Vec<_>) =
            (0..self.cores.len()).partition(|&kind| counts_on(kind));
        if !with.is_empty() {
            let pmus = without
                .into_iter()
                .filter_map(|kind| self.cores[kind].pmu.as_ref());
            total
                .notes
                .extend(pmus.map(|pmu| cause::not_on_cores(&pmu.name)));
        }
        Ok(total)
    }

    fn counter_sum_on(
        &self,
        kind: usize,
        name: &str,
        unit: &mut Option<String>,
    ) -> Result<CounterSum, ResolveError> {
        let choose = |preset: &str, ways: &[_]| self.choose(kind, preset, ways);
        let Expansion {
            events,
            formula,
            notes,
        } = self
            .catalog
            .expand(&self.cores[kind].table, name, &choose)
            .map_err(|failure| match failure {
                ExpandError::Undefined => self.cpu_lacks_it(),
                ExpandError::Malformed(reason) => {
                    ResolveError::Malformed(Cause::of_bad_file(reason))
                }
            })?;
        let mut parts = Vec::new();
        for (weight, name) in &events {
            let (bare, modes) = split_modes(name);
            let found = self.native(kind, bare)?;
            unit.get_or_insert(found.unit);
            parts.extend(
                found
                    .parts
                    .into_iter()
                    .map(|(scale, counter)| (weight * scale, with_modes(counter, modes))),
            );
        }
        Ok(CounterSum {
            parts,
            formula,
            notes,
        })
    }

    /// Gives all counters the same scope, and applies `modes`.
    fn set_scope(
        &self,
        mut counter_sum: CounterSum,
        modes: Option<Modes>,
        wanted: Scope,
    ) -> Result<CounterSum, ResolveError> {
        let malformed = |reason, cure| Err(ResolveError::Malformed(Cause::new(reason, cure)));
        if counter_sum.formula.is_some() && modes.is_some_and(|modes| modes != Modes::User) {
            return malformed(
                "on this CPU it is a formula, which takes no :k",
                "leave that out",
            );
        }
        let wants_socket = wanted == Scope::Socket;
        for (_, counter) in &mut counter_sum.parts {
            let socket_wide = |code: EventCode, core: Option<&Core>| {
                let cpus = match core {
                    Some(core) if core.counts_its_numa_node(&code) => {
                        Some(self.host.one_cpu_per_numa_node())
                    }
                    _ => core.and_then(|core| core.pmu.as_ref()?.cpus()),
                };
                let cpus = cpus.unwrap_or_else(|| self.host.online_cpus());
                Counter::Shared(
                    EventCode {
                        modes: modes.unwrap_or(Modes::All),
                        ..code
                    },
                    cpus,
                )
            };
            *counter = match counter.clone() {
                Counter::Core(..) if self.no_hardware().is_some() => {
                    return Err(self.cpu_lacks_it());
                }
                Counter::Core(kind, code) if wants_socket => {
                    socket_wide(code, Some(&self.cores[usize::from(kind)]))
                }
                Counter::Software(code) if wants_socket => socket_wide(code, None),
                counter => self.with_user_access(with_modes(counter, modes)),
            };
        }
        let mut pairs = counter_sum.parts.windows(2);
        if pairs.any(|pair| pair[0].1.scope() != pair[1].1.scope()) {
            return malformed(
                "its sum mixes events of a thread, a socket or a node",
                "give the preset `socket = true`, or split it",
            );
        }
        Ok(counter_sum)
    }

    /// On Arm, sets the `rdpmc` bit, without which a counter cannot be read in user space.
    fn with_user_access(&self, mut counter: Counter) -> Counter {
        if let Counter::Core(kind, code) = &mut counter
            && let Some(pmu) = &self.cores[usize::from(*kind)].pmu
            && let Ok(request) = sysfs::encode(pmu, "rdpmc")
        {
            code.config[1] |= request.code.config[1];
        }
        counter
    }

    fn cpu_lacks_it(&self) -> ResolveError {
        ResolveError::Unsupported(Cause::of_no_definition(&self.model.title))
    }

    fn explain(&self, error: ResolveError) -> Cause {
        match error {
            ResolveError::Malformed(cause) | ResolveError::NotOnThisNode(cause) => cause,
            ResolveError::Unsupported(cause) => self.no_hardware().cloned().unwrap_or(cause),
            ResolveError::Unknown(name) if name.parse::<i64>().is_ok() => Cause::new(
                format!("there is no group {name}"),
                "pat_avail lists the groups",
            ),
            ResolveError::Unknown(name) => {
                if let Some(Service::Not(reason)) = Kind::Event.find(&name) {
                    return Cause::new("pat cannot count it", reason);
                }
                let nearest = suggest::nearest(&name, self.all_names().iter().map(String::as_str));
                let mut cure =
                    nearest.map_or(SEE_LIST.into(), |name| format!("the nearest is {name}"));
                if libpfm::Libpfm::get().is_none() {
                    cure += ", and installing libpfm4 adds all native names";
                }
                Cause::new(format!("there is no group or event {name}"), cure)
            }
        }
    }

    fn all_names(&self) -> &[String] {
        self.all_names.get_or_init(|| {
            let groups = self.catalog.groups.iter().map(|group| group.name.clone());
            let presets = self.catalog.presets.values().map(|(name, _)| name.clone());
            groups
                .chain(presets)
                .chain(self.natives().into_iter().map(|native| native.0))
                .collect()
        })
    }

    fn canonical_name(&self, name: &str) -> String {
        let lower = name.to_lowercase();
        if let Some((name, _)) = self.catalog.presets.get(&key(name)) {
            name.clone()
        } else if let Some(generic) = self.generic(name) {
            generic.name.clone()
        } else if let Some(given) = name
            .split([',', '/'])
            .find_map(|term| term.strip_prefix("name="))
        {
            self.catalog
                .presets
                .get(&key(given))
                .map_or(given, |(name, _)| name)
                .into()
        } else if lower.contains('/')
            || lower.starts_with("mem:")
            || generic::raw(&lower).is_some()
            || self.tracepoint(&lower).is_some()
        {
            lower
        } else {
            name.to_uppercase()
        }
    }
}

/// Splits off perf's modifier `:u`, `:k` or `:uk`. After a slash it has no colon.
fn split_modes(name: &str) -> (&str, Option<Modes>) {
    let Some(last) = name.rfind([':', '/']) else {
        return (name, None);
    };
    let modes = match name[last + 1..].to_lowercase().as_str() {
        "u" => Modes::User,
        "k" => Modes::Kernel,
        "uk" | "ku" => Modes::All,
        _ => return (name, None),
    };
    (
        &name[..last + usize::from(name[last..].starts_with('/'))],
        Some(modes),
    )
}

fn with_modes(mut counter: Counter, modes: Option<Modes>) -> Counter {
    if let (Counter::Core(_, code) | Counter::Software(code), Some(modes)) = (&mut counter, modes)
        && !generic::happens_in_the_kernel(code)
    {
        code.modes = modes;
    }
    counter
}
