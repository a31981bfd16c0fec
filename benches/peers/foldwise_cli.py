"""Runs the foldwise binary and reads its output files."""

import io
import json
import shutil
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from data_sources import Array

Settings = dict[str, Any]

TEN_FOLD_CV: Settings = {"method": "cv", "folds": 10}
METRICS = ["accuracy", "f1", "auc"]
BOOSTING_DEFAULTS: Settings = {"type": "gradient_boosting"}
BOOSTING_PRESET: Settings = BOOSTING_DEFAULTS | {"preset": "lightgbm"}

# A run of foldwise or of a peer under SHORT_RUN_SECONDS is timed ROUND_COUNT times, and the minimum is reported.
SHORT_RUN_SECONDS = 1.0
ROUND_COUNT = 3


@dataclass(frozen=True)
class Split:
    """Row indices. A bootstrap sample repeats an index once per draw."""

    train: Array
    test: Array


@dataclass(frozen=True)
class RunResult:
    """The wall-clock time of one run, and the tables in its output directory."""

    seconds: float
    timings: pd.DataFrame
    scores: pd.DataFrame

    @property
    def fit_and_predict_seconds(self) -> float:
        return float(self.timings[["fit_seconds", "predict_seconds"]].sum().sum())

    def compute_mean(self, metric: str, split_count: int) -> float:
        """Returns the mean of `metric` over the first `split_count` splits."""
        rows = self.scores[self.scores["metric"] == metric]
        split_means = rows.groupby(["repeat", "fold"])["value"].mean()
        return float(split_means.iloc[:split_count].mean())


class FoldwiseError(Exception):
    """foldwise exited with a non-zero status."""


def run_process(command: Iterable[object]) -> str:
    """Returns the stdout of `command`, which runs foldwise."""
    process = subprocess.run([str(argument) for argument in command], capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise FoldwiseError(f"exit status {process.returncode}: {process.stderr.strip()[-400:]}")
    return process.stdout


@dataclass(frozen=True)
class Foldwise:
    binary: Path
    thread_count: int
    scratch_directory: Path

    @property
    def output_directory(self) -> Path:
        return self.scratch_directory / "results"

    def run_command(self, *arguments: object) -> str:
        """Returns the command's stdout."""
        return run_process([self.binary, *arguments])

    def time_command(self, *arguments: object, max_rounds: int = ROUND_COUNT) -> float:
        """Returns the minimum wall-clock time in seconds. Only a command under SHORT_RUN_SECONDS is repeated."""
        durations: list[float] = []
        while len(durations) < max_rounds and min(durations, default=0) < SHORT_RUN_SECONDS:
            start = time.perf_counter()
            self.run_command(*arguments)
            durations.append(time.perf_counter() - start)
        return min(durations)

    def write_spec(
        self,
        datasets: Path | list[Settings],
        learner: Settings,
        resampling: Settings = TEN_FOLD_CV,
        **extra_keys: object,
    ) -> Path:
        spec = {
            "datasets": [str(datasets)] if isinstance(datasets, Path) else datasets,
            "resampling": resampling,
            "learners": {"learner": learner},
            "metrics": METRICS,
            "reruns": 0,
        }
        path = self.scratch_directory / "spec.yaml"
        path.write_text(json.dumps(spec | extra_keys))
        return path

    def build_run_arguments(self, spec: Path) -> list[object]:
        return ["run", spec, "--fresh", "--threads", self.thread_count, "--out", self.output_directory]

    def run_spec(self, spec: Path, max_rounds: int = ROUND_COUNT) -> RunResult:
        """Times `spec` in a directory without the stored fits of other workloads, which a run would have to index."""
        shutil.rmtree(self.output_directory, ignore_errors=True)
        return self.read_result(self.time_command(*self.build_run_arguments(spec), max_rounds=max_rounds))

    def read_result(self, seconds: float) -> RunResult:
        """Reads the tables of the last run, whose wall-clock time was `seconds`."""
        timings = pd.read_csv(self.output_directory / "timings.csv")
        return RunResult(seconds, timings, pd.read_csv(self.output_directory / "scores.csv"))

    def list_splits(self, spec: Path) -> dict[str, list[Split]]:
        """Returns the splits of `spec`, by data set name."""
        table = pd.read_csv(io.StringIO(self.run_command("splits", spec)))
        splits: dict[str, list[Split]] = {}
        for (name, _, _), rows in table.groupby(["dataset", "repeat", "fold"], sort=False):
            row_indices = np.repeat(rows["row"].to_numpy(), rows["count"])
            is_train = np.repeat((rows["role"] == "train").to_numpy(), rows["count"])
            splits.setdefault(name, []).append(Split(row_indices[is_train], row_indices[~is_train]))
        return splits

    def write_splits(self, dataset_name: str, splits: list[Split]) -> Settings:
        """Writes `splits` to a file, and returns the `resampling` settings that read it."""
        lines = ["dataset,repeat,fold,row,role,count"]
        for fold, split in enumerate(splits):
            for role, row_indices in {"train": split.train, "test": split.test}.items():
                counts = zip(*np.unique(row_indices, return_counts=True), strict=True)
                lines += [f"{dataset_name},0,{fold},{row},{role},{count}" for row, count in counts]
        path = self.scratch_directory / "splits.csv"
        path.write_text("\n".join(lines) + "\n")
        return {"method": "given", "path": str(path)}

    def read_manifest(self) -> Settings:
        """Reads the manifest of the last run."""
        manifest: Settings = json.loads((self.output_directory / "manifest.json").read_text())
        return manifest

    def describe_cpu(self) -> str:
        """Returns the CPU's name and the SIMD level that the binary selects, from the manifest of a minimal run."""
        self.run_spec(self.write_spec([{"generate": "twonorm", "rows": 100}], {"type": "tree"}), max_rounds=1)
        cpu = self.read_manifest()["cpu"]
        return f"{cpu['name']}, SIMD level {cpu['simd']}"
