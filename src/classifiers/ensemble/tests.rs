//! Bagging, random forests, boosting and voting.

use super::adaboost::{AdaBoost, AdaBoostParams};
use super::bagging::{Bagging, BaggingParams};
use super::base_learner::BaseLearner;
use super::bootstrap::{Bootstrap, Replacement};
use super::extra_trees::{ExtraTrees, ExtraTreesParams};
use super::random_forest::{RandomForest, RandomForestParams};
use super::voting::{Voting, VotingParams};
use crate::classifiers::majority::Majority;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::ErrorKind;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::Explanation;
use crate::learn::learner::{Abilities, Learner, Model};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::random::Stream;
use crate::settings::kinds::Count;
use crate::sources::builtin::read_builtin;
use crate::spec::registry::Registry;
use crate::test_support::fitting::{
    create_context, create_view, fit, fit_with_context, get_settings_error, load_tree_reference, predict, split_fold,
};
use serde_json::{Value as Json, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn load_wdbc() -> View {
    create_view(read_builtin("wdbc").unwrap())
}

fn compute_accuracy(predictions: &Predictions, data: &Dataset, rows: &[u32]) -> f64 {
    let correct = rows.iter().zip(&predictions.labels).filter(|&(&row, &label)| data.labels[row as usize] == label);
    correct.count() as f64 / rows.len() as f64
}

#[test]
fn trees_bagging_and_forests_lie_within_the_range_of_scikit_learns_seeds() {
    for case in load_tree_reference()["spreads"].as_array().unwrap() {
        let all = create_view(read_builtin(case["data"].as_str().unwrap()).unwrap());
        let score = |seed: u32| {
            let (train, test) = split_fold(&all, seed % 5);
            let model = fit_with_context(&case["settings"], &train, &FitContext::new(Stream::new(seed.into())));
            compute_accuracy(&predict(&*model, &train, &test), all.data(), &test)
        };
        let mean = (0..20).map(score).sum::<f64>() / 20.0;
        assert!(
            (case["lowest"].as_f64().unwrap()..=case["highest"].as_f64().unwrap()).contains(&mean),
            "{mean}: {case}"
        );
    }
}

#[test]
fn adaboost_gives_scikit_learns_scores() {
    for case in load_tree_reference()["boosted"].as_array().unwrap() {
        let (train, test) = split_fold(&create_view(read_builtin(case["data"].as_str().unwrap()).unwrap()), 0);
        let actual = predict(&*fit(&case["settings"], &train), &train, &test).scores;
        let expected = case["probabilities"].as_array().unwrap();
        assert!(
            actual.iter().zip(expected).all(|(score, reference)| (score - reference.as_f64().unwrap()).abs() < 1e-9),
            "{case}"
        );
    }
}

#[test]
fn a_member_sees_63_percent_of_the_rows() {
    // With a class per row, the scores of a single majority member reveal its sample.
    let row_count = 20_000;
    let view = create_view(Dataset::from_numeric_columns(vec![vec![0.0; row_count]], (0..row_count as u32).collect()));
    for (fraction, expected) in [(1.0, 0.632), (0.5, 0.393)] {
        let settings = json!({"type": "bagging", "base": "majority", "members": 1, "sample_fraction": fraction});
        let distinct_count =
            predict(&*fit(&settings, &view), &view, &[0]).scores.iter().filter(|&&score| score > 0.0).count();
        assert!((distinct_count as f64 / row_count as f64 - expected).abs() < 0.007, "{distinct_count}");
    }
}

#[test]
fn members_that_lack_a_class_or_have_only_one_still_vote() {
    let view = create_view(Dataset::from_numeric_columns(vec![vec![0.0, 0.1, 5.0, 5.1, 9.0]], vec![0, 0, 1, 1, 2]));
    for base in ["tree", "svm", "linear_svm", "adaboost"] {
        for (vote, fraction) in [("soft", 1.0), ("hard", 1.0), ("soft", 0.2), ("hard", 0.2)] {
            let settings =
                json!({"type": "bagging", "base": base, "vote": vote, "sample_fraction": fraction, "oob": true});
            let predictions = predict(&*fit(&settings, &view), &view, view.row_indices());
            assert!(predictions.scores.len() == 15 && predictions.scores.iter().all(|score| score.is_finite()));
            assert!(fraction < 1.0 || predictions.labels[..2] == [0, 0], "{settings}");
        }
    }
}

#[test]
fn a_fit_from_the_cache_equals_an_independent_fit() {
    let describe_tree =
        |pruning: &str, depth: Json| json!({"type": "tree", "max_features": 5, "max_depth": depth, "prune": pruning});
    let groups = [
        vec![
            describe_tree("cost_complexity", Json::Null),
            describe_tree("cost_complexity", json!(3)),
            describe_tree("none", json!(2)),
        ],
        vec![
            describe_tree("none", json!(4)),
            describe_tree("pessimistic", json!(3)),
            describe_tree("none", json!(1)),
            describe_tree("none", json!(6)),
        ],
        vec![json!({"type": "forest", "members": 20}), json!({"type": "forest", "members": 7, "max_depth": 3})],
        [30, 10, 40].map(|members| json!({"type": "bagging", "members": members, "oob": true})).to_vec(),
        [30, 10, 40].map(|members| json!({"type": "adaboost", "members": members})).to_vec(),
        [(6, 1), (3, 1), (3, 10)]
            .map(|(members, c)| json!({"type": "bagging", "members": members, "base": {"type": "svm", "c": c}}))
            .to_vec(),
    ];
    let all = load_wdbc();
    for group in groups {
        let (shared, test) = split_fold(&all, 0);
        let get_group_key = |settings: &Json| {
            Registry::default().read_learner(settings).unwrap().learner.scheduling_hints().cache_group_key.unwrap()
        };
        for settings in &group {
            let outcome = |train: &View| {
                let context = create_context();
                (predict(&*fit_with_context(settings, train, &context), train, &test), context.collect_diagnostics())
            };
            assert_eq!(get_group_key(settings), get_group_key(&group[0]));
            assert!(outcome(&shared) == outcome(&split_fold(&all, 0).0), "{settings}");
        }
    }
}

/// Counts its fits, asserts a mean weight of 1, and gives only labels, by the median of the first column.
struct CountingLearner(&'static AtomicUsize);

impl Learner for CountingLearner {
    fn fit(&self, train: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
        self.0.fetch_add(1, Relaxed);
        assert!(
            (train.sum_weights_by_class().iter().sum::<f64>() / train.sample().total_count() as f64 - 1.0).abs() < 1e-9
        );
        Ok(Box::new(CountingLearner(self.0)))
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, repeatable: false, ..Abilities::default() }
    }
}

impl Model for CountingLearner {
    fn predict(&self, data: &Dataset, rows: &[u32], _: &FitContext) -> FitResult<Predictions> {
        let labels = rows.iter().map(|&row| u32::from(data.value(row as usize, 0) < 13.37)).collect();
        Ok(Predictions { labels, scores: Vec::new(), class_count: 2, kind: ScoreKind::Probability })
    }
}

#[test]
fn a_grid_over_members_fits_each_member_once_and_labels_alone_are_votes() {
    static FIT_COUNT: AtomicUsize = AtomicUsize::new(0);
    let registry = Registry::default().with("counting", "", |_, _| Box::new(CountingLearner(&FIT_COUNT)));
    let view = load_wdbc();
    let labels =
        CountingLearner(&FIT_COUNT).predict(view.data(), view.row_indices(), &create_context()).unwrap().labels;
    // The second round of boosting is no better than chance, and the last.
    for (kind, fit_count) in [("bagging", 12), ("adaboost", 2)] {
        for members in [12, 5, 1] {
            let learner =
                registry.read_learner(&json!({"type": kind, "base": "counting", "members": members})).unwrap().learner;
            assert!(!learner.abilities().repeatable);
            let predictions = predict(&*learner.fit(&view, &create_context()).unwrap(), &view, view.row_indices());
            assert!(predictions.labels == labels && predictions.scores.len() == 2 * labels.len());
        }
        assert_eq!(FIT_COUNT.swap(0, Relaxed), fit_count, "{kind}");
    }
}

#[test]
fn out_of_bag_accuracy_is_unbiased() {
    let compute_oob_accuracy = |view: &View| {
        let context = create_context();
        fit_with_context(&json!({"type": "forest", "members": 40, "oob": true}), view, &context);
        let [FitDiagnostic::OutOfBagAccuracy(accuracy)] = context.collect_diagnostics()[..] else {
            panic!("no diagnostic")
        };
        accuracy
    };
    assert!((0.94..0.98).contains(&compute_oob_accuracy(&load_wdbc())));
    let mut shuffled = read_builtin("wdbc").unwrap();
    let mut rng = Stream::new(5).to_rng();
    shuffled.labels.fill_with(|| rng.next_below(2) as u32);
    // Copies of a row stay out of the bag together.
    let doubled = Sample::from_counts((0..shuffled.row_count() as u32).map(|row| (row, 2)));
    assert!((0.43..0.57).contains(&compute_oob_accuracy(&create_view(shuffled).select_fold(doubled))));
}

#[test]
fn boosting_stops_at_a_member_without_errors_or_at_chance_level() {
    for (values, labels) in [([0.0, 1.0, 2.0, 3.0], [0, 0, 1, 1]), ([0.0; 4], [0; 4])] {
        let view = create_view(Dataset::from_numeric_columns(vec![values.to_vec()], vec![0, 0, 1, 1]));
        let model = fit(&json!({"type": "adaboost"}), &view);
        assert_eq!(model.explain(&view), Some(Explanation::Ensemble { members: 1 }));
        assert_eq!(predict(&*model, &view, view.row_indices()).labels, labels);
    }
}

#[test]
fn boosting_takes_an_svm_and_any_learning_rate_but_no_base_without_weights() {
    let (train, test) = split_fold(&load_wdbc(), 0);
    let boosted = predict(&*fit(&json!({"type": "adaboost", "base": "svm", "members": 5}), &train), &train, &test);
    assert!(compute_accuracy(&boosted, train.data(), &test) > 0.93);
    for rate in [1e-300, 1e300] {
        let predictions = predict(&*fit(&json!({"type": "adaboost", "learning_rate": rate}), &train), &train, &test);
        assert!(predictions.scores.iter().all(|score| (0.0..=1.0).contains(score)));
    }
    let base = json!({"type": "command", "run": ["sh"]});
    assert!(get_settings_error(&json!({"type": "adaboost", "base": base})).contains("`command` takes no weights"));
}

#[test]
fn a_vote_is_the_weighted_mean_of_scores_or_of_labels() {
    let (train, test) = split_fold(&load_wdbc(), 0);
    let run = |settings: &Json| predict(&*fit(settings, &train), &train, &test);
    let stump = json!({"type": "tree", "max_depth": 1});
    let soft = run(&json!({"type": "voting", "of": [stump, "majority"], "weights": [3, 1]}));
    let hard = run(&json!({"type": "voting", "of": [stump, "svm"], "weights": [3, 1]}));
    let [stump, majority, svm] = [&stump, &json!("majority"), &json!("svm")].map(run);
    for row in 0..test.len() {
        let mean = 0.75 * stump.get_row_scores(row)[1] + 0.25 * majority.get_row_scores(row)[1];
        assert!((soft.get_row_scores(row)[1] - mean).abs() < 1e-15);
        assert_eq!(hard.get_row_scores(row)[1], f64::from(3 * stump.labels[row] + svm.labels[row]) / 4.0);
    }
}

#[test]
fn invalid_voting_settings_are_rejected() {
    assert!(
        get_settings_error(&json!({"type": "voting", "of": ["tree", "svm"], "vote": "soft"}))
            .contains("probability: true")
    );
    assert!(get_settings_error(&json!({"type": "voting", "of": ["tree"], "weights": [1, 2]})).contains("2 numbers"));
    assert!(get_settings_error(&json!({"type": "voting", "of": ["tree"], "weights": [0]})).contains("every weight"));
    assert!(get_settings_error(&json!({"type": "voting", "of": []})).contains("no learner"));
}

#[test]
fn forest_importances_identify_the_informative_column() {
    let rng = &mut Stream::new(2).to_rng();
    let columns: Vec<Vec<f64>> = (0..5).map(|_| (0..400).map(|_| rng.next_normal()).collect()).collect();
    let labels = columns[3].iter().map(|&value| u32::from(value > 0.0)).collect();
    let view = create_view(Dataset::from_numeric_columns(columns, labels));
    let importances = fit(&json!({"type": "forest"}), &view).compute_importances(view.data()).unwrap();
    assert!(importances[3] > 0.85 && (importances.iter().sum::<f64>() - 1.0).abs() < 1e-12, "{importances:?}");
}

/// Records each sample that it is fitted on.
struct SampleRecorder;

static RECORDED_SAMPLES: std::sync::Mutex<Vec<Sample>> = std::sync::Mutex::new(Vec::new());

impl Learner for SampleRecorder {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        RECORDED_SAMPLES.lock().unwrap().push(Sample::clone(train.sample()));
        Ok(fit_with_context(&json!("majority"), train, context))
    }
}

