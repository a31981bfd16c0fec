//! The table model in each of its formats.

use crate::io::csv_escape::unescape_formula;
use crate::report::table::cell::{Cell, Mark};
use crate::report::table::latex::FloatMetadata;
use crate::report::table::markdown::escape_markdown;
use crate::report::table::model::Table;
use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

const METADATA: FloatMetadata = FloatMetadata { label: "tab:t", protocol: None };

fn render_plain_text(table: &Table, width: usize) -> String {
    anstream::adapter::strip_str(&table.to_terminal(width)).to_string()
}

fn make_table_with_name(name: &str) -> Table {
    let mut table = Table::new("t", ["name"]);
    table.add_row([name.into()]);
    table
}

fn make_score_table(datasets: &[String], learners: &[String]) -> Table {
    let header = ["data set"].into_iter().chain(learners.iter().map(String::as_str));
    let mut table = Table::new("F1", header).with_column_kind("learner");
    for (row, name) in datasets.iter().enumerate() {
        let score = |column: usize| Cell::from_estimate((100 + row * 20 + column) as f64 / 1000.0, Some(0.01));
        let scores = (0..learners.len()).map(|column| score(column).with_mark(Mark::Tied).with_mark(Mark::Better));
        table.add_row([name.into()].into_iter().chain(scores));
    }
    table
}

#[test]
fn every_format_shows_marks_without_color_and_has_a_legend() {
    let mut table = Table::new("F1", ["set", "a", "b", "c"]);
    let best = Cell::from_estimate(0.9, Some(0.05)).with_mark(Mark::Better).with_mark(Mark::Best);
    table.add_row([
        "iris".into(),
        best,
        Cell::from_number(0.8, 3).with_mark(Mark::Tied),
        Cell::from_number(None, 3).with_mark(Mark::Failed),
    ]);
    let rows = [
        (render_plain_text(&table, 80), "iris  0.900 ± 0.050 *▲  0.800 ~  failed !"),
        (table.to_markdown(), "| iris | **0.900** ± 0.050 ▲ | *0.800* | failed ! |"),
        (table.to_latex(METADATA), r"\underline{0.800} & failed\rlap{$^{!}$} \\"),
        (table.to_html(), "<td><b>0.900</b> <small>± 0.050</small>"),
    ];
    for (text, row) in rows {
        assert!(text.contains(row) && text.contains("fits failed") && !text.contains("converge"), "{text}");
    }
}

#[test]
fn csv_holds_exact_numbers_and_none_from_failed_fits() {
    let mut table = Table::new("", ["set", "a", "b", "c"]);
    let cells = [
        Cell::from_seconds(0.1 + 0.2),
        Cell::from_number(0.5, 3).with_mark(Mark::Failed),
        Cell::from_number(f64::NAN, 3),
    ];
    table.add_row([Cell::from_text("iris").with_remark("pooled")].into_iter().chain(cells));
    assert_eq!(table.to_csv(), "set,a,b,c\niris,0.30000000000000004,,\n");
}

#[test]
fn names_are_escaped_in_every_format() {
    let cases = [
        ("<script>", "&lt;script&gt;", "&lt;script>", r"\textless{}script\textgreater{}", "<script>"),
        ("a_b & 50%", "a_b &amp; 50%", "a_b & 50%", r"a\_b \& 50\%", "a_b & 50%"),
        ("x|y", "x|y", r"x\|y", r"x\textbar{}y", "x|y"),
        ("[a](b)", "[a](b)", r"[a]\(b)", "{[}a](b)", "[a](b)"),
        ("_a_ *b*", "_a_ *b*", r"\_a\_ \*b\*", r"\_a\_ *b*", "_a_ *b*"),
        (r"\a--$", r"\a--$", r"\\a--\$", r"\textbackslash{}a-\kern0pt-\$", r"\a--$"),
        ("بیمار", "<bdi>بیمار</bdi>", "بیمار", r"\mbox{بیمار}", "بیمار"),
        ("=1+1", "=1+1", "=1+1", "=1+1", "'=1+1"),
        ("-1", "-1", "-1", "-1", "-1"),
        ("+1", "+1", "+1", "+1", "+1"),
    ];
    for (name, html, markdown, latex, csv) in cases {
        let table = make_table_with_name(name);
        assert!(table.to_html().contains(&format!(">{html}</td>")), "{}", table.to_html());
        assert!(table.to_markdown().contains(&format!("| {markdown} |")), "{}", table.to_markdown());
        assert!(table.to_latex(METADATA).contains(&format!("\n{latex} \\\\")), "{}", table.to_latex(METADATA));
        assert_eq!((table.to_csv(), unescape_formula(csv)), (format!("name\n{csv}\n"), name));
    }
}

