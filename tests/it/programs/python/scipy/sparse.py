"""Stands in for SciPy's sparse matrices with dense rows."""

from typing import Any

import numpy as np


def csr_matrix(arrays: tuple[list[float], list[int], list[int]], shape: tuple[int, int]) -> Any:
    values, column_indices, row_starts = arrays
    rows = [[0.0] * shape[1] for _ in range(shape[0])]
    for index, row in enumerate(rows):
        for entry in range(row_starts[index], row_starts[index + 1]):
            row[column_indices[entry]] = values[entry]
    return np.asarray(rows, "float64")
