//! What a wrapped function does, and where its parameters are. Both come from its row of the table.

/// What a call does, as far as a full trace is concerned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Nothing,
    Finalize,
    /// It sends if it has a `dest`, and receives if it has a `source`. With a `request` it is
    /// nonblocking.
    Transfer,
    /// As `Transfer`, but at each start of the request.
    Persistent,
    Probe,
    Start,
    /// A wait or a test.
    Complete,
    Cancel,
    FreeRequest,
    /// A collective in which each member waits for all others.
    AllToAll,
    OneToAll,
    AllToOne,
    /// A collective in which each member waits for some others, or for all unless their counts are
    /// 0.
    SomeToAll,
    /// A neighbourhood collective. The report looks for no waits in it.
    Neighbourhood,
    /// Creates a communicator with the members of `comm`.
    Duplicate,
    /// A collective on `comm` that creates communicators.
    Split,
    /// Creates a communicator without a collective on a parent.
    Create,
    FreeCommunicator,
}

/// The parameters that tracing reads. In rows with `traces`, their names have no other meaning.
#[derive(Clone, Copy)]
pub(super) enum Parameter {
    Count,
    ReceiveCount,
    Datatype,
    Dest,
    Source,
    Tag,
    ReceiveTag,
    Root,
    Comm,
    NewComm,
    Freed,
    Request,
    Requests,
    Status,
    Statuses,
    Flag,
    Index,
    Indices,
    Done,
    Info,
}

/// Their names in the table, in the same order.
const NAMES: [&str; Parameter::Info as usize + 1] = [
    "count", "rcount", "datatype", "dest", "source", "tag", "rtag", "root", "comm", "newcomm",
    "freed", "request", "requests", "status", "statuses", "flag", "index", "indices", "done",
    "info",
];

pub(crate) struct Signature {
    pub(super) operation: Operation,
    pub(super) names: &'static [&'static str],
    positions: [Option<u8>; NAMES.len()],
}

impl Signature {
    pub(crate) const fn new(operation: Operation, names: &'static [&'static str]) -> Self {
        let (mut positions, mut parameter) = ([None; NAMES.len()], 0);
        while parameter < NAMES.len() && !matches!(operation, Operation::Nothing) {
            positions[parameter] = position_of(NAMES[parameter], names);
            parameter += 1;
        }
        Self {
            operation,
            names,
            positions,
        }
    }

    /// Whether the function completes or frees requests.
    #[inline(always)]
    pub(crate) fn ends_requests(&self) -> bool {
        matches!(self.operation, Operation::Complete | Operation::FreeRequest)
    }

    /// `None` if the function has no such parameter.
    pub(super) fn position(&self, parameter: Parameter) -> Option<usize> {
        self.positions[parameter as usize].map(usize::from)
    }
}

const fn position_of(name: &str, names: &[&str]) -> Option<u8> {
    let mut position = 0;
    while position < names.len() {
        if is_same(names[position], name) {
            return Some(position as u8);
        }
        position += 1;
    }
    None
}

const fn is_same(a: &str, b: &str) -> bool {
    let (a, b, mut at) = (a.as_bytes(), b.as_bytes(), 0);
    while at < a.len() && a.len() == b.len() && a[at] == b[at] {
        at += 1;
    }
    at == a.len() && at == b.len()
}
