"""`foldwise.run`, `foldwise.load` and `Results` with built-in learners."""

import importlib.resources
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import pytest

import foldwise

SPEC: dict[str, Any] = {"datasets": ["iris"], "resampling": {"folds": 3}, "learners": {"tree": "tree", "knn": "knn"}}


def run_module(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-m", "foldwise", *arguments], capture_output=True, text=True, check=False)


def test_a_mapping_a_file_and_the_command_line_agree() -> None:
    Path("iris.yaml").write_text("datasets: [iris]\nresampling: {folds: 3}\nlearners: {tree: tree, knn: knn}")
    assert run_module("run", "iris.yaml", "--out", "command", "--seed", "3").returncode == 0
    from_mapping, from_file = foldwise.run(SPEC, seed=3, threads=1), foldwise.run(Path("iris.yaml"), seed=3)
    assert (from_mapping.directory, from_file.directory) == (Path.cwd() / "results/study", Path.cwd() / "results/iris")
    for name in ["scores", "summary", "comparisons"]:
        expected = pd.read_csv(f"command/{name}.csv")
        for results in [from_mapping, from_file, foldwise.load("command")]:
            pd.testing.assert_frame_equal(getattr(results, name), expected, check_exact=True)


def test_predictions_give_the_scores() -> None:
    results = foldwise.run(SPEC | {"metrics": ["accuracy"]})
    predictions = results.predictions("iris", "knn")
    accuracies = (predictions["truth"] == predictions["predicted"]).groupby(predictions["fold"]).mean()
    assert accuracies.tolist() == pytest.approx(results.scores.query("learner == 'knn'")["value"].tolist())


def test_a_rerun_reuses_fits_unless_it_is_fresh(clinic: pd.DataFrame, capsys: pytest.CaptureFixture[str]) -> None:
    spec = SPEC | {"datasets": [{"frame": clinic}]}
    for is_fresh, stored_count in [(False, 0), (False, 6), (True, 0)]:
        foldwise.run(spec, fresh=is_fresh)
        assert f"{stored_count} of 6 fits are stored" in capsys.readouterr().err
    assert run_module("verify", "results/study").returncode == 0
    clinic.loc[0, "age"] = 1.0
    foldwise.run(spec)
    assert "0 of 6 fits are stored" in capsys.readouterr().err
    foldwise.run(spec, progress=False)
    assert capsys.readouterr() == ("", "")


def test_only_the_current_frames_are_kept(clinic: pd.DataFrame) -> None:
    for name in ["first", "../second"]:
        foldwise.run(SPEC | {"datasets": [{"frame": clinic, "name": name}]}, "out")
    assert [path.name for path in Path("out").rglob("*.frame")] == ["1-second.frame"]


def test_names_stay_strings() -> None:
    names = ["NA", "1", "007", "True", "nan", "=A1", "'=A1", "'quoted", "-1", "'-1", "-x", 'a,\n"b"', "ü\u2028😀"]
    datasets = [{"builtin": "iris", "name": name} for name in ["1.0", "None"]]
    results = foldwise.run(SPEC | {"datasets": datasets, "learners": dict.fromkeys(names, "majority")})
    for table in [results.summary, results.scores, results.timings, results.predictions("1.0")]:
        assert table["learner"].unique().tolist() == names
    assert results.summary["dataset"].unique().tolist() == ["1.0", "None"]
    assert results.comparisons["baseline"].unique().tolist() == ["NA"]
    assert results.read_table("pairs")["b"].isin(names).all()


def test_undefined_scores_are_nan() -> None:
    results = foldwise.run(SPEC | {"metrics": ["log_loss"], "learners": {"svm": {"type": "svm", "probability": False}}})
    assert results.summary["estimate"].dtype == float
    assert results.summary["estimate"].isna().all()


def test_results_outlast_a_later_run() -> None:
    first = foldwise.run(SPEC)
    foldwise.run(SPEC | {"datasets": ["wine"]})
    assert set(first.summary["dataset"]) == {"iris"}
    with pytest.raises(foldwise.FoldwiseError, match="a later run has replaced"):
        first.predictions()


def test_the_tables_of_a_clone_open_without_stored_fits() -> None:
    expected = foldwise.run(SPEC, "out").summary
    shutil.rmtree("out/stored-fits")
    Path("out/report.html").unlink()
    results = foldwise.load("out")
    pd.testing.assert_frame_equal(results.summary, expected)
    assert results._repr_html_() is None
    assert "knn" in repr(results)


def test_the_overview_shows_tables_and_runs_nothing() -> None:
    results = foldwise.run(SPEC | {"learners": {"<img src=x>": "tree", "knn": "knn"}}, "out")
    estimate = f"{results.summary['estimate'][0]:.3f}"
    page = Path("out/report.html")
    page.write_text(page.read_text().replace("<table>", "<script>alert(1)</script><table onclick=alert(1)>"))
    overview = foldwise.load("out")._repr_html_() or ""
    assert overview.count("<table>") == 3
    assert estimate in overview
    assert "&lt;img src=x&gt;" in overview
    assert not any(markup in overview for markup in ["<script", "onclick", "<img"])
    assert estimate in repr(results)
    table = next(block for block in repr(results).split("\n\n") if block.startswith("| "))
    assert "| <img src=x> " in table
    assert len(set(map(len, table.splitlines()))) == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (SPEC | {"learners": {"svm": {"type": "svm", "c": -1}}}, r'(?s)^<spec>, line \d+: expected .*"c": -1'),
        (SPEC | {"metric": ["f1"]}, "did you mean `metrics`"),
        (SPEC | {"metrics": [len]}, "`metrics` holds a builtin_function_or_method"),
        (SPEC | {"seed": float("nan")}, "`seed` is nan"),
        ("absent.yaml", "^cannot read absent.yaml"),
        (pd.DataFrame(), "not a DataFrame"),
    ],
)
def test_errors_have_the_message_of_the_command(spec: Any, message: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    with pytest.raises(foldwise.FoldwiseError, match=message):
        foldwise.run(spec)


def test_unknown_names_and_directories_are_rejected() -> None:
    results = foldwise.run(SPEC)
    with pytest.raises(foldwise.FoldwiseError, match="did you mean `iris`"):
        results.predictions("irs")
    with pytest.raises(foldwise.FoldwiseError, match="no table `tuning`"):
        results.read_table("tuning")
    with pytest.raises(foldwise.FoldwiseError, match="cannot read .*manifest.json"):
        foldwise.load(".")
    (results.directory / "manifest.json").write_text("[")
    with pytest.raises(foldwise.FoldwiseError, match="damaged"):
        foldwise.load(results.directory)


def test_the_module_passes_on_the_exit_status() -> None:
    assert run_module("run", "absent.yaml").returncode == 2


def test_the_package_is_typed_and_imports_no_heavy_library() -> None:
    assert importlib.resources.files("foldwise").joinpath("py.typed").is_file()
    code = f"import sys, foldwise; foldwise.run({SPEC}); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
