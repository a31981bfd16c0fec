"""Estimator objects as learners."""

import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import foldwise

FEATURES, LABELS = make_classification(80, 6, flip_y=0.1, random_state=0)

SCRIPT = """
import sys
import numpy as np
import foldwise
sys.path += ["library", "plugins"]
import imported_early

class Constant:
    KEYWORDS = {"one", "two", "three", "four"}

    def fit(self, features, labels):
        import imported_late
        self.label = LABEL + imported_early.OFFSET + imported_late.OFFSET + ("five" in self.KEYWORDS)

    def predict(self, features):
        return np.full(len(features), self.label)

LABEL = 0
learners = {"constant": Constant(), "imported": imported_early.Constant()}
results = foldwise.run({"datasets": ["iris"], "resampling": {"folds": 2}, "learners": learners})
print(*results.predictions().groupby("learner")["predicted"].first())
"""

MODULE = """
OFFSET = 0

class Constant:
    def fit(self, features, labels):
        pass

    def predict(self, features):
        return [OFFSET] * len(features)
"""


def run_learners(learners: dict[str, Any]) -> foldwise.Results:
    datasets = [{"frame": FEATURES, "target": LABELS}]
    spec = {"datasets": datasets, "resampling": {"folds": 3}, "metrics": ["accuracy", "auc"], "learners": learners}
    return foldwise.run(spec)


def get_scores(results: foldwise.Results, learner: str) -> list[float]:
    return results.scores.loc[results.scores["learner"] == learner, "value"].tolist()


def test_an_object_gives_the_scores_of_cross_validate() -> None:
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-10))
    results = run_learners({"mine": pipeline})
    test_rows = [rows.to_numpy() for _, rows in results.predictions().groupby("fold")["row"]]
    splits = [(np.setdiff1d(np.arange(len(LABELS)), rows), rows) for rows in test_rows]
    expected = cross_validate(pipeline, FEATURES, LABELS, cv=splits, scoring=["accuracy", "roc_auc"])
    expected_scores = np.column_stack([expected["test_accuracy"], expected["test_roc_auc"]]).ravel()
    assert get_scores(results, "mine") == pytest.approx(expected_scores, abs=1e-12)
    methods = (results.directory / "report.md").read_text().partition("## Methods")[2]
    for text in [str(results.manifest["spec"]), methods]:
        assert "LogisticRegression(C=0.1, tol=1e-10)" in text


def test_a_fitted_object_is_cloned_and_is_not_modified() -> None:
    forests = [RandomForestClassifier(5, warm_start=True) for _ in range(2)]
    forests[0].fit(FEATURES, LABELS)
    results = run_learners(
        {name: {"estimator": forest, "params": {"max_depth": 3}} for name, forest in zip("ab", forests, strict=True)}
    )
    assert get_scores(results, "a") == get_scores(results, "b")
    assert (forests[0].max_depth, len(forests[0].estimators_), forests[1].max_depth) == (None, 5, None)


def test_objects_classes_and_import_paths_agree_in_searches_and_ensembles() -> None:
    def create_learners(prefix: str, estimator: Any) -> dict[str, Any]:
        stump = {"estimator": estimator, "params": {"max_depth": 1}}
        return {
            f"{prefix}-tuned": {"estimator": estimator, "tune": {"params.max_depth": np.array([1, 3])}},
            f"{prefix}-boosted": {"type": "adaboost", "members": 3, "base": stump},
            f"{prefix}-voted": {"type": "voting", "of": [stump, "knn"]},
        }

    tree = DecisionTreeClassifier
    estimators = {"object": tree(), "class": tree, "path": "sklearn.tree.DecisionTreeClassifier"}
    results = run_learners(
        {name: entry for item in estimators.items() for name, entry in create_learners(*item).items()}
    )
    for suffix in ["tuned", "boosted", "voted"]:
        expected = get_scores(results, f"path-{suffix}")
        assert get_scores(results, f"object-{suffix}") == get_scores(results, f"class-{suffix}") == expected
    assert set(results.read_table("tuning")["value"]) <= {"1", "3"}


