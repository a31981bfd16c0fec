//! The public Rust API, against the binary.

use crate::common::Scratch;
use foldwise::classifiers::{
    DecisionTree, LinearSvm, LinearSvmParams, Loss, RandomForest, RandomForestParams, Svm, SvmParams, TreeParams,
};
use foldwise::cross_validate;
use foldwise::data::Dataset;
use foldwise::error::ErrorKind;
use foldwise::learn::{FitContext, FitError, FitResult, Learner, Model, View};
use foldwise::metrics::Metric;
use foldwise::resample::{BootstrapEstimator, Resampling};
use foldwise::sources::{LoadOptions, load_builtin, load_file};
use std::error::Error;

const SEED: u64 = 7;
const METRICS: [Metric; 3] = [Metric::F1, Metric::Auc, Metric::LogLoss];

#[test]
fn cross_validate_gives_the_scores_of_the_command_line() {
    let learners: [(&str, Box<dyn Learner>); 3] = [
        ("tree", Box::new(DecisionTree::new(TreeParams { max_depth: Some(4), ..TreeParams::default() }).unwrap())),
        ("forest", Box::new(RandomForest::new(RandomForestParams { members: 10, ..Default::default() }).unwrap())),
        ("svm", Box::new(Svm::new(SvmParams { c: 10.0, ..SvmParams::default() }).unwrap())),
    ];
    let designs = [
        ("{method: cv, folds: 10, repeats: 2}", Resampling::k_fold(10).unwrap().with_repeats(2).unwrap()),
        ("{method: holdout, test_fraction: 0.3}", Resampling::holdout(0.3).unwrap()),
        ("{method: bootstrap, samples: 5, estimator: oob}", Resampling::bootstrap(5, BootstrapEstimator::Oob).unwrap()),
    ];
    // `glass` has a class that some folds lack, and `vote` has categories, missing values and duplicate rows.
    for (design, resampling) in designs {
        let scratch = Scratch::with_spec(&format!(
            "seed: {SEED}\nresampling: {design}\nmetrics: [f1, auc, log_loss]\n\
             datasets: [{{builtin: glass}}, {{builtin: vote}}]\n\
             learners:\n  tree: {{type: tree, max_depth: 4}}\n  forest: {{type: forest, members: 10}}\n  \
             svm: {{type: svm, c: 10, probability: false}}"
        ));
        scratch.run();
        let summary = scratch.read_csv("results/study/summary.csv");
        for dataset in ["glass", "vote"] {
            let data = load_builtin(dataset).unwrap().data;
            for (name, learner) in &learners {
                let result = cross_validate(&**learner, &data, resampling, &METRICS, SEED).unwrap();
                let rows = summary.iter().filter(|row| row["dataset"] == dataset && row["learner"] == *name);
                let expected: Vec<Option<f64>> = rows.map(|row| row["estimate"].parse().ok()).collect();
                assert!(expected[0].is_some());
                assert_eq!(
                    METRICS.map(|metric| result.get_estimate(metric)),
                    expected[..],
                    "{design} {dataset} {name}"
                );
            }
        }
    }
}

#[test]
fn load_file_groups_subjects_so_that_noise_scores_at_chance() {
    let scratch = Scratch::new();
    scratch.write("visits.csv", crate::common::generate_noise_csv(100, 5, 0));
    let tree = DecisionTree::new(TreeParams::default()).unwrap();
    let parsed = load_file(scratch.path("visits.csv"), &LoadOptions::default()).unwrap();
    let result = cross_validate(&tree, &parsed.data, Resampling::k_fold(5).unwrap(), &[Metric::Auc], SEED).unwrap();
    assert!(!parsed.warnings.is_empty());
    assert_eq!(result.scores[0].fold_values.len(), 5);
    assert!(result.get_estimate(Metric::Auc).unwrap() < 0.65, "{result:?}");
}

#[test]
fn cross_validate_warns_of_unconverged_fits() {
    let scratch = Scratch::new();
    scratch.write("noise.csv", crate::common::generate_noise_csv(90, 1, 0));
    let data = load_file(scratch.path("noise.csv"), &LoadOptions::default()).unwrap().data;
    let svm = LinearSvm::new(LinearSvmParams { c: 1e12, loss: Loss::Hinge, ..LinearSvmParams::default() }).unwrap();
    let result = cross_validate(&svm, &data, Resampling::k_fold(3).unwrap(), &METRICS, SEED).unwrap();
    assert_eq!(result.warnings, ["the solver did not converge in 3 of 3 fits"]);
}

struct FailingLearner;

impl Learner for FailingLearner {
    fn fit(&self, _: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
        Err(FitError::Other("singular matrix".into()))
    }
}

#[test]
fn errors_have_a_kind_and_a_source() {
    let data: Dataset = load_builtin("iris").unwrap().data;
    let run = |resampling| cross_validate(&FailingLearner, &data, resampling, &METRICS, SEED).unwrap_err();

    let failed_fit = run(Resampling::k_fold(3).unwrap());
    assert_eq!(failed_fit.kind(), ErrorKind::Fit);
    assert_eq!(failed_fit.source().unwrap().downcast_ref(), Some(&FitError::Other("singular matrix".into())));
    assert_eq!(run(Resampling::bootstrap(5, BootstrapEstimator::B632).unwrap()).kind(), ErrorKind::InvalidParameter);

    let missing_file = load_file("no such file.csv", &LoadOptions::default()).err().unwrap();
    assert_eq!(missing_file.kind(), ErrorKind::Io);
    assert!(missing_file.source().unwrap().is::<std::io::Error>());
    assert_eq!(
        Svm::new(SvmParams { c: -1.0, ..SvmParams::default() }).unwrap_err().kind(),
        ErrorKind::InvalidParameter
    );
}
