//! Reads a call's arguments, and makes our queries. With `exports`, it has all `unsafe` of `mpi`.
//!
//! It trusts two things, and nothing else in `mpi`:
//!
//! - The program calls MPI correctly. Before a call, the pointers and handles that MPI is about to
//!   read are valid or null. After a call has succeeded, so is each argument that the standard calls
//!   significant on this rank, and each output is written.
//! - Each row of the table has the standard's parameters, and makes its views of the right ones.
//!
//! A wrapper holds its parameters as opaque [`Argument`]s. From these, [`views`] and [`traced`]
//! make the typed values that the rest of `mpi` works with. Those cannot outlive the call or leave
//! its thread, and they give no access to an argument that is not significant, or past an array's
//! end.

#![allow(unsafe_code)]

mod abi;
mod argument;
mod cache;
mod call_site;
mod communicator;
mod data;
mod group;
mod library;
pub(super) mod signature;
mod symbols;
pub(super) mod traced;
pub(super) mod views;
pub(super) mod world;

pub(super) use argument::{Argument, Handle, Handles};
pub(super) use cache::{end_thread, forget_all_ranks, forget_ranks_of};
pub(super) use call_site::CallSite;
pub(super) use communicator::{Communicator, Target};
pub(super) use data::{Blocks, Data, FileData, Layout, NeighbourBlocks, SpareStatus};
pub(super) use library::{LibraryRef, LiveRequest, is_abi_known, is_initialized};
