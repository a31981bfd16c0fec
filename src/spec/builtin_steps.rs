//! The built-in step types, in the order in which they are listed, and the readers of their keys.

use super::learners::scale::read_scale_with_default;
use super::registry::Registry;
use super::step_registry::{TFIDF_TYPE, box_step};
use crate::error::Result;
use crate::learn::step::Step;
use crate::preprocessing::feature_scores::FeatureScore;
use crate::preprocessing::impute::{Impute, ImputeParams, ImputeStrategy};
use crate::preprocessing::pca::step::{COMPONENT_COUNT_RANGE, Components, Pca, PcaParams, VARIANCE_FRACTION_RANGE};
use crate::preprocessing::sampling::{Oversample, RATIO_RANGE, SamplingParams, Undersample};
use crate::preprocessing::select_features::{FEATURE_COUNT_RANGE, SelectFeatures, SelectFeaturesParams};
use crate::preprocessing::smote::{NEIGHBOR_COUNT_RANGE, Smote, SmoteParams};
use crate::preprocessing::target_encode::{SMOOTHING_RANGE, Smoothing, TargetEncode, TargetEncodeParams};
use crate::preprocessing::tfidf::params::{Analyzer, MIN_DF_RANGE, NGRAM_LENGTH_RANGE, NgramRange, TfidfParams};
use crate::preprocessing::tfidf::step::Tfidf;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Flag, Kind, List};
use crate::settings::node::Node;
use serde_json::{Value as Json, json};

impl Registry {
    pub(super) fn with_builtin_steps(self) -> Self {
        self.with_step(
            TFIDF_TYPE,
            "Replaces text columns by weighted term counts. Text gets it by default.",
            read_tfidf,
        )
        .with_step("impute", "Replaces missing values by a statistic of the training rows.", read_impute)
        .with_step("select_features", "Keeps the columns with the highest univariate scores.", read_select_features)
        .with_step("pca", "Replaces the columns by their leading principal components.", read_pca)
        .with_step("target_encode", "Replaces categories by cross-fitted class frequencies.", read_target_encode)
        .with_step("oversample", "Repeats random training rows of the smaller classes.", read_oversample)
        .with_step("undersample", "Removes random training rows of the larger classes.", read_undersample)
        .with_step("smote", "Interpolates new training rows of the smaller classes.", read_smote)
    }
}

fn read_tfidf(keys: &mut Keys) -> Box<dyn Step> {
    let default = TfidfParams::default();
    let analyzers = Choice(&[("word", Analyzer::Word), ("char", Analyzer::Char)]);
    let ngrams_help = "The most consecutive words or characters in a term, or a pair [shortest, longest].";
    let params = TfidfParams {
        ngrams: keys.value("ngrams", NgramsKind, default.ngrams, ngrams_help),
        analyzer: keys.value("analyzer", analyzers, default.analyzer, "Whether terms consist of words or characters."),
        min_df: keys.value(
            "min_df",
            MIN_DF_RANGE,
            default.min_df,
            "The number of training rows that must have a term.",
        ),
        sublinear: keys.value("sublinear", Flag, default.sublinear, "Whether a count becomes 1 + ln(count)."),
        idf: keys.value("idf", Flag, default.idf, "Whether it is multiplied by the inverse document frequency."),
        normalize: keys.value("normalize", Flag, default.normalize, "Whether each text's vector has length 1."),
    };
    box_step(keys, Tfidf::new(params))
}

fn read_impute(keys: &mut Keys) -> Box<dyn Step> {
    let default = ImputeParams::default();
    let strategies = Choice(&[("mean", ImputeStrategy::Mean), ("median", ImputeStrategy::Median)]);
    let strategy_help = "What replaces a missing number; a missing category gets the most frequent one.";
    let indicator_help = "Whether to add a 0/1 column for each column with a missing training value.";
    Box::new(Impute::new(ImputeParams {
        strategy: keys.value("strategy", strategies, default.strategy, strategy_help),
        indicator: keys.value("indicator", Flag, default.indicator, indicator_help),
    }))
}

fn read_select_features(keys: &mut Keys) -> Box<dyn Step> {
    let default = SelectFeaturesParams::default();
    let scores = Choice(&[
        ("anova", FeatureScore::Anova),
        ("chi2", FeatureScore::Chi2),
        ("mutual_information", FeatureScore::MutualInformation),
    ]);
    let params = SelectFeaturesParams {
        k: keys.read_required("k", FEATURE_COUNT_RANGE, "The number of columns to keep.").unwrap_or(default.k),
        score: keys.value("score", scores, default.score, "The statistic that ranks the columns."),
    };
    box_step(keys, SelectFeatures::new(params))
}

