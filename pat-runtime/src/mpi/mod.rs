//! Wraps MPI's C interface without being built against any MPI.
//!
//! Each function in [`table`] is exported as `MPI_X` and as `PMPI_X`, since Fortran bindings call
//! either. The ABI is found when MPI has started. MPI is asked about a call's arguments only after
//! the call has succeeded, so our questions never raise an error that the program would see.

mod abi;
mod agreement;
mod argument;
mod call;
mod collectives;
mod communicators;
mod library;
mod lifecycle;
mod point_to_point;
mod symbols;
#[macro_use]
mod wrapper;
// A static program has MPI's own definitions in it, and no loader to find them by.
#[cfg(not(target_feature = "crt-static"))]
mod table;

pub(crate) use call::ThreadState;
