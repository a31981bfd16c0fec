"""Writes importance.json: scikit-learn's permutation importances on every third row of its bundled sets."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PERMUTATION_COUNT = 300
DATASETS = {
    "wine": datasets.load_wine(return_X_y=True),
    "wdbc": datasets.load_breast_cancer(return_X_y=True),
}
CLASSIFIERS = {"knn": KNeighborsClassifier(5), "logistic": LogisticRegression(tol=1e-10, max_iter=1000)}
SCORERS = {"accuracy": "accuracy", "auc": "roc_auc", "log_loss": "neg_log_loss"}


def build_case(dataset_name: str, learner_type: str, metric: str) -> dict[str, Any]:
    x, y = DATASETS[dataset_name]
    is_test = np.arange(len(y)) % 3 == 0
    model = make_pipeline(StandardScaler(), CLASSIFIERS[learner_type]).fit(x[~is_test], y[~is_test])
    result = permutation_importance(
        model, x[is_test], y[is_test], scoring=SCORERS[metric], n_repeats=PERMUTATION_COUNT, random_state=0
    )
    return {
        "data": dataset_name,
        "settings": {"type": learner_type, "scale": "standard"},
        "metric": metric,
        "permutation_count": PERMUTATION_COUNT,
        "means": result.importances_mean.round(9).tolist(),
        "sds": result.importances_std.round(9).tolist(),
    }


def main() -> None:
    cases = [
        build_case("wine", "knn", "accuracy"),
        build_case("wine", "logistic", "log_loss"),
        build_case("wdbc", "logistic", "auc"),
    ]
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    main()
