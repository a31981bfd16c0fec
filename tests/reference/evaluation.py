"""Writes evaluation.json: seeded inputs with scikit-learn's metrics and SciPy's tests on them.

Run it as `python tests/reference/evaluation.py`.
"""

import json
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

Case = dict[str, Any]
RNG = np.random.default_rng(7)


def compute_label_metrics(truth: Any, predicted: Any, weights: Any, positive: int | None) -> Case:
    inputs = {"y_true": truth, "y_pred": predicted, "sample_weight": weights}
    average = {"average": "macro"} if positive is None else {"pos_label": positive}
    matrices = metrics.multilabel_confusion_matrix(**inputs, labels=None if positive is None else [positive])
    specificity = np.mean(matrices[:, 0, 0] / matrices[:, 0].sum(axis=1))
    return {
        "accuracy": metrics.accuracy_score(**inputs),
        "error": metrics.zero_one_loss(**inputs),
        "balanced_accuracy": metrics.balanced_accuracy_score(**inputs),
        "precision": metrics.precision_score(**inputs, **average, zero_division=0),
        "recall": metrics.recall_score(**inputs, **average, zero_division=0),
        "specificity": specificity,
        "fpr": 1 - specificity,
        "npv": np.mean(matrices[:, 0, 0] / matrices[:, :, 0].sum(axis=1)),
        "f1": metrics.f1_score(**inputs, **average),
        **{f"f1_{kind}": metrics.f1_score(**inputs, average=kind) for kind in ("macro", "micro", "weighted")},
        "mcc": metrics.matthews_corrcoef(**inputs),
        "kappa": metrics.cohen_kappa_score(truth, predicted, sample_weight=weights),
    }


def compute_calibration_error(truth: Any, scores: Any, weights: Any, positive: int | None) -> float:
    """The gaps of `calibration_curve`, weighted by the sizes of its bins."""
    classes = scores.argmax(axis=1) if positive is None else np.full(len(truth), positive)
    probabilities = np.repeat(scores[np.arange(len(truth)), classes], weights)
    observed, predicted = calibration_curve(np.repeat(truth == classes, weights), probabilities, n_bins=10)
    _, bin_sizes = np.unique(np.searchsorted(np.linspace(0, 1, 11)[1:-1], probabilities), return_counts=True)
    return float(np.average(np.abs(observed - predicted), weights=bin_sizes))


def compute_score_metrics(truth: Any, scores: Any, weights: Any, positive: int | None) -> Case:
    present_classes = np.unique(truth)
    averaged_classes = present_classes if positive is None else [positive]

    def average_one_vs_rest(metric: Any) -> float:
        return float(np.mean([metric(truth == c, scores[:, c], sample_weight=weights) for c in averaged_classes]))

    def compute_pairwise_auc(positive_class: int, negative_class: int) -> float:
        mask = np.isin(truth, [positive_class, negative_class])
        is_positive = truth[mask] == positive_class
        return float(metrics.roc_auc_score(is_positive, scores[mask, positive_class], sample_weight=weights[mask]))

    labels = range(scores.shape[1])
    values = {
        "auc": average_one_vs_rest(metrics.roc_auc_score),
        "auc_ovo": np.mean([compute_pairwise_auc(a, b) for a in averaged_classes for b in present_classes if a != b]),
        "average_precision": average_one_vs_rest(metrics.average_precision_score),
        "log_loss": metrics.log_loss(truth, scores, sample_weight=weights, labels=labels),
        "brier": metrics.brier_score_loss(truth, scores, sample_weight=weights, labels=labels),
        "calibration_error": compute_calibration_error(truth, scores, weights, positive),
    }
    if positive is None and len(present_classes) == len(labels):
        # scikit-learn's multiclass AUC requires every class, and `ovo` does not support `sample_weight`.
        repeated_truth = np.repeat(truth, weights)
        repeated_scores = np.repeat(scores, weights, axis=0)
        values["auc"] = metrics.roc_auc_score(repeated_truth, repeated_scores, multi_class="ovr")
        values["auc_ovo"] = metrics.roc_auc_score(repeated_truth, repeated_scores, multi_class="ovo")
    return values


def generate_metric_case(
    class_count: int, present_class_count: int, positive: int | None, vote_count: int, is_weighted: bool
) -> Case:
    """Scores are fractions of `vote_count`, so a small `vote_count` gives many ties, zeros and ones."""
    labels = np.concatenate([np.arange(present_class_count), RNG.integers(present_class_count, size=27)])
    truth = RNG.permutation(labels)
    vote_weights = RNG.dirichlet(np.ones(class_count), size=len(truth)) + 0.3 * np.eye(class_count)[truth]
    class_votes = RNG.multinomial(vote_count, vote_weights / 1.3)
    weights = RNG.integers(1, 5 if is_weighted else 2, size=len(truth))
    scores = class_votes / vote_count
    roc_class = positive or 0
    fpr, tpr, _ = metrics.roc_curve(
        truth == roc_class, scores[:, roc_class], sample_weight=weights, drop_intermediate=False
    )
    return {
        "classes": class_count,
        "positive": positive,
        "truth": truth.tolist(),
        "counts": weights.tolist() if is_weighted else None,
        "votes": vote_count,
        "tallies": class_votes.ravel().tolist(),
        "metrics": compute_label_metrics(truth, scores.argmax(axis=1), weights, positive)
        | compute_score_metrics(truth, scores, weights, positive),
        "fpr": fpr.tolist(),
        "tpr": tpr.tolist(),
    }


