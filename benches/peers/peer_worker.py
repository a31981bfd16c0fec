"""Evaluates a peer on one split, in a worker process. Only fit and predict are timed."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import sklearn
from data_sources import Array, Dataset, load_dataset
from foldwise_cli import Split
from peer_estimators import build_estimator, expand_grid
from peer_features import contains_svm, preprocess_features
from peer_task import PeerTask
from sklearn.metrics import f1_score, roc_auc_score
from threadpoolctl import threadpool_limits

# The warm-up is stratified, because scikit-learn's bagged SVMs fail if a member's sample lacks a class.
WARM_UP_ROWS_PER_CLASS = 50
WARM_UP_BOOSTING_ROUND_COUNT = 2
# The bound to which foldwise clips a probability in the log loss.
MIN_PROBABILITY = 2.0**-52
warmed_up_variants: set[str] = set()


def expand_scores(scores: Array, uses_decision_scores: bool) -> Array:
    """Returns one double-precision column per class. A binary model may give only the second class's."""
    scores = scores.astype(np.float64)
    if scores.ndim > 1:
        return scores
    return np.column_stack([-scores if uses_decision_scores else 1 - scores, scores])


def compute_log_loss(truth: Array, probabilities: Array) -> float:
    true_probabilities = probabilities[np.arange(len(truth)), truth]
    return float(-np.log(true_probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)).mean())


def compute_metrics(truth: Array, predicted: Array, scores: Array, positive_index: int | None) -> dict[str, float]:
    """Returns one split's metrics as foldwise defines them. An undefined metric is NaN."""
    present_classes = np.unique(truth)
    averaged_classes = present_classes if positive_index is None else [positive_index]
    f1 = f1_score(truth, predicted, labels=None if positive_index is None else averaged_classes, average="macro")
    aucs = [roc_auc_score(truth == label, scores[:, label]) for label in averaged_classes if len(present_classes) > 1]
    return {
        "accuracy": float(np.mean(predicted == truth)),
        "f1": float(f1) if positive_index is None or positive_index in present_classes else np.nan,
        "auc": float(np.mean(aucs)) if aucs else np.nan,
    }


def warm_up_peer(task: PeerTask, dataset: Dataset, split: Split) -> None:
    """Runs `task` on a small sample, once per process, peer, learner type and variant."""
    variant = repr([task.peer, task.settings["type"], task.parameters, task.forces_single_precision])
    if variant in warmed_up_variants:
        return
    warmed_up_variants.add(variant)
    settings = task.settings | {"tune": None}
    if settings["type"] == "gradient_boosting":
        settings["members"] = WARM_UP_BOOSTING_ROUND_COUNT
    labels = dataset.labels[split.train]
    sample = np.concatenate([split.train[labels == label][:WARM_UP_ROWS_PER_CLASS] for label in np.unique(labels)])
    evaluate_split(replace(task, settings=settings), Split(sample, sample))


def evaluate_split(task: PeerTask, split: Split) -> dict[str, float]:
    """Returns the total fit and predict times and the mean metrics of the candidates in the task's grid."""
    warnings.simplefilter("ignore")
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    dataset = load_dataset(task.dataset_path)
    warm_up_peer(task, dataset, split)
    train_features, test_features = preprocess_features(task, dataset, split)
    train_labels = dataset.labels[split.train]
    test_labels = dataset.labels[split.test]
    positive_index = None if task.positive_class is None else dataset.classes.index(task.positive_class)
    uses_decision_scores = contains_svm(task.settings) and not (
        task.settings.get("probability") or task.settings["type"] == "voting"
    )
    fit_seconds = 0.0
    predict_seconds = 0.0
    candidate_metrics = []
    for settings in expand_grid(task.settings):
        estimator = build_estimator(replace(task, settings=settings))
        with threadpool_limits(task.thread_count):
            fit_start = time.perf_counter()
            model = estimator.fit(train_features, train_labels)
            fit_end = time.perf_counter()
            predict = model.decision_function if uses_decision_scores else model.predict_proba
            model_scores = predict(test_features)
            predict_seconds += time.perf_counter() - fit_end
        fit_seconds += fit_end - fit_start
        scores = np.full((len(test_labels), len(dataset.classes)), -1e9)
        scores[:, model.classes_] = expand_scores(model_scores, uses_decision_scores)
        # LIBSVM's one-vs-one vote breaks ties by class order, unlike the scores. This `predict` call is not timed.
        is_one_vs_one = settings["type"] == "svm" and len(dataset.classes) > 2
        predicted = model.predict(test_features) if is_one_vs_one else scores.argmax(axis=1)
        metrics = compute_metrics(test_labels, predicted, scores, positive_index)
        metrics["log_loss"] = np.nan if uses_decision_scores else compute_log_loss(test_labels, scores)
        candidate_metrics.append(metrics)
    means: dict[str, float] = pd.DataFrame(candidate_metrics).mean().to_dict()
    return means | {"fit_seconds": fit_seconds, "predict_seconds": predict_seconds}
