"""Times the peers on foldwise's splits.

A peer's time is the sum of its fit and predict calls, divided by the number of worker
processes. It excludes loading, preprocessing, scoring, startup and load imbalance between folds.
"""

import hashlib
import importlib.util
import json
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import pandas as pd
from data_sources import get_dataset_name, load_dataset, resolve_dataset
from foldwise_cli import METRICS, ROUND_COUNT, SHORT_RUN_SECONDS, Foldwise, Split
from peer_names import IMPORT_NAMES, LINFA, YDF
from peer_task import PeerTask, list_variants
from peer_worker import evaluate_split

# A variant whose initial timing is within this factor of the fastest is timed on more splits.
RETIMING_FACTOR = 1.3

TIMING_LEGEND = (
    "Times are in seconds. \\* extrapolated from the first splits, on which both "
    "sides' metrics are then computed. † cached from an earlier run."
)


class PeerTimeoutError(Exception):
    """A peer exceeded `--timeout` on one split."""

    def __init__(self, peer: str, timeout_seconds: float) -> None:
        super().__init__(f"{peer} exceeded --timeout {timeout_seconds:g} on one split")


@dataclass(frozen=True)
class Timing:
    """A peer's time for `split_count` splits, extrapolated from the first `timed_split_count`."""

    seconds: float
    predict_seconds: float
    metrics: dict[str, float]
    timed_split_count: int
    split_count: int
    is_cached: bool = False

    def __str__(self) -> str:
        markers = "*" * (self.timed_split_count < self.split_count) + "†" * self.is_cached
        return f"{self.seconds:.3g}{markers}"


