//! Saves the record before `exec` replaces the program, which runs no exit handlers.

use pat_format::records::Cause;

use crate::os::detour::detour;
use crate::os::loader::Hidden;

macro_rules! before_each {
    ($($real:ident = $name:literal,)*) => {
        $(
            static $real: Hidden = Hidden::new(concat!($name, "\0"));
            detour!($name, |_| {
                save();
                $real.get().unwrap_or_else(|| crate::os::exit_like_the_loader())
            });
        )*

        /// The functions may be called after `vfork`, where the loader may not.
        pub(super) fn find_the_real_functions() {
            $($real.get();)*
        }
    };
}

// Inside the C library they call each other directly, so each needs its own detour.
before_each! {
    EXECL = "execl",
    EXECLE = "execle",
    EXECLP = "execlp",
    EXECV = "execv",
    EXECVE = "execve",
    EXECVP = "execvp",
    EXECVPE = "execvpe",
    FEXECVE = "fexecve",
}

/// It is no last file: if `exec` fails, the program goes on.
fn save() {
    if let Some(session) = super::session().filter(|it| it.has_probes()) {
        session.flush(Cause::Exit);
    }
}
