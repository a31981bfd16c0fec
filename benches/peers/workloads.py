"""The workloads of the speed mode, each with its goal, default data sets and peers."""

from collections.abc import Callable
from dataclasses import dataclass

from foldwise_cli import BOOSTING_DEFAULTS, BOOSTING_PRESET, Settings
from peer_names import CATBOOST, INTELEX, LIGHTGBM, LINFA, SKLEARN, XGBOOST, YDF


@dataclass(frozen=True)
class Workload:
    title: str
    target_speedup: float
    dataset_names: list[str]
    build_settings: Callable[[int], Settings]
    """Takes the feature count after one-hot encoding."""
    peers: list[str]
    metric: str = "accuracy"
    """The metric that is printed beside the ratio."""


def build_rbf_settings(feature_count: int) -> Settings:
    return {"type": "svm", "gamma": 1 / feature_count}


def build_rbf_grid(feature_count: int) -> Settings:
    return {"c": [0.1, 1, 10, 100], "gamma": [factor / feature_count for factor in (0.25, 1, 4)]}


MAIN_DATASETS = ["spambase", "magic", "letter"]
# The defaults of `gradient_boosting` were not selected on any of these.
HELD_OUT_DATASETS = ["diabetes", "sonar", "soybean", "dna", "mammography", "magic", "letter", "shuttle", "adult"]
WORKLOADS = {
    "tree": Workload("One tree", 5, MAIN_DATASETS, lambda _: {"type": "tree"}, [SKLEARN, LINFA]),
    "bagging": Workload(
        "50 bagged trees",
        4,
        MAIN_DATASETS,
        lambda _: {"type": "bagging", "members": 50},
        [SKLEARN, INTELEX, YDF, LINFA],
    ),
    "forest": Workload(
        "Forest of 100",
        3,
        MAIN_DATASETS,
        lambda _: {"type": "forest"},
        [SKLEARN, INTELEX, YDF],
    ),
    "adaboost": Workload(
        "AdaBoost, 100 stumps",
        10,
        MAIN_DATASETS,
        lambda _: {"type": "adaboost", "members": 100},
        [SKLEARN],
    ),
    "svm": Workload(
        "RBF SVM",
        5,
        ["spambase", "phoneme", "magic", "letter"],
        build_rbf_settings,
        [SKLEARN, INTELEX, LINFA],
    ),
    "grid": Workload(
        "RBF grid, 4 C by 3 gamma",
        15,
        ["spambase", "phoneme"],
        lambda feature_count: {"type": "svm", "grid": build_rbf_grid(feature_count)},
        [SKLEARN, INTELEX],
    ),
    "nested": Workload(
        "Nested tuning over that grid",
        15,
        ["spambase", "phoneme"],
        lambda feature_count: {"type": "svm", "tune": build_rbf_grid(feature_count)},
        [SKLEARN, INTELEX],
    ),
    "bagged_svm": Workload(
        "25 bagged RBF SVMs",
        15,
        ["spambase"],
        lambda feature_count: {"type": "bagging", "members": 25, "base": build_rbf_settings(feature_count)},
        [SKLEARN, INTELEX],
    ),
    "linear_svm": Workload(
        "Linear SVM, sparse text",
        2,
        ["reuters_r8"],
        lambda _: {"type": "linear_svm"},
        [SKLEARN],
    ),
    "boosting_preset": Workload(
        "Gradient boosting, `preset: lightgbm`",
        4,
        ["sonar", "diabetes", "phoneme", "spambase", "magic", "adult", "dna", "letter"],
        lambda _: BOOSTING_PRESET,
        [LIGHTGBM, XGBOOST],
        metric="auc",
    ),
    "boosting_defaults": Workload(
        "Gradient boosting, defaults",
        15,
        HELD_OUT_DATASETS,
        lambda _: BOOSTING_DEFAULTS,
        [CATBOOST],
        metric="log_loss",
    ),
    "extra_trees": Workload("100 extra trees", 5, MAIN_DATASETS, lambda _: {"type": "extra_trees"}, [SKLEARN, INTELEX]),
    "knn": Workload("k-NN", 3, MAIN_DATASETS, lambda _: {"type": "knn"}, [SKLEARN, INTELEX]),
    "knn_grid": Workload(
        "k-NN, grid of ten k",
        15,
        MAIN_DATASETS,
        lambda _: {"type": "knn", "grid": {"k": list(range(1, 20, 2))}},
        [SKLEARN, INTELEX],
    ),
    "logistic": Workload("Logistic regression", 4, MAIN_DATASETS, lambda _: {"type": "logistic"}, [SKLEARN, INTELEX]),
    "naive_bayes": Workload("Naive Bayes", 2, MAIN_DATASETS, lambda _: {"type": "naive_bayes"}, [SKLEARN]),
}
