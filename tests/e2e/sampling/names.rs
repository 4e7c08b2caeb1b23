//! Names are neither lost nor wrong, however code is linked and loaded.

use std::fs;

use pat_tests::{EXPERIMENT, Report, Run, Sandbox, program};

use super::{below, sampled};

const NO_BUILD_ID: &str = "-Wl,--build-id=none";

fn build(sandbox: &Sandbox, options: &str) {
    let options = Vec::from_iter(options.split_whitespace());
    sandbox.compile("gcc", "sampling/named.c", &options);
}

fn shell(sandbox: &Sandbox, line: &str) {
    sandbox.command("sh").args(["-c", line]).succeeds();
}

/// Runs the command in place of any earlier one, and returns its samples and calls by function.
fn measure(sandbox: &Sandbox, line: &str) -> Report {
    let _ = fs::remove_dir_all(sandbox.path(EXPERIMENT));
    sampled(sandbox, line).succeeds();
    sandbox.report("")
}

/// Each function computes for 67 ms, with a sample each millisecond.
#[track_caller]
fn assert_sampled(profile: &Report, function: &str) {
    let samples = profile.figure(&format!("USER / {function}"), "samples");
    assert!((10.0..110.0).contains(&samples), "{function}: {samples}");
}

/// Two libraries that differ only in the name of a function, and the arguments that run them.
fn twins(sandbox: &Sandbox, options: &str) -> String {
    build(sandbox, "");
    let arguments = ["alpha", "omega"].map(|name| {
        fs::create_dir(sandbox.path(name)).unwrap();
        build(
            sandbox,
            &format!("-shared -fPIC -DNAME={name} -o {name}/lib.so {options}"),
        );
        format!("{} ./lib.so", sandbox.path(name).display())
    });
    arguments.join(" ")
}

#[test]
fn the_first_sample_in_a_new_library_has_its_function_and_callers() {
    let sandbox = Sandbox::new();
    let arguments = twins(&sandbox, "");
    let mut run = sandbox.command("pat_run");
    // Each library computes for 67 ms, and so gets a sample or two.
    run.env("PAT_RT_INTERVAL", "40000").arg("./named");
    run.args([&*arguments; 4].join(" ").split(' ')).succeeds();
    let tree = sandbox.report("-O calltree");
    let named = below(&tree, "main / run / alpha") + below(&tree, "main / run / omega");
    let all = tree.figure("", "inclusive_samples");
    // One may fall in the loader.
    assert!(named >= 8.0 && named >= all - 1.0, "{named} of {all}");
}

#[test]
fn without_a_build_id_only_the_file_that_ran_gives_names() {
    let sandbox = Sandbox::new();
    build(&sandbox, &format!("-DMAIN -DNAME=alpha {NO_BUILD_ID}"));
    assert_sampled(&measure(&sandbox, "pat_run ./named"), "alpha");

    for change in ["touch named", "cp named new && mv new named"] {
        shell(
            &sandbox,
            &format!("rm experiment/*/symbols.json && {change}"),
        );
        assert_sampled(&sandbox.report(""), "alpha");
    }

    shell(&sandbox, "cp named copy");
    build(&sandbox, &format!("-DMAIN -DNAME=omega {NO_BUILD_ID}"));
    assert_sampled(&sandbox.report(""), "alpha");

    shell(&sandbox, "rm experiment/*/symbols.json");
    let profile = sandbox.report("");
    assert_sampled(&profile, "(in named)");
    assert!(
        profile
            .json
            .to_string()
            .contains("was rebuilt since the run")
    );
    assert_sampled(&sandbox.report("-i copy"), "alpha");
}

#[test]
fn without_a_build_id_a_debug_link_must_have_the_right_checksum() {
    let sandbox = Sandbox::new();
    build(
        &sandbox,
        &format!("-DMAIN -DNAME=omega -o debug {NO_BUILD_ID}"),
    );
    build(&sandbox, &format!("-DMAIN -DNAME=alpha {NO_BUILD_ID}"));
    let split = "mkdir right && objcopy --only-keep-debug named right/debug \
                 && objcopy --strip-all --add-gnu-debuglink=right/debug named";
    shell(&sandbox, split);
    assert_sampled(&measure(&sandbox, "pat_run ./named"), "(in named)");
    shell(&sandbox, "mv right/debug debug");
    assert_sampled(&sandbox.report(""), "alpha");
}

