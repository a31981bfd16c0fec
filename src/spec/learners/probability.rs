//! The `probability` key of a learner whose scores only rank unless they are calibrated.

use crate::settings::keys::Keys;
use crate::settings::kinds::Flag;
use crate::spec::registry::LearnerReader;

/// Reads the key, whose default is whether the learner's scores are used as probabilities.
pub(crate) fn read_probability(keys: &mut Keys, reader: &LearnerReader) -> bool {
    let description =
        "Calibrates the scores by inner cross-validation; on by default where a metric or a soft vote needs it.";
    let default = reader.needs_probabilities() && !keys.is_null("probability");
    keys.value("probability", Flag, default, description)
}
