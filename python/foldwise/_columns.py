"""Encodes columns by their dtype, as `src/io/formats/frame/file.rs` defines."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ._errors import FoldwiseError
from ._text import format_label

ColumnType = Literal["numbers", "dates", "sparse", "strings", "categories", "untyped", "nested"]

SPARSE_RECORD = np.dtype([("row", "<u4"), ("value", "<f8")])
# From this integer on, a float64 merges neighbours.
MIN_INEXACT_INTEGER = 2**53


class ColumnBlock(NamedTuple):
    """Consecutive columns of one type. Only numbers and sparse columns come in blocks of several."""

    names: list[str]
    type: ColumnType
    # The values, level indices or sparse records. Numbers may be a matrix with a row for each column.
    records: np.ndarray
    levels: list[str] | None = None
    # The number of records of each sparse column.
    entry_counts: list[int] | None = None

    def contains_column(self, column: "ColumnBlock") -> bool:
        """Whether one of these columns has the name and the values of `column`."""
        if (self.type, self.levels) != (column.type, column.levels) or column.names[0] not in self.names:
            return False
        records = self.records[self.names.index(column.names[0])] if self.records.ndim == 2 else self.records
        return np.array_equal(records, column.records, equal_nan=self.type != "sparse")


def has_inexact_integers(values: np.ndarray) -> bool:
    """Whether some of `values`, which are integers or NaN, are too large for a float64 to tell apart."""
    return bool((values >= MIN_INEXACT_INTEGER).any() or (values <= -MIN_INEXACT_INTEGER).any())


def encode_series(name: str, series: "pd.Series[Any]") -> ColumnBlock:
    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        if dtype.kind in "biuf" and pd.notna(dtype.fill_value) and dtype.fill_value == 0:
            array: Any = series.array
            records = create_sparse_records(array.sp_index.to_int_index().indices, array.sp_values)
            return ColumnBlock([name], "sparse", records, entry_counts=[len(records)])
        return encode_series(name, pd.Series(np.asarray(series)))
    is_dictionary = str(getattr(dtype, "pyarrow_dtype", "")).startswith("dictionary")
    if isinstance(dtype, pd.CategoricalDtype | pd.IntervalDtype) or is_dictionary or dtype.kind == "b":
        return encode_levels(name, "categories", series)
    if isinstance(dtype, pd.StringDtype):
        return encode_levels(name, "strings", series)
    if isinstance(dtype, pd.PeriodDtype):
        return encode_dates(name, series.dt.to_timestamp())
    match dtype.kind:
        case "f":
            return encode_numbers(name, series)
        case "i" | "u":
            block = encode_numbers(name, series)
            return encode_levels(name, "untyped", series) if has_inexact_integers(block.records) else block
        case "M":
            return encode_dates(name, series)
        case "m":
            return encode_durations(name, series)
    return encode_objects(name, series.astype(object))


def encode_objects(name: str, series: "pd.Series[Any]") -> ColumnBlock:
    # `infer_dtype` skips only some of the missing values, depending on the others.
    match pd.api.types.infer_dtype(series.dropna().to_numpy()):
        case "string" | "bytes" | "time":
            return encode_levels(name, "strings", series)
        case "boolean":
            return encode_levels(name, "categories", series)
        case "floating" | "mixed-integer-float" | "empty":
            return encode_numbers(name, series)
        case "date" | "datetime" | "datetime64":
            return encode_dates(name, series)
        case "timedelta" | "timedelta64":
            return encode_durations(name, series)
        case "complex":
            raise make_complex_error(name)
    if any(isinstance(value, list | tuple | set | dict | np.ndarray) for value in series):
        return ColumnBlock([name], "nested", np.empty(0))
    return encode_levels(name, "untyped", series)


def encode_numbers(name: str, series: "pd.Series[Any]") -> ColumnBlock:
    return ColumnBlock([name], "numbers", series.to_numpy(dtype=np.float64, na_value=np.nan))


def encode_dates(name: str, series: "pd.Series[Any]") -> ColumnBlock:
    instants = pd.DatetimeIndex(pd.to_datetime(series, utc=True)).tz_convert(None).to_numpy()
    return ColumnBlock([name], "dates", (instants - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def encode_durations(name: str, series: "pd.Series[Any]") -> ColumnBlock:
    return ColumnBlock([name], "numbers", pd.TimedeltaIndex(series).to_numpy() / np.timedelta64(1, "D"))


def encode_levels(name: str, column_type: ColumnType, series: "pd.Series[Any]") -> ColumnBlock:
    codes, values = series.factorize()
    levels = [value if type(value) is str else format_label(value) for value in values.tolist()]
    if column_type == "categories" and len(set(levels)) < len(levels):
        duplicate = pd.Series(levels).mode()[0]
        raise FoldwiseError(
            f"column `{name}` has several categories that are spelled `{duplicate}`; rename one of them"
        )
    return ColumnBlock([name], column_type, codes.astype("<i4"), levels)


def encode_sparse_matrix(names: list[str], matrix: Any) -> ColumnBlock:
    if matrix.dtype.kind == "c":
        raise make_complex_error(names[0])
    columns = matrix.tocsc(copy=True)
    columns.sum_duplicates()
    records = create_sparse_records(columns.indices, columns.data)
    return ColumnBlock(names, "sparse", records, entry_counts=np.diff(columns.indptr).tolist())


def create_sparse_records(row_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    records = np.empty(len(values), SPARSE_RECORD)
    records["row"] = row_indices
    records["value"] = values
    return records


def make_complex_error(name: str) -> FoldwiseError:
    return FoldwiseError(f"column `{name}` holds complex numbers; pass their real and imaginary parts as two columns")
