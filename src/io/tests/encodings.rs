//! A file has one encoding, however many blocks it has.

use crate::test_support::loading::{assert_warned, format_labels, load_content};

const ROW_PAIR_COUNT: usize = 20_000;

#[test]
fn a_latin1_byte_in_a_utf8_file_changes_only_its_cell() {
    let row_pair = "1,a,café\n2,b,thé\n";
    for preceding_count in [1, ROW_PAIR_COUNT] {
        let head = format!("x,w,y\n{}", row_pair.repeat(preceding_count));
        let tail = format!(",thé\n{}", row_pair.repeat(ROW_PAIR_COUNT));
        let loaded = load_content([head.as_bytes(), b"3,\xe9", tail.as_bytes()].concat(), "");
        assert_eq!(loaded.data.classes, ["café", "thé"]);
        assert_eq!(loaded.data.count_rows_per_class()[1], preceding_count + 1 + ROW_PAIR_COUNT);
        assert_warned(&loaded.warnings, &format!("invalid bytes, first on line {};", 2 * preceding_count + 2));
    }
}

#[test]
fn a_legacy_encoding_applies_from_its_first_byte_to_the_end() {
    let ascii_rows = "1,aaaaaaaa,p\n2,bbbbbbbb,q\n".repeat(ROW_PAIR_COUNT);
    // The last label is also valid UTF-8, in a block that has no other non-ASCII byte.
    let text = format!("x,w,y\n{ascii_rows}3,crème brûlée,café\n{ascii_rows}4,a,Ã©\n");
    let loaded = load_content(encoding_rs::WINDOWS_1252.encode(&text).0, "");
    assert!(format_labels(&loaded.data).contains("|café|") && format_labels(&loaded.data).ends_with("|Ã©"));
    assert_warned(&loaded.warnings, "read as windows-1252");
}
