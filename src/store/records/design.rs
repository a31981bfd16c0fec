//! The records of a data set's resampling design and leak control. JSON stores the names of their fields and variants.

use crate::data::timeline::Gap;
use crate::resample::method::{BootstrapEstimator, ResamplingDesign, ResamplingMethod, TimeOrder};
use crate::sources::leak_control::LeakControl;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::time::Duration;

/// Serializes `value` as a `Record`, for `#[serde(serialize_with)]`.
pub(super) fn serialize_as<Record: Serialize + From<T>, T: Clone, S: Serializer>(
    value: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    Record::from(value.clone()).serialize(serializer)
}

/// Deserializes a `Record` and converts it, for `#[serde(deserialize_with)]`.
pub(super) fn deserialize_as<'de, Record: Deserialize<'de>, T: From<Record>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Record::deserialize(deserializer).map(T::from)
}

#[derive(Serialize, Deserialize)]
pub(super) struct DesignRecord {
    #[serde(flatten)]
    method: MethodRecord,
    splits: usize,
    test_over_train: f64,
    with_replacement: bool,
    grouped: bool,
    /// Whether the splits run forward in time; absent if the data set has no timeline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    runs_forward: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "snake_case")]
enum MethodRecord {
    Cv { folds: usize, repeats: usize, stratify: bool },
    Holdout { test_fraction: f64, repeats: usize, stratify: bool },
    Loo,
    Bootstrap { samples: usize, estimator: EstimatorRecord },
    Given,
    TestFile,
    TimeSeries { folds: usize, gap: GapRecord },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum GapRecord {
    Instants(usize),
    Duration { seconds: u64, nanoseconds: u32 },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EstimatorRecord {
    Oob,
    B632,
    B632Plus,
}

/// Format 1 has none of these fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LeakControlRecord {
    excluded: Vec<String>,
    group: Option<String>,
    is_group_detected: bool,
    grouped_copies: usize,
}

impl From<ResamplingDesign> for DesignRecord {
    fn from(design: ResamplingDesign) -> Self {
        let ResamplingDesign { method, splits, test_over_train, with_replacement, grouped, time_order } = design;
        let runs_forward = time_order.map(|order| order == TimeOrder::Forward);
        Self { method: method.into(), splits, test_over_train, with_replacement, grouped, runs_forward }
    }
}

impl From<DesignRecord> for ResamplingDesign {
    fn from(record: DesignRecord) -> Self {
        let DesignRecord { method, splits, test_over_train, with_replacement, grouped, runs_forward } = record;
        let time_order =
            runs_forward.map(|is_forward| if is_forward { TimeOrder::Forward } else { TimeOrder::Unordered });
        Self { method: method.into(), splits, test_over_train, with_replacement, grouped, time_order }
    }
}

impl From<ResamplingMethod> for MethodRecord {
    fn from(method: ResamplingMethod) -> Self {
        match method {
            ResamplingMethod::Cv { folds, repeats, stratify } => Self::Cv { folds, repeats, stratify },
            ResamplingMethod::Holdout { test_fraction, repeats, stratify } => {
                Self::Holdout { test_fraction, repeats, stratify }
            }
            ResamplingMethod::Loo => Self::Loo,
            ResamplingMethod::Bootstrap { samples, estimator } => {
                Self::Bootstrap { samples, estimator: estimator.into() }
            }
            ResamplingMethod::TimeSeries { folds, gap } => Self::TimeSeries { folds, gap: gap.into() },
            ResamplingMethod::Given => Self::Given,
            ResamplingMethod::TestFile => Self::TestFile,
        }
    }
}

impl From<MethodRecord> for ResamplingMethod {
    fn from(record: MethodRecord) -> Self {
        match record {
            MethodRecord::Cv { folds, repeats, stratify } => Self::Cv { folds, repeats, stratify },
            MethodRecord::Holdout { test_fraction, repeats, stratify } => {
                Self::Holdout { test_fraction, repeats, stratify }
            }
            MethodRecord::Loo => Self::Loo,
            MethodRecord::Bootstrap { samples, estimator } => Self::Bootstrap { samples, estimator: estimator.into() },
            MethodRecord::TimeSeries { folds, gap } => Self::TimeSeries { folds, gap: gap.into() },
            MethodRecord::Given => Self::Given,
            MethodRecord::TestFile => Self::TestFile,
        }
    }
}

impl From<Gap> for GapRecord {
    fn from(gap: Gap) -> Self {
        match gap {
            Gap::Instants(count) => Self::Instants(count),
            Gap::Duration(duration) => {
                Self::Duration { seconds: duration.as_secs(), nanoseconds: duration.subsec_nanos() }
            }
        }
    }
}

impl From<GapRecord> for Gap {
    fn from(record: GapRecord) -> Self {
        match record {
            GapRecord::Instants(count) => Self::Instants(count),
            GapRecord::Duration { seconds, nanoseconds } => {
                Self::Duration(Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds.into())))
            }
        }
    }
}

impl From<BootstrapEstimator> for EstimatorRecord {
    fn from(estimator: BootstrapEstimator) -> Self {
        match estimator {
            BootstrapEstimator::Oob => Self::Oob,
            BootstrapEstimator::B632 => Self::B632,
            BootstrapEstimator::B632Plus => Self::B632Plus,
        }
    }
}

impl From<EstimatorRecord> for BootstrapEstimator {
    fn from(record: EstimatorRecord) -> Self {
        match record {
            EstimatorRecord::Oob => Self::Oob,
            EstimatorRecord::B632 => Self::B632,
            EstimatorRecord::B632Plus => Self::B632Plus,
        }
    }
}

impl From<LeakControl> for LeakControlRecord {
    fn from(leak_control: LeakControl) -> Self {
        let LeakControl { excluded, group, is_group_detected, grouped_copies } = leak_control;
        Self { excluded, group, is_group_detected, grouped_copies }
    }
}

impl From<LeakControlRecord> for LeakControl {
    fn from(record: LeakControlRecord) -> Self {
        let LeakControlRecord { excluded, group, is_group_detected, grouped_copies } = record;
        Self { excluded, group, is_group_detected, grouped_copies }
    }
}
