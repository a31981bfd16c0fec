//! The step `tfidf`, and its use by default.

use super::support::{read_bits, run_step};
use crate::classifiers::{LinearSvm, LinearSvmParams, Majority};
use crate::data::dataset::Dataset;
use crate::data::feature_column::FeatureColumn;
use crate::data::sample::Sample;
use crate::evaluation::cross_validation::cross_validate;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Learner, Model};
use crate::learn::step::Step;
use crate::learn::view::View;
use crate::metrics::metric::Metric;
use crate::model_selection::hyperparameter_search::{Candidate, HyperparameterSearch, SearchParams};
use crate::preprocessing::*;
use crate::random::Stream;
use crate::resample::Resampling;
use crate::spec::registry::Registry;
use crate::test_support::problem::{Problem, create_context, max_score_difference};
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// The tolerance that `docs/text.md` states.
const TOLERANCE: f64 = 1e-12;

fn create_tfidf(settings: &Json) -> Tfidf {
    let default = TfidfParams::default();
    let read_count = |value: &Json| value.as_u64().unwrap_or(1) as usize;
    let ngrams = &settings["ngrams"];
    Tfidf::new(TfidfParams {
        ngrams: NgramRange { min: read_count(&ngrams[0]), max: read_count(ngrams.get(1).unwrap_or(ngrams)) },
        analyzer: if settings["analyzer"] == "char" { Analyzer::Char } else { default.analyzer },
        min_df: read_count(&settings["min_df"]),
        sublinear: settings["sublinear"].as_bool().unwrap_or(default.sublinear),
        idf: settings["idf"].as_bool().unwrap_or(default.idf),
        normalize: settings["normalize"].as_bool().unwrap_or(default.normalize),
    })
    .unwrap()
}

/// The non-zero values of `row`, by column name.
fn read_row(data: &Dataset, row: u32) -> BTreeMap<&str, f64> {
    let names = data.columns().iter().map(|column| column.name.as_str());
    names.zip(0..).map(|(name, column)| (name, data.value(row as usize, column))).filter(|cell| cell.1 != 0.0).collect()
}

fn list_names(data: &Dataset) -> String {
    data.columns().iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join("|")
}

#[test]
fn weights_equal_scikit_learns() {
    let reference: Json = serde_json::from_str(include_str!("../../../tests/reference/tfidf.json")).unwrap();
    let problem = Problem::from_texts(&serde_json::from_value::<Vec<String>>(reference["texts"].clone()).unwrap());
    for case in reference["cases"].as_array().unwrap() {
        let output = run_step(create_tfidf(&case["settings"]), &problem);
        assert_eq!(output.train.data().columns().len(), case["term_count"], "{}", case["settings"]);
        for (row, expected) in (0..).zip(case["rows"].as_array().unwrap()) {
            let actual =
                read_row(if problem.test.contains(&row) { &output.predicted_data } else { output.train.data() }, row);
            let is_close = |(term, value): (&&str, &f64)| (expected[term].as_f64().unwrap() - value).abs() <= TOLERANCE;
            let is_equal = actual.len() == expected.as_object().unwrap().len() && actual.iter().all(is_close);
            assert!(is_equal, "{}: {actual:?}, expected {expected}", case["settings"]);
        }
    }
}

#[test]
fn scripts_without_spaces_get_character_pairs() {
    let problem = Problem::from_texts(&["很好 ok", "不好", "", "", "不好很好"]);
    let output = run_step(Tfidf::default(), &problem);
    assert_eq!(list_names(output.train.data()), "ok|不|好|很|不好|很好");
    assert_eq!(read_row(&output.predicted_data, 4).len(), 5);
    let output = run_step(create_tfidf(&json!({"ngrams": [2, 3]})), &problem);
    assert_eq!(list_names(output.train.data()), "不好|好 ok|很好|很好 ok");
}

