"""A learner to run in a peer, and the equivalent variants among which the fastest is selected."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from data_sources import Dataset, load_dataset
from foldwise_cli import Settings
from peer_names import INTELEX, LIGHTGBM, SKLEARN, YDF

# Above these sizes, a k-d tree and a dense Hessian are far slower than the other variants.
MAX_KD_TREE_FEATURE_COUNT = 32
MAX_CHOLESKY_COEFFICIENT_COUNT = 1000
BASELINE_TYPES = ("knn", "logistic", "naive_bayes")


@dataclass(frozen=True)
class PeerTask:
    peer: str
    settings: Settings
    dataset_path: Path
    positive_class: str | None = None
    thread_count: int = 1
    seed: int = 0
    parameters: Settings = field(default_factory=dict)
    """The peer's own parameters that select an algorithm for the same model."""
    forces_single_precision: bool = False


def list_parameter_variants(task: PeerTask, dataset: Dataset) -> list[Settings]:
    if task.peer == LIGHTGBM:
        # Without a forced layout, LightGBM benchmarks both in every fit.
        return [{"force_col_wise": True}, {"force_row_wise": True}]
    if task.settings["type"] == "knn":
        suits_kd_tree = not dataset.is_sparse and dataset.encoded_feature_count <= MAX_KD_TREE_FEATURE_COUNT
        return [{"algorithm": name} for name in (["brute", "kd_tree"] if suits_kd_tree else ["brute"])]
    if task.settings["type"] == "logistic" and task.peer == SKLEARN:
        suits_cholesky = dataset.encoded_feature_count * len(dataset.classes) <= MAX_CHOLESKY_COEFFICIENT_COUNT
        return [{"solver": name} for name in ("lbfgs", "newton-cholesky" if suits_cholesky else "newton-cg")]
    return [{}]


def list_variants(task: PeerTask, thread_count: int) -> list[PeerTask]:
    """Returns `task` with each combination of algorithm, precision and thread count of a fit that its peer offers."""
    return [
        replace(task, parameters=parameters, forces_single_precision=is_single, thread_count=fit_thread_count)
        for parameters in list_parameter_variants(task, load_dataset(task.dataset_path))
        for is_single in ([False, True] if task.settings["type"] in BASELINE_TYPES else [False])
        for fit_thread_count in (sorted({1, thread_count}) if task.peer in (INTELEX, YDF) else [1])
    ]
