//! Regions under the ceilings of a made-up machine.

use std::fs;

use pat_format::Snapshot;
use serde_json::{Value, json};

use crate::built::run;
use crate::folder::{Folder, says};

/// Two sockets of four cores. A core has 40 GFLOP/s and 10 GB/s alone, and 30 and 5 in a full socket.
pub(crate) fn peaks() -> Value {
    let level = |name, gbs| json!({"name": name, "working_set_bytes": 1, "read_gbs": gbs, "triad_gbs": 1, "update_gbs": 1, "latency_ns": 1});
    json!({
        "cpu": "Test CPU", "gflops_dp": 40, "gflops_sp": 80, "memory_gbs": 10, "cores": 1,
        "levels": [level("L1", 200), level("L2", 50), level("memory", 10)],
        "all_cores": {"gflops_dp": 240, "gflops_sp": 480, "memory_gbs": 40, "cores": 8},
        "socket_bandwidth": [{"cores": 2, "memory_gbs": 16}, {"cores": 4, "memory_gbs": 20}],
        "cores_per_socket": 4, "sockets": [[0, 1, 2, 3], [4, 5, 6, 7]],
    })
}

/// Saves a result where `pat_bench` would.
pub(crate) fn save(folder: &Folder, name: &str, result: &Value) {
    fs::create_dir_all(folder.path("machines/test-cpu")).unwrap();
    fs::write(
        folder.path(&format!("machines/test-cpu/{name}.json")),
        result.to_string(),
    )
    .unwrap();
}

fn measured(run: &[Snapshot]) -> Folder {
    let folder = Folder::with(run);
    save(&folder, "peak", &peaks());
    folder
}

fn kernels() -> Vec<Snapshot> {
    run("a", 1, |pe| {
        pe.call("gemm", 0.5, 20e9, 1e9).at("gemm/tile", 1.5, 100);
        pe.call("triad", 1.0, 0.5e9, 6e9)
            .call("in <cache> & \u{1}", 0.5, 1e9, 10e9)
            .at("unknown", 1.0, 1);
    })
}

#[test]
fn each_region_gets_the_ceiling_that_binds_it() {
    let folder = measured(&kernels());
    let report = folder.json("-O roofline x");
    assert_eq!(
        report.paths(),
        ["USER/gemm", "USER/triad", "USER/in <cache> & \u{1}"]
    );
    report
        .has(
            "USER/gemm",
            &[
                ("flops", 20e9),
                ("bytes", 1e9),
                ("intensity", 20.0),
                ("time", 2.0),
                ("gflops", 10.0),
                ("of_ceiling", 0.25),
            ],
        )
        .has(
            "USER/triad",
            &[
                ("ceiling_gflops", 10.0 / 12.0),
                ("of_ceiling", 0.6),
                ("of_peak", 0.0125),
            ],
        )
        .has(&report.paths()[2], &[("of_ceiling", 0.4)]);
    let bounds = report
        .rows()
        .iter()
        .map(|row| [&row["bound"], &row["ceiling"]]);
    assert_eq!(
        Vec::from_iter(bounds),
        [
            ["compute", "compute"],
            ["memory", "memory"],
            ["memory", "L2"]
        ]
    );
    folder
        .json("-O roofline -s precision=single x")
        .has("USER/gemm", &[("of_ceiling", 0.125)]);
    insta::assert_snapshot!(folder.text("-O roofline x").split_once("\n\n\n").unwrap().1);
}

#[test]
fn ranks_on_one_socket_share_its_bandwidth() {
    let all = [0, 1, 2, 3, 4, 5, 6, 7];
    let cases: [(&[&[u32]], _, _); 7] = [
        (&[&[0], &[4]], "1", [40.0, 10.0]),
        (&[&[0], &[1]], "1", [40.0, 8.0]),
        (&[&[0], &[1], &[2]], "1", [40.0, 6.0]),
        (&[&[0], &[1], &[2], &[3]], "1", [30.0, 5.0]),
        (&[&all, &all, &all, &all], "1", [40.0, 8.0]),
        (&[&[0, 1], &[2, 3]], "2", [60.0, 10.0]),
        // Threads without cores of their own add nothing.
        (&[&[0]], "4", [40.0, 10.0]),
    ];
    for (cpus, threads, [gflops, gbs]) in cases {
        let folder = measured(&run("a", cpus.len() as u32, |pe| {
            pe.process().allowed_cpus = cpus[pe.number as usize].into();
            pe.variable("OMP_NUM_THREADS", threads)
                .call("f", 1.0, 1e9, 4e9);
        }));
        let report = folder.json("-O roofline x");
        report.has(
            "USER/f",
            &[("of_ceiling", 4.0 / gbs), ("of_peak", 1.0 / gflops)],
        );
        report
            .table("roofline_ceilings")
            .has("memory", &[("gbs", gbs)]);
    }
}

