"""Builds the peer's estimator that is equivalent to a foldwise learner's settings."""

import importlib
import itertools
from dataclasses import replace
from typing import Any, Self

import numpy as np
from data_sources import Array
from foldwise_cli import Settings
from peer_boosting import BOOSTERS
from peer_features import CodedMatrix
from peer_names import IMPORT_NAMES, INTELEX, YDF
from peer_task import PeerTask
from scipy import sparse, special
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

# Exceeds the kernel matrix of most benchmark data sets. scikit-learn's default is 200.
KERNEL_CACHE_MEGABYTES = 2000
INNER_FOLD_COUNT = 5
PRUNING_FOLD_COUNT = 10
# A pruning path has up to one `ccp_alpha` per leaf, and scikit-learn refits for each.
MAX_ALPHA_COUNT = 20
SVM_PARAMETER_NAMES = {"c": "C", "tolerance": "tol"}


def is_forest(settings: Settings) -> bool:
    """Bagged trees count as a forest, because a random forest over all features is their fastest implementation."""
    if settings["type"] == "bagging":
        return bool(settings.get("base", {}).get("type", "tree") == "tree")
    return bool(settings["type"] == "forest")


def expand_grid(settings: Settings) -> list[Settings]:
    grid = settings.get("grid", {})
    combinations = itertools.product(*grid.values())
    return [settings | dict(zip(grid, values, strict=True)) for values in combinations]


def build_tree_parameters(settings: Settings) -> Settings:
    # Gain ratio, multiway splits and pessimistic pruning have no scikit-learn equivalent,
    # so they map to a plain CART tree.
    return {
        "criterion": "gini" if settings.get("criterion", "gini") == "gini" else "entropy",
        "max_depth": settings.get("max_depth"),
        "min_samples_leaf": settings.get("min_leaf", 1),
        "ccp_alpha": settings.get("ccp_alpha") or 0.0,
    }


class PrunedTree:
    """Cost-complexity pruning by cross-validation, as in scikit-learn's user guide."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def fit(self, features: Any, labels: Array) -> Any:
        path = self.tree.cost_complexity_pruning_path(features, labels).ccp_alphas
        quantiles = np.linspace(0, 1, MAX_ALPHA_COUNT)
        candidate_alphas = np.unique(np.quantile(path.clip(0), quantiles, method="nearest"))
        search = GridSearchCV(self.tree, {"ccp_alpha": candidate_alphas}, cv=PRUNING_FOLD_COUNT)
        return search.fit(features, labels)


class YdfForest:
    """YDF's random forest with unlimited depth, soft voting and no out-of-bag evaluation."""

    def __init__(self, settings: Settings, thread_count: int, seed: int) -> None:
        ydf = importlib.import_module("ydf")
        ydf.verbose(0)
        is_bagging = settings["type"] == "bagging"
        self.thread_count = thread_count
        self.learner = ydf.RandomForestLearner(
            label="label",
            num_trees=settings.get("members", 50 if is_bagging else 100),
            num_candidate_attributes=-1 if is_bagging else 0,
            max_depth=-1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=thread_count,
            random_seed=seed,
        )

    def fit(self, columns: dict[str, Array], labels: Array) -> Self:
        self.model = self.learner.train(columns | {"label": labels})
        self.classes_ = np.array(self.model.label_classes(), dtype=int)
        return self

    def predict_proba(self, columns: dict[str, Array]) -> Any:
        return self.model.predict(columns, num_threads=self.thread_count)


class MixedNaiveBayes:
    """Multinomial on sparse data. Otherwise Gaussian on the numeric columns and categorical on the others."""

    def fit(self, features: Any, labels: Array) -> Any:
        if sparse.issparse(features):
            return MultinomialNB().fit(features, labels)
        self.parts = []
        if features.numeric_count:
            self.parts.append((GaussianNB(), slice(features.numeric_count)))
        if features.category_counts:
            categorical_model = CategoricalNB(min_categories=features.category_counts)
            self.parts.append((categorical_model, slice(features.numeric_count, None)))
        for model, columns in self.parts:
            self.classes_ = model.fit(features.values[:, columns], labels).classes_
        return self

    def predict_proba(self, features: CodedMatrix) -> Any:
        log_joint = sum(model.predict_joint_log_proba(features.values[:, columns]) for model, columns in self.parts)
        # Each part includes the class prior, which must count once.
        for model, _ in self.parts[1:]:
            log_joint -= model.class_log_prior_
        return special.softmax(log_joint, axis=1)