@dataclass
class BenchmarkRunner:
    """The state that all modes share: the foldwise binary, the worker pool and the options."""

    foldwise: Foldwise
    peers: list[str]
    initial_split_count: int
    budget_seconds: float
    timeout_seconds: float
    seed: int
    cache_path: Path
    reuses_cache: bool

    def __post_init__(self) -> None:
        self.start_pool()

    def start_pool(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pool = ProcessPoolExecutor(self.foldwise.thread_count, mp_context=context)

    def stop_pool(self) -> None:
        """Kills the worker processes, because a fit in native code cannot be interrupted."""
        for worker in multiprocessing.active_children():
            worker.kill()
        self.pool.shutdown()

    def resolve_dataset(self, name: str) -> Path:
        return resolve_dataset(name, self.seed, self.foldwise.scratch_directory)

    def find_skip_reason(self, peer: str, dataset_path: Path) -> str | None:
        """Returns why `peer` cannot run on the data set, or None if it can."""
        if peer not in self.peers:
            return "not in --peers"
        if peer in IMPORT_NAMES and not importlib.util.find_spec(IMPORT_NAMES[peer]):
            return "not installed"
        if peer in (YDF, LINFA) and load_dataset(dataset_path).is_sparse:
            return "no sparse input"
        return None

    def evaluate_splits(self, task: PeerTask, splits: list[Split]) -> pd.DataFrame:
        """Returns the times and metrics of `task`, with one row per split."""
        if task.peer == LINFA:
            resampling = self.foldwise.write_splits(get_dataset_name(task.dataset_path), splits)
            result = self.foldwise.run_spec(self.foldwise.write_spec(task.dataset_path, task.settings, resampling))
            return result.timings.assign(**{metric: result.compute_mean(metric, len(splits)) for metric in METRICS})
        futures = (self.pool.submit(evaluate_split, task, split) for split in splits)
        try:
            # A multithreaded fit uses all threads, so its splits are submitted one at a time.
            return pd.DataFrame(
                future.result(self.timeout_seconds) for future in (futures if task.thread_count > 1 else list(futures))
            )
        except TimeoutError:
            self.stop_pool()
            self.start_pool()
            raise PeerTimeoutError(task.peer, self.timeout_seconds) from None

    def extrapolate_timing(self, task: PeerTask, table: pd.DataFrame, split_count: int) -> Timing:
        """Extrapolates `table`, a result of `evaluate_splits`, to `split_count` splits."""
        process_count = self.foldwise.thread_count // task.thread_count
        scale_factor = split_count / len(table) / process_count
        predict_seconds = scale_factor * float(table["predict_seconds"].sum())
        return Timing(
            seconds=scale_factor * float(table["fit_seconds"].sum()) + predict_seconds,
            predict_seconds=predict_seconds,
            metrics=table.filter([*METRICS, "log_loss"]).mean().to_dict(),
            timed_split_count=len(table),
            split_count=split_count,
        )

    def time_task(self, task: PeerTask, splits: list[Split]) -> Timing:
        """Times `task` once on all `splits`."""
        return self.extrapolate_timing(task, self.evaluate_splits(task, splits), len(splits))

    def refine_timing(self, task: PeerTask, splits: list[Split], table: pd.DataFrame) -> Timing:
        """Extends `table` to as many splits as `budget_seconds` allows. Only a short timing repeats a split."""
        initial_seconds = self.extrapolate_timing(task, table, len(splits)).seconds
        batch_size = self.foldwise.thread_count
        batch_count = int(self.budget_seconds / initial_seconds * len(splits)) // batch_size
        if further_splits := splits[len(table) : batch_count * batch_size]:
            table = pd.concat([table, self.evaluate_splits(task, further_splits)])
        tables = [table]
        if initial_seconds < SHORT_RUN_SECONDS:
            tables += [self.evaluate_splits(task, splits[: len(table)]) for _ in range(ROUND_COUNT - 1)]
        timings = [self.extrapolate_timing(task, round_table, len(splits)) for round_table in tables]
        return min(timings, key=lambda timing: timing.seconds)

    def time_variants(self, tasks: list[PeerTask], splits: list[Split], cached_seconds: float) -> dict[str, Timing]:
        """Returns each peer's fastest variant. `cached_seconds` is the minimum time of the peers not in `tasks`."""
        trials = []
        for variant in (variant for task in tasks for variant in list_variants(task, self.foldwise.thread_count)):
            with suppress(PeerTimeoutError):
                table = self.evaluate_splits(variant, splits[: self.initial_split_count])
                trials.append((variant, table, self.extrapolate_timing(variant, table, len(splits))))
        min_seconds = min([cached_seconds, *(initial.seconds for _, _, initial in trials)])
        best_timings: dict[str, Timing] = {}
        for variant, table, initial in trials:
            peer_seconds = min(timing.seconds for other, _, timing in trials if other.peer == variant.peer)
            reference_seconds = peer_seconds if peer_seconds < SHORT_RUN_SECONDS else min_seconds
            timing = initial
            if initial.seconds <= RETIMING_FACTOR * reference_seconds:
                with suppress(PeerTimeoutError):
                    timing = self.refine_timing(variant, splits, table)
            if variant.peer not in best_timings or timing.seconds < best_timings[variant.peer].seconds:
                best_timings[variant.peer] = timing
        return best_timings

    def time_peers(self, tasks: list[PeerTask], splits: list[Split]) -> dict[str, Timing]:
        """Returns each peer's minimum time, and omits a peer whose variants all exceed `timeout_seconds`."""
        cache = json.loads(self.cache_path.read_text()) if self.cache_path.exists() else {}
        cache_keys = {task.peer: self.compute_cache_key(task, splits) for task in tasks}
        timings = {}
        pending_tasks = []
        for task in tasks:
            entry = cache.get(cache_keys[task.peer], {}) if self.reuses_cache else {}
            if "seconds" in entry:
                timings[task.peer] = replace(Timing(**entry), is_cached=True)
            elif entry.get("timeout_seconds", 0) < self.timeout_seconds:
                pending_tasks.append(task)
        cached_seconds = min((timing.seconds for timing in timings.values()), default=math.inf)
        timings |= self.time_variants(pending_tasks, splits, cached_seconds)
        for task in pending_tasks:
            timing = timings.get(task.peer)
            cache[cache_keys[task.peer]] = asdict(timing) if timing else {"timeout_seconds": self.timeout_seconds}
        self.cache_path.parent.mkdir(parents=True, exist_ok=True)
        self.cache_path.write_text(json.dumps(cache))
        return timings

    def time_peer(self, task: PeerTask, splits: list[Split]) -> Timing:
        """As `time_peers` for one peer, but raises PeerTimeoutError instead of omitting it."""
        if timing := self.time_peers([task], splits).get(task.peer):
            return timing
        raise PeerTimeoutError(task.peer, self.timeout_seconds)

    def compute_cache_key(self, task: PeerTask, splits: list[Split]) -> str:
        """Hashes the inputs of a timing, and the field names with which it is serialized."""
        inputs = [task.peer, task.settings, task.positive_class, self.foldwise.thread_count, len(splits)]
        field_names = [field.name for field in fields(Timing)]
        content = json.dumps([inputs, field_names]).encode() + splits[0].test.tobytes()
        return hashlib.sha256(content + task.dataset_path.read_bytes()).hexdigest()
