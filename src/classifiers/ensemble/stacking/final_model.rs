//! Combines the members of a stack by a learner, whose features are their scores.

use super::out_of_fold::{ScoredMember, convert_to_scores, refit_members};
use crate::classifiers::ensemble::ensemble_model::{TaskSizes, Vote, reduce_in_order, score_table_bytes};
use crate::data::column_values::ColumnValues;
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::data::schema::{Column, Schema};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::{Explanation, TransformedExplanation};
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::model_selection::cross_val_predict::InnerFold;
use std::ops::Range;
use std::sync::Arc;

/// The classes whose scores are features. Of two classes, either score determines the other.
fn get_feature_classes(data: &Dataset) -> Range<usize> {
    match (data.classes.len(), data.positive.unwrap_or(1)) {
        (2, positive) => positive..positive + 1,
        (class_count, _) => 0..class_count,
    }
}

/// The rows of `data` with a column of zeros, named `member:class`, for each feature of the final learner.
pub(super) fn create_score_dataset<'a>(data: &Dataset, member_names: impl Iterator<Item = &'a String>) -> Dataset {
    let mut columns = Vec::new();
    for name in member_names {
        let classes = &data.classes[get_feature_classes(data)];
        columns.extend(classes.iter().map(|class| Column { name: format!("{name}:{class}"), levels: None }));
    }
    let features = Features::Dense(vec![ColumnValues::from(vec![0.0; data.row_count()]); columns.len()]);
    data.with_schema_and_features(Arc::new(Schema::new(columns)), Arc::new(features))
}

/// `score`, with `-0.0` replaced as [`Features`] requires.
fn to_feature_value(score: f64) -> f64 {
    score + 0.0
}

/// The test rows of `folds` with their out-of-fold scores as features. They keep their counts, weights, groups and times.
fn create_score_view(members: &[ScoredMember], train: &View, folds: &[InnerFold]) -> View {
    let data = train.data();
    let mut columns = Vec::new();
    for member in members {
        for class in get_feature_classes(data) {
            let mut values = vec![0.0; data.row_count()];
            for (fold, scored) in folds.iter().zip(&member.scores.folds) {
                let is_missing = member.kind == ScoreKind::Margin && !scored.is_trained[class];
                for (&row, scores) in fold.test.rows.iter().zip(scored.scores.chunks_exact(data.classes.len())) {
                    values[row as usize] = if is_missing { f64::NAN } else { to_feature_value(scores[class]) };
                }
            }
            columns.push(values);
        }
    }
    let score_data = create_score_dataset(data, members.iter().map(|member| &member.name));
    let mut rows: Vec<(u32, u32)> = folds.iter().flat_map(|fold| fold.test.iter()).collect();
    rows.sort_unstable();
    View::from_dataset(Arc::new(score_data.with_features(Features::from_columns(columns))))
        .select_rows_of(&[&train.select_subsample(Sample::from_counts(rows))])
}

/// Fits `final_learner` on the scores of `members` on `folds`, of which there is at least one, and refits the members.
pub(super) fn fit_final_model(
    members: Vec<ScoredMember>,
    final_learner: &dyn Learner,
    train: &View,
    folds: &[InnerFold],
    context: &FitContext,
) -> FitResult<Box<dyn Model>> {
    let score_view = create_score_view(&members, train, folds);
    let learners: Vec<&dyn Learner> = members.into_iter().map(|member| member.learner).collect();
    let score_bytes = score_view.data().compute_shape().estimate_memory();
    let final_model = context
        .with_substream("final", 0)
        .run_with_held_memory(score_bytes, |context| final_learner.fit(&score_view, context))?;
    let final_bytes = score_bytes + final_model.memory();
    let (members, member_memory) = context
        .run_with_held_memory(final_bytes, |context| refit_members(&learners, train, context, |_, model| model))?;
    Ok(Box::new(StackedModel { members, member_memory, final_model, score_view, final_bytes }))
}

struct StackedModel {
    members: Vec<Arc<dyn Model>>,
    /// The bytes that a member needs to predict.
    member_memory: u64,
    final_model: Box<dyn Model>,
    /// What `final_model` was fitted on.
    score_view: View,
    /// The bytes of `final_model` and `score_view`.
    final_bytes: u64,
}

impl StackedModel {
    /// An unlabeled data set with the members' scores for `rows` of `data`.
    fn predict_members(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Dataset> {
        let training_data = self.score_view.data();
        let class_count = training_data.classes.len();
        let result_bytes = score_table_bytes(rows.len(), class_count + 1) as usize;
        let mut columns = Vec::new();
        reduce_in_order(
            TaskSizes { count: self.members.len(), result_bytes, working_bytes: self.member_memory },
            context,
            |index, context| {
                Vote::Soft.predict_member(&*self.members[index], data, rows, &context.with_substream("member", index))
            },
            |_, predictions| {
                let (scores, _) = convert_to_scores(predictions);
                for class in get_feature_classes(training_data) {
                    columns.push(scores.chunks_exact(class_count).map(|row| to_feature_value(row[class])).collect());
                }
                Ok(())
            },
        )?;
        let score_data = Dataset::from_parts(
            training_data.columns().to_vec(),
            Features::from_columns(columns),
            training_data.classes.clone(),
            vec![0; rows.len()],
        );
        Ok(Dataset { positive: training_data.positive, ..score_data.without_labels() })
    }
}

impl Model for StackedModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let held_bytes = self.memory() + score_table_bytes(rows.len(), self.score_view.data().columns().len());
        context.run_with_held_memory(held_bytes, |context| {
            let score_data = self.predict_members(data, rows, context)?;
            let context = context.with_substream("final", 0);
            Vote::Soft.predict_member(&*self.final_model, &score_data, &score_data.list_rows(), &context)
        })
    }

    fn memory(&self) -> u64 {
        self.final_bytes + self.members.iter().map(|member| member.memory()).sum::<u64>()
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        let columns: Option<Vec<_>> = self.members.iter().map(|member| member.list_used_columns()).collect();
        columns.map(|columns| columns.concat())
    }

    fn explain(&self, _: &View) -> Option<Explanation> {
        let data = self.score_view.data();
        let ensemble = Explanation::Ensemble { members: self.members.len() };
        // The calibration curves of a nested model are not shown.
        let explanation = match self.final_model.explain(&self.score_view) {
            Some(Explanation::Postprocessed(_)) | None => ensemble,
            Some(explanation) => explanation,
        };
        Some(Explanation::Transformed(Box::new(TransformedExplanation {
            data: data.clone(),
            explanation: Some(explanation),
            importances: self.final_model.compute_importances(data),
        })))
    }
}
