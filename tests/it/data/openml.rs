//! The OpenML client, against a mock server on loopback.

mod mock;

use crate::common::{Output, parse_csv};
use mock::*;
use serde_json::{Value, json};
use std::process::Command;

fn parse_datasets(output: Output) -> Value {
    serde_json::from_str::<Value>(&output.expect(0).stdout).unwrap()["datasets"].take()
}

#[test]
fn a_data_set_is_downloaded_once_and_then_works_offline() {
    let mock = MockServer::start();
    let offline = ["check", "study.yaml", "--offline"];
    mock.run_foldwise("{openml: 31}", &offline).expect(2).expect_stderr(&["not in the OpenML cache", "--offline"]);
    assert_eq!(mock.take_request_count(""), 0);
    let datasets = &parse_datasets(mock.run_check("{openml: 31}"))[0];
    assert_eq!(
        json!([datasets["name"], datasets["numeric"], datasets["categorical"], datasets["classes"]]),
        json!(["credit", 1, 1, {"bad": 5, "good": 6}])
    );
    assert_eq!(mock.take_request_count("/file"), 1);
    mock.run_check("{openml: 31}").expect(0);
    mock.run_foldwise("{openml: 31}", &offline).expect(0);
    assert_eq!(mock.take_request_count(""), 0);
}

#[test]
fn a_task_brings_its_official_splits() {
    let mock = MockServer::start();
    let lines = parse_csv(&mock.run_foldwise("{openml_task: 7}", &["splits", "study.yaml"]).expect(0).stdout);
    let tested =
        lines.iter().filter(|line| line["role"] == "test").map(|line| format!("{}:{}", line["fold"], line["row"]));
    assert_eq!(tested.collect::<Vec<_>>().join(" "), "0:0 0:3 0:6 0:9 1:1 1:7 1:10 2:2 2:5 2:8 2:11");
    assert_eq!(lines.len(), 3 * 11);
    assert_eq!(parse_datasets(mock.run_check("{openml_task: 7, resampling: {folds: 4}}"))[0]["fits"], 4);
    mock.run_check("{openml_task: 9}").expect(2).expect_stderr(&["not supervised classification"]);
}

#[test]
fn official_splits_skip_a_last_row_without_a_class() {
    // `x` is 6 in rows 4 and 11.
    let output =
        MockServer::start().run_foldwise("{openml_task: 7, target: x, missing: [6]}", &["splits", "study.yaml"]);
    let lines = parse_csv(&output.expect(0).stdout);
    assert_eq!(lines.len(), 3 * 10);
    assert!(lines.iter().all(|line| line["row"] != "11"));
}

#[test]
fn a_suite_runs_as_its_tasks_and_verifies_offline() {
    let mock = MockServer::start();
    let datasets = parse_datasets(mock.run_check("{openml_suite: 99}"));
    assert_eq!(
        json!([datasets[0]["name"], datasets[1]["name"], datasets[1]["target"]]),
        json!(["credit", "credit-task-8", "site"])
    );
    assert_eq!(parse_datasets(mock.run_check("{openml_suite: lone}"))[0]["fits"], 3);
    mock.run_foldwise("{openml_suite: 99}", &["run", "study.yaml", "--offline"]).expect(0);
    mock.run_foldwise("iris", &["verify", "results/study", "--offline"]).expect(0);
}

#[test]
fn a_name_is_pinned_to_a_number_and_a_checksum() {
    let mock = MockServer::start();
    mock.run_foldwise("{openml: Credit}", &["run", "study.yaml"]).expect(0).expect_stderr(&["several active versions"]);
    let manifest: Value = serde_json::from_str(&mock.scratch.read("results/study/manifest.json")).unwrap();
    let entry = &manifest["spec"]["datasets"][0];
    assert_eq!((&entry["openml"], entry["md5"].as_str().map(str::len)), (&json!(31), Some(32)));
    mock.run_check("{openml: credit, version: 1}").expect(0);
    mock.run_check("{openml: 31, md5: abc}").expect(2).expect_stderr(&["checksum"]);
}

#[test]
fn transient_errors_are_retried_and_permanent_ones_are_not() {
    let mock = MockServer::start();
    let transient_errors = [
        build_api_error("107", "Database connection error"),
        build_response(503, "", b""),
        build_response(429, "", b""),
        build_response(200, "", b"no database"),
    ];
    for response in transient_errors {
        mock.prepend_response(&format!("{API}/data/31"), response);
    }
    let complete = build_response(200, "", &build_arff());
    mock.prepend_response("/file", complete[..complete.len() - 20].to_vec());
    mock.prepend_response("/splits", build_response(412, "", b"try again"));
    mock.run_check("{openml_task: 7}").expect(0);
    assert_eq!(mock.take_request_count("/data/31"), 5);
    mock.run_check("{openml: 5}").expect(2).expect_stderr(&["study.yaml, line 1", "Unknown dataset, code 111"]);
    assert_eq!(mock.take_request_count(""), 1);
}

