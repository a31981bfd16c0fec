//! Pins the encoding of every record. If one of these tests fails, existing output directories no longer open.

use super::digest::Digest;
use super::fit_report::FitReportRecord;
use super::framing::{RecordHeader, RecordStatus, decode_body, encode_body};
use super::manifest::Manifest;
use super::provenance::{InputRecord, InputScope, OriginRecord, RunRecord, SnapshotRecord};
use super::score_rows::{ScoreRow, SummaryRow};
use crate::learn::context::FitError;
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::metrics::metric::Metric;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::resample::method::{BootstrapEstimator, ResamplingMethod};
use crate::resample::splits::SplitId;
use crate::store::fit::{FitKind, FitPlan, PlannedFit, StoredFit, TrainingPredictions};
use serde::Serialize;
use serde_json::{Value as Json, json};

const KEY: Digest = Digest([0xab; 16]);
const OTHER_KEY: Digest = Digest([0xcd; 16]);

// postcard encodes integers, lengths and variant indices as varints, and floats as little-endian bytes.
const ENCODED_KEY: &[u8] = b"\x20abababababababababababababababab";
const ENCODED_OTHER_KEY: &[u8] = b"\x20cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd";
const ZERO: &[u8] = &[0; 8];
const HALF: &[u8] = &[0, 0, 0, 0, 0, 0, 0xe0, 0x3f];
const TWO: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 0x40];

/// Asserts that the uncompressed body of `record` is the concatenation of `expected`, and returns the body.
#[track_caller]
fn assert_encoding(record: &impl Serialize, expected: &[&[u8]]) -> Vec<u8> {
    let body = encode_body(record);
    assert_eq!(lz4_flex::block::decompress_size_prepended(&body).unwrap(), expected.concat());
    body
}

/// Asserts that `report` is encoded as `expected`, and is decoded unchanged.
#[track_caller]
fn assert_report_encoding(report: &FitReport, expected: &[&[u8]]) {
    let body = assert_encoding(&FitReportRecord::from(report), expected);
    let decoded = FitReport::from(decode_body::<FitReportRecord>(&body).unwrap());
    assert_eq!(format!("{decoded:?}"), format!("{report:?}"));
}

#[test]
fn a_header_has_a_checksum_a_key_a_status_and_a_length() {
    let statuses = [
        (RecordStatus::UNRANKED, 0),
        (RecordStatus::FAILED, 0),
        (RecordStatus::FINISHED, 1),
        (RecordStatus::WITH_TRAINING_SCORES, 2),
        (RecordStatus::TOMBSTONE, 255),
    ];
    for (status, status_byte) in statuses {
        let header = RecordHeader::new(KEY, status, b"body");
        let fields = [&[0xab; 16][..], &[status_byte], &[4, 0, 0, 0, 0, 0, 0, 0]].concat();
        let hash = blake3::hash(&[&25u64.to_le_bytes()[..], &fields, &4u64.to_le_bytes(), b"body"].concat());
        assert_eq!(header.0[..], [&hash.as_bytes()[..16], &fields].concat());
        assert_eq!(header.get_key(), KEY);
        assert_eq!(header.get_status(), status);
        assert_eq!(header.get_body_length(), 4);
        assert!(header.has_valid_checksum(b"body") && !header.has_valid_checksum(b"bodY"));
    }
}

#[test]
fn a_plan_keeps_its_encoding_for_each_fit_kind() {
    let cases: [(FitKind, &[u8]); 4] = [
        (FitKind::Split, &[0]),
        (FitKind::TrainingFraction(0.5), &[&[1], HALF].concat()),
        (FitKind::AllRows, &[2]),
        (FitKind::Rerun(9), &[3, 9]),
    ];
    for (kind, encoded_kind) in cases {
        let planned =
            PlannedFit { split: SplitId { repeat: 7, fold: 8 }, kind, key: KEY, column_names_hash: OTHER_KEY };
        let plan =
            FitPlan { labels: vec![1, 0], row_numbers: vec![5, 300], weights: None, groups: None, fits: vec![planned] };
        let expected = [&[2, 1, 0][..], &[2, 5, 0xac, 0x02], &[1, 7, 8], encoded_kind, ENCODED_KEY];
        let body = assert_encoding(&plan.to_record(), &expected);
        assert_eq!(FitPlan::from_record(decode_body(&body).unwrap(), OTHER_KEY), plan);
    }
}

