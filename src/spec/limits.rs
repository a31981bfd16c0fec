//! The `limits` key.

use crate::error::Result;
use crate::settings::keys::Keys;
use crate::settings::kinds::Kind;
use crate::settings::node::Node;
use bytesize::ByteSize;
use serde_json::{Value as Json, json};
use std::time::Duration;

/// The resource limits of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    /// The time for one fit and its predictions.
    pub timeout: Option<Duration>,
    /// The bytes for the whole run; by default most of what the machine allows.
    pub memory: Option<u64>,
}

const MIN_MEMORY_BYTES: u64 = 1_000_000;

/// A size such as `4GiB` or `500 MB`.
struct MemoryKind;

impl Kind for MemoryKind {
    type Value = u64;

    fn read(&self, node: &Node) -> Result<u64> {
        let text = node.to_text().unwrap_or_default();
        let bytes = text.parse::<ByteSize>().ok().map(|size| size.as_u64());
        bytes.filter(|&bytes| bytes >= MIN_MEMORY_BYTES).ok_or_else(|| {
            node.create_error(format!("expected a size of at least 1MB, found `{text}`"))
                .with_help("write it with its unit, as `4GiB` or `500MB`")
        })
    }

    fn write(&self, bytes: &u64) -> Json {
        json!(bytes)
    }

    fn json_schema(&self) -> Json {
        json!({"type": ["string", "integer"], "examples": ["4GiB"]})
    }
}

/// A number of seconds, or a duration such as `10m`.
struct DurationKind;

impl Kind for DurationKind {
    type Value = Duration;

    fn read(&self, node: &Node) -> Result<Duration> {
        let text = node.to_text().unwrap_or_default();
        let duration = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&text).ok(),
        };
        duration
            .filter(|duration| !duration.is_zero())
            .ok_or_else(|| node.create_mismatch_error("a time above 0").with_help("write it as `90s`, `10m` or `2h`"))
    }

    fn write(&self, duration: &Duration) -> Json {
        json!(humantime::format_duration(*duration).to_string())
    }

    fn json_schema(&self) -> Json {
        json!({"type": ["string", "number"], "examples": ["10m"]})
    }
}

pub(crate) struct LimitsKind;

fn read_limits(keys: &mut Keys) -> Limits {
    Limits {
        timeout: keys.read_optional("timeout", DurationKind, "The time for one fit, such as 10m."),
        memory: keys.read_optional("memory", MemoryKind, "The memory for the whole run, such as 4GiB."),
    }
}

impl Kind for LimitsKind {
    type Value = Limits;

    fn read(&self, node: &Node) -> Result<Limits> {
        Ok(Keys::read(node, read_limits)?.0)
    }

    fn write(&self, limits: &Limits) -> Json {
        json!({"timeout": limits.timeout.map(|duration| DurationKind.write(&duration)), "memory": limits.memory})
    }

    fn json_schema(&self) -> Json {
        Keys::build_schema(&Keys::describe_keys(read_limits))
    }
}
