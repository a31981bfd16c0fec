"""Converts a split's features to the peer's fastest input format. This is not timed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from data_sources import Array, Dataset
from foldwise_cli import Settings, Split
from peer_names import CATBOOST, LIGHTGBM, SKLEARN, XGBOOST, YDF
from peer_task import BASELINE_TYPES, PeerTask
from sklearn.preprocessing import StandardScaler


@dataclass(frozen=True)
class CodedMatrix:
    """A matrix whose last `len(category_counts)` columns are category codes."""

    values: Any
    category_counts: list[int]

    @property
    def numeric_count(self) -> int:
        return int(self.values.shape[1]) - len(self.category_counts)


def contains_svm(settings: Settings) -> bool:
    sub_learners = [settings.get("base", {}), *settings.get("of", [])]
    learner_types = [learner.get("type", "tree") for learner in (settings, *sub_learners)]
    return any(learner_type.endswith("svm") for learner_type in learner_types)


def is_standardized(settings: Settings) -> bool:
    return contains_svm(settings) or settings["type"] in ("knn", "logistic")


def select_dtype(task: PeerTask) -> Any:
    is_tree_learner = not contains_svm(task.settings) and task.settings["type"] not in BASELINE_TYPES
    return np.float32 if is_tree_learner or task.forces_single_precision else np.float64


def impute_means(numeric: pd.DataFrame, split: Split) -> pd.DataFrame:
    return numeric.fillna(numeric.iloc[split.train].mean()).fillna(0)


def encode_sparse(task: PeerTask, matrix: Any, split: Split) -> list[Any]:
    train, test = (matrix[row_indices].astype(select_dtype(task)) for row_indices in (split.train, split.test))
    if task.peer in (LIGHTGBM, XGBOOST):
        return [CodedMatrix(train, []), CodedMatrix(test, [])]
    is_read_by_row = is_standardized(task.settings) or task.settings["type"] == "naive_bayes"
    return [train if is_read_by_row else train.tocsc(), test]


def encode_codes(task: PeerTask, numeric: pd.DataFrame, categorical: pd.DataFrame, split: Split) -> list[CodedMatrix]:
    """A missing category is NaN for LightGBM and XGBoost, and one more category for naive Bayes."""
    supports_missing = task.peer in (LIGHTGBM, XGBOOST)
    columns = [(numeric if supports_missing else impute_means(numeric, split)).to_numpy()]
    category_counts = []
    for name in categorical:
        codes, categories = pd.factorize(categorical[name], use_na_sentinel=supports_missing)
        columns.append(np.where(codes < 0, np.nan, codes))
        category_counts.append(len(categories))
    matrix = np.column_stack(columns).astype(select_dtype(task))
    return [CodedMatrix(matrix[row_indices], category_counts) for row_indices in (split.train, split.test)]


def encode_one_hot(task: PeerTask, numeric: pd.DataFrame, categorical: pd.DataFrame, split: Split) -> list[Array]:
    is_scaled = is_standardized(task.settings)
    supports_missing = task.peer == SKLEARN and task.settings["type"] != "adaboost" and not is_scaled
    matrix = (numeric if supports_missing else impute_means(numeric, split)).to_numpy()
    if is_scaled and matrix.size:
        matrix = StandardScaler().fit(matrix[split.train]).transform(matrix)
    if not categorical.empty:
        one_hot = pd.get_dummies(categorical).to_numpy()
        matrix = np.hstack([matrix, one_hot[:, one_hot[split.train].any(axis=0)]])
    dtype = select_dtype(task)
    return [np.ascontiguousarray(matrix[row_indices], dtype=dtype) for row_indices in (split.train, split.test)]


def preprocess_features(task: PeerTask, dataset: Dataset, split: Split) -> list[Any]:
    """Returns the training and test features."""
    if dataset.is_sparse:
        return encode_sparse(task, dataset.features, split)
    numeric = dataset.features.select_dtypes("number").astype(np.float64)
    categorical = dataset.features.drop(columns=numeric.columns)
    if task.peer in (LIGHTGBM, XGBOOST) or task.settings["type"] == "naive_bayes":
        return encode_codes(task, numeric, categorical, split)
    categorical = categorical.fillna("").astype(str)
    partitions = (split.train, split.test)
    if task.peer == CATBOOST:
        frame = pd.concat([numeric.astype(np.float32), categorical.astype("category")], axis=1)
        return [frame.iloc[row_indices] for row_indices in partitions]
    if task.peer == YDF:
        columns = [numeric[name].to_numpy(np.float32) for name in numeric]
        columns += [categorical[name].to_numpy(np.bytes_) for name in categorical]
        return [{f"x{i}": column[row_indices] for i, column in enumerate(columns)} for row_indices in partitions]
    return encode_one_hot(task, numeric, categorical, split)
