"""Measures how time and memory scale with the number of threads, rows, folds and data sets."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import markdown
from data_sources import write_large_table
from foldwise_cli import BOOSTING_DEFAULTS, BOOSTING_PRESET, TEN_FOLD_CV, Foldwise, RunResult, Settings, run_process
from peer_timing import BenchmarkRunner

MEGABYTE = 10**6
SINGLE_SPLIT: Settings = {"method": "holdout", "test_fraction": 0.01}
TREE: Settings = {"type": "tree"}
BAGGING: Settings = {"type": "bagging", "members": 50}
SVM: Settings = {"type": "svm"}
SVM_GRID: Settings = SVM | {"grid": {"c": [0.1, 1, 10, 100], "gamma": [0.0125, 0.05, 0.2]}}
# The two-thread goal applies to a cross-validation only if it takes at least this long on one thread.
MIN_SERIAL_SECONDS = 2
INTERLEAVED_ROUND_COUNT = 3
# Bounds the peak memory ratio for ten times the fits, whose scores and timings stay in memory.
MAX_MEMORY_GROWTH = 1.25
BOOSTING_ROW_COUNTS = (100_000, 1_000_000)
BOOSTING_COLUMN_COUNT = 50
MAX_BOOSTING_TIME_RATIO = 12
MAX_BOOSTING_MEGABYTES = 1500

# A child process inherits its parent's peak RSS, so a minimal interpreter spawns foldwise.
PEAK_RSS_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass(frozen=True)
class Workload:
    title: str
    row_count: int
    learner: Settings
    resampling: Settings


THREAD_WORKLOADS = [
    Workload("tree", 500_000, TREE, TEN_FOLD_CV),
    Workload("50 bagged trees", 30_000, BAGGING, TEN_FOLD_CV),
    Workload("forest", 35_000, {"type": "forest"}, TEN_FOLD_CV),
    Workload("AdaBoost", 100_000, {"type": "adaboost", "members": 100}, TEN_FOLD_CV),
    Workload("RBF SVM", 35_000, SVM, TEN_FOLD_CV),
    Workload("RBF grid", 8000, SVM_GRID, TEN_FOLD_CV),
    Workload("25 bagged SVMs", 10_000, BAGGING | {"members": 25, "base": SVM}, TEN_FOLD_CV),
    Workload("one large tree", 1_000_000, TREE, SINGLE_SPLIT),
    Workload("one large forest", 100_000, {"type": "forest"}, SINGLE_SPLIT),
    Workload("one large SVM", 60_000, SVM, SINGLE_SPLIT),
]
ROW_WORKLOADS = [
    Workload("tree", 50_000, TREE, SINGLE_SPLIT),
    Workload("50 bagged trees", 10_000, BAGGING, SINGLE_SPLIT),
]


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    fit_and_predict_seconds: float
    peak_megabytes: float


def measure_usage(foldwise: Foldwise, spec: Path) -> ResourceUsage:
    command = [sys.executable, "-S", "-c", PEAK_RSS_SCRIPT, foldwise.binary, *foldwise.build_run_arguments(spec)]
    seconds, peak_rss = map(float, run_process(command).split())
    megabytes = peak_rss * (1 if sys.platform == "darwin" else 1024) / MEGABYTE
    return ResourceUsage(seconds, foldwise.read_result(seconds).fit_and_predict_seconds, megabytes)


def time_interleaved(*runs: Callable[[], RunResult]) -> list[float]:
    """Returns each run's minimum time. The runs are interleaved, so that background load affects all equally."""
    rounds = [[run().seconds for run in runs] for _ in range(INTERLEAVED_ROUND_COUNT)]
    return [min(durations) for durations in zip(*rounds, strict=True)]


