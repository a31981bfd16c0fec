//! The false positive rates of the corrected and the naive t-test: `cargo bench --bench calibration`.
//!
//! Each trial draws a new twonorm data set, whose features are exchangeable. One learner is given the first few
//! features and the other as many further ones, so their expected scores are equal and every rejection is false.

use foldwise::bench_support::{Generator, is_significant};
use foldwise::classifiers::{DecisionTree, LinfaNaiveBayes};
use foldwise::cross_validate;
use foldwise::data::{Dataset, FeatureColumn};
use foldwise::error::Result;
use foldwise::learn::Learner;
use foldwise::metrics::Metric;
use foldwise::resample::Resampling;
use rayon::prelude::*;
use std::ops::Range;

const ROW_COUNT: usize = 150;
const FEATURE_COUNT: usize = 4;

struct Design {
    name: &'static str,
    resampling: Resampling,
    test_over_train: f64,
}

/// Which tests reject in one trial.
struct Rejections {
    corrected: bool,
    naive: bool,
}

fn select_columns(data: &Dataset, columns: Range<usize>) -> Result<Dataset> {
    let copy_column = |column: usize| {
        FeatureColumn::from_numbers(column.to_string(), (0..data.row_count()).map(|row| data.value(row, column)))
    };
    Dataset::new(columns.map(copy_column).collect(), &data.labels)?.with_positive_class("0")
}

fn run_trial(learner: &dyn Learner, design: &Design, seed: u64) -> Result<Rejections> {
    let data = Generator::Twonorm.generate_dataset(ROW_COUNT, seed);
    let compute_fold_values = |columns| -> Result<Vec<f64>> {
        let result = cross_validate(learner, &select_columns(&data, columns)?, design.resampling, &[Metric::F1], seed)?;
        Ok(result.scores[0].fold_values.iter().map(|value| value.expect("stratified folds")).collect())
    };
    let first = compute_fold_values(0..FEATURE_COUNT)?;
    let second = compute_fold_values(FEATURE_COUNT..2 * FEATURE_COUNT)?;
    Ok(Rejections {
        corrected: is_significant(&first, &second, design.test_over_train),
        naive: is_significant(&first, &second, 0.0),
    })
}

fn main() -> Result<()> {
    // `cargo test` only checks that it runs.
    let trial_count: u64 = if std::env::args().any(|argument| argument == "--bench") { 1000 } else { 2 };
    let create_ten_fold = |name, repeats| -> Result<Design> {
        Ok(Design { name, resampling: Resampling::k_fold(10)?.with_repeats(repeats)?, test_over_train: 1.0 / 9.0 })
    };
    let designs = [
        create_ten_fold("10-fold cv", 1)?,
        create_ten_fold("10-fold cv, 3 repeats", 3)?,
        create_ten_fold("10-fold cv, 10 repeats", 10)?,
        Design {
            name: "holdout, 15 repeats",
            resampling: Resampling::holdout(0.3)?.with_repeats(15)?,
            test_over_train: 0.3 / 0.7,
        },
    ];
    let learners: [(&str, &dyn Learner); 2] = [
        ("tree", &DecisionTree::new(Default::default())?),
        ("linfa_bayes", &LinfaNaiveBayes::new(Default::default())?),
    ];
    println!("| Learner | Design | Corrected | Naive |\n| --- | --- | --: | --: |");
    for (name, learner) in learners {
        for design in &designs {
            let trials = (0..trial_count).into_par_iter().map(|seed| run_trial(learner, design, seed));
            let trials: Vec<Rejections> = trials.collect::<Result<_>>()?;
            let to_percent = |count: usize| 100.0 * count as f64 / trial_count as f64;
            let corrected = to_percent(trials.iter().filter(|trial| trial.corrected).count());
            let naive = to_percent(trials.iter().filter(|trial| trial.naive).count());
            println!("| {name} | {} | {corrected:.1}% | {naive:.1}% |", design.name);
        }
    }
    Ok(())
}
