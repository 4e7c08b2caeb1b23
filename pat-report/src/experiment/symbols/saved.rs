//! The symbols that an experiment keeps, for when its programs are gone or rebuilt.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Frame, Source, file::hex, has_line};

const FILE: &str = "symbols.json";

/// Each key is a build id and an offset; each value a list of function, file and line.
pub(super) struct Saved {
    path: Option<PathBuf>,
    entries: Map<String, Value>,
    is_changed: bool,
}

fn key(build_id: &[u8], offset: u64) -> String {
    format!("{}+{offset:#x}", hex(build_id))
}

impl Saved {
    /// A damaged file counts as none, since it can be made again.
    pub(super) fn read(folder: Option<&Path>) -> Self {
        let path = folder.map(|folder| folder.join(FILE));
        let bytes = path
            .as_ref()
            .filter(|it| it.is_file())
            .and_then(|it| fs::read(it).ok());
        let entries = bytes.and_then(|it| serde_json::from_slice(&it).ok());
        Self {
            path,
            entries: entries.unwrap_or_default(),
            is_changed: false,
        }
    }

    pub(super) fn get(&self, build_id: &[u8], offset: u64) -> Option<Vec<Frame>> {
        let frame = |frame: &Value| {
            let source = || {
                Some(Source {
                    file: frame[1].as_str()?.into(),
                    line: frame[2].as_u64()? as u32,
                })
            };
            Some(Frame {
                function: frame[0].as_str()?.into(),
                source: source(),
            })
        };
        self.entries
            .get(&key(build_id, offset))?
            .as_array()?
            .iter()
            .map(frame)
            .collect()
    }

    /// Keeps `frames` unless as much is known already, and returns the better of the two.
    pub(super) fn improve(
        &mut self,
        build_id: &[u8],
        offset: u64,
        frames: Vec<Frame>,
    ) -> Vec<Frame> {
        let worth = |frames: &[Frame]| (has_line(frames), !frames.is_empty());
        if let Some(known) = self
            .get(build_id, offset)
            .filter(|it| worth(it) >= worth(&frames))
        {
            return known;
        }
        let entry = frames
            .iter()
            .map(|Frame { function, source }| match source {
                Some(Source { file, line }) => json!([function, file, line]),
                None => json!([function]),
            });
        self.entries.insert(key(build_id, offset), entry.collect());
        self.is_changed = true;
        frames
    }

    /// A report must also work on an experiment that it may not write to.
    pub(super) fn write(self) {
        if let Some(path) = self.path.filter(|_| self.is_changed) {
            let _ = crate::output::replace_file(&path, &Value::Object(self.entries).to_string());
        }
    }
}
