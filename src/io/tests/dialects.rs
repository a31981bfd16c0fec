//! Tables round-trip through every dialect and encoding.

use crate::io::options::ReadOptions;
use crate::io::source::Source;
use crate::io::text_decoder::read_text;
use crate::io::text_table::read_text_table;
use crate::random::{Rng, Stream};
use crate::test_support::loading::{
    assert_rejected, assert_warned, compress_gzip, format_column, format_labels, list_column_names, load_content,
    try_load_content,
};
use crate::test_support::scratch::Scratch;

const WORDS: [&str; 10] =
    ["red", "dark blue", "a, b", "semi;colon", "say \"hi\"", "it's", "größer", "café crème", "two\nlines", "None"];

/// Columns of cells as [`format_column`] shows them. The last holds the labels.
fn generate_table(rng: &mut Rng, rows: usize) -> Vec<Vec<String>> {
    let mut columns = Vec::new();
    for index in 0..2 + rng.next_below(4) {
        let kind = if index == 0 { 0 } else { rng.next_below(3) };
        let cell = |row: usize| match kind {
            _ if row > 2 && rng.next_below(8) == 0 => "?".to_owned(),
            0 => rng.next_normal().to_string(),
            1 => (rng.next_below(2000) as i32 - 1000).to_string(),
            _ => format!("[{}]", WORDS[rng.next_below(if row == 0 { 9 } else { 10 })]),
        };
        columns.push((0..rows).map(cell).collect());
    }
    columns.push(
        (0..rows)
            .map(|row| ["ill", "well", "très bien"][if row < 6 { row % 3 } else { rng.next_below(3) }].into())
            .collect(),
    );
    columns
}

fn choose_random<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.next_below(choices.len())]
}

fn write_csv(table: &[Vec<String>], rng: &mut Rng) -> String {
    let separator = choose_random(rng, &[",", ";", "\t", "|", " ", "   ", ", ", " ; "]);
    let is_blank = separator.trim_matches(' ').is_empty();
    let missing = choose_random(rng, if is_blank { &["?", "NA"] } else { &["?", "NA", ""] });
    let decimal = if separator.contains(',') { "." } else { choose_random(rng, &[".", ","]) };
    let [quote_words, has_header, has_index, has_title, trails] = [2, 4, 4, 4, 4].map(|odds| rng.next_below(odds) == 0);
    let has_header = !has_header;
    let word =
        |word: &str| match quote_words || word.contains([',', ';', '"', '\n']) || (is_blank && word.contains(' ')) {
            true => format!("\"{}\"", word.replace('"', "\"\"")),
            false => word.to_owned(),
        };
    let line = |index: String, cells: Vec<String>| {
        let index = (has_index && has_header && !(is_blank && index.is_empty())).then_some(index);
        let cells: Vec<String> =
            index.into_iter().chain(cells).chain((trails && !is_blank).then(String::new)).collect();
        cells.join(separator) + "\n"
    };
    let mut text = if has_title { "Results\n\n".to_owned() } else { String::new() };
    if has_header {
        text += &line(String::new(), (0..table.len()).map(|column| word(&format!("c{column}"))).collect());
    }
    for row in 0..table[0].len() {
        let cell = |(column, cells): (usize, &Vec<String>)| match &*cells[row] {
            "?" => missing.to_owned(),
            cell if cell.starts_with('[') || column + 1 == table.len() => word(cell.trim_matches(['[', ']'])),
            number => number.replace('.', decimal),
        };
        text += &line(row.to_string(), table.iter().enumerate().map(cell).collect());
        if rng.next_below(20) == 0 {
            text += &line(String::new(), vec![String::new(); table.len()]);
        }
    }
    text
}

fn write_arff(table: &[Vec<String>], rng: &mut Rng) -> String {
    let quote = choose_random(rng, &["'", "\""]);
    let sparse = rng.next_below(2) == 0;
    let quoted =
        |word: &str| format!("{quote}{}{quote}", word.replace(quote, &format!("\\{quote}")).replace('\n', "\\n"));
    let mut text = "% A table\n@RELATION 'a table'\n".to_owned();
    let mut written = Vec::new();
    for (column, cells) in table.iter().enumerate() {
        let is_nominal = cells[0].parse::<f64>().is_err();
        let write = |cell: &String| {
            if is_nominal && cell != "?" { quoted(cell.trim_matches(['[', ']'])) } else { cell.clone() }
        };
        let cells: Vec<String> = cells.iter().map(write).collect();
        let levels: std::collections::BTreeSet<&str> =
            cells.iter().map(String::as_str).filter(|&cell| cell != "?").collect();
        let levels: Vec<&str> = levels.into_iter().collect();
        let (kind, zero) =
            if is_nominal { (format!("{{{}}}", levels.join(", ")), levels[0]) } else { ("real".into(), "0") };
        text += &format!("@attribute c{column} {kind}\n");
        let pair = |cell: &String| (cell != zero).then(|| format!("{column} {cell}"));
        written.push(cells.iter().map(|cell| if sparse { pair(cell) } else { Some(cell.clone()) }).collect::<Vec<_>>());
    }
    text += "@data\n";
    for row in 0..table[0].len() {
        let cells = written.iter().filter_map(|column| column[row].as_deref()).collect::<Vec<_>>().join(", ");
        text += &if sparse { format!("{{{cells}}}\n") } else { format!("{cells} % a row\n") };
    }
    text
}

