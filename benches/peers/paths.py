"""Times the code paths outside the main workloads. The goal is that none is slower than scikit-learn's."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import markdown
import pandas as pd
from data_sources import REPOSITORY_ROOT, get_dataset_name, read_dataset
from foldwise_cli import ROUND_COUNT, TEN_FOLD_CV, Settings
from peer_names import SKLEARN
from peer_task import PeerTask
from peer_timing import TIMING_LEGEND, BenchmarkRunner
from peer_worker import compute_metrics


@dataclass(frozen=True)
class Study:
    dataset_name: str
    learner: Settings
    resampling: Settings | None = None


TREE: Settings = {"type": "tree"}
STUDIES = {
    "entropy": Study("magic", TREE | {"criterion": "entropy"}),
    "gain_ratio": Study("magic", TREE | {"criterion": "gain_ratio"}),
    "multiway": Study("adult", TREE | {"criterion": "entropy", "split": "multiway"}),
    "given_alpha": Study("magic", TREE | {"prune": "cost_complexity", "ccp_alpha": 0.001}),
    "cost_complexity": Study("phoneme", TREE | {"prune": "cost_complexity"}),
    "pessimistic": Study("magic", TREE | {"prune": "pessimistic"}),
    "poly": Study("spambase", {"type": "svm", "kernel": "poly"}),
    "sigmoid": Study("spambase", {"type": "svm", "kernel": "sigmoid"}),
    "linear_kernel": Study("spambase", {"type": "svm", "kernel": "linear"}),
    "probability": Study("spambase", {"type": "svm", "probability": True}),
    "hinge": Study("reuters_r8", {"type": "linear_svm", "loss": "hinge"}),
    "dense_linear_svm": Study("adult", {"type": "linear_svm"}),
    "sparse_tree": Study("reuters_r8", TREE),
    "sparse_forest": Study("reuters_r8", {"type": "forest"}),
    "sparse_gain_ratio": Study("reuters_r8", TREE | {"criterion": "gain_ratio"}),
    "loo_tree": Study("diabetes", TREE, {"method": "loo"}),
    "loo_svm": Study("diabetes", {"type": "svm"}, {"method": "loo"}),
    "b632plus": Study("spambase", TREE, {"method": "bootstrap"}),
}
PREDICTION_STUDIES = {
    "predict_tree": Study("magic", TREE),
    "predict_forest": Study("spambase", {"type": "forest"}),
    "predict_svm": Study("spambase", {"type": "svm"}),
}
FILE_WORKLOAD_DATASETS = {
    "read_csv": "adult",
    "read_libsvm": "reuters_r8",
    "metrics": "letter",
    "report": "letter",
}
NAMES = [*STUDIES, *PREDICTION_STUDIES, *FILE_WORKLOAD_DATASETS]


@cache
def build_calls_binary() -> str:
    """Builds benches/calls.rs, and returns the path of the executable."""
    command = ["cargo", "bench", "--locked", "--no-run", "--bench", "calls", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=REPOSITORY_ROOT).splitlines())
    return next(str(message["executable"]) for message in messages if message.get("target", {}).get("name") == "calls")


def time_library_call(runner: BenchmarkRunner, *arguments: object) -> float:
    command = [str(argument) for argument in (build_calls_binary(), runner.foldwise.thread_count, *arguments)]
    return min(float(subprocess.check_output(command)) for _ in range(ROUND_COUNT))


@dataclass(frozen=True)
class Comparison:
    """The times of one workload through foldwise's command line, through its library, and in the peer."""

    command_seconds: float
    library_seconds: float
    peer_seconds: float
    peer_cell: str | None = None
    """Replaces the formatted `peer_seconds`."""


def print_comparison(name: str, dataset_path: Path, comparison: Comparison, accuracies: list[str]) -> None:
    durations = [comparison.command_seconds, comparison.library_seconds]
    markdown.print_row(
        name,
        get_dataset_name(dataset_path),
        *(f"{seconds:.3g}" for seconds in durations),
        comparison.peer_cell or f"{comparison.peer_seconds:.3g}",
        *(f"**{comparison.peer_seconds / seconds:.1f}x**" for seconds in durations),
        markdown.format_goal_status(max(durations) <= comparison.peer_seconds),
        *accuracies,
    )


