"""`type: python` with the real libraries, through the `foldwise` binary on PATH, against the same calls in Python."""

import io
import json
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

Settings = dict[str, Any]
Split = tuple[Any, Any]

FACTORIES = """
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
import numpy as np

def create_scaled_svm():
    return make_pipeline(StandardScaler(), SVC())

def create_text_model():
    return make_pipeline(make_column_transformer((TfidfVectorizer(), "note")), MultinomialNB())

def create_forests():
    return VotingClassifier([(name, RandomForestClassifier(3)) for name in "ab"], voting="soft")

scaled_logistic = make_pipeline(StandardScaler(), LogisticRegression())

class Guessing:
    def __init__(self, random_state=None):
        self.rng = np.random.default_rng(random_state)
    def fit(self, features, labels):
        self.offset = np.random.randint(1000)
    def predict(self, features):
        return (self.rng.integers(1000, size=len(features)) + self.offset) % 2

class Recording:
    def fit(self, frame, labels):
        frame.to_pickle("training.log")
        frame.iloc[:, 0] = 0.0
    def predict(self, frame):
        frame.to_pickle("test.log")
        return np.zeros(len(frame))
"""


def run_foldwise(*arguments: str) -> str:
    process = subprocess.run(["foldwise", *arguments], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return process.stdout


def define_learner(estimator: str, params: Settings | None = None, **keys: Any) -> Settings:
    return {"type": "python", "interpreter": sys.executable, "estimator": estimator, "params": params or {}, **keys}


def run_study(dataset: str | Settings, learners: dict[str, Settings], **keys: Any) -> None:
    spec = {"datasets": [dataset], "resampling": {"folds": 3}, "learners": learners, **keys}
    Path("factories.py").write_text(FACTORIES)
    Path("study.yaml").write_text(json.dumps(spec))
    run_foldwise("run", "study.yaml", "--out", "results", "--threads", "2")


def iter_splits() -> Iterator[Split]:
    # The splits do not depend on the learners, and without them no interpreter starts.
    spec = json.loads(Path("study.yaml").read_text()) | {"learners": {"majority": "majority"}}
    Path("splits.yaml").write_text(json.dumps(spec))
    table = pd.read_csv(io.StringIO(run_foldwise("splits", "splits.yaml")))
    for _, rows in table.groupby(["repeat", "fold"]):
        indices = np.repeat(rows["row"].to_numpy(), rows["count"])
        is_train = np.repeat((rows["role"] == "train").to_numpy(), rows["count"])
        yield indices[is_train], indices[~is_train]


def read_scores(learner: str, metric: str) -> Any:
    table = pd.read_csv("results/scores.csv")
    return table[(table["learner"] == learner) & (table["metric"] == metric)]["value"].to_numpy()


def assert_equal_scores(learner: str, estimator: Any, features: Any, labels: Any) -> None:
    scoring = {"accuracy": "accuracy", "auc": "roc_auc" if len(set(labels)) == 2 else "roc_auc_ovr"}
    expected = cross_validate(estimator, features, labels, cv=list(iter_splits()), scoring=scoring)
    for metric in scoring:
        np.testing.assert_allclose(
            read_scores(learner, metric), expected[f"test_{metric}"], atol=1e-12, err_msg=learner
        )


def write_numeric_data(class_count: int = 2) -> tuple[Any, Any]:
    """The classes first appear in descending order of their names."""
    features, labels = make_classification(150, 6, n_informative=4, n_classes=class_count, flip_y=0.2, random_state=0)
    order = np.argsort(-labels, kind="stable")
    features, labels = features[order].round(4), labels[order]
    pd.DataFrame(features).add_prefix("x").assign(label=labels).to_csv("data.csv", index=False)
    return features, labels


def write_mixed_data() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(60, 10, 150).round(2), "ward": rng.choice(["north", "east", "south"], 150)})
    frame["label"] = (frame["age"] + 8 * (frame["ward"] == "east") + rng.normal(0, 6, 150) > 63).astype(int)
    frame.loc[::7, "age"] = np.nan
    frame.loc[3::11, "ward"] = None
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.mark.parametrize("class_count", [2, 3])
def test_scores_equal_those_of_cross_validate(class_count: int) -> None:
    features, labels = write_numeric_data(class_count)
    estimators: dict[str, Settings] = {
        "sklearn.linear_model.LogisticRegression": {},
        # Both have tied votes, which go to the lowest label.
        "sklearn.neighbors.KNeighborsClassifier": {"n_neighbors": 2},
        "sklearn.ensemble.RandomForestClassifier": {"n_estimators": 4, "random_state": 0},
        "lightgbm.LGBMClassifier": {"n_estimators": 5, "n_jobs": 1},
        "xgboost.XGBClassifier": {"n_estimators": 5, "n_jobs": 1},
    }
    run_study("data.csv", {path: define_learner(path, params) for path, params in estimators.items()})
    for path, params in estimators.items():
        assert_equal_scores(path, pkgutil.resolve_name(path)(**params), features, labels)
    versions = json.loads(Path("results/manifest.json").read_text())["versions"]["lightgbm.LGBMClassifier"]
    assert versions["numpy"] == np.__version__
    assert f"numpy {np.__version__}" in Path("results/report.md").read_text()


