//! Converts the cells of a new row's categorical and text columns.

use crate::io::expected_columns::ExpectedFeature;
use crate::io::inference::cell_format::CellFormat;
use crate::io::inference::column_type::normalize_category;
use crate::io::inference::missing_values::{MissingValueRules, is_missing_marker};
use crate::io::number::canonicalize_number;
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::column::Token;
use crate::io::raw::header::DeclaredType;
use foldhash::HashMap;

/// A spelling that programs change when they save a file: of a number, as in `1.0`, or of a Boolean, as in `TRUE`.
fn canonicalize_value(text: &str) -> Option<String> {
    let find_boolean = || ["true", "false"].into_iter().find(|boolean| boolean.eq_ignore_ascii_case(text));
    canonicalize_number(text).or_else(|| find_boolean().map(str::to_owned))
}

/// The missing values and the category codes of one column.
pub(super) struct StringEncoder<'a> {
    rules: &'a MissingValueRules<'a>,
    /// The tokens that were missing values in the training file.
    training_missing: &'a [Token],
    is_nominal: bool,
    /// The training categories, followed by the unseen ones so far. Empty for a text column.
    levels: OrderedSet<String>,
    training_level_count: usize,
    /// The code of each result of [`canonicalize_value`], or `None` if several training categories have it.
    canonical_codes: HashMap<String, Option<usize>>,
}

impl<'a> StringEncoder<'a> {
    pub(super) fn new(feature: &'a ExpectedFeature, levels: &[String], rules: &'a MissingValueRules<'a>) -> Self {
        let mut canonical_codes = HashMap::default();
        for (code, level) in levels.iter().enumerate() {
            if let Some(value) = canonicalize_value(level) {
                canonical_codes.entry(value).and_modify(|other| *other = None).or_insert(Some(code));
            }
        }
        Self {
            rules,
            training_missing: if let Some(CellFormat::Strings { missing }) = feature.format() { missing } else { &[] },
            is_nominal: feature.file_column.is_some_and(|column| column.is_nominal),
            levels: levels.iter().cloned().collect(),
            training_level_count: levels.len(),
            canonical_codes,
        }
    }

    /// Whether `token` is a missing value. A marker that the training file lacks is classified as if it were the only
    /// one beside the training categories.
    pub(super) fn is_missing(&self, token: &Token) -> bool {
        if !is_missing_marker(&token.text) && !self.rules.is_listed(&token.text) {
            return false;
        }
        if self.training_missing.contains(token) {
            return true;
        }
        if self.levels.get_index_of(&*token.text).is_some_and(|code| code < self.training_level_count) {
            return false;
        }
        let levels = self.levels.iter().take(self.training_level_count);
        let level_tokens: Vec<Token> =
            levels.map(|level| Token { text: level.as_str().into(), is_quoted: false }).collect();
        let tokens: Vec<(&Token, usize)> = level_tokens.iter().chain([token]).map(|token| (token, 1)).collect();
        let declared = if self.is_nominal { DeclaredType::Nominal(Box::default()) } else { DeclaredType::Unknown };
        self.training_missing.iter().any(|missing| missing.text == token.text)
            || self.rules.classify_category_markers(&tokens, &declared, false).missing.contains(token)
    }

    /// The code of `token`, which is a new one for an unseen category, or NaN.
    pub(super) fn encode_category(&mut self, token: &Token) -> f64 {
        if self.is_missing(token) {
            return f64::NAN;
        }
        let category = normalize_category(&token.text);
        let find_equal_value = || *self.canonical_codes.get(&canonicalize_value(&category)?)?;
        let code = self.levels.get_index_of(&category).or_else(find_equal_value);
        code.unwrap_or_else(|| self.levels.insert_full(category).0) as f64
    }

    /// The categories that the training data lacks, in the order of their codes.
    pub(super) fn into_unseen_levels(self) -> Vec<String> {
        self.levels.into_iter().skip(self.training_level_count).collect()
    }
}