#[test]
fn a_file_with_the_wrong_checksum_is_never_used() {
    let mock = MockServer::start();
    for _ in 0..5 {
        mock.prepend_response("/file", build_response(200, "", &[&build_arff()[..], b"12,bad,1,u\n"].concat()));
    }
    mock.run_check("{openml: 31}").expect(2).expect_stderr(&["5 attempts", "MD5"]);
    mock.run_check("{openml: 31}").expect(0);
    std::fs::write(mock.find_cache_directory().join("data-31.arff"), "corrupt").unwrap();
    mock.run_foldwise("{openml: 31}", &["check", "study.yaml", "--offline"])
        .expect(2)
        .expect_stderr(&["data-31.arff is damaged"]);
    assert_eq!(parse_datasets(mock.run_check("{openml: 31}"))[0]["rows"], 11);
}

#[test]
fn the_shipped_cc18_spec_reads_suite_99() {
    let spec = concat!(env!("CARGO_MANIFEST_DIR"), "/experiments/openml-cc18.yaml");
    assert_eq!(
        parse_datasets(MockServer::start().run_foldwise("iris", &["check", spec, "--json"]))[1]["name"],
        "credit-task-8"
    );
}

#[test]
fn the_shipped_tabarena_spec_runs_the_classification_tasks_of_suite_457() {
    let spec = concat!(env!("CARGO_MANIFEST_DIR"), "/experiments/tabarena.yaml");
    let mock = MockServer::start();
    mock.serve_json("study/457", json!({"study": {"tasks": {"task_id": ["9", "7"]}}}));
    mock.run_foldwise("iris", &["run", spec]).expect(0).expect_stderr(&["skipped 1 task of OpenML's suite 457"]);
    let summary = mock.scratch.read_csv("results/tabarena/summary.csv");
    for row in &summary {
        assert_eq!((row["dataset"].as_str(), row["n"].as_str()), ("credit", "3"), "{row:?}");
    }
    assert!(summary.iter().any(|row| row["learner"] == "boosting" && row["metric"] == "log_loss"));
}

#[test]
fn a_suite_skips_tasks_of_other_types_with_a_warning() {
    let mock = MockServer::start();
    mock.serve_json("task/10", json!({"task": {"task_type_id": "5", "input": []}}));
    mock.serve_json("study/mixed", json!({"study": {"tasks": {"task_id": ["9", "7", "10", "8"]}}}));
    let warning = "skipped 2 tasks of OpenML's suite mixed whose type is not supervised classification: 9 and 10";
    let output = mock.run_check("iris, {openml_suite: mixed}").expect_stderr(&[warning]);
    assert_eq!(output.stderr.matches("skipped 2 tasks").count(), 1);
    assert_eq!(parse_datasets(output).as_array().unwrap().len(), 3);
    mock.run_foldwise("{openml_suite: mixed}", &["run", "study.yaml"]).expect(0).expect_stderr(&[warning]);
    assert!(mock.scratch.read("results/study/manifest.json").contains(warning));
    mock.run_foldwise("iris", &["verify", "results/study", "--offline"]).expect(0);
    mock.serve_json("study/regression", json!({"study": {"tasks": {"task_id": "9"}}}));
    mock.run_check("{openml_suite: regression}").expect(2).expect_stderr(&["no classification tasks"]);
}

/// The splits file without its last `line_count` lines.
fn truncate_splits(line_count: usize) -> String {
    let splits = build_splits_arff();
    splits.split_inclusive('\n').take(splits.lines().count() - line_count).collect()
}

#[test]
fn truncated_splits_are_rejected_and_never_cached() {
    let mock = MockServer::start();
    let cases = [
        (12, "it has 2 splits, but the task has 1 repeat of 3 folds"),
        (20, "it has 2 splits, but the task has 1 repeat of 3 folds"),
        (1, "repeat 0, fold 2 lists 11 rows, not 12"),
    ];
    for (line_count, cause) in cases {
        mock.replace_responses("/splits", build_response(200, "", truncate_splits(line_count).as_bytes()));
        mock.run_check("{openml_task: 7}").expect(2).expect_stderr(&["the splits of task 7", cause]);
        assert!(!mock.find_cache_directory().join("task-7-splits.arff").exists());
    }
    std::fs::write(mock.find_cache_directory().join("task-7-splits.arff"), truncate_splits(12)).unwrap();
    mock.run_foldwise("{openml_task: 7}", &["check", "study.yaml", "--offline"])
        .expect(2)
        .expect_stderr(&["task-7-splits.arff is damaged"]);
    mock.replace_responses("/splits", build_response(200, "", build_splits_arff().as_bytes()));
    assert_eq!(parse_datasets(mock.run_check("{openml_task: 7}"))[0]["fits"], 3);
}