def test_params_reach_nested_steps_instances_and_class_weights_and_bootstrap_rows_repeat() -> None:
    features, labels = write_numeric_data()
    learners = {
        "svm": define_learner("factories.create_scaled_svm", grid={"params.svc__C": [0.1, 10]}),
        "instance": define_learner("factories.scaled_logistic", {"logisticregression__C": 0.01}),
        "weighted": define_learner("sklearn.linear_model.LogisticRegression", {"class_weight": {1: 5}, "C": ".inf"}),
    }
    run_study("data.csv", learners, resampling={"method": "bootstrap", "samples": 3})
    assert_equal_scores("svm[params.svc__C=10]", make_pipeline(StandardScaler(), SVC(C=10)), features, labels)
    assert_equal_scores("instance", make_pipeline(StandardScaler(), LogisticRegression(C=0.01)), features, labels)
    assert_equal_scores("weighted", LogisticRegression(class_weight={1: 5}, C=np.inf), features, labels)


def test_sample_weights_reach_an_estimator_and_the_last_step_of_a_pipeline() -> None:
    features, labels = write_numeric_data()
    base = define_learner("sklearn.naive_bayes.GaussianNB")
    run_study("data.csv", {"boosted": {"type": "adaboost", "members": 5, "base": base}})
    assert_equal_scores("boosted", AdaBoostClassifier(GaussianNB(), n_estimators=5), features, labels)

    weights = 1.0 + 4 * labels
    pd.read_csv("data.csv").assign(weight=weights).to_csv("data.csv", index=False)
    dataset = {"path": "data.csv", "target": "label", "weight": "weight"}
    run_study(dataset, {"pipeline": define_learner("factories.scaled_logistic")})
    expected = []
    for train, test in iter_splits():
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(features[train], labels[train], logisticregression__sample_weight=weights[train])
        expected.append(model.score(features[test], labels[test], sample_weight=weights[test]))
    np.testing.assert_allclose(read_scores("pipeline", "accuracy"), expected)


def test_a_matrix_is_imputed_and_encoded_per_fold_and_a_frame_keeps_its_categories() -> None:
    frame = write_mixed_data()
    boosting = {"n_estimators": 5, "n_jobs": 1}
    learners = {
        "matrix": define_learner("sklearn.naive_bayes.GaussianNB"),
        "lightgbm.LGBMClassifier": define_learner("lightgbm.LGBMClassifier", boosting, input="frame"),
        "xgboost.XGBClassifier": define_learner(
            "xgboost.XGBClassifier", boosting | {"enable_categorical": True}, input="frame"
        ),
    }
    run_study("data.csv", learners)
    features, labels = frame[["age", "ward"]], frame["label"]
    encoder = make_column_transformer((SimpleImputer(), ["age"]), (OneHotEncoder(sparse_output=False), ["ward"]))
    assert_equal_scores("matrix", make_pipeline(encoder, GaussianNB()), features, labels)
    for path in ["lightgbm.LGBMClassifier", "xgboost.XGBClassifier"]:
        estimator = pkgutil.resolve_name(path)(**learners[path]["params"])
        assert_equal_scores(path, estimator, features.astype({"ward": "category"}), labels)


