//! The keys of a data set that control how its table is read.

use crate::error::Result;
use crate::io::inference::date_formats::is_valid_format;
use crate::io::number::DecimalMark;
use crate::io::options::{DuplicatePolicy, Format, LabelMatching, NameRef, ReadOptions};
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Count, Flag, Kind, List, Name};
use crate::settings::node::{Node, Value};
use encoding_rs::Encoding;
use serde_json::{Value as Json, json};

/// Reads the keys about columns and cells, which apply to a table from any source.
pub(super) fn read_column_keys(keys: &mut Keys) -> ReadOptions {
    let read_columns =
        |keys: &mut Keys, name, description| keys.value(name, List(NameRefKind), Vec::new(), description);
    let labels = Choice(&[
        ("checked", LabelMatching::Checked),
        ("merged", LabelMatching::Merged),
        ("exact", LabelMatching::Exact),
    ]);
    let target = keys.read_optional(
        "target",
        NameRefKind,
        "The column of classes, by name or number from 1; by default the last.",
    );
    let positive = read_positive_key(keys);
    let group = keys.read_optional(
        "group",
        NameRefKind,
        "A column whose equal values stay on one side of every split, or `none`; by default a detected subject id.",
    );
    let has_no_group = group.as_ref().is_some_and(|group| group.text == "none");
    ReadOptions {
        target,
        positive,
        group: group.filter(|_| !has_no_group),
        has_no_group,
        time: keys.read_optional(
            "time",
            NameRefKind,
            "A column of dates or numbers that orders the rows; splits then run forward in time.",
        ),
        weight: keys.read_optional("weight", NameRefKind, "A column of sample weights, for fits and metrics."),
        drop: read_columns(keys, "drop", "Columns to leave out."),
        categorical: read_columns(keys, "categorical", "Columns to read as categories."),
        numeric: read_columns(keys, "numeric", "Columns to read as numbers."),
        text: keys.read_optional(
            "text",
            List(NameRefKind),
            "Columns to read as raw text; by default those that are detected as prose.",
        ),
        missing: keys.read_optional(
            "missing",
            List(MissingMarkerKind),
            "Cells that mean missing, instead of the inferred markers among categories.",
        ),
        date_formats: keys
            .read_optional(
                "date_format",
                List(DateFormatKind),
                "The strftime format, such as '%m/%d/%Y', of dates whose order the column leaves open; or a list.",
            )
            .unwrap_or_default(),
        labels: keys.value(
            "labels",
            labels,
            LabelMatching::Checked,
            "Reject, merge or distinguish labels that differ only in case.",
        ),
        ..read_leak_keys(keys)
    }
}

/// Reads the keys that override the detection of ids and of duplicate rows. They do not name columns.
pub(super) fn read_leak_keys(keys: &mut Keys) -> ReadOptions {
    let policies = Choice(&[
        ("auto", DuplicatePolicy::Auto),
        ("group", DuplicatePolicy::Group),
        ("independent", DuplicatePolicy::Independent),
    ]);
    ReadOptions {
        duplicates: keys.value(
            "duplicates",
            policies,
            DuplicatePolicy::Auto,
            "Which rows with equal features stay in one fold: those that chance does not explain, all, or none.",
        ),
        keeps_roles: !keys.value(
            "detect_roles",
            Flag,
            true,
            "Detect row ids, subject ids, prose, and a column that is named like the target but is not the last.",
        ),
        ..ReadOptions::default()
    }
}

pub(super) fn read_positive_key(keys: &mut Keys) -> Option<NameRef> {
    keys.read_optional(
        "positive",
        NameRefKind,
        "The positive class of two; by default a conventional one, else the rarer.",
    )
}

