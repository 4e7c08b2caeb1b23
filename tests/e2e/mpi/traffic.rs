//! Unmodified C programs whose traffic is known.

use std::collections::BTreeMap;
use std::fs;

use pat_tests::{Mpi, Run, Sandbox};

/// What the ranks wrote down: kind, sender, receiver and bytes.
fn expected(sandbox: &Sandbox) -> Vec<(String, u32, i32, u64)> {
    let text: String = (0..4)
        .map(|rank| fs::read_to_string(sandbox.path(format!("expected.{rank}"))).unwrap())
        .collect();
    let parse = |line: &str| {
        let mut words = line.split(' ');
        Some((
            words.next()?.into(),
            words.next()?.parse().ok()?,
            words.next()?.parse().ok()?,
            words.next()?.parse().ok()?,
        ))
    };
    text.lines().map(|line| parse(line).unwrap()).collect()
}

/// The pairs in the files themselves, since no table shows all kinds.
fn recorded_pairs(sandbox: &Sandbox) -> BTreeMap<(&'static str, u32, u32), u64> {
    let mut pairs = BTreeMap::new();
    for snapshot in sandbox.snapshots() {
        for partner in snapshot
            .threads
            .values()
            .flat_map(|thread| &thread.partners)
        {
            let kind = ["sent", "collective", "put", "get"][partner.traffic.0 as usize];
            *pairs
                .entry((kind, snapshot.rank.as_ref().unwrap().rank, partner.rank))
                .or_default() += partner.bytes;
        }
    }
    pairs.retain(|_, bytes| *bytes > 0);
    pairs
}

#[test]
fn bytes_are_exact_for_every_kind_of_traffic() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        let program = mpi.compile(&sandbox, "mpi/traffic.c", &["-pthread"]);
        mpi.run(&sandbox, 4)
            .args(["pat_run", "-g", "mpi"])
            .arg(program)
            .succeeds();
        let expected = expected(&sandbox);
        let mut pairs = BTreeMap::new();
        for (kind, from, to, bytes) in expected
            .iter()
            .filter(|transfer| transfer.2 >= 0 && transfer.3 > 0)
        {
            *pairs.entry((kind.as_str(), *from, *to as u32)).or_default() += bytes;
        }
        assert_eq!(recorded_pairs(&sandbox), pairs);
        let sent = pairs.iter().filter(|pair| pair.0.0 == "sent");
        assert_eq!(
            sandbox.matrix(),
            sent.map(|(&(_, from, to), &bytes)| ((from, to), bytes))
                .collect()
        );

        let report = sandbox.report("-d sm,cm,tr -b fu -s aggr_th=sum");
        for kind in ["sent", "collective"] {
            let bytes: u64 = expected
                .iter()
                .filter(|transfer| transfer.0 == kind)
                .map(|transfer| transfer.3)
                .sum();
            assert_eq!(
                report.figure("", &format!("{kind}_bytes")) * 4.0,
                bytes as f64,
                "{kind}"
            );
        }
        assert_eq!(report.calls("MPI_Sendrecv_replace"), 12.0);
        assert_eq!(report.calls("MPI_File_write_at_all"), 1.0);
        // The library's own calls, inside MPI-IO above all.
        assert_eq!(report.calls("MPI_Barrier"), 1.0);
        assert!(!report.has("MPI_Bcast") && !report.has("MPI_Allreduce"));
    }
}

#[test]
fn return_codes_error_handlers_and_errno_are_untouched() {
    for mpi in Mpi::each() {
        let sandbox = Sandbox::new();
        let program = mpi.compile(&sandbox, "mpi/errors.c", &[]);
        let plain = mpi.run(&sandbox, 1).arg(&program).succeeds();
        let measured = mpi
            .run(&sandbox, 1)
            .args(["pat_run", "-g", "mpi"])
            .arg(&program)
            .succeeds();
        assert!(plain.stdout.contains("handled 6"), "{}", plain.stdout);
        assert_eq!(measured.stdout, plain.stdout);
        let report = sandbox.report("");
        assert_eq!(report.calls("MPI / MPI_Send"), 4.0);
        let seem_to_succeed = plain
            .stdout
            .lines()
            .filter(|line| line.starts_with("MPI_Send") && line.contains("class 0"));
        assert_eq!(
            report.figure("MPI / MPI_Send", "sent_msgs"),
            seem_to_succeed.count() as f64
        );
    }
}

#[test]
fn an_unknown_mpi_is_timed_without_bytes_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.compile(
        "gcc",
        "mpi/stand_in.c",
        &["-DLIBRARY", "-shared", "-fPIC", "-o", "libstand_in.so"],
    );
    let program = sandbox.compile("gcc", "mpi/stand_in.c", &["./libstand_in.so"]);
    let outcome = sandbox
        .command("pat_run")
        .args(["-g", "mpi"])
        .arg(program)
        .succeeds();
    assert!(
        outcome.warnings()[0].contains("is not known"),
        "{outcome:?}"
    );
    let report = sandbox.report("");
    assert_eq!(report.calls("MPI / MPI_Bcast"), 1.0);
    assert!(report.row("MPI / MPI_Bcast")["sent_bytes"].is_null());
}

#[test]
fn a_send_that_is_withdrawn_only_as_it_completes_does_not_count() {
    let (mpi, sandbox) = (Mpi::open_mpi(), Sandbox::new());
    let options = ["-shared", "-fPIC", "-DLIBRARY"];
    let library = sandbox.path("library");
    fs::rename(
        mpi.compile(&sandbox, "mpi/late_cancel.c", &options),
        &library,
    )
    .unwrap();
    let program = mpi.compile(&sandbox, "mpi/late_cancel.c", &[]);
    let mut run = mpi.run(&sandbox, 1);
    run.args([
        "env",
        &format!("LD_PRELOAD={}", library.display()),
        "pat_run",
    ]);
    assert_eq!(run.arg(program).succeeds().warnings(), [""; 0]);
    assert_eq!(sandbox.matrix(), [((0, 0), 7)].into());
}
