//! Reads the name of a metric from a spec.

use crate::error::Result;
use crate::metrics::metric::Metric;
use crate::settings::kinds::{Choice, Kind};
use crate::settings::node::Node;
use serde_json::Value as Json;

/// The [`Kind`] of a metric's name in a spec.
#[derive(Clone, Copy)]
pub(crate) struct MetricKind;

fn list_named_metrics() -> [(&'static str, Metric); Metric::ALL.len()] {
    Metric::ALL.map(|metric| (metric.name(), metric))
}

impl Kind for MetricKind {
    type Value = Metric;

    fn read(&self, node: &Node) -> Result<Metric> {
        Choice(&list_named_metrics()).read(node)
    }

    fn write(&self, value: &Metric) -> Json {
        value.name().into()
    }

    fn json_schema(&self) -> Json {
        Choice(&list_named_metrics()).json_schema()
    }
}