#[test]
fn splits_are_checked_against_each_estimation_procedure() {
    let mock = MockServer::start();
    let check_task = |id: u64, procedure: Value, splits: String| {
        mock.publish_task(id, "1", "y", procedure);
        mock.replace_responses("/splits", build_response(200, "", splits.as_bytes()));
        mock.run_check(&format!("{{openml_task: {id}}}"))
    };
    let repeated = build_procedure("crossvalidation", 2, Some(3));
    check_task(20, repeated, build_splits_arff()).expect(2).expect_stderr(&["2 repeats of 3 folds"]);
    let leave_one_out = build_procedure("leaveoneout", 1, None);
    check_task(21, leave_one_out, build_splits_arff()).expect(2).expect_stderr(&["1 repeat of 12 folds"]);
    let holdout = build_procedure("holdout", 1, None);
    assert_eq!(parse_datasets(check_task(22, holdout.clone(), truncate_splits(24)))[0]["fits"], 1);
    let without_last_row = truncate_splits(24).replace("0,TRAIN,11,0\n", "");
    check_task(23, holdout, without_last_row.clone()).expect(2).expect_stderr(&["lists 11 rows, not 12"]);
    check_task(24, build_procedure("customholdout", 1, Some(1)), without_last_row).expect(0);
}

#[test]
fn the_other_default_targets_are_not_features() {
    let mock = MockServer::start();
    mock.publish_dataset(31, json!({"default_target_attribute": "y,site"}));
    mock.run_check("{openml: 31}").expect(2).expect_stderr(&["2 default targets", "`target`"]);
    for entry in ["{openml: 31, target: y}", "{openml: 31, target: 2}", "{openml_task: 7}"] {
        let datasets = parse_datasets(mock.run_check(entry).expect_stderr(&["left out `site`: OpenML declares"]));
        assert_eq!(json!([datasets[0]["numeric"], datasets[0]["categorical"]]), json!([1, 0]), "{entry}");
    }
    let output = mock.run_check("{openml: 31, target: y, categorical: site}");
    assert!(!output.stderr.contains("several targets"));
    assert_eq!(parse_datasets(output)[0]["categorical"], 1);
}

/// The rows of [`build_arff`] without the row id, which OpenML's Parquet files may lack.
#[cfg(feature = "parquet")]
fn build_parquet() -> Vec<u8> {
    use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
    let schema = "message m { optional binary y (STRING); required double x; required binary site (STRING); }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut writer =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut row_group = writer.next_row_group().unwrap();
    let classes: Vec<ByteArray> = (0..12).filter(|&row| row != 4).map(|row| ["bad", "good"][row % 2].into()).collect();
    let definition_levels: Vec<i16> = (0..12).map(|row| i16::from(row != 4)).collect();
    let numbers: Vec<f64> = (0..12).map(|row| f64::from(row * 5 % 7)).collect();
    let sites: Vec<ByteArray> = (0..12).map(|row| ["u", "v"][row / 6].into()).collect();
    for index in 0..3 {
        let mut column = row_group.next_column().unwrap().unwrap();
        match index {
            0 => column.typed::<ByteArrayType>().write_batch(&classes, Some(&definition_levels), None),
            1 => column.typed::<DoubleType>().write_batch(&numbers, None, None),
            _ => column.typed::<ByteArrayType>().write_batch(&sites, None, None),
        }
        .unwrap();
        column.close().unwrap();
    }
    row_group.close().unwrap();
    writer.into_inner().unwrap()
}

#[cfg(feature = "parquet")]
#[test]
fn the_parquet_file_serves_when_the_arff_file_is_unavailable() {
    let start_mock = || {
        let mock = MockServer::start();
        mock.publish_dataset(31, json!({"parquet_url": format!("{}/data.pq", mock.address)}));
        mock.prepend_response("/data.pq", build_response(200, "", &build_parquet()));
        mock
    };
    let run_study = |mock: &MockServer| {
        let spec = "datasets: [{openml_task: 7}]\nlearners: {tree: tree, svm: svm}";
        mock.scratch.write("task.yaml", spec);
        let output = mock.run_foldwise("iris", &["run", "task.yaml", "--fresh"]).expect(0);
        (
            output.stderr.contains("its Parquet file, which has no checksum"),
            mock.scratch.read("results/task/scores.csv"),
        )
    };
    let with_arff = start_mock();
    let (is_parquet, scores) = run_study(&with_arff);
    assert_eq!((is_parquet, with_arff.take_request_count("/data.pq")), (false, 0));

    let mock = start_mock();
    mock.prepend_response("/file", build_response(404, "", b""));
    mock.prepend_response("/data.pq", build_response(200, "", &build_parquet()[..100]));
    assert_eq!(run_study(&mock), (true, scores.clone()));
    assert_eq!(mock.take_request_count("/data.pq"), 2);
    assert_eq!(run_study(&mock), (true, scores));
    mock.run_foldwise("iris", &["verify", "results/task", "--offline"]).expect(0);
    assert_eq!(mock.take_request_count(""), 0);

    let parquet_url = format!("{}/data.pq", mock.address);
    mock.publish_dataset(32, json!({"url": null, "md5_checksum": null, "parquet_url": parquet_url}));
    mock.run_foldwise("{openml: 32}", &["run", "study.yaml"]).expect(0);
    mock.run_foldwise("iris", &["verify", "results/study", "--offline"]).expect(0);
    mock.run_check("{openml: 32, md5: abc}").expect(2).expect_stderr(&["checksum"]);
}

