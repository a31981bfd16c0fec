//! Columns as people publish them: coded ids, capped counts, units and free text.

use super::inference::{make_csv_with_column, read_column};
use crate::test_support::loading::{
    assert_rejected, assert_warned, format_column, list_column_names, load_content, try_load_content,
};

/// Gives the cell of a column in a row.
type FormatCell = fn(usize) -> String;

/// A file of 40 rows with `header`, whose last column is the class.
fn make_csv(header: &str, format_cells: impl Fn(usize) -> String) -> String {
    let rows = (0..40).map(|row| format!("{},{}\n", format_cells(row), ["a", "b"][row % 2]));
    format!("{header}\n{}", rows.collect::<String>())
}

fn make_letters(row: usize, count: usize) -> String {
    (0..count).map(|index| char::from(b'A' + ((row * (index + 3) + row / 26) % 26) as u8)).collect()
}

fn make_review(row: usize) -> String {
    format!("the visit was {} and slow", make_letters(row, 5).to_lowercase())
}

#[test]
fn coded_ids_are_excluded() {
    let cases: [(&str, FormatCell); 5] = [
        ("customerID", |row| format!("{}-{}", 4000 + 37 * row, make_letters(row, 5))),
        ("account", |row| format!("{}{}", 4000 + 37 * row, make_letters(row, 2))),
        ("account", |row| format!("{}{}", 4000 + 37 * row, ["A", "B"][row / 20])),
        ("account", |row| format!("{}-X", 4000 + 37 * row)),
        ("sample_id", |row| format!("{}a", 37 * row)),
    ];
    for (name, format_id) in cases {
        let file = make_csv(&format!("{name},x,y"), |row| format!("{},{row}.5", format_id(row)));
        let data = load_content(file, "").data;
        assert_eq!((list_column_names(&data), data.schema().id_names().collect()), (vec!["x"], vec![name]));
    }
}

#[test]
fn capped_counts_are_categories() {
    for cap in ["12+", ">11", "≥ 12", "12 or more", "12-15", "<1"] {
        for count in [3, 12] {
            let file =
                make_csv("x,z,y", |row| if row == 7 { format!("{cap},0") } else { format!("{},{row}.5", row % count) });
            let loaded = load_content(file, "");
            assert_eq!(loaded.data.columns()[0].levels.as_ref().unwrap().len(), count + 1, "{cap}");
            assert_warned(&loaded.warnings, "column `x` as categories");
        }
    }
    assert_eq!(read_column("0|1|3+|NA|2", ""), "[0]|[1]|[3+]|?|[2]");
    assert_eq!(read_column("0|1|3+|2", "numeric: x"), "0|1|3|2");
}

#[test]
fn a_bound_among_measurements_needs_a_choice() {
    let column = "1.5|<0.5|2.25";
    assert_rejected(try_load_content(make_csv_with_column(column), ""), &["line 3", "bound", "`numeric: [x]`"]);
    assert_eq!(read_column(column, "numeric: x"), "1.5|0.5|2.25");
}

#[test]
fn a_unit_is_removed_only_if_every_cell_has_it() {
    let format_weights = |unit: &str| (50..70).map(|weight| format!("{weight}{unit}")).collect::<Vec<_>>().join("|");
    let weights = format_weights(" kg");
    assert_eq!(read_column(&format!("{weights}|NA"), "detect_roles: false"), format_weights("") + "|?");
    assert_warned(
        &load_content(make_csv_with_column(&weights), "detect_roles: false").warnings,
        "without the unit `kg`",
    );
    for other in ["120 lb", "70"] {
        assert_rejected(try_load_content(make_csv_with_column(&format!("{weights}|{other}")), ""), &["line 2", "unit"]);
    }
    assert_eq!(read_column(&format!("{weights}|70"), "numeric: [n, x]"), format_weights("") + "|70");
}

#[test]
fn group_ids_are_text() {
    let ids = ["3.1", "3.10", "007", "7", "1000", "1e3", "4.1", "4.10", "a", "a."];
    let expected: Vec<u32> = (0..40).map(|row| row / 4).collect();
    let file = make_csv("card,x,y", |row| format!("{},{row}.5", ids[row / 4]));
    assert_eq!(load_content(file, "group: card").data.groups.as_ref(), Some(&expected));
    let formats: [FormatCell; 2] =
        [|id| format!("{}.{}", id / 2, ["1", "10"][id % 2]), |id| format!("1234567890123456789{id}")];
    for format_id in formats {
        let file = make_csv("patient_id,x,y", |row| format!("{},{row}.5", format_id(row / 4)));
        for keys in ["", "drop: patient_id"] {
            assert_eq!(load_content(&file, keys).data.groups.as_ref(), Some(&expected), "{keys}");
        }
    }
}

#[test]
fn prose_is_distinguished_from_names() {
    let file = make_csv("review,passenger,x,y", |row| {
        format!("{},Smith Mr. {} Owen Harris,{row}.5", make_review(row), make_letters(row, 4))
    });
    let loaded = load_content(file, "");
    let schema = loaded.data.schema();
    assert_eq!((schema.text_names(), schema.id_names().collect()), (&["review".to_owned()][..], vec!["passenger"]));
    assert_warned(&loaded.warnings, "read prose in column `review` as text");
}

#[test]
fn a_data_set_without_a_usable_feature_is_rejected() {
    let with_constant = make_csv("review,site,y", |row| format!("{},1", make_review(row)));
    assert_rejected(try_load_content(&with_constant, "text: []"), &["no usable feature", "`site`", "`text`"]);
    for file in [make_csv("review,y", make_review), with_constant] {
        for keys in ["categorical: review", "detect_roles: false"] {
            assert_rejected(try_load_content(&file, keys), &["no usable feature", "`review`"]);
        }
    }
}

#[test]
fn arff_strings_are_categories_if_they_repeat() {
    let header = "@relation r\n@attribute sex string\n@attribute code string\n@attribute note string\n\
        @attribute x numeric\n@attribute y {a,b}\n@data";
    let format_cells =
        |row| format!("{},{},'{}',{row}.5", ["m", "f", "?"][row % 3], ["1.1", "1.10"][row / 20], make_review(row));
    let data = load_content(make_csv(header, format_cells), "").data;
    assert_eq!(list_column_names(&data), ["sex", "code", "x"]);
    assert!(format_column(&data, 0).starts_with("[m]|[f]|?|[m]"));
    assert_eq!(data.columns()[1].levels.as_deref().unwrap(), ["1.1", "1.10"]);
    assert_eq!(data.schema().text_names(), ["note"]);
}
