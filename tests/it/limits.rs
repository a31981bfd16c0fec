//! `limits.memory` and `limits.timeout` outside the learners, by the peak resident memory of the real binary.

use crate::common::{Output, Scratch, read_score_tables};
use foldwise::random::Stream;
use std::fs::File;
use std::io::Write;

use std::time::Duration;

const MAJORITY: &str = "learners: {m: majority}\nresampling: {folds: 2}";

/// The `VmHWM` of a live process, in MiB. Unlike `ru_maxrss`, it excludes the memory of the parent.
fn read_peak_mebibytes(process_id: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? >> 10)
}

/// Runs foldwise, and asserts that its peak resident memory is at most `limit_mebibytes`.
#[track_caller]
fn run_measured(scratch: &Scratch, arguments: &[&str], limit_mebibytes: u64) -> Output {
    let create = |name| File::create(scratch.path(name)).unwrap();
    let mut child = scratch.command(arguments).stdout(create("stdout")).stderr(create("stderr")).spawn().unwrap();
    let mut peak_mebibytes = 0;
    while child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
        peak_mebibytes = peak_mebibytes.max(read_peak_mebibytes(child.id()).unwrap_or(0));
        if peak_mebibytes > limit_mebibytes {
            child.kill().unwrap();
        }
    }
    let status = child.wait().unwrap().code().unwrap_or(-1);
    let stderr = scratch.read("stderr");
    assert!(peak_mebibytes <= limit_mebibytes, "peak {peak_mebibytes} MiB > {limit_mebibytes} MiB\n{stderr}");
    Output { status, stdout: scratch.read("stdout"), stderr }
}

/// Runs `command` on `spec` with `limits.memory` set to `limit_mebibytes`, which the process must keep.
#[track_caller]
fn run_within(scratch: &Scratch, command: &str, spec: &str, limit_mebibytes: u64) -> Output {
    scratch.write("study.yaml", format!("{spec}\nlimits: {{memory: {limit_mebibytes}MiB}}"));
    run_measured(scratch, &[command, "study.yaml", "--threads", "4"], limit_mebibytes)
}

/// Asserts that `check` and `run` reject the file `name` within 48 MiB.
#[track_caller]
fn assert_too_large(name: &str, content: impl AsRef<[u8]>) {
    let scratch = Scratch::new();
    scratch.write(name, content);
    for command in ["check", "run"] {
        run_within(&scratch, command, &format!("datasets: [{name}]\n{MAJORITY}"), 48)
            .expect(2)
            .expect_stderr(&["limits.memory"]);
    }
}

/// A CSV of random digits and two classes.
fn make_digit_csv(row_count: usize, column_count: usize) -> String {
    let mut rng = Stream::new(0).to_rng();
    let mut text: String = (0..column_count).map(|column| format!("c{column},")).collect();
    text += "class\n";
    for row in 0..row_count {
        text.extend((0..column_count).flat_map(|_| [char::from(b'0' + rng.next_below(10) as u8), ',']));
        text += ["a\n", "b\n"][row % 2];
    }
    text
}

/// A CSV with one feature and `class_count` classes.
fn make_many_class_csv(row_count: usize, class_count: usize) -> String {
    let mut rng = Stream::new(0).to_rng();
    let lines = (0..row_count).map(|row| format!("{:.6},c{}\n", rng.next_normal(), row % class_count));
    format!("x,class\n{}", lines.collect::<String>())
}

/// `header`, and then `body` `copies` times, as concatenated gzip members.
fn make_gzip(header: &str, body: &str, copies: usize) -> Vec<u8> {
    let compress = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    [compress(header), compress(body).repeat(copies)].concat()
}

#[test]
fn a_wide_csv_that_fits_is_read_within_the_limit() {
    let scratch = Scratch::new();
    scratch.write("wide.csv", make_digit_csv(100, 30_000));
    let spec = format!("datasets: [wide.csv]\n{MAJORITY}");
    run_within(&scratch, "check", &spec, 64).expect(0).expect_stdout(&["30000"]);
    run_within(&scratch, "run", &spec, 64).expect(0);
}

#[test]
fn generated_rows_past_the_limit_are_rejected_before_they_are_allocated() {
    let spec = format!("datasets: [{{generate: twonorm, rows: 2000000}}]\n{MAJORITY}");
    for command in ["check", "run", "splits", "bench"] {
        run_within(&Scratch::new(), command, &spec, 128).expect(2).expect_stderr(&["limits.memory", "128.0 MiB"]);
    }
}

