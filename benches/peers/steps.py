"""Times each preprocessing step against scikit-learn or imbalanced-learn, and prints a Markdown table.

Both sides fit on the training rows of the same folds and transform the test rows, on one thread. foldwise's time is the sum
of its fit and predict times with the learner `majority`. Each side's fastest of several rounds counts.
"""

import argparse
import io
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, chi2, f_classif, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import TargetEncoder
from threadpoolctl import threadpool_limits

FOLD_COUNT = 10
ROUND_COUNT = 3
# A peer is timed on as many folds and rounds as start within this many seconds.
PEER_BUDGET_SECONDS = 0.5

# Small, medium, tall and wide data, and then sparse data.
DENSE_SHAPES = ["sonar", "spambase", "shuttle", "clinical"]
ALL_SHAPES = [*DENSE_SHAPES, "reuters_r8"]

# scikit-learn has no fraction of the variance for sparse data, whose mutual information it treats as discrete.
CASES: list[tuple[dict[str, Any], list[str]]] = [
    ({"type": "impute"}, [f"{name}_missing" for name in ALL_SHAPES]),
    ({"type": "impute", "strategy": "median"}, [f"{name}_missing" for name in ALL_SHAPES]),
    ({"type": "select_features", "k": 8}, ALL_SHAPES),
    ({"type": "select_features", "k": 8, "score": "chi2"}, ["sonar", "spambase", "letter", "clinical", "reuters_r8"]),
    ({"type": "select_features", "k": 8, "score": "mutual_information"}, DENSE_SHAPES),
    ({"type": "pca", "components": 8}, ALL_SHAPES),
    ({"type": "pca", "components": 0.95}, DENSE_SHAPES),
    ({"type": "target_encode"}, ["credit_g", "soybean", "adult", "genotypes"]),
    ({"type": "oversample"}, ALL_SHAPES),
    ({"type": "undersample"}, ALL_SHAPES),
    ({"type": "smote", "scale": "none"}, ["sonar", "spambase", "magic", "clinical", "reuters_r8"]),
]


@dataclass
class Data:
    path: Path
    features: Any
    labels: Any


@cache
def load_data(name: str, data_directory: Path, scratch: Path) -> Data:
    """A file of `data_directory`, or simulated wide data. The suffix `_missing` erases 2% of the stored values."""
    rng = np.random.default_rng(0)
    if name.startswith("reuters_r8"):
        matrix, classes = load_svmlight_file(data_directory / "reuters_r8.svm.gz")
        if name.endswith("_missing"):
            matrix.data[rng.random(matrix.nnz) < 0.02] = np.nan
        path = scratch / f"{name}.svm"
        with config_context(assume_finite=True):
            dump_svmlight_file(matrix, classes, str(path), zero_based=False)
        return Data(path, matrix, classes)
    if name.startswith(("clinical", "genotypes")):
        shape = (200, 2000)
        cells = rng.choice(["AA", "AB", "BB"], shape) if name == "genotypes" else rng.lognormal(2, 0.3, shape).round(3)
        frame = pd.DataFrame(cells).add_prefix("gene")
        frame["class"] = np.where(np.arange(200) % 4 == 0, "yes", "no")
    else:
        frame = pd.read_csv(data_directory / f"{name.removesuffix('_missing')}.csv.gz")
    features, labels = frame.iloc[:, :-1], frame.iloc[:, -1]
    if name.endswith("_missing"):
        features = features.mask(rng.random(features.shape) < 0.02)
    path = scratch / f"{name}.csv"
    pd.concat([features, labels], axis=1).to_csv(path, index=False)
    is_numeric = features.select_dtypes("number").shape[1] == features.shape[1]
    return Data(path, features.to_numpy(dtype=float) if is_numeric else features, pd.factorize(labels)[0])


