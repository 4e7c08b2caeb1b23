//! From a name to the kernel's counters that make it up on this machine.

pub(crate) mod generic;
pub(crate) mod libpfm;
mod native;
mod sysfs;

use std::cell::OnceCell;

#[cfg(feature = "derive")]
pub(crate) use native::Origin;

use crate::catalog::sum::Failure;
use crate::catalog::{Catalog, Model, Table, key};
use crate::cause::{self, Cause};
use crate::host::{Host, Pmu};
use crate::kernel::usage::Figure;
use crate::kernel::{Code, Modes};

/// Where a count comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Counter {
    /// The PMU of one kind of core, which has few counters.
    Core(u8, Code),
    /// The kernel itself.
    Software(Code),
    Usage(Figure),
    /// Everything that happens, read on each of these CPUs.
    Shared(Code, Vec<u32>),
}

/// How to count an event.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Recipe {
    pub(crate) parts: Vec<(f64, Counter)>,
    pub(crate) notes: Vec<String>,
}

/// An event that was asked for.
pub(crate) struct Definition {
    /// The same for any letter case in the request.
    pub(crate) name: String,
    pub(crate) unit: String,
    pub(crate) is_socket_wide: bool,
    pub(crate) recipe: Result<Recipe, Cause>,
}

enum Refusal {
    /// Nothing has this name.
    Unknown(String),
    /// The name is good, but this CPU or kernel lacks the event.
    Lacking(Cause),
    Malformed(Cause),
}

/// One kind of core.
struct Core {
    table: Table,
    pmu: Option<Pmu>,
}