def test_a_frame_has_the_columns_as_read_and_is_a_copy() -> None:
    frame = write_mixed_data()
    frame.insert(2, "note", [None if row % 9 == 0 else f"naïve 患者 number {row}" for row in range(len(frame))])
    frame.to_csv("data.csv", index=False)
    learners = {"recording": define_learner("factories.Recording", input="frame")}
    run_study({"path": "data.csv", "text": ["note"]}, learners, resampling="holdout")
    (split,) = iter_splits()
    expected = pd.read_csv("data.csv").drop(columns="label").astype({"ward": "category"})
    for name, rows in zip(["training.log", "test.log"], split, strict=True):
        pd.testing.assert_frame_equal(pd.read_pickle(name), expected.iloc[rows].reset_index(drop=True))


def test_sparse_data_stays_sparse_unless_scikit_learn_requires_an_array() -> None:
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=120)
    dump_svmlight_file(rng.poisson(0.05 + 0.2 * (np.arange(200) % 7 == labels[:, None])), labels, "data.svm")
    features, labels = load_svmlight_file("data.svm")
    learners = {name: define_learner(f"sklearn.naive_bayes.{name}") for name in ["MultinomialNB", "GaussianNB"]}
    run_study("data.svm", learners)
    assert_equal_scores("MultinomialNB", MultinomialNB(), features, labels)
    assert_equal_scores("GaussianNB", GaussianNB(), features.toarray(), labels)


def test_text_arrives_as_tfidf_in_a_matrix_and_raw_in_a_frame() -> None:
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=120)
    notes = [" ".join(f"word{chr(97 + index)}" for index in rng.integers(20, size=8) + 3 * label) for label in labels]
    pd.DataFrame({"note": notes, "label": labels}).to_csv("data.csv", index=False)
    learners = {
        "matrix": define_learner("sklearn.naive_bayes.MultinomialNB"),
        "frame": define_learner("factories.create_text_model", input="frame"),
        "pairs": define_learner(
            "factories.create_text_model", {"columntransformer__tfidfvectorizer__ngram_range": [1, 2]}, input="frame"
        ),
    }
    run_study({"path": "data.csv", "text": ["note"]}, learners)
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    assert_equal_scores("matrix", model, notes, labels)
    assert_equal_scores("frame", model, notes, labels)
    assert_equal_scores("pairs", clone(model).set_params(tfidfvectorizer__ngram_range=(1, 2)), notes, labels)


def test_a_class_without_training_rows_leaves_consecutive_labels() -> None:
    features, labels = write_numeric_data(3)
    frame = pd.DataFrame(features).add_prefix("x").assign(label=np.array(["a", "c", "d"])[labels])
    frame.loc[70, "label"] = "b"
    frame.to_csv("data.csv", index=False)
    learners = {
        "xgboost": define_learner("xgboost.XGBClassifier", {"n_estimators": 5}),
        "svm": define_learner("sklearn.svm.SVC", {"decision_function_shape": "ovo"}),
    }
    run_study("data.csv", learners)
    predictions = pd.read_csv(io.StringIO(run_foldwise("predictions", "results")))
    for name, rows in predictions[predictions["row"] == 70].groupby("learner"):
        scores = rows.filter(like="score:").iloc[0]
        assert scores.idxmin() == "score:b" and (name == "svm" or scores["score:b"] == 0)
    assert min(read_scores(name, "accuracy").mean() for name in learners) > 0.45


def test_unset_seeds_follow_the_seed_of_the_study() -> None:
    write_numeric_data()
    learners = {name: define_learner(f"factories.{name}", repeatable=True) for name in ["create_forests", "Guessing"]}
    run_study("data.csv", learners)
    assert "identical" in run_foldwise("verify", "results", "--allow-commands", "--threads", "1")


def test_a_convergence_warning_marks_the_fit() -> None:
    write_numeric_data()
    run_study("data.csv", {"stopped": define_learner("sklearn.linear_model.LogisticRegression", {"max_iter": 1})})
    assert set(pd.read_csv("results/summary.csv")["unconverged"]) == {3}