def create_peer(step: dict[str, Any], data: Data) -> Any:
    match step["type"]:
        case "impute":
            return SimpleImputer(strategy=step.get("strategy", "mean"))
        case "select_features":
            information = partial(mutual_info_classif, random_state=0)
            scores = {"anova": f_classif, "chi2": chi2, "mutual_information": information}
            return SelectKBest(scores[step.get("score", "anova")], k=step["k"])
        case "pca":
            return PCA(step["components"], random_state=0)
        case "target_encode":
            columns = list(data.features.select_dtypes(exclude="number"))
            return make_column_transformer((TargetEncoder(), columns), remainder="passthrough")
        case name:
            samplers = {"oversample": RandomOverSampler, "undersample": RandomUnderSampler, "smote": SMOTE}
            return samplers[name](random_state=0)


def time_peer(step: dict[str, Any], data: Data, test_sets: list[Any]) -> float:
    """The sum of each fold's fastest time, scaled up to all folds if the budget ends within the first round."""
    rows = data.features.iloc if isinstance(data.features, pd.DataFrame) else data.features
    fold_seconds: list[float] = []
    for test in test_sets * ROUND_COUNT:
        train = np.setdiff1d(np.arange(len(data.labels)), test)
        peer, training_features, test_features = create_peer(step, data), rows[train], rows[test]
        start = time.perf_counter()
        if hasattr(peer, "fit_resample"):
            peer.fit_resample(training_features, data.labels[train])
        else:
            peer.fit_transform(training_features, data.labels[train])
            peer.transform(test_features)
        fold_seconds.append(time.perf_counter() - start)
        if sum(fold_seconds) > PEER_BUDGET_SECONDS:
            break
    fastest_by_fold = [min(fold_seconds[fold::FOLD_COUNT]) for fold in range(min(FOLD_COUNT, len(fold_seconds)))]
    return FOLD_COUNT * float(np.mean(fastest_by_fold))


def compare_step(step: dict[str, Any], data: Data, program: Path, scratch: Path) -> tuple[float, float]:
    """The seconds of foldwise and of its peer."""
    spec = {
        "datasets": [{"path": str(data.path), "duplicates": "independent", "detect_roles": False}],
        "resampling": {"folds": FOLD_COUNT},
        "learners": {"step": {"type": "majority", "preprocess": [step]}},
    }
    (scratch / "study.yaml").write_text(json.dumps(spec))

    def run_foldwise(*arguments: str) -> str:
        return subprocess.run([program, *arguments], cwd=scratch, check=True, capture_output=True, text=True).stdout

    def time_foldwise() -> float:
        run_foldwise("run", "study.yaml", "--fresh", "--threads", "1", "--out", "results")
        return float(pd.read_csv(scratch / "results/timings.csv")[["fit_seconds", "predict_seconds"]].sum().sum())

    splits = pd.read_csv(io.StringIO(run_foldwise("splits", "study.yaml")))
    test_sets = [fold["row"].to_numpy() for _, fold in splits[splits["role"] == "test"].groupby("fold")]
    return min(time_foldwise() for _ in range(ROUND_COUNT)), time_peer(step, data, test_sets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory of the real data sets")
    parser.add_argument("types", nargs="*", help="the step types to time [default: all]")
    parser.add_argument("--foldwise", type=Path, default=Path("target/release/foldwise"), help="the binary")
    arguments = parser.parse_intermixed_args()
    print("| Step | Data | foldwise (ms) | Peer (ms) | Ratio |\n| --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        for step, names in CASES:
            for name in names if not arguments.types or step["type"] in arguments.types else []:
                data = load_data(name, arguments.data_directory.resolve(), Path(directory))
                seconds, peer_seconds = compare_step(step, data, arguments.foldwise.resolve(), Path(directory))
                label = ", ".join(value if key == "type" else f"{key}: {value}" for key, value in step.items())
                cells = f"{1e3 * seconds:.1f} | {1e3 * peer_seconds:.0f} | {peer_seconds / seconds:.1f}x"
                print(f"| `{label}` | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