def generate_metric_cases(class_count: int, present_class_count: int, positive: int | None) -> list[Case]:
    generate_case = partial(generate_metric_case, class_count, present_class_count, positive)
    return [
        generate_case(vote_count=1, is_weighted=False),
        generate_case(vote_count=4, is_weighted=True),
        generate_case(vote_count=1000, is_weighted=False),
    ]


def generate_t_test_case(split_count: int, test_train_ratio: float, shift: int) -> Case:
    first, second = RNG.integers(700, 900, size=(2, split_count)) + [[shift], [0]]
    differences = first - second
    standard_error = np.sqrt((1 / split_count + test_train_ratio) * differences.var(ddof=1))
    return {
        "first": first.tolist(),
        "second": second.tolist(),
        "ratio": test_train_ratio,
        "p": 2 * stats.t.sf(abs(differences.mean()) / standard_error, split_count - 1),
        "interval": stats.t.interval(0.95, split_count - 1, differences.mean(), standard_error),
    }


def build_mcnemar_case(gained: int, lost: int) -> Case:
    test = stats.binomtest(gained, gained + lost)
    return {
        "gained": gained,
        "lost": lost,
        "p": test.pvalue,
        "wilson": test.proportion_ci(method="wilson"),
    }


def compute_wilcoxon_p(differences: Any) -> float:
    """Exact for up to 50 pairs. With ties or zeros, that requires SciPy's permutation method."""
    is_tie_free = differences.all() and len(set(abs(differences))) == len(differences)
    method = "asymptotic" if len(differences) > 50 else "exact" if is_tie_free else stats.PermutationMethod(np.inf)
    return float(stats.wilcoxon(differences, zero_method="zsplit", method=method).pvalue)


def generate_rank_case(learner_count: int, dataset_count: int, level_count: int) -> Case:
    offsets = np.arange(learner_count)[:, None] * (level_count // 5)
    scores = RNG.integers(level_count, size=(learner_count, dataset_count)) + offsets
    friedman = stats.friedmanchisquare(*scores)
    mean_ranks = stats.rankdata(-scores, axis=0).mean(axis=1)
    squared_deviation_sum = np.sum((mean_ranks - (learner_count + 1) / 2) ** 2)
    uncorrected_chi2 = 12 * dataset_count / (learner_count * (learner_count + 1)) * squared_deviation_sum
    f_statistic = (dataset_count - 1) * uncorrected_chi2 / (dataset_count * (learner_count - 1) - uncorrected_chi2)
    critical_range = stats.studentized_range.ppf(0.95, learner_count, np.inf)
    return {
        "scores": scores.tolist(),
        "mean_ranks": mean_ranks.tolist(),
        "chi2": friedman.statistic,
        "p": friedman.pvalue,
        "f": f_statistic,
        "f_p": stats.f.sf(f_statistic, learner_count - 1, (learner_count - 1) * (dataset_count - 1)),
        "critical_difference": critical_range * np.sqrt(learner_count * (learner_count + 1) / (12 * dataset_count)),
        "pairs": [compute_wilcoxon_p(a - b) for a, b in combinations(scores, 2)],
    }


def main() -> None:
    warnings.filterwarnings("ignore", "y_pred contains classes not in y_true")
    reference = {
        "metrics": [
            *generate_metric_cases(class_count=2, present_class_count=2, positive=1),
            *generate_metric_cases(class_count=2, present_class_count=2, positive=0),
            *generate_metric_cases(class_count=3, present_class_count=3, positive=None),
            *generate_metric_cases(class_count=5, present_class_count=5, positive=None),
            *generate_metric_cases(class_count=5, present_class_count=3, positive=None),
        ],
        "t": [
            generate_t_test_case(split_count=2, test_train_ratio=1, shift=0),
            generate_t_test_case(split_count=3, test_train_ratio=0.5, shift=90),
            generate_t_test_case(split_count=10, test_train_ratio=1 / 9, shift=60),
            generate_t_test_case(split_count=30, test_train_ratio=0, shift=5),
            generate_t_test_case(split_count=200, test_train_ratio=0.01, shift=150),
        ],
        "mcnemar": [
            build_mcnemar_case(gained=0, lost=1),
            build_mcnemar_case(gained=5, lost=0),
            build_mcnemar_case(gained=3, lost=4),
            build_mcnemar_case(gained=12, lost=30),
            build_mcnemar_case(gained=400, lost=310),
            build_mcnemar_case(gained=50200, lost=49700),
        ],
        "ranks": [
            generate_rank_case(learner_count=3, dataset_count=5, level_count=1000),
            generate_rank_case(learner_count=4, dataset_count=10, level_count=5),
            generate_rank_case(learner_count=3, dataset_count=40, level_count=10**6),
            generate_rank_case(learner_count=4, dataset_count=60, level_count=10),
            generate_rank_case(learner_count=13, dataset_count=4, level_count=50),
        ],
    }
    lines = (
        json.dumps({kind: case}, separators=(",", ":"), allow_nan=False)
        for kind, cases in reference.items()
        for case in cases
    )
    Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
