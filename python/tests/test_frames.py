"""Frames, arrays and sparse matrices reach the learners unchanged."""

import datetime
import decimal
import pickle
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import foldwise

ROW_COUNT = 24
LABELS = ["a", "b"] * (ROW_COUNT // 2)
NOISE = np.random.default_rng(0).normal(size=ROW_COUNT)


def run_dataset(dataset: dict[str, Any], learners: Any = None, out: str = "out") -> foldwise.Results:
    learners = learners or {"tree": "tree", "logistic": "logistic"}
    return foldwise.run({"datasets": [dataset], "resampling": {"folds": 2}, "learners": learners}, out)


def record_features(dataset: dict[str, Any], input_format: str = "frame") -> Any:
    """The features that an estimator receives for the training rows, which are all rows of the data set."""

    class Recorder:
        def fit(self, features: Any, labels: Any) -> Self:
            Path(f"features-{len(labels)}").write_bytes(pickle.dumps(features))
            return self

        def predict(self, features: Any) -> Any:
            return np.zeros(features.shape[0])

    learner = {"estimator": Recorder(), "input": input_format}
    test = {"frame": dataset["frame"]} | {key: dataset[key] for key in ["target"] if isinstance(dataset.get(key), list)}
    run_dataset({**dataset, "test": test}, {"recorder": learner})
    return pickle.loads(Path(f"features-{ROW_COUNT}").read_bytes())


def list_values(column: "pd.Series[Any]") -> list[Any]:
    return [None if pd.isna(value) else value for value in column]


def repeat_values(values: list[Any]) -> list[Any]:
    return values * (ROW_COUNT // len(values))


MARKERS = ["NA", "?", "", "nan", "#N/A", " padded ", "null", None]
FLOATS = [0.1 + 0.2, 5e-324, 1.2345678901234567e30, None]
DAYS = [19753.0, -1.0, None]
DATES = [datetime.date(2024, 1, 31), datetime.date(1969, 12, 31), None]
NOONS = [datetime.datetime(2024, 1, 31, 12, tzinfo=datetime.UTC), None]


def assert_columns_arrive(frame: Any, expected_columns: dict[str, list[Any]]) -> None:
    features = record_features({"frame": frame, "target": LABELS, "detect_roles": False})
    assert {name: list_values(column) for name, column in features.items()} == {
        name: repeat_values(values) for name, values in expected_columns.items()
    }


def test_pandas_dtypes() -> None:
    cases: dict[str, tuple[list[Any], Any, list[Any]]] = {
        "floats": (FLOATS, "float64", FLOATS),
        "single": ([0.1, None], "float32", [float(np.float32(0.1)), None]),
        "nullable": ([2**53 - 1, -1, None], "Int64", [2**53 - 1, -1, None]),
        "unsigned": ([2**64 - 1, 0], "uint64", [2.0**64, 0]),
        "markers": (MARKERS, "string", MARKERS),
        "object_markers": (MARKERS, object, MARKERS),
        "digit_strings": (["02139", "2139", "1.0", "1.00"], object, ["02139", "2139", "1.0", "1.00"]),
        "integer_codes": ([7, 9, None], "category", ["7", "9", None]),
        "category_markers": (MARKERS, "category", MARKERS),
        "ordered": (["hi", "lo"], pd.CategoricalDtype(["lo", "unused", "hi"], ordered=True), ["hi", "lo"]),
        "flags": ([True, False], bool, ["True", "False"]),
        "nullable_flags": ([True, False, None], "boolean", ["True", "False", None]),
        "object_flags": ([True, False, None], object, ["True", "False", None]),
        "object_numbers": ([1, 2.5, None, pd.NA], object, [1, 2.5, None, None]),
        "decimals": ([decimal.Decimal("0.10"), None], object, [0.1, None]),
        "dates": (DATES, "datetime64[s]", DAYS),
        "object_dates": (DATES, object, DAYS),
        "date_strings": (["2024-01-31", "1969-12-31", None], "string", DAYS),
        "zoned": (NOONS, "datetime64[ns, Asia/Tehran]", [19753.5, None]),
        "periods": (["1970-02", None], "period[M]", [31, None]),
        "durations": ([datetime.timedelta(hours=36), None], "timedelta64[ns]", [1.5, None]),
        "arrow_integers": ([3, None], "int64[pyarrow]", [3, None]),
        "arrow_dates": (DATES, "date32[pyarrow]", DAYS),
    }
    frame = pd.DataFrame({name: pd.Series(repeat_values(case[0]), dtype=case[1]) for name, case in cases.items()})
    assert_columns_arrive(frame, {name: case[2] for name, case in cases.items()})


def test_polars_dtypes() -> None:
    cases: dict[str, tuple[list[Any], Any, list[Any]]] = {
        "floats": (FLOATS, pl.Float64, FLOATS),
        "nullable": ([2**53 - 1, -1, None], pl.Int64, [2**53 - 1, -1, None]),
        "small": ([3, None], pl.UInt8, [3, None]),
        "markers": (MARKERS, pl.String, MARKERS),
        "codes": (["07", "7", None], pl.Categorical, ["07", "7", None]),
        "enum": (["2", "1", None], pl.Enum(["1", "2", "3"]), ["2", "1", None]),
        "flags": ([True, False, None], pl.Boolean, ["True", "False", None]),
        "decimals": ([decimal.Decimal("0.10"), None], pl.Decimal(5, 2), [0.1, None]),
        "dates": (DATES, pl.Date, DAYS),
        "zoned": (NOONS, pl.Datetime("us", "Asia/Tehran"), [19753.5, None]),
        "durations": ([datetime.timedelta(hours=36), None], pl.Duration, [1.5, None]),
    }
    frame = pl.DataFrame([pl.Series(name, repeat_values(case[0]), case[1]) for name, case in cases.items()])
    frame = frame.with_columns(nested=pl.concat_list("small"))
    assert_columns_arrive(frame.lazy(), {name: case[2] for name, case in cases.items()})


def test_frames_give_the_results_of_their_csv_file(clinic: pd.DataFrame) -> None:
    clinic.to_csv("clinic.csv", index=False)
    learners = {"tree": "tree", "forest": {"type": "forest", "members": 5}, "logistic": "logistic"}
    expected = run_dataset({"path": Path("clinic.csv")}, learners).predictions()
    shuffled_index = clinic.set_index(np.random.default_rng(0).permutation(len(clinic)))
    for frame in [clinic, clinic.astype({"ward": "category"}), shuffled_index, pl.read_csv("clinic.csv")]:
        pd.testing.assert_frame_equal(run_dataset({"frame": frame}, learners).predictions(), expected, check_exact=True)


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_keeps_its_bits(order: Any) -> None:
    array = np.asarray(np.random.default_rng(1).normal(size=(ROW_COUNT, 5)), order=order)
    assert record_features({"frame": array, "target": LABELS}, "matrix").tobytes() == array.tobytes()


def test_an_array_has_numpy_indices_and_keeps_its_mask() -> None:
    array = np.ma.masked_equal(
        np.column_stack([repeat_values([4, 5, 9]), np.ones(ROW_COUNT), repeat_values([0, 1])]), 9
    )
    features = record_features({"frame": array, "target": -1, "drop": np.array([1]), "categorical": 0})
    assert {name: list_values(column) for name, column in features.items()} == {"x0": repeat_values(["4", "5", None])}


@pytest.mark.parametrize("convert", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array])
def test_a_sparse_matrix_stays_sparse(convert: Any) -> None:
    rng = np.random.default_rng(0)
    positions = (rng.integers(ROW_COUNT, size=300), rng.integers(40, size=300))
    matrix = convert(scipy.sparse.coo_array((rng.integers(3, size=300) / 4, positions), shape=(ROW_COUNT, 5000)))
    features = record_features({"frame": matrix, "target": LABELS}, "matrix")
    assert scipy.sparse.issparse(features)
    np.testing.assert_array_equal(features.toarray()[:, :40], matrix.toarray()[:, :40])
    assert features.nnz == np.count_nonzero(matrix.toarray())


def test_sparse_pandas_columns_give_the_results_of_dense_ones(clinic: pd.DataFrame) -> None:
    clinic["count"] = np.arange(len(clinic)) % 3 * (clinic["outcome"] == "ill")
    frames = [clinic, clinic.astype({"count": pd.SparseDtype(int, 0)})]
    datasets = [{"frame": frame[:40], "test": frame[40:], "target": "outcome"} for frame in frames]
    dense, sparse = (run_dataset(dataset, {"tree": "tree"}).predictions() for dataset in datasets)
    pd.testing.assert_frame_equal(dense, sparse)


def test_groups_and_weights_may_be_arrays() -> None:
    groups = np.repeat(np.arange(6) + 2**60, 4)
    dataset = {"frame": scipy.sparse.csr_array(NOISE[:, None]), "target": LABELS, "group": groups, "weight": NOISE**2}
    results = foldwise.run({"datasets": [dataset], "resampling": {"folds": 6}, "learners": {"tree": "tree"}})
    predictions = results.predictions()
    assert predictions.groupby(groups[predictions["row"]])["fold"].nunique().tolist() == [1] * 6
    assert predictions["weight"].tolist() == (NOISE**2)[predictions["row"]].tolist()


def test_a_named_index_is_no_feature_but_may_be_the_group() -> None:
    index = pd.Index(np.repeat(["NA", "EU", "null", "?"], 6), name="region")
    frame = pd.DataFrame({"noise": NOISE, "class": LABELS}, index=index)
    assert run_dataset({"frame": frame}).manifest["datasets"][0]["columns"] == 1
    predictions = run_dataset({"frame": frame, "group": "region"}).predictions()
    assert predictions.groupby(index[predictions["row"].to_numpy()])["fold"].nunique().tolist() == [1] * 4


@pytest.mark.parametrize("labels", [[0, 1, 2], [2.5, 1.0, True], [("a", 1), ("a", 2), ("b", 1)]])
def test_columns_go_by_labels_of_any_type(labels: list[Any]) -> None:
    frame = pd.DataFrame({"first": NOISE, "second": LABELS, "third": -NOISE}).set_axis(pd.Index(labels), axis=1)
    results = run_dataset({"frame": frame, "target": labels[1], "drop": labels[2]})
    dataset = results.manifest["datasets"][0]
    assert (dataset["classes"], dataset["columns"], results.warnings) == (["a", "b"], 1, [])


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["NA", "None"], ["NA", "None"]),
        (["3.1", "3.10"], ["3.1", "3.10"]),
        (["=1+1", "'-x"], ["=1+1", "'-x"]),
        (["", 'a,"\n'], ["", 'a,"\n']),
        ([np.int64(-1), np.int64(1)], ["-1", "1"]),
        ([0.0, 1.0], ["0", "1"]),
        ([True, False], ["True", "False"]),
    ],
)
def test_classes_keep_their_names(labels: list[Any], classes: list[str]) -> None:
    results = run_dataset({"frame": NOISE, "target": repeat_values(labels), "positive": labels[0]}, {"tree": "tree"})
    predictions = results.predictions().sort_values("row")
    assert predictions["truth"].tolist() == repeat_values(classes)
    assert list(predictions.columns[-2:]) == [f"score:{name}" for name in classes]
    assert results.manifest["datasets"][0]["positive"] == classes[0]


