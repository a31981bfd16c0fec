"""Writes time_weights.json: scikit-learn's `TimeSeriesSplit`, and its metrics with fractional `sample_weight`.

Run it as `python tests/reference/time_weights.py`.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from evaluation import compute_label_metrics, compute_score_metrics
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit

RNG = np.random.default_rng(11)


def build_split_case(row_count: int, fold_count: int, gap: int) -> dict[str, Any]:
    """Each split is the inclusive range of its training rows, then that of its test rows."""
    splits = TimeSeriesSplit(fold_count, gap=gap).split(np.arange(row_count))
    ranges = [[int(row) for row in (train[0], train[-1], test[0], test[-1])] for train, test in splits]
    return {"rows": row_count, "folds": fold_count, "gap": gap, "splits": ranges}


def generate_metric_case(class_count: int, present_class_count: int, positive: int | None) -> dict[str, Any]:
    truth = np.arange(40) % present_class_count
    vote_weights = RNG.dirichlet(np.ones(class_count), size=len(truth)) + 0.25 * np.eye(class_count)[truth]
    scores = RNG.multinomial(16, vote_weights / 1.25) / 16
    predicted = scores.argmax(axis=1)
    # The score metrics take these integers, because those without `sample_weight` repeat the rows.
    thousandths = np.ceil(RNG.lognormal(6, 1.5, size=len(truth))).astype(int)
    thousandths[5] = 0
    weights = thousandths / 1000
    labels = range(class_count)
    return {
        "positive": positive,
        "truth": truth.tolist(),
        "predicted": predicted.tolist(),
        "scores": scores.tolist(),
        "weights": weights.tolist(),
        "metrics": compute_label_metrics(truth, predicted, weights, positive)
        | compute_score_metrics(truth, scores, thousandths, positive),
        "confusion": metrics.confusion_matrix(truth, predicted, labels=labels, sample_weight=weights).tolist(),
    }


def main() -> None:
    split_sizes = [(6, 5, 0), (12, 3, 2), (23, 5, 0), (23, 5, 7), (100, 2, 1), (101, 10, 3)]
    reference = {
        "splits": [build_split_case(*sizes) for sizes in split_sizes],
        "metrics": [generate_metric_case(2, 2, 1), generate_metric_case(3, 3, None)],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference, separators=(",", ":"), allow_nan=False) + "\n")


if __name__ == "__main__":
    main()
