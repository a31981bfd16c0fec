//! The spellings of dates and times, as strftime formats. jiff does all the parsing.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;

const UNIX_EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const SECONDS_PER_DAY: f64 = 86_400.0;
const MAX_DATE_BYTES: usize = 64;

/// A family of formats. Each is a concatenation of one alternative from every element.
type Layout<'a> = &'a [&'a [&'a str]];

const WEEKDAY: &[&str] = &["", "%a, ", "%A, ", "%a ", "%A "];
const DAY: &[&str] = &["%d", "%d.", "%dst", "%dnd", "%drd", "%dth"];
/// `%bt` matches `Sept`.
const MONTH_NAME: &[&str] = &["%b", "%B", "%b.", "%bt", "%bt."];
const SEPARATOR: &[&str] = &[" ", ", ", "-", "/"];
const TIME_SEPARATOR: &[&str] = &[" ", "T", ", "];
const CLOCK: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S,%f"];
/// A space in a format matches any amount of whitespace, including none.
const OFFSET: &[&str] = &["", " Z", " UTC", " GMT", " %:::z", " %z", " %z UTC", " UTC%:::z", " GMT%z"];

/// The layouts that mean the same in every [`DateOrder`].
const UNAMBIGUOUS: [Layout; 4] = [
    &[&["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%b-%d", "%Y年%m月%d日"]],
    &[WEEKDAY, DAY, SEPARATOR, MONTH_NAME, SEPARATOR, &["%Y", "%y"]],
    &[WEEKDAY, MONTH_NAME, SEPARATOR, DAY, &[" %Y", ", %Y", "-%Y", "/%Y", ", %y", "-%y", "/%y"]],
    &[&["%a %b %d %T %Y", "%a %b %d %T %z %Y", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ"]],
];
const MONTH_FIRST: Layout = &[&["%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y", "%m/%d/%y", "%m-%d-%y", "%m.%d.%y"]];
const DAY_FIRST: Layout = &[&["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y", "%d/%m/%y", "%d-%m-%y", "%d.%m.%y"]];
const YEAR_FIRST: Layout = &[&["%y/%m/%d", "%y-%m-%d", "%y.%m.%d"]];
const MONTHS: [Layout; 2] = [&[&["%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b-%y"]], &[MONTH_NAME, SEPARATOR, &["%Y"]]];
const TIME_OF_DAY: Layout = &[CLOCK, OFFSET];

/// The order of the fields in a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DateOrder {
    MonthDayYear,
    DayMonthYear,
    YearMonthDay,
}

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::MonthDayYear, Self::DayMonthYear, Self::YearMonthDay];

    fn layout(self) -> Layout<'static> {
        match self {
            Self::MonthDayYear => MONTH_FIRST,
            Self::DayMonthYear => DAY_FIRST,
            Self::YearMonthDay => YEAR_FIRST,
        }
    }

    /// The format of this order with which `format` starts.
    pub(super) fn find_date_part(self, format: &str) -> Option<&'static str> {
        self.layout()[0].iter().copied().find(|date_part| format.starts_with(date_part))
    }

    /// The name of the first field.
    pub(crate) fn first_field(self) -> &'static str {
        match self {
            Self::MonthDayYear => "month",
            Self::DayMonthYear => "day",
            Self::YearMonthDay => "year",
        }
    }
}

/// Whether the year and the minute of `time` have all their digits in `text`. jiff would also read the version `1.2.3`
/// and the ratio `16:9`.
fn has_all_digits(time: &BrokenDownTime, format: &str, text: &str) -> bool {
    let has_year = match time.year() {
        Some(year @ ..1000) => year >= 0 && text.contains(&format!("{year:04}")),
        Some(year @ 2000..2010) if format.contains("%y") => text.contains(&format!("{:02}", year - 2000)),
        _ => true,
    };
    has_year && (time.minute().is_none_or(|minute| minute >= 10) || !format.contains(":%M") || text.contains(":0"))
}

/// Parses `text` as fractional days since the Unix epoch in UTC. A month gives its first day, and a time without a date
/// a fraction of a day.
pub(super) fn parse_epoch_days(format: &str, text: &str) -> Option<f64> {
    let time = BrokenDownTime::parse(format, text).ok().filter(|time| has_all_digits(time, format, text))?;
    let date = match (time.year(), time.month(), time.day()) {
        (Some(year), Some(month), None) => Date::new(year, month, 1).ok()?,
        (None, None, None) if time.hour().is_some() => UNIX_EPOCH.date(),
        _ => time.to_date().ok()?,
    };
    let clock_seconds = time.to_time().ok()?.duration_since(UNIX_EPOCH.time()).as_secs_f64();
    let offset_seconds = time.offset().map_or(0, |offset| offset.seconds());
    let day_count = date.duration_since(UNIX_EPOCH.date()).as_secs() as f64 / SECONDS_PER_DAY;
    Some(day_count + (clock_seconds - f64::from(offset_seconds)) / SECONDS_PER_DAY)
}

