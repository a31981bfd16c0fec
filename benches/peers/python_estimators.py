"""Times `type: python` against scikit-learn's `cross_validate(n_jobs=2)`, and prints Markdown tables.

Both sides are whole processes that read the data file, fit the same estimator on the same 300 splits with 2 workers,
and compute accuracy, F1 and AUC. The peer is given its splits, whereas foldwise draws them and also writes its reports.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from data_sources import generate_classification, generate_many_categories, resolve_dataset, write_csv
from foldwise_cli import METRICS, Foldwise, Settings
from markdown import format_goal_status, print_header, print_row

WORKER_COUNT = 2
FOLD_COUNT = 10
REPEAT_COUNT = 30
MAX_OVERHEAD_SECONDS = 0.002


@dataclass(frozen=True)
class Case:
    dataset: str
    estimator: str
    params: dict[str, Any] = field(default_factory=dict)
    input: str = "matrix"


CASES = {
    "small": Case("wdbc", "sklearn.tree.DecisionTreeClassifier", {"random_state": 0}),
    "large": Case("large", "sklearn.naive_bayes.GaussianNB"),
    "sparse": Case("sparse", "sklearn.naive_bayes.MultinomialNB"),
    "frame": Case("categories", "lightgbm.LGBMClassifier", {"n_estimators": 5, "n_jobs": 1, "verbose": -1}, "frame"),
    "xgboost": Case("wdbc", "xgboost.XGBClassifier", {"n_estimators": 5, "n_jobs": 1}),
}


def write_dataset(name: str, directory: Path) -> Path:
    if name == "large":
        return write_csv(generate_classification(0, 20_000, 100), directory / "large.csv")
    if name == "categories":
        return write_csv(generate_many_categories(0), directory / "categories.csv")
    return resolve_dataset(name, 0, directory)


def write_spec(foldwise: Foldwise, case: Case, path: Path, repeat_count: int) -> Path:
    learner: Settings = {"type": "python", "interpreter": sys.executable}
    learner |= {"estimator": case.estimator, "params": case.params, "input": case.input}
    return foldwise.write_spec(path, learner, {"folds": FOLD_COUNT, "repeats": repeat_count})


def compare_case(foldwise: Foldwise, name: str, round_count: int) -> None:
    case = CASES[name]
    path = write_dataset(case.dataset, foldwise.scratch_directory)
    spec = write_spec(foldwise, case, path, REPEAT_COUNT)
    (splits,) = foldwise.list_splits(spec).values()
    task_path = foldwise.scratch_directory / "task.pickle"
    peer_script = Path(__file__).with_name("peer_cross_validate.py")
    seconds, peer_seconds = [], []
    for _ in range(round_count):
        result = foldwise.run_spec(spec, max_rounds=1)
        seconds.append(result.seconds)
        task = {
            "path": str(path),
            "estimator": case.estimator,
            "params": case.params,
            "input": case.input,
            "positive": foldwise.read_manifest()["datasets"][0]["positive"],
            "splits": [(split.train, split.test) for split in splits],
            "worker_count": WORKER_COUNT,
        }
        task_path.write_bytes(pickle.dumps(task))
        start = time.perf_counter()
        output = subprocess.run([sys.executable, peer_script, task_path], check=True, stdout=subprocess.PIPE).stdout
        peer_seconds.append(time.perf_counter() - start)
    peer_scores = json.loads(output)
    scores = result.scores.pivot(index=["repeat", "fold"], columns="metric", values="value")
    difference = max(np.abs(scores[metric].to_numpy() - peer_scores[metric]).max() for metric in METRICS)
    ratio = min(peer_seconds) / min(seconds)
    times = [f"{min(seconds):.2f}", f"{min(peer_seconds):.2f}", f"{ratio:.2f}x"]
    print_row(name, case.estimator.rpartition(".")[2], *times, f"{difference:.0e}", format_goal_status(ratio >= 1))


def measure_overhead(foldwise: Foldwise) -> None:
    """The wall-clock time that one more fit adds on one thread, beyond the time inside the estimator."""
    case = Case("wdbc", "sklearn.naive_bayes.GaussianNB")
    path = write_dataset(case.dataset, foldwise.scratch_directory)
    few, many = (foldwise.run_spec(write_spec(foldwise, case, path, count), max_rounds=1) for count in (1, 201))
    extra_seconds = (many.seconds - many.fit_and_predict_seconds) - (few.seconds - few.fit_and_predict_seconds)
    overhead = extra_seconds / (len(many.timings) - len(few.timings))
    print_header("Overhead of a fit on wdbc", "Milliseconds", "Goal")
    print_row(f"{1000 * overhead:.2f}", format_goal_status(overhead < MAX_OVERHEAD_SECONDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} and overhead [default: all]")
    parser.add_argument("--rounds", type=int, default=1, help="the runs of each side, of which the fastest counts")
    parser.add_argument("--foldwise", type=Path, default=Path("target/release/foldwise"), help="the binary")
    arguments = parser.parse_intermixed_args()
    names = arguments.cases or [*CASES, "overhead"]
    binary = arguments.foldwise.resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        if case_names := [name for name in names if name != "overhead"]:
            headings = ["Data", "Estimator", "foldwise (s)", "cross_validate (s)", "Ratio", "Score difference", "Goal"]
            print_header(f"{FOLD_COUNT * REPEAT_COUNT} fits", *headings)
        for name in case_names:
            compare_case(Foldwise(binary, WORKER_COUNT, Path(directory)), name, arguments.rounds)
        if "overhead" in names:
            measure_overhead(Foldwise(binary, 1, Path(directory)))


if __name__ == "__main__":
    main()
