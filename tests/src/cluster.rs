//! Several nodes on one machine: network namespaces on a switch, which end with the job.

use std::process::Command;

use crate::{Family, Mpi, Sandbox, repository};

/// Nodes named `node1`, `node2` and so on. They need root, or user namespaces.
pub struct Cluster<'a> {
    /// The number of nodes.
    pub nodes: u32,
    /// What each can send, in the words of `tc`: `100mbit`.
    pub rate: &'a str,
}

impl Cluster<'_> {
    /// A cluster whose links are too fast to matter.
    pub fn fast(nodes: u32) -> Self {
        Self {
            nodes,
            rate: "10gbit",
        }
    }

    /// The library's launcher, with this many ranks on each node. Add the program.
    pub fn run(&self, mpi: &Mpi, sandbox: &Sandbox, per_node: u32) -> Command {
        let hosts =
            Vec::from_iter((1..=self.nodes).map(|number| format!("node{number}:{per_node}")));
        let mut job = self.launcher(mpi, sandbox);
        job.args(["-host", &hosts.join(",")]);
        job.args(["-n", &(self.nodes * per_node).to_string()]);
        job
    }

    /// The library's launcher, on `node1`. Add the hosts, `-n` and the program.
    pub fn launcher(&self, mpi: &Mpi, sandbox: &Sandbox) -> Command {
        let (plain, scripts) = (
            mpi.launcher(sandbox),
            repository().join("tests/environments/cluster"),
        );
        let mut command = sandbox.command(scripts.join("run"));
        command.arg(self.nodes.to_string()).arg(self.rate);
        command.arg(plain.get_program()).args(plain.get_args());
        command.envs(mpi.library_path());
        command.env("TMPDIR", sandbox.path(""));
        let options = match mpi.family {
            // Left to choose, it may reach the other nodes through this machine's memory.
            Family::OpenMpi => "--mca pml ob1 --mca btl self,vader,tcp --mca plm_rsh_agent",
            Family::Mpich => "-launcher rsh -launcher-exec",
        };
        command.args(options.split(' ')).arg(scripts.join("rsh"));
        command
    }
}
