//! The Arrow schema that pyarrow, Polars and R embed in a Parquet file. Only it marks a column as categorical.
//!
//! It is a FlatBuffers message, of which three fields are needed. The Arrow crates would double the build time.

use base64::prelude::{BASE64_STANDARD, Engine};

// Field indices in Arrow's Message.fbs and Schema.fbs.
const MESSAGE_HEADER: usize = 2;
const SCHEMA_FIELDS: usize = 1;
const FIELD_DICTIONARY: usize = 4;

struct FlatBuffer<'a>(&'a [u8]);

impl FlatBuffer<'_> {
    fn read_bytes<const N: usize>(&self, position: usize) -> Option<[u8; N]> {
        self.0.get(position..)?.first_chunk().copied()
    }

    /// The position that the offset at `position` refers to.
    fn follow_offset(&self, position: usize) -> Option<usize> {
        position.checked_add(u32::from_le_bytes(self.read_bytes(position)?) as usize)
    }

    /// The position of the table or vector in the field `index` of `table`, if the field is present.
    fn follow_field(&self, table: usize, index: usize) -> Option<usize> {
        let vtable = table.checked_sub_signed(i32::from_le_bytes(self.read_bytes(table)?) as isize)?;
        let read_entry = |offset: usize| Some(usize::from(u16::from_le_bytes(self.read_bytes(vtable + offset)?)));
        let entry = 4 + 2 * index;
        let offset = if entry < read_entry(0)? { read_entry(entry)? } else { 0 };
        self.follow_offset(table + Some(offset).filter(|&offset| offset > 0)?)
    }
}

/// Whether each of the `field_count` top-level fields has a dictionary type. `None` if `encoded` is another schema.
pub(super) fn list_dictionary_flags(encoded: &str, field_count: usize) -> Option<Vec<bool>> {
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    // The message follows an optional continuation marker and its length.
    let buffer = FlatBuffer(bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?);
    let schema = buffer.follow_field(buffer.follow_offset(0)?, MESSAGE_HEADER)?;
    let fields = buffer.follow_field(schema, SCHEMA_FIELDS)?;
    if u32::from_le_bytes(buffer.read_bytes(fields)?) as usize != field_count {
        return None;
    }
    let has_dictionary = |index: usize| {
        Some(buffer.follow_field(buffer.follow_offset(fields + 4 + 4 * index)?, FIELD_DICTIONARY).is_some())
    };
    (0..field_count).map(has_dictionary).collect()
}