pub(crate) struct Resolver<'a> {
    pub(crate) host: Host,
    pub(crate) catalog: &'a Catalog,
    pub(crate) model: Model,
    cores: Vec<Core>,
    generic: Vec<generic::Generic>,
    no_hardware: OnceCell<Option<Cause>>,
    all_names: OnceCell<Vec<String>>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(host: Host, catalog: &'a Catalog) -> Self {
        let model = catalog.model(catalog.identify(host.cpu_id().as_deref()));
        let mut pmus = host.core_pmus();
        // The kernel may show fewer kinds of core than the CPU has, or some that we do not know.
        let place = |pmu: &Pmu| {
            model
                .tables
                .iter()
                .position(|table| table.pmu.as_ref() == Some(&pmu.name))
        };
        pmus.sort_by_key(|pmu| place(pmu).unwrap_or(usize::MAX));
        let table = |pmu: &Pmu| match place(pmu) {
            Some(place) => model.tables[place].clone(),
            None if pmus.len() == 1 => model.tables[0].clone(),
            None => catalog.model(catalog.identify(None)).tables.swap_remove(0),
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
        }
    }

    pub(crate) fn is_hybrid(&self) -> bool {
        self.cores.len() > 1
    }

    /// What keeps this process from all hardware counters, if anything does.
    pub(crate) fn no_hardware(&self) -> Option<&Cause> {
        self.no_hardware
            .get_or_init(|| Cause::of_no_hardware(self.host))
            .as_ref()
    }

    pub(crate) fn resolve(&self, typed: &str) -> Definition {
        let (bare, modes) = split_modes(typed);
        let preset = self.catalog.presets.get(&key(bare));
        let wants_socket = preset.is_some_and(|(_, preset)| preset.socket == Some(true));
        let mut unit = preset.and_then(|(_, preset)| preset.unit.clone());
        let recipe = self
            .recipe(bare, &mut unit)
            .and_then(|recipe| self.place(recipe, modes, wants_socket));
        let is_shared =
            |recipe: &Recipe| matches!(recipe.parts[..], [(_, Counter::Shared(..)), ..]);
        let name = match &recipe {
            Err(Refusal::Unknown(name)) if name == bare => typed.into(),
            _ => self.spelling(bare) + &typed[bare.len()..].to_lowercase(),
        };
        Definition {
            name,
            unit: unit.unwrap_or_default(),
            is_socket_wide: wants_socket || recipe.as_ref().is_ok_and(is_shared),
            recipe: recipe.map_err(|refusal| self.explain(refusal)),
        }
    }

    pub(crate) fn is_known(&self, name: &str) -> bool {
        !matches!(
            self.recipe(split_modes(name).0, &mut None),
            Err(Refusal::Unknown(_))
        )
    }

    /// The parts on every kind of core that has the event.
    fn recipe(&self, name: &str, unit: &mut Option<String>) -> Result<Recipe, Refusal> {
        let mut whole = Recipe::default();
        let mut first_refusal = None;
        for kind in 0..self.cores.len() {
            match self.recipe_on(kind, name, unit) {
                Ok(Recipe {
                    mut parts,
                    mut notes,
                }) => {
                    // What does not belong to a core is counted once.
                    let is_first = whole.parts.is_empty();
                    parts.retain(|(_, counter)| is_first || matches!(counter, Counter::Core(..)));
                    notes.retain(|note| !whole.notes.contains(note));
                    whole.parts.extend(parts);
                    whole.notes.extend(notes);
                }
                Err(refusal) => _ = first_refusal.get_or_insert(refusal),
            }
        }
        if whole.parts.is_empty() {
            let cancels = || Refusal::Malformed(Cause::of_bad_file("its terms cancel".into()));
            return Err(first_refusal.unwrap_or_else(cancels));
        }
        let counts_on = |kind| {
            whole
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
            whole
                .notes
                .extend(pmus.map(|pmu| cause::not_on_cores(&pmu.name)));
        }
        Ok(whole)
    }

    fn recipe_on(
        &self,
        kind: usize,
        name: &str,
        unit: &mut Option<String>,
    ) -> Result<Recipe, Refusal> {
        let expansion = self
            .catalog
            .expand(&self.cores[kind].table, name)
            .map_err(|failure| match failure {
                Failure::Undefined => self.cpu_lacks_it(),
                Failure::Malformed(reason) => Refusal::Malformed(Cause::of_bad_file(reason)),
            })?;
        let mut parts = Vec::new();
        for (weight, name) in &expansion.events {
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
        Ok(Recipe {
            parts,
            notes: expansion.notes,
        })
    }

    /// Makes all parts count one thread, or all a whole socket.
    fn place(
        &self,
        mut recipe: Recipe,
        modes: Option<Modes>,
        wants_socket: bool,
    ) -> Result<Recipe, Refusal> {
        let is_shared = |(_, counter): &(f64, Counter)| matches!(counter, Counter::Shared(..));
        if !wants_socket
            && recipe.parts.iter().any(is_shared)
            && !recipe.parts.iter().all(is_shared)
        {
            let reason = "its sum mixes a thread's events with a socket's";
            return Err(Refusal::Malformed(Cause::new(
                reason,
                "give the preset `socket = true`",
            )));
        }
        for (_, counter) in &mut recipe.parts {
            let everywhere = |code: Code, pmu: Option<&Pmu>| {
                let cpus = pmu
                    .and_then(Pmu::cpus)
                    .unwrap_or_else(|| self.host.online_cpus());
                Counter::Shared(
                    Code {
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
                    everywhere(code, self.cores[usize::from(kind)].pmu.as_ref())
                }
                Counter::Software(code) if wants_socket => everywhere(code, None),
                counter => self.readable_in_user_space(with_modes(counter, modes)),
            };
        }
        Ok(recipe)
    }

    /// Arm has a bit by which a counter asks for that.
    fn readable_in_user_space(&self, mut counter: Counter) -> Counter {
        if let Counter::Core(kind, code) = &mut counter
            && let Some(pmu) = &self.cores[usize::from(*kind)].pmu
            && let Ok(request) = sysfs::encode(pmu, "rdpmc")
        {
            code.config[1] |= request.code.config[1];
        }
        counter
    }

    fn cpu_lacks_it(&self) -> Refusal {
        Refusal::Lacking(Cause::of_no_definition(&self.model.title))
    }

    fn explain(&self, refusal: Refusal) -> Cause {
        match refusal {
            Refusal::Malformed(cause) => cause,
            Refusal::Lacking(cause) => self.no_hardware().cloned().unwrap_or(cause),
            Refusal::Unknown(name) if name.parse::<i64>().is_ok() => Cause::new(
                format!("there is no group {name}"),
                "pat_avail lists the groups",
            ),
            Refusal::Unknown(name) => {
                let nearest = cause::nearest(&name, self.all_names().iter().map(String::as_str));
                let mut cure = format!("the nearest is {}", nearest.unwrap_or_default());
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

    fn spelling(&self, name: &str) -> String {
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

/// Takes off perf's `:u`, `:k` or `:uk`, which after a slash has no colon.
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
