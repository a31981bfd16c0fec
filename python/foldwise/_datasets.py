"""Converts the data sets of a spec: each frame becomes a file."""

import os
from collections.abc import Mapping
from typing import Any

from ._errors import FoldwiseError
from ._input_directory import InputDirectory
from ._json_values import convert_to_json, is_collection, list_items
from ._text import format_label

# The keys that name one column or, beside a frame, hold its values.
COLUMN_KEYS = ("target", "group", "time", "weight")
COLUMN_LIST_KEYS = ("drop", "categorical", "numeric", "text")


def convert_datasets(datasets: Any, inputs: InputDirectory) -> list[Any]:
    is_list = is_collection(datasets) and not hasattr(datasets, "shape")
    return [
        convert_dataset(entry, number, inputs) for number, entry in enumerate(datasets if is_list else [datasets], 1)
    ]


def is_frame(value: object) -> bool:
    return not (value is None or isinstance(value, str | os.PathLike | Mapping))


def holds_values(value: object) -> bool:
    """Whether the value of one of `COLUMN_KEYS` is a column, and not a label such as the tuple of a MultiIndex."""
    return is_collection(value) and not isinstance(value, tuple)


def convert_dataset(value: Any, number: int, inputs: InputDirectory) -> Any:
    """Convert the entry `number`, counted from 1, of `datasets`."""
    if is_frame(value):
        value = {"frame": value}
    if not isinstance(value, Mapping):
        return convert_to_json(value, "datasets")
    entry = dict(value)
    if "frame" in entry:
        entry["name"] = format_label(entry.get("name", f"frame{number}"))
        try:
            entry = store_frames(entry, f"{number}-{entry['name']}", inputs)
        except FoldwiseError as error:
            raise FoldwiseError(f"{entry['name']}: {error}") from None
    if entry.get("positive") is not None:
        entry["positive"] = format_label(entry["positive"])
    if entry.get("missing") is not None:
        markers = entry["missing"] if is_collection(entry["missing"]) else [entry["missing"]]
        entry["missing"] = [format_label(marker) for marker in list_items(markers)]
    return convert_to_json(entry, "datasets")


def store_frames(entry: dict[str, Any], stem: str, inputs: InputDirectory) -> dict[str, Any]:
    """Return `entry` with the paths of files in place of its frames, and with names in place of its columns."""
    # Imported here, because pandas takes longer to import than a small study takes to run.
    from ._frame_file import write_frame_file
    from ._frames import Frame

    if "path" in entry:
        raise FoldwiseError("a data set needs exactly one source, and this has `frame` and `path`")
    frame = Frame(entry["frame"])
    converted = {key: value for key, value in entry.items() if key != "frame"}
    for key, value in entry.items():
        if key in COLUMN_KEYS and value is not None:
            converted[key] = frame.add_column(key, value) if holds_values(value) else frame.get_name(value)
        elif key in COLUMN_LIST_KEYS and value is not None:
            is_list = is_collection(value) and not (isinstance(value, tuple) and format_label(value) in frame.names)
            converted[key] = [frame.get_name(label) for label in (list_items(value) if is_list else [value])]
    converted["path"] = inputs.reserve_path(stem, ".frame")
    write_frame_file(converted["path"], frame)

    test = {"frame": entry["test"]} if is_frame(entry.get("test")) else entry.get("test")
    if isinstance(test, Mapping):
        value_keys = [key for key in COLUMN_KEYS if holds_values(entry.get(key))]
        if "frame" not in test or not set(test) <= {"frame", *value_keys}:
            raise FoldwiseError(f"`test` must be a frame, or a mapping with the keys {['frame', *value_keys]}")
        test_frame = Frame(test["frame"])
        for key in value_keys:
            if key in test:
                test_frame.add_column(key, test[key], converted[key])
        converted["test"] = inputs.reserve_path(stem, ".test.frame")
        write_frame_file(converted["test"], test_frame)
    return converted
