//! How ensembles and searches divide a memory grant, and what they do when it is too small.

use crate::data::dataset::{Dataset, Shape};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::settings::kinds::Count;
use crate::spec::registry::Registry;
use crate::test_support::problem::{Problem, create_context};
use serde_json::{Value as Json, json};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MIB: u64 = 1 << 20;

fn run_on_threads<T: Send>(thread_count: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(work)
}

/// Like a `command`, it declares no needs and fails only when it predicts. Its labels, the parities of the row
/// indices, are correct unless `mebibytes` is 0.
#[derive(Clone)]
struct UndeclaredNeeds {
    mebibytes: u64,
}

impl Learner for UndeclaredNeeds {
    fn fit(&self, _: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
        Ok(Box::new(self.clone()))
    }
}

impl Model for UndeclaredNeeds {
    fn predict(&self, _: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        if context.memory() < self.mebibytes * MIB {
            return Err(FitError::OutOfMemory { needed: self.mebibytes * MIB });
        }
        let labels = rows.iter().map(|&row| (row % 2) ^ u32::from(self.mebibytes == 0)).collect();
        Ok(Predictions { labels, scores: Vec::new(), class_count: 2, kind: ScoreKind::Probability })
    }
}

#[test]
fn a_candidate_or_member_gets_the_whole_grant_on_any_thread_count() {
    let registry = Registry::default().with("undeclared", "", |keys, _| {
        Box::new(UndeclaredNeeds { mebibytes: keys.value("mebibytes", Count::from(0), 150, "") as u64 })
    });
    let tuned = json!({"type": "undeclared", "tune": {"mebibytes": [0, 150]}});
    let problem = Problem::generate_blobs(60, 2);
    for settings in [
        tuned.clone(),
        json!({"type": "bagging", "members": 5, "base": "undeclared", "oob": true}),
        json!({"type": "bagging", "members": 3, "base": tuned}),
        json!({"type": "voting", "of": ["undeclared", "undeclared", tuned]}),
    ] {
        let learner = registry.read_learner(&settings).unwrap().learner;
        for thread_count in [1, 2, 5] {
            let run_with_grant = |grant| {
                let context = create_context().with_memory(grant);
                run_on_threads(thread_count, || {
                    FitReport::fit_and_predict(&*learner, &problem.to_training_view(), &problem.test, &context)
                })
            };
            let report = run_with_grant(200 * MIB);
            assert!(
                !report
                    .diagnostics
                    .iter()
                    .any(|diagnostic| matches!(diagnostic, FitDiagnostic::CandidateFailed { .. })),
                "{settings}"
            );
            assert_eq!(problem.compute_accuracy(&report.outcome.unwrap()), 1.0, "{settings} on {thread_count} threads");
            let outcome = run_with_grant(100 * MIB).outcome;
            assert!(matches!(outcome, Err(FitError::OutOfMemory { .. })), "{settings} on {thread_count} threads");
        }
    }
}

static LIVE_MODEL_BYTES: AtomicU64 = AtomicU64::new(0);
static PEAK_MODEL_BYTES: AtomicU64 = AtomicU64::new(0);
const MODEL_BYTES: u64 = 4 * MIB;

/// A stump whose models each claim [`MODEL_BYTES`], which it does not estimate beforehand.
struct LargeStump;

struct LargeModel(Box<dyn Model>);

impl Learner for LargeStump {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let stump = Registry::default().read_learner(&json!({"type": "tree", "max_depth": 1})).unwrap().learner;
        let model = stump.fit(train, context)?;
        PEAK_MODEL_BYTES.fetch_max(LIVE_MODEL_BYTES.fetch_add(MODEL_BYTES, Relaxed) + MODEL_BYTES, Relaxed);
        Ok(Box::new(LargeModel(model)))
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, _: &Shape) -> Needs {
        Needs { seconds: 0.0, min_memory: MODEL_BYTES, useful_memory: MODEL_BYTES }
    }
}

impl Model for LargeModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        self.0.predict(data, rows, context)
    }

    fn memory(&self) -> u64 {
        MODEL_BYTES
    }
}

impl Drop for LargeModel {
    fn drop(&mut self) {
        LIVE_MODEL_BYTES.fetch_sub(MODEL_BYTES, Relaxed);
    }
}

#[test]
fn kept_and_cached_members_stay_within_the_grant() {
    const GRANT: u64 = 16 * MODEL_BYTES;
    let registry = Registry::default().with("large", "", |_, _| Box::new(LargeStump));
    let problem = Problem::generate_blobs(120, 3);
    let describe_ensembles = |members: usize| -> [Json; 4] {
        let nested = json!({"type": "adaboost", "base": "large", "members": members / 2});
        [
            json!({"type": "adaboost", "base": "large", "members": members}),
            json!({"type": "bagging", "base": "large", "members": members}),
            json!({"type": "voting", "of": vec!["large"; members]}),
            json!({"type": "bagging", "members": 2, "base": nested}),
        ]
    };
    for thread_count in [1, 4] {
        // All fit on one view, as the points of a grid do, so each finds the members that the others cached.
        let view = problem.to_training_view();
        for (members, fits_in_grant) in [(12, true), (40, false)] {
            for settings in describe_ensembles(members) {
                let learner = registry.read_learner(&settings).unwrap().learner;
                let run_with_grant = |view: &View, grant| {
                    let context = create_context().with_memory(grant);
                    run_on_threads(thread_count, || {
                        FitReport::fit_and_predict(&*learner, view, &problem.test, &context)
                    })
                    .outcome
                };
                let expected = run_with_grant(&problem.to_training_view(), 1 << 40);
                PEAK_MODEL_BYTES.store(0, Relaxed);
                let outcome = run_with_grant(&view, GRANT);
                let peak_bytes = PEAK_MODEL_BYTES.load(Relaxed);
                assert!(peak_bytes <= GRANT, "{peak_bytes} bytes for {settings} on {thread_count} threads");
                if fits_in_grant {
                    assert_eq!(outcome, expected, "{settings} on {thread_count} threads");
                } else {
                    assert!(matches!(outcome, Err(FitError::OutOfMemory { needed }) if needed > GRANT), "{settings}");
                }
            }
        }
    }
}
