//! The tutorials' commands, as they are printed.

use std::fs;
use std::process::Command;

use pat_tests::{Run, repository};

fn follow(tutorial: &str) -> String {
    let page =
        fs::read_to_string(repository().join(format!("docs/tutorial-{tutorial}.md"))).unwrap();
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .map(|it| it.split("```").next().unwrap());
    let mut shell = Command::new("bash");
    let said = shell
        .arg("-ec")
        .arg(blocks.collect::<String>())
        .current_dir(repository())
        .succeeds()
        .stdout;
    assert!(said.contains("Change from A to B"), "{said}");
    said
}

/// The figures on each line that ends with `label`.
fn figures(said: &str, label: &str) -> Vec<Vec<f64>> {
    let lines = said.lines().filter(|line| line.ends_with(label));
    lines
        .map(|line| {
            line.split(['|', '%'])
                .filter_map(|it| it.trim().parse().ok())
                .collect()
        })
        .collect()
}

#[test]
#[ignore = "builds the examples"]
fn the_imbalance_is_found() {
    let said = follow("imbalance");
    assert!(
        said.contains("Load imbalance in mandelbrot::count_row"),
        "{said}"
    );
    let results: Vec<_> = said
        .lines()
        .filter(|it| it.ends_with("points are inside"))
        .collect();
    assert!(matches!(results[..], [before, after] if before == after));
}

#[test]
#[ignore = "builds the examples"]
fn lammps_gets_balanced_and_a_better_order() {
    let said = follow("lammps");
    let balances: Vec<_> = figures(&said, "| Total")
        .iter()
        .take(2)
        .map(|it| it[1])
        .collect();
    assert!(balances[0] < balances[1], "{said}");
    let hosts: Vec<_> = said.lines().filter(|it| it.starts_with("node")).collect();
    assert_eq!(hosts.len(), 8);
    // Ranks 0 and 4 lie side by side in the two columns.
    assert_eq!(hosts[0], hosts[4], "{said}");
}

#[test]
#[ignore = "builds the examples"]
fn the_kernel_climbs_the_roofline() {
    let said = follow("roofline");
    let rates = figures(&said, "USER / matvec");
    assert_eq!((rates[0][1], rates[1][1]), (0.25, 0.25));
    assert!(rates[0][0] < rates[1][0], "{said}");
}
