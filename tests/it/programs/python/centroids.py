"""Nearest-centroid classifiers with scikit-learn's interface, on lists.

Their sums are exact, so that they do not depend on the order of the labels or rows.
"""

from __future__ import annotations

import math

Rows = list[list[float]]


class LabelsOnly:
    """Uses the first `column_count` standardized columns, or all."""

    def __init__(self, column_count: int | None = None) -> None:
        self.column_count = column_count

    def fit(self, rows: Rows, labels: list[int], sample_weight: list[float] | None = None) -> None:
        weights = sample_weight or [1.0] * len(rows)
        columns = list(zip(*rows, strict=True))[: self.column_count]
        self.spans = [max(column) - min(column) or math.inf for column in columns]
        self.centroids = []
        self.log_priors = []
        for label in range(max(labels) + 1):
            members = [index for index, other in enumerate(labels) if other == label]
            total = math.fsum(weights[index] for index in members)
            sums = [math.fsum(weights[index] * column[index] for index in members) for column in columns]
            self.centroids.append([value / total for value in sums])
            self.log_priors.append(math.log(total))

    def compute_logits(self, row: list[float]) -> list[float]:
        return [
            log_prior - 20 * math.fsum(((row[i] - centroid[i]) / span) ** 2 for i, span in enumerate(self.spans))
            for log_prior, centroid in zip(self.log_priors, self.centroids, strict=True)
        ]

    def predict(self, rows: Rows) -> list[int]:
        return [logits.index(max(logits)) for logits in map(self.compute_logits, rows)]


class Margins(LabelsOnly):
    def decision_function(self, rows: Rows) -> Rows | list[float]:
        logits = list(map(self.compute_logits, rows))
        return [second - first for first, second in logits] if len(self.centroids) == 2 else logits


class NearestCentroid(LabelsOnly):
    def predict_proba(self, rows: Rows) -> Rows:
        odds = [[math.exp(logit - max(logits)) for logit in logits] for logits in map(self.compute_logits, rows)]
        return [[value / math.fsum(row) for value in row] for row in odds]
