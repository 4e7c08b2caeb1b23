//! `pat_bench peak`. How near it gets to the limit is for `tests/benches/peak.rs` to show.

use pat_tests::{Run, Sandbox, program};

use super::{list, number, pat_bench};

/// From P. Hadjidoukas, ETH Zurich, exercise set "Performance Measures", 2023.
#[test]
fn nominal_peaks_are_the_published_ones() {
    let sandbox = Sandbox::new();
    for (inputs, sums) in [
        (
            "--ghz 2.5 --cores 12 --flop-per-cycle 4 --channels 4",
            [
                "2.5 GHz x 4 flop/cycle x 4 lanes x 12 cores = 480.0 GFLOP/s",
                "2.133 GT/s x 4 channels x 64 bits = 68.3 GB/s",
            ],
        ),
        (
            "--ghz 3.5 --cores 2 --flop-per-cycle 2 --channels 2",
            ["= 56.0 GFLOP/s", "= 34.1 GB/s"],
        ),
    ] {
        let arguments =
            format!("peak --nominal --simd-width 4 --gigatransfers 2.133 --bits 64 {inputs}");
        let text = sandbox
            .command("pat_bench")
            .args(arguments.split(' '))
            .succeeds()
            .stdout;
        assert!(
            sums.iter().all(|sum| text.contains(sum)) && !text.contains("Assumed"),
            "{text}"
        );
    }
    let inputs = &pat_bench(&sandbox, "peak --nominal --ghz 2")["nominal"]["inputs"];
    assert_eq!(
        [&inputs["ghz"]["source"], &inputs["cores"]["source"]],
        ["given", "detected"]
    );
    assert!(sandbox.files("machines").is_empty());
}

#[test]
fn bad_options_are_refused() {
    for arguments in [
        "peak --ghz 0",
        "peak --cores many",
        "peak --gigatransfers 2133",
        "peak --seconds nan",
        "counters --caches 0",
    ] {
        let outcome = Sandbox::new()
            .command("pat_bench")
            .args(arguments.split(' '))
            .ends();
        assert_eq!(outcome.status.code(), Some(2), "{arguments}");
        assert!(
            outcome
                .stderr
                .contains(arguments.split(' ').nth(1).unwrap())
        );
    }
}

#[test]
fn the_report_finds_the_saved_peaks() {
    let sandbox = Sandbox::new();
    let peaks = pat_bench(&sandbox, "peak --seconds 1");
    for team in [&peaks, &peaks["all_cores"]] {
        assert!(
            ["gflops_dp", "gflops_sp", "memory_gbs"]
                .iter()
                .all(|key| number(&team[key]) > 0.0)
        );
        assert_eq!(list(&team["levels"]).last().unwrap()["name"], "memory");
    }
    sandbox.command(program("gemm")).arg("1").succeeds();
    let report = sandbox.report("-O roofline");
    let ceilings = list(&report.json["tables"][1]["rows"]);
    assert!((number(&ceilings[2]["gbs"]) / number(&peaks["memory_gbs"]) - 1.0).abs() < 1e-9);
    assert_eq!(
        report.figure("USER / gemm::triad", "flops"),
        f64::from(2 << 23)
    );
    assert_eq!(report.row("USER / gemm::triad")["bound"], "memory");
    assert!(report.figure("USER / gemm::multiply", "of_ceiling") > 0.0);
}