/// Whether the strftime `format` reads back a date or time that it wrote.
pub(crate) fn is_valid_format(format: &str) -> bool {
    let example = BrokenDownTime::from(Timestamp::constant(1_700_000_000, 0)).to_string(format);
    example.is_ok_and(|example| parse_epoch_days(format, &example).is_some())
}

/// Searches `layout` depth-first for a continuation of `prefix` that `accept` takes. Only the formats that match the
/// start of `text` are continued.
fn search_layout(prefix: &str, layout: Layout, text: &str, accept: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let Some((alternatives, rest)) = layout.split_first() else { return accept(prefix) };
    alternatives.iter().find_map(|alternative| {
        let format = [prefix, alternative].concat();
        BrokenDownTime::parse_prefix(&format, text).ok()?;
        search_layout(&format, rest, text, accept)
    })
}

/// Whether `text` is a date in `format`, alone or followed by what is meant as a time. Neither has to exist.
pub(super) fn starts_with_date(format: &str, text: &str) -> bool {
    BrokenDownTime::parse_prefix(format, text).is_ok_and(|(time, length)| {
        let rest = &text.as_bytes()[length..];
        let is_time = || b" T,".contains(&rest[0]) && rest.iter().take(5).any(|&byte| byte == b':');
        has_all_digits(&time, format, text) && (rest.is_empty() || is_time())
    })
}

/// Parses the cells of one column, each with the first format that matches.
pub(super) struct DateParser<'a> {
    /// A format from the `date_format` key, which is tried before `layouts`.
    given_format: Option<&'a str>,
    layouts: Vec<Layout<'static>>,
    /// The formats that have matched. Most columns have one, and so cost one call of jiff for each cell.
    pub matched_formats: Vec<String>,
}

impl<'a> DateParser<'a> {
    fn new(layouts: impl IntoIterator<Item = Layout<'static>>) -> Self {
        Self { given_format: None, layouts: layouts.into_iter().collect(), matched_formats: Vec::new() }
    }

    pub(super) fn for_order(order: DateOrder) -> Self {
        Self::new(UNAMBIGUOUS.into_iter().chain([order.layout()]))
    }

    /// Parses `format`, and the other spellings of its order.
    pub(super) fn for_format(format: &'a str) -> Self {
        let order = DateOrder::ALL.into_iter().find(|order| order.find_date_part(format).is_some());
        Self { given_format: Some(format), ..Self::new(UNAMBIGUOUS.into_iter().chain(order.map(DateOrder::layout))) }
    }

    /// Parses the spellings that mean the same in every order.
    pub(super) fn for_unambiguous_dates() -> Self {
        Self::new(UNAMBIGUOUS)
    }

    pub(super) fn for_months() -> Self {
        Self::new(MONTHS)
    }

    pub(super) fn for_times_of_day() -> Self {
        Self::new([TIME_OF_DAY])
    }

    /// Parses dates in any order, and times of day.
    pub(super) fn for_any_order() -> Self {
        Self::new(UNAMBIGUOUS.into_iter().chain([MONTH_FIRST, DAY_FIRST, YEAR_FIRST, TIME_OF_DAY]))
    }

    fn search_formats(&self, text: &str, accept: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        if text.len() > MAX_DATE_BYTES || !text.bytes().any(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let search_layouts = || self.layouts.iter().find_map(|layout| search_layout("", layout, text, accept));
        self.given_format.and_then(accept).or_else(search_layouts)
    }

    /// Whether [`starts_with_date`] holds for one of the formats of [`Self::for_any_order`].
    pub(super) fn looks_like_date(&self, text: &str) -> bool {
        // Those have three numbers, or two beside a letter or a colon. This spares most codes the search.
        let number_count = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).count();
        let has_marker = || text.bytes().any(|byte| byte == b':' || byte.is_ascii_alphabetic());
        (number_count >= 3 || number_count == 2 && has_marker())
            && self.search_formats(text, &|format| starts_with_date(format, text).then(String::new)).is_some()
    }

    /// Parses a date, which a time and an offset may follow, as [`parse_epoch_days`] does.
    pub(super) fn parse_date(&mut self, text: &str) -> Option<f64> {
        if let Some(days) = self.matched_formats.iter().find_map(|format| parse_epoch_days(format, text)) {
            return Some(days);
        }
        let accept = |format: &str| parse_epoch_days(format, text).map(|_| format.to_owned());
        let accept_with_time = |format: &str| {
            accept(format).or_else(|| search_layout(format, &[TIME_SEPARATOR, CLOCK, OFFSET], text, &accept))
        };
        let format = self.search_formats(text, &accept_with_time)?;
        parse_epoch_days(self.matched_formats.push_mut(format), text)
    }
}
