//! Detects a column of dates, resolves the order of its fields, and converts it to days since the Unix epoch.

use super::cell_format::{CellFormat, DateFormat};
use super::date_formats::{DateOrder, DateParser, parse_epoch_days, starts_with_date};
use super::diagnostics::{ColumnDiagnostics, MAX_LISTED_MARKERS};
use crate::io::problems::Fix;
use crate::io::raw::column::{RawColumn, Token};
use crate::io::warnings::ColumnWarning;
use std::ops::Range;

/// The number of cells that decide whether a column holds dates.
const SAMPLED_CELLS: usize = 32;
/// `2024-01` is a month, and not a code, only in the years 1800 to 2200.
const PLAUSIBLE_MONTHS: Range<f64> = -62_091.0..84_371.0;
const DAYS_PER_CENTURY: f64 = 36_525.0;
/// 2030-01-01. Two-digit years before it are never moved to the 20th century.
const MIN_SHIFTED_DAY: f64 = 21_915.0;

/// Whether most of a column's `value_count` values are dates, or all are months. `texts` are its tokens that are not
/// missing, with their frequencies.
pub(super) fn holds_dates(texts: &[(&Token, usize)], value_count: usize, given_formats: &[String]) -> bool {
    let text_count: usize = texts.iter().map(|(_, count)| count).sum();
    if 2 * text_count <= value_count {
        return false;
    }
    let cells = texts.iter().flat_map(|&(token, count)| std::iter::repeat_n(&*token.text, count));
    let sample: Vec<&str> = cells.step_by(text_count.div_ceil(SAMPLED_CELLS)).collect();
    let parser = DateParser::for_any_order();
    let is_date =
        |text| given_formats.iter().any(|format| starts_with_date(format, text)) || parser.looks_like_date(text);
    let date_count: usize = sample.chunk_by(|a, b| a == b).filter(|run| is_date(run[0])).map(<[_]>::len).sum();
    2 * date_count * text_count > value_count * sample.len() || (text_count == value_count && are_months(texts))
}

/// Whether all `texts` are months. `Jan-24` alone may also be a day.
fn are_months(texts: &[(&Token, usize)]) -> bool {
    let mut parser = DateParser::for_months();
    let mut texts = texts.iter().map(|(token, _)| &*token.text);
    texts.clone().all(|text| parser.parse_date(text).is_some_and(|days| PLAUSIBLE_MONTHS.contains(&days)))
        && !texts.all(|text| starts_with_date("%b-%d", text))
}

/// Whether one of `given_formats`, such as `%Y%m%d`, reads every number in `column` as a date of eight digits.
pub(super) fn holds_compact_dates(column: &RawColumn, given_formats: &[String]) -> bool {
    let is_date = |format: &str, number: f64| parse_epoch_days(format, &format!("{number:08}")).is_some();
    given_formats.iter().any(|format| {
        let mut numbers = column.iter_numbers().peekable();
        numbers.peek().is_some() && numbers.all(|number| number >= 1e6 && is_date(format, number))
    })
}

/// One interpretation of all the dates in a column.
struct Reading {
    days: Vec<f64>,
    /// The order on which it depends, with the date part of the first format that does.
    order: Option<(DateOrder, &'static str)>,
    warning: ColumnWarning,
    /// The strftime formats that matched.
    formats: Vec<String>,
}

impl Reading {
    /// Parses `texts`. An error is the index of the first that `parser` does not match.
    fn new(texts: &[&str], mut parser: DateParser) -> Result<Self, usize> {
        let parse = |(index, text): (usize, &&str)| parser.parse_date(text).ok_or(index);
        let mut days = texts.iter().enumerate().map(parse).collect::<Result<Vec<f64>, usize>>()?;
        let formats = &parser.matched_formats;
        if formats.iter().all(|format| format.contains("%y")) {
            choose_centuries(&mut days);
        }
        let find_order =
            |format: &String| DateOrder::ALL.into_iter().find_map(|order| Some((order, order.find_date_part(format)?)));
        let order = formats.iter().find_map(find_order);
        let warning = match order {
            Some((order, _)) => ColumnWarning::OrderedDates { first_field: order.first_field() },
            None if formats.iter().all(|format| format.starts_with("%H") || format.starts_with("%I")) => {
                ColumnWarning::TimesOfDay
            }
            None => ColumnWarning::Dates,
        };
        Ok(Self { days, order, warning, formats: parser.matched_formats })
    }

