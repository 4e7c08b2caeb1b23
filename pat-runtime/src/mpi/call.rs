//! One call of a wrapped function.

use std::cell::Cell;

use pat_format::records::{NodeKind, Traffic};

use super::argument::Argument;
use super::library::{LIBRARY, Library};
use super::symbols::Next;
use super::{communicators, lifecycle};
use crate::recorder::{Entry, Local, site::Site};
use crate::run::{self, Role};

/// A wrapped function.
pub(super) struct Function {
    site: Site,
    sync_site: Site,
    /// For `MPI_X`, and for `PMPI_X`.
    pub(super) next: [Next; 2],
}

impl Function {
    pub(super) const fn new(name: &'static str, next: [Next; 2]) -> Self {
        let (site, sync_site) = (
            Site::named(NodeKind::MPI, name),
            Site::named(NodeKind::MPI_SYNC, name),
        );
        Self {
            site,
            sync_site,
            next,
        }
    }
}

/// What the wrappers keep for each thread.
pub(crate) struct ThreadState {
    /// Set during a call, so that the library's calls to itself are not counted.
    is_in_call: Cell<bool>,
    /// What a follower saw as the return address of the call that it is passing on; else 0.
    call_site: Cell<usize>,
}

impl ThreadState {
    pub(crate) const fn new() -> Self {
        Self {
            is_in_call: Cell::new(false),
            call_site: Cell::new(0),
        }
    }

    pub(crate) fn set_call_site(&self, return_address: usize) {
        self.call_site.set(return_address);
    }
}

/// A call that the program made. Dropping it ends the call, so an exception that an error handler
/// throws leaves all in order.
pub(super) struct Call<'a> {
    local: &'a Local,
    function: &'static Function,
    return_address: usize,
    is_recorded: bool,
}

impl<'a> Call<'a> {
    /// `None` if the call is only to be passed on.
    #[inline(always)]
    pub(super) fn begin(
        local: &'a Local,
        function: &'static Function,
        return_address: usize,
    ) -> Option<Self> {
        let forwarded = local.mpi.call_site.take();
        if local.mpi.is_in_call.get() || !local.has_fast_cursor() && is_follower(return_address) {
            return None;
        }
        local.mpi.is_in_call.set(true);
        let return_address = if forwarded == 0 {
            return_address
        } else {
            forwarded
        };
        Some(Self {
            local,
            function,
            return_address,
            is_recorded: false,
        })
    }

    /// Starts the call's time.
    #[inline(always)]
    pub(super) fn enter(&mut self) {
        self.is_recorded = self
            .local
            .enter(&self.function.site, self.return_address, Entry::Call);
    }

    /// Times the wait for the other ranks, with a barrier that every rank enters, recorded or not.
    ///
    /// # Safety
    /// `comm` must be the communicator of this collective call.
    #[inline]
    pub(super) unsafe fn synchronize(&self, comm: Argument) {
        if let Some(library) = lifecycle::library_if_synchronizing() {
            // SAFETY: the caller's promise.
            unsafe { self.wait_for_others(library, comm) };
        }
    }

    unsafe fn wait_for_others(&self, library: &Library, comm: Argument) {
        let handle = library.abi.handle(comm);
        // The program's own call is to raise the error for a null handle, and only once.
        if handle == library.abi.comm_null || handle.0 == 0 {
            return;
        }
        // SAFETY: the program is about to use it in the same way.
        let comm = unsafe { library.communicator(comm) };
        // Another job may not be measured, or may have decided otherwise.
        if communicators::is_within_world(comm) {
            let _errno = crate::os::KeepErrno::new();
            let site = &self.function.sync_site;
            let is_recorded = self.local.enter(site, self.return_address, Entry::Call);
            comm.barrier();
            if is_recorded {
                self.local.leave(site);
            }
        }
    }

    /// The means to count what this call sent, if it is recorded and the ABI is known.
    #[inline(always)]
    pub(super) fn meter(&self) -> Option<Meter<'_>> {
        let library = LIBRARY.get().filter(|_| self.is_recorded)?;
        Some(Meter {
            library,
            local: self.local,
        })
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recorded {
            self.local.leave(&self.function.site);
        }
        self.local.mpi.is_in_call.set(false);
    }
}

#[cold]
fn is_follower(return_address: usize) -> bool {
    let Role::Follower(leader) = run::role() else {
        return false;
    };
    (leader.set_call_site)(return_address);
    true
}

/// Counts the traffic of a call that has succeeded.
///
/// Its unsafe methods all ask the same: each argument must be the one of that name in that call.
#[derive(Clone, Copy)]
pub(super) struct Meter<'a> {
    pub(super) library: &'static Library,
    local: &'a Local,
}

impl Meter<'_> {
    #[inline]
    pub(super) unsafe fn bytes(self, count: Argument, datatype: Argument) -> u64 {
        // SAFETY: the call has just used the type.
        unsafe {
            self.library
                .bytes(count.count(), self.library.abi.handle(datatype))
        }
    }

    #[inline]
    pub(super) fn count_message(self, traffic: Traffic, bytes: u64) {
        self.local.count_message(traffic, bytes);
    }

    /// `receiver` is a world rank, or `None` for a process of another job.
    #[inline]
    pub(super) fn count_for_partner(self, receiver: Option<u32>, traffic: Traffic, bytes: u64) {
        if let Some(receiver) = receiver {
            self.local.count_for_partner(receiver, traffic, bytes);
        }
    }
}
