//! Heuristics that infer a column's role from its name.

const SUBJECT_WORDS: [&str; 22] = [
    "patient",
    "pat",
    "subject",
    "subj",
    "participant",
    "respondent",
    "volunteer",
    "donor",
    "speaker",
    "writer",
    "person",
    "individual",
    "user",
    "customer",
    "cust",
    "client",
    "member",
    "student",
    "employee",
    "animal",
    "mouse",
    "household",
];
/// Subject words that have other common meanings, and so indicate an id only with a suffix.
const AMBIGUOUS_SUBJECT_WORDS: [&str; 5] = ["pat", "person", "member", "household", "mouse"];
const SUBJECT_ID_NAMES: [&str; 6] = ["id", "mrn", "pid", "ptid", "usubjid", "qid"];
const RECORD_WORDS: [&str; 14] = [
    "row",
    "record",
    "sample",
    "case",
    "serial",
    "obs",
    "observation",
    "line",
    "instance",
    "entry",
    "specimen",
    "accession",
    "ref",
    "reference",
];
const ROW_ID_NAMES: [&str; 12] =
    ["index", "idx", "no", "nr", "row", "record", "serial", "sample", "case", "ref", "name", "unnamed0"];
/// Strong suffixes indicate an id after any word; weak ones only after a subject or record word.
const STRONG_SUFFIXES: [&str; 7] = ["id", "uid", "uuid", "guid", "no", "nr", "nbr"];
const WEAK_SUFFIXES: [&str; 7] = ["num", "number", "code", "key", "name", "index", "identifier"];
const TARGET_NAMES: [&str; 9] =
    ["class", "classes", "classlabel", "label", "labels", "target", "targetclass", "outcome", "y"];

/// The kind of id that a column's name suggests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum IdName {
    /// Such as `patient_id` or `SubjectNo`.
    SubjectId,
    /// Such as `subject`, which could also hold categories.
    Subject,
    /// Such as `sample_no` or `store_id`.
    OtherId,
}

/// The lower-case words of `name`, split at punctuation and at the capitals of camel case.
fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl IdName {
    pub(crate) fn classify(name: &str) -> Option<Self> {
        let words = split_words(name);
        let joined = words.concat();
        let has_id_affix = |stems: &[&str]| {
            let mut suffixes = STRONG_SUFFIXES.iter().chain(&WEAK_SUFFIXES);
            suffixes.any(|suffix| joined.strip_suffix(suffix).is_some_and(|stem| stems.contains(&stem)))
                || joined.strip_prefix("id").is_some_and(|stem| stems.contains(&stem))
        };
        if SUBJECT_ID_NAMES.contains(&&*joined) || has_id_affix(&SUBJECT_WORDS) {
            return Some(Self::SubjectId);
        }
        if SUBJECT_WORDS.contains(&&*joined) && !AMBIGUOUS_SUBJECT_WORDS.contains(&&*joined) {
            return Some(Self::Subject);
        }
        let is_id = ROW_ID_NAMES.contains(&&*joined)
            || has_id_affix(&RECORD_WORDS)
            || STRONG_SUFFIXES.contains(&&**words.last()?)
            || words[0] == "id";
        is_id.then_some(Self::OtherId)
    }
}

/// Whether `name` is a conventional target name. `y` is treated as a coordinate if `all_names` contains `x`.
pub(crate) fn is_target_name<'a>(name: &str, mut all_names: impl Iterator<Item = &'a str>) -> bool {
    let joined = split_words(name).concat();
    TARGET_NAMES.contains(&&*joined) && !(joined == "y" && all_names.any(|other| other.eq_ignore_ascii_case("x")))
}

/// Whether `name` is a usual one for a column of prose.
pub(crate) fn is_text_name(name: &str) -> bool {
    const TEXT_NAMES: [&str; 9] =
        ["text", "message", "body", "content", "comment", "review", "sentence", "sms", "tweet"];
    TEXT_NAMES.iter().any(|text_name| text_name.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::IdName;

    #[test]
    fn id_names_are_distinguished_from_feature_names() {
        for name in ["patient_id", "PatientID", "patientid", "Subject No.", "id_user", "MRN", "patient_nbr", "Id"] {
            assert_eq!(IdName::classify(name), Some(IdName::SubjectId), "{name}");
        }
        for name in ["sample_no", "PassengerId", "RowNumber", "Unnamed: 0", "S.No", "id_paciente", "index"] {
            assert_eq!(IdName::classify(name), Some(IdName::OtherId), "{name}");
        }
        assert_eq!(IdName::classify("subject#"), Some(IdName::Subject));
        for name in ["patient_age", "body_mass_index", "uric acid", "lipid", "Reynolds number", "no_of_rooms", "", "#3"]
        {
            assert_eq!(IdName::classify(name), None, "{name}");
        }
    }
}
