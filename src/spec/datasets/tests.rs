//! The entries of a spec's `datasets` list.

use crate::random::Stream;
use crate::test_support::loading::{assert_rejected, compress_gzip, read_entries};
use crate::test_support::scratch::Scratch;
use serde_json::json;

#[test]
fn settings_have_relative_paths_and_read_back_to_the_same_data() {
    let scratch = Scratch::new();
    scratch.write("in/my.data.csv.gz", compress_gzip(b"a\tb\ty\n1\t-9\t01\n2\t3\t02\n"));
    let absolute = json!(scratch.path("in/my.data.csv.gz"));
    let list = format!(
        "[iris, twonorm, {{builtin: soybean, drop: date, numeric: precip}}, {{generate: waveform, rows: 30}}, 'in\\my.data.csv.gz',
          {{name: 007, path: {absolute}, positive: 02, missing: -9, separator: \"\\t\", quote: none, encoding: latin1, resampling: loo}}]"
    );
    let first = read_entries(&scratch, &list).unwrap();
    let names: Vec<&str> = first.iter().map(|dataset| dataset.name.as_str()).collect();
    assert_eq!(names, ["iris", "twonorm", "soybean", "waveform", "my.data", "007"]);
    assert_eq!((&first[5].settings["path"], &first[1].settings["rows"]), (&json!("in/my.data.csv.gz"), &json!(1000)));
    let settings = json!(first.iter().map(|dataset| &dataset.settings).collect::<Vec<_>>());
    for (one, other) in first.iter().zip(read_entries(&scratch, &settings.to_string()).unwrap()) {
        assert_eq!(one.settings, other.settings);
        assert_eq!(
            one.load_data(3).unwrap().data.compute_fingerprint(),
            other.load_data(3).unwrap().data.compute_fingerprint()
        );
    }
}

#[test]
fn an_invalid_entry_is_rejected_with_its_line() {
    for (entry, phrase) in [
        ("iris", "two data sets are called `iris`"),
        ("irsi", "did you mean `iris`"),
        ("absent.csv", "relative to the spec"),
        ("{pth: a.csv}", "did you mean `path`"),
        ("{name: x}", "exactly one source"),
        ("{path: a.csv, builtin: wine}", "path and builtin"),
        ("{builtin: wine, rows: 5}", "unknown key `rows`"),
        ("{generate: twonorm, rows: 1e12}", "limit"),
        ("{path: a, test: b, resampling: loo}", "no effect"),
        ("{path: a, separator: ab}", "one punctuation character"),
        #[cfg(feature = "openml")]
        ("{openml: 987654321}", "not in the OpenML cache"),
        #[cfg(not(feature = "openml"))]
        ("{openml: 31}", "without the Cargo feature `openml`"),
    ] {
        let loaded =
            read_entries(&Scratch::new(), &format!("- iris\n- {entry}\n")).and_then(|read| read[1].load_data(0));
        assert_rejected(loaded, &["study.yaml, line 2", phrase]);
    }
}

#[test]
fn the_shape_estimate_of_a_file_sorted_by_class_is_accurate() {
    let mut rng = Stream::new(1).to_rng();
    let format_row = |row: usize| {
        let class = [0, 0, 0, 0, 0, 1, 1, 2, 3, 4][row / 6000];
        format!("{},{},level{},{class}\n", rng.next_normal(), rng.next_normal(), rng.next_below(12))
    };
    let scratch = Scratch::new();
    scratch.write("sorted.csv", format!("a,b,c,y\n{}", (0..60_000).map(format_row).collect::<String>()));
    let dataset = &read_entries(&scratch, "[sorted.csv]").unwrap()[0];
    let shape = dataset.estimate_shape().unwrap();
    assert_eq!(
        (shape.row_count, shape.column_count, shape.encoded_column_count, shape.class_count),
        (60_000, 3, 14, 5)
    );
    assert!((shape.largest_pair_fraction - 0.7).abs() < 0.01, "{shape:?}");
}
