//! The `resampling` key.

use crate::data::dataset::Dataset;
use crate::data::timeline::Gap;
use crate::error::{Result, SourceLocation};
use crate::io::splits_file::read_splits_file;
use crate::resample::method::{BootstrapEstimator, ResamplingMethod};
use crate::resample::outer::Splits;
use crate::resample::resampling::{
    DEFAULT_FOLD_COUNT, DEFAULT_TIME_SERIES_FOLD_COUNT, FOLDS_RANGE, REPEATS_RANGE, Resampling, TEST_FRACTION_RANGE,
};
use crate::settings::keys::{KeyInfo, Keys};
use crate::settings::kinds::{Choice, Count, Flag, Kind, Name};
use crate::settings::node::Node;
use crate::system::paths::format_relative_path;
use serde_json::{Value as Json, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const METHOD_NAMES: [&str; 6] = ["cv", "holdout", "loo", "bootstrap", "time_series", "given"];
const DEFAULT_METHOD_NAME: &str = "cv";
const ESTIMATORS: [(&str, BootstrapEstimator); 3] =
    [("oob", BootstrapEstimator::Oob), ("b632", BootstrapEstimator::B632), ("b632plus", BootstrapEstimator::B632Plus)];

/// A validated `resampling` key.
#[derive(Clone, Debug)]
pub(crate) struct ResamplingSpec {
    /// The method with its parameters.
    pub method: ResamplingMethod,
    /// The file of splits, for `method: given`.
    pub file: Option<PathBuf>,
    /// The value with every default filled in.
    pub settings: Json,
    /// The location of `folds`, or of the whole value if that key is absent.
    location: SourceLocation,
}

impl Default for ResamplingSpec {
    fn default() -> Self {
        ResamplingKind(Path::new("")).read(&Node::from_json(&json!({}))).expect("the defaults are valid")
    }
}

impl ResamplingSpec {
    /// The default for a data set with a `time` column.
    pub(super) fn for_time_series() -> Self {
        ResamplingKind(Path::new("")).read(&Node::from_json(&json!("time_series"))).expect("the defaults are valid")
    }

    /// Reads or generates the splits of `data`, the data set called `name`.
    pub(crate) fn create_splits(&self, data: Arc<Dataset>, name: &str, seed: u64) -> Result<Splits> {
        match &self.file {
            Some(file) => read_splits_file(file, name)
                .and_then(|splits| Splits::from_predefined(data, splits))
                .map_err(|error| error.in_file(file)),
            None => Resampling::from_method(self.method)
                .and_then(|resampling| Splits::generate(data, name, resampling, seed))
                .map_err(|error| error.or_at(&self.location)),
        }
    }
}

/// The [`Kind`] of the `resampling` key, for a spec in the given directory.
#[derive(Clone, Copy)]
pub(crate) struct ResamplingKind<'a>(pub &'a Path);

impl ResamplingKind<'_> {
    /// The name and the keys of each method.
    pub(crate) fn describe_methods() -> Vec<(&'static str, Vec<KeyInfo>)> {
        let describe_keys = |name| Keys::describe_keys(|keys| ResamplingKind(Path::new("")).read_method(name, keys));
        METHOD_NAMES.map(|name| (name, describe_keys(name))).into()
    }

    /// Reads the keys of the method `name`. Returns the method, and the file of splits if it has one.
    fn read_method(self, name: &str, keys: &mut Keys) -> (ResamplingMethod, Option<PathBuf>) {
        let read_repeats = |keys: &mut Keys| {
            keys.value("repeats", REPEATS_RANGE, 1, "The number of repetitions, each with its own shuffle.")
        };
        let read_stratify =
            |keys: &mut Keys| keys.value("stratify", Flag, true, "Preserve the class proportions in every split.");
        let method = match name {
            "cv" => ResamplingMethod::Cv {
                folds: keys.value("folds", FOLDS_RANGE, DEFAULT_FOLD_COUNT, "The number of folds in each repeat."),
                repeats: read_repeats(keys),
                stratify: read_stratify(keys),
            },
            "holdout" => ResamplingMethod::Holdout {
                test_fraction: keys.value(
                    "test_fraction",
                    TEST_FRACTION_RANGE,
                    0.3,
                    "The fraction of the rows in the test set.",
                ),
                repeats: read_repeats(keys),
                stratify: read_stratify(keys),
            },
            "bootstrap" => ResamplingMethod::Bootstrap {
                samples: keys.value("samples", REPEATS_RANGE, 100, "The number of bootstrap samples."),
                estimator: keys.value(
                    "estimator",
                    Choice(&ESTIMATORS),
                    BootstrapEstimator::B632Plus,
                    "How accuracy and error are estimated.",
                ),
            },
            "time_series" => ResamplingMethod::TimeSeries {
                folds: keys.value("folds", FOLDS_RANGE, DEFAULT_TIME_SERIES_FOLD_COUNT, "The number of test periods."),
                gap: keys.value(
                    "gap",
                    GapKind,
                    Gap::Instants(0),
                    "Left out before each test period: a number of distinct times, or a duration such as 7d.",
                ),
            },
            "given" => {
                let path = keys.read_required("path", Name, "A file as `foldwise splits` writes it.");
                return (ResamplingMethod::Given, path.map(|path| self.0.join(path)));
            }
            _ => ResamplingMethod::Loo,
        };
        (method, None)
    }
}

