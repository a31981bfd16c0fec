//! The keys `calibrate` and `threshold`, which a learner of any type may have.

use super::metric_kind::MetricKind;
use crate::error::{ErrorKind, Result};
use crate::learn::learner::Learner;
use crate::learn::postprocessing::{CalibrationMethod, ThresholdRule};
use crate::metrics::metric::Metric;
use crate::model_selection::postprocessing::learner::{MINIMUM_RANGE, Postprocessed, PostprocessingParams};
use crate::settings::keys::{KeyInfo, Keys};
use crate::settings::kinds::{Choice, Kind, Number};
use crate::settings::node::{Node, Value};
use serde_json::{Value as Json, json};
use std::sync::Arc;

pub(super) const CALIBRATE_KEY: &str = "calibrate";
pub(super) const THRESHOLD_KEY: &str = "threshold";

/// The value of either key that switches it off, for use in a grid.
const NONE: &str = "none";

const METHODS: Choice<Option<CalibrationMethod>> = Choice(&[
    ("sigmoid", Some(CalibrationMethod::Sigmoid)),
    ("isotonic", Some(CalibrationMethod::Isotonic)),
    (NONE, None),
]);

/// The key, the metric and the description of each minimum.
const MINIMUM_KEYS: [(&str, Metric, &str); 4] = [
    ("min_recall", Metric::Recall, "The highest specificity with at least this recall."),
    ("min_specificity", Metric::Specificity, "The highest recall with at least this specificity."),
    ("min_precision", Metric::Precision, "The highest recall with at least this precision."),
    ("min_npv", Metric::Npv, "The highest specificity with at least this negative predictive value."),
];

/// The rules in a map under `threshold`.
fn read_rules(keys: &mut Keys) -> Vec<ThresholdRule> {
    let metric = keys.read_optional("optimize", MetricKind, "The best value of this metric of predicted labels.");
    let mut rules = Vec::from_iter(metric.map(ThresholdRule::Optimize));
    for (key, metric, description) in MINIMUM_KEYS {
        rules.extend(
            keys.read_optional(key, MINIMUM_RANGE, description).map(|min| ThresholdRule::AtLeast { metric, min }),
        );
    }
    rules
}

/// The [`Kind`] of `threshold`.
struct ThresholdKind;

impl Kind for ThresholdKind {
    type Value = Option<ThresholdRule>;

    fn read(&self, node: &Node) -> Result<Self::Value> {
        const EXPECTED: &str = "a number, or a map with one key such as `{min_recall: 0.9}` or `{optimize: f1}`";
        match &node.value {
            Value::Text(text) if text == NONE => Ok(None),
            Value::Map(_) => match Keys::read(node, read_rules)?.0[..] {
                [rule] => Ok(Some(rule)),
                ref rules => Err(node
                    .create_error(format!("`threshold` has {} rules, and needs exactly one", rules.len()))
                    .with_help(format!("write {EXPECTED}"))),
            },
            _ => Ok(Some(ThresholdRule::Fixed(
                Number::Any.read(node).map_err(|_| node.create_mismatch_error(EXPECTED))?,
            ))),
        }
    }

    fn write(&self, value: &Self::Value) -> Json {
        match value {
            None => NONE.into(),
            Some(ThresholdRule::Fixed(threshold)) => json!(threshold),
            Some(ThresholdRule::Optimize(metric)) => json!({"optimize": metric}),
            Some(ThresholdRule::AtLeast { metric, min }) => json!({format!("min_{metric}"): min}),
        }
    }

    fn json_schema(&self) -> Json {
        json!({"anyOf": [{"type": "number"}, {"const": NONE}, Keys::build_schema(&Keys::describe_keys(read_rules))]})
    }
}

fn read_params(keys: &mut Keys) -> PostprocessingParams {
    let calibrate_description = "Maps the scores to probabilities, by a curve fitted on out-of-fold predictions.";
    let threshold_description = "The lowest score of the positive class that predicts it: a number, or one of the keys \
                                 `optimize`, `min_recall`, `min_specificity`, `min_precision` and `min_npv`.";
    PostprocessingParams {
        calibrate: keys.value(CALIBRATE_KEY, METHODS, None, calibrate_description),
        threshold: keys.value(THRESHOLD_KEY, ThresholdKind, None, threshold_description),
    }
}

/// The descriptions of both keys.
pub(crate) fn describe_postprocessing_keys() -> Vec<KeyInfo> {
    Keys::describe_keys(read_params)
}

/// The values of both keys in a learner's settings.
pub(super) struct PostprocessingSettings {
    params: PostprocessingParams,
    /// A map of only these keys.
    node: Node,
}

impl PostprocessingSettings {
    /// Removes the keys from `learner` and reads them. A key for which `is_declared` holds stays, since a learner type
    /// that is written in Rust may give it a meaning of its own.
    pub(super) fn extract(learner: &mut Node, is_declared: impl Fn(&str) -> bool) -> Result<Self> {
        let mut node = learner.with_value(Value::Map(Vec::new()));
        for key in [CALIBRATE_KEY, THRESHOLD_KEY] {
            if learner.contains_key(key)
                && !is_declared(key)
                && let Some(value) = learner.remove_key(key)
            {
                node.set_key(key, &value, value.clone());
            }
        }
        let (params, _) = Keys::read(&node, read_params)?;
        Ok(Self { params, node })
    }

    /// Whether the wrapped learner's scores are read as probabilities, given whether those of the result are.
    pub(super) fn needs_probabilities(&self, result_needs_probabilities: bool) -> bool {
        let is_fixed = matches!(self.params.threshold, Some(ThresholdRule::Fixed(_)));
        self.params.calibrate.is_none() && (result_needs_probabilities || is_fixed)
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.params.calibrate.is_some() || self.params.threshold.is_some()
    }

    /// Wraps `learner`, and adds the keys to its resolved `settings`.
    pub(super) fn wrap_learner(
        &self,
        learner: Arc<dyn Learner>,
        settings: &mut Json,
        is_member: bool,
    ) -> Result<Arc<dyn Learner>> {
        let PostprocessingParams { calibrate, threshold } = self.params;
        let base_digest = blake3::hash(settings.to_string().as_bytes());
        if calibrate.is_some() {
            settings[CALIBRATE_KEY] = METHODS.write(&calibrate);
        }
        if threshold.is_some() {
            settings[THRESHOLD_KEY] = ThresholdKind.write(&threshold);
        }
        let location = self.node.get(THRESHOLD_KEY).unwrap_or(&self.node).location();
        let learner = Postprocessed::from_shared_learner(learner, self.params)
            .map_err(|error| error.with_kind(ErrorKind::InvalidSpec).or_at(&location))?;
        Ok(Arc::new(learner.with_base_digest(base_digest).with_is_member(is_member)))
    }
}