fn encode_randomly(text: &str, rng: &mut Rng) -> Vec<u8> {
    let text = text.replace('\n', choose_random(rng, &["\n", "\r\n", "\r"]));
    let utf16 = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let bytes = match rng.next_below(5) {
        0 => text.clone().into_bytes(),
        1 => format!("\u{feff}{text}").into_bytes(),
        2 => utf16().flat_map(u16::to_le_bytes).collect(),
        3 => utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
    };
    if rng.next_below(4) == 0 { compress_gzip(&bytes) } else { bytes }
}

fn assert_round_trip(seed: u64, rows: usize, write: fn(&[Vec<String>], &mut Rng) -> String) {
    let mut rng = Stream::new(seed).to_rng();
    let table = generate_table(&mut rng, rows);
    let text = write(&table, &mut rng);
    let start: String = text.chars().take(1500).collect();
    let reading = Source::Bytes(&encode_randomly(&text, &mut rng), "table".as_ref()).read(&ReadOptions::default());
    let data = reading.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{start}")).data;
    let read: Vec<String> =
        (0..data.columns().len()).map(|column| format_column(&data, column)).chain([format_labels(&data)]).collect();
    let written: Vec<String> = table.iter().map(|column| column.join("|")).collect();
    assert!(read == written, "seed {seed}: read {:.1500}\nfrom\n{start}", read.join("\n"));
}

#[test]
fn every_csv_dialect_round_trips() {
    for seed in 0..1000 {
        assert_round_trip(seed, 6 + seed as usize % 40, write_csv);
    }
}

#[test]
fn dense_and_sparse_arff_round_trip() {
    for seed in 0..200 {
        assert_round_trip(seed, 6 + seed as usize % 40, write_arff);
    }
}

#[test]
fn multi_block_files_round_trip() {
    for seed in 0..6 {
        assert_round_trip(seed, 25_000, if seed < 5 { write_csv } else { write_arff });
    }
}

#[test]
fn zero_and_one_based_libsvm_round_trips() {
    for seed in 0..50 {
        let mut rng = Stream::new(seed).to_rng();
        let mut cell = |row: usize| if row == 0 || rng.next_below(3) == 0 { rng.next_normal() } else { 0.0 };
        let table: Vec<Vec<f64>> = (0..20).map(|row| (0..8).map(|_| cell(row)).collect()).collect();
        let line = |(row, values): (usize, &Vec<f64>)| {
            let pairs = (seed % 2..)
                .zip(values)
                .filter(|(_, value)| **value != 0.0)
                .map(|(index, value)| format!(" {index}:{value:e}"));
            format!("{} qid:{row}{} # row\n", ["+1", "-1.0"][row % 2], pairs.collect::<String>())
        };
        let data =
            load_content(encode_randomly(&table.iter().enumerate().map(line).collect::<String>(), &mut rng), "").data;
        let read: Vec<Vec<f64>> =
            (0..20).map(|row| (0..data.columns().len()).map(|column| data.value(row, column)).collect()).collect();
        assert_eq!((read, &data.classes[..]), (table, &["1".to_owned(), "-1".to_owned()][..]));
    }
}

#[test]
fn a_quoted_cell_may_span_blocks_and_later_lines_keep_their_numbers() {
    let long = "line, \"\"one\"\"\n".repeat(50_000);
    let file = format!("x,note,y\n1,a,p\n2,b,q\n3,\"{long}\",p\n4,a,q\n");
    assert_eq!(format_column(&load_content(&file, "").data, 0), "1|2|3|4");
    assert_rejected(try_load_content(file + "oops,a,p\n", ""), &["line 50006", "`oops`"]);
}

