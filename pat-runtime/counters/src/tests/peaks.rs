//! The peaks of CPUs that differ only by name. The FMA units are those of Intel's product pages.

use super::*;

fn peak_of(name: &str) -> f64 {
    let info = format!("vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nmodel name: {name}\n");
    let plan = plan(Fake::skylake().file("/proc/cpuinfo", &info), "11");
    let mut constants = plan.setup().constants.iter();
    constants.find(|(name, _)| name == "peak_dp").unwrap().1
}

#[test]
fn a_xeon_with_one_fma_unit_has_half_the_peak() {
    for (name, units) in [
        ("Silver 4114", 1),
        ("Gold 5120", 1),
        ("Gold 5122", 2),
        ("Gold 6148", 2),
        ("Platinum 8180", 2),
    ] {
        // Each unit multiplies and adds eight numbers.
        let peak = f64::from(units * 2 * 8);
        assert_eq!(peak_of(&format!("Intel(R) Xeon(R) {name} CPU")), peak);
    }
}