#[test]
fn each_text_column_has_its_own_terms_and_other_columns_are_unchanged() {
    let columns = vec![
        FeatureColumn::from_texts("title", ["age", "old age", "", "", "old"]),
        FeatureColumn::from_numbers("age", [70.0, f64::NAN, 0.0, 3.0, -1.0]),
        FeatureColumn::from_texts("body", ["old", "", "old", "", "new old"]),
        FeatureColumn::from_categories("ward", ["east", "west", "", "east", "west"]),
    ];
    let dense = Problem::from_dataset(Dataset::new(columns, [0, 1, 0, 1, 0]).unwrap());
    for problem in [dense.to_sparse(), dense] {
        let output = run_step(Tfidf::default(), &problem);
        let data = output.train.data();
        assert_eq!((&*list_names(data), data.has_text()), ("title: age|title: old|body: old|age|ward", false));
        assert_eq!(read_bits(data, &[0, 1, 2, 3])[3..], read_bits(&problem.data, &[0, 1, 2, 3]));
        let expected = [("age", -1.0), ("body: old", 1.0), ("title: old", 1.0), ("ward", 1.0)];
        let actual = read_row(&output.predicted_data, 4);
        assert!(actual.len() == 4 && expected.iter().all(|(name, value)| (actual[name] - value).abs() < 1e-15));
    }
}

/// Texts of random words, in Latin and Chinese script, that fill several parallel tasks.
fn generate_texts(row_count: usize) -> Vec<String> {
    let mut rng = Stream::new(5).to_rng();
    let mut draw_word = || match libm::exp(7.0 * rng.next_uniform()) as u32 {
        rank if rank % 3 == 0 => char::from_u32(0x4e00 + rank).unwrap().to_string(),
        rank => format!("longword{rank} "),
    };
    (0..row_count).map(|row| (0..row % 40).map(|_| draw_word()).collect()).collect()
}

#[test]
fn new_rows_and_any_thread_count_give_the_same_bits() {
    let texts = generate_texts(1000);
    let problem = Problem::from_texts(&texts);
    let new_texts = problem.test.iter().map(|&row| &texts[row as usize]);
    let new_data = problem.data.encode_unlabeled(vec![FeatureColumn::from_texts("message", new_texts)]).unwrap();
    let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for step in [json!({}), json!({"ngrams": [2, 3]}), json!({"analyzer": "char", "ngrams": 3, "min_df": 2})] {
        let steps = vec![PipelineStep::new(create_tfidf(&step))];
        let pipeline = Pipeline::new(steps, LinearSvm::new(LinearSvmParams::default()).unwrap());
        let [first, second] = pools
            .each_ref()
            .map(|pool| pool.install(|| pipeline.fit(&problem.to_training_view(), &create_context()).unwrap()));
        let expected = first.predict(&problem.data, &problem.test, &create_context()).unwrap();
        assert_eq!(second.predict(&problem.data, &problem.test, &create_context()).unwrap(), expected);
        assert_eq!(first.predict(&new_data, &new_data.list_rows(), &create_context()).unwrap(), expected);
    }
}

/// The solver treats the intercept differently on text. `with_schema` makes the terms ordinary columns.
#[test]
fn the_linear_svm_has_the_same_solution_on_terms_as_on_other_columns() {
    let mut problem = Problem::from_texts(&generate_texts(500));
    for class_count in [2, 3] {
        problem.data.classes = (0..class_count).map(|class| class.to_string()).collect();
        problem.data.labels = (0..500).map(|row| if row % 7 < class_count { row % 7 } else { 0 }).collect();
        let steps = Tfidf::default().fit(&problem.to_training_view(), &create_context()).unwrap();
        let data = steps.transform.unwrap().transform(&problem.data, &problem.data.list_rows(), &create_context());
        let terms = Problem { data: data.unwrap(), ..problem.clone() };
        let plain = terms.clone().with_schema(terms.data.columns().to_vec());
        for c in [0.01, 1.0, 5.0] {
            let settings = json!({"type": "linear_svm", "c": c});
            let difference = max_score_difference(&problem.predict(&settings), &plain.predict(&settings));
            assert!(difference < 1e-3, "{class_count} classes, c = {c}: {difference}");
        }
    }
}

#[test]
fn the_default_is_the_listed_step_before_all_others() {
    let problem = Problem::generate_blobs(100, 2).to_text();
    let selection = json!({"type": "select_features", "k": 5, "score": "chi2"});
    for (default, listed) in [
        (json!("linear_svm"), json!({"type": "linear_svm", "preprocess": "tfidf"})),
        (json!({"type": "svm", "preprocess": selection}), json!({"type": "svm", "preprocess": ["tfidf", selection]})),
        (json!({"type": "forest", "members": 5}), json!({"type": "forest", "members": 5, "preprocess": "tfidf"})),
    ] {
        assert_eq!(problem.predict(&default), problem.predict(&listed));
    }
}

