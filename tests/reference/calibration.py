"""Writes calibration.json: seeded data, and the probabilities of scikit-learn's `CalibratedClassifierCV` on it.

The training rows form five groups, so that both sides use the same inner folds: one for each group.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

ROW_COUNT = 150
TRAINING_COUNT = 120
GROUP_COUNT = 5

# foldwise's settings, the equivalent estimator, and whether the rows are weighted.
LEARNERS: list[tuple[dict[str, Any], Any, bool]] = [
    ({"type": "naive_bayes"}, GaussianNB(), False),
    ({"type": "knn", "k": 7, "scale": "none"}, KNeighborsClassifier(7), False),
    ({"type": "svm", "gamma": 0.2, "scale": "none", "tolerance": 1e-7}, SVC(gamma=0.2, tol=1e-7), False),
    ({"type": "logistic", "scale": "none"}, LogisticRegression(tol=1e-10), False),
    ({"type": "logistic", "scale": "none"}, LogisticRegression(tol=1e-10), True),
]


def build_problem(class_count: int) -> dict[str, Any]:
    rng = np.random.default_rng(class_count)
    labels = rng.integers(class_count + 1, size=ROW_COUNT) % class_count
    features = (rng.normal(size=(ROW_COUNT, 4)) + 1.5 * np.eye(4)[labels]).round(4)
    # foldwise smooths Platt's targets as if the weights had a mean of 1, and these do.
    weights = rng.permutation(np.linspace(0.1, 1.9, TRAINING_COUNT)).round(6)
    folds = PredefinedSplit(np.arange(TRAINING_COUNT) % GROUP_COUNT)
    cases = []
    for settings, estimator, is_weighted in LEARNERS:
        for method in ["sigmoid", "isotonic"]:
            model = CalibratedClassifierCV(estimator, method=method, cv=folds, ensemble=False)
            model.fit(features[:TRAINING_COUNT], labels[:TRAINING_COUNT], weights if is_weighted else None)
            probabilities = model.predict_proba(features[TRAINING_COUNT:]).round(10).ravel().tolist()
            cases.append(
                {"settings": settings | {"calibrate": method}, "is_weighted": is_weighted, "expected": probabilities}
            )
    return {"columns": features.T.tolist(), "labels": labels.tolist(), "weights": weights.tolist(), "cases": cases}


def main() -> None:
    problems = [build_problem(class_count) for class_count in [2, 4]]
    Path(__file__).with_suffix(".json").write_text(json.dumps(problems, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
