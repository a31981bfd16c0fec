"""Divides a pandas or polars frame, a NumPy array or a SciPy sparse matrix into encoded columns."""

import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ._columns import ColumnBlock, encode_series, encode_sparse_matrix, has_inexact_integers
from ._errors import FoldwiseError
from ._polars import convert_polars_series, is_polars
from ._text import format_label

# As NumPy and polars name them.
WIDE_INTEGER_DTYPES = ("int64", "uint64", "Int64", "UInt64")


class Frame:
    """The columns of a data set. Those of an array or a matrix are called `x0`, `x1` and so on."""

    def __init__(self, source: Any) -> None:
        self.blocks: list[ColumnBlock] = []
        self.index: pd.Index | None = None
        self.index_column_count = 0
        self.generated_names: list[str] = []
        if is_polars(source):
            self.add_polars_frame(source)
        elif isinstance(source, pd.DataFrame | pd.Series):
            self.add_pandas_frame(pd.DataFrame(source))
        elif hasattr(source, "tocsc"):
            self.add_sparse_matrix(source)
        else:
            self.add_array(convert_to_array(source))
        self.names = {name for block in self.blocks for name in block.names}

    def add_polars_frame(self, source: Any) -> None:
        frame = source.collect() if hasattr(source, "collect") else source
        frame = frame.to_frame() if hasattr(frame, "to_frame") else frame
        self.row_count = len(frame)
        number_dtypes = [
            str(dtype) if dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype)) else None
            for dtype in frame.dtypes
        ]
        self.add_columns(
            frame.columns,
            number_dtypes,
            lambda indices: frame[:, indices].to_numpy(),
            lambda index: convert_polars_series(frame.to_series(index)),
        )

    def add_pandas_frame(self, frame: pd.DataFrame) -> None:
        self.row_count = len(frame)
        self.index = frame.index
        names = [format_label(label) for label in frame.columns]
        for level, label in enumerate(frame.index.names):
            if label is not None and format_label(label) not in names:
                self.blocks.append(encode_series(format_label(label), pd.Series(frame.index.get_level_values(level))))
        self.index_column_count = len(self.blocks)
        self.add_pandas_columns(names, frame)

    def add_pandas_columns(self, names: list[str], frame: pd.DataFrame) -> None:
        self.add_columns(
            names,
            [dtype.name if isinstance(dtype, np.dtype) and dtype.kind in "fiu" else None for dtype in frame.dtypes],
            lambda indices: frame.iloc[:, indices].to_numpy(),
            lambda index: frame.iloc[:, index],
        )

    def add_columns(
        self,
        names: list[str],
        number_dtypes: list[str | None],
        get_matrix: Callable[[slice], np.ndarray],
        get_series: Callable[[int], "pd.Series[Any]"],
    ) -> None:
        """Add a frame's columns. For speed, each run of equal `number_dtypes` other than `None` is one block."""
        start = 0
        for dtype, run in itertools.groupby(number_dtypes):
            end = start + len(list(run))
            matrix = None if dtype is None else get_matrix(slice(start, end))
            if matrix is not None and not (dtype in WIDE_INTEGER_DTYPES and has_inexact_integers(matrix)):
                self.blocks.append(ColumnBlock(names[start:end], "numbers", matrix.T))
            else:
                self.blocks += [encode_series(names[index], get_series(index)) for index in range(start, end)]
            start = end

    def add_sparse_matrix(self, matrix: Any) -> None:
        self.set_shape(matrix.shape)
        self.blocks.append(encode_sparse_matrix(self.generated_names, matrix))

    def add_array(self, array: np.ndarray) -> None:
        if array.dtype.names is not None:
            self.add_pandas_frame(pd.DataFrame(array))
            return
        array = array[:, np.newaxis] if array.ndim == 1 else array
        self.set_shape(array.shape)
        # The booleans of a matrix are indicators, not categories.
        array = array.view(np.uint8) if array.dtype.kind == "b" else array
        self.add_pandas_columns(self.generated_names, pd.DataFrame(array, copy=False))

    def set_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2:
            raise FoldwiseError(f"`frame` must have two dimensions, rows and columns, but has the shape {shape}")
        self.row_count = shape[0]
        self.generated_names = [f"x{index}" for index in range(shape[1])]

    def get_name(self, label: Any) -> str:
        """The name of the column `label`. For an array or a matrix, an integer is an index as in NumPy."""
        if not (self.generated_names and hasattr(label, "__index__")):
            return format_label(label)
        if not -len(self.generated_names) <= label < len(self.generated_names):
            raise FoldwiseError(f"the column index {label} is out of range for {len(self.generated_names)} columns")
        return self.generated_names[operator.index(label)]

    def add_column(self, key: str, values: Any, required_name: str | None = None) -> str:
        """Add the `values` of the data set's `key` as a column, and return its name."""
        series = self.convert_to_series(key, values)
        name = required_name or (key if series.name in (None, "") else format_label(series.name))
        block = encode_series(name, series)
        # In {"frame": frame, "target": frame["outcome"]}, the column must not stay a feature.
        if any(other.contains_column(block) for other in self.blocks):
            return name
        while name in self.names:
            name += "_"
        self.names.add(name)
        self.blocks.append(block._replace(names=[name]))
        return name

    def convert_to_series(self, key: str, values: Any) -> "pd.Series[Any]":
        shape = getattr(values, "shape", None) or (len(values),)
        if shape not in ((self.row_count,), (self.row_count, 1)):
            raise FoldwiseError(
                f"`{key}` must have one value for each of {self.row_count} rows, but has the shape {shape}"
            )
        if is_polars(values):
            return convert_polars_series(values.to_series() if len(shape) == 2 else values)
        series = pd.DataFrame(values).iloc[:, 0] if len(shape) == 2 else pd.Series(values)
        if not isinstance(values, pd.Series | pd.DataFrame):
            return series.rename(None)
        # Rows are matched by position, which is ambiguous if the labels would match them differently.
        if self.index is not None and not self.index.equals(series.index) and series.index.isin(self.index).all():
            raise FoldwiseError(
                f"`{key}` has the index labels of `frame` in another order\n"
                "  help: match the rows by label with `.loc[frame.index]`, or by position with `.to_numpy()`"
            )
        return series


def convert_to_array(source: Any) -> np.ndarray:
    if isinstance(source, np.ndarray):
        return source
    if isinstance(source, list | tuple):
        # Without a dtype, NumPy would convert the numbers beside a string to strings.
        return np.array(source, dtype=object)
    raise FoldwiseError(
        f"`frame` must be a pandas or polars frame, a NumPy array or a SciPy sparse matrix, not a {type(source).__name__}"
    )