#[test]
fn a_fit_keeps_its_encoding_with_and_without_training_predictions() {
    let predictions =
        Predictions { labels: vec![1], scores: vec![0.5, 0.5], class_count: 2, kind: ScoreKind::Probability };
    let report =
        FitReport { outcome: Ok(predictions), fit_seconds: 2.0, predict_seconds: 0.5, diagnostics: Vec::new() };
    let encoded_report = [&[0, 1, 1, 2], HALF, HALF, &[2, 0], TWO, HALF, &[0]].concat();
    let training = TrainingPredictions {
        row_indices: vec![3, 4],
        predictions: Predictions { labels: vec![0, 1], scores: Vec::new(), class_count: 2, kind: ScoreKind::Margin },
    };
    let cases: [(_, &[u8]); 2] = [(None, &[0]), (Some(training), &[1, 2, 3, 4, 2, 0, 1, 0, 2, 1])];
    for (training, encoded_training) in cases {
        let fit = StoredFit { test_rows: vec![6], report: report.clone(), training_size: 9, training };
        let body = assert_encoding(&fit.to_record(), &[&[1, 6], &encoded_report, &[9], encoded_training]);
        assert_eq!(format!("{:?}", StoredFit::from_record(decode_body(&body).unwrap())), format!("{fit:?}"));
    }
}

#[test]
fn each_fit_error_keeps_its_encoding() {
    let cases: [(FitError, &[u8]); 3] = [
        (FitError::TimedOut, &[0]),
        (FitError::OutOfMemory { needed: 300 }, &[1, 0xac, 0x02]),
        (FitError::Other("x".to_owned()), b"\x02\x01x"),
    ];
    for (error, encoded_error) in cases {
        assert_report_encoding(&FitReport::from_error(error), &[&[1], encoded_error, ZERO, ZERO, &[0]]);
    }
}

#[test]
fn each_diagnostic_keeps_its_encoding() {
    let cases: [(FitDiagnostic, &[u8]); 8] = [
        (FitDiagnostic::Unconverged, &[0]),
        (FitDiagnostic::IdColumnExcluded("x".into()), b"\x01\x01x"),
        (
            FitDiagnostic::HyperparameterSelected { key: "k".into(), value: "v".into(), on_edge: true },
            b"\x02\x01k\x01v\x01",
        ),
        (FitDiagnostic::CandidateFailed { candidate: "x".into(), cause: "y".into() }, b"\x03\x01x\x01y"),
        (FitDiagnostic::OutOfBagAccuracy(0.5), &[&[4], HALF].concat()),
        (FitDiagnostic::UnconvergedCause("x".into()), b"\x05\x01x"),
        (FitDiagnostic::RaceFinished { candidate_count: 30, fit_count: 48 }, &[14, 30, 48]),
        (
            FitDiagnostic::StackingWeight { index: 2, member: "x".into(), weight: 0.5 },
            &[&[15, 2, 1, b'x'], HALF].concat(),
        ),
    ];
    for (diagnostic, encoded_diagnostic) in cases {
        let report = FitReport { diagnostics: vec![diagnostic], ..FitReport::from_error(FitError::TimedOut) };
        assert_report_encoding(&report, &[&[1, 0], ZERO, ZERO, &[1], encoded_diagnostic]);
    }
}

#[test]
fn provenance_records_keep_their_encoding() {
    for (scope, scope_index) in [(InputScope::Project, 0), (InputScope::Machine, 1), (InputScope::Process, 2)] {
        let snapshot = SnapshotRecord {
            inputs: [("x".to_owned(), InputRecord { digest: KEY, scope })].into(),
            unrelated: ["y".to_owned()].into(),
            overflow: Some("z".to_owned()),
        };
        assert_encoding(&snapshot, &[b"\x01\x01x", ENCODED_KEY, &[scope_index], b"\x01\x01y", b"\x01\x01z"]);
    }
    let run =
        RunRecord { started: 3, updated: 4, location: KEY, outputs: ["x".into()].into(), edited: ["y".into()].into() };
    assert_encoding(&run, &[&[3, 4], ENCODED_KEY, b"\x01\x01x", b"\x01\x01y"]);
    assert_encoding(&OriginRecord { snapshot_key: KEY, run_key: OTHER_KEY }, &[ENCODED_KEY, ENCODED_OTHER_KEY]);
}