#[test]
fn members_and_their_inner_folds_hold_whole_groups_and_a_small_ensemble_is_a_prefix_of_a_large_one() {
    let registry = Registry::default().with("recorder", "", |keys, _| {
        keys.value("level", Count::from(0), 0, "");
        Box::new(SampleRecorder)
    });
    let groups: Vec<u32> = (0..200).map(|row| if row < 60 { row % 7 } else { row / 2 - 23 }).collect();
    let data = Dataset::from_numeric_columns(vec![vec![0.0; 200]], (0..200).map(|row| row % 3 % 2).collect());
    let all = create_view(Dataset { groups: Some(groups.clone()), ..data });
    let record_samples = |base: &Json, members: usize| {
        // As in an outer bootstrap, some groups occur several times.
        let train = all.select_fold(Sample::from_counts((0..).zip(groups.iter().map(|group| group % 3))));
        let learner =
            registry.read_learner(&json!({"type": "bagging", "base": base, "members": members})).unwrap().learner;
        learner.fit(&train, &create_context()).unwrap();
        std::mem::take(&mut *RECORDED_SAMPLES.lock().unwrap())
    };
    for base in [json!("recorder"), json!({"type": "recorder", "tune": {"level": [1, 2]}})] {
        let all_samples = record_samples(&base, 12);
        assert!(record_samples(&base, 4).iter().all(|sample| all_samples.contains(sample)));
        for sample in all_samples {
            let counts: std::collections::HashMap<u32, u32> = sample.iter().collect();
            for (row, count) in sample.iter() {
                let mut same_group = (0..200).filter(|&other| groups[other as usize] == groups[row as usize]);
                assert!(same_group.all(|other| counts.get(&other) == Some(&count)), "row {row} under {base}");
            }
        }
    }
}

