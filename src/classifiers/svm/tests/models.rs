//! Constructors, merged and multiclass models, explanations, degenerate input and limits.

use super::fixtures::{
    create_context, create_learner, fit_and_predict, generate_blobs, load_dataset, split_train_test,
};
use crate::classifiers::linear::learner::LinearSvm;
use crate::classifiers::linear::params::LinearSvmParams;
use crate::classifiers::svm::learner::Svm;
use crate::classifiers::svm::params::{Gamma, SvmParams};
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::error::{Error, ErrorKind};
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::FitError;
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::Explanation;
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::random::Stream;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

#[test]
fn constructors_reject_out_of_range_parameters_by_name() {
    let check_error = |name: &str, error: Error| {
        assert_eq!(error.kind(), ErrorKind::InvalidParameter, "{error}");
        assert!(error.to_string().contains(&format!("`{name}`")), "{error}");
    };
    let negative_weight = Some(ClassWeight::from_labels([("a", -1.0)]));
    for (name, params) in [
        ("c", SvmParams { c: 0.0, ..SvmParams::default() }),
        ("gamma", SvmParams { gamma: Gamma::Fixed(-1.0), ..SvmParams::default() }),
        ("degree", SvmParams { degree: 101, ..SvmParams::default() }),
        ("coef0", SvmParams { coef0: f64::INFINITY, ..SvmParams::default() }),
        ("tolerance", SvmParams { tolerance: f64::NAN, ..SvmParams::default() }),
        ("class_weight", SvmParams { class_weight: negative_weight.clone(), ..SvmParams::default() }),
    ] {
        check_error(name, Svm::new(params).unwrap_err());
    }
    for (name, params) in [
        ("c", LinearSvmParams { c: f64::INFINITY, ..LinearSvmParams::default() }),
        ("tolerance", LinearSvmParams { tolerance: 0.0, ..LinearSvmParams::default() }),
        ("class_weight", LinearSvmParams { class_weight: negative_weight, ..LinearSvmParams::default() }),
    ] {
        check_error(name, LinearSvm::new(params).unwrap_err());
    }
}

#[test]
fn default_parameters_equal_the_defaults_of_a_spec() {
    let (train, test) = split_train_test(load_dataset("wine"));
    let context = create_context();
    let svm = Svm::new(SvmParams::default()).unwrap();
    let linear_svm = LinearSvm::new(LinearSvmParams::default()).unwrap();
    for (learner_type, learner) in [("svm", &svm as &dyn Learner), ("linear_svm", &linear_svm)] {
        let predictions = learner.fit(&train, &context).unwrap().predict(train.data(), &test, &context).unwrap();
        assert_eq!(predictions, fit_and_predict(&json!(learner_type), &train, &test), "{learner_type}");
    }
}

#[test]
fn a_merged_model_averages_each_pair_over_the_members_that_have_it() {
    let (train, test) = split_train_test(load_dataset("wdbc"));
    let svm = create_learner(&json!({"type": "svm"}));
    let context = create_context();
    let one_class =
        Sample::from_counts(train.sample().iter().filter(|&(row, _)| train.data().labels[row as usize] == 1));
    let samples =
        [1, 2].map(|seed| train.sample().draw_bootstrap(300, Stream::new(seed))).into_iter().chain([one_class]);
    let members: Vec<Arc<dyn Model>> =
        samples.map(|sample| svm.fit(&train.select_subsample(sample), &context).unwrap().into()).collect();
    let predict_scores = |model: &dyn Model| model.predict(train.data(), &test, &context).unwrap().scores;
    let merged = predict_scores(&*svm.merge_models(&members).unwrap());
    for ((merged, first), second) in merged.iter().zip(predict_scores(&*members[0])).zip(predict_scores(&*members[1])) {
        assert!((merged - (first + second) / 2.0).abs() < 1e-4);
    }
}

/// With 60 classes the margins are summed pair by pair, and with two batch by batch.
#[test]
fn multiclass_scores_equal_the_vote_of_separately_fitted_pairs() {
    let (train, test) = split_train_test(generate_blobs(240, 3, 60));
    let settings = json!({"type": "svm", "c": 10});
    let mut win_counts = vec![0.0; test.len()];
    let mut margin_sums = vec![0.0; test.len()];
    for other_class in 1..60 {
        let is_in_pair = |&(row, _): &(u32, u32)| [0, other_class].contains(&train.data().labels[row as usize]);
        let pair_view = train.select_subsample(Sample::from_counts(train.sample().iter().filter(is_in_pair)));
        let pair = fit_and_predict(&settings, &pair_view, &test);
        for row in 0..test.len() {
            let win_count = f64::from(pair.labels[row] == 0);
            // Inverts score = win count + margin / (3 (|margin| + 1)).
            let bounded_margin = 3.0 * (pair.get_row_scores(row)[0] - win_count);
            win_counts[row] += win_count;
            margin_sums[row] += bounded_margin / (1.0 - bounded_margin.abs());
        }
    }
    let actual = fit_and_predict(&settings, &train, &test);
    for (row, (win_count, sum)) in win_counts.iter().zip(margin_sums).enumerate() {
        assert!(
            (actual.get_row_scores(row)[0] - win_count - sum / (3.0 * (sum.abs() + 1.0))).abs() < 1e-5,
            "row {row}"
        );
    }
}

