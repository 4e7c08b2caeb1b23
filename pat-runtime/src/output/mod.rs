//! Writes the process's files. Once a [`Destination`] is made, nothing here allocates or waits for
//! a lock, since a signal may have stopped the thread that holds it.

mod destination;
mod events;
mod flusher;
mod shared;
mod snapshot;
mod store;

pub(crate) use destination::Destination;
pub(crate) use flusher::Flusher;
