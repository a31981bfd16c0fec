"""Writes boosting.json: LightGBM's probabilities for the training rows of small generated data sets.

Every value occurs often enough to have its own bin, so both libraries search the same splits. No split lies
at a limit on the rows of a branch, where LightGBM rounds each bin's estimated row count and foldwise does not.
"""

import json
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

ROW_COUNT = 600
CATEGORY_COUNTS = {3: 3, 4: 9}
ROUND_COUNT = 15
SAVED_ROW_COUNT = 60


def generate_features(rng: np.random.Generator) -> Any:
    columns = [rng.integers(1, 30, ROW_COUNT) for _ in range(3)]
    columns += [rng.integers(count, size=ROW_COUNT) for count in CATEGORY_COUNTS.values()]
    features = np.column_stack(columns).astype(float)
    features[rng.random(ROW_COUNT) < 0.15, 2] = np.nan
    return features


def create_case(
    class_count: int, categorical_columns: list[int], settings: dict[str, Any], parameters: dict[str, Any]
) -> dict[str, Any]:
    rng = np.random.default_rng(class_count)
    features = generate_features(rng)
    first, second, with_missing, ternary, nonary = features.T
    signal = first * second / 150 + np.nan_to_num(with_missing, nan=40) / 20 + (ternary == 1) + 2 * np.sin(3 * nonary)
    noisy_signal = signal + rng.logistic(size=ROW_COUNT)
    labels = np.digitize(noisy_signal, np.quantile(noisy_signal, np.linspace(0.1, 1, class_count + 1)[1:-1]))
    model = lightgbm.LGBMClassifier(n_estimators=ROUND_COUNT, n_jobs=1, verbose=-1, **parameters)
    model.fit(features, labels, categorical_feature=categorical_columns)
    return {
        "settings": {"type": "gradient_boosting", "preset": "lightgbm", "members": ROUND_COUNT} | settings,
        "columns": [[None if np.isnan(value) else int(value) for value in column] for column in features.T],
        "category_counts": [
            CATEGORY_COUNTS[column] if column in categorical_columns else None for column in range(features.shape[1])
        ],
        "labels": labels.tolist(),
        "probabilities": np.round(model.predict_proba(features[:SAVED_ROW_COUNT]), 7).ravel().tolist(),
    }


def main() -> None:
    cases = [
        create_case(2, [3, 4], {"min_leaf": 1, "max_leaves": 6}, {"min_child_samples": 1, "num_leaves": 6}),
        create_case(
            3,
            [3, 4],
            {"min_leaf": 1, "l2": 1, "max_leaves": 8},
            {"min_child_samples": 1, "reg_lambda": 1, "num_leaves": 8},
        ),
        create_case(
            4,
            [3],
            {"min_leaf": 1, "max_depth": 2, "learning_rate": 0.3, "class_weight": "balanced"},
            {"min_child_samples": 1, "max_depth": 2, "learning_rate": 0.3, "class_weight": "balanced"},
        ),
    ]
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
