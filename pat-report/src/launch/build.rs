//! The `pat_build` command.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Parser};
use object_rewrite::Rewriter;

use super::program::Program;
use super::tracing::Tracing;
use super::{LIBRARY, headers, sibling};
use crate::command::{failure, tell_as};

/// The runtime reads its orders from a soname that starts with this word.
const MARK: &str = "pat_build";

/// Writes a copy of a program that measures itself, or prints the flags for the API.
///
/// The copy needs no pat_run, but loads the runtime from where pat is installed.
#[derive(Parser)]
#[command(
    name = "pat_build",
    version,
    group = ArgGroup::new("job").required(true).multiple(true),
    after_help = "Examples:
  pat_build -g mpi app && mpirun -n 8 ./app+pat
  cc -finstrument-functions -o app app.c && pat_build -T solve,halo app
  cc $(pat_build --cflags) app.c $(pat_build --libs)"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    tracing: Tracing,
    /// Write this file [default: PROGRAM+pat, in the current folder]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file, even if pat_build did not write it
    #[arg(short)]
    force: bool,
    /// Print the compiler's flags for pat_api.h and pat_apif.h
    #[arg(long, visible_alias = "fflags", group = "job")]
    cflags: bool,
    /// Print the path of the Fortran module's source
    #[arg(long, group = "job")]
    module: bool,
    /// Print the linker's flags
    #[arg(long, group = "job")]
    libs: bool,
    /// A compiled program
    #[arg(group = "job", conflicts_with_all = ["cflags", "module", "libs"])]
    program: Option<PathBuf>,
}

/// Runs `pat_build` with the process's arguments.
pub fn pat_build() -> ExitCode {
    let arguments = Arguments::parse();
    let result = match &arguments.program {
        Some(program) => build(program, &arguments),
        None => print_flags(&arguments),
    };
    result.map_or_else(|error| failure("pat_build", &error), |()| ExitCode::SUCCESS)
}

fn print_flags(arguments: &Arguments) -> Result<()> {
    let mut flags = Vec::new();
    if arguments.cflags {
        flags.push(format!("-DCRAYPAT -I{}", one_word(&headers::folder()?)?));
    }
    if arguments.module {
        flags.push(one_word(&headers::folder()?.join(headers::MODULE))?.into());
    }
    if arguments.libs {
        let library = sibling(LIBRARY)?;
        let folder = one_word(library.parent().unwrap_or(&library))?;
        // The wrappers define most of MPI, so a linker would find its library unneeded.
        flags.push(format!(
            "-L{folder} -Wl,-rpath,{folder} -Wl,--no-as-needed -l:{LIBRARY}"
        ));
    }
    Ok(writeln!(io::stdout(), "{}", flags.join(" "))?)
}

/// A path that stays whole and literal in `$(…)`, in a makefile and after `-Wl,`.
fn one_word(path: &Path) -> Result<&str> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+@=~%".contains(letter);
    path.to_str().filter(|text| text.chars().all(is_plain)).with_context(|| {
        format!("{path:?} cannot be part of a compiler's flags; use a folder without spaces or punctuation for pat and XDG_CACHE_HOME")
    })
}

fn build(path: &Path, arguments: &Arguments) -> Result<()> {
    let program = Program::read(path)?;
    if program.is_static
        && let Some(obstacle) = program.obstacle()
    {
        bail!(obstacle);
    }
    let mut words = vec![MARK.to_owned()];
    words.extend(arguments.tracing.words(Some(&program))?);
    let output = arguments.output.clone().unwrap_or_else(|| {
        let mut name = path.file_name().unwrap_or_default().to_owned();
        name.push("+pat");
        name.into()
    });
    let bytes = fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    ensure!(
        !is_built(&bytes),
        "{path:?} was written by pat_build; give it the original program"
    );
    if let Ok(old) = fs::read(&output) {
        ensure!(
            output.canonicalize()? != path.canonicalize()?,
            "{output:?} is the program itself; name another file with -o"
        );
        ensure!(
            arguments.force || is_built(&old),
            "{output:?} exists and was not written by pat_build; -f replaces it"
        );
    }
    let copy = with_runtime(&bytes, &sibling(LIBRARY)?, &words.join(" "))
        .with_context(|| format!("cannot rewrite {path:?}; start it with pat_run instead"))?;
    replace(&output, &copy).with_context(|| format!("cannot write {output:?}"))?;
    program
        .blind_spot()
        .inspect(|warning| tell_as("pat_build", warning));
    tell_as("pat_build", &format!("wrote {}", output.display()));
    Ok(())
}

fn is_built(bytes: &[u8]) -> bool {
    Rewriter::read(bytes).is_ok_and(|it| {
        it.elf_soname()
            .is_some_and(|name| name.starts_with(MARK.as_bytes()))
    })
}

/// The runtime comes before all other libraries, as if it were preloaded. Code stays where it is.
fn with_runtime(program: &[u8], library: &Path, orders: &str) -> Result<Vec<u8>> {
    let mut rewriter = Rewriter::read(program)?;
    rewriter.elf_add_needed(&[library.as_os_str().as_bytes().to_vec()])?;
    rewriter.elf_set_soname(orders.into())?;
    let mut copy = Vec::new();
    rewriter.write(&mut copy)?;
    Ok(copy)
}

/// With a new file, since a job may be running the old one.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    if file.is_file() {
        fs::remove_file(file)?;
    }
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o777)
        .open(file)?
        .write_all(bytes)
}
