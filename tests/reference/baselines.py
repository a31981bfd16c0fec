"""Writes baselines.json, with scikit-learn's probabilities for logistic regression and naive Bayes.

Run it as `python tests/reference/baselines.py`, after svm.py. Every seventh row is a test row.
"""

import json
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from svm import CATEGORICAL_DATASETS, MAX_SCORE_COLUMNS, REFERENCE_DIRECTORY, Case, build_preprocessor, load_dataset

MAX_TEST_ROWS = 40

CASES = [
    Case("wdbc", {"type": "logistic"}),
    Case("wdbc", {"type": "logistic", "scale": "none"}),
    Case("wdbc", {"type": "logistic", "scale": "minmax", "c": 1000}),
    Case("sonar", {"type": "logistic", "c": 0.001}),
    Case("breast_w", {"type": "logistic", "class_weight": "balanced"}),
    Case("vote", {"type": "logistic", "class_weight": {"democrat": 3}}),
    Case("iris", {"type": "logistic", "scale": "none", "c": 100000}),
    Case("vehicle", {"type": "logistic"}),
    Case("glass", {"type": "logistic", "class_weight": "balanced", "c": 10}),
    Case("soybean", {"type": "logistic"}),
    Case("words", {"type": "logistic"}),
    Case("words", {"type": "logistic", "scale": "standard"}),
    Case("wdbc", {"type": "logistic", "penalty": "l1"}),
    Case("ionosphere", {"type": "logistic", "penalty": "l1", "c": 0.1, "class_weight": "balanced"}),
    Case("wine", {"type": "logistic", "penalty": "l1"}),
    Case("glass", {"type": "logistic", "penalty": "l1", "c": 0.5}),
    Case("words", {"type": "logistic", "penalty": "l1"}),
    Case("wdbc", {"type": "naive_bayes"}),
    Case("ionosphere", {"type": "naive_bayes"}),
    Case("glass", {"type": "naive_bayes"}),
    Case("vote", {"type": "naive_bayes", "alpha": 0.5}),
    Case("words", {"type": "naive_bayes"}),
    Case("words", {"type": "naive_bayes", "distribution": "gaussian"}),
    Case("words", {"type": "naive_bayes", "distribution": "bernoulli", "alpha": 0.1}),
    Case("wine", {"type": "naive_bayes", "distribution": "multinomial", "alpha": 2}),
    Case("ionosphere", {"type": "naive_bayes", "distribution": "bernoulli"}),
]


def build_logistic(case: Case, columns: list[Any], classes: list[str]) -> Any:
    settings = case.settings
    class_weight = settings.get("class_weight")
    if isinstance(class_weight, dict):
        class_weight = {classes.index(label): weight for label, weight in class_weight.items()}
    is_l1 = settings.get("penalty") == "l1"
    # It runs to convergence: at the default tolerance, its probabilities have errors above 0.01.
    classifier = LogisticRegression(
        C=settings.get("c", 1),
        l1_ratio=float(is_l1),
        solver="saga" if is_l1 else "newton-cg",
        class_weight=class_weight,
        tol=1e-10,
        max_iter=1_000_000,
        random_state=0,
    )
    scale = settings.get("scale", "none" if case.dataset_name == "words" else "standard")
    return make_pipeline(build_preprocessor(case.dataset_name, scale, columns), classifier)


def build_naive_bayes(case: Case) -> Any:
    alpha = case.settings.get("alpha", 1)
    if case.dataset_name in CATEGORICAL_DATASETS:
        return make_pipeline(OrdinalEncoder(), CategoricalNB(alpha=alpha))
    classifiers = {
        "gaussian": GaussianNB(),
        "multinomial": MultinomialNB(alpha=alpha),
        "bernoulli": BernoulliNB(alpha=alpha),
    }
    return classifiers[case.settings.get("distribution", "multinomial" if case.dataset_name == "words" else "gaussian")]


def compute_reference(case: Case) -> dict[str, Any]:
    features, text_labels = load_dataset(case.dataset_name)
    labels, classes = pd.factorize(text_labels)
    is_logistic = case.settings["type"] == "logistic"
    model = build_logistic(case, list(features.columns), list(classes)) if is_logistic else build_naive_bayes(case)
    # scikit-learn's naive Bayes takes no missing values.
    is_used = is_logistic | features.notna().all(axis=1).to_numpy()
    is_test = np.arange(len(labels)) % 7 == 0
    model.fit(features[is_used & ~is_test], labels[is_used & ~is_test])
    test_rows = np.flatnonzero(is_used & is_test)
    test_rows = test_rows[:: -(-len(test_rows) // MAX_TEST_ROWS)]
    probabilities = model.predict_proba(features.iloc[test_rows])[:, : min(len(classes) - 1, MAX_SCORE_COLUMNS)]
    return {
        "data": case.dataset_name,
        "settings": case.settings,
        "test_rows": test_rows.tolist(),
        "probabilities": probabilities.round(6 if is_logistic else 10).tolist(),
    }


def main() -> None:
    lines = [json.dumps(compute_reference(case), separators=(",", ":")) for case in CASES]
    (REFERENCE_DIRECTORY / "baselines.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
