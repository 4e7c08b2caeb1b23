//! A call's arguments as tracing sees them: found by their names in its signature, so that all
//! functions share one copy of the code. Each stage of the call has a type, which gives only the
//! arguments that are valid then.

use std::ffi::c_int;

use super::argument::{Argument, Handle, Handles};
use super::communicator::Communicator;
use super::data::Data;
use super::library::{LibraryRef, StatusBuffer, output_of};
use super::signature::{Operation, Parameter, Signature};

/// The parameters that are plain numbers in every function that has them.
const NUMBERS: [&str; 13] = [
    "count", "rcount", "tcount", "dest", "source", "tag", "rtag", "root", "target", "rank",
    "colour", "key", "required",
];

/// Memory that a thread's calls use in turn.
#[derive(Default)]
pub(crate) struct Scratch {
    /// What a call gets instead of `MPI_STATUS_IGNORE`.
    statuses: Vec<StatusBuffer>,
    /// A copy of its array of requests.
    requests: Vec<u8>,
}

struct Arguments<'call> {
    library: LibraryRef<'call>,
    signature: &'static Signature,
    values: &'call mut [Argument],
    is_large: bool,
    scratch: &'call mut Scratch,
}

impl Arguments<'_> {
    fn get(&self, parameter: Parameter) -> Option<Argument> {
        Some(self.values[self.signature.position(parameter)?])
    }

    fn int(&self, parameter: Parameter) -> Option<c_int> {
        self.get(parameter).map(Argument::int)
    }

    /// How many requests, and statuses, a function that takes arrays of them has; else 1.
    fn array_len(&self, array: Parameter) -> usize {
        match (self.get(array), self.get(Parameter::Count)) {
            (Some(_), Some(count)) => count.count(false) as usize,
            _ => 1,
        }
    }

    /// The requests that the program has passed in.
    fn requests(&self) -> Option<Handles<'_>> {
        use Operation::{Cancel, Complete, Start};
        if !matches!(self.signature.operation, Start | Complete | Cancel) {
            return None;
        }
        let array = self
            .get(Parameter::Requests)
            .or(self.get(Parameter::Request))?;
        // SAFETY: these operations read this many.
        unsafe { Handles::new(self.library, array, self.array_len(Parameter::Requests)) }
    }

    fn status_position(&self) -> Option<usize> {
        let position = |parameter| self.signature.position(parameter);
        position(Parameter::Status).or(position(Parameter::Statuses))
    }
}

/// A call that has not yet reached the library. Its arguments may be wrong, so it allows no query.
pub(crate) struct PendingCall<'call> {
    arguments: Arguments<'call>,
    real: &'call dyn Fn(&[Argument]) -> c_int,
}

impl<'call> PendingCall<'call> {
    /// # Safety
    /// `values` must be the arguments of the call that the thread is in, to a function with this
    /// signature, and `real` must pass them to that function.
    pub(crate) unsafe fn new(
        library: LibraryRef<'call>,
        signature: &'static Signature,
        values: &'call mut [Argument],
        is_large: bool,
        scratch: &'call mut Scratch,
        real: &'call dyn Fn(&[Argument]) -> c_int,
    ) -> Self {
        let arguments = Arguments {
            library,
            signature,
            values,
            is_large,
            scratch,
        };
        Self { arguments, real }
    }

    pub(crate) fn operation(&self) -> Operation {
        self.arguments.signature.operation
    }