    /// The earliest and the latest date.
    fn find_day_range(&self) -> [f64; 2] {
        [f64::min, f64::max].map(|select| self.days.iter().copied().fold(f64::NAN, select))
    }

    fn compute_span(&self) -> f64 {
        let [first, last] = self.find_day_range();
        last - first
    }

    fn to_date_format(&self) -> DateFormat {
        DateFormat {
            formats: self.formats.clone(),
            order: self.order.map(|(order, _)| order),
            is_time_of_day: self.warning == ColumnWarning::TimesOfDay,
            day_range: Some(self.find_day_range()),
        }
    }
}

/// jiff reads two-digit years as 1969 to 2068, which would separate the births of 1968 from those of 1969. This moves
/// the latest dates back by a century where that shortens the span of `days`.
fn choose_centuries(days: &mut [f64]) {
    let mut sorted = days.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let gaps = sorted.array_windows().filter(|[_, end]| *end >= MIN_SHIFTED_DAY);
    if let Some(&[start, end]) = gaps.max_by(|[a, b], [c, d]| (b - a).total_cmp(&(d - c)))
        && end - start > sorted[0] + DAYS_PER_CENTURY - sorted[sorted.len() - 1]
    {
        for day in days.iter_mut().filter(|day| **day >= end) {
            *day -= DAYS_PER_CENTURY;
        }
    }
}

/// The distinct readings of `texts`. If there is none, the error is the index of the text that ended the longest
/// attempt.
fn list_readings(texts: &[&str], given_formats: &[String]) -> Result<Vec<Reading>, usize> {
    let mut last_failure = 0;
    let mut try_reading = |parser| Reading::new(texts, parser).map_err(|index| last_failure = last_failure.max(index));
    for format in given_formats.iter().filter(|format| texts.iter().any(|text| starts_with_date(format, text))) {
        if let Ok(reading) = try_reading(DateParser::for_format(format)) {
            return Ok(vec![Reading { warning: ColumnWarning::GivenDateFormat, ..reading }]);
        }
    }
    let mut readings: Vec<Reading> = Vec::new();
    let parsers = DateOrder::ALL.map(DateParser::for_order).into_iter();
    for parser in parsers.chain([DateParser::for_times_of_day(), DateParser::for_months()]) {
        let Ok(reading) = try_reading(parser) else { continue };
        let Some((order, _)) = reading.order else { return Ok(vec![reading]) };
        // Most days are valid two-digit years too, but read as such they spread the dates over three decades.
        let is_implausible =
            |other: &Reading| order == DateOrder::YearMonthDay && reading.compute_span() > 2.0 * other.compute_span();
        if !readings.iter().any(|other| other.days == reading.days || is_implausible(other)) {
            readings.push(reading);
        }
    }
    if readings.is_empty() { Err(last_failure) } else { Ok(readings) }
}

/// Converts `column` to days since the Unix epoch. Returns `None` after adding a problem to `diagnostics`.
pub(super) fn convert_dates(column: RawColumn, diagnostics: &mut ColumnDiagnostics) -> Option<Vec<f64>> {
    let context = diagnostics.context;
    let given_formats = &context.options.date_formats;
    let is_present = |text: &str| !context.missing.is_missing_number(text);
    let mut texts = column.list_texts(is_present);
    let mut readings = list_readings(&texts, given_formats);
    if readings.is_err() {
        let given_parsers = given_formats.iter().map(|format| DateParser::for_format(format));
        let mut parsers: Vec<DateParser> = given_parsers.chain([DateParser::for_any_order()]).collect();
        let is_invalid = |text: &&str| parsers.iter_mut().all(|parser| parser.parse_date(text).is_none());
        let invalid: Vec<&str> = texts.iter().copied().filter(is_invalid).take(MAX_LISTED_MARKERS + 1).collect();
        if let Some(first) = invalid.first() {
            diagnostics.reject_invalid_cells(column.locate_text(first), "is not a valid date or time", &invalid);
            if invalid.len() > MAX_LISTED_MARKERS {
                return None;
            }
            texts.retain(|text| !invalid.contains(text));
            readings = list_readings(&texts, given_formats);
        }
    }
    reject_numbers(&column, diagnostics);
    let reading = match readings {
        Ok(mut readings) if readings.len() == 1 => readings.remove(0),
        Ok(readings) => {
            let differs = |&index: &usize| readings[0].days[index] != readings[1].days[index];
            let text = texts[(0..texts.len()).find(differs)?];
            let (orders, formats): (Vec<_>, Vec<_>) = readings.iter().filter_map(|reading| reading.order).unzip();
            let fields: Vec<&str> = orders.into_iter().map(DateOrder::first_field).collect();
            let problem = format!("is a date that may have the {} first", fields.join(" or the "));
            let fixes = formats.into_iter().map(|format| Fix::from_value("date_format", format)).collect();
            diagnostics.reject_cell(column.locate_text(text), &problem, "", fixes);
            return None;
        }
        Err(index) => {
            let problem = "has its fields in another order than the dates above it";
            let fixes = diagnostics.list_fallback_fixes();
            diagnostics.reject_cell(column.locate_text(texts[index]), problem, "use one date format, or ", fixes);
            return None;
        }
    };
    if !diagnostics.problems.is_empty() {
        return None;
    }
    diagnostics.format = Some(CellFormat::Dates(reading.to_date_format()));
    diagnostics.warnings.push(reading.warning);
    Some(column.into_listed_values(is_present, reading.days))
}

/// Adds a problem if `column` has plain numbers.
fn reject_numbers(column: &RawColumn, diagnostics: &mut ColumnDiagnostics) {
    let Some(row) = column.cells.iter().position(|cell| !cell.is_nan()) else { return };
    let numbers: Vec<String> =
        column.list_distinct_numbers(column.cells.len(), MAX_LISTED_MARKERS + 1).iter().map(f64::to_string).collect();
    let numbers: Vec<&str> = numbers.iter().map(String::as_str).collect();
    diagnostics.reject_invalid_cells((row, numbers[0]), "is a number among dates", &numbers);
}

/// Parses the dates of new rows as those of a training column were parsed.
pub(crate) struct NewDateParser<'a> {
    /// For the training column's formats, and then for those of the key `date_format`.
    parsers: Vec<DateParser<'a>>,
    /// One for each order, if the training dates do not show theirs.
    order_parsers: Vec<DateParser<'a>>,
    day_range: Option<[f64; 2]>,
}