#[test]
fn groups_of_one_row_do_not_change_the_predictions_of_a_forest() {
    let plain = read_builtin("wdbc").unwrap();
    let grouped = Dataset { groups: Some((0..plain.row_count() as u32).collect()), ..plain.clone() };
    for max_copies in [1, 3] {
        let [expected, actual] = [&plain, &grouped].map(|data| {
            let train = create_view(data.clone())
                .select_fold(Sample::from_counts((0..400).map(|row| (row, 1 + row % max_copies))));
            let model = fit(&json!({"type": "forest", "members": 5, "sample_fraction": 0.7}), &train);
            predict(&*model, &train, &(400..569).collect::<Vec<_>>())
        });
        assert_eq!(actual, expected);
    }
}

#[test]
fn adaboost_gives_margins_unless_its_probabilities_are_read() {
    let resolve = |settings: Json| Registry::default().read_learner(&settings).unwrap();
    let (train, test) = split_fold(&load_wdbc(), 0);
    assert_eq!(predict(&*fit(&json!("adaboost"), &train), &train, &test).kind, ScoreKind::Margin);
    let soft = resolve(json!({"type": "voting", "of": ["adaboost", "forest"]})).settings;
    assert!(soft["vote"] == "soft" && soft["of"][0]["probability"] == true, "{soft}");
    let hard = resolve(json!({"type": "voting", "of": ["adaboost", "svm"]})).settings;
    assert!(hard["vote"] == "hard" && hard["of"][0]["probability"] == false, "{hard}");
    let tuned = resolve(json!({"type": "adaboost", "tune": {"members": [5, 9]}, "tuning": {"metric": "brier"}}));
    assert_eq!(tuned.learner.abilities().scores, ScoreKind::Probability);
}

