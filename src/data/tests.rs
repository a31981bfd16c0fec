use super::csr_matrix::CsrMatrix;
use super::dataset::{Dataset, Features};
use super::feature_column::FeatureColumn;
use super::positive_class::choose_positive_class;
use super::schema::{ColumnRole, ColumnType};
use crate::test_support::loading::{assert_rejected, format_column, load_content};

fn create_columns(doses: &[f64], wards: &[&str]) -> Vec<FeatureColumn> {
    vec![FeatureColumn::from_numbers("dose", doses.iter().copied()), FeatureColumn::from_categories("ward", wards)]
}

fn create_dataset() -> Dataset {
    Dataset::new(create_columns(&[1.5, -f64::NAN, -0.0], &["east", "west", ""]), ["ill", "well", "well"]).unwrap()
}

#[test]
fn columns_in_memory_give_the_same_data_set_as_a_file() {
    let from_file = load_content("dose,ward,class\n1.5,east,ill\n,west,well\n0,,well\n", "").data;
    let from_columns = create_dataset();
    assert_eq!(from_columns.schema(), from_file.schema());
    assert_eq!(from_columns.compute_fingerprint(), from_file.compute_fingerprint());
}

#[test]
fn invalid_columns_and_labels_are_rejected() {
    let create_column = |values: &[f64]| FeatureColumn::from_numbers("x", values.iter().copied());
    let valid = || create_column(&[1.0, 2.0]);
    assert_rejected(Dataset::new(Vec::new(), ["a", "b"]), &["at least one feature column"]);
    assert_rejected(Dataset::new(vec![create_column(&[])], [""; 0]), &["number of rows is 0"]);
    assert_rejected(Dataset::new(vec![create_column(&[1.0])], ["a", "b"]), &["`x` has length 1, expected 2"]);
    assert_rejected(Dataset::new(vec![valid(), valid()], ["a", "b"]), &["two columns are named `x`"]);
    assert_rejected(Dataset::new(vec![create_column(&[1.0, f64::INFINITY])], [0, 1]), &["infinite value in row 1"]);
    assert_rejected(Dataset::new(vec![valid()], ["a", ""]), &["label of row 1 is empty"]);
    assert_rejected(Dataset::new(vec![valid()], ["a", "a"]), &["at least two classes"]);
    assert_rejected(create_dataset().with_groups([1, 2]), &["`groups` has length 2, expected 3"]);
    assert_rejected(create_dataset().with_positive_class("wel"), &["did you mean `well`"]);
}

#[test]
fn groups_and_the_positive_class_can_be_set() {
    assert_eq!(create_dataset().positive, Some(0));
    let data = create_dataset().with_groups([7, 3, 7]).unwrap().with_positive_class("well").unwrap();
    assert_eq!(data.groups, Some(vec![0, 1, 0]));
    assert_eq!(data.positive, Some(1));
}

#[test]
fn the_schema_has_the_type_and_role_of_each_column() {
    let format_row = |row: usize| format!("{row},g{},0.{row},c{},{}\n", row % 4, row % 3, row % 2);
    let content = format!("sample_no,site,dose,ward,y\n{}", (0..40).map(format_row).collect::<String>());
    let data = load_content(content, "group: site").data;
    let columns: Vec<_> = data.schema().iter().collect();
    let actual: Vec<_> = columns.iter().map(|column| (&*column.name, column.column_type, column.role)).collect();
    let expected = [
        ("dose", ColumnType::Numeric, ColumnRole::Feature),
        ("ward", ColumnType::Categorical, ColumnRole::Feature),
        ("y", ColumnType::Categorical, ColumnRole::Target),
        ("site", ColumnType::Categorical, ColumnRole::Group),
        ("sample_no", ColumnType::Numeric, ColumnRole::Id),
    ];
    assert_eq!(actual, expected);
}

#[test]
fn a_data_set_without_labels_shares_its_features_and_keeps_its_row_count() {
    let data = create_dataset();
    let unlabeled = data.without_labels();
    assert!(unlabeled.labels.is_empty());
    assert_eq!(unlabeled.row_count(), 3);
    assert!(std::ptr::eq(unlabeled.features(), data.features()));
    assert!(!std::ptr::eq(create_dataset().features(), data.features()));
    data.validate_schema(&unlabeled).unwrap();
}

