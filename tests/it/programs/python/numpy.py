"""The part of NumPy that the worker of `type: python` uses, so that `cargo test` needs no package."""

from __future__ import annotations

import array
from types import SimpleNamespace
from typing import Any

TYPE_CODES = {"float64": "d", "int32": "i", "int64": "q"}

random = SimpleNamespace(seed=lambda seed: None)


class Array(list[Any]):
    """A list of numbers, or of rows."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), len(self[0])) if self and isinstance(self[0], list) else (len(self),)

    @property
    def size(self) -> int:
        return len(self.flatten())

    def flatten(self) -> list[Any]:
        return [value for row in self for value in row] if len(self.shape) == 2 else self

    def reshape(self, shape: tuple[int, int]) -> Array:
        row_count, column_count = shape
        return Array(self[row * column_count : (row + 1) * column_count] for row in range(row_count))

    def take(self, rows: list[int], axis: int) -> Array:
        return Array(list(self[row]) for row in rows)

    def tobytes(self) -> bytes:
        return array.array("d", self.flatten()).tobytes()

    def __neg__(self) -> Array:
        return Array(-value for value in self)


def frombuffer(buffer: bytearray, dtype: str) -> Array:
    return Array(array.array(TYPE_CODES[dtype], bytes(buffer)))


def asarray(values: Any, dtype: str) -> Array:
    return Array(value if isinstance(value, list) else float(value) for value in values)


def column_stack(columns: list[Array]) -> Array:
    return Array([column[row] for column in columns] for row in range(len(columns[0])))