/// A manifest that has every field, with the fields of `method` in its data set's design.
fn create_manifest_json(method: &Json) -> Json {
    let key = KEY.to_string();
    let mut design = method.clone();
    design["splits"] = json!(6);
    design["test_over_train"] = json!(0.5);
    design["with_replacement"] = json!(false);
    design["grouped"] = json!(true);
    let variation = json!({
        "learner": "a[c=1]", "metric": "f1", "run_count": 3, "sd": 0.25, "freedom": 2.5, "mean_offset": 0.5,
        "estimate_offset": 0.75,
    });
    let dataset = json!({
        "name": "d", "target": "class", "rows": 30, "columns": 4, "classes": ["no", "yes"], "class_counts": [20, 10],
        "positive": "yes", "training_class_count": 2, "excluded": ["id"], "group": "subject",
        "is_group_detected": true, "grouped_copies": 5, "effective_class_counts": [19.5, 9.5],
        "bootstrap_units": "groups", "design": design,
        "data_hash": "hash", "column_names_hash": key, "splits_hash": key, "plan": key, "rerun_variation": [variation],
        "warnings": ["data warning"],
    });
    let learner = json!({
        "name": "a[c=1]", "settings": {"type": "svm"}, "repeatable": false,
        "grid": {"learner": "a", "values": [["c", 1]]}, "key": key, "is_rerun": true, "files": {"model.py": key},
        "has_program": true,
    });
    json!({
        "format_version": 2, "name": "study", "spec": {"seed": 7}, "spec_folder": "../..", "spec_folder_from_run": ".",
        "source": "study.yaml", "build": {"version": "0.1.0", "id": key, "linfa": "0.8.1"},
        "cpu": {"name": "cpu", "simd": "avx2"}, "seed": 7, "metrics": ["f1"], "pooled": false, "training_scores": true,
        "baseline": "a[c=1]", "datasets": [dataset], "learners": [learner], "shard": {"index": 1, "count": 2},
        "warnings": ["warning"],
        "failures": [{"dataset": "d", "learner": "a[c=1]", "repeat": 0, "fold": 1, "cause": "cause"}],
        "files": ["scores.csv"],
    })
}

#[test]
fn a_manifest_keeps_its_json_for_each_resampling_method() {
    let create_bootstrap_case = |estimator, name| {
        (
            ResamplingMethod::Bootstrap { samples: 6, estimator },
            json!({"method": "bootstrap", "samples": 6, "estimator": name}),
        )
    };
    let cases = [
        (
            ResamplingMethod::Cv { folds: 3, repeats: 2, stratify: true },
            json!({"method": "cv", "folds": 3, "repeats": 2, "stratify": true}),
        ),
        (
            ResamplingMethod::Holdout { test_fraction: 0.25, repeats: 6, stratify: false },
            json!({"method": "holdout", "test_fraction": 0.25, "repeats": 6, "stratify": false}),
        ),
        (ResamplingMethod::Loo, json!({"method": "loo"})),
        create_bootstrap_case(BootstrapEstimator::Oob, "oob"),
        create_bootstrap_case(BootstrapEstimator::B632, "b632"),
        create_bootstrap_case(BootstrapEstimator::B632Plus, "b632plus"),
        (ResamplingMethod::Given, json!({"method": "given"})),
        (ResamplingMethod::TestFile, json!({"method": "test_file"})),
    ];
    for (method, method_json) in cases {
        let text = format!("{:#}\n", create_manifest_json(&method_json));
        let manifest: Manifest = serde_json::from_str(&text).unwrap();
        assert_eq!(manifest.datasets[0].design.method, method);
        assert_eq!(String::from_utf8(manifest.to_bytes()).unwrap(), text);
    }
}

fn format_csv(row: impl Serialize) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.serialize(row).unwrap();
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn score_and_summary_rows_keep_their_columns() {
    let metric = Metric::from_name("f1").unwrap();
    let score = ScoreRow { dataset: "d".into(), learner: "a".into(), repeat: 1, fold: 2, metric, value: None };
    assert_eq!(format_csv(score), "dataset,learner,repeat,fold,metric,value\nd,a,1,2,f1,\n");
    let text = "dataset,learner,metric,estimate,mean,sd,pooled,ci_low,ci_high,n,failed,unconverged\n\
                d,a,f1,0.1,0.2,0.3,0.4,0.5,0.6,7,8,9\n";
    let summary: SummaryRow = csv::Reader::from_reader(text.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!(format_csv(summary), text);
}
