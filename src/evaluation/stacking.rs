//! The weights that stacking gave to its members.

use crate::learn::diagnostic::FitDiagnostic;
use crate::resample::splits::SplitId;
use indexmap::IndexMap;

/// The weight of one member in one split.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MemberWeight {
    pub split: SplitId,
    /// The name of a member of `stacking`, or the hyperparameters of a candidate.
    pub member: String,
    pub weight: f64,
}

impl MemberWeight {
    /// The weight in `diagnostic`, if it reports one.
    pub(super) fn from_diagnostic(split: SplitId, diagnostic: &FitDiagnostic) -> Option<Self> {
        let FitDiagnostic::StackingWeight { member, weight, .. } = diagnostic else { return None };
        Some(Self { split, member: member.clone(), weight: *weight })
    }
}

/// Each member with its fraction of all `weights`, in descending order. That is its mean weight over the splits.
pub(crate) fn compute_mean_weights(weights: &[MemberWeight]) -> Vec<(&str, f64)> {
    let total: f64 = weights.iter().map(|entry| entry.weight).sum();
    let mut means: IndexMap<&str, f64> = IndexMap::new();
    for MemberWeight { member, weight, .. } in weights {
        *means.entry(member).or_default() += weight / total;
    }
    means.sorted_by(|_, a, _, b| b.total_cmp(a)).collect()
}