#[test]
fn another_schema_is_rejected() {
    let training = create_dataset();
    let validate = |columns, labels: [&str; 2]| training.validate_schema(&Dataset::new(columns, labels).unwrap());
    let create_numeric = |name| FeatureColumn::from_numbers(name, [1.0, 2.0]);
    let classes = ["ill", "well"];
    validate(create_columns(&[1.0, 2.0], &["east", "west"]), classes).unwrap();
    assert_rejected(validate(vec![create_numeric("dose")], classes), &["feature columns is 1, expected 2"]);
    assert_rejected(
        validate(vec![create_numeric("dose"), create_numeric("age")], classes),
        &["column 2 is `age`, expected `ward`"],
    );
    assert_rejected(
        validate(vec![create_numeric("dose"), create_numeric("ward")], classes),
        &["`ward` is numeric, expected categorical"],
    );
    assert_rejected(validate(create_columns(&[1.0, 2.0], &["west", "east"]), classes), &["`ward`", "category codes"]);
    assert_rejected(validate(create_columns(&[1.0, 2.0], &["east", "west"]), ["well", "ill"]), &["the classes are"]);
}

#[test]
fn new_rows_get_the_category_codes_of_the_training_data() {
    let training = create_dataset();
    let new = training.encode_unlabeled(create_columns(&[1.0; 4], &["west", "north", "", "east"])).unwrap();
    training.validate_schema(&new).unwrap();
    assert_eq!(format_column(&new, 1), "[west]|?|?|[east]");
    assert_rejected(training.encode_unlabeled(create_columns(&[1.0], &["west"; 2])), &["length 2, expected 1"]);
    assert_rejected(training.encode_unlabeled(Vec::new()), &["training schema"]);
}

#[test]
fn removing_a_sparse_column_renumbers_the_later_ones() {
    let mut matrix = CsrMatrix::default();
    for entries in [&[(0, 1.0), (2, 3.0)][..], &[(1, 5.0)]] {
        for &(column, value) in entries {
            matrix.push_entry(column, value);
        }
        matrix.finish_row();
    }
    let mut data =
        Dataset::from_numeric_columns(vec![vec![0.0; 2]; 3], vec![0, 1]).with_features(Features::Sparse(matrix));
    data.remove_features(&[1]);
    assert_eq!(data.columns()[1].name, "x3");
    assert_eq!([0, 1].map(|column| format_column(&data, column)), ["1|0", "3|0"]);
}

#[test]
fn the_positive_class_is_a_conventional_one_or_else_the_rarer() {
    let choose =
        |first: &str, second: &str| choose_positive_class(&[first.into(), second.into()], &[3, 9], None).unwrap();
    assert_eq!([choose("0", "1"), choose("No", "YES"), choose("2", "1")], [Some(1), Some(1), Some(0)]);
}

#[test]
fn numeric_columns_get_numbered_classes() {
    let data = Dataset::from_numeric_columns(vec![vec![0.5, 1.5, f64::NAN]], vec![0, 1, 1]);
    assert_eq!(data.row_count(), 3);
    assert_eq!(data.classes, ["0", "1"]);
    assert_eq!(data.value(1, 0), 1.5);
}

#[test]
fn the_fingerprint_depends_on_the_data_and_not_on_the_file_format() {
    let file = "x,g,y\n1,5,a\n2,6,b\n";
    let fingerprint = |content: &str, keys: &str| load_content(content, keys).data.compute_fingerprint();
    assert_eq!(fingerprint(file, ""), fingerprint("u;v;w\r\n1,0;5;\"a\"\r\n2;6;b\r\n", ""));
    let variants = [
        fingerprint(file, ""),
        fingerprint(&file.replace('6', "7"), ""),
        fingerprint(&file.replace('b', "c"), ""),
        fingerprint(&file.replace("\n2", "\n9,9,\n2"), ""),
        fingerprint(file, "positive: b"),
        fingerprint(file, "categorical: g"),
        fingerprint(file, "drop: g"),
        fingerprint(file, "group: g"),
    ];
    assert_eq!(variants.iter().collect::<std::collections::HashSet<_>>().len(), variants.len());
}
