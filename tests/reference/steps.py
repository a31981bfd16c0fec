"""Writes steps.json: scikit-learn's selection scores, PCA, imputation and target encoding on the built-in data sets.

Everything is fitted on the rows whose index is not 4 modulo 5, and applied to some of the others.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.feature_selection import chi2, f_classif, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import StandardScaler, TargetEncoder

BUILTIN_DIRECTORY = Path(__file__).parents[2] / "src" / "sources" / "builtin"
TEST_ROW_COUNT = 4


@dataclass
class Problem:
    features: pd.DataFrame
    labels: Any
    train: Any
    test: Any


def load_problem(name: str, training_row_count: int | None = None) -> Problem:
    is_categorical = name in ("vote", "soybean")
    frame = pd.read_csv(BUILTIN_DIRECTORY / f"{name}.csv", dtype=str if is_categorical else None)
    features = frame.iloc[:, :-1].fillna("missing") if is_categorical else frame.iloc[:, :-1].astype(float)
    rows = np.arange(len(frame))
    train = rows[rows % 5 != 4][:training_row_count]
    return Problem(features, frame.iloc[:, -1].to_numpy(dtype=str), train, rows[rows % 5 == 4][:TEST_ROW_COUNT])


def to_list(values: Any) -> list[float]:
    return [float(f"{value:.12g}") for value in np.ravel(values)]


def build_score_case(name: str, score: str) -> dict[str, Any]:
    problem = load_problem(name)
    features, labels = problem.features.iloc[problem.train], problem.labels[problem.train]
    statistic = chi2 if score == "chi2" else f_classif
    if name == "vote" and score == "mutual_information":
        scores = [mutual_info_score(features[column], labels) for column in features]
    elif name == "vote":
        scores = [statistic(pd.get_dummies(features[column], dtype=float), labels)[0].max() for column in features]
    elif score == "mutual_information":
        # scikit-learn breaks ties at random, so the test and this script remove them with the same offsets.
        offsets = 1e-2 * np.sin(np.outer(problem.train**2, np.arange(1, features.shape[1] + 1)))
        scores = list(mutual_info_classif(features.to_numpy() + offsets, labels, random_state=0))
    else:
        scores = list(statistic(SimpleImputer().fit_transform(features), labels)[0])
    return {"data": name, "score": score, "scores": to_list(scores)}


def build_pca_case(name: str, components: float, is_scaled: bool, training_row_count: int | None) -> dict[str, Any]:
    problem = load_problem(name, training_row_count)
    values = pd.get_dummies(problem.features, dtype=float).to_numpy()
    values = SimpleImputer().fit(values[problem.train]).transform(values)
    if is_scaled:
        values = StandardScaler().fit(values[problem.train]).transform(values)
    pca = PCA(components, svd_solver="full").fit(values[problem.train])
    return {
        "data": name,
        "components": components,
        "is_scaled": is_scaled,
        "training_row_count": len(problem.train),
        "columns": [to_list(column) for column in pca.transform(values[problem.test]).T],
    }


def build_encoding_case(name: str, smoothing: Any) -> dict[str, Any]:
    problem = load_problem(name)
    features = problem.features.iloc[:, :2]
    columns = {}
    for label in np.unique(problem.labels):
        encoder = TargetEncoder(smooth=smoothing, target_type="binary")
        encoder.fit(features.iloc[problem.train], problem.labels[problem.train] == label)
        for column, values in zip(features, encoder.transform(features.iloc[problem.test]).T, strict=True):
            columns[f"{column} (rate of {label})"] = to_list(values)
    return {"data": name, "smoothing": smoothing, "columns": columns}


def compute_fill_values(strategy: str) -> list[float]:
    problem = load_problem("breast_w")
    return to_list(SimpleImputer(strategy=strategy).fit(problem.features.iloc[problem.train]).statistics_)


def main() -> None:
    reference = {
        "scores": [
            *(
                build_score_case(name, score)
                for name in ("wdbc", "glass", "breast_w", "vote")
                for score in ("anova", "chi2")
            ),
            *(build_score_case(name, "mutual_information") for name in ("wine", "vehicle", "vote")),
        ],
        "pca": [
            build_pca_case("wdbc", 10, False, None),
            build_pca_case("wdbc", 0.95, True, None),
            build_pca_case("breast_w", 9, False, None),
            build_pca_case("sonar", 0.9, False, 40),
            build_pca_case("soybean", 4, False, None),
            build_pca_case("soybean", 0.8, False, None),
        ],
        "target_encode": [
            build_encoding_case(name, smoothing) for name in ("vote", "soybean") for smoothing in ("auto", 10)
        ],
        "impute": {strategy: compute_fill_values(strategy) for strategy in ("mean", "median")},
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
