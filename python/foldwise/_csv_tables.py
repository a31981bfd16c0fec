"""Parses the CSV that foldwise writes, keeping names as strings and numbers exact."""

import csv
import io
import re
from typing import Any

import pandas as pd

NAME_COLUMNS = {"dataset", "learner", "baseline", "a", "b", "class", "truth", "predicted", "feature"}
STRING_COLUMNS = NAME_COLUMNS | {"metric", "key", "scope", "rule", "status", "problem", "detail"}
# The apostrophe with which foldwise keeps a spreadsheet from running a cell; see `src/io/csv_escape.rs`.
FORMULA_ESCAPE = re.compile(
    r"^'(?='*([\t\r]|\s*([=@]|[+-](?!([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\Z).)))", re.DOTALL
)
# Since pandas 3.1, floats are always parsed exactly, and the option is deprecated.
PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT_FLOAT_OPTIONS: dict[str, Any] = {"float_precision": "round_trip"} if PANDAS_VERSION < (3, 1) else {}


def parse_table(content: bytes) -> pd.DataFrame:
    header = next(csv.reader(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")))
    # A `value` is a score, except beside the `key` of a hyperparameter.
    string_columns = [name for name in header if name in STRING_COLUMNS or (name == "value" and "key" in header)]
    table: pd.DataFrame = pd.read_csv(
        io.BytesIO(content),
        dtype=dict.fromkeys(string_columns, str),
        keep_default_na=False,
        na_values={name: [""] for name in header if name not in string_columns},
        low_memory=False,
        **EXACT_FLOAT_OPTIONS,
    )
    for name in string_columns:
        escaped_values = [value for value in table[name].unique() if FORMULA_ESCAPE.match(value)]
        if escaped_values:
            table[name] = table[name].mask(table[name].isin(escaped_values), table[name].str[1:])
    return table