/// Reads the keys about columns, and those that override what is inferred about a file.
pub(crate) fn read_file_keys(keys: &mut Keys) -> ReadOptions {
    let column_options = read_column_keys(keys);
    let formats = Choice(&[
        ("csv", Format::Csv),
        ("arff", Format::Arff),
        ("libsvm", Format::Libsvm),
        ("jsonl", Format::Json),
        ("xlsx", Format::Xlsx),
        ("xls", Format::Xlsx),
        ("ods", Format::Xlsx),
        ("parquet", Format::Parquet),
    ]);
    let separators =
        CharacterKind(&[("tab", Some(b'\t')), ("space", Some(b' ')), ("comma", Some(b',')), ("semicolon", Some(b';'))]);
    let decimals = Choice(&[
        ("point", DecimalMark::Point),
        ("comma", DecimalMark::Comma),
        (".", DecimalMark::Point),
        (",", DecimalMark::Comma),
    ]);
    ReadOptions {
        format: keys.read_optional("format", formats, "The file's format; by default inferred from its content."),
        encoding: keys.read_optional(
            "encoding",
            EncodingKind,
            "The text's encoding, such as windows-1252; by default inferred.",
        ),
        separator: keys
            .read_optional(
                "separator",
                separators,
                "The character between cells, `tab` or `space`; by default inferred.",
            )
            .flatten(),
        quote: keys.read_optional(
            "quote",
            CharacterKind(&[("none", None)]),
            "The character around quoted cells, or `none`; by default inferred.",
        ),
        decimal: keys.read_optional("decimal", decimals, "The decimal mark; by default inferred."),
        header: keys.read_optional("header", Flag, "Whether the first row names the columns; by default inferred."),
        skip: keys.read_optional("skip", Count::from(0), "The number of lines above the table; by default inferred."),
        skip_rows: keys.value("skip_rows", List(Count::from(1)), Vec::new(), "Lines to ignore, by number from 1."),
        transpose: keys.value("transpose", Flag, false, "Whether each column of the file is a sample."),
        sheet: keys.read_optional(
            "sheet",
            NameRefKind,
            "A workbook's sheet, by name or number; by default the first with the target.",
        ),
        zero_based: keys.read_optional(
            "zero_based",
            Flag,
            "Whether LIBSVM indices start at 0; by default, if an index 0 occurs.",
        ),
        ..column_options
    }
}

/// The [`Kind`] of a key that holds a [`NameRef`].
struct NameRefKind;

impl Kind for NameRefKind {
    type Value = NameRef;

    fn read(&self, node: &Node) -> Result<NameRef> {
        Ok(NameRef { text: Name.read(node)?, location: node.location() })
    }

    fn write(&self, value: &NameRef) -> Json {
        Name.write(&value.text)
    }

    fn json_schema(&self) -> Json {
        Name.json_schema()
    }
}

/// The text of a cell that means missing. YAML parses an unquoted `null` or `NULL` as no value, which is an error.
struct MissingMarkerKind;

impl Kind for MissingMarkerKind {
    type Value = String;

    fn read(&self, node: &Node) -> Result<String> {
        Name.read(node).map_err(|error| match node.value {
            Value::Null => error.with_help("put the word in quotes, as in 'NULL'"),
            _ => error.with_help("put the marker in quotes, as in '?'"),
        })
    }

    fn write(&self, value: &String) -> Json {
        Name.write(value)
    }

    fn json_schema(&self) -> Json {
        Name.json_schema()
    }
}

/// A strftime format for dates or times.
struct DateFormatKind;

impl Kind for DateFormatKind {
    type Value = String;

    fn read(&self, node: &Node) -> Result<String> {
        let format = node.to_text().filter(|format| is_valid_format(format));
        format.ok_or_else(|| node.create_mismatch_error("a strftime format such as '%m/%d/%Y' or '%d.%m.%y %H:%M'"))
    }

    fn write(&self, value: &String) -> Json {
        json!(value)
    }

    fn json_schema(&self) -> Json {
        json!({"type": "string"})
    }
}

/// One ASCII character, or one of these words.
struct CharacterKind(&'static [(&'static str, Option<u8>)]);

impl Kind for CharacterKind {
    type Value = Option<u8>;

    fn read(&self, node: &Node) -> Result<Option<u8>> {
        let text = node.to_text().unwrap_or_default().replace("\\t", "\t");
        match (self.0.iter().find(|(word, _)| *word == text), text.as_bytes()) {
            (Some(&(_, character)), _) => Ok(character),
            (None, &[byte]) if !byte.is_ascii_alphanumeric() && !b"\n\r.+-".contains(&byte) => Ok(Some(byte)),
            _ => {
                let words: Vec<&str> = self.0.iter().map(|(word, _)| *word).collect();
                Err(node
                    .create_mismatch_error(&format!("{}, or one punctuation character in quotes", words.join(", "))))
            }
        }
    }

    fn write(&self, value: &Option<u8>) -> Json {
        let word = self.0.iter().find(|(_, character)| character == value).map(|(word, _)| json!(word));
        word.unwrap_or_else(|| json!(value.map(char::from)))
    }

    fn json_schema(&self) -> Json {
        json!({"type": "string"})
    }
}

struct EncodingKind;

impl Kind for EncodingKind {
    type Value = &'static Encoding;

    fn read(&self, node: &Node) -> Result<Self::Value> {
        let label = Name.read(node)?.replace("latin-1", "latin1");
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| node.create_mismatch_error("an encoding such as utf-8, utf-16le, windows-1252 or shift_jis"))
    }

    fn write(&self, value: &Self::Value) -> Json {
        json!(value.name())
    }

    fn json_schema(&self) -> Json {
        json!({"type": "string"})
    }
}