#[test]
fn text_files_past_the_limit_are_rejected_within_it() {
    let rows = format!("{}a\n{}b\n", "1,".repeat(100), "2,".repeat(100));
    assert_too_large("long.csv", rows.repeat(30_000));
    assert_too_large("long.csv.gz", make_gzip("", &rows.repeat(1000), 30));
    assert_too_large("words.csv", (0..300_000).map(|row| format!("w{row},1,{}\n", row % 2)).collect::<String>());
    let pairs: String = (1..=9).map(|index| format!(" {index}:1")).collect();
    assert_too_large("long.svm", format!("0{pairs}\n1{pairs}\n").repeat(200_000));
    // After a dense first row, every cell of a sparse row takes memory.
    let attributes: String = (0..1000).map(|column| format!("@attribute c{column} numeric\n")).collect();
    let first_row = format!("{}a\n", "1,".repeat(1000));
    let sparse_rows = "{1000 b}\n".repeat(20_000);
    assert_too_large("wide.arff", format!("{attributes}@attribute class {{a,b}}\n@data\n{first_row}{sparse_rows}"));
}

#[test]
fn data_sets_that_fit_only_one_at_a_time_are_loaded_in_turn() {
    let scratch = Scratch::new();
    let datasets = (0..4).map(|index| format!("{{name: d{index}, generate: twonorm, rows: 140000}}"));
    let spec = format!("datasets: [iris, {}]\n{MAJORITY}", datasets.collect::<Vec<_>>().join(", "));
    run_within(&scratch, "run", &spec, 72).expect(0);
}

#[test]
fn predictions_of_many_classes_are_stored_scored_and_printed_within_the_limit() {
    let scratch = Scratch::new();
    scratch.write("d.csv", make_many_class_csv(4000, 1000));
    let spec = "datasets: [d.csv]\nlearners: {m: majority, t: {type: tree, max_depth: 3}}\nresampling: {folds: 4}";
    run_within(&scratch, "run", spec, 64).expect(0);
    run_measured(&scratch, &["report", "results/study", "--threads", "4"], 64).expect(0);
    run_measured(&scratch, &["predictions", "results/study", "--learner", "m"], 48).expect(0);
    scratch.write("unlimited.yaml", spec);
    scratch.foldwise(&["run", "unlimited.yaml"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "results/study"), read_score_tables(&scratch, "results/unlimited"));
}

#[test]
fn a_fit_whose_predictions_exceed_the_limit_fails() {
    let scratch = Scratch::new();
    scratch.write("d.csv", make_many_class_csv(8000, 1000));
    let spec = format!("datasets: [d.csv]\n{MAJORITY}\ntraining_scores: true");
    run_within(&scratch, "run", &spec, 64).expect(3).expect_stderr(&["limits.memory"]);
}

#[test]
fn a_tree_whose_ranks_exceed_the_limit_fails_and_the_other_learners_finish() {
    let scratch = Scratch::new();
    let spec = "datasets: [{generate: twonorm, rows: 100000}]
resampling: holdout
learners: {m: majority, stump: {type: tree, max_depth: 1}}";
    run_within(&scratch, "run", spec, 64).expect(3).expect_stderr(&["limits.memory"]);
    let problems = scratch.read_csv("results/study/problems.csv");
    assert!(!problems.is_empty() && problems.iter().all(|problem| problem["learner"] == "stump"), "{problems:?}");
}

#[test]
fn a_learning_curve_over_too_many_splits_is_rejected_before_it_is_planned() {
    let fractions: Vec<f64> = (1..1000).map(|step| f64::from(step) / 1000.0).collect();
    let spec = format!(
        "datasets: [iris]\nlearners: {{m: majority}}\nresampling: {{folds: 10, repeats: 100000}}\nlearning_curve: {fractions:?}"
    );
    for command in ["check", "run"] {
        run_within(&Scratch::new(), command, &spec, 256).expect(2).expect_stderr(&["1000000000 fits", "limits.memory"]);
    }
}

#[test]
fn the_results_of_many_fits_stay_within_the_limit_or_are_rejected() {
    let make_spec = |learner_count: usize| {
        let learners: Vec<String> = (0..learner_count).map(|index| format!("m{index}: majority")).collect();
        let datasets = "datasets: [{generate: twonorm, rows: 10}]";
        format!("{datasets}\nresampling: {{folds: 2, repeats: 2500}}\nlearners: {{{}}}", learners.join(", "))
    };
    run_within(&Scratch::new(), "run", &make_spec(6), 48).expect(0);
    run_within(&Scratch::new(), "run", &make_spec(20), 48).expect(2).expect_stderr(&["100000 fits", "limits.memory"]);
}

