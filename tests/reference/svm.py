"""Writes svm.json, with LIBSVM's and LIBLINEAR's scores through scikit-learn, and words.svm, a synthetic corpus.

Run it as `python tests/reference/svm.py`. Every seventh row is a test row.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

REFERENCE_DIRECTORY = Path(__file__).parent
BUILTIN_DIRECTORY = REFERENCE_DIRECTORY.parent.parent / "src" / "sources" / "builtin"
CATEGORICAL_DATASETS = {"vote", "soybean"}
MAX_SCORE_COLUMNS = 4

Settings = dict[str, Any]


@dataclass(frozen=True)
class Case:
    dataset_name: str
    settings: Settings


CASES = [
    Case("wdbc", {"type": "svm"}),
    Case("wdbc", {"type": "svm", "scale": "none"}),
    Case("wdbc", {"type": "svm", "scale": "none", "gamma": 0.001, "c": 10}),
    Case("wdbc", {"type": "svm", "scale": "minmax", "c": 100}),
    Case("wdbc", {"type": "svm", "kernel": "linear"}),
    Case("wdbc", {"type": "svm", "kernel": "poly", "scale": "none"}),
    Case("ionosphere", {"type": "svm", "kernel": "poly", "degree": 2, "coef0": 1}),
    Case("ionosphere", {"type": "svm", "kernel": "linear", "scale": "none", "c": 10}),
    Case("ionosphere", {"type": "svm", "c": 10000, "gamma": 0.002}),
    Case("sonar", {"type": "svm", "c": 0.01}),
    Case("sonar", {"type": "svm", "kernel": "sigmoid", "gamma": 0.002, "coef0": -0.5}),
    Case("breast_w", {"type": "svm", "class_weight": "balanced"}),
    Case("vote", {"type": "svm"}),
    Case("vote", {"type": "svm", "kernel": "poly", "class_weight": {"democrat": 3}}),
    Case("iris", {"type": "svm", "kernel": "linear", "scale": "none"}),
    Case("vehicle", {"type": "svm", "c": 10}),
    Case("glass", {"type": "svm", "class_weight": "balanced"}),
    Case("soybean", {"type": "svm"}),
    Case("words", {"type": "svm"}),
    Case("words", {"type": "svm", "kernel": "linear"}),
    Case("words", {"type": "svm", "kernel": "poly", "scale": "standard", "coef0": 1}),
    Case("wdbc", {"type": "linear_svm"}),
    Case("wdbc", {"type": "linear_svm", "scale": "none"}),
    Case("wdbc", {"type": "linear_svm", "loss": "hinge", "scale": "minmax"}),
    Case("breast_w", {"type": "linear_svm", "loss": "hinge", "class_weight": "balanced"}),
    Case("vote", {"type": "linear_svm", "c": 0.1}),
    Case("glass", {"type": "linear_svm", "class_weight": "balanced"}),
    Case("soybean", {"type": "linear_svm", "loss": "hinge"}),
    Case("words", {"type": "linear_svm"}),
    Case("words", {"type": "linear_svm", "loss": "hinge"}),
    Case("words", {"type": "linear_svm", "scale": "standard"}),
    Case("words", {"type": "linear_svm", "scale": "minmax", "c": 10}),
]


def write_corpus() -> None:
    """Writes words.svm: three topics over 900 words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(3)
    topics = rng.lognormal(sigma=0.8, size=(3, 900)) / np.arange(1, 901)
    labels = np.arange(240) % 3
    counts = np.array([rng.multinomial(24, topics[label] / topics[label].sum()) for label in labels])
    dump_svmlight_file(counts / 4, labels + 1, str(REFERENCE_DIRECTORY / "words.svm"), zero_based=False)


def load_dataset(dataset_name: str) -> tuple[Any, Any]:
    if dataset_name == "words":
        matrix, labels = load_svmlight_file(str(REFERENCE_DIRECTORY / "words.svm"), zero_based=False)
        return pd.DataFrame(matrix.toarray()), labels.astype(int).astype(str)
    table = pd.read_csv(BUILTIN_DIRECTORY / f"{dataset_name}.csv", dtype=str)
    features = table.iloc[:, :-1]
    return features if dataset_name in CATEGORICAL_DATASETS else features.astype(float), table.iloc[:, -1].to_numpy()


def build_preprocessor(dataset_name: str, scale: str, columns: list[Any]) -> Any:
    if dataset_name in CATEGORICAL_DATASETS:
        return OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    scaler = {
        "standard": StandardScaler(),
        "minmax": MinMaxScaler((-1, 1)),
        "none": "passthrough",
    }[scale]
    return ColumnTransformer([("numeric", make_pipeline(SimpleImputer(), scaler), columns)])


def build_classifier(settings: Settings, classes: list[str]) -> Any:
    parameters = {key: value for key, value in settings.items() if key not in ("type", "scale", "c")}
    if isinstance(parameters.get("class_weight"), dict):
        parameters["class_weight"] = {
            classes.index(label): weight for label, weight in parameters["class_weight"].items()
        }
    # Both run to convergence: at its default tolerance, LIBSVM's scores have an error of 0.015 on unscaled ionosphere.
    if settings["type"] == "svm":
        return SVC(C=settings.get("c", 1), tol=1e-6, **parameters)
    return LinearSVC(C=settings.get("c", 1), tol=1e-9, max_iter=1_000_000, random_state=0, **parameters)


def compute_reference(dataset_name: str, settings: Settings) -> dict[str, Any]:
    features, text_labels = load_dataset(dataset_name)
    labels, classes = pd.factorize(text_labels)
    is_test = np.arange(len(labels)) % 7 == 0
    scale = settings.get("scale", "none" if dataset_name == "words" else "standard")
    model = make_pipeline(
        build_preprocessor(dataset_name, scale, list(features.columns)),
        build_classifier(settings, list(classes)),
    )
    model.fit(features[~is_test], labels[~is_test])
    scores = model.decision_function(features[is_test])
    scores = -scores[:, None] if scores.ndim == 1 else scores[:, :MAX_SCORE_COLUMNS]
    predicted = model.predict(features[is_test])
    return {
        "data": dataset_name,
        "settings": settings,
        "labels": predicted.tolist(),
        "scores": scores.round(4).tolist(),
    }


def main() -> None:
    write_corpus()
    lines = [json.dumps(compute_reference(case.dataset_name, case.settings), separators=(",", ":")) for case in CASES]
    (REFERENCE_DIRECTORY / "svm.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
