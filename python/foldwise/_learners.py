"""Converts the learners of a spec: each estimator object becomes a learner of `type: python`."""

import functools
import sys
from collections.abc import Mapping
from typing import Any

from ._descriptions import describe_value
from ._errors import FoldwiseError
from ._estimators import SavedEstimator, apply_params, clone_estimator, is_estimator, load_estimator
from ._input_directory import InputDirectory
from ._json_values import convert_to_json, is_collection, is_exact_json, list_items
from ._text import format_label

SEARCH_KEYS = ("grid", "tune")
# The keys whose values hold no learners.
PLAIN_KEYS = ("params", "preprocess")

# The values to search for each dotted path, under the `grid` or `tune` of a learner and of those that enclose it.
SearchAxes = dict[str, list[Any]]


def convert_learner(value: Any, location: str, inputs: InputDirectory, outer_axes: SearchAxes | None = None) -> Any:
    """Convert a learner, or any value inside one, at the dotted path `location` of the spec."""
    if is_estimator(value) or callable(value):
        value = {"estimator": value}
    if is_collection(value):
        return [convert_learner(item, location, inputs) for item in list_items(value)]
    if not isinstance(value, Mapping):
        return convert_to_json(value, location)

    entry = {format_label(key): item for key, item in value.items()}
    searches = {key: copy_search(entry.pop(key)) for key in SEARCH_KEYS if isinstance(entry.get(key), Mapping)}
    axes = dict(outer_axes or {})
    for search in searches.values():
        axes |= {path: values for path, values in search.items() if isinstance(values, list)}
    if "estimator" in entry and entry.get("type", "python") == "python":
        entry = {"type": "python", **entry, "interpreter": entry.get("interpreter") or sys.executable}
        if is_estimator(entry["estimator"]) or callable(entry["estimator"]):
            entry["params"] = store_object(entry["estimator"], entry.get("params") or {}, axes, inputs)
            entry["estimator"] = f"{load_estimator.__module__}.{load_estimator.__name__}"

    def convert_item(path: str, item: Any, parent_location: str) -> Any:
        if any(key in PLAIN_KEYS for key in path.split(".")):
            return convert_to_json(item, f"{parent_location}.{path}")
        return convert_learner(item, f"{parent_location}.{path}", inputs, select_axes(axes, path))

    # The searches come last, because storing an object replaces some of their values.
    converted = {key: convert_item(key, item, location) for key, item in entry.items()}
    for key, search in searches.items():
        converted[key] = {path: convert_item(path, values, f"{location}.{key}") for path, values in search.items()}
    return converted


def copy_search(search: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(path): list_items(values) if is_collection(values) else values for path, values in search.items()}


def select_axes(axes: SearchAxes, key: str) -> SearchAxes:
    """The axes whose paths start with `key`, without it."""
    return {path.removeprefix(f"{key}."): values for path, values in axes.items() if path.startswith(f"{key}.")}


def store_object(source: Any, params: Mapping[str, Any], axes: SearchAxes, inputs: InputDirectory) -> dict[str, str]:
    """Save an estimator, or a class or factory, with its `params`. Returns the `params` for `load_estimator`.

    A value in `axes` that a spec cannot hold, such as a tuple, is saved too, and is replaced by its description.
    """
    # Imported here, because every worker process imports this package.
    from ._pickling import save_estimator

    try:
        is_instance = is_estimator(source)
        source = apply_params(clone_estimator(source), params) if is_instance else functools.partial(source, **params)
    except (AttributeError, RuntimeError, TypeError, ValueError) as cause:
        raise FoldwiseError(f"cannot clone {type(source).__name__}: {cause}") from cause
    choices = {}
    for name, values in select_axes(axes, "params").items():
        for index, value in enumerate(values):
            if not is_exact_json(value):
                values[index] = describe_value(value)
                choices[name, values[index]] = value
    description = describe_value(source)
    return {"class": description, "from": str(save_estimator(SavedEstimator(source, choices), description, inputs))}
