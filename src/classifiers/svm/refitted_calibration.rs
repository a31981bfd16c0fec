//! Platt scaling after a step that computed the columns from the labels. Each inner fold then has its own columns, and
//! so its own kernel matrix and model.

use super::model::SvmModel;
use super::training::draw_calibration_folds;
use crate::classifiers::one_vs_one::ClassPairs;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::model_selection::platt::{CalibrationRow, PlattSigmoid};
use crate::numeric::float::Float;

/// An [`SvmModel`] of either precision.
pub(super) trait PairwiseModel: Model {
    /// Appends each row of `test` with its margin to the item of `rows_by_pair` of each of `pairs` that has its class.
    fn add_calibration_rows(
        &self,
        test: &View,
        pairs: &ClassPairs,
        rows_by_pair: &mut [Vec<CalibrationRow>],
        context: &FitContext,
    ) -> FitResult<()>;

    fn set_sigmoids(&mut self, sigmoids: Vec<PlattSigmoid>);
}

impl<T: Float> PairwiseModel for SvmModel<T> {
    fn add_calibration_rows(
        &self,
        test: &View,
        pairs: &ClassPairs,
        rows_by_pair: &mut [Vec<CalibrationRow>],
        context: &FitContext,
    ) -> FitResult<()> {
        let mut add_row = |pair: (usize, usize), index: usize, margin: f64| {
            let class = test.label_at(index);
            if (class == pair.0 || class == pair.1)
                && let Some(pair_index) = pairs.find_pair(pair)
            {
                let row = CalibrationRow { score: margin, is_positive: class == pair.0, weight: test.weight(index) };
                rows_by_pair[pair_index].push(row);
            }
        };
        self.to_predictor().visit_margins(
            test.unlabeled_data(),
            test.row_indices(),
            context,
            |pair, index, margin| {
                add_row(self.class_pairs.pairs()[pair], index, margin);
            },
        )?;
        // If the fold lacks a class of a pair, the decision function is constant.
        let is_seen = |class: usize| f64::from(self.class_pairs.seen_classes().binary_search(&class).is_ok());
        for &pair in pairs.pairs().iter().filter(|&&pair| self.class_pairs.find_pair(pair).is_none()) {
            for index in 0..test.row_indices().len() {
                add_row(pair, index, is_seen(pair.0) - is_seen(pair.1));
            }
        }
        Ok(())
    }

    fn set_sigmoids(&mut self, sigmoids: Vec<PlattSigmoid>) {
        self.sigmoids = Some(sigmoids);
    }
}

/// Fits a model on `train` with `fit_model`, and its sigmoids on the margins of the models of the inner folds.
pub(super) fn fit_with_refitted_folds(
    train: &View,
    context: &FitContext,
    fit_model: impl Fn(&View, &FitContext) -> FitResult<Box<dyn PairwiseModel>>,
) -> FitResult<Box<dyn Model>> {
    let pairs = ClassPairs::from_view(train);
    let row_bytes = (size_of::<CalibrationRow>() * train.row_indices().len() * pairs.seen_classes().len()) as u64;
    let sigmoids = context.run_with_held_memory(row_bytes, |context| {
        let mut rows_by_pair: Vec<Vec<CalibrationRow>> = pairs.pairs().iter().map(|_| Vec::new()).collect();
        for (index, (fold_train, test)) in draw_calibration_folds(train, context)?.into_iter().enumerate() {
            let context = &context.with_substream("calibration fold", index);
            let fold_train = train.select_inner_fold(fold_train, &test, context)?;
            let test = fold_train.select_rows_of(&[&train.select_subsample(test)]);
            fit_model(&fold_train, context)?.add_calibration_rows(&test, &pairs, &mut rows_by_pair, context)?;
        }
        context.map(rows_by_pair, |rows| PlattSigmoid::fit(&rows, context))
    })?;
    let mut model = fit_model(train, context)?;
    model.set_sigmoids(sigmoids);
    Ok(model)
}