class ScalingBenchmark:
    def __init__(self, runner: BenchmarkRunner, row_divisor: int) -> None:
        self.runner = runner
        self.foldwise = runner.foldwise
        self.row_divisor = row_divisor

    def write_spec(
        self, row_count: int, learner: Settings, resampling: Settings, dataset_count: int = 1, **extra_keys: object
    ) -> Path:
        source: Settings = {"generate": "threenorm", "rows": row_count // self.row_divisor}
        datasets = [source | {"name": f"set{index}"} for index in range(dataset_count)]
        return self.foldwise.write_spec(datasets, learner, resampling, **extra_keys)

    def run_workload(self, workload: Workload, row_multiplier: int) -> RunResult:
        spec = self.write_spec(row_multiplier * workload.row_count, workload.learner, workload.resampling)
        return self.foldwise.run_spec(spec)

    def print_result(self, title: str, value: str, goal: str, is_met: bool | None) -> None:
        goal_applies = is_met is not None and self.row_divisor == 1
        markdown.print_row(title, value, goal, markdown.format_goal_status(bool(is_met)) if goal_applies else "")

    def measure_thread_scaling(self) -> None:
        for workload in THREAD_WORKLOADS:
            spec = self.write_spec(workload.row_count, workload.learner, workload.resampling)
            runs = (partial(replace(self.foldwise, thread_count=count).run_spec, spec) for count in (1, 2))
            serial_seconds, parallel_seconds = time_interleaved(*runs)
            speedup = serial_seconds / parallel_seconds
            is_single_fit = workload.resampling is SINGLE_SPLIT
            target_speedup = 1.5 if is_single_fit else 1.85
            is_met = speedup >= target_speedup if serial_seconds >= MIN_SERIAL_SECONDS or is_single_fit else None
            value = f"{speedup:.2f}x ({serial_seconds:.3g} s, {parallel_seconds:.3g} s)"
            self.print_result(f"Two threads against one: {workload.title}", value, f"{target_speedup}x", is_met)

    def measure_row_scaling(self) -> None:
        for workload in ROW_WORKLOADS:
            runs = (partial(self.run_workload, workload, row_multiplier) for row_multiplier in (1, 10))
            base_seconds, scaled_seconds = time_interleaved(*runs)
            ratio = scaled_seconds / base_seconds
            value = f"{ratio:.1f}x ({base_seconds:.3g} s, {scaled_seconds:.3g} s)"
            self.print_result(f"Ten times the rows: {workload.title}", value, "at most 14x", ratio <= 14)

    def check_peak_memory(self, title: str, spec: Path, max_megabytes: float) -> None:
        self.print_peak_memory(title, measure_usage(self.foldwise, spec).peak_megabytes, max_megabytes)

    def print_peak_memory(self, title: str, megabytes: float, max_megabytes: float) -> None:
        goal = f"under {max_megabytes:.0f} MB"
        self.print_result(f"Peak memory: {title}", f"{megabytes:.0f} MB", goal, megabytes < max_megabytes)

    def measure_dense_memory(self) -> None:
        spec = self.write_spec(1_000_000, BAGGING, SINGLE_SPLIT)
        self.check_peak_memory("50 bagged trees, 1,000,000 rows", spec, 1500)
        spec = self.write_spec(100_000, SVM, SINGLE_SPLIT | {"repeats": 2}, limits={"memory": "1GiB"})
        self.check_peak_memory("two RBF SVMs, 100,000 rows, a limit of 1 GiB", spec, 2**30 / MEGABYTE)

    def measure_sparse_memory(self) -> None:
        for learner_type in ("linear_svm", "tree"):
            spec = self.foldwise.write_spec(self.runner.resolve_dataset("reuters_r8"), {"type": learner_type})
            self.check_peak_memory(f"{learner_type} on reuters_r8", spec, 200)

    def measure_memory_growth(self) -> None:
        def measure_stump_megabytes(dataset_count: int, repeat_count: int) -> float:
            stump = TREE | {"max_depth": 1}
            spec = self.write_spec(50_000, stump, TEN_FOLD_CV | {"repeats": repeat_count}, dataset_count)
            return measure_usage(self.foldwise, spec).peak_megabytes

        base_megabytes = measure_stump_megabytes(dataset_count=3, repeat_count=1)
        scaled_megabytes = {
            "data sets": measure_stump_megabytes(dataset_count=30, repeat_count=1),
            "folds": measure_stump_megabytes(dataset_count=3, repeat_count=10),
        }
        for dimension, megabytes in scaled_megabytes.items():
            ratio = megabytes / base_megabytes
            value = f"{ratio:.2f}x ({base_megabytes:.0f} MB, {megabytes:.0f} MB)"
            goal = f"at most {MAX_MEMORY_GROWTH}x"
            self.print_result(f"Peak memory: ten times the {dimension}", value, goal, ratio <= MAX_MEMORY_GROWTH)

    def measure_boosting_usage(self, learner: Settings, row_count: int) -> ResourceUsage:
        path = self.foldwise.scratch_directory / f"rows{row_count}.csv"
        if not path.exists():
            write_large_table(self.runner.seed, row_count // self.row_divisor, BOOSTING_COLUMN_COUNT, path)
        return measure_usage(self.foldwise, self.foldwise.write_spec(path, learner, SINGLE_SPLIT))

    def measure_boosting(self, title: str, learner: Settings) -> None:
        """Takes the time and the peak memory from the same runs, which repeat until `--budget` is used up."""
        rounds: list[list[ResourceUsage]] = []
        for _ in range(INTERLEAVED_ROUND_COUNT):
            rounds.append([self.measure_boosting_usage(learner, row_count) for row_count in BOOSTING_ROW_COUNTS])
            if sum(usage.seconds for usages in rounds for usage in usages) >= self.runner.budget_seconds:
                break
        base, scaled = (min(usages, key=lambda usage: usage.seconds) for usages in zip(*rounds, strict=True))
        ratio = scaled.seconds / base.seconds
        fit_ratio = scaled.fit_and_predict_seconds / base.fit_and_predict_seconds
        value = f"{ratio:.1f}x ({base.seconds:.3g} s, {scaled.seconds:.3g} s); fit and predict alone {fit_ratio:.1f}x"
        goal = f"at most {MAX_BOOSTING_TIME_RATIO}x"
        self.print_result(f"Ten times the rows: {title}", value, goal, ratio <= MAX_BOOSTING_TIME_RATIO)
        megabytes = max(usage.peak_megabytes for _, usage in rounds)
        shape = f"{BOOSTING_ROW_COUNTS[-1]:,} rows by {BOOSTING_COLUMN_COUNT} columns"
        self.print_peak_memory(f"{title}, {shape}", megabytes, MAX_BOOSTING_MEGABYTES)


MEASUREMENTS: dict[str, Callable[[ScalingBenchmark], None]] = {
    "threads": ScalingBenchmark.measure_thread_scaling,
    "rows": ScalingBenchmark.measure_row_scaling,
    "memory": ScalingBenchmark.measure_dense_memory,
    "text": ScalingBenchmark.measure_sparse_memory,
    "growth": ScalingBenchmark.measure_memory_growth,
    "boosting_preset": lambda benchmark: benchmark.measure_boosting("boosting, `preset: lightgbm`", BOOSTING_PRESET),
    "boosting_defaults": lambda benchmark: benchmark.measure_boosting("boosting, defaults", BOOSTING_DEFAULTS),
}
NAMES = list(MEASUREMENTS)


def run_benchmarks(runner: BenchmarkRunner, names: list[str], row_divisor: int) -> None:
    title = "Scale" if row_divisor == 1 else f"Scale, with 1/{row_divisor} of the rows"
    markdown.print_header(title, "Measurement", "Value", "Goal", "")
    for name in names or NAMES:
        MEASUREMENTS[name](ScalingBenchmark(runner, row_divisor))
