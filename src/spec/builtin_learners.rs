//! The built-in learner types, in the order in which they are listed.

use super::learners::gradient_boosting::read_gradient_boosting;
#[cfg(feature = "linfa")]
use super::learners::linfa;
use super::learners::tuning::read_tuned_learner;
use super::learners::{ensemble, majority};
use super::registry::Registry;
use super::search_spaces::SEARCH_SPACES;

impl Default for Registry {
    /// foldwise's own learners and steps, and linfa's learners.
    fn default() -> Self {
        Self::new(read_tuned_learner)
            .with_builtin_steps()
            // Trees.
            .with("tree", "A decision tree: CART, or C4.5 by its keys.", super::learners::tree::read_tree)
            // Support vector machines.
            .with("svm", "A kernel support vector machine, one-vs-one.", super::learners::svm::read_svm)
            .with("linear_svm", "A linear SVM for large data, one-vs-rest.", super::learners::svm::read_linear_svm)
            // Nearest neighbours.
            .with("knn", "A vote of the k nearest training rows.", super::learners::knn::read_knn)
            // Logistic regression and naive Bayes.
            .with("logistic", "Logistic regression, multinomial.", super::learners::logistic::read_logistic)
            .with(
                "naive_bayes",
                "Naive Bayes for numbers, categories and counts.",
                super::learners::naive_bayes::read_naive_bayes,
            )
            // Ensembles, and the baseline.
            .with("bagging", "A vote of models fitted on bootstrap samples.", ensemble::read_bagging)
            .with("forest", "A random forest: bagged trees that sample features.", ensemble::read_forest)
            .with("extra_trees", "A forest with random thresholds and no bootstrap.", ensemble::read_extra_trees)
            .with("adaboost", "AdaBoost (SAMME), which reweights misclassified rows.", ensemble::read_adaboost)
            .with("gradient_boosting", "Gradient-boosted trees on histograms.", read_gradient_boosting)
            .with("voting", "A vote of different learners.", ensemble::read_voting)
            .with("stacking", "Learners combined by their out-of-fold predictions.", ensemble::read_stacking)
            .with("majority", "Predicts the most frequent class of the training rows.", majority::read_majority)
            .with_search_spaces(SEARCH_SPACES)
            .with_linfa_types()
            // External programs.
            .with("python", "A scikit-learn-style estimator, by its import path.", super::learners::python::read_python)
            .with("command", "Your own program, run on each split.", super::learners::command::read_command)
    }
}

impl Registry {
    #[cfg(feature = "linfa")]
    fn with_linfa_types(self) -> Self {
        self.with("linfa_tree", "linfa's decision tree.", linfa::read_tree)
            .with("linfa_svm", "linfa's SVM, one-vs-one.", linfa::read_svm)
            .with("linfa_bagging", "linfa's bagged trees.", linfa::read_bagging)
            .with("linfa_adaboost", "linfa's AdaBoost, by resampling.", linfa::read_adaboost)
            .with("linfa_logistic", "linfa's logistic regression.", linfa::read_logistic)
            .with("linfa_ftrl", "linfa's online logistic regression, FTRL-Proximal.", linfa::read_ftrl)
            .with("linfa_bayes", "linfa's Gaussian, multinomial or Bernoulli naive Bayes.", linfa::read_naive_bayes)
    }

    #[cfg(not(feature = "linfa"))]
    fn with_linfa_types(self) -> Self {
        self
    }
}

#[cfg(all(test, not(feature = "linfa")))]
mod tests {
    use super::*;

    #[test]
    fn a_linfa_type_names_the_missing_feature() {
        let error = Registry::default().read_learner(&serde_json::json!({"type": "linfa_svm", "c": 1})).err().unwrap();
        assert!(error.to_string().contains("requires the Cargo feature `linfa`"), "{error}");
    }
}