fn read_pca(keys: &mut Keys) -> Box<dyn Step> {
    let default = PcaParams::default();
    let description = "The number of components, or the fraction of the variance that they must explain.";
    let params = PcaParams {
        components: keys.value("components", ComponentsKind, default.components, description),
        scale: read_scale_with_default(keys, default.scale),
    };
    box_step(keys, Pca::new(params))
}

fn read_target_encode(keys: &mut Keys) -> Box<dyn Step> {
    let description = "The number of rows that the overall class frequency counts as; `auto` is empirical Bayes.";
    let smoothing = keys.value("smoothing", SmoothingKind, Smoothing::default(), description);
    box_step(keys, TargetEncode::new(TargetEncodeParams { smoothing }))
}

fn read_ratio(keys: &mut Keys) -> f64 {
    let description = "The size of the smallest class afterwards, as a fraction of the largest.";
    keys.value("ratio", RATIO_RANGE, SamplingParams::default().ratio, description)
}

fn read_oversample(keys: &mut Keys) -> Box<dyn Step> {
    let params = SamplingParams { ratio: read_ratio(keys) };
    box_step(keys, Oversample::new(params))
}

fn read_undersample(keys: &mut Keys) -> Box<dyn Step> {
    let params = SamplingParams { ratio: read_ratio(keys) };
    box_step(keys, Undersample::new(params))
}

fn read_smote(keys: &mut Keys) -> Box<dyn Step> {
    let default = SmoteParams::default();
    let description = "The number of nearest neighbors in a row's class, of which one is its second parent.";
    let params = SmoteParams {
        ratio: read_ratio(keys),
        k: keys.value("k", NEIGHBOR_COUNT_RANGE, default.k, description),
        scale: read_scale_with_default(keys, default.scale),
    };
    box_step(keys, Smote::new(params))
}

/// The [`Kind`] of `ngrams`: the longest length, or the shortest and the longest.
struct NgramsKind;

impl Kind for NgramsKind {
    type Value = NgramRange;

    fn read(&self, node: &Node) -> Result<NgramRange> {
        match List(NGRAM_LENGTH_RANGE).read(node)?[..] {
            [max] if !node.to_json().is_array() => Ok(NgramRange { min: 1, max }),
            [min, max] => Ok(NgramRange { min, max }),
            _ => Err(node.create_mismatch_error("a length, or a pair of lengths such as `[2, 4]`")),
        }
    }

    fn write(&self, &NgramRange { min, max }: &NgramRange) -> Json {
        if min == 1 { json!(max) } else { json!([min, max]) }
    }

    fn json_schema(&self) -> Json {
        let length = NGRAM_LENGTH_RANGE.json_schema();
        json!({"anyOf": [length, {"type": "array", "items": length, "minItems": 2, "maxItems": 2}]})
    }
}

/// The [`Kind`] of `components`: a count, or a fraction below 1.
struct ComponentsKind;

impl Kind for ComponentsKind {
    type Value = Components;

    fn read(&self, node: &Node) -> Result<Components> {
        let count = COMPONENT_COUNT_RANGE.read(node).map(Components::Count);
        count
            .or_else(|_| VARIANCE_FRACTION_RANGE.read(node).map(Components::VarianceFraction))
            .map_err(|_| node.create_mismatch_error("an integer of at least 1, or a fraction above 0 and below 1"))
    }

    fn write(&self, value: &Components) -> Json {
        match value {
            Components::Count(count) => json!(count),
            Components::VarianceFraction(fraction) => json!(fraction),
        }
    }

    fn json_schema(&self) -> Json {
        json!({"anyOf": [COMPONENT_COUNT_RANGE.json_schema(), VARIANCE_FRACTION_RANGE.json_schema()]})
    }
}

/// The [`Kind`] of `smoothing`: `auto`, or a number.
struct SmoothingKind;

impl Kind for SmoothingKind {
    type Value = Smoothing;

    fn read(&self, node: &Node) -> Result<Smoothing> {
        if node.to_json() == "auto" {
            return Ok(Smoothing::Auto);
        }
        let smoothing = SMOOTHING_RANGE.read(node).map(Smoothing::Fixed);
        smoothing.map_err(|_| node.create_mismatch_error("`auto` or a number of at least 0"))
    }

    fn write(&self, value: &Smoothing) -> Json {
        match value {
            Smoothing::Auto => json!("auto"),
            Smoothing::Fixed(weight) => json!(weight),
        }
    }

    fn json_schema(&self) -> Json {
        json!({"anyOf": [{"const": "auto"}, SMOOTHING_RANGE.json_schema()]})
    }
}
