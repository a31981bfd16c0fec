"""The peers of `gradient_boosting`, through their native APIs.

LightGBM and XGBoost have the settings of `preset: lightgbm`. They call `Booster.update` directly, because
`train` adds callbacks and a copy of the model. CatBoost has its own defaults.
"""

import importlib
from typing import Any, Self

import numpy as np
from data_sources import Array
from peer_features import CodedMatrix
from peer_names import CATBOOST, LIGHTGBM, XGBOOST
from peer_task import PeerTask
from scipy import sparse

ROUND_COUNT = 100
LEARNING_RATE = 0.1
MAX_LEAF_COUNT = 31
MAX_BIN_COUNT = 255
MIN_LEAF_ROW_COUNT = 20
# XGBoost bounds a leaf's Hessian sum instead of its row count. Its default equals MIN_LEAF_ROW_COUNT rows at a
# predicted probability of 0.95. LightGBM's own bound of 0.001 would give it larger and slower trees than LightGBM's.
XGBOOST_MIN_CHILD_WEIGHT = 1


class LightGbmBooster:
    def __init__(self, task: PeerTask) -> None:
        self.lightgbm = importlib.import_module("lightgbm")
        self.task = task

    def fit(self, features: CodedMatrix, labels: Array) -> Self:
        self.classes_, targets = np.unique(labels, return_inverse=True)
        class_count = len(self.classes_)
        parameters = {
            **({"objective": "multiclass", "num_class": class_count} if class_count > 2 else {"objective": "binary"}),
            "learning_rate": LEARNING_RATE,
            "num_leaves": MAX_LEAF_COUNT,
            "max_bin": MAX_BIN_COUNT,
            "min_data_in_leaf": MIN_LEAF_ROW_COUNT,
            "lambda_l2": 0,
            "metric": "None",
            "num_threads": self.task.thread_count,
            "seed": self.task.seed,
            "verbosity": -1,
            **self.task.parameters,
        }
        categorical_indices = list(range(features.numeric_count, features.values.shape[1]))
        dataset = self.lightgbm.Dataset(
            features.values, targets, categorical_feature=categorical_indices, params=parameters
        )
        self.booster = self.lightgbm.Booster(parameters, dataset)
        for _ in range(self.task.settings.get("members", ROUND_COUNT)):
            self.booster.update()
        return self

    def predict_proba(self, features: CodedMatrix) -> Any:
        return self.booster.predict(features.values, num_threads=self.task.thread_count)


class XgboostBooster:
    def __init__(self, task: PeerTask) -> None:
        self.xgboost = importlib.import_module("xgboost")
        self.task = task

    def fit(self, features: CodedMatrix, labels: Array) -> Self:
        self.classes_, targets = np.unique(labels, return_inverse=True)
        class_count = len(self.classes_)
        multiclass_objective = {"objective": "multi:softprob", "num_class": class_count}
        parameters = {
            **(multiclass_objective if class_count > 2 else {"objective": "binary:logistic"}),
            "tree_method": "hist",
            "grow_policy": "lossguide",
            "learning_rate": LEARNING_RATE,
            "max_leaves": MAX_LEAF_COUNT,
            "max_depth": 0,
            "max_bin": MAX_BIN_COUNT,
            "min_child_weight": XGBOOST_MIN_CHILD_WEIGHT,
            "reg_lambda": 0,
            "nthread": self.task.thread_count,
            "seed": self.task.seed,
            "verbosity": 0,
        }
        feature_types = ["q"] * features.numeric_count + ["c"] * len(features.category_counts)
        matrix = self.xgboost.QuantileDMatrix(
            features.values,
            targets,
            # `update` copies the feature types in every round, so numeric data omits them.
            feature_types=feature_types if features.category_counts else None,
            enable_categorical=True,
            max_bin=MAX_BIN_COUNT,
            nthread=self.task.thread_count,
        )
        self.booster = self.xgboost.Booster(parameters, [matrix])
        for round_index in range(self.task.settings.get("members", ROUND_COUNT)):
            self.booster.update(matrix, round_index)
        return self

    def predict_proba(self, features: CodedMatrix) -> Any:
        return self.booster.inplace_predict(features.values, validate_features=False)


class CatBoostBooster:
    def __init__(self, task: PeerTask) -> None:
        self.catboost = importlib.import_module("catboost")
        self.task = task

    def build_pool(self, features: Any, labels: Array | None = None) -> Any:
        categorical_names = [] if sparse.issparse(features) else list(features.select_dtypes("category"))
        return self.catboost.Pool(features, labels, cat_features=categorical_names, thread_count=self.task.thread_count)

    def fit(self, features: Any, labels: Array) -> Self:
        self.model = self.catboost.CatBoostClassifier(
            iterations=self.task.settings.get("members"),
            thread_count=self.task.thread_count,
            random_seed=self.task.seed,
            logging_level="Silent",
            allow_writing_files=False,
        )
        self.classes_ = self.model.fit(self.build_pool(features, labels)).classes_
        return self

    def predict_proba(self, features: Any) -> Any:
        return self.model.predict_proba(self.build_pool(features), thread_count=self.task.thread_count)


BOOSTERS = {LIGHTGBM: LightGbmBooster, XGBOOST: XgboostBooster, CATBOOST: CatBoostBooster}