def time_study(runner: BenchmarkRunner, name: str, study: Study, dataset_path: Path) -> None:
    foldwise = runner.foldwise
    spec = foldwise.write_spec(dataset_path, study.learner, study.resampling or TEN_FOLD_CV)
    (splits,) = foldwise.list_splits(spec).values()
    command_result = foldwise.run_spec(spec)
    library_result = foldwise.read_result(time_library_call(runner, "run", spec, foldwise.output_directory))
    timing = runner.time_peer(PeerTask(SKLEARN, study.learner, dataset_path), splits)
    if name in PREDICTION_STUDIES:
        comparison = Comparison(
            command_seconds=command_result.timings["predict_seconds"].sum() / foldwise.thread_count,
            library_seconds=library_result.timings["predict_seconds"].sum() / foldwise.thread_count,
            peer_seconds=timing.predict_seconds,
        )
    else:
        comparison = Comparison(command_result.seconds, library_result.seconds, timing.seconds, str(timing))
    accuracies = [command_result.compute_mean("accuracy", timing.timed_split_count), timing.metrics["accuracy"]]
    print_comparison(name, dataset_path, comparison, [f"{accuracy:.4f}" for accuracy in accuracies])


def measure_min_seconds(function: Callable[[], object]) -> float:
    def time_call() -> float:
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(time_call() for _ in range(ROUND_COUNT))


def score_predictions(predictions: pd.DataFrame) -> None:
    scores = predictions.filter(like="score:")
    classes = pd.Index(scores.columns.str.removeprefix("score:"))
    truth = classes.get_indexer(predictions["truth"].astype(str))
    compute_metrics(truth, scores.to_numpy().argmax(axis=1), scores.to_numpy(), 0 if len(classes) == 2 else None)


def time_file_workload(runner: BenchmarkRunner, name: str, dataset_path: Path) -> Comparison:
    """Compares a whole foldwise command with the pandas and scikit-learn calls for its main computation."""
    foldwise = runner.foldwise
    spec = foldwise.write_spec(dataset_path, TREE)
    if name.startswith("read"):
        return Comparison(
            command_seconds=foldwise.time_command("check", spec),
            library_seconds=time_library_call(runner, "read", dataset_path),
            peer_seconds=measure_min_seconds(lambda: read_dataset(dataset_path)),
        )
    foldwise.run_spec(spec)
    output_directory = foldwise.output_directory
    predictions = foldwise.run_command("predictions", output_directory, "--dataset", get_dataset_name(dataset_path))
    predictions_path = foldwise.scratch_directory / "predictions.csv"
    predictions_path.write_text(predictions)
    if name == "metrics":
        return Comparison(
            command_seconds=foldwise.time_command("score", predictions_path),
            library_seconds=time_library_call(runner, "metrics", output_directory),
            peer_seconds=measure_min_seconds(lambda: score_predictions(pd.read_csv(predictions_path))),
        )
    folds = [rows for _, rows in pd.read_csv(predictions_path).groupby("fold")]
    return Comparison(
        command_seconds=foldwise.time_command("report", output_directory),
        library_seconds=time_library_call(runner, "report", output_directory),
        peer_seconds=measure_min_seconds(lambda: list(map(score_predictions, folds))),
    )


def run_benchmarks(runner: BenchmarkRunner, names: list[str], dataset_names: list[str]) -> None:
    timing_headings = ["Command", "Library", SKLEARN, "Command's ratio", "Library's ratio"]
    markdown.print_header("Other paths", "Path", "Data", *timing_headings, "", "Accuracy", "Peer accuracy")
    for name in names or NAMES:
        study = (STUDIES | PREDICTION_STUDIES).get(name)
        default_dataset = study.dataset_name if study else FILE_WORKLOAD_DATASETS[name]
        for path in map(runner.resolve_dataset, dataset_names or [default_dataset]):
            if study:
                time_study(runner, name, study, path)
            else:
                print_comparison(name, path, time_file_workload(runner, name, path), accuracies=["", ""])
    print(
        f"\n{TIMING_LEGEND} scikit-learn lacks gain ratio, multiway splits and pessimistic pruning, so "
        "those are compared with its plain tree. `report` is compared with its metrics on each fold."
    )
