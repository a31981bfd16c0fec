"""Describes an estimator and its hyperparameters for the manifest. Unlike `repr`, this never shows an address."""

import enum
import functools
import inspect
from collections.abc import Mapping
from typing import Any

from ._estimators import is_estimator, list_constructor_params
from ._json_values import list_items
from ._text import unwrap_scalar

MAX_LISTED_ITEMS = 20


def describe_value(value: Any) -> str:
    value = unwrap_scalar(value)
    if value is None or isinstance(value, bool | int | float | str | range | slice | enum.Enum):
        return repr(value)
    if isinstance(value, functools.partial):
        return format_call(describe_value(value.func), value.keywords)
    if isinstance(value, type) or inspect.isroutine(value):
        return str(value.__name__)
    if is_estimator(value) or hasattr(value, "get_params"):
        return format_call(type(value).__name__, get_changed_params(value))
    if isinstance(value, Mapping) and len(value) <= MAX_LISTED_ITEMS:
        return "{" + ", ".join(f"{describe_value(key)}: {describe_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset) and len(value) <= MAX_LISTED_ITEMS:
        items = ", ".join(map(describe_value, list_items(value)))
        return f"({items}{',' * (len(value) == 1)})" if isinstance(value, tuple) else f"[{items}]"
    if hasattr(value, "tolist") and getattr(value, "size", MAX_LISTED_ITEMS) < MAX_LISTED_ITEMS:
        return describe_value(value.tolist())
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def format_call(name: str, params: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={describe_value(value)}' for key, value in params.items())})"


def get_changed_params(estimator: Any) -> dict[str, Any]:
    """The hyperparameters of `estimator` that differ from their defaults."""
    defaults = {param.name: param.default for param in list_constructor_params(estimator)}
    if hasattr(estimator, "get_params"):
        params = estimator.get_params(deep=False)
    else:
        params = {name: getattr(estimator, name) for name in defaults if hasattr(estimator, name)}
    return {
        name: value for name, value in params.items() if describe_value(value) != describe_value(defaults.get(name))
    }
