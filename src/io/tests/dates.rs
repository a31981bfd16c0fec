//! Dates and times. Expected days are those of Python's `(date - date(1970, 1, 1)).days`.

use super::inference::{make_csv_with_column, read_column};
use crate::random::Stream;
use crate::test_support::loading::{assert_rejected, assert_warned, format_column, load_content, try_load_content};
use jiff::civil::Date;

#[track_caller]
fn assert_column_rejected(column: &str, keys: &str, phrases: &[&str]) {
    assert_rejected(try_load_content(make_csv_with_column(column), keys), phrases);
}

#[test]
fn every_spelling_of_two_dates_gives_the_same_days() {
    for column in [
        "2024-01-31|2023-09-02",
        "2024/1/31|2023/9/2",
        "2024.01.31|2023.09.02",
        "2024年1月31日|2023年9月2日",
        "1/31/2024|9/2/2023",
        "01-31-2024|09-02-2023",
        "1/31/24|9/2/23",
        "31/01/2024|02/09/2023",
        "31.01.2024|2.9.2023",
        "31.01.24|02.09.23",
        "31 Jan 2024|2 Sept 2023",
        "31-JAN-24|02-SEP-23",
        "31JAN2024|02SEP2023",
        "31st January 2024|2nd September 2023",
        "January 31, 2024|Sep. 2, 2023",
        "Wednesday, January 31, 2024|Sat, 02 Sep 2023 00:00:00 GMT",
        "Wed Jan 31 00:00:00 2024|Sat Sep 02 02:00:00 +0200 2023",
        "31 Jan 2024|2023-09-02",
    ] {
        assert_eq!(read_column(&format!("{column}|NA"), ""), "19753|19602|?", "{column}");
    }
    let loaded = load_content(make_csv_with_column("31.01.2024|2.9.2023"), "");
    assert_warned(&loaded.warnings, "dates with the day first in column `x`");
}

#[test]
fn random_dates_survive_every_format() {
    let mut rng = Stream::new(1).to_rng();
    for format in ["%-m/%-d/%Y", "%d/%m/%Y", "%d.%m.%y", "%m-%d-%y", "%-d %B %Y", "%b %-d, %Y", "%d-%b-%y"] {
        let first_day = rng.next_below(18_000) as i64;
        let days: Vec<i64> = (0..60).map(|_| first_day + rng.next_below(2000) as i64).collect();
        let format_day = |&day: &i64| {
            let date = Date::constant(1970, 1, 1).checked_add(jiff::SignedDuration::from_hours(24 * day)).unwrap();
            date.strftime(format).to_string()
        };
        let column = days.iter().map(format_day).collect::<Vec<_>>().join("|");
        let expected = days.iter().map(i64::to_string).collect::<Vec<_>>().join("|");
        assert_eq!(read_column(&column, "numeric: n"), expected, "{column}");
    }
}

#[test]
fn times_and_offsets_are_converted_to_utc() {
    for cell in [
        "2024-01-31 18:00",
        "2024-01-31T18:00:00.000Z",
        "2024-01-31 18:00:00 UTC",
        "2024-01-31 23:30+05:30",
        "2024-01-31 23:30:00 +0530",
        "2024-01-31T13:00:00-05",
        "1/31/2024 6:00 PM",
        "1/31/24, 6:00:00 pm",
        "31.01.2024 19:00:00+01:00",
    ] {
        assert_eq!(read_column(&format!("{cell}|2024-01-01"), ""), "19753.75|19723", "{cell}");
    }
    assert_eq!(read_column("1/31/2024 12:00 AM|1/31/2024 12:00 PM", ""), "19753|19753.5");
    assert_eq!(read_column("06:00|18:00:00|3:00 PM|", ""), "0.25|0.75|0.625|?");
    assert_eq!(read_column("2024-01|2023-09", ""), "19723|19601");
    assert_eq!(read_column("Jan-24|Feb-70", ""), "19723|31");
    assert_eq!(read_column("Jan 2024|September 2023", ""), "19723|19601");
}

