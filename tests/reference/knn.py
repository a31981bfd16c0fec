"""Writes knn.json: the probabilities of scikit-learn's k-nearest neighbours for every fifth row of its bundled sets."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

DATASETS = {
    "wine": datasets.load_wine(return_X_y=True),
    "wdbc": datasets.load_breast_cancer(return_X_y=True),
}
SCALERS = {"standard": StandardScaler(), "minmax": MinMaxScaler((-1, 1)), "none": "passthrough"}


def build_case(dataset_name: str, k: int, weights: str, scale: str) -> dict[str, Any]:
    x, y = DATASETS[dataset_name]
    is_test = np.arange(len(y)) % 5 == 0
    model = make_pipeline(SCALERS[scale], KNeighborsClassifier(k, weights=weights, algorithm="kd_tree"))
    probabilities = model.fit(x[~is_test], y[~is_test]).predict_proba(x[is_test])
    settings = {"type": "knn", "k": k, "weights": weights, "scale": scale}
    return {"data": dataset_name, "settings": settings, "probabilities": probabilities.round(12).ravel().tolist()}


def main() -> None:
    cases = [
        build_case(dataset_name, k, weights, scale)
        for dataset_name in DATASETS
        for k, weights, scale in [
            (5, "uniform", "standard"),
            (1, "uniform", "none"),
            (15, "distance", "minmax"),
            (40, "distance", "none"),
        ]
    ]
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    main()
