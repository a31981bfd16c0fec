"""Compares each learner's mean F1 and AUC with its equivalent's in scikit-learn or LightGBM, on the same splits."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev, variance
from typing import Any

import markdown
from data_sources import get_dataset_name, list_external_datasets, load_dataset
from foldwise_cli import BOOSTING_PRESET, FoldwiseError, RunResult, Settings, Split
from peer_names import LIGHTGBM, SKLEARN
from peer_task import PeerTask
from peer_timing import BenchmarkRunner, PeerTimeoutError, Timing

TOLERANCE = 0.005
SEED_COUNT = 5
METRICS = ("f1", "auc")
# A larger data set is compared on the first `--folds` folds only.
MAX_ROWS_FOR_ALL_FOLDS = 1500
# scikit-learn's kernel SVMs take minutes per fold on a larger data set, so they run only if `--data` names it.
MAX_KERNEL_ROWS = 25_000

LEARNERS: dict[str, Settings] = {
    "tree": {"type": "tree"},
    "entropy": {"type": "tree", "criterion": "entropy"},
    "bagging": {"type": "bagging"},
    "forest": {"type": "forest"},
    "adaboost": {"type": "adaboost"},
    "voting": {
        "type": "voting",
        "of": [{"type": "tree", "max_depth": 5}, {"type": "forest"}],
    },
    "linear_svm": {"type": "linear_svm"},
    "svm": {"type": "svm"},
    "poly": {"type": "svm", "kernel": "poly"},
    "bagged_svm": {"type": "bagging", "members": 10, "base": {"type": "svm"}},
    "boosting_preset": BOOSTING_PRESET,
    "extra_trees": {"type": "extra_trees"},
    "knn": {"type": "knn"},
    "logistic": {"type": "logistic"},
    "naive_bayes": {"type": "naive_bayes"},
}
# The peers of these learners draw no random numbers, so a seed changes the splits of both sides.
DETERMINISTIC_LEARNERS = ["boosting_preset", "knn", "logistic", "naive_bayes"]
KERNEL_LEARNERS = ["svm", "poly", "bagged_svm"]
NAMES = list(LEARNERS)


@dataclass(frozen=True)
class PairedRun:
    """The results of both implementations with one seed."""

    foldwise: RunResult
    peer: Timing


def draw_splits(runner: BenchmarkRunner, settings: Settings, dataset_path: Path, **extra_keys: Any) -> list[Split]:
    (splits,) = runner.foldwise.list_splits(runner.foldwise.write_spec(dataset_path, settings, **extra_keys)).values()
    is_large = len(load_dataset(dataset_path).labels) > MAX_ROWS_FOR_ALL_FOLDS
    return splits[: runner.initial_split_count] if is_large else splits


def compare_learner(runner: BenchmarkRunner, name: str, dataset_path: Path) -> bool:
    """Prints one table row, and returns whether foldwise's learner is worse in any checked metric."""
    foldwise = runner.foldwise
    settings = LEARNERS[name]
    dataset_name = get_dataset_name(dataset_path)
    peer = LIGHTGBM if settings is BOOSTING_PRESET else SKLEARN
    checked_metrics = ("auc",) if peer == LIGHTGBM else METRICS
    redraws_splits = name in DETERMINISTIC_LEARNERS
    splits = draw_splits(runner, settings, dataset_path)

    def run_pair(seed: int) -> PairedRun:
        seed_splits = draw_splits(runner, settings, dataset_path, seed=seed) if redraws_splits and seed else splits
        resampling = foldwise.write_splits(dataset_name, seed_splits)
        result = foldwise.run_spec(foldwise.write_spec(dataset_path, settings, resampling, seed=seed), max_rounds=1)
        positive_class = foldwise.read_manifest()["datasets"][0]["positive"]
        task = PeerTask(peer, settings, dataset_path, positive_class, seed=seed)
        return PairedRun(result, runner.time_task(task, seed_splits))

    def list_foldwise_scores(metric: str) -> list[float]:
        return [run.foldwise.compute_mean(metric, len(splits)) for run in runs]

    def list_peer_scores(metric: str) -> list[float]:
        return [run.peer.metrics[metric] for run in runs]

    def is_worse(metric: str) -> bool:
        scores = list_foldwise_scores(metric)
        peer_scores = list_peer_scores(metric)
        if len(runs) == 1:
            gap_variance = 0.0
        elif redraws_splits:
            # Paired differences exclude the variance of the splits, which both sides share.
            gap_variance = variance(score - peer_score for score, peer_score in zip(scores, peer_scores, strict=True))
        else:
            gap_variance = variance(scores) + variance(peer_scores)
        standard_error = math.sqrt(gap_variance / len(runs))
        # Negated so that a NaN score counts as worse.
        return not mean(scores) >= mean(peer_scores) - TOLERANCE - 2 * standard_error

    runs = [run_pair(0)]
    # The variance across seeds is measured only if foldwise is worse with the first seed.
    if any(map(is_worse, checked_metrics)):
        runs += [run_pair(seed) for seed in range(1, SEED_COUNT)]
    cells = [
        f"{mean(scores):.4f}" + (f" ± {stdev(scores):.4f}" if len(runs) > 1 else "")
        for metric in METRICS
        for scores in (list_foldwise_scores(metric), list_peer_scores(metric))
    ]
    worse_metrics = list(filter(is_worse, checked_metrics))
    warning = f"**worse in {' and '.join(worse_metrics)}**" if worse_metrics else ""
    markdown.print_row(
        dataset_name, name, peer, len(splits), *cells, f"{runs[0].foldwise.seconds:.3g}", runs[0].peer, warning
    )
    return bool(worse_metrics)


def run_benchmarks(runner: BenchmarkRunner, names: list[str], dataset_names: list[str]) -> None:
    if not dataset_names and not list_external_datasets():
        raise SystemExit("set FOLDWISE_DATA to a directory of data sets, or pass --data")
    headings = ["F1", "Peer F1", "AUC", "Peer AUC", "Seconds", "Peer seconds"]
    markdown.print_header("Accuracy", "Data", "Learner", "Peer", "Folds", *headings, "")
    failure_flags = []
    for dataset_name in dataset_names or list_external_datasets():
        path = runner.resolve_dataset(dataset_name)
        skips_kernel_learners = not dataset_names and len(load_dataset(path).labels) > MAX_KERNEL_ROWS
        for name in names or NAMES:
            if skips_kernel_learners and name in KERNEL_LEARNERS:
                markdown.print_row(dataset_name, name, f"not run without `--data {dataset_name}`")
                continue
            try:
                failure_flags.append(compare_learner(runner, name, path))
            except PeerTimeoutError as error:
                markdown.print_row(dataset_name, name, f"skipped: {error}")
            except FoldwiseError as error:
                failure_flags.append(True)
                markdown.print_row(dataset_name, name, f"failed: {error}")
    print(
        f"\n± is the standard deviation over {SEED_COUNT} seeds, which change the splits only for "
        f"{', '.join(DETERMINISTIC_LEARNERS)}."
    )
    print(
        f"\n{sum(failure_flags)} of {len(failure_flags)} failed, or are worse by more than "
        f"{TOLERANCE} plus two standard errors."
    )
    if any(failure_flags):
        raise SystemExit(1)