def build_estimator(task: PeerTask) -> Any:
    """Returns an object whose `fit` returns a fitted classifier."""
    peer = task.peer
    settings = task.settings
    thread_count = task.thread_count
    seed = task.seed
    if peer in BOOSTERS:
        return BOOSTERS[peer](task)
    if peer == YDF:
        return YdfForest(settings, thread_count, seed)
    package = IMPORT_NAMES[peer]
    thread_parameters = {"n_jobs": thread_count} if peer == INTELEX else {}
    learner_type = settings["type"]

    def build_sub_estimator(sub_settings: Settings) -> Any:
        return build_estimator(replace(task, settings={"type": "tree"} | sub_settings))

    if tune := settings.get("tune"):
        grid = {SVM_PARAMETER_NAMES.get(key, key): values for key, values in tune.items()}
        folds = StratifiedKFold(INNER_FOLD_COUNT, shuffle=True, random_state=seed)
        return GridSearchCV(build_sub_estimator(settings | {"tune": None}), grid, scoring="f1_macro", cv=folds)
    if is_forest(settings):
        is_bagging = learner_type == "bagging"
        return importlib.import_module(f"{package}.ensemble").RandomForestClassifier(
            n_estimators=settings.get("members", 50 if is_bagging else 100),
            max_features=None if is_bagging else "sqrt",
            n_jobs=thread_count,
            random_state=seed,
            **build_tree_parameters(settings.get("base", settings)),
        )
    member_count = settings.get("members", 50)
    match learner_type:
        case "tree":
            tree = DecisionTreeClassifier(random_state=seed, **build_tree_parameters(settings))
            is_pruned = settings.get("prune") == "cost_complexity"
            return PrunedTree(tree) if is_pruned and not tree.ccp_alpha else tree
        case "svm":
            parameters = {SVM_PARAMETER_NAMES.get(key, key): value for key, value in settings.items()}
            parameters = {key: value for key, value in parameters.items() if key not in ("type", "grid", "tune")}
            svc = importlib.import_module(f"{package}.svm").SVC
            return svc(cache_size=KERNEL_CACHE_MEGABYTES, random_state=seed, **parameters, **thread_parameters)
        case "linear_svm":
            loss = settings.get("loss", "squared_hinge")
            return LinearSVC(C=settings.get("c", 1), loss=loss, random_state=seed)
        case "logistic":
            logistic = importlib.import_module(f"{package}.linear_model").LogisticRegression
            return logistic(C=settings.get("c", 1), **task.parameters, **thread_parameters)
        case "knn":
            knn = importlib.import_module(f"{package}.neighbors").KNeighborsClassifier
            return knn(settings.get("k", 5), **task.parameters, **thread_parameters)
        case "naive_bayes":
            return MixedNaiveBayes()
        case "extra_trees":
            extra_trees = importlib.import_module(f"{package}.ensemble").ExtraTreesClassifier
            return extra_trees(settings.get("members", 100), n_jobs=thread_count, random_state=seed)
        case "bagging":
            return BaggingClassifier(build_sub_estimator(settings["base"]), member_count, random_state=seed)
        case "adaboost":
            base = build_sub_estimator(settings.get("base", {"max_depth": 1}))
            return AdaBoostClassifier(base, n_estimators=member_count, random_state=seed)
        case "voting":
            members = [(f"member{index}", build_sub_estimator(member)) for index, member in enumerate(settings["of"])]
            return VotingClassifier(members, voting="soft")
    raise ValueError(f"{peer} has no equivalent of learner type `{learner_type}`")
