"""`Results` and `foldwise.load`."""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._binary import start_command
from ._errors import FoldwiseError
from ._overview import extract_html_overview, extract_text_overview
from ._text import format_label

if TYPE_CHECKING:
    import pandas as pd

MANIFEST_NAME = "manifest.json"
# The files that tell one run from another in the same directory.
IDENTIFYING_NAMES = (MANIFEST_NAME, "scores.csv")


def load(directory: str | os.PathLike[str]) -> Results:
    """Open a finished result directory. This never imports or unpickles an estimator."""
    return Results(directory)


class Results:
    """The tables of a result directory as they were when it was opened. Names and classes are always strings."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).resolve()
        """The result directory."""
        try:
            self._files = {name: (self.directory / name).read_bytes() for name in IDENTIFYING_NAMES}
            self.manifest: dict[str, Any] = json.loads(self._files[MANIFEST_NAME])
            """The content of `manifest.json`."""
            paths = [*self.directory.glob("*.csv"), *self.directory.glob("report.*")]
            names = {path.name for path in paths}.intersection(self.manifest["files"]).difference(self._files)
            self._files |= {name: (self.directory / name).read_bytes() for name in names}
        except OSError as cause:
            help_line = "  help: name a directory that `foldwise run` or `foldwise merge` wrote"
            raise FoldwiseError(f"cannot read {cause.filename}: {cause.strerror}\n{help_line}") from cause
        except (ValueError, KeyError, TypeError) as cause:
            path = self.directory / MANIFEST_NAME
            raise FoldwiseError(f"{path}: this is not a foldwise manifest, or it is damaged") from cause

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """The estimate and the confidence interval of each data set, learner and metric."""
        return self.read_table("summary")

    @functools.cached_property
    def scores(self) -> pd.DataFrame:
        """The score of each data set, learner, split and metric."""
        return self.read_table("scores")

    @functools.cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each learner's difference from the baseline, with its confidence interval and p-values."""
        return self.read_table("comparisons")

    @functools.cached_property
    def timings(self) -> pd.DataFrame:
        """The seconds that each fit and its predictions took."""
        return self.read_table("timings")

    @functools.cached_property
    def failures(self) -> pd.DataFrame:
        """The fits that failed, each with its cause."""
        import pandas as pd

        return pd.DataFrame(self.manifest["failures"], columns=["dataset", "learner", "repeat", "fold", "cause"])

    @property
    def warnings(self) -> list[str]:
        """The warnings about the data and the fits."""
        return list(self.manifest["warnings"])

    @property
    def table_names(self) -> list[str]:
        """The names that `read_table` accepts."""
        return sorted(name.removesuffix(".csv") for name in self._files if name.endswith(".csv"))

    def read_table(self, name: str) -> pd.DataFrame:
        """Return the table in the file `name`.csv, such as `tuning`, `importances` or `ranks`."""
        if name not in self.table_names:
            raise FoldwiseError(
                f"these results have no table `{name}`\n  help: choose from {', '.join(self.table_names)}"
            )
        return parse_table(self._files[f"{name}.csv"])

    def predictions(self, dataset: str | None = None, learner: str | None = None) -> pd.DataFrame:
        """Return the test predictions on `dataset`, which may be omitted if there is only one.

        The columns are `learner`, `repeat`, `fold`, `row`, `truth`, `predicted` and a `score:<class>` for each class.
        `row` is a position in the data set, so `frame.iloc[predictions["row"]]` has the corresponding rows.
        """
        current_files = Results(self.directory)._files
        if any(current_files[name] != self._files[name] for name in IDENTIFYING_NAMES):
            raise FoldwiseError(
                f"a later run has replaced these results in {self.directory}\n  help: give each run its own `out`"
            )
        options = {"dataset": dataset, "learner": learner}
        arguments = [f"--{key}={format_label(name)}" for key, name in options.items() if name is not None]
        with start_command(["predictions", str(self.directory), *arguments]) as output:
            content = output.read()
        return parse_table(content)

    def __repr__(self) -> str:
        markdown = self._files.get("report.md")
        return f"<Results in {self.directory}>" if markdown is None else extract_text_overview(markdown.decode())

    def _repr_html_(self) -> str | None:
        page = self._files.get("report.html")
        return None if page is None else extract_html_overview(page.decode())


def parse_table(content: bytes) -> pd.DataFrame:
    # Imported here, because pandas takes longer to import than a small study takes to run.
    from . import _csv_tables

    return _csv_tables.parse_table(content)
