//! The sentences of the methods paragraph about the bootstrap of a single test set and the Bayesian tests.

use super::context::ReportContext;
use crate::evaluation::comparison::TestKind;
use crate::evaluation::dataset_summary::DatasetSummary;
use crate::stats::rope::MIN_EQUIVALENCE_PROBABILITY;
use crate::stats::test_set_bootstrap::plan::RESAMPLE_COUNT;

fn iter_tests(dataset: &DatasetSummary) -> impl Iterator<Item = TestKind> {
    dataset.comparisons.iter().filter_map(|comparison| comparison.test.ok())
}

impl ReportContext<'_> {
    pub(super) fn describe_bootstrap(&self) -> Option<String> {
        let units = self.join_phrases_by_dataset(" or ", |entry, dataset| {
            let units = match entry.resamples_groups() {
                true if entry.design.grouped => "whole groups",
                true => "rows with their duplicates",
                false => "rows",
            };
            iter_tests(dataset).any(|test| test == TestKind::Bootstrap).then(|| units.to_owned())
        })?;
        Some(format!(
            "The bootstrap drew {RESAMPLE_COUNT} resamples of {units} from the test set, the same for all learners, \
             and its standard errors were used with Student's t on Satterthwaite's degrees of freedom; it holds the \
             fitted models fixed."
        ))
    }

    pub(super) fn describe_rope(&self) -> Option<String> {
        let rope = self.summary.rope?;
        let within_datasets = self.join_phrases_by_dataset("; from ", |_, dataset| {
            iter_tests(dataset).next().map(|test| match test {
                TestKind::CorrectedT => "the Bayesian correlated t-test".to_owned(),
                _ => "the sampling distribution of each difference under a flat prior".to_owned(),
            })
        });
        let across_datasets = self
            .summary
            .rankings
            .iter()
            .any(|ranking| ranking.tests.is_some())
            .then(|| "the Bayesian signed-rank test with a prior weight of 0.5 across data sets".to_owned());
        let sources: Vec<String> = within_datasets.into_iter().chain(across_datasets).collect();
        (!sources.is_empty()).then(|| {
            format!(
                "With a region of practical equivalence of ±{rope} (Benavoli et al., 2017), posterior probabilities \
                 came from {}; learners were called practically equivalent at a probability of at least \
                 {MIN_EQUIVALENCE_PROBABILITY}.",
                sources.join(", and from ")
            )
        })
    }
}
