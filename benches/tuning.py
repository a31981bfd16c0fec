"""Measures racing against the exhaustive search, and the time that `foldwise check` estimates against real runs.

Usage: python3 benches/tuning.py {racing,estimate} [--binary PATH] [--learners A,B] [--data A,B] [--folds N]
It reads the data sets in the directory FOLDWISE_DATA. `racing` exits with 1 if a learner misses a goal.
"""

import argparse
import csv
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from harness import Foldwise

DATASETS = "breast_w,ionosphere,diabetes,glass,soybean,sonar,vehicle,vote,credit_g,spambase,phoneme"
RACING_LEARNERS = "gradient_boosting,forest,svm,logistic"
ESTIMATE_LEARNERS = "tree,forest,extra_trees,adaboost,gradient_boosting,svm,linear_svm,logistic,knn"
MAX_TIME_RATIO = 0.4
MAX_LOSS_RATIO = 1.02


def write_study(foldwise: Foldwise, dataset: str, fold_count: int, learner: dict[str, object]) -> str:
    """Returns the file name of a spec for one learner on one data set."""
    path = next(Path(os.environ["FOLDWISE_DATA"]).resolve().glob(f"{dataset}.*.gz"))
    return foldwise.write_spec(
        "study",
        datasets=[str(path)],
        resampling={"folds": fold_count},
        learners={"learner": learner},
        metrics=["log_loss"],
    )


def run_search(foldwise: Foldwise, type_name: str, dataset: str, fold_count: int, method: str) -> tuple[float, float]:
    """Returns the wall-clock seconds and the log loss of a nested cross-validation over 30 candidates."""
    learner: dict[str, object] = {"type": type_name, "tune": "auto", "tuning": {"method": method, "budget": 30}}
    if type_name == "svm":
        learner["probability"] = True
    spec = write_study(foldwise, dataset, fold_count, learner)
    seconds = foldwise.time_command("run", spec, "--fresh", "--out", "output")
    with (foldwise.working_directory / "output" / "summary.csv").open() as file:
        return seconds, float(next(csv.DictReader(file))["estimate"])


def measure_racing(foldwise: Foldwise, learners: list[str], datasets: list[str], fold_count: int) -> bool:
    """Prints racing's time and log loss as fractions of the exhaustive search's. Returns whether the goals are met."""
    meets_goals = True
    print("| Learner | Data set | Exhaustive, s | Time | Exhaustive log loss | Log loss |")
    print("| --- | --- | --: | --: | --: | --: |")
    for learner in learners:
        time_ratios = []
        loss_ratios = []
        for dataset in datasets:
            seconds, loss = run_search(foldwise, learner, dataset, fold_count, "exhaustive")
            racing_seconds, racing_loss = run_search(foldwise, learner, dataset, fold_count, "racing")
            time_ratios.append(racing_seconds / seconds)
            loss_ratios.append(racing_loss / loss)
            cells = f"{seconds:.2f} | {time_ratios[-1]:.2f} | {loss:.4f} | {loss_ratios[-1]:.3f}"
            print(f"| {learner} | {dataset} | {cells} |", flush=True)
        time_ratio = statistics.geometric_mean(time_ratios)
        loss_ratio = statistics.geometric_mean(loss_ratios)
        print(f"| {learner} | geometric mean | | {time_ratio:.2f} | | {loss_ratio:.3f} |")
        meets_goals &= time_ratio < MAX_TIME_RATIO and loss_ratio <= MAX_LOSS_RATIO
    return meets_goals


def measure_estimates(foldwise: Foldwise, learners: list[str], datasets: list[str], fold_count: int) -> None:
    """Prints the estimated time over the measured time of each tuned learner on each data set."""
    print("| Learner | " + " | ".join(datasets) + " |")
    print("| --- |" + " --: |" * len(datasets))
    errors = []
    for learner in learners:
        ratios = []
        for dataset in datasets:
            spec = write_study(foldwise, dataset, fold_count, {"type": learner, "tune": "auto"})
            estimate = json.loads(foldwise.run_command("check", spec, "--json"))["estimated_seconds"]
            ratios.append(estimate / foldwise.time_command("run", spec, "--fresh", "--out", "output"))
        print(f"| {learner} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |", flush=True)
        errors += [max(ratio, 1 / ratio) for ratio in ratios]
    print(f"The error is a factor of {statistics.median(errors):.1f} in the median, and at most {max(errors):.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=["racing", "estimate"])
    parser.add_argument("--binary", type=Path, default=Path("target/release/foldwise"))
    parser.add_argument("--learners", help="learner types, separated by commas")
    parser.add_argument("--data", default=DATASETS, help="data sets, separated by commas")
    parser.add_argument("--folds", type=int, default=5, help="the number of outer folds")
    arguments = parser.parse_args()
    datasets = arguments.data.split(",")
    with tempfile.TemporaryDirectory() as directory:
        foldwise = Foldwise(arguments.binary, Path(directory))
        if arguments.measurement == "estimate":
            measure_estimates(foldwise, (arguments.learners or ESTIMATE_LEARNERS).split(","), datasets, arguments.folds)
        elif not measure_racing(
            foldwise, (arguments.learners or RACING_LEARNERS).split(","), datasets, arguments.folds
        ):
            sys.exit(f"a geometric mean misses the goal: {MAX_TIME_RATIO} of the time, {MAX_LOSS_RATIO} of the loss")


if __name__ == "__main__":
    main()
