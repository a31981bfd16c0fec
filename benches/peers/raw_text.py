"""Times TF-IDF with a linear SVM from raw text, against scikit-learn's pipeline in its fastest form.

foldwise's time is the whole command. scikit-learn's is the sum of its fit and predict calls, divided by the number of
worker processes.
"""

import itertools
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import markdown
import numpy as np
import pandas as pd
from data_sources import REPOSITORY_ROOT, resolve_dataset
from foldwise_cli import ROUND_COUNT, SHORT_RUN_SECONDS, Split
from peer_timing import BenchmarkRunner
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

GOAL = 8.0

# The data set and the value of `ngrams`.
WORKLOADS = {"messages": ("messages", 1), "message_pairs": ("messages", 2), "reuters": ("reuters_r8_text", 1)}
NAMES = list(WORKLOADS)


@dataclass(frozen=True)
class Variant:
    """The settings of scikit-learn that change its time and not its model."""

    dtype: str
    is_dual: bool


VARIANTS = list(itertools.starmap(Variant, itertools.product(["float64", "float32"], [True, False])))


def write_dataset(name: str, runner: BenchmarkRunner) -> Path:
    """Returns a CSV file with a column of text and then one of labels."""
    directory = runner.foldwise.scratch_directory
    path = directory / f"{name}.csv"
    if name == "messages":
        path.write_bytes(subprocess.check_output([sys.executable, REPOSITORY_ROOT / "examples/messages_data.py"]))
    elif name == "reuters_r8_text":
        data_directory = resolve_dataset("reuters_r8", runner.seed, directory).parent
        parts = [pd.read_csv(data_directory / f"{name}_{part}.tsv.gz", sep="\t") for part in ["train", "test"]]
        pd.concat(parts)[["text", "class"]].to_csv(path, index=False)
    else:
        return runner.resolve_dataset(name)
    return path


@cache
def load_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def evaluate_split(path: Path, ngrams: int, variant: Variant, split: Split) -> tuple[float, float]:
    """Returns scikit-learn's seconds and accuracy."""
    table = load_table(path)
    texts, labels = table.iloc[:, 0].to_numpy(), pd.factorize(table.iloc[:, -1])[0]
    training_texts, test_texts = list(texts[split.train]), list(texts[split.test])
    vectorizer = TfidfVectorizer(ngram_range=(1, ngrams), dtype=np.dtype(variant.dtype).type)
    pipeline = make_pipeline(vectorizer, LinearSVC(dual=variant.is_dual, random_state=0))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        start = time.perf_counter()
        predicted = pipeline.fit(training_texts, labels[split.train]).predict(test_texts)
        seconds = time.perf_counter() - start
    return seconds, float(np.mean(predicted == labels[split.test]))


def time_sklearn(runner: BenchmarkRunner, path: Path, ngrams: int, splits: list[Split]) -> tuple[float, float]:
    """Returns the seconds and the mean accuracy on all `splits` of the variant that is fastest on the first ones."""

    def time_variant(variant: Variant, timed_splits: list[Split]) -> tuple[float, float]:
        results = np.array(list(runner.pool.map(partial(evaluate_split, path, ngrams, variant), timed_splits)))
        return float(results[:, 0].sum()) / runner.foldwise.thread_count, float(results[:, 1].mean())

    initial_splits = splits[: runner.initial_split_count]
    # The first call includes lazy imports.
    time_variant(VARIANTS[0], initial_splits)
    fastest = min(VARIANTS, key=lambda variant: time_variant(variant, initial_splits))
    timings = [time_variant(fastest, splits)]
    if timings[0][0] < SHORT_RUN_SECONDS:
        timings += [time_variant(fastest, splits) for _ in range(ROUND_COUNT - 1)]
    return min(timings)


def run_benchmarks(runner: BenchmarkRunner, selected_names: list[str], dataset_names: list[str]) -> None:
    headings = ["Data", "`ngrams`", "foldwise (s)", "scikit-learn (s)", "Ratio", "Accuracies", f"Goal of {GOAL:g}x"]
    markdown.print_header("TF-IDF and a linear SVM from raw text", *headings)
    workloads = [WORKLOADS[name] for name in selected_names or NAMES]
    cases = dict.fromkeys((name, ngrams) for default, ngrams in workloads for name in dataset_names or [default])
    for name, ngrams in cases:
        path = write_dataset(name, runner)
        learner = {"type": "linear_svm", "preprocess": [{"type": "tfidf", "ngrams": ngrams}]}
        spec = runner.foldwise.write_spec(path, learner)
        [splits] = runner.foldwise.list_splits(spec).values()
        result = runner.foldwise.run_spec(spec)
        peer_seconds, peer_accuracy = time_sklearn(runner, path, ngrams, splits)
        ratio = peer_seconds / result.seconds
        markdown.print_row(
            name,
            ngrams,
            f"{result.seconds:.3g}",
            f"{peer_seconds:.3g}",
            f"{ratio:.1f}x",
            f"{result.compute_mean('accuracy', len(splits)):.4f}, {peer_accuracy:.4f}",
            markdown.format_goal_status(ratio >= GOAL),
        )
