"""Converts polars columns to pandas without pyarrow, which polars' own `to_pandas` requires."""

import sys
from typing import Any

import pandas as pd


def is_polars(value: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame | polars.Series)


def convert_polars_series(series: Any) -> "pd.Series[Any]":
    import polars as pl

    dtype = series.dtype
    values: Any
    if isinstance(dtype, pl.Categorical | pl.Enum):
        values = pd.Categorical(series.to_numpy())
    elif dtype.is_nested():
        values = [[]] * len(series)
    elif dtype in (pl.Int64, pl.UInt64):
        # NumPy would hold integers with nulls as floats, which merges large ones.
        values = pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    elif dtype in (pl.Int128, pl.UInt128):
        values = series.to_list()
    else:
        values = series.to_numpy()
    return pd.Series(values, name=series.name, copy=False)
