//! Containers through the binary: bounded decompression under a 1 GB address space, and a directory as a data set.

#[path = "../../../src/test_support/archives.rs"]
mod archives;

use super::limits::{assert_exceeds_limit, check_with_memory_cap};
use archives::{build_zip, compress_bzip2, compress_xz, compress_zstd};

const TABLE: &[u8] = b"x,y\n1.5,a\n2.5,b\n";

#[cfg(any(feature = "parquet", feature = "xlsx"))]
fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/reference/tables/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn gigabytes_of_zeros_are_rejected_in_every_container() {
    let zeros = vec![0; 1 << 20];
    for compress in [compress_bzip2, compress_xz, compress_zstd] {
        let content = compress(&zeros).repeat(4000);
        assert_exceeds_limit("zeros", &content, "bytes in a line");
        assert_exceeds_limit("zeros.zip", build_zip(&[("zeros", &content)]), "bytes in a line");
    }
}

#[test]
fn decompression_and_extraction_stop_at_the_memory_limit() {
    let check = |content: Vec<u8>| check_with_memory_cap("data", content, "limits: {memory: 16MiB}").expect(2);
    let zeros = compress_zstd(&[0; 1 << 20]).repeat(4000);
    check([compress_zstd(b"PAR1\0"), zeros.clone()].concat()).expect_stderr(&["extracted file", "limits.memory"]);
    // The outer layer yields a skippable frame of 4 GB, from which the inner layer yields nothing.
    check([compress_zstd(b"\x50\x2a\x4d\x18\0\0\0\xf0"), zeros].concat()).expect_stderr(&["64 times"]);
    let rows = compress_zstd("1,2,a\n3,4,b\n".repeat(100_000).as_bytes()).repeat(4000);
    check(build_zip(&[("rows.csv.zst", &rows)])).expect_stderr(&["loading the data set", "limits.memory"]);
}

#[test]
fn a_huge_declared_window_is_rejected() {
    let mut zstd = compress_zstd(TABLE);
    // The window descriptor: 2^(10 + 21) bytes.
    zstd[5] = 21 << 3;
    assert_exceeds_limit("data.zst", zstd, "compression window");

    let mut xz = compress_xz(TABLE);
    // The block header has the dictionary size, here 3 GiB, and ends with its checksum.
    xz[16] = 39;
    let mut checksum = flate2::Crc::new();
    checksum.update(&xz[12..20]);
    xz[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    assert_exceeds_limit("data.xz", xz, "compression window");
}

#[test]
fn deeply_nested_archives_are_rejected() {
    let nested = (0..20).fold(TABLE.to_vec(), |inner, _| build_zip(&[("inner", &inner)]));
    assert_exceeds_limit("data.zip", nested, "nested archives");
}

#[test]
#[cfg(feature = "xlsx")]
fn repeats_in_ods_are_bounded() {
    let build = |extra_xml: &str| {
        let rows = ["x,y"]
            .iter()
            .chain(&["1,a", "2,b"].repeat(10))
            .map(|row| archives::format_ods_row(row, ""))
            .collect::<String>();
        archives::build_ods(&format!("<table:table table:name='Sheet'>{rows}{extra_xml}</table:table>"))
    };
    let fill_sheet = |attributes: &str| {
        build(&format!(
            "<table:table-row table:number-rows-repeated='1048555'>\
             <table:table-cell table:number-columns-repeated='16384' {attributes}/></table:table-row>"
        ))
    };
    check_with_memory_cap("data.ods", fill_sheet("table:style-name='ce1'"), "").expect(0);
    assert_exceeds_limit("data.ods", fill_sheet("office:value='1'"), "limits.memory");
    assert_exceeds_limit(
        "data.ods",
        build(&archives::format_ods_row("<text:s text:c='4000000000'/>", "")),
        "in a cell",
    );
    assert_exceeds_limit("data.ods", build(&" ".repeat(2 << 20)), "XML node");
    assert_exceeds_limit("data.ods", build(&"<a>".repeat(1000)), "nested XML");
}

#[test]
#[cfg(feature = "xlsx")]
fn distant_cells_merged_sheets_and_repeated_strings_are_bounded() {
    let table = format!("x,y\n{}", "1,a\n2,b\n".repeat(60));
    let distant_cell = "<row r='1048576'><c r='XFD1048576'><v>1</v></c></row>";
    check_with_memory_cap("data.xlsx", archives::build_xlsx(&table, distant_cell, &[]), "")
        .expect(2)
        .expect_stderr(&["line 1048576", "clear the cells"]);
    check_with_memory_cap("data.xlsx", archives::build_xlsx("Title", "", &["A1:XFD1048576"]), "")
        .expect(2)
        .expect_stderr(&["only one column"]);
    let covered = archives::build_xlsx(&"1,a\n".repeat(20_000), "", &["A1:XFD1048576"]);
    check_with_memory_cap("data.xlsx", covered, "limits: {memory: 256MiB}").expect(2).expect_stderr(&["limits.memory"]);
    assert_exceeds_limit("data.xls.xz", read_fixture("far_cell.xls.xz"), "far from the table");
    // 40,000 cells of 30,000 characters, at three copies of three bytes.
    assert_exceeds_limit("data.xls.xz", read_fixture("repeated_text.xls.xz"), "about 10.1 GiB");
}

#[test]
#[cfg(feature = "parquet")]
fn a_directory_of_parts_is_run_resumed_and_verified() {
    let scratch = crate::common::Scratch::with_spec(
        "datasets: [visits.parquet/]\nresampling: {folds: 2}\nlearners: {m: {type: majority}}",
    );
    let add_part = |name: &str| scratch.write(&format!("visits.parquet/{name}"), read_fixture("clinic.parquet"));
    add_part("site=a/part-0.parquet");
    add_part("site=b/part-0.parquet");
    scratch.run();
    assert_eq!(scratch.read_csv("results/study/summary.csv")[0]["dataset"], "visits");
    scratch.write("visits.parquet/_SUCCESS", "");
    scratch.run().expect_stderr(&["2 fits", "stored already"]);
    scratch.foldwise(&["verify", "results/study"]).expect(0);

    add_part("site=c/part-0.parquet");
    scratch.foldwise(&["verify", "results/study"]).expect(2).expect_stderr(&["(visits.parquet", "has changed"]);
    assert!(!scratch.run().stderr.contains("stored already"));
    scratch.foldwise(&["init", "visits.parquet/"]).expect(0).expect_stderr(&["visits.yaml"]);
    scratch.foldwise(&["check", "visits.yaml"]).expect(0);
}