#[test]
fn a_sample_without_replacement_has_distinct_rows_and_whole_groups() {
    let mut data = Dataset::from_numeric_columns(vec![vec![0.0; 40]], vec![0; 40]);
    for group_len in [1, 4] {
        data.groups = (group_len > 1).then(|| (0..40).map(|row| row / group_len).collect());
        let train = create_view(data.clone());
        let mut draw_counts = [0; 40];
        for seed in 0..1000 {
            let sample = Bootstrap::new(&train, 0.3, Replacement::Without).draw_sample(Stream::new(seed));
            assert_eq!(sample.counts, [1; 12]);
            assert!(sample.rows.chunks(group_len as usize).all(|rows| rows[rows.len() - 1] - rows[0] == group_len - 1));
            for row in sample.rows {
                draw_counts[row as usize] += 1;
            }
        }
        assert!(draw_counts.iter().all(|count| (240..360).contains(count)), "{draw_counts:?}");
    }
}

#[test]
fn extra_trees_have_out_of_bag_rows_only_with_a_sample_fraction() {
    assert!(get_settings_error(&json!({"type": "extra_trees", "oob": true})).contains("`sample_fraction: 1`"));
    let context = create_context();
    let settings = json!({"type": "extra_trees", "members": 20, "sample_fraction": 0.6, "oob": true});
    fit_with_context(&settings, &load_wdbc(), &context);
    let diagnostics = context.collect_diagnostics();
    assert!(matches!(diagnostics[..], [FitDiagnostic::OutOfBagAccuracy(0.93..0.99)]), "{diagnostics:?}");
}

