//! Parses the files of `/proc` that have `name: value` lines.

use std::io::{BufRead, BufReader, Read};

/// The value of the first line with this name. It does not allocate.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim() == name)?;
    Some(value.trim())
}

/// The first CPU's paragraph of `/proc/cpuinfo`.
#[derive(Clone, Debug)]
pub struct CpuInfo(String);

impl CpuInfo {
    /// The file to pass to [`read`](Self::read). Callers open it, since the runtime must choose the
    /// thread that holds the descriptor.
    pub const PATH: &str = "/proc/cpuinfo";

    /// Stops after the first paragraph: the whole file is slow to produce on a large node.
    pub fn read(file: impl Read) -> Self {
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        let paragraph: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        Self(paragraph.join("\n"))
    }

    /// The value of a line, such as `vendor_id`.
    pub fn field(&self, name: &str) -> Option<&str> {
        field(&self.0, name)
    }

    /// The CPU's name. Experiments and machine files both record it, and the report matches them
    /// by it, so it must never change.
    pub fn name(&self) -> Option<String> {
        // x86 has the first field, and POWER the second.
        if let Some(name) = self.field("model name").or(self.field("cpu")) {
            return Some(name.into());
        }
        let (implementer, part) = (self.field("CPU implementer")?, self.field("CPU part")?);
        Some(format!("Arm implementer {implementer} part {part}"))
    }

    /// Whether it does one 512-bit FMA in a cycle, where the larger CPUs of its kind do two.
    pub fn has_half_fma_rate(&self) -> bool {
        let field = |name| self.field(name).unwrap_or_default();
        let is_named = |parts: &[&str]| parts.iter().any(|part| field("model name").contains(part));
        let model: u32 = field("model").parse().unwrap_or(0);
        match (field("vendor_id"), field("cpu family"), model) {
            // Skylake and Cascade Lake, whose kinds only their names tell apart.
            ("GenuineIntel", "6", 0x55) => {
                is_named(&["Bronze", "Silver", "Gold 51", "Gold 52", " D-21", " W-210"])
                    && !is_named(&["Gold 5122", "Gold 5222"])
            }
            ("GenuineIntel", ..) => is_named(&["Bronze"]),
            // The Zen 5 cores of laptops have paths of 256 bits.
            ("AuthenticAMD", "26", 0x20..=0x2f | 0x60..=0x6f) => true,
            _ => false,
        }
    }
}
