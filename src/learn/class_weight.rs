//! Class weights, which multiply the sample weights in a fit.

use super::view::View;
use crate::data::dataset::Dataset;
use crate::error::{Result, SourceLocation};
use crate::numeric::range::Number;

/// The valid range of an explicit class weight.
pub(crate) const WEIGHT_RANGE: Number = Number::Positive;

/// The weight of each class.
#[derive(Clone, Debug)]
pub enum ClassWeight {
    /// Inversely proportional to the class frequencies, so that each class has the same total weight.
    Balanced,
    /// Weights by label; a class that is not listed has the weight 1.
    Explicit(Vec<LabelWeight>),
}

/// The weight of one class.
#[derive(Clone, Debug)]
pub struct LabelWeight {
    /// The name of the class.
    pub label: String,
    /// A positive number.
    pub weight: f64,
    /// The location of the label in a spec, for error messages.
    pub(crate) location: SourceLocation,
}

/// A [`ClassWeight`] as part of a cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ClassWeightKey {
    Balanced,
    /// Each label with the bits of its weight.
    Explicit(Vec<(String, u64)>),
}

impl ClassWeight {
    /// Explicit weights from pairs of a label and its weight.
    pub fn from_labels<L: Into<String>>(weights: impl IntoIterator<Item = (L, f64)>) -> Self {
        let create_entry = |(label, weight): (L, f64)| LabelWeight {
            label: label.into(),
            weight,
            location: SourceLocation::default(),
        };
        Self::Explicit(weights.into_iter().map(create_entry).collect())
    }

    fn explicit_weights(&self) -> &[LabelWeight] {
        match self {
            Self::Balanced => &[],
            Self::Explicit(entries) => entries,
        }
    }

    /// Rejects a weight that is not positive and finite.
    pub(crate) fn validate(&self) -> Result<()> {
        for entry in self.explicit_weights() {
            WEIGHT_RANGE.validate("class_weight", entry.weight)?;
        }
        Ok(())
    }

    /// Rejects a label that is not a class of `data`.
    pub(crate) fn validate_labels(&self, data: &Dataset) -> Result<()> {
        match self.explicit_weights().iter().find(|entry| data.find_class(&entry.label).is_none()) {
            Some(LabelWeight { label, location, .. }) => Err(location
                .create_error(format!("`class_weight` names `{label}`, which is not a class"))
                .with_suggestion(label, &data.classes)),
            None => Ok(()),
        }
    }

    /// The maximum of 1 and the explicit weights.
    pub(crate) fn max_explicit_weight(&self) -> f64 {
        self.explicit_weights().iter().map(|entry| entry.weight).fold(1.0, f64::max)
    }

    pub(crate) fn to_cache_key(&self) -> ClassWeightKey {
        match self {
            Self::Balanced => ClassWeightKey::Balanced,
            Self::Explicit(entries) => ClassWeightKey::Explicit(
                entries.iter().map(|entry| (entry.label.clone(), entry.weight.to_bits())).collect(),
            ),
        }
    }

    /// The weight of each class of the data set, for a fit on `train`.
    pub fn compute_class_weights(&self, train: &View) -> Vec<f64> {
        let data = train.data();
        let mut weights = vec![1.0; data.classes.len()];
        match self {
            Self::Explicit(entries) => {
                for entry in entries {
                    if let Some(class) = data.find_class(&entry.label) {
                        weights[class] = entry.weight;
                    }
                }
            }
            Self::Balanced => {
                // The data set's weights only: balancing those of a boosting round would undo the boosting.
                let mut counts = vec![0.0; weights.len()];
                for (row, count) in train.sample().iter() {
                    counts[data.labels[row as usize] as usize] += f64::from(count) * data.get_weight(row);
                }
                let present_class_count = counts.iter().filter(|&&count| count > 0.0).count();
                let mean_count = counts.iter().sum::<f64>() / present_class_count as f64;
                for (weight, count) in weights.iter_mut().zip(counts) {
                    if count > 0.0 {
                        *weight = mean_count / count;
                    }
                }
            }
        }
        weights
    }
}
