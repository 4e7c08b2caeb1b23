//! More events than counters, and others who hold some.

use pat_tests::Run;

use super::{MICROSECONDS, Node, assert_near, assert_rate, is_exact, list, text};

#[test]
fn a_ratios_events_share_a_turn_and_the_report_names_runs_that_are_exact() {
    let node = Node::new();
    node.boot("zen4", |_| ());
    assert_eq!(node.count("1", "uneven").warnings(), [""; 0]);
    let row = node.work();
    assert!(!is_exact(&row));
    assert_near(&row, "metrics", "HW FP Ops / Cycles", 458.0 / 3000.0);
    assert_near(&row, "metrics", "Computational intensity", 458.0 / 1200.0);
    assert_near(&row, "metrics", "TLB utilization", 1200.0 / 8.0);
    assert_near(&row, "metrics", "D1 cache hit ratio", 90.0);

    let report = node.sandbox.pat_report("").stdout;
    let lists = report
        .split("PAT_RT_HWPC=")
        .filter(|rest| rest.starts_with("PAPI"));
    let lists = lists.map(|rest| {
        rest.split_whitespace()
            .next()
            .unwrap()
            .trim_end_matches(',')
    });
    let lists = Vec::from_iter(lists);
    assert_eq!(
        node.pat_avail("-e 1")["request"]["exact_runs"],
        serde_json::json!(lists)
    );
    // The multiplexed run is the newest, and must still give way.
    let folders = Vec::from_iter((0..=lists.len()).map(|number| format!("run{number}")));
    for (list, folder) in lists.iter().chain(&["1"]).zip(&folders) {
        node.count(&format!("{list} PAT_RT_EXPDIR_NAME={folder}"), "steady");
    }
    let mut merge = node.sandbox.command("pat_report");
    merge.args("-T -f json -O profile+hwpc -s merge=counters".split(' '));
    let merged = pat_tests::Report::parse(&merge.args(folders).succeeds().stdout);
    let merged = merged.row("USER / work");
    assert!(is_exact(merged), "{merged}");
    assert_rate(merged, "PAPI_FP_OPS", 458.0);
    assert_near(merged, "metrics", "Computational intensity", 458.0 / 1200.0);
}

#[test]
fn without_multiplexing_a_dropped_event_gets_a_cure_that_works() {
    let node = Node::new();
    let problem = |list: &str| {
        let outcome = node.count(&format!("{list} PAT_RT_HWPC_MPX=0"), "steady");
        let offer = node.shell(&format!("PAT_RT_HWPC_MPX=0 pat_avail -e {list} >/dev/null"));
        assert_eq!(
            offer.status.success(),
            outcome.warnings().is_empty(),
            "{list}"
        );
        outcome.warnings().join("\n")
    };
    node.boot("skylake", |_| ());
    assert_eq!(problem("PAPI_FP_OPS"), "");
    assert_eq!(
        problem("PAPI_FP_INS"),
        "PAPI_FP_INS not counted: it needs more counters at once than are free, and \
         PAT_RT_HWPC_MPX is 0; unset PAT_RT_HWPC_MPX"
    );
    // The preset leaves its counters to the event before it, and no watchdog is to blame.
    assert_eq!(
        problem("r1,PAPI_DP_OPS,r2"),
        "PAPI_DP_OPS not counted: later events took all counters, and PAT_RT_HWPC_MPX is 0; put it \
         later in the list, or unset PAT_RT_HWPC_MPX"
    );
    node.boot("zen4", |_| ());
    let dropped = problem("1");
    assert!(dropped.starts_with("PAPI_TOT_CYC not") && dropped.ends_with("nmi_watchdog=0`"));
    node.boot("zen4", |machine| machine.has_watchdog = false);
    assert_eq!(problem("1"), "");
}

#[test]
fn socket_wide_events_the_sampler_and_a_monitor_each_take_counters() {
    let node = Node::new();
    for (cpu, events) in [("skylake", "2,15"), ("sapphirerapids", "0,15")] {
        node.boot(cpu, |machine| machine.paranoid = 0);
        assert_eq!(node.count(events, "sockets").warnings(), [""; 0]);
        assert_rate(&node.work(), "PAPI_L1_DCM", 120.0);
        assert_rate(&node.sockets()[0], "SOCKET_L3_MISSES", 80.0);
    }

    // The group alone takes all four counters.
    node.boot("skylake", |_| ());
    let overflow = "PAT_RT_HWPC_OVERFLOW=PAPI_L1_DCM:120000";
    node.count(&format!("2 {overflow}"), "steady");
    assert_rate(&node.work(), "PAPI_L2_DCM", 40.0);
    let samples = node.sandbox.report("-O samp_profile").figure("", "samples");
    assert_eq!(samples, 120.0 * MICROSECONDS / 120_000.0);
    let offer = node.shell(&format!("{overflow} pat_avail -e 2")).stdout;
    assert!(offer.contains("so they are multiplexed"), "{offer}");

    node.count("2", "monitored");
    let row = node.work();
    assert!(row["counters"]["PAPI_L1_DCM"].is_null());
    assert!(
        text(&row["remarks"]["PAPI_L1_DCM"]).ends_with("another profiler or monitor held them")
    );

    node.boot("skylake", |machine| machine.monitor = 4);
    let request = &node.pat_avail("-e PAPI_L1_DCM,PAPI_TOT_INS")["request"];
    let [taken, on_a_fixed_counter] = list(&request["events"]) else {
        panic!("{request}");
    };
    assert_eq!(taken["reason"], "the counter that it needs is taken");
    assert_eq!(on_a_fixed_counter["available"], true);
}
