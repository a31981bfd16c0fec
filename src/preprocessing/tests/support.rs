//! Runs steps in a pipeline, and captures what its learner receives.

use crate::classifiers::majority::Majority;
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Learner, Model};
use crate::learn::step::Step;
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::preprocessing::*;
use crate::random::Stream;
use crate::test_support::problem::{Problem, create_context};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Default)]
struct Spy {
    train: Arc<OnceLock<View>>,
    predicted_data: Arc<OnceLock<Dataset>>,
}

struct SpyModel(Spy, Box<dyn Model>);

impl Learner for Spy {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        self.train.get_or_init(|| train.clone());
        Ok(Box::new(SpyModel(self.clone(), Majority.fit(train, context)?)))
    }
}

impl Model for SpyModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        self.0.predicted_data.get_or_init(|| data.clone());
        self.1.predict(data, rows, context)
    }
}

/// What the learner of a pipeline was given.
pub(super) struct StepOutput {
    pub train: View,
    pub predicted_data: Dataset,
}

pub(super) fn run_steps(steps: Vec<PipelineStep>, train: &View, test: &[u32]) -> StepOutput {
    let spy = Spy::default();
    FitReport::fit_and_predict(&Pipeline::new(steps, spy.clone()), train, test, &create_context()).outcome.unwrap();
    StepOutput { train: spy.train.get().unwrap().clone(), predicted_data: spy.predicted_data.get().unwrap().clone() }
}

pub(super) fn run_step(step: impl Step + 'static, problem: &Problem) -> StepOutput {
    run_steps(vec![PipelineStep::new(step)], &problem.to_training_view(), &problem.test)
}

pub(super) fn read_column(data: &Dataset, column: usize, rows: &[u32]) -> Vec<f64> {
    rows.iter().map(|&row| data.value(row as usize, column)).collect()
}

/// The bits of each column in `rows`, so that missing values compare as equal.
pub(super) fn read_bits(data: &Dataset, rows: &[u32]) -> Vec<Vec<u64>> {
    let read_column_bits = |column| read_column(data, column, rows).into_iter().map(f64::to_bits).collect();
    (0..data.columns().len()).map(read_column_bits).collect()
}

pub(super) fn create_selection(k: usize, score: FeatureScore) -> SelectFeatures {
    SelectFeatures::new(SelectFeaturesParams { k, score }).unwrap()
}

pub(super) fn create_smote() -> Smote {
    Smote::new(SmoteParams { scale: scale::Scale::Standard, ..Default::default() }).unwrap()
}

pub(super) fn list_all_steps() -> Vec<PipelineStep> {
    vec![
        PipelineStep::new(Impute::new(ImputeParams { strategy: ImputeStrategy::Mean, indicator: true })),
        PipelineStep::new(Impute::new(ImputeParams { strategy: ImputeStrategy::Median, indicator: false })),
        PipelineStep::new(create_selection(3, FeatureScore::Anova)),
        PipelineStep::new(create_selection(3, FeatureScore::Chi2)),
        PipelineStep::new(create_selection(3, FeatureScore::MutualInformation)),
        PipelineStep::new(TargetEncode::new(TargetEncodeParams::default()).unwrap()),
        PipelineStep::new(Oversample::new(SamplingParams::default()).unwrap()),
        PipelineStep::new(Undersample::new(SamplingParams::default()).unwrap()),
        PipelineStep::new(create_smote()),
        PipelineStep::new(Pca::new(PcaParams::default()).unwrap()),
    ]
}

/// Noise in which a quarter of the rows have class 1: six non-negative columns with zeros and missing values, and then
/// a categorical one.
pub(super) fn generate_mixed_problem(row_count: usize) -> Problem {
    let mut rng = Stream::new(3).to_rng();
    let mut draw_value = || match rng.next_below(10) {
        0 => f64::NAN,
        1 | 2 => 0.0,
        _ => 10.0 * rng.next_uniform(),
    };
    let columns = (0..6).map(|_| (0..row_count).map(|_| draw_value()).collect()).collect();
    let labels = (0..row_count).map(|row| u32::from(row % 4 == 0)).collect();
    let categories: Vec<f64> = (0..row_count).map(|_| (draw_value() / 2.0).floor()).collect();
    Problem::from_dataset(Dataset::from_numeric_columns(columns, labels))
        .with_column("kind", Some(5), |row| categories[row])
}
