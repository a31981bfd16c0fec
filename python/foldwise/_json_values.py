"""Converts the plain values of a spec to JSON."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import FoldwiseError
from ._text import format_label, unwrap_scalar


def is_collection(value: object) -> bool:
    """Whether `value` stands for a list, as a tuple, a range, an array or a pandas index does."""
    return isinstance(unwrap_scalar(value), Iterable) and not isinstance(value, str | bytes | Mapping | type)


def list_items(collection: Iterable[Any]) -> list[Any]:
    """The items of `collection`, in an order that is the same in every process."""
    return sorted(collection, key=repr) if type(collection) in (set, frozenset) else list(collection)


def is_exact_json(value: object) -> bool:
    """Whether `value` has the same type and value after a round trip through a spec."""
    value = unwrap_scalar(value)
    if type(value) is list:
        return all(map(is_exact_json, value))
    if type(value) is dict:
        return all(type(key) is str and is_exact_json(item) for key, item in value.items())
    if type(value) is int:
        return -(2**63) <= value < 2**64
    return math.isfinite(value) if type(value) is float else value is None or type(value) in (bool, str)


def convert_to_json(value: Any, location: str) -> Any:
    """Convert `value`, which is at the dotted path `location` of the spec."""
    value = unwrap_scalar(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise FoldwiseError(f"`{location}` is {value}, and a spec holds only finite numbers")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {format_label(key): convert_to_json(item, f"{location}.{key}") for key, item in value.items()}
    if is_collection(value) and not hasattr(value, "fit"):
        return [convert_to_json(item, location) for item in list_items(value)]
    raise FoldwiseError(
        f"`{location}` holds a {type(value).__name__}, which a spec cannot\n"
        "  help: an object may be a data set's `frame`, a learner, or a hyperparameter of a learner that is an object"
    )
