"""A scikit-learn model as a foldwise learner. Change `model` to try your own.

foldwise calls it as `sklearn_model.py TRAIN TEST PREDICTIONS`; see docs/extending.md.
"""

import csv
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_svmlight_file
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

task = json.loads(Path(os.environ["FOLDWISE_TASK"]).read_text(encoding="utf-8"))
train_path, test_path, predictions_path = sys.argv[1:]
is_numeric = np.array([column["kind"] == "numeric" for column in task["columns"]])

model = ExtraTreesClassifier(random_state=task["seed"], n_jobs=task["threads"], **task["params"])


def read_csv(path: str) -> Any:
    """Returns the rows as an object array. Numeric columns hold floats, with NaN for missing values."""
    with open(path, newline="", encoding="utf-8") as file:
        cells = np.array(list(csv.reader(file))[1:], dtype=object)
    for column in np.flatnonzero(is_numeric):
        cells[:, column] = [float(cell or "nan") for cell in cells[:, column]]
    return cells


if task["format"] == "csv":
    train_table = read_csv(train_path)
    train_features = train_table[:, :-1]
    labels = train_table[:, -1]
    test_features = read_csv(test_path)
    preprocessor = make_column_transformer(
        (SimpleImputer(), is_numeric),
        (OneHotEncoder(handle_unknown="ignore"), ~is_numeric),
    )
else:
    loader_options = {"n_features": len(is_numeric), "zero_based": False}
    train_features, class_indices = load_svmlight_file(train_path, **loader_options)
    test_features, _ = load_svmlight_file(test_path, **loader_options)
    labels = np.array(task["classes"])[class_indices.astype(int)]
    preprocessor = SimpleImputer()

start = time.perf_counter()
pipeline = make_pipeline(preprocessor, model).fit(train_features, labels)
fit_end = time.perf_counter()
probabilities = pipeline.predict_proba(test_features)
times = {"fit_seconds": fit_end - start, "predict_seconds": time.perf_counter() - fit_end}
Path(os.environ["FOLDWISE_TIMES"]).write_text(json.dumps(times))

with open(predictions_path, "w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file)
    writer.writerow(f"score:{label}" for label in pipeline.classes_)
    writer.writerows(probabilities.tolist())
