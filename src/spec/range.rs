//! A range of values under `grid` or `tune`: `{from, to, steps, scale}`.

use crate::error::Result;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Count, Number};
use crate::settings::node::{Node, Value};
use serde_json::Value as Json;

/// The most combinations in one grid, and so the most steps in a range.
pub(super) const MAX_POINT_COUNT: usize = 10_000;

/// The number of values of a linear range without `steps`.
const DEFAULT_LINEAR_STEP_COUNT: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Log,
    Linear,
}

const SCALES: Choice<Scale> = Choice(&[("log", Scale::Log), ("linear", Scale::Linear)]);

/// The keys of a range, as written in the spec.
struct RangeSettings {
    from: f64,
    to: f64,
    step_count: Option<usize>,
    scale: Scale,
}

fn read_range_settings(keys: &mut Keys) -> RangeSettings {
    let description = "The number of values; by default one per factor of ten, or 5 on a linear scale.";
    let settings = RangeSettings {
        from: keys.read_required("from", Number::Any, "The first value.").unwrap_or(1.0),
        to: keys.read_required("to", Number::Any, "The last value.").unwrap_or(1.0),
        step_count: keys.read_optional("steps", Count(2, MAX_POINT_COUNT), description),
        scale: keys.value("scale", SCALES, Scale::Log, "Whether the values have equal ratios or equal differences."),
    };
    for (key, value) in [("from", settings.from), ("to", settings.to)] {
        if settings.scale == Scale::Log && value <= 0.0 {
            let message = format!("expected a number above 0 on a log scale, found `{value}`");
            keys.reject_key(key, message, "add `scale: linear`, or list the values");
        }
    }
    settings
}

/// A range of the values of one key.
pub(super) struct ValueRange {
    settings: RangeSettings,
    is_integer: bool,
    node: Node,
}

impl ValueRange {
    /// Reads the map `node`. `is_valid` tells whether the key accepts a value.
    pub(super) fn read(node: &Node, is_valid: impl Fn(Node) -> bool) -> Result<Self> {
        let (settings, _) = Keys::read(node, read_range_settings)?;
        let is_valid = |number| is_valid(node.with_value(Value::Float(number)));
        // A key takes integers if it accepts the upper bound, but not that minus 0.5.
        let upper_bound = settings.from.max(settings.to);
        let is_integer = upper_bound > 1.0 && is_valid(upper_bound) && !is_valid(upper_bound - 0.5);
        Ok(Self { settings, is_integer, node: node.clone() })
    }

    /// The JSON Schema of the map.
    pub(super) fn json_schema() -> Json {
        Keys::build_schema(&Keys::describe_keys(read_range_settings))
    }

    /// Whether it has no `steps`, so that a random search draws uniformly on its scale.
    pub(super) fn is_continuous(&self) -> bool {
        self.settings.step_count.is_none()
    }

    /// The distinct values of a grid.
    pub(super) fn list_values(&self) -> Vec<Node> {
        let RangeSettings { from, to, step_count, scale } = self.settings;
        let count = step_count.unwrap_or_else(|| match scale {
            Scale::Log => (libm::log10(to) - libm::log10(from)).abs().round().max(2.0) as usize + 1,
            Scale::Linear => DEFAULT_LINEAR_STEP_COUNT,
        });
        let mut values: Vec<Node> =
            (0..count).map(|step| self.interpolate_value(step as f64 / (count - 1) as f64)).collect();
        values.dedup_by_key(|value| value.to_json());
        values
    }

    /// The value at `position` from 0 to 1, rounded to ten significant digits so that it equals a literal such as 0.1.
    pub(super) fn interpolate_value(&self, position: f64) -> Node {
        let RangeSettings { from, to, scale, .. } = self.settings;
        let exact = match scale {
            Scale::Log => libm::exp(libm::log(from) * (1.0 - position) + libm::log(to) * position),
            Scale::Linear => {
                let start_term = from * (1.0 - position);
                let sum = start_term + to * position;
                // Terms of opposite signs can leave a rounding error in place of 0.
                if sum.abs() <= 1e-10 * start_term.abs() { 0.0 } else { sum }
            }
        };
        let rounded = format!("{exact:.9e}").parse().unwrap_or(exact);
        self.node.with_value(if self.is_integer {
            Value::Integer(exact.round() as i128)
        } else {
            Value::Float(rounded)
        })
    }

    /// The inverse of [`Self::interpolate_value`].
    pub(super) fn compute_position(&self, value: f64) -> f64 {
        let RangeSettings { from, to, scale, .. } = self.settings;
        match scale {
            Scale::Log => libm::log(value / from) / libm::log(to / from),
            Scale::Linear => (value - from) / (to - from),
        }
    }
}
