//! The step of `examples/custom_step.rs`, which uses only the public API.

#[path = "../../examples/custom_step.rs"]
#[expect(dead_code, reason = "the example's `main` is not called")]
mod example;

use foldwise::data::{Dataset, FeatureColumn};
use foldwise::learn::{Explanation, FitContext, View};
use foldwise::random::Stream;
use serde_json::json;
use std::sync::Arc;

#[test]
fn a_registered_step_is_read_tuned_and_applied() {
    // The classes differ only in the three largest doses, which a tail of 0.25 clamps.
    let dose = FeatureColumn::from_numbers("dose", (0..12).map(f64::from));
    let ward = FeatureColumn::from_categories("ward", ["east"; 12]);
    let data = Dataset::new(vec![dose, ward], (0..12).map(|dose| dose >= 9)).unwrap();
    let train = View::from_dataset(Arc::new(data));
    let registry = example::create_registry();
    let context = FitContext::new(Stream::new(0));
    let fit = |settings| registry.read_learner(&settings).unwrap().learner.fit(&train, &context).unwrap();

    let model = fit(json!({"type": "tree", "preprocess": [{"type": "winsorize", "tail": 0.25}]}));
    let Some(Explanation::Transformed(transformed)) = model.explain(&train) else { panic!("the model is no pipeline") };
    assert_eq!([0, 5, 11].map(|row| transformed.data.value(row, 1)), [3.0, 5.0, 8.0]);

    let tune = json!({"preprocess.winsorize.tail": [0.45, 0]});
    let model = fit(json!({"type": "tree", "preprocess": ["winsorize"], "tune": tune, "tuning": {"folds": 3}}));
    assert_eq!(model.predict(train.unlabeled_data(), &[8, 9], &context).unwrap().labels, [0, 1]);

    let error = registry.read_learner(&json!({"type": "tree", "preprocess": [{"type": "winsorize", "tail": 0.5}]}));
    assert!(error.err().unwrap().to_string().contains("expected less than 0.5"));
}
