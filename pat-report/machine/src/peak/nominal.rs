//! The peaks of the data sheet.

use pat_shared::procfs::CpuInfo;
use serde::{Deserialize, Serialize};

use crate::kernels;
use crate::node::{self, Node};

/// Where an input came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The user.
    Given,
    /// The system, or what is known of this CPU model.
    Detected,
    /// A timed loop.
    Measured,
    /// A typical value.
    Assumed,
}

/// One factor of a peak.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// The factor.
    pub value: f64,
    /// Where it came from.
    pub source: Source,
}

/// The factors of the two peaks.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Inputs<T> {
    /// The base clock.
    pub ghz: T,
    /// Per SIMD lane: two for each FMA unit.
    pub flop_per_cycle: T,
    /// The doubles that a unit takes in one cycle.
    pub simd_width: T,
    /// Cores, without their further hardware threads.
    pub cores: T,
    /// Of one memory channel, in 10^9 a second.
    pub gigatransfers: T,
    /// Memory channels.
    pub channels: T,
    /// The width of a channel.
    pub bits: T,
}

/// The nominal peaks; `None` where an input is unknown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Nominal {
    /// Double-precision GFLOP/s of all cores.
    pub gflops_dp: Option<f64>,
    /// GB/s of all channels.
    pub memory_gbs: Option<f64>,
    /// The factors from which they are computed.
    pub inputs: Inputs<Option<Input>>,
}

fn input(source: Source) -> impl Fn(f64) -> Input {
    move |value| Input { value, source }
}

impl Nominal {
    /// Detects what is not `given`. The measured clock serves if the base clock is unknown.
    pub fn new(node: &Node, given: Inputs<Option<f64>>, measured_ghz: Option<f64>) -> Self {
        let widest = kernels::floats()
            .iter()
            .map(kernels::Float::bits)
            .max()
            .unwrap_or(128);
        let [flop_per_cycle, simd_width] = vector_units(&node.info, widest);
        let [gigatransfers, channels, bits] =
            memory_modules(&node::text("/run/udev/data/+dmi:id").unwrap_or_default());
        let ghz = base_ghz(node)
            .map(input(Source::Detected))
            .or(measured_ghz.map(input(Source::Measured)));
        let choose = |given: Option<f64>, found| given.map(input(Source::Given)).or(found);
        let inputs = Inputs {
            ghz: choose(given.ghz, ghz),
            flop_per_cycle: choose(given.flop_per_cycle, Some(flop_per_cycle)),
            simd_width: choose(given.simd_width, Some(simd_width)),
            cores: choose(
                given.cores,
                Some(input(Source::Detected)(node.cores.len() as f64)),
            ),
            gigatransfers: choose(given.gigatransfers, gigatransfers),
            channels: choose(given.channels, channels),
            bits: choose(given.bits, bits.or(Some(input(Source::Assumed)(64.0)))),
        };
        let product = |factors: &[Option<Input>]| {
            factors
                .iter()
                .map(|factor| Some((*factor)?.value))
                .product::<Option<f64>>()
        };
        Self {
            gflops_dp: product(&[
                inputs.ghz,
                inputs.flop_per_cycle,
                inputs.simd_width,
                inputs.cores,
            ]),
            memory_gbs: product(&[inputs.gigatransfers, inputs.channels, inputs.bits])
                .map(|bits| bits / 8.0),
            inputs,
        }
    }

    /// The most double-precision operations that a core completes in a cycle with vectors of `bits`.
    pub fn fma_limit(&self, bits: u32) -> Option<f64> {
        Some(
            self.inputs.flop_per_cycle?.value
                * self.inputs.simd_width?.value.min(f64::from(bits / 64)),
        )
    }
}

fn base_ghz(node: &Node) -> Option<f64> {
    let file = |name| {
        node::cpu_file(node.cores[0], name)?
            .parse::<f64>()
            .ok()
            .filter(|&frequency| frequency > 0.0)
    };
    let in_name = || {
        node.cpu
            .rsplit_once('@')?
            .1
            .trim()
            .strip_suffix("GHz")?
            .parse()
            .ok()
    };
    let (khz, mhz) = (
        file("cpufreq/base_frequency"),
        file("acpi_cppc/nominal_freq"),
    );
    in_name()
        .or(khz.map(|khz| khz / 1e6))
        .or(mhz.map(|mhz| mhz / 1e3))
}

/// Operations per lane and cycle, and lanes, from the vendors' optimization guides.
fn vector_units(info: &CpuInfo, widest_bits: u32) -> [Input; 2] {
    let field = |name: &str| info.field(name).unwrap_or_default();
    let known = match (
        field("vendor_id"),
        field("cpu family"),
        field("CPU implementer"),
        field("CPU part"),
    ) {
        ("AuthenticAMD", "23", ..)
            if field("model").parse().is_ok_and(|model: u32| model < 0x30) =>
        {
            Some((2, 128))
        }
        // Zen 4 runs an AVX-512 instruction in two halves.
        ("AuthenticAMD", "23" | "25", ..) => Some((2, 256)),
        _ if widest_bits == 512 && info.has_half_fma_rate() => Some((1, 512)),
        // Neoverse N1 and N2, then V1 and V2.
        (.., "0x41", "0xd0c" | "0xd49") => Some((2, 128)),
        (.., "0x41", "0xd40" | "0xd4f") => Some((4, 128)),
        _ => None,
    };
    let source = if known.is_some() {
        Source::Detected
    } else {
        Source::Assumed
    };
    let (units, bits) = known.unwrap_or((2, widest_bits));
    [2 * units, bits / 64].map(f64::from).map(input(source))
}

/// Transfer rate, channels and width, from udev's copy of the firmware's table of memory modules.
fn memory_modules(udev: &str) -> [Option<Input>; 3] {
    let values = |suffix: &'static str| {
        let fields = udev
            .lines()
            .filter_map(|line| line.strip_prefix("E:MEMORY_DEVICE_")?.split_once('='));
        let wanted = fields
            .filter(move |(key, _)| key.split_once('_').is_some_and(|(_, name)| name == suffix));
        wanted
            .filter_map(|(_, value)| value.parse::<f64>().ok())
            .filter(|&value| value > 0.0)
    };
    let rate = values("CONFIGURED_SPEED_MTS").reduce(f64::min);
    [
        rate.map(|rate| input(Source::Detected)(rate / 1e3)),
        // The table does not tell whether two modules share a channel.
        rate.map(|_| input(Source::Assumed)(values("CONFIGURED_SPEED_MTS").count() as f64)),
        rate.and(values("DATA_WIDTH").reduce(f64::min))
            .map(input(Source::Detected)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_slots_are_no_channels() {
        let udev = "E:MEMORY_ARRAY_NUM_DEVICES=3\n\
            E:MEMORY_DEVICE_0_DATA_WIDTH=64\nE:MEMORY_DEVICE_0_SPEED_MTS=3200\nE:MEMORY_DEVICE_0_CONFIGURED_SPEED_MTS=2933\n\
            E:MEMORY_DEVICE_1_PRESENT=0\n\
            E:MEMORY_DEVICE_2_DATA_WIDTH=64\nE:MEMORY_DEVICE_2_CONFIGURED_SPEED_MTS=2933\n";
        assert_eq!(
            memory_modules(udev).map(|input| input.unwrap().value),
            [2.933, 2.0, 64.0]
        );
        assert_eq!(memory_modules(""), [None; 3]);
    }
}
