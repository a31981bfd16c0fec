"""Times `foldwise.run` on data in memory against the command line on the same data in a file.

Usage: python benches/python_package.py [ROWS]    (the rows of the large inputs; default 1,000,000)
It needs the package and scikit-learn. The learner is `majority`, so nearly all the time is overhead.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import foldwise
from foldwise._binary import find_binary

SPEC = {"resampling": {"folds": 2}, "learners": {"majority": "majority"}}


def measure_seconds(action: Callable[[], object]) -> float:
    """The fastest of three calls."""
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start)
    return min(durations)


def compare_times(title: str, dataset: dict[str, Any], path: str) -> None:
    Path("spec.json").write_text(json.dumps({**SPEC, "datasets": [path]}))
    command = [str(find_binary()), "run", "spec.json", "--fresh"]
    command_seconds = measure_seconds(lambda: subprocess.run(command, capture_output=True, check=True))
    python_seconds = measure_seconds(lambda: foldwise.run({**SPEC, "datasets": [dataset]}, fresh=True, progress=False))
    print(f"{title}: foldwise.run {python_seconds:.3f} s, command line on {path} {command_seconds:.3f} s", flush=True)


def main(row_count: int) -> None:
    rng = np.random.default_rng(0)
    for shape in [(200, 20), (row_count, 20), (100, row_count // 50)]:
        frame = pd.DataFrame(rng.random(shape).round(6)).add_prefix("x")
        frame["class"] = rng.choice(["a", "b"], len(frame))
        frame.to_csv("data.csv", index=False)
        compare_times(f"{shape[0]} x {shape[1]}", {"frame": frame}, "data.csv")
    matrix = scipy.sparse.random(row_count // 10, 50_000, density=0.001, format="csr", random_state=rng)
    labels = rng.integers(2, size=matrix.shape[0])
    dump_svmlight_file(matrix, labels, "data.svm")
    compare_times(f"sparse, {matrix.nnz} entries", {"frame": matrix, "target": labels}, "data.svm")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
