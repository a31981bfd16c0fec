//! Compression formats, zip archives, and formats that are recognized but not read.

use crate::random::Stream;
use crate::spec::datasets::entry::derive_dataset_name;
use crate::test_support::archives::{build_zip, compress_bzip2, compress_xz, compress_zstd};
use crate::test_support::loading::{
    assert_rejected, assert_warned, compress_gzip, format_column, format_labels, load_content, try_load_content,
};

const TABLE: &[u8] = b"x,y\n1.5,a\n2.5,b\n3.5,a\n";
type Compressor = fn(&[u8]) -> Vec<u8>;
const COMPRESSORS: [Compressor; 4] = [compress_gzip, compress_bzip2, compress_xz, compress_zstd];

#[track_caller]
fn assert_reads_table(content: &[u8], keys: &str) -> Vec<String> {
    let loaded = load_content(content, keys);
    assert_eq!([format_column(&loaded.data, 0), format_labels(&loaded.data)], ["1.5|2.5|3.5", "a|b|a"]);
    loaded.warnings
}

#[test]
fn every_stream_of_a_compressed_file_is_read() {
    for compress in COMPRESSORS {
        assert_reads_table(&compress(TABLE), "");
        assert_reads_table(&[compress(b""), compress(&TABLE[..7]), compress(&TABLE[7..])].concat(), "");
    }
    let skippable_frame = b"\x50\x2a\x4d\x18\x01\0\0\0\0";
    assert_reads_table(&[&skippable_frame[..], &compress_zstd(TABLE)].concat(), "");
}

#[test]
fn a_truncated_container_is_rejected() {
    for content in COMPRESSORS.map(|compress| compress(TABLE)).into_iter().chain([build_zip(&[("t.csv", TABLE)])]) {
        for length in 8..content.len() {
            assert_rejected(try_load_content(&content[..length], ""), &["truncated or damaged"]);
        }
    }
}

#[test]
fn a_damaged_container_is_rejected_or_read_correctly() {
    let mut rng = Stream::new(3).to_rng();
    for content in COMPRESSORS.map(|compress| compress(TABLE)).into_iter().chain([build_zip(&[("t.csv", TABLE)])]) {
        for position in 8..content.len() {
            let mut damaged = content.clone();
            damaged[position] ^= 1 << rng.next_below(8);
            if try_load_content(&damaged, "").is_ok() {
                assert_reads_table(&damaged, "");
            }
        }
    }
}

#[test]
fn the_only_table_of_a_zip_archive_is_read() {
    let archive = build_zip(&[
        ("README.txt", b"Read me"),
        ("__MACOSX/study/._t.csv", b"\0\x05"),
        ("study/.DS_Store", b"\0"),
        ("study/t.names", b"x: continuous"),
        ("study/t.txt", TABLE),
    ]);
    assert!(assert_reads_table(&archive, "format: csv").is_empty());
    let archive = build_zip(&[("codebook.txt", b"x: a length"), ("t.CSV.gz", &compress_gzip(TABLE))]);
    assert_warned(&assert_reads_table(&archive, ""), "read `t.CSV.gz`");
}

#[test]
fn a_zip_archive_without_exactly_one_table_is_rejected() {
    let archive = build_zip(&[("train.csv", TABLE), ("README", b"Read me"), ("more/test.csv", TABLE)]);
    assert_rejected(try_load_content(archive, ""), &["several tables: `train.csv` and `more/test.csv`", "extract"]);
    assert_rejected(try_load_content(build_zip(&[("README.md", b"Read me")]), ""), &["no table"]);
    assert_rejected(try_load_content(build_zip(&[]), ""), &["no table"]);
}

#[test]
#[cfg(all(feature = "parquet", feature = "xlsx"))]
fn binary_formats_are_read_inside_containers() {
    for name in ["clinic.xlsx", "clinic.parquet", "trial.xls", "trial.ods"] {
        let content = super::formats::read_fixture(name);
        let expected = load_content(&content, "").data;
        for packed in [build_zip(&[(name, &content)]), compress_zstd(&content)] {
            let data = load_content(packed, "").data;
            assert_eq!((format_column(&data, 1), &data.labels), (format_column(&expected, 1), &expected.labels));
        }
    }
}

#[test]
fn containers_nest_three_deep() {
    let nested = build_zip(&[("inner.zip", &build_zip(&[("t.csv.xz", &compress_xz(TABLE))]))]);
    assert_reads_table(&nested, "");
    assert_rejected(try_load_content(compress_gzip(&nested), ""), &["nested archives", "limit of 3"]);
}

#[test]
fn a_default_name_omits_the_extensions_of_containers() {
    for path in ["in/t.csv.bz2", "t.xz", "t.arff.ZST", "t.csv.gz.zip", "in/t.parquet/"] {
        assert_eq!(derive_dataset_name(path.as_ref()), "t", "{path}");
    }
}

#[test]
fn an_unsupported_format_is_named_with_a_way_to_export_it() {
    let pad = |length: usize, signature: &[u8]| [&vec![0; length], signature].concat();
    for (head, phrases) in [
        (b"<stata_dta><header>".to_vec(), ["Stata", "export delimited"]),
        (b"\x72\x02\x01\0".to_vec(), ["Stata", "export delimited"]),
        (b"$FL2@(#) IBM SPSS".to_vec(), ["SPSS", "Export"]),
        (pad(12, b"\xc2\xea\x81\x60"), ["SAS", "read_sas"]),
        (b"HEADER RECORD*******LIBRARY".to_vec(), ["SAS", "read_sas"]),
        (compress_gzip(b"X\n\0\0\0\x03"), ["R data", "write.csv"]),
        (compress_xz(b"RDX3\nX\n"), ["R data", "write.csv"]),
        (b"ARROW1\0\0".to_vec(), ["Feather", "read_feather"]),
        (b"\x80\x05\x95".to_vec(), ["pickle", "read_pickle"]),
        (b"\x89HDF\r\n".to_vec(), ["HDF5", "read_hdf"]),
        (b"MATLAB 5.0 MAT-file".to_vec(), ["MATLAB", "writetable"]),
        (build_zip(&[("x.npy", b"\x93NUMPY")]), ["NumPy", "savetxt"]),
        (b"SQLite format 3\0".to_vec(), ["SQLite", "sqlite3"]),
        (compress_gzip(&pad(257, b"ustar\0")), ["tar archive", "tar -xf"]),
        (build_zip(&[("xl/workbook.bin", b"")]), ["xlsb", "xlsx"]),
    ] {
        assert_rejected(try_load_content(head, ""), &phrases);
    }
}

#[test]
fn spreadsheet_errors_in_text_are_missing_values() {
    let file = "x,kind,y\n#N/A,#REF!,a\n1,u,#VALUE!\n#DIV/0!,#1,b\n2,\"#NAME?\",a\n#WERT!,#TAG,b\n3,Err:502,a\n";
    let loaded = load_content(file, "");
    assert_eq!(
        [format_column(&loaded.data, 0), format_column(&loaded.data, 1), format_labels(&loaded.data)],
        ["?|?|2|?|3", "?|[#1]|?|[#TAG]|?", "a|b|a|b|a"]
    );
    assert_warned(&loaded.warnings, "read 7 spreadsheet error cells in columns `x`, `kind`, `y` as missing");
    assert_warned(&loaded.warnings, "dropped 1 row without a target");
    assert_eq!(load_content(file, "missing: []").data.classes.len(), 3);
    let declared = load_content("D#kind,cD#y\n#REF!,a\nu,b\n", "missing: [], header: true");
    assert_eq!(format_column(&declared.data, 0), "[#REF!]|[u]");
}