#[test]
fn explained_weights_reproduce_the_margins_from_unscaled_values() {
    let train = View::from_dataset(Arc::new(load_dataset("wdbc")));
    let data = train.data();
    for settings in [json!({"type": "svm", "kernel": "linear", "scale": "minmax"}), json!({"type": "linear_svm"})] {
        let model = create_learner(&settings).fit(&train, &create_context()).unwrap();
        let Some(Explanation::Linear(hyperplanes)) = model.explain(&train) else { panic!("no hyperplane") };
        let [hyperplane] = &hyperplanes[..] else { panic!("{} hyperplanes", hyperplanes.len()) };
        assert_eq!(hyperplane.positive_class, 0);
        assert_eq!(hyperplane.negative_class, Some(1));
        let predictions = model.predict(data, train.row_indices(), &create_context()).unwrap();
        for row in 0..data.row_count() {
            let terms =
                hyperplane.weights.iter().enumerate().map(|(column, (_, weight))| weight * data.value(row, column));
            let margin = terms.sum::<f64>() + hyperplane.bias;
            assert!((margin - predictions.get_row_scores(row)[0]).abs() < 1e-4);
            let slack = 1.0 - if data.labels[row] == 0 { margin } else { -margin };
            assert!(slack.abs() < 0.01 || (slack > 0.0) == hyperplane.support_rows.contains(&(row as u32)));
        }
        assert!((model.compute_importances(data).unwrap().iter().sum::<f64>() - 1.0).abs() < 1e-12);
    }
}

#[test]
fn degenerate_training_rows_give_finite_predictions() {
    let create_column = |name: &str, levels: Option<Vec<String>>| Column { name: name.into(), levels };
    let levels = Some(["a", "b", "only in tests"].map(String::from).to_vec());
    let columns = vec![
        create_column("constant", None),
        create_column("empty", None),
        create_column("kind", levels),
        create_column("extreme", None),
    ];
    let values = vec![vec![7.0; 5], vec![f64::NAN; 5], vec![0.0, 1.0, 0.0, 1.0, 2.0], vec![0.0, 0.0, 1.0, 1.0, 1e300]];
    let classes = ["x", "y", "z"].map(String::from).to_vec();
    let data = Dataset::from_parts(columns, Features::from_columns(values), classes, vec![1, 2, 1, 2, 0]);
    let all_rows = View::from_dataset(Arc::new(data));
    let kernels = ["rbf", "linear", "poly", "sigmoid"].map(|kernel| json!({"type": "svm", "kernel": kernel, "c": 10}));
    let others = [
        json!({"type": "svm", "probability": true}),
        json!({"type": "linear_svm"}),
        json!({"type": "linear_svm", "loss": "hinge"}),
    ];
    for settings in kernels.iter().chain(&others) {
        for (rows, expected) in [(vec![1], [2; 4]), (vec![0, 2], [1; 4]), (vec![0, 1, 2, 3], [1, 2, 1, 2])] {
            let train = all_rows.select_fold(Sample::from_rows(rows));
            let predictions = fit_and_predict(settings, &train, all_rows.row_indices());
            assert_eq!(predictions.labels[..4], expected, "{settings}");
            assert_ne!(predictions.labels[4], 0, "{settings}");
            assert!(predictions.scores.iter().all(|score| score.is_finite()), "{settings}");
        }
    }
}

#[test]
fn ill_conditioned_fits_report_non_convergence_and_honour_the_timeout() {
    let (train, _) = split_train_test(generate_blobs(60, 2, 2));
    for settings in [
        json!({"type": "svm", "kernel": "linear", "c": 1e12}),
        json!({"type": "linear_svm", "loss": "hinge", "c": 1e12}),
    ] {
        let learner = create_learner(&settings);
        let context = create_context();
        learner.fit(&train, &context).unwrap();
        assert_eq!(context.collect_diagnostics(), [FitDiagnostic::Unconverged], "{settings}");
        let context = create_context().with_timeout(Some(Duration::from_millis(1)));
        assert_eq!(context.run_timed(|| learner.fit(&train, &context)).err(), Some(FitError::TimedOut));
    }
}

#[test]
fn a_kernel_that_overflows_fails_the_fit() {
    let (train, _) = split_train_test(generate_blobs(60, 2, 2));
    let learner = create_learner(&json!({"type": "svm", "kernel": "poly", "degree": 100, "gamma": 1e6}));
    assert!(learner.fit(&train, &create_context()).err().unwrap().to_string().contains("scale: standard"));
}

#[test]
fn prediction_honours_the_timeout() {
    let (train, test) = split_train_test(generate_blobs(200, 2, 3));
    for settings in [json!("svm"), json!({"type": "svm", "probability": true}), json!("linear_svm")] {
        let model = create_learner(&settings).fit(&train, &create_context()).unwrap();
        let expired = create_context().with_timeout(Some(Duration::ZERO));
        assert_eq!(model.predict(train.data(), &test, &expired).err(), Some(FitError::TimedOut), "{settings}");
    }
}