    /// The counts, ranks and tags, with their names.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let arguments = &self.arguments;
        let all = arguments.signature.names.iter().zip(&*arguments.values);
        let numbers = all.filter(|(name, _)| NUMBERS.contains(name));
        numbers.map(|(&name, value)| {
            if arguments.is_large && name.ends_with("count") {
                (name, value.0 as i64 as f64)
            } else {
                (name, value.int().into())
            }
        })
    }

    /// Copies the requests of a wait or a test, which the call overwrites as they complete.
    pub(crate) fn save_requests(&mut self) {
        let mut copy = std::mem::take(&mut self.arguments.scratch.requests);
        match self.arguments.requests() {
            Some(requests) => requests.copy_to(&mut copy),
            None => copy.clear(),
        }
        self.arguments.scratch.requests = copy;
    }

    /// The request or communicator that the call frees.
    pub(crate) fn freed(&self) -> Option<Handle> {
        let freed = self.arguments.get(Parameter::Freed)?;
        // SAFETY: the call is about to read it.
        unsafe { Handles::new(self.arguments.library, freed, 1) }?
            .iter()
            .next()
    }

    /// Makes the call fill in statuses of ours, if the program ignores them.
    pub(crate) fn require_statuses(&mut self) {
        let arguments = &mut self.arguments;
        if let Some(position) = arguments.status_position()
            && arguments.values[position].0 == arguments.library.abi.status_ignore
        {
            let len = arguments.array_len(Parameter::Statuses);
            let statuses = &mut arguments.scratch.statuses;
            if statuses.len() < len.max(1) {
                statuses.resize(len.max(1), StatusBuffer::default());
            }
            arguments.values[position].0 = statuses.as_mut_ptr().expose_provenance();
        }
    }

    /// Calls the library.
    #[inline]
    pub(crate) fn run(self) -> ReturnedCall<'call> {
        ReturnedCall {
            code: (self.real)(self.arguments.values),
            call: SucceededCall(self.arguments),
        }
    }
}

pub(crate) struct ReturnedCall<'call> {
    code: c_int,
    call: SucceededCall<'call>,
}

impl<'call> ReturnedCall<'call> {
    pub(crate) fn code(&self) -> c_int {
        self.code
    }

    pub(crate) fn succeeded(&self) -> Option<&SucceededCall<'call>> {
        (self.code == 0).then_some(&self.call)
    }
}

/// A call that has succeeded. A method gives `None` if the function has no such parameter.
pub(crate) struct SucceededCall<'call>(Arguments<'call>);

/// The communicator that a call has created for this rank.
pub(crate) enum NewCommunicator<'call> {
    /// A mere handle, since that of `MPI_Comm_idup` is not ready for queries.
    Duplicate(Handle),
    Other(Communicator<'call>),
}

/// Inputs.
impl SucceededCall<'_> {
    pub(crate) fn operation(&self) -> Operation {
        self.0.signature.operation
    }

    pub(crate) fn comm(&self) -> Option<Communicator<'_>> {
        let handle = self.0.library.abi.handle(self.0.get(Parameter::Comm)?);
        // SAFETY: the call has used it, and has not freed it.
        Some(unsafe { Communicator::new(self.0.library, handle) })
    }

    /// The destination, tag and data of a send.
    pub(crate) fn send(&self) -> Option<(c_int, c_int, Data<'_>)> {
        let (dest, tag) = (self.0.int(Parameter::Dest)?, self.0.int(Parameter::Tag)?);
        let count = self.0.get(Parameter::Count)?.count(self.0.is_large);
        let datatype = self.0.get(Parameter::Datatype)?;
        // SAFETY: a call with a destination has used the datatype.
        Some((dest, tag, unsafe {
            Data::new(self.0.library, count, datatype)
        }))
    }

    /// The source and tag that a receive or probe asks for; negative ones are wildcards. `None` for
    /// `MPI_PROC_NULL` too.
    pub(crate) fn receive(&self) -> Option<(c_int, c_int)> {
        let source = self.0.int(Parameter::Source)?;
        let tag = self
            .0
            .int(Parameter::ReceiveTag)
            .or(self.0.int(Parameter::Tag))?;
        (source != self.0.library.abi.proc_null).then_some((source, tag))
    }

    pub(crate) fn root(&self) -> Option<c_int> {
        self.0.int(Parameter::Root)
    }

    /// The count of a collective: that of its receive buffer, if it has two.
    pub(crate) fn count(&self) -> Option<u64> {
        let count = self
            .0
            .get(Parameter::ReceiveCount)
            .or(self.0.get(Parameter::Count))?;
        Some(count.count(self.0.is_large))
    }

    /// Of the collectives, only persistent ones and those that create communicators take hints.
    pub(crate) fn is_persistent_collective(&self) -> bool {
        self.0.get(Parameter::Info).is_some() && self.0.get(Parameter::NewComm).is_none()
    }

    /// How many requests `save_requests` has copied.
    fn saved_request_count(&self) -> usize {
        self.0.scratch.requests.len() / self.0.library.abi.handle_bytes()
    }

    fn saved_request(&self, index: usize) -> Option<Handle> {
        if index >= self.saved_request_count() {
            return None;
        }
        let copy = Argument(self.0.scratch.requests.as_ptr().expose_provenance());
        // SAFETY: the index lies in the copy.
        Some(unsafe { self.0.library.abi.handle_at(copy, index) })
    }

    /// The requests of a start or a cancellation.
    pub(crate) fn requests(&self) -> impl Iterator<Item = Handle> {
        self.0.requests().into_iter().flat_map(Handles::iter)
    }
}

