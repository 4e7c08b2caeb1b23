//! The machine as `/proc` and `/sys` describe it.

use pat_shared::procfs::{self, CpuInfo};
use pat_shared::ranges;

use crate::kernel::Kernel;

pub(crate) const DEVICES: &str = "/sys/bus/event_source/devices";

#[derive(Clone, Copy)]
pub(crate) struct Host(pub(crate) &'static dyn Kernel);

/// One of the kernel's sources of events.
#[derive(Clone)]
pub(crate) struct Pmu {
    host: Host,
    pub(crate) name: String,
}

impl Host {
    /// The CPU as the catalog's `ids` name it.
    pub(crate) fn cpu_id(self) -> Option<String> {
        let info = CpuInfo::read(self.0.file(CpuInfo::PATH)?.as_bytes());
        let number = |name| parse_number(info.field(name)?);
        if let Some(vendor) = info.field("vendor_id") {
            let vendor = vendor
                .trim_start_matches("Genuine")
                .trim_start_matches("Authentic");
            Some(format!(
                "{}-{}-{:02x}",
                vendor.to_lowercase(),
                number("cpu family")?,
                number("model")?
            ))
        } else if let Some(implementer) = number("CPU implementer") {
            Some(format!("arm-{implementer:x}-{:x}", number("CPU part")?))
        } else {
            Some(info.field("cpu")?.split([' ', ',']).next()?.to_lowercase())
        }
    }

    /// An Arm core's revision, such as `r0p3`.
    pub(crate) fn cpu_revision(self) -> Option<String> {
        let info = CpuInfo::read(self.0.file(CpuInfo::PATH)?.as_bytes());
        let number = |name| parse_number(info.field(name)?);
        Some(format!(
            "r{}p{}",
            number("CPU variant")?,
            number("CPU revision")?
        ))
    }

    pub(crate) fn has_half_fma_rate(self) -> bool {
        let text = self.0.file(CpuInfo::PATH).unwrap_or_default();
        CpuInfo::read(text.as_bytes()).has_half_fma_rate()
    }

    pub(crate) fn is_amd(self) -> bool {
        self.cpu_id()
            .is_some_and(|id| id.starts_with("amd-") || id.starts_with("hygon"))
    }

    pub(crate) fn has_smt(self) -> bool {
        self.0.file("/sys/devices/system/cpu/smt/active").as_deref() == Some("1")
    }

    /// One CPU of each NUMA node that has several. A64FX's assistant cores each have a node of
    /// their own, but share the cache and memory of another.
    pub(crate) fn one_cpu_per_numa_node(self) -> Vec<u32> {
        const NODES: &str = "/sys/devices/system/node";
        let first = |node: String| {
            let cpus = ranges::expand(&self.0.file(&format!("{NODES}/{node}/cpulist"))?);
            (cpus.len() > 1).then(|| cpus[0])
        };
        self.0.folder(NODES).into_iter().filter_map(first).collect()
    }

    pub(crate) fn pmus(self) -> impl Iterator<Item = Pmu> {
        self.0
            .folder(DEVICES)
            .into_iter()
            .map(move |name| Pmu { host: self, name })
    }

    /// The PMUs of the cores: one for each kind of core.
    pub(crate) fn core_pmus(self) -> Vec<Pmu> {
        self.pmus()
            .filter(|pmu| pmu.name == "cpu" || pmu.cpus().is_some())
            .collect()
    }

    pub(crate) fn online_cpus(self) -> Vec<u32> {
        ranges::expand(
            &self
                .0
                .file("/sys/devices/system/cpu/online")
                .unwrap_or_default(),
        )
    }

    /// The CPUs on which this process may run.
    pub(crate) fn allowed_cpus(self) -> Vec<u32> {
        self.status("Cpus_allowed_list")
            .map_or_else(|| self.online_cpus(), |list| ranges::expand(&list))
    }

    pub(crate) fn socket_of(self, cpu: u32) -> u32 {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id");
        // It is -1 where the firmware does not say.
        self.0
            .file(&path)
            .and_then(|id| id.parse().ok())
            .unwrap_or(0)
    }

    /// The value of the sysctl `kernel.NAME`.
    pub(crate) fn setting(self, name: &str) -> Option<String> {
        self.0.file(&format!("/proc/sys/kernel/{name}"))
    }

    /// Whether the NMI watchdog is on. It occupies one counter of every core.
    pub(crate) fn has_watchdog(self) -> bool {
        self.setting("nmi_watchdog")
            .is_some_and(|value| value != "0")
    }

    /// Whether the watchdog holds a counter on some of this process's CPUs, and not on others.
    pub(crate) fn has_watchdog_on_some_cpus(self) -> bool {
        let Some(list) = self
            .setting("watchdog_cpumask")
            .filter(|_| self.has_watchdog())
        else {
            return false;
        };
        let (watched, allowed) = (ranges::expand(&list), self.allowed_cpus());
        let count = allowed.iter().filter(|cpu| watched.contains(cpu)).count();
        0 < count && count < allowed.len()
    }

    pub(crate) fn filters_system_calls(self) -> bool {
        self.status("Seccomp").is_some_and(|mode| mode != "0")
    }

    fn status(self, name: &str) -> Option<String> {
        Some(procfs::field(&self.0.file("/proc/self/status")?, name)?.into())
    }
}

impl Pmu {
    pub(crate) fn file(&self, name: &str) -> Option<String> {
        self.host.0.file(&format!("{DEVICES}/{}/{name}", self.name))
    }

    pub(crate) fn type_number(&self) -> Option<u32> {
        self.file("type")?.parse().ok()
    }

    /// For a core PMU, the CPUs that have it.
    pub(crate) fn cpus(&self) -> Option<Vec<u32>> {
        Some(ranges::expand(&self.file("cpus")?))
    }

    /// For a PMU that cores share, one CPU for each of its instances.
    pub(crate) fn cpumask(&self) -> Option<Vec<u32>> {
        Some(ranges::expand(&self.file("cpumask")?))
    }

    /// The events to which the kernel gives names.
    pub(crate) fn events(&self) -> Vec<String> {
        let mut names = self
            .host
            .0
            .folder(&format!("{DEVICES}/{}/events", self.name));
        names.retain(|name| !name.contains('.'));
        names
    }

    /// The name without the number of the instance, as in `uncore_imc_3`.
    pub(crate) fn stem(&self) -> &str {
        let numbered = self
            .name
            .rsplit_once('_')
            .filter(|(_, number)| number.parse::<u32>().is_ok());
        numbered.map_or(&self.name, |(stem, _)| stem)
    }
}

/// Decimal, or hexadecimal after `0x`.
pub(crate) fn parse_number(text: &str) -> Option<u64> {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()
}