#[test]
fn markdown_has_no_mention_reference_link_or_emoji() {
    let names = ["@team", "a#12", "GH-12", "https://a.b", "www.a.b", ":x:", "a @ b: 0.5"];
    let expected = ["@^team", r"a\#^12", "GH-^12", "https:^//a.b", "www^.a.b", ":^x:", "a @ b: 0.5"];
    assert_eq!(names.map(|name| escape_markdown(name).replace("&#8203;", "^")), expected);
}

#[test]
fn markdown_block_prefixes_are_escaped() {
    assert_eq!(
        ["- a", "1. a", "> a", "# a", "0.5 a"].map(escape_markdown),
        [r"\- a", r"1\. a", r"\> a", r"\# a", "0.5 a"]
    );
}

#[test]
fn control_characters_are_escaped() {
    let table = make_table_with_name("a\x1b[2J\n\u{202e}b");
    for text in [table.to_terminal(80), table.to_html()] {
        assert!(text.contains(r"a\u{1b}[2J\n\u{202e}b"), "{text}");
    }
}

#[test]
fn wide_characters_keep_columns_aligned() {
    let text = render_plain_text(&make_score_table(&["数据集".into(), "iris".into()], &["a".into()]), 80);
    let starts: Vec<usize> = text.lines().filter_map(|line| Some(line.split_once('±')?.0.width())).collect();
    assert_eq!(starts, [16, 16]);
}

#[test]
fn a_wide_table_is_transposed_or_split_without_wrapping_names() {
    let learners: Vec<String> = (0..12).map(|c| format!("bagged-svm[base.c={c},base.gamma=0.001]")).collect();
    let datasets: Vec<String> = (0..30).map(|set| format!("set-{set}")).collect();
    let turned = render_plain_text(&make_score_table(&datasets[..2], &learners), 80);
    assert!(
        turned.contains("bagged-svm[base.c=11,base.gamma=0.001]  0.111 ± 0.010 ~▲  0.131 ± 0.010 ~▲\n"),
        "{turned}"
    );
    assert!(make_score_table(&datasets[..2], &learners).to_markdown().contains("| learner | set-0 | set-1 |"));
    let split = render_plain_text(&make_score_table(&datasets, &learners), 80);
    assert!(
        learners.iter().all(|name| split.contains(name)) && split.lines().all(|line| line.width() <= 80),
        "{split}"
    );
}

#[test]
fn times_and_p_values_are_rounded_for_display() {
    let times = [0.0000042, 0.0009996, 0.01234, 1234.5].map(|seconds| Cell::from_seconds(seconds).format_value());
    assert_eq!(times, ["4.20 µs", "1.00 ms", "12.3 ms", "1234 s"]);
    let short_times = [0.0, 4.2e-8, 0.9996e-6].map(|seconds| Cell::from_seconds(seconds).format_value());
    assert_eq!(short_times, ["< 1 µs", "42.0 ns", "1.00 µs"]);
    assert_eq!([4e-7, 0.002].map(|ratio| Cell::from_ratio(ratio).format_value()), ["< 0.001×", "0.00200×"]);
    assert_eq!([0.0004, 0.0496].map(|p| Cell::from_p_value(p).format_value()), ["< 0.001", "0.050"]);
}

#[test]
fn numbers_that_round_to_zero_have_no_sign() {
    let cells = [
        Cell::from_estimate(-0.0004, None),
        Cell::from_difference(-0.0004, 3),
        Cell::from_difference(0.0004, 3),
        Cell::from_interval(Some((-0.0004, -0.0)), 3),
    ];
    assert_eq!(cells.map(|cell| cell.format_value()), ["0.000", "0.000", "0.000", "[0.000, 0.000]"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_table_fits_the_terminal_and_shows_each_number_once(
        datasets in prop::collection::vec("[a-z 数据\\[,=\x1b-]{0,90}", 1..5),
        learners in prop::collection::vec("[a-z 数据\\[,=\n-]{0,90}", 1..13),
        width in 50..120_usize,
    ) {
        let text = render_plain_text(&make_score_table(&datasets, &learners), width);
        prop_assert!(text.lines().all(|line| line.width() <= width), "{text}");
        prop_assert_eq!(text.matches(" ± 0.010 ~▲").count(), datasets.len() * learners.len());
    }
}

#[test]
fn marks_in_a_column_do_not_break_its_heading_in_latex() {
    let mut table = Table::new("Classes", ["class", "precision"]);
    table.add_row(["setosa".into(), Cell::from_number(1.0, 3).with_mark(Mark::Failed)]);
    assert!(table.to_latex(METADATA).contains("class & precision"), "{}", table.to_latex(METADATA));
}

#[test]
fn markdown_rounds_and_csv_does_not() {
    let mut table = Table::new("F1", ["data set", "tree"]);
    table.add_row(["iris".into(), Cell::from_estimate(0.9533, Some(0.02)).with_mark(Mark::Best)]);
    assert!(table.to_markdown().contains("| iris | **0.953** ± 0.020 |"));
    assert_eq!(table.to_csv(), "data set,tree\niris,0.9533\n");
}
