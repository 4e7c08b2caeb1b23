//! Starts an unmodified program with the runtime preloaded.

// Rust's own `main` would ignore SIGPIPE and reopen closed standard streams, and the program would
// inherit both.
#![no_main]

use std::convert::Infallible;
use std::ffi::{CString, OsString, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, io, ptr};

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, Parser, ValueEnum, error::ErrorKind};

const LAUNCHERS: [&str; 6] = ["mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun"];

/// Measures an unmodified program: times and counts its MPI calls.
///
/// Put it between the launcher and the program. The PAT_RT_* variables apply.
#[derive(Parser)]
#[command(
    name = "pat_run",
    version,
    after_help = "Examples:
  mpirun -n 8 pat_run -g mpi lmp -in in.melt
  PAT_RT_EXPDIR_NAME=run1 srun pat_run ./app"
)]
struct Arguments {
    /// Groups of calls to trace, with commas
    #[arg(
        short,
        value_name = "GROUPS",
        value_delimiter = ',',
        ignore_case = true
    )]
    groups: Vec<Group>,
    /// The same as -g mpi
    #[arg(short = 'w')]
    trace: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Also time the wait before collectives, with a barrier
    Mpi,
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let arguments = Arguments::parse();
    let program = Path::new(&arguments.command[0]);
    if program
        .file_stem()
        .is_some_and(|name| LAUNCHERS.iter().any(|launcher| name == *launcher))
    {
        let cure = format!(
            "the launcher comes first: {} … pat_run PROGRAM",
            program.display()
        );
        Arguments::command()
            .error(ErrorKind::InvalidValue, cure)
            .exit();
    }
    let Err(error) = become_the_program(&arguments);
    eprintln!("pat_run: {error:#}");
    1
}

fn become_the_program(arguments: &Arguments) -> Result<Infallible> {
    let mut preload = find_library()?.into_os_string();
    // Ours comes first, and passes each call on to a tool that is preloaded already.
    if let Some(users) = env::var_os("LD_PRELOAD").filter(|it| !it.is_empty()) {
        preload.extend([":".into(), users]);
    }
    let traces_mpi = arguments.trace || arguments.groups.contains(&Group::Mpi);
    // SAFETY: there is no other thread.
    unsafe {
        env::set_var("LD_PRELOAD", preload);
        env::set_var("PAT_RUN_PID", std::process::id().to_string());
        env::set_var("PAT_RUN_GROUPS", if traces_mpi { "mpi" } else { "" });
    }
    let words = arguments
        .command
        .iter()
        .map(|word| CString::new(word.clone().into_vec()));
    let words = words.collect::<Result<Vec<_>, _>>()?;
    let pointers: Vec<_> = words
        .iter()
        .map(|word| word.as_ptr())
        .chain([ptr::null()])
        .collect();
    // SAFETY: these are C strings, and a null pointer ends them. `Command::exec` would reset SIGPIPE.
    unsafe { libc::execvp(pointers[0], pointers.as_ptr()) };
    let (error, program) = (io::Error::last_os_error(), Path::new(&arguments.command[0]));
    if error.kind() == io::ErrorKind::NotFound
        && program.is_file()
        && program.components().count() == 1
    {
        bail!(
            "{program:?} is not on the PATH; write {:?}",
            Path::new(".").join(program)
        );
    }
    Err(error).context(format!("cannot run {program:?}"))
}

fn find_library() -> Result<PathBuf> {
    let library = env::current_exe()
        .context("cannot find its own folder")?
        .with_file_name("pat_preload");
    ensure!(
        library.is_file(),
        "{library:?} is missing; it must be installed beside pat_run"
    );
    let has_separator = library
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b" :".contains(byte));
    ensure!(
        !has_separator,
        "LD_PRELOAD cannot hold the space or colon in {library:?}; install pat in another folder"
    );
    Ok(library)
}
