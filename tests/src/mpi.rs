//! The MPI libraries to test with: Debian's two, or those whose prefixes `PAT_TEST_MPI` lists.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use crate::{Run, Sandbox, build};

/// Whose launcher and ABI a library has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Open MPI.
    OpenMpi,
    /// MPICH. Its ranks spin while they wait, so keep to few ranks and calls.
    Mpich,
}

/// One installed MPI.
#[derive(Debug)]
pub struct Mpi {
    /// A word for messages and folders.
    pub name: String,
    /// Its kind.
    pub family: Family,
    /// Empty for the `PATH`.
    bin: PathBuf,
    suffix: String,
    rust_programs: OnceLock<PathBuf>,
    commands: OnceLock<PathBuf>,
}

static DEBIAN: LazyLock<[Mpi; 2]> = LazyLock::new(|| {
    [("openmpi", Family::OpenMpi), ("mpich", Family::Mpich)].map(|(name, family)| Mpi {
        name: name.into(),
        family,
        bin: PathBuf::new(),
        suffix: format!(".{name}"),
        rust_programs: OnceLock::new(),
        commands: OnceLock::new(),
    })
});

static CHOSEN: LazyLock<Option<Vec<Mpi>>> = LazyLock::new(|| {
    Some(
        env::split_paths(&env::var_os("PAT_TEST_MPI")?)
            .map(Mpi::at)
            .collect(),
    )
});

impl Mpi {
    /// The libraries to test with.
    pub fn all() -> &'static [Self] {
        CHOSEN.as_deref().unwrap_or(&*DEBIAN)
    }

    /// Each library in turn, named in the test's output.
    pub fn each() -> impl Iterator<Item = &'static Self> {
        let all = Self::all().iter();
        all.inspect(|mpi| println!("under {}", mpi.name))
    }

    /// Debian's Open MPI, which its applications are built for.
    pub fn open_mpi() -> &'static Self {
        &DEBIAN[0]
    }

    fn at(prefix: PathBuf) -> Self {
        let bin = prefix.join("bin");
        Self {
            name: format!("mpi-{}", prefix.file_name().unwrap().display()),
            family: if bin.join("ompi_info").exists() {
                Family::OpenMpi
            } else {
                Family::Mpich
            },
            bin,
            suffix: String::new(),
            rust_programs: OnceLock::new(),
            commands: OnceLock::new(),
        }
    }

    /// One of its commands, such as `mpicc`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.bin.join(format!("{name}{}", self.suffix))
    }

    /// For a library outside the system's folders, since not every program gets an rpath.
    pub(crate) fn library_path(&self) -> Option<(&str, PathBuf)> {
        let prefix = self.bin.parent()?;
        Some(("LD_LIBRARY_PATH", prefix.join("lib")))
    }

    /// Its launcher, which is stopped if the job hangs. Add `-n` and the program.
    pub fn launcher(&self, sandbox: &Sandbox) -> Command {
        let mut command = sandbox.command("timeout");
        command
            .args(["--foreground", "--kill-after=10", "300"])
            .arg(self.tool("mpirun"))
            .envs(self.library_path());
        if self.family == Family::OpenMpi {
            command.args(
                "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
                    .split(' '),
            );
            // Launchers that start at once race to make a shared folder.
            command.env("TMPDIR", sandbox.path(""));
        }
        command
    }

    /// Its launcher, for a script in the sandbox.
    pub fn shell_words(&self, sandbox: &Sandbox) -> String {
        let launcher = self.launcher(sandbox);
        let words: Vec<_> = launcher
            .get_args()
            .map(|word| word.to_string_lossy())
            .collect();
        format!(
            "env TMPDIR={} timeout {}",
            sandbox.path("").display(),
            words.join(" ")
        )
    }

    /// Its launcher with `-n`. Add the program.
    pub fn run(&self, sandbox: &Sandbox, ranks: u32) -> Command {
        let mut command = self.launcher(sandbox);
        command.args(["-n", &ranks.to_string()]);
        command
    }

    /// Builds a C, C++ or Fortran file below `tests/programs` into the sandbox.
    pub fn compile(&self, sandbox: &Sandbox, file: &str, options: &[&str]) -> PathBuf {
        let compiler = match Path::new(file)
            .extension()
            .and_then(|extension| extension.to_str())
        {
            Some("c") => "mpicc",
            Some("cpp") => "mpicxx",
            _ => "mpifort",
        };
        sandbox.compile_with(self.compiler(sandbox, compiler), file, options)
    }

    /// As [`Self::compile`], with the flags that `pat_build` prints.
    pub fn compile_with_api(&self, sandbox: &Sandbox, file: &str) -> PathBuf {
        let flags = sandbox.api_flags();
        self.compile(sandbox, file, &Vec::from_iter(flags.split_whitespace()))
    }

    /// One of its compiler wrappers, set to call GCC.
    pub fn compiler(&self, sandbox: &Sandbox, name: &str) -> Command {
        let mut command = sandbox.command(self.tool(name));
        command.envs(gcc_variables());
        command
    }

    /// Its shared library.
    pub fn library(&self) -> PathBuf {
        let sandbox = Sandbox::new();
        let program = self.compile(&sandbox, "mpi/ring.c", &[]);
        let loaded = sandbox
            .command("ldd")
            .envs(self.library_path())
            .arg(program)
            .succeeds()
            .stdout;
        loaded
            .split_whitespace()
            .find(|word| word.contains("/libmpi"))
            .unwrap()
            .into()
    }

    /// Cargo, set to build the `mpi` crate for this library. That crate does not notice a change of
    /// library, so its bindings must be built apart for each.
    pub fn cargo(&self) -> Command {
        let mut cargo = build::cargo(&self.name);
        cargo.env("MPICC", self.tool("mpicc")).envs(gcc_variables());
        match DEBIAN.iter().position(|mpi| mpi.name == self.name) {
            // Cargo keeps builds at different levels apart, and shares all the rest.
            Some(index) => cargo.args(["dev", "release"].map(|profile| {
                format!(
                    "--config=profile.{profile}.package.mpi-sys.opt-level={}",
                    index + 1
                )
            })),
            None => cargo.env_remove("CARGO_BUILD_BUILD_DIR"),
        };
        cargo
    }

    /// One of pat's commands, with the feature `mpi`.
    pub fn command_path(&self, name: &str) -> PathBuf {
        let selection = "-p pat-report -p workspace-hack --features mpi";
        self.commands
            .get_or_init(|| build::binaries(self.cargo(), &self.name, selection))
            .join(name)
    }

    /// A program of `tests/programs` or `examples` that uses the `mpi` crate.
    pub fn program(&self, name: &str) -> PathBuf {
        let selection = "-p pat-examples -p pat-test-programs -p workspace-hack --features mpi";
        self.rust_programs
            .get_or_init(|| build::binaries(self.cargo(), &self.name, selection))
            .join(name)
    }
}

/// The variables that make an MPI's compiler wrappers call GCC, whatever it was built with.
pub(crate) fn gcc_variables() -> impl Iterator<Item = (String, &'static str)> {
    let compilers = [("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran")];
    let of = move |prefix| compilers.map(|(kind, name)| (format!("{prefix}_{kind}"), name));
    ["OMPI", "MPICH"].into_iter().flat_map(of)
}
