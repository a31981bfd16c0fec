//! One Parquet file: its columns, with the types that it declares, and the partition values in its path.

use super::arrow_schema::list_dictionary_flags;
use super::values::{ValueEncoding, classify_encoding, make_corrupt_file_error};
use crate::error::{Error, Result};
use crate::io::formats::tokenizer::trim_cell;
use crate::io::raw::header::{ColumnHeader, DeclaredType};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use percent_encoding::percent_decode_str;
use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

/// The value in a directory name that Hive and Spark write for null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn open_reader(path: &Path) -> Result<SerializedFileReader<File>> {
    let file = File::open(path).map_err(|cause| Error::from_io("read", path, cause))?;
    SerializedFileReader::new(file).map_err(make_corrupt_file_error)
}

/// Where the values of a column are.
pub(super) enum ColumnSource {
    /// The index of a leaf column of the file.
    Leaf(usize),
    /// The value of every row, from a directory called `key=value`.
    Partition(String),
}

pub(super) struct PartColumn {
    pub header: ColumnHeader,
    pub source: ColumnSource,
    /// Whether the column holds dates, or `None` if it has no type because every value is null.
    pub holds_dates: Option<bool>,
}

pub(super) struct Part {
    pub reader: SerializedFileReader<File>,
    /// The partition columns, and then the file's top-level fields.
    pub columns: Vec<PartColumn>,
    pub row_count: u64,
}

impl Part {
    /// Opens the file at `path`. Its directories below `root` may be partitions.
    pub(super) fn open(path: &Path, root: &Path) -> Result<Self> {
        let reader = open_reader(path)?;
        let fields = list_fields(reader.metadata().file_metadata());
        let directories = path.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        let mut columns: Vec<PartColumn> = directories.filter_map(|name| parse_partition(name.to_str()?)).collect();
        columns.retain(|partition| fields.iter().all(|field| field.header.name != partition.header.name));
        columns.extend(fields);
        let groups = reader.metadata().row_groups();
        let row_count = groups.iter().map(|group| group.num_rows() as u64).fold(0, u64::saturating_add);
        Ok(Self { reader, columns, row_count })
    }
}

fn parse_partition(directory_name: &str) -> Option<PartColumn> {
    let (key, value) = directory_name.split_once('=')?;
    let decode = |text| trim_cell(&percent_decode_str(text).decode_utf8_lossy()).to_owned();
    Some(PartColumn {
        header: ColumnHeader { name: decode(key), declared: DeclaredType::Unknown },
        source: ColumnSource::Partition(if value == NULL_PARTITION { String::new() } else { decode(value) }),
        holds_dates: None,
    })
}

fn list_fields(metadata: &FileMetaData) -> Vec<PartColumn> {
    let get_value = |key: &str| metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref();
    let pandas: serde_json::Value = get_value("pandas").and_then(|json| json.parse().ok()).unwrap_or_default();
    let iter_pandas_list = |key: &str| pandas[key].as_array().into_iter().flatten();
    let index_names: HashSet<&str> = iter_pandas_list("index_columns").filter_map(|name| name.as_str()).collect();
    // fastparquet writes no Arrow schema.
    let categorical_names: HashSet<&str> = iter_pandas_list("columns")
        .filter(|column| column["pandas_type"] == "categorical")
        .filter_map(|column| column["name"].as_str())
        .collect();
    let schema = metadata.schema_descr();
    let field_count = schema.root_schema().get_fields().len();
    let dictionary_flags = get_value("ARROW:schema").and_then(|encoded| list_dictionary_flags(encoded, field_count));

    let is_first_leaf =
        |&leaf: &usize| leaf == 0 || schema.get_column_root_idx(leaf) != schema.get_column_root_idx(leaf - 1);
    let build_column = |leaf: usize| {
        let root = schema.get_column_root(leaf);
        let column = schema.column(leaf);
        let encoding = classify_encoding(&column);
        let holds_dates = matches!(encoding, ValueEncoding::Days(_));
        let is_categorical = categorical_names.contains(root.name())
            || dictionary_flags.as_ref().is_some_and(|flags| flags[schema.get_column_root_idx(leaf)])
            || column.converted_type() == ConvertedType::ENUM
            || encoding == ValueEncoding::Uuid;
        let declared = if root.is_group() || column.max_rep_level() > 0 {
            DeclaredType::Unreadable("lists or nested values")
        } else if index_names.contains(root.name()) {
            DeclaredType::ROW_NAMES
        } else if encoding == ValueEncoding::Binary {
            DeclaredType::Excluded("binary values")
        } else if is_categorical && !holds_dates {
            DeclaredType::Categorical
        } else {
            DeclaredType::Unknown
        };
        PartColumn {
            header: ColumnHeader { name: trim_cell(root.name()).to_owned(), declared },
            source: ColumnSource::Leaf(leaf),
            holds_dates: (column.logical_type_ref() != Some(&LogicalType::Unknown)).then_some(holds_dates),
        }
    };
    (0..schema.num_columns()).filter(is_first_leaf).map(build_column).collect()
}