#[test]
fn invalid_dates_times_and_offsets_are_rejected() {
    assert_eq!(read_column("0001-01-01|2000-02-29|9999-12-31|1900-03-01", ""), "-719162|11016|2932896|-25508");
    for invalid in [
        "1900-02-29",
        "2024-04-31",
        "2024-13-01",
        "2024-00-10",
        "2024-01-00",
        "2024-01-31 08:30+5:30",
        "2024-01-31 99:99",
        "2024-01-31 08:30+99:99",
    ] {
        assert_column_rejected(&format!("2024-01-01|2024-01-02|{invalid}"), "", &["line 4", invalid]);
    }
    assert_column_rejected("2024-01-31 08:30+5:30|2024-01-30 08:30+5:30", "", &["line 2", "not a valid date"]);
    assert_column_rejected("08:30|09:15|99:99", "", &["line 4", "99:99"]);
    assert_column_rejected("31/01/2024|30/01/2024|01/31/2024", "", &["line 4", "another order"]);
    assert_column_rejected("2024-01-01|2024-01-02|0", "", &["line 4", "a number among dates"]);
    assert_eq!(read_column("2024-01-01|2024-01-02|0|1/1/2024|never", "missing: [0, never]"), "19723|19724|?|19723|?");
}

#[test]
fn an_order_that_the_column_leaves_open_needs_date_format() {
    let column = "01/01/2024|01/02/2024|03/04/2024 06:00";
    assert_column_rejected(column, "", &["line 3", "`date_format: '%m/%d/%Y'` or `date_format: '%d/%m/%Y'`"]);
    assert_eq!(read_column(column, "date_format: '%m/%d/%Y'"), "19723|19724|19786.25");
    assert_eq!(read_column(column, "date_format: '%d/%m/%Y'"), "19723|19754|19816.25");
    assert_column_rejected(column, "date_format: '%d.%m.%Y'", &["line 3", "month or the day first"]);
    assert_column_rejected("24-01-31|24-02-15", "", &["the day or the year first", "'%y-%m-%d'"]);
    assert_eq!(read_column("24-01-31|24-02-15", "date_format: '%y-%m-%d'"), "19753|19768");
}

#[test]
fn date_format_reads_other_spellings_and_leaves_resolved_columns_alone() {
    assert_eq!(read_column("Jan-24|Sep-23", "date_format: '%b-%y'"), "19723|19601");
    assert_eq!(read_column("31012024|02092023|", "date_format: '%d%m%Y'"), "19753|19602|?");
    let file = "a,b,y\n01/02/2024,31/01/2024,p\n01/03/2024,01/02/2024,q\n";
    let data = load_content(file, "date_format: '%m/%d/%Y'").data;
    assert_eq!([format_column(&data, 0), format_column(&data, 1)], ["19724|19725", "19753|19754"]);
    assert_column_rejected("31/01/2024|01/02/2024", "date_format: '%m/%d/%Y'", &["`x` has the day first"]);
    assert_column_rejected("1|2", "date_format: MM/DD/YYYY", &["study.yaml", "strftime"]);
}

#[test]
fn two_digit_years_keep_their_order_across_1969() {
    assert_eq!(read_column("12/31/68|01/01/69|06/15/55|01/01/01", ""), "-366|-365|-5314|11323");
    assert_eq!(read_column("01/31/70|01/31/24", ""), "30|19753");
}

#[test]
fn codes_that_resemble_dates_are_categories() {
    for column in [
        "10-19|20-29|may|1.2.3",
        "1.2.3|1.4.1|2.1.7",
        "16:9|4:3",
        "Jan-24|Sep-23",
        "2011-12|2012-13",
        "2024-01-31-07|2024-01-31-08",
    ] {
        assert_eq!(read_column(column, ""), format!("[{}]", column.replace('|', "]|[")));
    }
}
