//! The data sets that are embedded in the binary. `extract.py` writes their files.

use crate::error::Result;
use crate::io::assemble::ParsedDataset;
use crate::io::options::{NameRef, ReadOptions};
use crate::io::source::Source;

/// A data set that needs no file.
#[derive(Debug)]
pub(crate) struct BuiltinDataset {
    /// The name in a spec.
    pub name: &'static str,
    /// What is predicted, from what.
    pub description: &'static str,
    /// Its creators, and the package from which this copy was extracted.
    pub credit: &'static str,
    /// Whether every feature is categorical; otherwise every one is numeric.
    is_categorical: bool,
    csv: &'static str,
}

macro_rules! builtins {
    ($($name:literal, $is_categorical:literal, $description:literal, $creators:literal, $copy:literal;)*) => {
        &[$(BuiltinDataset {
            name: $name,
            description: $description,
            credit: concat!($creators, "; as ", $copy, " ships it"),
            is_categorical: $is_categorical,
            csv: include_str!(concat!($name, ".csv")),
        }),*]
    };
}

/// Every built-in data set.
pub(crate) const BUILTIN_DATASETS: &[BuiltinDataset] = builtins! {
    "iris", false, "Iris species from flower measurements", "R. A. Fisher and E. Anderson", "scikit-learn";
    "wine", false, "Wine cultivars from chemical analysis", "M. Forina et al.", "scikit-learn";
    "wdbc", false, "Breast tumours from images of cell nuclei",
        "W. H. Wolberg, W. N. Street and O. L. Mangasarian", "scikit-learn";
    "breast_w", false, "Breast tumours from cytology grades", "W. H. Wolberg and O. L. Mangasarian", "mlbench";
    "ionosphere", false, "Good and bad radar returns", "V. Sigillito et al.", "mlbench";
    "glass", false, "Glass types from oxide content", "B. German", "mlbench";
    "sonar", false, "Mines and rocks from sonar echoes", "R. P. Gorman and T. Sejnowski", "mlbench";
    "vehicle", false, "Vehicles from their silhouettes", "J. P. Siebert, Turing Institute", "mlbench";
    "soybean", true, "Soybean diseases from symptoms", "R. S. Michalski and R. L. Chilausky", "mlbench";
    "vote", true, "Party from votes in the US Congress of 1984",
        "Congressional Quarterly Almanac and J. Schlimmer", "mlbench";
};

impl BuiltinDataset {
    /// The built-in data set called `name`.
    pub(crate) fn from_name(name: &str) -> Option<&'static Self> {
        BUILTIN_DATASETS.iter().find(|set| set.name == name)
    }

    /// Parses the embedded CSV file.
    pub(crate) fn read(&self, options: &ReadOptions) -> Result<ParsedDataset> {
        let mut options = ReadOptions { header: Some(true), separator: Some(b','), ..options.clone() };
        if self.is_categorical {
            let names = (1..).zip(self.csv.lines().next().unwrap_or_default().split(','));
            let is_declared_numeric = |number: usize, name: &str| {
                let mut declared = options.numeric.iter();
                declared.any(|column| column.text.eq_ignore_ascii_case(name) || column.text.parse() == Ok(number))
            };
            let categorical =
                names.filter(|&(number, name)| !is_declared_numeric(number, name)).map(|(_, name)| NameRef::from(name));
            options.categorical.extend(categorical);
        }
        Source::Bytes(self.csv.as_bytes(), self.name.as_ref()).read(&options)
    }
}

/// The built-in data set called `name`, without leak control.
#[cfg(test)]
pub(crate) fn read_builtin(name: &str) -> Option<crate::data::dataset::Dataset> {
    Some(BuiltinDataset::from_name(name)?.read(&ReadOptions::default()).ok()?.data)
}
