"""Writes trees.json: the results of scikit-learn's trees and ensembles on its bundled data sets."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

Settings = dict[str, Any]

DATASETS = {
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
    "wdbc": datasets.load_breast_cancer(return_X_y=True),
}
PARAMETER_NAMES = {
    "min_leaf": "min_samples_leaf",
    "min_split": "min_samples_split",
    "min_gain": "min_impurity_decrease",
    "members": "n_estimators",
}
ESTIMATOR_CLASSES = {
    "tree": DecisionTreeClassifier,
    "bagging": BaggingClassifier,
    "forest": RandomForestClassifier,
    "extra_trees": ExtraTreesClassifier,
    "adaboost": AdaBoostClassifier,
}
SEED_COUNT = 20


def build_estimator(settings: Settings, seed: int) -> Any:
    parameters = {PARAMETER_NAMES.get(key, key): value for key, value in settings.items() if key != "type"}
    return ESTIMATOR_CLASSES[settings["type"]](random_state=seed, **parameters)


def compute_seed_invariant(compute: Callable[[int], Any]) -> Any:
    """Returns `compute(0)`, and asserts that no seed changes it, as random tie-breaking between features would."""
    expected = compute(0)
    for seed in range(1, SEED_COUNT):
        np.testing.assert_allclose(compute(seed), expected, atol=1e-12)
    return expected


def build_pruning_path_case(dataset_name: str, **hyperparameters: Any) -> Settings:
    x, y = DATASETS[dataset_name]
    settings = {"type": "tree", **hyperparameters}
    alphas = compute_seed_invariant(
        lambda seed: build_estimator(settings, seed).cost_complexity_pruning_path(x, y).ccp_alphas
    )
    steps = []
    for alpha in np.unique(alphas.round(15)):
        pruned = build_estimator({**settings, "ccp_alpha": alpha * (1 + 1e-10)}, 0).fit(x, y)
        steps.append({"alpha": alpha, "leaves": int(pruned.get_n_leaves())})
    return {"data": dataset_name, "settings": settings, "steps": steps}


def build_tree_case(dataset_name: str, **hyperparameters: Any) -> Settings:
    x, y = DATASETS[dataset_name]
    settings = {"type": "tree", **hyperparameters}
    importances = compute_seed_invariant(lambda seed: build_estimator(settings, seed).fit(x, y).feature_importances_)
    leaf_count = int(build_estimator(settings, 0).fit(x, y).get_n_leaves())
    return {"data": dataset_name, "settings": settings, "leaves": leaf_count, "importances": importances.tolist()}


def build_accuracy_range_case(dataset_name: str, settings: Settings) -> Settings:
    """Records the minimum and maximum five-fold accuracy over SEED_COUNT seeds."""
    x, y = DATASETS[dataset_name]

    def score_fold(seed: int, fold: int) -> float:
        is_test = np.arange(len(y)) % 5 == fold
        model = build_estimator(settings, 5 * seed + fold).fit(x[~is_test], y[~is_test])
        return float(model.score(x[is_test], y[is_test]))

    accuracies = [np.mean([score_fold(seed, fold) for fold in range(5)]) for seed in range(SEED_COUNT)]
    return {"data": dataset_name, "settings": settings, "lowest": min(accuracies), "highest": max(accuracies)}


def build_extra_trees_case(dataset_name: str, **hyperparameters: Any) -> Settings:
    """Records the mean leaf count and importances of 2,000 trees, which depend on the distribution of the splits."""
    x, y = DATASETS[dataset_name]
    settings = {"type": "extra_trees", **hyperparameters}
    model = build_estimator({**settings, "members": 2000}, 0).fit(x, y)
    leaf_count = np.mean([tree.get_n_leaves() for tree in model.estimators_])
    importances = model.feature_importances_.round(5).tolist()
    return {"data": dataset_name, "settings": settings, "leaves": leaf_count, "importances": importances}


def build_adaboost_case(dataset_name: str, **hyperparameters: Any) -> Settings:
    x, y = DATASETS[dataset_name]
    settings = {"type": "adaboost", **hyperparameters}
    is_test = np.arange(len(y)) % 5 == 0
    probabilities = compute_seed_invariant(
        lambda seed: build_estimator(settings, seed).fit(x[~is_test], y[~is_test]).predict_proba(x[is_test])
    )
    return {"data": dataset_name, "settings": settings, "probabilities": probabilities[:12].round(12).ravel().tolist()}


def main() -> None:
    randomized_learners: list[Settings] = [
        {"type": "tree"},
        {"type": "bagging", "members": 25},
        {"type": "forest", "members": 50},
        {"type": "extra_trees", "members": 20},
    ]
    reference = {
        "paths": [
            build_pruning_path_case("wdbc"),
            build_pruning_path_case("wdbc", criterion="entropy"),
            build_pruning_path_case("wine", min_leaf=5),
            build_pruning_path_case("iris"),
        ],
        "fits": [
            build_tree_case("wdbc", min_gain=0.02),
            build_tree_case("wdbc", criterion="entropy", min_gain=0.03),
            build_tree_case("wine", min_split=70),
            build_tree_case("wine", class_weight="balanced", min_leaf=10, max_depth=2),
        ],
        "spreads": [build_accuracy_range_case(name, settings) for name in DATASETS for settings in randomized_learners],
        "extra_trees": [
            build_extra_trees_case("wine", max_features="sqrt"),
            build_extra_trees_case("iris", max_features=1.0, criterion="entropy"),
        ],
        "boosted": [
            build_adaboost_case("wdbc", members=25),
            build_adaboost_case("wine", members=12, learning_rate=0.5),
        ],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
