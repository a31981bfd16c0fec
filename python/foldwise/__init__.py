"""Compare classifiers on shared splits, with confidence intervals and significance tests.

This package passes data and estimators to the `foldwise` binary that it ships with, and reads the results.
"""

from ._errors import FitFailedWarning, FoldwiseError
from ._results import Results, load
from ._run import run

__all__ = ["FitFailedWarning", "FoldwiseError", "Results", "load", "run"]