#[test]
fn a_program_may_be_started_through_the_loader() {
    let sandbox = Sandbox::new();
    build(&sandbox, "-DMAIN -DNAME=alpha");
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps.split_whitespace().find(|word| word.contains("/ld-"));
    let line = format!("pat_run {} --library-path . ./named", loader.unwrap());
    let outcome = sampled(&sandbox, &line).succeeds();
    assert!(!outcome.stderr.contains("pat_run:"), "{outcome:?}");
    assert_sampled(&sandbox.report(""), "alpha");
    let process = sandbox.snapshots().remove(0).process;
    assert_eq!(process.unwrap().program, "named");
}

#[test]
fn libraries_with_one_name_and_address_are_told_apart_after_chdir() {
    for build_id in ["-Wl,--build-id", NO_BUILD_ID] {
        let sandbox = Sandbox::new();
        let arguments = twins(&sandbox, build_id);
        let profile = measure(&sandbox, &format!("pat_run ./named {arguments}"));
        assert_sampled(&profile, "alpha");
        assert_sampled(&profile, "omega");
    }
}

#[test]
fn instrumented_functions_of_late_libraries_keep_their_own_calls() {
    let sandbox = Sandbox::new();
    let arguments = twins(&sandbox, &format!("-finstrument-functions {NO_BUILD_ID}"));
    let again = format!("{} ./lib.so", sandbox.path("alpha").display());
    let profile = measure(&sandbox, &format!("pat_run -u ./named {arguments} {again}"));
    assert_eq!(profile.calls("USER / alpha"), 2.0);
    assert_eq!(profile.calls("USER / omega"), 1.0);

    let profile = measure(&sandbox, &format!("pat_run -T run ./named {arguments}"));
    assert_eq!(profile.calls("USER / run"), 2.0);
}

#[test]
fn functions_may_be_instrumented_in_a_library_alone() {
    let sandbox = Sandbox::new();
    let library = "-shared -fPIC -finstrument-functions -DNAME=alpha -o libnamed.so";
    build(&sandbox, library);
    build(
        &sandbox,
        "-DMAIN -fno-pie -no-pie -L. -lnamed -Wl,-rpath,$ORIGIN",
    );
    for option in ["-u", "-T run,alpha"] {
        let profile = measure(&sandbox, &format!("pat_run {option} ./named"));
        assert_eq!(profile.calls("USER / run"), 1.0);
        assert_eq!(profile.calls("USER / alpha"), 1.0);
    }
    let refusal = sampled(&sandbox, "pat_run -T alpah ./named").ends();
    assert!(refusal.stderr.contains("did you mean `alpha`?"));

    sampled(&sandbox, "pat_build -T alpha named").succeeds();
    assert_eq!(measure(&sandbox, "./named+pat").calls("USER / alpha"), 1.0);
    build(&sandbox, &format!("{library} -DMAIN"));
    let profile = measure(&sandbox, "./named+pat");
    assert!(profile.json.to_string().contains("run pat_build again"));
}

#[test]
fn a_rust_function_is_one_row_as_a_region_and_in_samples() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(program("spellings"));
    command.env("PAT_RT_INTERVAL", "1000").succeeds();
    let tree = sandbox.report("-O calltree");
    let paths = tree.rows().map(|(path, _)| path.replace("spellings::", ""));
    let to_work = paths.filter(|path| path.ends_with(" / work"));
    // How `type_name` writes generic arguments depends on the compiler's version.
    let last_parts = |path: String| {
        let names = path
            .split(" / ")
            .filter_map(|name| name.rsplit("::").next());
        Vec::from_iter(names).join(" ")
    };
    let mut found = Vec::from_iter(to_work.map(last_parts));
    found.sort();
    let expected = [
        "main inlined work",
        "main outer inner work",
        "main provided work",
        "main solve solve work",
        "main sweep work",
    ];
    assert_eq!(found, expected);
}
