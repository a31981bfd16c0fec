//! The keys of `naive_bayes`.

use crate::classifiers::naive_bayes::learner::NaiveBayes;
use crate::classifiers::naive_bayes::params::{ALPHA_RANGE, Distribution, NaiveBayesParams};
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::Choice;
use crate::spec::registry::{LearnerReader, box_learner};

/// Reads a learner of type `naive_bayes`.
pub(crate) fn read_naive_bayes(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let defaults = NaiveBayesParams::default();
    let distributions = [
        ("auto", Distribution::Auto),
        ("gaussian", Distribution::Gaussian),
        ("multinomial", Distribution::Multinomial),
        ("bernoulli", Distribution::Bernoulli),
    ];
    let params = NaiveBayesParams {
        distribution: keys.value(
            "distribution",
            Choice(&distributions),
            defaults.distribution,
            "The distribution of numeric columns; `auto` is `multinomial` for sparse counts, else `gaussian`.",
        ),
        alpha: keys.value(
            "alpha",
            ALPHA_RANGE,
            defaults.alpha,
            "The pseudo-count that smooths every distribution but the Gaussian.",
        ),
    };
    box_learner(keys, NaiveBayes::new(params))
}