impl Kind for ResamplingKind<'_> {
    type Value = ResamplingSpec;

    fn read(&self, node: &Node) -> Result<ResamplingSpec> {
        let map = node.expand_shorthand("method");
        let methods = METHOD_NAMES.map(|name| (name, name));
        let name = map.get("method").map_or(Ok(DEFAULT_METHOD_NAME), |node| Choice(&methods).read(node))?;
        let ((method, file), mut settings) = Keys::read(&map, |keys| {
            keys.value("method", Choice(&methods), DEFAULT_METHOD_NAME, "How the rows are split.");
            self.read_method(name, keys)
        })?;
        if let Some(file) = &file {
            settings["path"] = format_relative_path(file, self.0).into();
        }
        Ok(ResamplingSpec { method, file, settings, location: map.get("folds").unwrap_or(&map).location() })
    }

    fn write(&self, value: &ResamplingSpec) -> Json {
        value.settings.clone()
    }

    fn json_schema(&self) -> Json {
        let mut variants = Vec::new();
        for (name, keys) in Self::describe_methods() {
            let mut schema = Keys::build_schema(&keys);
            schema["properties"]["method"] = json!({"const": name});
            if let Some(required) = schema["required"].as_array_mut()
                && name != DEFAULT_METHOD_NAME
            {
                required.push("method".into());
            }
            variants.push(schema);
        }
        variants.push(json!({"enum": METHOD_NAMES}));
        json!({"anyOf": variants})
    }
}

/// A number of instants, or a duration such as `7d`.
struct GapKind;

impl Kind for GapKind {
    type Value = Gap;

    fn read(&self, node: &Node) -> Result<Gap> {
        let parse_duration = || humantime::parse_duration(&node.to_text()?).ok().map(Gap::Duration);
        Count::from(0).read(node).ok().map(Gap::Instants).or_else(parse_duration).ok_or_else(|| {
            node.create_mismatch_error("an integer of at least 0, or a duration")
                .with_help("write a number of distinct times, such as `3`, or a duration, such as `7d` or `12h`")
        })
    }

    fn write(&self, gap: &Gap) -> Json {
        match *gap {
            Gap::Instants(count) => json!(count),
            Gap::Duration(duration) => json!(format_duration(duration)),
        }
    }

    fn json_schema(&self) -> Json {
        json!({"type": ["integer", "string"], "minimum": 0, "examples": [0, "7d"]})
    }
}

/// `duration` as `gap` reads it. Days are the largest unit, since months and years have no fixed length.
pub(crate) fn format_duration(duration: Duration) -> String {
    const SECONDS_PER_DAY: u64 = 86_400;
    let day_count = duration.as_secs() / SECONDS_PER_DAY;
    let remainder = duration - Duration::from_secs(day_count * SECONDS_PER_DAY);
    match (day_count, remainder.is_zero()) {
        (_, true) => format!("{day_count}d"),
        (0, false) => humantime::format_duration(remainder).to_string(),
        (_, false) => format!("{day_count}d {}", humantime::format_duration(remainder)),
    }
}