@pytest.mark.parametrize("classes", [["ill", "well"], [0.0, 1.0], [0, 1]])
def test_a_target_that_is_a_column_of_the_frame_is_no_feature(clinic: pd.DataFrame, classes: list[Any]) -> None:
    clinic["outcome"] = np.where(clinic["outcome"] == "ill", *classes)
    dataset = run_dataset({"frame": clinic, "target": clinic["outcome"]}).manifest["datasets"][0]
    assert (dataset["target"], dataset["columns"]) == ("outcome", 3)


def test_prose_is_text_and_rows_without_a_class_keep_their_positions() -> None:
    texts = [f"the {['good', 'bad'][row % 2]} film had {row} scenes in all" for row in range(ROW_COUNT)]
    results = run_dataset({"frame": texts, "target": [None, *LABELS[1:]]}, {"logistic": "logistic"})
    assert results.manifest["datasets"][0]["text_columns"] == ["x0"]
    assert sorted(results.predictions()["row"]) == list(range(1, ROW_COUNT))


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"frame": NOISE, "target": LABELS[1:]}, r"frame1: `target` must have one value for each of 24 rows"),
        ({"frame": NOISE, "target": NOISE}, "is continuous"),
        ({"frame": NOISE, "target": 1}, "index 1 is out of range"),
        ({"frame": NOISE * 1j, "target": LABELS}, "complex numbers"),
        ({"frame": NOISE * np.inf, "target": LABELS}, "line 1: .*inf"),
        ({"frame": scipy.sparse.csr_array(NOISE[:, None] * np.inf), "target": LABELS}, "line 1: .*infinite"),
        ({"frame": np.zeros((2, 2, 2))}, "two dimensions"),
        ({"frame": np.zeros((0, 2))}, "no rows"),
        ({"frame": "clinic.csv"}, "not a str"),
        ({"frame": pd.DataFrame({"x": NOISE}), "target": pd.Series(LABELS)[::-1]}, "another order"),
        ({"frame": pd.DataFrame({"x": NOISE, "outcome": LABELS}), "target": "outcom"}, "did you mean `outcome`"),
        ({"frame": pd.Series(repeat_values([1, "1"]), dtype="category"), "target": LABELS}, "several categories"),
        ({"frame": NOISE, "target": LABELS, "test": NOISE}, "lacks the column `target`|has 1 columns"),
    ],
)
def test_invalid_data_is_rejected(dataset: dict[str, Any], message: str) -> None:
    with pytest.raises(foldwise.FoldwiseError, match=message):
        run_dataset(dataset)