#[test]
fn any_step_can_precede_tfidf() {
    let problem = Problem::generate_blobs(100, 2).to_text();
    let imbalanced = Problem { train: problem.train.exclude_rows(&Sample::from_rows(vec![0, 2, 6])), ..problem };
    let numbers = FeatureColumn::from_numbers("x", (0..100).map(|row| f64::from(row / 2 % 7)));
    let mixed = Problem { data: imbalanced.data.append_columns(vec![numbers]).unwrap(), ..imbalanced.clone() };
    for problem in [mixed, imbalanced] {
        let selection = json!({"type": "select_features", "k": 1});
        for step in
            [json!("impute"), selection, json!("pca"), json!("target_encode"), json!("oversample"), json!("smote")]
        {
            let predictions = problem.predict(&json!({"type": "linear_svm", "preprocess": [step, "tfidf"]}));
            assert_eq!(problem.compute_accuracy(&predictions), 1.0, "{step}");
        }
    }
}

/// The number of training rows and of columns in each fit of a [`ShapeRecorder`].
static RECORDED_SHAPES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

struct ShapeRecorder;

impl Learner for ShapeRecorder {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        RECORDED_SHAPES.lock().unwrap().push((train.row_indices().len(), train.data().columns().len()));
        Majority.fit(train, context)
    }
}

#[test]
fn a_learner_in_rust_gets_the_vocabulary_of_each_fold_and_inner_fold() {
    // Every row has a word of its own, so a vocabulary has as many terms as the rows that it was fitted on.
    let data = Problem::from_texts(&Vec::from_iter((0..40).map(|row| format!("word{row}")))).data;
    let candidates = vec![Candidate::new(ShapeRecorder)];
    let search = HyperparameterSearch::new(SearchParams { candidates, folds: 2, ..Default::default() }).unwrap();
    let registry = Registry::default().with("recorder", "", |_, _| Box::new(ShapeRecorder));
    let registered = registry.read_learner(&json!("recorder")).unwrap().learner;
    for (learner, expected) in
        [(&ShapeRecorder as &dyn Learner, &[20][..]), (&*registered, &[20]), (&search, &[10, 20])]
    {
        cross_validate(learner, &data, Resampling::k_fold(2).unwrap(), &[Metric::Accuracy], 0).unwrap();
        let mut shapes = std::mem::take(&mut *RECORDED_SHAPES.lock().unwrap());
        shapes.sort_unstable();
        shapes.dedup();
        assert_eq!(shapes, Vec::from_iter(expected.iter().map(|&count| (count, count))));
    }
}

#[test]
fn numbers_beside_a_text_neither_outweigh_it_nor_are_lost() {
    let text_problem = Problem::generate_blobs(300, 2).to_text();
    let add_numbers = |problem: &Problem, count: usize, unit: f64, signal: f64| {
        let mut rng = Stream::new(4).to_rng();
        let create_column = |index: usize| {
            let mean = |label: u32| if index == 0 { signal * f64::from(label) } else { 0.0 };
            let values = problem.data.labels.iter().map(|&label| unit * (9.0 + mean(label) + rng.next_normal()));
            FeatureColumn::from_numbers(format!("x{index}"), values)
        };
        Problem {
            data: problem.data.append_columns((0..count).map(create_column).collect()).unwrap(),
            ..problem.clone()
        }
    };
    let uninformative = text_problem.clone().with_texts(|_, text| text.replace("topic0", "topic1"));
    for learner in ["knn", "svm", "linear_svm", "logistic", "naive_bayes"].map(|name| json!(name)) {
        let [small, large] = [1.0, 1e6].map(|unit| add_numbers(&text_problem, 30, unit, 0.0).predict(&learner));
        assert!(text_problem.compute_accuracy(&large) >= 0.95, "{learner} loses the text");
        assert!(max_score_difference(&small, &large) < 0.01, "{learner} depends on the unit");
        let accuracy = uninformative.compute_accuracy(&add_numbers(&uninformative, 2, 1e-6, 8.0).predict(&learner));
        assert!(accuracy >= 0.85, "{learner} loses the number: {accuracy}");
    }
}

#[test]
fn naive_bayes_is_multinomial_for_text_however_small_the_vocabulary() {
    let problem = Problem::generate_blobs(100, 3).to_text();
    let multinomial = json!({"type": "naive_bayes", "distribution": "multinomial"});
    assert_eq!(problem.predict(&json!("naive_bayes")), problem.predict(&multinomial));
}