#[test]
fn the_error_names_both_files_if_neither_is_available() {
    let mock = MockServer::start();
    mock.publish_dataset(31, json!({"parquet_url": format!("{}/data.pq", mock.address)}));
    mock.replace_responses("/file", build_response(403, "", b""));
    mock.run_check("{openml: 31}").expect(2).expect_stderr(&["ARFF file", "status 403", "Parquet file", "status 404"]);
}

#[test]
fn an_error_reports_the_cause_that_the_server_gave() {
    let mock = MockServer::start();
    let details =
        json!({"error": {"code": "112", "message": "No access granted", "additional_information": "private"}});
    let cases = [
        (build_xml_error("107", "Database connection error. "), "Database connection error, code 107", 5),
        (build_xml_error("111", "Unknown dataset"), "Unknown dataset, code 111", 1),
        (build_response(412, "", details.to_string().as_bytes()), "No access granted: private, code 112", 1),
        (build_response(200, "", b"Too many connections\n"), "`Too many connections`", 5),
    ];
    for (response, cause, request_count) in cases {
        mock.replace_responses(&format!("{API}/data/5"), response);
        mock.run_check("{openml: 5}").expect(2).expect_stderr(&[cause]);
        assert_eq!(mock.take_request_count(""), request_count, "{cause}");
    }
}

#[test]
fn only_an_empty_list_leads_to_the_deactivated_versions_of_a_name() {
    let mock = MockServer::start();
    let route = format!("{API}/data/list/data_name/credit/limit/2/data_version/2");
    mock.run_check("{openml: credit, version: 2}").expect(2).expect_stderr(&["No results, code 372"]);
    assert_eq!(mock.take_request_count("/deactivated"), 1);
    mock.replace_responses(&route, build_response(503, "", b""));
    mock.run_check("{openml: credit, version: 2}").expect(2).expect_stderr(&["status 503"]);
    assert_eq!(mock.take_request_count("/deactivated"), 0);
    mock.run_check("{openml: credit, version: 1}").expect(0);
    mock.run_foldwise("{openml: credit, version: 1}", &["check", "study.yaml", "--offline"]).expect(0);
}

#[test]
#[cfg(not(target_vendor = "apple"))] // Apple's verifier uses the keychain, and ignores `SSL_CERT_FILE`.
fn tls_trusts_the_authority_in_ssl_cert_file_and_no_other() {
    let authority = generate_authority("proxy");
    let mock = MockServer::start_with_tls(&authority);
    let check_with_roots = |pem: String| {
        mock.scratch.write("roots.pem", pem);
        let mut command = mock.create_command("{openml_task: 7}", &["check", "study.yaml"]);
        Output::from_command(command.env("SSL_CERT_FILE", mock.scratch.path("roots.pem")).env_remove("SSL_CERT_DIR"))
    };
    check_with_roots(generate_authority("other").pem()).expect(2).expect_stderr(&["UnknownIssuer", "SSL_CERT_FILE"]);
    check_with_roots(String::new()).expect(2).expect_stderr(&["No CA certificates", "SSL_CERT_FILE"]);
    assert_eq!(mock.take_request_count("/task/7"), 0);
    check_with_roots(authority.pem()).expect(0);
    assert_eq!(mock.take_request_count("/file"), 1);
}

#[test]
fn a_submitted_shard_finds_the_cache_without_the_environment() {
    let mock = MockServer::start();
    let mut submit = mock.create_command("{openml_task: 7}", &["submit", "study.yaml", "--shards", "1", "--dry-run"]);
    mock.scratch.write("job.sh", Output::from_command(submit.env("FOLDWISE_CACHE", "my cache")).expect(0).stdout);
    assert_eq!(mock.take_request_count("/file"), 1);
    let mut job = Command::new("/bin/sh");
    job.arg(mock.scratch.path("job.sh")).env_clear().env("SLURM_ARRAY_TASK_ID", "0");
    Output::from_command(&mut job).expect(0);
    assert_eq!(mock.take_request_count(""), 0);
}
