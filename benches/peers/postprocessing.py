"""Times `calibrate` and `threshold` against scikit-learn, and prints a Markdown table.

The peers are `CalibratedClassifierCV(ensemble=False)` and `TunedThresholdClassifierCV`, with five inner folds as in
foldwise. Both sides fit on the training rows of the same outer folds and predict the test rows, on one thread. The times
include the six fits of the base learner. Each side's fastest of several rounds counts.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from foldwise_cli import ROUND_COUNT, SHORT_RUN_SECONDS, Foldwise, Settings
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

INNER_FOLD_COUNT = 5

# foldwise's settings of each base learner, and the equivalent estimator.
LEARNERS: dict[str, tuple[Settings, Any]] = {
    "naive_bayes": ({"distribution": "gaussian"}, GaussianNB()),
    "logistic": ({"scale": "standard"}, make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))),
    "tree": ({"max_depth": 8}, DecisionTreeClassifier(max_depth=8, random_state=0)),
    "svm": ({"scale": "standard"}, make_pipeline(StandardScaler(), SVC())),
}
BINARY_WORKLOADS = [("naive_bayes", "magic"), ("logistic", "spambase"), ("tree", "phoneme"), ("svm", "diabetes")]
CASES: list[tuple[Settings, list[tuple[str, str]]]] = [
    ({"calibrate": "sigmoid"}, [*BINARY_WORKLOADS, ("naive_bayes", "letter")]),
    ({"calibrate": "isotonic"}, [*BINARY_WORKLOADS, ("naive_bayes", "letter")]),
    ({"threshold": {"optimize": "balanced_accuracy"}}, BINARY_WORKLOADS),
]


def create_peer(keys: Settings, estimator: Any) -> Any:
    if "calibrate" in keys:
        return CalibratedClassifierCV(estimator, method=keys["calibrate"], cv=INNER_FOLD_COUNT, ensemble=False)
    return TunedThresholdClassifierCV(estimator, scoring=keys["threshold"]["optimize"], cv=INNER_FOLD_COUNT)


def compare_learner(foldwise: Foldwise, path: Path, settings: Settings, peer: Any) -> tuple[float, float]:
    """The seconds of foldwise and of `peer`."""
    spec = foldwise.write_spec([{"path": str(path), "duplicates": "independent", "detect_roles": False}], settings)
    [splits] = foldwise.list_splits(spec).values()
    frame = pd.read_csv(path)
    features, labels = frame.iloc[:, :-1].to_numpy(dtype=float), pd.factorize(frame.iloc[:, -1])[0]

    def time_peer() -> float:
        seconds = 0.0
        for split in splits:
            training_features, test_features = features[split.train], features[split.test]
            start = time.perf_counter()
            peer.fit(training_features, labels[split.train]).predict(test_features)
            seconds += time.perf_counter() - start
        return seconds

    return find_min_seconds(lambda: foldwise.run_spec(spec, 1).fit_and_predict_seconds), find_min_seconds(time_peer)


def find_min_seconds(time_round: Callable[[], float]) -> float:
    """Only a round under SHORT_RUN_SECONDS is repeated."""
    seconds = time_round()
    return min([seconds] + [time_round() for _ in range(ROUND_COUNT - 1) if seconds < SHORT_RUN_SECONDS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory of the real data sets")
    parser.add_argument("types", nargs="*", help="the base learners to time [default: all]")
    parser.add_argument("--foldwise", type=Path, default=Path("target/release/foldwise"), help="the binary")
    arguments = parser.parse_intermixed_args()
    print("| Key | Learner | Data | foldwise (ms) | Peer (ms) | Ratio |\n| --- | --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        foldwise = Foldwise(arguments.foldwise.resolve(), 1, Path(directory))
        for keys, workloads in CASES:
            for learner_type, name in workloads:
                if arguments.types and learner_type not in arguments.types:
                    continue
                settings, estimator = LEARNERS[learner_type]
                path = arguments.data_directory.resolve() / f"{name}.csv.gz"
                learner = {"type": learner_type} | settings | keys
                seconds, peer_seconds = compare_learner(foldwise, path, learner, create_peer(keys, estimator))
                label = json.dumps(keys)[1:-1].replace('"', "")
                cells = f"{1e3 * seconds:.1f} | {1e3 * peer_seconds:.0f} | {peer_seconds / seconds:.1f}x"
                print(f"| `{label}` | `{learner_type}` | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
