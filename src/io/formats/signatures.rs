//! Recognizes binary formats by their first bytes.

use super::frame::file::SIGNATURE as FRAME_SIGNATURE;
use crate::error::{Error, Result};

/// A supported format that needs random access.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BinaryFormat {
    Parquet,
    /// A zip archive, which xlsx and ods are too.
    Zip,
    Xls,
    /// A frame file of the Python package.
    Frame,
}

pub(crate) fn detect_binary_format(head: &[u8]) -> Option<BinaryFormat> {
    match head {
        // A CSV header may begin with `PAR1` too, but then no control character follows.
        [b'P', b'A', b'R', b'1', rest @ ..] if rest.iter().any(|&byte| byte < b'\t' || byte == 0x15) => {
            Some(BinaryFormat::Parquet)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(BinaryFormat::Zip),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some(BinaryFormat::Xls),
        _ if head.starts_with(FRAME_SIGNATURE) => Some(BinaryFormat::Frame),
        _ => None,
    }
}

/// Fails if `head` starts a format that is known but not supported. The error says how to export the data.
pub(crate) fn reject_unsupported_format(head: &[u8]) -> Result<()> {
    let has_at = |offset: usize, signature: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(signature));
    let has_any = |signatures: &[&[u8]]| signatures.iter().any(|signature| head.starts_with(signature));
    let format_pandas_help =
        |function: &str| format!("convert it with pandas: `pandas.{function}(FILE).to_csv(\"data.csv\", index=False)`");
    // Before Stata 13, a file starts with its release, its byte order, 1 and 0.
    let is_old_stata = matches!(head, [104..=115, 1 | 2, 1, 0, ..]);
    let (description, help) = if has_any(&[b"<stata_dta>"]) || is_old_stata {
        ("a Stata data set", "export it as CSV, in Stata with `export delimited data.csv`".to_owned())
    } else if has_any(&[b"$FL2", b"$FL3"]) || has_at(40, b"ASCII SPSS PORT FILE") {
        ("an SPSS data set", "export it as CSV, in SPSS with File > Export > CSV Data".to_owned())
    } else if has_at(12, b"\xc2\xea\x81\x60") || has_any(&[b"HEADER RECORD*******"]) {
        ("a SAS data set", format_pandas_help("read_sas"))
    } else if has_any(&[b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0"]) {
        ("an R data file", "export the data frame, in R with `write.csv(data, \"data.csv\")`".to_owned())
    } else if has_any(&[b"ARROW1\0", b"FEA1\0"]) {
        ("a Feather (Arrow IPC) file", format_pandas_help("read_feather"))
    } else if matches!(head, [0x80, 2..=5, ..]) {
        ("a Python pickle", format_pandas_help("read_pickle"))
    } else if has_any(&[b"\x89HDF"]) {
        ("an HDF5 file", format_pandas_help("read_hdf"))
    } else if has_any(&[b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"]) {
        ("a MATLAB file", "export the table as CSV, in MATLAB with `writetable` or `writematrix`".to_owned())
    } else if has_any(&[b"\x93NUMPY"]) {
        ("a NumPy array", "export it with `numpy.savetxt(\"data.csv\", array, delimiter=\",\")`".to_owned())
    } else if has_any(&[b"SQLite format 3\0"]) {
        ("an SQLite database", "export a table with `sqlite3 -header -csv FILE 'select * from TABLE'`".to_owned())
    } else if has_any(&[b"Obj\x01"]) {
        ("an Avro file", "export it as Parquet or CSV".to_owned())
    } else if has_at(257, b"ustar\0") || has_at(257, b"ustar  \0") {
        ("a tar archive", "extract the table with `tar -xf FILE`".to_owned())
    } else if has_any(&[b"7z\xbc\xaf", b"Rar!\x1a"]) {
        ("a 7z or RAR archive", "extract the table".to_owned())
    } else if has_any(&[b"\x1f\x9d", b"\x04\x22\x4d\x18"]) {
        ("compressed with `compress` or LZ4", "decompress it".to_owned())
    } else if has_any(&[b"version https://git-lfs"]) {
        ("a Git LFS pointer, not the data", "fetch the data with `git lfs pull`".to_owned())
    } else {
        return Ok(());
    };
    Err(Error::new(format!("this file is {description}")).with_help(help))
}