#[test]
fn typed_defaults_equal_the_defaults_of_a_spec() {
    let (train, test) = split_fold(&load_wdbc(), 0);
    let voters: Vec<Arc<dyn Learner>> =
        vec![Arc::new(Majority), Arc::new(AdaBoost::new(AdaBoostParams::default()).unwrap())];
    let cases: [(Box<dyn Learner>, Json); 5] = [
        (Box::new(ExtraTrees::new(ExtraTreesParams::default()).unwrap()), json!("extra_trees")),
        (Box::new(Bagging::new(BaggingParams::default()).unwrap()), json!("bagging")),
        (Box::new(RandomForest::new(RandomForestParams::default()).unwrap()), json!("forest")),
        (Box::new(AdaBoost::new(AdaBoostParams::default()).unwrap()), json!("adaboost")),
        (
            Box::new(Voting::new(VotingParams { of: voters, ..VotingParams::default() }).unwrap()),
            json!({"type": "voting", "of": ["majority", {"type": "adaboost", "probability": false}]}),
        ),
    ];
    for (learner, settings) in cases {
        let actual = predict(&*learner.fit(&train, &create_context()).unwrap(), &train, &test);
        let (uncached_train, _) = split_fold(&load_wdbc(), 0);
        assert_eq!(actual, predict(&*fit(&settings, &uncached_train), &uncached_train, &test), "{settings}");
    }
}

#[test]
fn constructors_reject_parameters_out_of_range() {
    let with_weight = |weight| VotingParams { of: vec![Arc::new(Majority)], weights: Some(vec![weight]), vote: None };
    for (error, parameter) in [
        (Bagging::new(BaggingParams { members: 0, ..BaggingParams::default() }).err(), "`members`"),
        (
            RandomForest::new(RandomForestParams { sample_fraction: 1.5, ..Default::default() }).err(),
            "`sample_fraction`",
        ),
        (AdaBoost::new(AdaBoostParams { learning_rate: f64::NAN, ..Default::default() }).err(), "`learning_rate`"),
        (Voting::new(with_weight(-1.0)).err(), "`weights`"),
        (Voting::new(VotingParams::default()).err(), "`of`"),
    ] {
        let error = error.expect(parameter);
        assert!(error.kind() == ErrorKind::InvalidParameter && error.to_string().contains(parameter), "{error}");
    }
}

#[test]
fn ensembles_share_members_only_through_clones_of_one_base_learner() {
    static FIT_COUNT: AtomicUsize = AtomicUsize::new(0);
    let view = load_wdbc();
    let base = BaseLearner::new(CountingLearner(&FIT_COUNT));
    for (base, expected_count) in [(base.clone(), 4), (base, 0), (BaseLearner::new(CountingLearner(&FIT_COUNT)), 4)] {
        let bagging = Bagging::new(BaggingParams { base, members: 4, ..BaggingParams::default() }).unwrap();
        bagging.fit(&view, &create_context()).unwrap();
        assert_eq!(FIT_COUNT.swap(0, Relaxed), expected_count);
    }
}