#[test]
fn counters_give_the_work_and_are_held_against_what_was_declared() {
    let folder = measured(&run("a", 1, |pe| {
        pe.events(&["PAPI_FP_OPS", "PAPI_L3_TCM"])
            .call("declares", 0.5, 1e9, 3.2e9)
            .at("declares/inner", 0.5, 1)
            .at("plain", 1.0, 1);
        pe.count("declares", &[0, 25_000_000])
            .count("declares/inner", &[1_100_000_000, 50_000_000]);
        pe.count("plain", &[8_000_000_000, 1_000_000]);
        pe.snapshot.counters.as_mut().unwrap().cpu_time = Some(0);
    }));
    let report = folder.json("-O roofline x");
    report.has(
        "USER/declares",
        &[
            ("flops", 1.1e9),
            ("bytes", 4.8e9),
            ("traffic_ratio", 1.5),
            ("declared_flops", 1e9),
        ],
    );
    report.has("USER/plain", &[("intensity", 125.0), ("of_ceiling", 0.2)]);
    assert!(report.row("USER/plain").get("traffic_ratio").is_none());
    folder.json("x").has(
        "USER/plain",
        &[("metrics/Percent of measured peak (DP)", 20.0)],
    );

    let check = json!({"name": "PAPI_FP_OPS", "definition": "A", "mark": "wrong", "error": 1, "detail": "counts 2 for 1"});
    let mut findings = json!({"cpu": "Test CPU", "simulated": false, "validation": [check], "dropped": [], "independent": [], "discovered": [], "explained": []});
    save(&folder, "counters", &findings);
    for table in ["roofline", "hwpc"] {
        says(
            &folder.text(&format!("-O {table} x")),
            "PAPI_FP_OPS: marked wrong by pat_bench: counts 2 for 1",
        );
    }
    findings["definitions_file"] = "other.toml".into();
    save(&folder, "counters", &findings);
    assert!(!folder.text("-O hwpc x").contains("marked"));
}

#[test]
fn without_a_fitting_machine_file_the_ceiling_is_missing() {
    let folder = Folder::with(&kernels());
    let lacks_ceiling = |options: &str, why| {
        let report = folder.json(&format!("-O roofline {options} x"));
        report.has("USER/gemm", &[("gflops", 10.0)]);
        assert!(
            report.row("USER/gemm")["bound"].is_null()
                && report.row("USER/gemm")["of_ceiling"].is_null()
        );
        says(&report.notes(), why);
    };
    lacks_ceiling("", "Run `pat_bench peak`");
    let mut other = peaks();
    other["cpu"] = "Other CPU".into();
    fs::write(folder.path("other.json"), format!("\u{feff}{other}\r\n")).unwrap();
    lacks_ceiling(
        "-s machine=other.json",
        "for the CPU `Other CPU`, not `Test CPU`",
    );
    save(
        &folder,
        "peak",
        &json!({"cpu": "Test CPU", "gflops_dp": 0, "gflops_sp": 0, "memory_gbs": 0}),
    );
    lacks_ceiling("", "a figure is 0 or out of range");
    fs::write(folder.path("cut.json"), "{\"gflops_dp\": 4").unwrap();
    says(
        &folder.error("-O roofline -s machine=cut.json x", 1),
        "cut.json: this is not what `pat_bench peak -f json` writes",
    );

    let folder = Folder::with(&run("a", 4, |pe| _ = pe.call("f", 1.0, 1e9, 4e9)));
    other = peaks();
    other["socket_bandwidth"] = json!([]);
    save(&folder, "peak", &other);
    let report = folder.json("-O roofline x");
    assert!(report.row("USER/f")["bound"].is_null());
    says(&report.notes(), "on a whole node");
}

#[test]
fn the_plot_is_well_formed_and_puts_regions_where_they_belong() {
    let svg = measured(&kernels()).text("-f svg x");
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts: Vec<&str> = document
        .descendants()
        .filter_map(|it| it.text())
        .map(str::trim)
        .collect();
    for label in [
        "1: gemm",
        "memory, 10.0 GB/s",
        "double precision, 40.0 GFLOP/s",
    ] {
        assert!(texts.contains(&label), "{texts:?}");
    }
    assert!(texts.iter().any(|it| it.starts_with("3: in <cache> &")));
    let dots = document
        .descendants()
        .filter(|it| it.has_tag_name("circle"));
    let dots: Vec<[f64; 2]> = dots
        .map(|dot| ["cx", "cy"].map(|it| dot.attribute(it).unwrap().parse().unwrap()))
        .collect();
    // On logarithmic axes, the third lies so far along the way from the second to the first.
    for (axis, along) in [1.2f64.ln() / 240f64.ln(), 4f64.ln() / 20f64.ln()]
        .into_iter()
        .enumerate()
    {
        assert!(
            (dots[1][axis] + along * (dots[0][axis] - dots[1][axis]) - dots[2][axis]).abs() < 2.0,
            "{dots:?}"
        );
    }

    let folder = measured(&run("a", 1, |pe| _ = pe.at("f", 1.0, 1)));
    says(&folder.error("-f svg x", 1), "nothing to plot");
    says(&folder.json("-O roofline x").notes(), "#[pat_region(flops");
}
