"""Times permutation importance against scikit-learn's `permutation_importance`, and prints a Markdown table.

Both sides fit the same model on the same folds and permute each column of the test rows 5 times, on one thread.
foldwise's time is its whole command, from reading the file to the last report. The peer's is that of `fit` and
`permutation_importance`. The last column is the correlation of the two sides' mean importances.
"""

import argparse
import io
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

PERMUTATION_COUNT = 5
METRIC = "accuracy"

CASES: list[tuple[dict[str, Any], list[str]]] = [
    ({"type": "logistic", "scale": "standard"}, ["spambase", "magic"]),
    ({"type": "forest", "members": 100}, ["diabetes", "phoneme"]),
    ({"type": "svm", "scale": "standard"}, ["sonar", "phoneme"]),
    ({"type": "knn", "scale": "standard"}, ["vehicle", "phoneme"]),
]


def create_peer(learner: dict[str, Any]) -> Any:
    if learner["type"] == "forest":
        return RandomForestClassifier(learner["members"], random_state=0)
    classifiers = {"logistic": LogisticRegression(max_iter=1000), "svm": SVC(), "knn": KNeighborsClassifier()}
    return make_pipeline(StandardScaler(), classifiers[learner["type"]])


def run_peer(learner: dict[str, Any], path: Path, test_sets: list[Any]) -> tuple[float, Any]:
    """The seconds, and each feature's mean importance."""
    frame = pd.read_csv(path)
    features, labels = frame.iloc[:, :-1].to_numpy(dtype=float), pd.factorize(frame.iloc[:, -1])[0]
    means = []
    start = time.perf_counter()
    for test in test_sets:
        train = np.setdiff1d(np.arange(len(labels)), test)
        model = create_peer(learner).fit(features[train], labels[train])
        result = permutation_importance(
            model, features[test], labels[test], scoring=METRIC, n_repeats=PERMUTATION_COUNT, random_state=0
        )
        means.append(result.importances_mean)
    return time.perf_counter() - start, np.mean(means, axis=0)


def format_comparison(learner: dict[str, Any], path: Path, fold_count: int, program: Path, scratch: Path) -> str:
    """The table cells of the two times, their ratio and the correlation."""
    spec = {
        "datasets": [{"path": str(path), "duplicates": "independent", "detect_roles": False}],
        "resampling": {"folds": fold_count},
        "metrics": [METRIC],
        "importance": True,
        "learners": {"model": learner},
    }
    (scratch / "study.yaml").write_text(json.dumps(spec))

    def run_foldwise(*arguments: str) -> str:
        return subprocess.run([program, *arguments], cwd=scratch, check=True, capture_output=True, text=True).stdout

    splits = pd.read_csv(io.StringIO(run_foldwise("splits", "study.yaml")))
    test_sets = [fold["row"].to_numpy() for _, fold in splits[splits["role"] == "test"].groupby("fold")]
    peer_seconds, peer_means = run_peer(learner, path, test_sets)
    start = time.perf_counter()
    run_foldwise("run", "study.yaml", "--fresh", "--threads", "1", "--out", "results")
    seconds = time.perf_counter() - start
    correlation = np.corrcoef(pd.read_csv(scratch / "results/importances.csv")["mean"], peer_means)[0, 1]
    return f"{seconds:.3f} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f}x | {correlation:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory of the real data sets")
    parser.add_argument("types", nargs="*", help="the learner types to time [default: all]")
    parser.add_argument("--folds", type=int, default=10, help="the number of folds")
    parser.add_argument("--foldwise", type=Path, default=Path("target/release/foldwise"), help="the binary")
    arguments = parser.parse_intermixed_args()
    print("| Learner | Data | foldwise (s) | scikit-learn (s) | Ratio | Correlation |")
    print("| --- | --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        for learner, names in CASES:
            for name in names if not arguments.types or learner["type"] in arguments.types else []:
                path = arguments.data_directory.resolve() / f"{name}.csv.gz"
                cells = format_comparison(learner, path, arguments.folds, arguments.foldwise.resolve(), Path(directory))
                print(f"| `{learner['type']}` | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
