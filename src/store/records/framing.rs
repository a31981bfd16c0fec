//! The layout of a record in a `.fits` file.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 16 | the checksum of all that follows |
//! | 16 | the key |
//! | 1 | the [`RecordStatus`] |
//! | 8 | the length of the body, little-endian |
//! | any | the body: a value in postcard, as one LZ4 block after its uncompressed length |

use super::digest::Digest;
use crate::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const KEY_OFFSET: usize = 16;
const STATUS_OFFSET: usize = 32;
const LENGTH_OFFSET: usize = 33;
pub(crate) const HEADER_BYTES: usize = 41;

/// How complete a record is. Of two records with one key, the higher status wins, and the later record wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RecordStatus(u8);

impl RecordStatus {
    /// The status of snapshots and run records, which any later record replaces.
    pub(crate) const UNRANKED: Self = Self(0);
    pub(crate) const FAILED: Self = Self(0);
    pub(crate) const FINISHED: Self = Self(1);
    pub(crate) const WITH_TRAINING_SCORES: Self = Self(2);
    /// Hides the earlier records with the same key.
    pub(crate) const TOMBSTONE: Self = Self(u8::MAX);
}

/// The bytes before a record's body.
pub(crate) struct RecordHeader(pub [u8; HEADER_BYTES]);

impl RecordHeader {
    pub(crate) fn new(key: Digest, status: RecordStatus, body: &[u8]) -> Self {
        let mut header = Self([0; HEADER_BYTES]);
        header.0[KEY_OFFSET..STATUS_OFFSET].copy_from_slice(key.as_bytes());
        header.0[STATUS_OFFSET] = status.0;
        header.0[LENGTH_OFFSET..].copy_from_slice(&(body.len() as u64).to_le_bytes());
        let checksum = header.compute_checksum(body);
        header.0[..KEY_OFFSET].copy_from_slice(checksum.as_bytes());
        header
    }

    pub(crate) fn get_key(&self) -> Digest {
        Digest(std::array::from_fn(|index| self.0[KEY_OFFSET + index]))
    }

    pub(crate) fn get_status(&self) -> RecordStatus {
        RecordStatus(self.0[STATUS_OFFSET])
    }

    pub(crate) fn get_body_length(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.0[LENGTH_OFFSET + index]))
    }

    /// Whether the stored checksum matches this header and `body`.
    pub(crate) fn has_valid_checksum(&self, body: &[u8]) -> bool {
        self.compute_checksum(body).as_bytes() == &self.0[..KEY_OFFSET]
    }

    fn compute_checksum(&self, body: &[u8]) -> Digest {
        Digest::from_parts(&[&self.0[KEY_OFFSET..], body])
    }
}

pub(crate) fn encode_body(record: &impl Serialize) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size(&postcard::to_vec(record).expect("records have sequences of known length"))
}

pub(crate) fn decode_body<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let bytes = lz4_flex::block::decompress_size_prepended(body).ok();
    bytes
        .and_then(|bytes| postcard::from_bytes(&bytes).ok())
        .ok_or_else(|| Error::new("a stored fit cannot be decoded").with_help("run the spec again with --fresh"))
}