/// Outputs.
impl SucceededCall<'_> {
    fn handle_output(&self, parameter: Parameter) -> Option<Handle> {
        // SAFETY: it is used for `request` and `newcomm`, which the call has written.
        Some(unsafe { self.0.library.abi.handle_at(self.0.get(parameter)?, 0) })
    }

    fn int_output(&self, parameter: Parameter) -> Option<c_int> {
        // SAFETY: it is used for `flag` and `done`, which the call has written.
        Some(unsafe { self.0.get(parameter)?.element(0) })
    }

    /// The request that the call has created.
    pub(crate) fn request(&self) -> Option<Handle> {
        self.handle_output(Parameter::Request)
    }

    /// `None` too if this rank is no member.
    pub(crate) fn new_communicator(&self) -> Option<NewCommunicator<'_>> {
        let handle = self.handle_output(Parameter::NewComm)?;
        if handle == self.0.library.abi.comm_null {
            return None;
        }
        if self.operation() == Operation::Duplicate {
            return Some(NewCommunicator::Duplicate(handle));
        }
        // SAFETY: a blocking call has just created it.
        let comm = unsafe { Communicator::new(self.0.library, handle) };
        Some(NewCommunicator::Other(comm))
    }

    /// Whether a test or a nonblocking probe has found nothing.
    pub(crate) fn is_flag_false(&self) -> bool {
        self.int_output(Parameter::Flag) == Some(0)
    }

    /// How many statuses, and indices, the call has written.
    fn output_len(&self) -> usize {
        if self.is_flag_false() {
            return 0;
        }
        match self.int_output(Parameter::Done) {
            // `MPI_UNDEFINED` is negative.
            Some(done) => usize::try_from(done).unwrap_or(0),
            None => self.0.array_len(Parameter::Statuses),
        }
    }

    /// The indices of the requests that an `any` or `some` function has completed, in the order of
    /// their statuses. `MPI_UNDEFINED` is negative.
    fn completed_indices(&self) -> Option<impl Iterator<Item = c_int>> {
        let indices = self
            .0
            .get(Parameter::Index)
            .or(self.0.get(Parameter::Indices))?;
        // SAFETY: the call has written this many.
        Some((0..self.output_len()).map(move |position| unsafe { indices.element(position) }))
    }

    /// Visits the saved requests that a wait or a test has completed, each with the index of its
    /// status.
    pub(crate) fn for_each_completed(&self, mut visit: impl FnMut(Handle, usize)) {
        let mut visit = |index: usize, status_index| {
            if let Some(request) = self.saved_request(index) {
                visit(request, status_index);
            }
        };
        if self.is_flag_false() {
            return;
        }
        match self.completed_indices() {
            Some(indices) => (indices.zip(0..)).for_each(|(index, at)| visit(index as usize, at)),
            None => (0..self.saved_request_count()).for_each(|index| visit(index, index)),
        }
    }

    /// `None` too if the call has not filled it in.
    pub(crate) fn status(&self, index: usize) -> Option<Status<'_>> {
        let (library, first) = (self.0.library, self.0.values[self.0.status_position()?]);
        if first.0 == library.abi.status_ignore || first.is_null() || index >= self.output_len() {
            return None;
        }
        let address = Argument(first.0 + index * library.abi.status_bytes);
        Some(Status { library, address })
    }
}

/// An `MPI_Status` that the call has filled in.
#[derive(Clone, Copy)]
pub(crate) struct Status<'call> {
    library: LibraryRef<'call>,
    address: Argument,
}

impl Status<'_> {
    pub(crate) fn source_and_tag(self) -> [c_int; 2] {
        let source = self.library.abi.status_source;
        // SAFETY: the status is filled in, and its tag follows its source in every ABI.
        [source, source + 1].map(|field| unsafe { self.address.element(field) })
    }

    pub(crate) fn is_cancelled(self) -> bool {
        let status = std::ptr::with_exposed_provenance(self.address.0);
        // SAFETY: the status is filled in.
        output_of(|flag| unsafe { (self.library.functions.test_cancelled)(status, flag) }) != 0
    }
}
