//! The names and source lines of call paths, and the notes on those that are missing.
//!
//! The first method here that needs a symbol reads those of all modules.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use pat_format::records::NodeKind;

use super::code_table::CodeId;
use super::{CallKind, CallPaths, Group};
use crate::ids::PathId;
use crate::symbols::SourceLine;

/// What follows the line in an OpenMP construct's name; `None` for nodes that are no constructs.
fn construct_suffix(kind: NodeKind) -> Option<&'static str> {
    match kind {
        NodeKind::OMP_WORK => Some(""),
        NodeKind::OMP_WAIT => Some("(wait)"),
        NodeKind::OMP_OVERHEAD => Some("(ovhd)"),
        _ => None,
    }
}

impl CallPaths {
    pub fn name(&self, id: PathId) -> &str {
        if self.is_own_line(id)
            && let Some(region) = self.measured_in(id)
        {
            return self.name(region);
        }
        if self.is_construct(id) {
            return self.construct_name(id);
        }
        let path = self.get(id);
        match path.function {
            Some(function) if path.name.is_empty() => &self.code.resolve(function).function,
            _ => &path.name,
        }
    }

    /// The names of a path and of its callers, outermost first.
    pub fn labels(&self, id: PathId) -> Vec<String> {
        let inside_out = [id].into_iter().chain(self.callers(id));
        let mut labels: Vec<String> = inside_out.map(|path| self.name(path).into()).collect();
        labels.reverse();
        labels
    }

    /// `None` unless it is an MPI call, or the wait in one.
    pub fn call_kind(&self, id: PathId) -> Option<CallKind> {
        let group = self.group(id);
        matches!(group, Group::Mpi | Group::MpiSync)
            .then(|| CallKind::of(self.name(id), group == Group::MpiSync))
    }

    pub fn is_mpi_io(&self, id: PathId) -> bool {
        self.name(id).starts_with("MPI_File_")
    }

    /// The function that made the call, if the probe recorded the call site.
    pub fn calling_function(&self, id: PathId) -> Option<&str> {
        if self.is_construct(id) {
            return None;
        }
        if let Some(caller) = self.caller_in_python(id) {
            return Some(self.name(caller));
        }
        Some(&self.code.resolve(self.get(id).call_site?).function)
    }

    /// Where the region is annotated, or the call was made.
    pub fn source(&self, id: PathId) -> Option<&SourceLine> {
        let path = self.get(self.caller_in_python(id).unwrap_or(id));
        if let Some(annotation) = &path.annotation {
            return Some(annotation);
        }
        let code = path.call_site.or(path.function)?;
        self.code.resolve(code).source.as_ref()
    }

    pub fn has_sampled_lines(&self) -> bool {
        self.sampled.has_lines
    }

    /// The name of the file that holds its code, or else what kind of time it is.
    pub fn library(&self, id: PathId) -> Cow<'_, str> {
        let path = self.get(id);
        if !path.module.is_empty() {
            return path.module.as_str().into();
        }
        match path.kind {
            NodeKind::ROOT | NodeKind::USER | NodeKind::OMP_WORK
                if self.group(id) == Group::User =>
            {
                "(without samples)".into()
            }
            _ if self.name(id).starts_with('(') => self.name(id).into(),
            _ => format!("({})", self.group(id).label()).into(),
        }
    }

    /// Whether it is time asleep, in the kernel or waiting for a CPU.
    pub fn is_state(&self, id: PathId) -> bool {
        matches!(
            self.get(id).kind,
            NodeKind::ASLEEP
                | NodeKind::IN_KERNEL
                | NodeKind::ASLEEP_OR_IN_KERNEL
                | NodeKind::RUNNABLE
        )
    }

    /// Whether it is an OpenMP construct, or the wait or overhead at one.
    pub fn is_construct(&self, id: PathId) -> bool {
        construct_suffix(self.get(id).kind).is_some()
    }

    /// Such as `LOOP@solver.c:40`.
    fn construct_name(&self, id: PathId) -> &str {
        let name = |id| {
            let path = self.get(id);
            let suffix = construct_suffix(path.kind)?;
            let site = path
                .call_site
                .map_or("?".into(), |site| self.site_name(site));
            Some((id, format!("{}@{site}{suffix}", path.name)))
        };
        let all_names = || self.all().filter_map(name).collect();
        &self.construct_names.get_or_init(all_names)[&id]
    }

    fn site_name(&self, site: CodeId) -> String {
        let resolved = self.code.resolve(site);
        match &resolved.source {
            Some(SourceLine { file, line }) => {
                let file = Path::new(file).file_name().unwrap_or_default();
                format!("{}:{line}", file.display())
            }
            // The offset tells apart the constructs of one function.
            None if resolved.is_named => {
                let offset = self.code.address(site).offset;
                format!("{}[{offset:#x}]", resolved.function)
            }
            None => resolved.function.clone(),
        }
    }

    /// The names of the functions whose figures are part of their callers'.
    pub(crate) fn dropped_functions(&self) -> BTreeSet<&str> {
        let functions = self.dropped.iter().map(|&code| self.code.resolve(code));
        functions.map(|resolved| &*resolved.function).collect()
    }

    /// Looks up all addresses now, so that the experiment keeps their symbols.
    pub(crate) fn save_symbols(&self) {
        self.code.resolve_all();
    }

    /// Why some OpenMP constructs have no line; one note for each module.
    pub fn construct_symbol_problems(&self) -> BTreeSet<&str> {
        let constructs = self.all().filter(|&id| self.is_construct(id));
        let sites = constructs.filter_map(|id| self.get(id).call_site);
        let problems = sites.filter_map(|site| self.code.resolve(site).problem.as_deref());
        problems.collect()
    }

    /// Why some instrumented or sampled functions have no name; one note for each module.
    pub fn function_symbol_problems(&self) -> BTreeSet<&str> {
        let by_address = self.paths.iter().filter(|path| path.name.is_empty());
        self.problems(by_address.filter_map(|path| path.function), false)
    }

    /// Why some addresses have no name, or else no line; one note for each module.
    pub fn symbol_problems(&self, needs_lines: bool) -> BTreeSet<&str> {
        self.problems(self.code.ids(), needs_lines)
    }

    /// The problems of this code, and of all that was sampled.
    fn problems(&self, code: impl Iterator<Item = CodeId>, needs_lines: bool) -> BTreeSet<&str> {
        let mut problems = BTreeSet::new();
        for resolved in code.map(|id| self.code.resolve(id)) {
            if needs_lines || !resolved.is_named {
                problems.extend(resolved.problem.as_deref());
            }
        }
        problems.extend(self.sampled.name_problems.iter().map(String::as_str));
        if needs_lines {
            problems.extend(self.sampled.line_problems.iter().map(String::as_str));
        }
        problems
    }
}
