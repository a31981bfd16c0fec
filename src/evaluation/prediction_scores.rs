//! Scores the folds of a predictions file, for `foldwise score`.

use super::metric_estimate::FoldValues;
use super::single_test_set::{SingleTestSetResults, TestSetDesign};
use crate::io::predictions::table::{PredictionFold, PredictionTable};
use crate::metrics::confusion_matrix::ConfusionMatrix;
use crate::metrics::fold_scores::{FoldScores, pool_folds};
use crate::metrics::mean::RunningMean;
use crate::metrics::metric::{Metric, Requirement};
use crate::metrics::scorer::{Scorer, Truth};
use crate::metrics::threshold_curve::RocPoint;
use rayon::prelude::*;

/// All metrics of one learner in a predictions file.
pub(crate) struct PredictionScores<'a> {
    /// The learner's name; empty if the file has no `learner` column.
    pub learner: &'a str,
    /// The class names.
    pub classes: &'a [String],
    /// The positive class in binary classification.
    pub positive: Option<usize>,
    /// The confusion matrix, summed over folds.
    pub confusion: ConfusionMatrix,
    /// The scores by each of [`Metric::ALL`].
    pub metrics: Vec<MetricScores>,
    /// Each class's one-vs-rest AUC, averaged over the folds in which it is defined.
    pub class_auc: Vec<Option<f64>>,
    /// Whether the rows have sample weights.
    pub is_weighted: bool,
    fold_scores: Vec<FoldScores>,
    /// Set if the learner's rows are the predictions of one model.
    pub test_set: Option<PredictedTestSet<'a>>,
}

/// A learner's predictions on a single test set, with the input of its intervals and tests.
pub(crate) struct PredictedTestSet<'a> {
    /// The number of groups, if any has several rows.
    pub group_count: Option<usize>,
    pub(super) rows: &'a PredictionFold,
    pub(super) design: TestSetDesign,
    pub(super) results: SingleTestSetResults,
}

impl<'a> PredictedTestSet<'a> {
    fn new(rows: &'a PredictionFold, scorer: &Scorer) -> Self {
        let groups = rows.groups.as_deref();
        let group_count = groups.map(|groups| groups.iter().collect::<foldhash::HashSet<_>>().len());
        let group_count = group_count.filter(|&count| count < rows.true_labels.len());
        let design = TestSetDesign {
            is_binary: scorer.truth().positive.is_some(),
            has_group_column: group_count.is_some(),
            has_weights: rows.weights.is_some(),
            has_bootstrap: true,
        };
        Self { group_count, rows, design, results: SingleTestSetResults::new(scorer, groups, design, &Metric::ALL) }
    }
}

/// The scores by one metric.
pub(crate) struct MetricScores {
    /// The metric.
    pub metric: Metric,
    /// The pooled value, or for a ranking metric the mean over folds.
    pub value: Option<f64>,
    /// The value in each fold.
    pub folds: FoldValues,
}

impl<'a> PredictionScores<'a> {
    /// Scores `folds`, which are all of one learner's in `table` and must not be empty.
    pub(crate) fn new(table: &'a PredictionTable, folds: &'a [PredictionFold], positive: Option<usize>) -> Self {
        let classes = &table.classes;
        let is_single_test_set = folds.len() == 1 && !table.has_pooled_folds;
        let score_fold = |fold| {
            let scorer = create_scorer(fold, positive);
            let defined_aucs: Vec<(usize, f64)> =
                (0..classes.len()).filter_map(|class| Some((class, scorer.compute_class_auc(class)?))).collect();
            let test_set = is_single_test_set.then(|| PredictedTestSet::new(fold, &scorer));
            (FoldScores::new(&scorer, &Metric::ALL), (defined_aucs, test_set))
        };
        let (fold_scores, (fold_aucs, test_sets)): (Vec<_>, (Vec<_>, Vec<_>)) =
            folds.par_iter().map(score_fold).unzip();
        let test_set = test_sets.into_iter().flatten().next();
        let mut class_auc = vec![RunningMean::default(); classes.len()];
        for (class, auc) in fold_aucs.into_iter().flatten() {
            class_auc[class].add_value(auc);
        }
        let mut confusion = ConfusionMatrix::new(classes.len());
        for fold in folds {
            confusion.add_rows(&fold.true_labels, &fold.predictions.labels, fold.weights.as_deref());
        }
        let aggregate_metric = |(index, metric): (usize, Metric)| {
            let values: FoldValues = fold_scores.iter().map(|fold| fold.values[index]).collect();
            let value = match metric.get_requirement() {
                Requirement::Ranking => values.mean,
                _ => pool_folds(&fold_scores, confusion.label_counts(), metric, index, positive),
            };
            MetricScores { metric, value, folds: values }
        };
        let metrics = Metric::ALL.into_iter().enumerate().map(aggregate_metric).collect();
        let class_auc = class_auc.iter().map(RunningMean::get_mean).collect();
        let is_weighted = folds[0].weights.is_some();
        Self {
            learner: &folds[0].learner,
            classes,
            positive,
            confusion,
            metrics,
            class_auc,
            is_weighted,
            fold_scores,
            test_set,
        }
    }

    /// The number of folds.
    pub(crate) fn fold_count(&self) -> usize {
        self.fold_scores.len()
    }

    /// Whether the predictions of every fold meet `requirement`.
    pub(crate) fn meets_requirement(&self, requirement: Requirement) -> bool {
        self.fold_scores.iter().all(|fold| fold.meets_requirement(requirement))
    }
}

/// The one-vs-rest ROC curve of one class in one fold.
pub(crate) struct RocCurve<'a> {
    /// The fold.
    pub fold: &'a PredictionFold,
    /// The class that is treated as positive.
    pub class: usize,
    /// A point for each distinct score.
    pub points: Vec<RocPoint>,
}

/// The defined ROC curves of each fold: that of the `positive` class, or else one per class. They are computed lazily.
pub(crate) fn iter_roc_curves(table: &PredictionTable, positive: Option<usize>) -> impl Iterator<Item = RocCurve<'_>> {
    let classes = positive.map_or(0..table.classes.len(), |class| class..class + 1);
    let curves = table.folds.iter().flat_map(move |fold| {
        let scorer = create_scorer(fold, positive);
        classes.clone().map(move |class| RocCurve { fold, class, points: scorer.compute_roc_points(class) })
    });
    curves.filter(|curve| !curve.points.is_empty())
}

fn create_scorer(fold: &PredictionFold, positive: Option<usize>) -> Scorer<'_> {
    Scorer::new(&fold.predictions, Truth { labels: &fold.true_labels, weights: fold.weights.as_deref(), positive })
}