impl<'a> NewDateParser<'a> {
    pub(crate) fn new(format: &DateFormat, given_formats: &'a [String]) -> Self {
        let mut training_parser = match format.order {
            Some(order) => DateParser::for_order(order),
            None if format.is_time_of_day => DateParser::for_times_of_day(),
            None => DateParser::for_unambiguous_dates(),
        };
        training_parser.matched_formats.clone_from(&format.formats);
        let mut parsers = vec![training_parser];
        let mut order_parsers = Vec::new();
        if format.order.is_none() && !format.is_time_of_day {
            parsers.extend(given_formats.iter().map(|format| DateParser::for_format(format)));
            order_parsers.extend(DateOrder::ALL.map(DateParser::for_order));
        }
        Self { parsers, order_parsers, day_range: format.day_range }
    }

    /// The days since the Unix epoch. An error is a predicate that completes a message about the cell.
    pub(crate) fn parse_date(&mut self, text: &str) -> Result<f64, &'static str> {
        let day_range = self.day_range;
        let parse = |parser: &mut DateParser| {
            let days = parser.parse_date(text)?;
            let matches_text = |format: &&String| parse_epoch_days(format, text).is_some();
            let has_two_digit_year =
                || parser.matched_formats.iter().find(matches_text).is_some_and(|format| format.contains("%y"));
            // The century is the one nearer to the training dates, which agrees with `choose_centuries`.
            let is_earlier_nearer = |[first, last]: [f64; 2]| days - last > first - (days - DAYS_PER_CENTURY);
            let is_shifted =
                days >= MIN_SHIFTED_DAY && day_range.is_some_and(is_earlier_nearer) && has_two_digit_year();
            Some(if is_shifted { days - DAYS_PER_CENTURY } else { days })
        };
        if let Some(days) = self.parsers.iter_mut().find_map(parse) {
            return Ok(days);
        }
        let mut readings = self.order_parsers.iter_mut().filter_map(parse);
        let days = readings.next().ok_or("is not a date in the format of the training dates")?;
        match readings.all(|other| other == days) {
            true => Ok(days),
            false => Err("is a date whose order of day and month is unknown, unless `date_format` gives it"),
        }
    }
}
