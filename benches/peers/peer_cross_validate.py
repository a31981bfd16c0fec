"""The peer of `python_estimators.py`: runs `cross_validate` on a pickled task, and prints the scores as JSON."""

import json
import pickle
import pkgutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_validate

task = pickle.loads(Path(sys.argv[1]).read_bytes())
if task["path"].endswith(".svm"):
    from sklearn.datasets import load_svmlight_file

    features, names = load_svmlight_file(task["path"], zero_based=False)
else:
    frame = pd.read_csv(task["path"])
    features, names = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    if task["input"] == "frame":
        features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    else:
        features = features.to_numpy()
classes, labels = np.unique(names, return_inverse=True)
if len(classes) == 2:
    assert str(classes[1]) == task["positive"]
    scoring = {"accuracy": "accuracy", "f1": "f1", "auc": "roc_auc"}
else:
    scoring = {"accuracy": "accuracy", "f1": "f1_macro", "auc": "roc_auc_ovr"}
estimator = pkgutil.resolve_name(task["estimator"])(**task["params"])
result = cross_validate(estimator, features, labels, cv=task["splits"], scoring=scoring, n_jobs=task["worker_count"])
print(json.dumps({metric: result[f"test_{metric}"].tolist() for metric in scoring}))
