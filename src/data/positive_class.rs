//! Chooses the positive class of a binary problem.

use super::dataset::{Dataset, find_class};
use crate::error::{Error, Result};

const CONVENTIONAL_POSITIVE_LABELS: [&str; 4] = ["true", "yes", "positive", "+"];

/// The index of the positive class of two: the `declared` one, else a conventional one such as `1` or `yes`, else
/// the one that the other negates, else the rarer one.
///
/// `classes` are in order of first appearance, which breaks a tie in `counts`. With any other number of classes
/// there is no positive class, and with more than two it is an error to declare one.
pub(crate) fn choose_positive_class(
    classes: &[String],
    counts: &[usize],
    declared: Option<&str>,
) -> Result<Option<usize>> {
    if let Some(label) = declared {
        // YAML parsers and spreadsheets change the case of `true`, so a unique case-insensitive match is accepted.
        let find_ignoring_case = || find_unique(classes, |class| class.eq_ignore_ascii_case(label));
        let class = find_class(classes, label).or_else(find_ignoring_case).ok_or_else(|| {
            Error::new(format!("the positive class `{label}` is not among the classes")).with_suggestion(label, classes)
        })?;
        if classes.len() > 2 {
            return Err(Error::new(format!("`positive` needs two classes, and there are {}", classes.len()))
                .with_help(
                    "remove `positive`: with more classes, precision, recall, F1 and AUC are averaged over them",
                ));
        }
        return Ok((classes.len() == 2).then_some(class));
    }
    if classes.len() != 2 {
        return Ok(None);
    }
    let equals = |class: &str, number: f64| class.parse() == Ok(number);
    let has_negative_code = classes.iter().any(|class| equals(class, 0.0) || equals(class, -1.0));
    let conventional = find_unique(classes, |class| {
        (has_negative_code && equals(class, 1.0))
            || CONVENTIONAL_POSITIVE_LABELS.iter().any(|label| class.eq_ignore_ascii_case(label))
    });
    let negated = (0..2).find(|&class| is_negation(&classes[1 - class], &classes[class]));
    Ok(conventional.or(negated).or(Some(usize::from(counts[1] < counts[0]))))
}

/// Whether `label` is `other` with a negation, as `notckd`, `Non-Fraud` and `inactive` are, or is a bare negation.
fn is_negation(label: &str, other: &str) -> bool {
    let normalize = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let label = normalize(label);
    let other = normalize(other);
    let remove_at = |start: usize, negation: &str| [&label[..start], &label[start + negation.len()..]].concat();
    let is_inserted = |negation| label.match_indices(negation).any(|(start, _)| remove_at(start, negation) == other);
    let is_prefix = |negation| label.strip_prefix(negation) == Some(&other);
    ["no", "not", "none", "false", "negative"].contains(&&*label)
        || ["no", "not", "non"].into_iter().any(is_inserted)
        || ["un", "in", "dis"].into_iter().any(is_prefix)
}

/// The index of the class that satisfies `predicate`, if exactly one does.
fn find_unique(classes: &[String], predicate: impl Fn(&str) -> bool) -> Option<usize> {
    let mut matches = (0..classes.len()).filter(|&class| predicate(&classes[class]));
    matches.next().filter(|_| matches.next().is_none())
}

impl Dataset {
    /// Sets [`Dataset::positive`] by [`choose_positive_class`]. The labels of a test file have no influence.
    pub(crate) fn set_positive_class(&mut self, declared: Option<&str>) -> Result<()> {
        let counts = self.count_training_classes();
        self.positive = choose_positive_class(&self.classes[..counts.len()], &counts, declared)?;
        Ok(())
    }
}