#[test]
fn headers_are_distinguished_from_titles_and_data() {
    let rows = "1.5,2,a\n2.5,3,b\n3.5,1,a\n4.5,2,b\n5.5,2,a\n6.5,1,b\n";
    for (above, header) in [
        ("", ["#1", "#2"]),
        ("x,w,y\n", ["x", "w"]),
        ("0,1,2\n", ["0", "1"]),
        ("400,402,class\n", ["400", "402"]),
        ("age,2019,class\n", ["age", "2019"]),
        ("sep=,\nx,w,y\n", ["x", "w"]),
        ("A title,,\n,,\nExported,today\nRows,6,\nx,w,y\n", ["x", "w"]),
        ("Inputs,,Output\nx,w,y\n", ["x", "w"]),
        ("|1x3 Cross validator\n", ["#1", "#2"]),
    ] {
        let data = load_content(format!("{above}{rows}"), "").data;
        assert_eq!((list_column_names(&data), data.row_count()), (header.to_vec(), 6), "{above}");
    }
    assert_warned(&load_content(format!("x,w,y\ncm,kg,\n{rows}"), "").warnings, "dropped 1 row");
    assert_rejected(try_load_content(format!("x,w,y\ncm,kg,kind\n{rows}"), ""), &["line 2", "`cm`"]);
    assert_rejected(try_load_content(format!("x,y\n{}", rows.replace("2.5", "1.5")), ""), &["line 2", "3 cells"]);
    assert_eq!(load_content("y,n,dem\nn,n,rep\ny,y,dem\n", "").data.row_count(), 3);
    assert_eq!(list_column_names(&load_content("v1,v2,party\nn,n,rep\ny,y,dem\n", "").data), ["v1", "v2"]);
    assert_eq!(format_column(&load_content("x,y\n'a, b',p\n'c',q\n", "").data, 0), "[a, b]|[c]");
    assert_eq!(format_column(&load_content("1\t2\ta\n3\t\t4\tb\n5\t6\ta\n", "").data, 1), "2|4|6");
}

#[test]
fn a_cell_that_looks_like_another_dialect_does_not_decide_it() {
    assert_eq!(
        format_column(&load_content("city,y\n\"a\tb\",p\nNew York,q\nNew York,p\nOslo,q\n", "").data, 0),
        "[a\tb]|[New York]|[New York]|[Oslo]"
    );
    assert_eq!(
        format_column(&load_content("y,at\n1,1970-01-01 12:00\n2,1970-01-02 06:00\n", "target: y").data, 0),
        "0.5|1.25"
    );
    assert_eq!(format_column(&load_content("x,tags,y\n1,a|b|c,p\n2,c|d|e,q\n3,a|b|c,p\n", "").data, 0), "1|2|3");
}

#[test]
fn options_override_each_detected_property() {
    let data =
        load_content("1,2,3\n9:9:9\n1:2,5:a\n2:3,5:b\n", "skip: 1, separator: ':', header: true, decimal: comma").data;
    assert_eq!((list_column_names(&data), format_column(&data, 1)), (vec!["9", "9"], "2.5|3.5".into()));
    assert_eq!(
        format_column(&load_content("x,y\n\"5 inch,a\n7,b\n", "quote: none, categorical: x").data, 0),
        "[\"5 inch]|[7]"
    );
    assert_eq!(load_content("x,y\nu,a\nv,b\n", "header: false").data.row_count(), 3);
    assert_eq!(format_labels(&load_content(b"x,y\n1,\xe0\n2,\xe1\n", "encoding: windows-1251").data), "а|б");
    assert_eq!(
        format_column(&load_content("1 12:30\n2 13:45\n", "format: csv, header: false, target: 2").data, 0),
        "1|2"
    );
    assert_eq!(list_column_names(&load_content("1 1:5\n2 2:5\n", "zero_based: true").data), ["x0", "x1", "x2"]);
    assert_eq!(list_column_names(&load_content(",x,y\n7,1,a\n8,2,b\n", "numeric: 1").data), ["#1", "x"]);
}

#[test]
fn text_files_and_text_tables_decode_utf16() {
    let scratch = Scratch::new();
    let text = "Scores\r\n\r\nset;'=a\r\n\"x;y\";0,5\r\nz;\r\n";
    scratch.write(
        "scores.csv",
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(read_text(&scratch.path("scores.csv")).unwrap(), text.replace('\r', ""));
    let table = read_text_table(&scratch.path("scores.csv")).unwrap();
    let mut rows = Vec::new();
    table
        .for_each_row(|line, cells| {
            rows.push((line, cells[0].to_owned(), table.parse_number(cells[1])));
            Ok(())
        })
        .unwrap();
    assert_eq!(
        (table.header.join("|"), rows),
        ("set|=a".into(), vec![(4, "x;y".into(), Some(0.5)), (5, "z".into(), None)])
    );
}

#[test]
fn equally_consistent_separators_are_ranked_by_numeric_cells_then_by_width() {
    let list_names = |content: &str| list_column_names(&load_content(content, "header: true").data).join(" ");
    assert_eq!(list_names("x,a|b|c|d,y\n1.5,u|v|w|u,p\n2.5,v|u|w|v,q\n"), "x a|b|c|d");
    assert_eq!(list_names("x;a,b,c,d;y\n1.5;u,v,w,u;p\n2.5;v,u,w,v;q\n"), "x a,b,c,d");
    assert_eq!(list_names("x,a;b,y\nu,v;w,p\nv,w;u,q\n"), "x a;b");
    assert_eq!(list_names("a,b\ty\nu,v\tp\nv,u\tq\n"), "a,b");
}