/// Ranking these rows takes many times the timeout, and a fit on 30 of them a small fraction of it.
#[test]
fn the_timeout_stops_ranking_but_not_loading_or_reporting() {
    let scratch = Scratch::with_spec(
        "datasets: [{generate: twonorm, rows: 300000}]
resampling: {method: holdout, test_fraction: 0.9999}
learners: {stump: {type: tree, grid: {max_depth: [1, 2]}}}
limits: {timeout: 50ms}",
    );
    scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["limits.timeout"]);
    assert_eq!(scratch.read_csv("results/study/problems.csv").len(), 2);
}

#[cfg(all(feature = "parquet", feature = "xlsx"))]
mod binary_formats {
    use super::*;
    use parquet::basic::Compression;
    use parquet::data_type::{ByteArray, ByteArrayType};
    use parquet::file::properties::WriterProperties;
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;
    use std::io::Cursor;
    use std::sync::Arc;

    /// A workbook with one sheet of these `<row>` elements, and these `<si>` elements as its shared strings.
    fn make_workbook(rows: &str, shared_strings: &str) -> Vec<u8> {
        const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        let link = |kind: &str, target: &str| {
            format!(
                r#"<Relationships><Relationship Id="r1" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/></Relationships>"#
            )
        };
        let sheets = r#"<sheets><sheet name="Data" sheetId="1" r:id="r1"/></sheets>"#;
        let members = [
            ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
            ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATIONSHIPS}">{sheets}</workbook>"#)),
            ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
            ("xl/sharedStrings.xml", format!("<sst>{shared_strings}</sst>")),
            ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
        ];
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in members {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(content.as_bytes()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    fn make_sheet_row(cells: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
        let cells = cells.into_iter().map(|text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#));
        format!("<row>{}</row>", cells.collect::<String>())
    }

    /// A Parquet file with the text column `x` and two classes, in row groups of 1,000 rows.
    fn make_parquet(row_count: usize, make_text: impl Fn(usize) -> String) -> Vec<u8> {
        let schema =
            parse_message_type("message m { required binary x (UTF8); required binary class (UTF8); }").unwrap();
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false);
        let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build())).unwrap();
        let make_class = |row: usize| ["a", "b"][row % 2].to_owned();
        for first_row in (0..row_count).step_by(1000) {
            let mut group = writer.next_row_group().unwrap();
            for make_cell in [&make_text as &dyn Fn(usize) -> String, &make_class] {
                let cells: Vec<ByteArray> =
                    (first_row..first_row + 1000).map(|row| make_cell(row).into_bytes().into()).collect();
                let mut column = group.next_column().unwrap().unwrap();
                column.typed::<ByteArrayType>().write_batch(&cells, None, None).unwrap();
                column.close().unwrap();
            }
            group.close().unwrap();
        }
        writer.into_inner().unwrap()
    }

    #[test]
    fn workbooks_and_parquet_files_past_the_limit_are_rejected_within_it() {
        let header = make_sheet_row((0..1000).map(|column| format!("c{column}")));
        let full_rows = make_sheet_row(0..1000).repeat(100);
        assert_too_large("wide.xlsx", make_workbook(&(header + &full_rows + &make_sheet_row([1]).repeat(8000)), ""));
        assert_too_large(
            "strings.xlsx",
            make_workbook(&make_sheet_row([1, 2]), &"<si><t>a</t></si>".repeat(1_000_000)),
        );
        assert_too_large("words.parquet", make_parquet(300_000, |row| format!("w{row}")));
    }

    #[test]
    fn highly_compressed_files_are_read() {
        let scratch = Scratch::new();
        let padding = "0".repeat(10_000);
        let rows = format!("0.{padding},a\n1.{padding},b\n");
        scratch.write("zeros.csv.gz", make_gzip("x,class\n", &rows.repeat(100), 20));
        let sheet_rows = make_sheet_row([&padding, "a"]) + &make_sheet_row(["1", "b"]);
        scratch.write("zeros.xlsx", make_workbook(&(make_sheet_row(["x", "class"]) + &sheet_rows.repeat(4000)), ""));
        scratch.write("zeros.parquet", make_parquet(4000, |row| format!("{}.{padding}", row % 3)));
        for (name, row_count) in [("zeros.csv.gz", "4000"), ("zeros.xlsx", "8000"), ("zeros.parquet", "4000")] {
            run_within(&scratch, "check", &format!("datasets: [{name}]\n{MAJORITY}"), 64)
                .expect(0)
                .expect_stdout(&[row_count]);
        }
    }
}
