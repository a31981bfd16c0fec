//! Safe file names for data sets and learners. Only the ASCII letters and digits of a name are used.

use std::collections::HashSet;

const MAX_SLUG_LENGTH: usize = 48;

/// Makes a unique slug of `a-z`, `0-9` and `-` for each name. File names join slugs with `_`, so they cannot collide,
/// even on a case-insensitive file system.
pub(crate) fn make_unique_slugs<'a>(names: impl IntoIterator<Item = &'a String>, fallback: &str) -> Vec<String> {
    let mut used_slugs = HashSet::new();
    let slug = |(index, name): (usize, &String)| {
        let words: Vec<&str> =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut slug = if words.is_empty() { format!("{fallback}-{}", index + 1) } else { words.join("-") };
        slug.make_ascii_lowercase();
        slug.truncate(MAX_SLUG_LENGTH);
        while !used_slugs.insert(slug.clone()) {
            slug = format!("{slug}-{}", index + 1);
        }
        slug
    };
    names.into_iter().enumerate().map(slug).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn slugs_are_plain_and_distinct() {
        let names = ["../up", "Up", "up-2", "数据", "svm[c=0.1]", "set 4"].map(String::from);
        assert_eq!(super::make_unique_slugs(&names, "set"), ["up", "up-2", "up-2-3", "set-4", "svm-c-0-1", "set-4-6"]);
    }
}