def test_a_search_may_hold_tuples_and_objects() -> None:
    texts = [f"case {row} says {['dog bites man', 'man bites dog'][row % 2]}" for row in range(40)]
    select_text = FunctionTransformer(lambda frame: frame["x0"])
    pipeline = make_pipeline(select_text, CountVectorizer(token_pattern="[a-z]+"), GaussianNB())
    grid = {"params.countvectorizer__ngram_range": [(1, 1), (2, 2)], "params.gaussiannb": [LogisticRegression()]}

    class TextClassifier:
        def __init__(self, ngram_range: tuple[int, int]) -> None:
            self.ngram_range = ngram_range
            self.model = make_pipeline(
                CountVectorizer(token_pattern="[a-z]+", ngram_range=ngram_range), LogisticRegression()
            )

        def fit(self, features: pd.DataFrame, labels: Any) -> None:
            self.model.fit(features["x0"], labels)

        def predict(self, features: pd.DataFrame) -> Any:
            return self.model.predict(features["x0"])

    base = {"estimator": TextClassifier((1, 1)), "input": "frame"}
    learners = {
        "pipeline": {"estimator": pipeline, "input": "frame", "grid": grid},
        "bagged": {
            "type": "bagging",
            "members": 1,
            "base": base,
            "grid": {"base.params.ngram_range": [(1, 1), (2, 2)]},
        },
    }
    datasets = [{"frame": texts, "target": [0, 1] * 20}]
    spec = {"datasets": datasets, "resampling": {"folds": 2}, "metrics": ["accuracy"], "learners": learners}
    summary = foldwise.run(spec).summary
    assert summary["estimate"].tolist() == [0.5, 1, 0.5, 1]
    assert "ngram_range=(2, 2)" in summary["learner"][1]


def test_fits_are_reused_until_the_code_changes() -> None:
    def run_script(name: str, text: str) -> tuple[str, str]:
        Path(name).write_text(text)
        process = subprocess.run([sys.executable, "-B", "script.py"], capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stderr
        return next(line for line in process.stderr.splitlines() if " of 4 fits" in line)[0], process.stdout.strip()

    Path("library").mkdir()
    Path("library/imported_early.py").write_text(MODULE)
    Path("plugins").mkdir()
    Path("plugins/imported_late.py").write_text("OFFSET = 0")
    assert run_script("script.py", SCRIPT) == ("0", "setosa setosa")
    assert run_script("script.py", f"# Moves every line.\nimport numpy.fft\n{SCRIPT}") == ("4", "setosa setosa")
    assert run_script("script.py", SCRIPT.replace("LABEL = 0", "LABEL = 1")) == ("2", "versicolor setosa")
    assert run_script("script.py", SCRIPT.replace('"five"', '"four"')) == ("2", "versicolor setosa")
    assert run_script("script.py", SCRIPT) == ("4", "setosa setosa")
    assert run_script("plugins/imported_late.py", "OFFSET = 1") == ("2", "versicolor setosa")
    assert run_script("library/imported_early.py", MODULE.replace("= 0", "= 1")) == ("0", "virginica versicolor")
    verify = [sys.executable, "-m", "foldwise", "verify", "results/study", "--allow-commands"]
    assert subprocess.run(verify, check=False).returncode == 0


def test_a_module_beside_the_result_directory_resumes_on_a_frame() -> None:
    Path("constant.py").write_text(MODULE)
    dataset = {"frame": FEATURES.tolist(), "target": LABELS.tolist()}
    code = f"import constant, foldwise; foldwise.run({{'datasets': [{dataset}], 'learners': {{'a': constant.Constant()}}}})"
    for stored_count in [0, 10]:
        process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
        assert f"{stored_count} of 10 fits are stored" in process.stderr


def test_loading_unpickles_nothing() -> None:
    class Marker:
        def __reduce__(self) -> tuple[Any, ...]:
            return Path.touch, (Path.cwd() / "unpickled",)

    class Majority:
        marker = Marker()

        def fit(self, features: Any, labels: Any) -> Self:
            return self

        def predict(self, features: Any) -> Any:
            return np.zeros(len(features))

    run_learners({"majority": Majority()})
    Path("unpickled").unlink()
    results = foldwise.load("results/study")
    assert len(results.predictions()) == len(LABELS)
    assert "majority" in repr(results) and "majority" in (results._repr_html_() or "")
    assert not Path("unpickled").exists()


def test_failed_fits_warn_with_the_exception() -> None:
    class Failing:
        def fit(self, features: Any, labels: Any) -> None:
            print('{"event": "finished"}')
            raise ZeroDivisionError("injected failure")

        def predict(self, features: Any) -> None:
            pass

    with pytest.warns(foldwise.FitFailedWarning, match="(?s)3 of the fits failed.*ZeroDivisionError: injected failure"):
        results = run_learners({"failing": Failing(), "tree": "tree"})
    assert results.failures["learner"].tolist() == ["failing"] * 3
    assert results.summary.groupby("learner")["estimate"].count().to_dict() == {"failing": 0, "tree": 2}


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (LogisticRegression(random_state=threading.Lock()), "cannot (pickle|clone) LogisticRegression"),
        ({"estimator": GaussianNB(), "params": {"alpha": 1}}, "Invalid parameter 'alpha'"),
        ({"estimator": GaussianNB(), "tune": {"params.alpha": [1, 2]}}, "Invalid parameter 'alpha'"),
        ({"type": "tree", "preprocess": [StandardScaler()]}, "`learners.mine.preprocess` holds a StandardScaler"),
        (StandardScaler(), "not a classifier"),
    ],
)
def test_invalid_objects_are_rejected(learner: Any, message: str) -> None:
    with pytest.raises(foldwise.FoldwiseError, match=message):
        run_learners({"mine": learner})
