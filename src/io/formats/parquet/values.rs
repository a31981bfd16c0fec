//! Decodes the values of a Parquet column by their logical type.

use super::decimal::{DecimalScale, parse_integer};
use crate::error::{Error, Result};
use crate::io::formats::tokenizer::trim_cell;
use crate::io::number::DecimalMark;
use crate::io::raw::column::RawColumn;
use crate::io::raw::rows::RowSampler;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescriptor;
use std::fmt::Write;

const BATCH_ROWS: usize = 8192;
const MILLIS_PER_DAY: f64 = 86_400_000.0;

pub(super) fn make_corrupt_file_error(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::new(format!("this is not a readable Parquet file: {cause}"))
        .with_source(cause)
        .with_help("it may be truncated or damaged; copy or export it again")
}

/// The logical type of a column's integers or bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueEncoding {
    Plain,
    Unsigned,
    Decimal(DecimalScale),
    Float16,
    Uuid,
    /// Bytes of a fixed length with no logical type.
    Binary,
    /// A date or a timestamp, with its units per day.
    Days(f64),
}

pub(super) fn classify_encoding(column: &ColumnDescriptor) -> ValueEncoding {
    let get_units_per_day = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => MILLIS_PER_DAY,
        TimeUnit::MICROS => MILLIS_PER_DAY * 1e3,
        TimeUnit::NANOS => MILLIS_PER_DAY * 1e6,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => ValueEncoding::Days(get_units_per_day(&time.unit)),
        (_, ConvertedType::TIMESTAMP_MILLIS) => ValueEncoding::Days(get_units_per_day(&TimeUnit::MILLIS)),
        (_, ConvertedType::TIMESTAMP_MICROS) => ValueEncoding::Days(get_units_per_day(&TimeUnit::MICROS)),
        (_, ConvertedType::DATE) => ValueEncoding::Days(1.0),
        (_, ConvertedType::DECIMAL) => ValueEncoding::Decimal(DecimalScale::new(column.type_scale())),
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => ValueEncoding::Unsigned,
        _ if column.physical_type() == Physical::INT96 => ValueEncoding::Days(MILLIS_PER_DAY),
        (Some(LogicalType::Float16), _) => ValueEncoding::Float16,
        (Some(LogicalType::Uuid), _) => ValueEncoding::Uuid,
        _ if column.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY => ValueEncoding::Binary,
        _ => ValueEncoding::Plain,
    }
}

/// Formats `bytes` in hexadecimal: as a UUID, or else with the prefix `0x`.
fn format_bytes(bytes: &[u8], is_uuid: bool) -> String {
    let mut text = String::from(if is_uuid { "" } else { "0x" });
    for (index, byte) in bytes.iter().enumerate() {
        let separator = if is_uuid && [4, 6, 8, 10].contains(&index) { "-" } else { "" };
        _ = write!(text, "{separator}{byte:02x}");
    }
    text
}

/// One column of one row group.
pub(super) struct ColumnChunk<'a> {
    pub column: &'a ColumnDescriptor,
    pub rows: std::ops::Range<usize>,
    pub sampler: RowSampler,
    pub decimal: DecimalMark,
    /// Adds the memory of new distinct tokens to the budget, and fails if that exceeds the limit.
    pub add_token_bytes: &'a dyn Fn(u64) -> Result<()>,
}

impl ColumnChunk<'_> {
    pub(super) fn read_into(&self, reader: ColumnReader, output: &mut RawColumn) -> Result<()> {
        let encoding = classify_encoding(self.column);
        let push_integer = |output: &mut RawColumn, integer: i128| match encoding {
            ValueEncoding::Days(divisor) => output.push_number(integer as f64 / divisor),
            ValueEncoding::Decimal(scale) if scale.exponent != 0 => output.push_number(scale.convert_integer(integer)),
            _ if output.keeps_text => output.push_token(&integer.to_string(), false),
            _ => output.push_number(integer as f64),
        };
        let push_bytes = |output: &mut RawColumn, bytes: &[u8]| match (encoding, bytes) {
            (ValueEncoding::Decimal(scale), _) => match parse_integer(bytes) {
                Some(integer) => push_integer(output, integer),
                None => output.push_number(scale.convert_bytes(bytes)),
            },
            (ValueEncoding::Float16, &[low, high]) => {
                output.push_number(half::f16::from_le_bytes([low, high]).to_f64())
            }
            (ValueEncoding::Plain, _) if let Ok(text) = str::from_utf8(bytes) => {
                output.push_text(trim_cell(text), true, self.decimal);
            }
            _ => output.push_token(&format_bytes(bytes, encoding == ValueEncoding::Uuid), true),
        };
        let is_unsigned = encoding == ValueEncoding::Unsigned;
        match reader {
            ColumnReader::BoolColumnReader(reader) => self.read_values(reader, output, |output, &flag| {
                output.push_token(if flag { "true" } else { "false" }, true)
            }),
            ColumnReader::Int32ColumnReader(reader) => self.read_values(reader, output, |output, &value| {
                push_integer(output, if is_unsigned { (value as u32).into() } else { value.into() })
            }),
            ColumnReader::Int64ColumnReader(reader) => self.read_values(reader, output, |output, &value| {
                push_integer(output, if is_unsigned { (value as u64).into() } else { value.into() })
            }),
            ColumnReader::Int96ColumnReader(reader) => {
                self.read_values(reader, output, |output, time| push_integer(output, time.to_millis().into()))
            }
            ColumnReader::FloatColumnReader(reader) => {
                self.read_values(reader, output, |output, &number| output.push_number(number.into()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                self.read_values(reader, output, |output, &number| output.push_number(number))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.read_values(reader, output, |output, value| push_bytes(output, value.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.read_values(reader, output, |output, value| push_bytes(output, value.data()))
            }
        }
    }

    fn read_values<T: DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        output: &mut RawColumn,
        push: impl Fn(&mut RawColumn, &T::T),
    ) -> Result<()> {
        let mut levels = Vec::new();
        let mut values = Vec::new();
        let mut row = self.rows.start;
        while row < self.rows.end {
            levels.clear();
            values.clear();
            let requested_count = BATCH_ROWS.min(self.rows.end - row);
            let (read_count, ..) = reader
                .read_records(requested_count, Some(&mut levels), None, &mut values)
                .map_err(make_corrupt_file_error)?;
            if read_count == 0 {
                return Err(make_corrupt_file_error(format!("column `{}` ends early", self.column.name())));
            }
            let previous_token_bytes = output.token_bytes();
            let mut values = values.iter();
            for index in 0..read_count {
                let is_present = levels.get(index).is_none_or(|&level| level == self.column.max_def_level());
                match is_present.then(|| values.next()).flatten() {
                    _ if !self.sampler.keeps_row(row + index) => {}
                    Some(value) => push(output, value),
                    None => output.push_number(f64::NAN),
                }
            }
            (self.add_token_bytes)(output.token_bytes() - previous_token_bytes)?;
            row += read_count;
        }
        Ok(())
    }
}
