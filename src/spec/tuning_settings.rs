//! The `tuning` key, which configures the hyperparameter search of a learner with `tune`.

use super::metric_kind::MetricKind;
use crate::classifiers::ensemble::stacking::tuned_ensemble::ENSEMBLE_SIZE_RANGE;
use crate::error::Result;
use crate::metrics::metric::{Metric, Requirement};
use crate::model_selection::hyperparameter_search::{FOLD_RANGE, SearchParams};
use crate::model_selection::racing::SearchMethod;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Count, Flag, Kind, List, Raw};
use crate::settings::node::Node;
use serde_json::{Value as Json, json};

const METHODS: Choice<SearchMethod> =
    Choice(&[("exhaustive", SearchMethod::Exhaustive), ("racing", SearchMethod::Racing)]);

/// The value of the `tuning` key.
#[derive(Clone, Debug)]
pub(crate) struct TuningSettings {
    pub(super) folds: usize,
    /// `metric`, followed by `fallback_metrics`.
    pub(super) metrics: Vec<Metric>,
    /// The number of candidates of a random search; `None` for a grid search.
    pub(super) budget: Option<usize>,
    pub(super) seed: usize,
    /// Whether the candidates' `probability` keys default to `true`, whatever the metrics are.
    pub(super) probability: bool,
    /// `None` unless the spec or `tune: auto` sets it, like the fields below. Resolved settings then omit the key.
    pub(super) method: Option<SearchMethod>,
    /// The number of candidates that are stacked.
    pub(super) ensemble: Option<usize>,
    /// A map from each tuned key to its value in the first candidate.
    pub(super) first_candidate: Option<Node>,
    /// Whether a selected value at the end of its range is reported.
    pub(super) report_edges: Option<bool>,
}

impl TuningSettings {
    /// The defaults in a spec with this `seed`.
    pub(crate) fn new(seed: usize) -> Self {
        let SearchParams { folds, metrics, .. } = SearchParams::default();
        Self {
            folds,
            metrics,
            budget: None,
            seed,
            probability: false,
            method: None,
            ensemble: None,
            first_candidate: None,
            report_edges: None,
        }
    }

    /// The defaults in a spec with these `metrics`: all of them up to the first that every learner supports.
    #[must_use]
    pub(crate) fn with_default_metrics(self, metrics: &[Metric]) -> Self {
        let metrics = match metrics.iter().position(|metric| metric.get_requirement() == Requirement::Labels) {
            Some(index) => metrics[..=index].to_vec(),
            None => [metrics, &SearchParams::default().metrics].concat(),
        };
        Self { metrics, ..self }
    }

    /// Whether these settings alone make the candidates calibrate their scores by default.
    pub(super) fn needs_probabilities(&self) -> bool {
        self.probability || self.metrics[0].needs_probabilities()
    }

    /// Reads `keys`, with `self` as the defaults.
    fn read_overrides(&self, keys: &mut Keys) -> Self {
        let folds = keys.value("folds", FOLD_RANGE, self.folds, "The number of inner folds.");
        let description = "The metric to optimise; by default the first of `metrics` that the learner supports.";
        let mut metrics = vec![keys.value("metric", MetricKind, self.metrics[0], description)];
        let inherited_fallbacks = if keys.has_value("metric") { Vec::new() } else { self.metrics[1..].to_vec() };
        let description = "Tried in order if the learner's scores do not support `metric`.";
        metrics.extend(keys.value("fallback_metrics", List(MetricKind), inherited_fallbacks, description));
        let inherited_budget = self.budget.filter(|_| !keys.is_null("budget"));
        let description = "The number of candidates of a random search; if absent, 30 for `tune: auto` and else all.";
        let budget = keys.read_optional("budget", Count::from(1), description);
        let description = "The seed of the random search; by default the spec's seed.";
        let seed = keys.value("seed", Count(0, usize::MAX), self.seed, description);
        let description = "Whether AdaBoost candidates calibrate by default, even if no metric needs probabilities.";
        let probability = keys.value("probability", Flag, self.probability, description);
        let description =
            "`racing` drops losing candidates after each fifth of the folds; the default for `tune: auto`.";
        let method = keys.read_optional("method", METHODS, description).or(self.method);
        let description = "The number of best candidates that are combined by stacking; 1 if absent.";
        let ensemble = keys.read_optional("ensemble", ENSEMBLE_SIZE_RANGE, description).or(self.ensemble);
        let description = "A value for each tuned key, which is always tried; the learner's defaults for `tune: auto`.";
        let first_candidate = keys.read_optional("first_candidate", Raw(json!({"type": "object"})), description);
        let description = "Whether a selected value at the end of its range is reported; true unless `tune` is `auto`.";
        let report_edges = keys.read_optional("report_edges", Flag, description).or(self.report_edges);
        Self {
            folds,
            metrics,
            budget: budget.or(inherited_budget),
            seed,
            probability,
            method,
            ensemble,
            first_candidate: first_candidate.or_else(|| self.first_candidate.clone()),
            report_edges,
        }
    }
}

/// Reads a `tuning` key, with `self` as the defaults.
impl Kind for TuningSettings {
    type Value = Self;

    fn read(&self, node: &Node) -> Result<Self> {
        Ok(Keys::read(node, |keys| self.read_overrides(keys))?.0)
    }

    fn write(&self, value: &Self) -> Json {
        let mut json = json!({
            "folds": value.folds,
            "metric": value.metrics[0].name(),
            "fallback_metrics": List(MetricKind).write(&value.metrics[1..].to_vec()),
            "budget": value.budget,
            "seed": value.seed,
        });
        let optional_keys = [
            ("probability", value.probability.then(|| true.into())),
            ("method", value.method.map(|method| METHODS.write(&method))),
            ("ensemble", value.ensemble.map(Json::from)),
            ("first_candidate", value.first_candidate.as_ref().map(Node::to_json)),
            ("report_edges", value.report_edges.map(Json::from)),
        ];
        for (key, value) in optional_keys {
            if let Some(value) = value {
                json[key] = value;
            }
        }
        json
    }

    fn json_schema(&self) -> Json {
        Keys::build_schema(&Keys::describe_keys(|keys| self.read_overrides(keys)))
    }
}
