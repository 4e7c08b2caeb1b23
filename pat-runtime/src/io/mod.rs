//! Times and counts the program's file I/O, for `-g io`.
//!
//! A program may read and write in a signal handler or inside its allocator, so nothing on the way
//! of a call allocates, or takes a lock with signals unblocked.

interposing! {
    pub(crate) mod c_library;
}
pub(crate) mod files;

use crate::run::{self, Session, settings};

/// The session, if it records I/O.
pub(crate) fn session() -> Option<&'static Session> {
    run::session().filter(|_| settings::get().launch.traces_io)
}
