//! The features that a pipeline selected in each split, and how often each was selected.

use super::stored_fits::ScoredFit;
use crate::learn::diagnostic::FitDiagnostic;
use crate::resample::splits::SplitId;
use indexmap::IndexMap;

/// The features that were selected in one split.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FeatureSelection {
    pub split: SplitId,
    /// By ascending rank.
    pub features: Vec<SelectedFeature>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SelectedFeature {
    pub name: String,
    /// 1 for the best feature. In an ensemble of pipelines, the best rank that any member gave it.
    pub rank: usize,
}

/// The number of splits that selected a feature.
pub(crate) struct SelectionCount<'a> {
    pub name: &'a str,
    pub split_count: usize,
    rank_sum: usize,
}

impl FeatureSelection {
    /// `None` if `fit` failed, or has no feature selection.
    pub(super) fn from_fit(fit: &ScoredFit) -> Option<Self> {
        fit.outcome.as_ref().ok()?;
        let mut ranks: IndexMap<&String, usize> = IndexMap::new();
        for diagnostic in &fit.diagnostics {
            let FitDiagnostic::FeaturesSelected(names) = diagnostic else { continue };
            for (name, rank) in names.iter().zip(1..) {
                let best_rank = ranks.entry(name).or_insert(rank);
                *best_rank = rank.min(*best_rank);
            }
        }
        let mut features: Vec<_> =
            ranks.into_iter().map(|(name, rank)| SelectedFeature { name: name.clone(), rank }).collect();
        features.sort_by_key(|feature| feature.rank);
        (!features.is_empty()).then_some(Self { split: fit.planned.split, features })
    }
}

/// Every feature of `selections`, by descending number of splits and then by ascending mean rank.
pub(crate) fn count_selections(selections: &[FeatureSelection]) -> Vec<SelectionCount<'_>> {
    let mut counts: IndexMap<&str, SelectionCount> = IndexMap::new();
    for SelectedFeature { name, rank } in selections.iter().flat_map(|selection| &selection.features) {
        let count = counts.entry(name).or_insert(SelectionCount { name, split_count: 0, rank_sum: 0 });
        count.split_count += 1;
        count.rank_sum += rank;
    }
    let mut counts: Vec<SelectionCount> = counts.into_values().collect();
    counts.sort_by_key(|count| (std::cmp::Reverse(count.split_count), count.rank_sum));
    counts
}
