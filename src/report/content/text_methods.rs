//! The sentences of the methods paragraph about text columns.

use super::context::{ReportContext, collect_distinct};
use crate::spec::step_registry::{PREPROCESS_KEY, TFIDF_TYPE};
use crate::text::join_with_and;
use serde_json::Value as Json;

/// How text reaches a learner.
#[derive(Clone, Copy, PartialEq)]
enum TextPath {
    DefaultTfidf,
    ListedTfidf,
    /// An external program receives the text.
    Raw,
}

/// The path to each of the innermost learners of `settings`.
fn list_text_paths(settings: &Json) -> Vec<TextPath> {
    if settings[PREPROCESS_KEY].as_array().into_iter().flatten().any(|step| step["type"] == TFIDF_TYPE) {
        return vec![TextPath::ListedTfidf];
    }
    if settings["type"] == "command" || (settings["type"] == "python" && settings["input"] == "frame") {
        return vec![TextPath::Raw];
    }
    let members = settings["of"].as_array().into_iter().flatten();
    let paths: Vec<TextPath> = settings.get("base").into_iter().chain(members).flat_map(list_text_paths).collect();
    if paths.is_empty() { vec![TextPath::DefaultTfidf] } else { paths }
}

impl ReportContext<'_> {
    /// Which columns were text, and what each learner received of them.
    pub(super) fn describe_text(&self) -> Vec<String> {
        let Some(columns) = self.join_phrases_by_dataset("; ", |entry, _| {
            Some(join_with_and(&entry.text_columns)).filter(|names| !names.is_empty())
        }) else {
            return Vec::new();
        };
        let join_names = |path: TextPath| {
            let learners = self.manifest.learners.iter();
            let matching = learners.filter(|learner| list_text_paths(&learner.settings).contains(&path));
            let names = matching.map(|learner| learner.grid.as_ref().map_or(&learner.name, |point| &point.learner));
            Some(join_with_and(collect_distinct(names))).filter(|names| !names.is_empty())
        };
        let default_names = join_names(TextPath::DefaultTfidf);
        let has_tfidf = default_names.is_some() || join_names(TextPath::ListedTfidf).is_some();
        let sentences = [
            Some(format!("These columns were read as text: {columns}.")),
            default_names.map(|names| {
                format!(
                    "For {names}, each text became a unit-length TF-IDF vector of its words, before any other step."
                )
            }),
            has_tfidf.then(|| {
                "For TF-IDF, text was normalised (NFKC, lower case), any words were segmented by Unicode's rules, with \
                 character pairs in scripts without spaces, and the vocabulary and document frequencies came from the \
                 training rows of each split only."
                    .to_owned()
            }),
            join_names(TextPath::Raw).map(|names| format!("The external code of {names} received the text itself.")),
        ];
        sentences.into_iter().flatten().collect()
    }
}
