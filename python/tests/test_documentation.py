"""The Python examples of the README and of the manual run as they are."""

import re
import subprocess
import sys
from pathlib import Path

import foldwise

ROOT = Path(__file__).parents[2]


def run_examples(page: str) -> str:
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    Path("example.py").write_text("\n".join(blocks))
    return subprocess.check_output([sys.executable, "-W", "error::RuntimeWarning", "example.py"], text=True)


def test_the_readme_compares_an_estimator_with_tuned_boosting() -> None:
    output = run_examples("README.md")
    results = foldwise.load("results/study")
    assert "boosting" in output
    assert results.summary["dataset"].nunique() >= 3
    assert results.summary["estimate"].between(0.5, 1).all()
    assert set(results.read_table("tuning")["learner"]) == {"boosting"}


def test_the_manual_runs() -> None:
    run_examples("docs/python.md")
    assert foldwise.load("results/clinic").failures.empty
