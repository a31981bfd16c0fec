"""The worker process of `type: python`: constructs, fits and predicts estimators on request.

foldwise starts it in the spec's directory, with the descriptor of a socket and the path of a file for tracebacks.
`protocol.rs` defines the messages. It needs NumPy, and also SciPy for sparse data and pandas for `input: frame`.
"""

from __future__ import annotations

import builtins
import contextlib
import copy
import faulthandler
import functools
import gc
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import random
import re
import resource
import signal
import socket
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Header = dict[str, Any]
Reply = tuple[Header, list[bytes]]

# JSON has no literal for these, so `params` carries them in their YAML spelling.
NON_FINITE_NUMBERS = {".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan")}
IMPORT_STATEMENT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+([A-Za-z_]\w*)", re.MULTILINE)
METADATA_NAME = re.compile(r"([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info")
STANDARD_LIBRARY = Path(os.__file__).parent


# Source files and versions


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"}.intersection(path.parts)) or path.is_relative_to(STANDARD_LIBRARY)


class PreciseSourceLoader(importlib.machinery.SourceFileLoader):
    """Validates cached bytecode in nanoseconds. The default of seconds runs stale code after a quick edit."""

    def path_stats(self, path: str) -> dict[str, Any]:
        status = os.stat(path)
        return {"mtime": status.st_mtime_ns, "size": status.st_size}


def create_project_finder(directory: str) -> importlib.machinery.FileFinder:
    if is_installed(Path(directory)) or not os.path.isdir(directory):
        raise ImportError("not a directory of the project")
    return importlib.machinery.FileFinder(
        directory,
        (importlib.machinery.ExtensionFileLoader, importlib.machinery.EXTENSION_SUFFIXES),
        (PreciseSourceLoader, importlib.machinery.SOURCE_SUFFIXES),
        (importlib.machinery.SourcelessFileLoader, importlib.machinery.BYTECODE_SUFFIXES),
    )


@contextlib.contextmanager
def record_imports() -> Iterator[set[str]]:
    """Collects the absolute imports of a block, including those of modules that are already loaded."""
    names: set[str] = set()
    original = builtins.__import__

    def import_module(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level == 0:
            names.add(name)
        return original(name, globals, locals, fromlist, level)

    builtins.__import__ = import_module
    try:
        yield names
    finally:
        builtins.__import__ = original


@functools.cache
def scan_module(name: str) -> tuple[list[Path], set[str]]:
    """The files of the top-level module `name` and the modules that they import. An installed one has neither."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        return [], set()
    origins = [Path(spec.origin)] if spec.has_location and spec.origin else []
    files = [path for path in origins if not is_installed(path)]
    for directory in map(Path, spec.submodule_search_locations or []):
        files += [] if is_installed(directory) else directory.rglob("*.py")
    files = [path for path in files if path.is_file()]
    return files, {match.decode() for path in files for match in IMPORT_STATEMENT.findall(path.read_bytes())}


def list_source_files(module_names: set[str]) -> list[str]:
    """The project's files among these modules and their transitive imports, whatever else this process has loaded."""
    pending = {name.partition(".")[0] for name in module_names}
    visited = {"", "__main__"}
    files: set[Path] = set()
    while pending := pending - visited:
        name = pending.pop()
        visited.add(name)
        module_files, imports = scan_module(name)
        files.update(module_files)
        pending |= imports
    return sorted(map(str, files))


def list_versions() -> dict[str, str]:
    """The version of Python and of every distribution on the search path, from the names of their metadata."""
    versions = {"python": sys.version.split()[0]}
    for directory in filter(os.path.isdir, sys.path):
        for match in filter(None, map(METADATA_NAME.fullmatch, sorted(os.listdir(directory)))):
            versions.setdefault(match[1].lower().replace("_", "-"), match[2])
    return versions


# Estimators


@functools.cache
def import_object(import_path: str) -> Any:
    first, *rest = import_path.replace(":", ".").split(".")
    target = importlib.import_module(first)
    for name in rest:
        if hasattr(target, "__path__") and not hasattr(target, name):
            importlib.import_module(f"{target.__name__}.{name}")
        target = getattr(target, name)
    return target


def get_parameters(estimator: Any) -> dict[str, Any]:
    """The hyperparameters of `estimator`, with those of its nested estimators."""
    if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
        return dict(estimator.get_params())
    return dict(getattr(estimator, "__dict__", {}))


def set_parameters(estimator: Any, values: dict[str, Any]) -> None:
    if values and hasattr(estimator, "set_params"):
        estimator.set_params(**values)
        return
    for name, value in values.items():
        if not hasattr(estimator, name):
            raise TypeError(f"{type(estimator).__name__} has neither set_params nor an attribute {name!r}")
        setattr(estimator, name, value)


def convert_value(value: Any, default: Any) -> Any:
    """A value of `params` as Python would spell it: a list replaces a tuple as a tuple."""
    if isinstance(value, list) and isinstance(default, tuple):
        return tuple(value)
    return NON_FINITE_NUMBERS.get(value, value) if isinstance(value, str) else value


@functools.cache
def get_defaults(factory: Any) -> dict[str, Any]:
    try:
        return {name: parameter.default for name, parameter in inspect.signature(factory).parameters.items()}
    except (TypeError, ValueError):
        return {}


def create_estimator(import_path: str, params: dict[str, Any], seed: int) -> Any:
    """A new estimator. A name such as `svc__C` is set after construction, unless a factory takes it."""
    target = import_object(import_path)
    deferred = dict(params)
    if callable(target) and (inspect.isclass(target) or not hasattr(target, "fit")):
        defaults = get_defaults(target)
        # A constructor may create its generator at once.
        if "random_state" in defaults and deferred.get("random_state", defaults["random_state"]) is None:
            deferred["random_state"] = seed
        takes_any_name = inspect.isfunction(target) and bool(target.__code__.co_flags & inspect.CO_VARKEYWORDS)
        names = [name for name in deferred if "__" not in name or name in defaults or takes_any_name]
        estimator = target(**{name: convert_value(deferred.pop(name), defaults.get(name)) for name in names})
    else:
        estimator = copy.deepcopy(target)
    for method in ("fit", "predict"):
        if not hasattr(estimator, method):
            raise TypeError(f"{type(estimator).__name__} is not a classifier: it has no method {method!r}")
    if deferred:
        current = get_parameters(estimator)
        set_parameters(estimator, {name: convert_value(value, current.get(name)) for name, value in deferred.items()})
    return estimator


def configure_estimator(estimator: Any, seed: int, classes: list[str]) -> None:
    """Seeds every unset `random_state` differently, and adapts the parameters that refer to classes."""
    values: dict[str, Any] = {}
    parameters = get_parameters(estimator)
    for name in sorted(parameters, key=lambda name: (name.count("__"), name)):
        value, last_component = parameters[name], name.rpartition("__")[2]
        if last_component == "random_state":
            if value is None:
                values[name] = seed
            seed = (seed + 1) % 2**31
        elif last_component == "class_weight" and isinstance(value, dict):
            weights = {normalize_label(label): weight for label, weight in value.items()}
            values[name] = {index: weights.get(normalize_label(label), 1.0) for index, label in enumerate(classes)}
        elif last_component == "decision_function_shape" and value == "ovo":
            values[name] = "ovr"
    set_parameters(estimator, values)


def normalize_label(label: Any) -> Any:
    """Makes `1`, `"1.0"` and `True` equal, and also `"true"`."""
    text = str(label)
    try:
        return float({"false": "0", "true": "1"}.get(text.lower(), text))
    except ValueError:
        return text


def validate_class_weights(estimator: Any, all_classes: list[str]) -> None:
    labels = set(map(normalize_label, all_classes))
    for name, value in get_parameters(estimator).items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(value, dict):
            for label in value:
                if normalize_label(label) not in labels:
                    raise ValueError(f"{name} names {label!r}, which is not one of the classes {all_classes}")


def find_weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` that takes sample weights. A pipeline passes them to its last step."""
    if "sample_weight" in get_defaults(getattr(type(estimator), "fit", None) or estimator.fit):
        return "sample_weight"
    steps = getattr(estimator, "steps", None)
    if isinstance(steps, list) and steps and isinstance(steps[-1], tuple):
        name, last_step = steps[-1]
        keyword = find_weight_keyword(last_step)
        return keyword and f"{name}__{keyword}"
    return None


def find_score_method(estimator: Any) -> str | None:
    return next((name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)), None)


def rejects_sparse(estimator: Any) -> bool:
    """Whether scikit-learn's tags say so. Other classes inherit that tag without meaning it."""
    parts = [part for part in [estimator, *get_parameters(estimator).values()] if hasattr(part, "fit")]
    if not all(type(part).__module__.startswith("sklearn.") for part in parts):
        return False
    return hasattr(estimator, "__sklearn_tags__") and not estimator.__sklearn_tags__().input_tags.sparse


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


# Tables


def create_frame(header: Header, values: Any) -> Any:
    import pandas as pd

    columns: dict[str, Any] = {}
    for index, column in enumerate(header["columns"]):
        column_values = values[index * header["row_count"] : (index + 1) * header["row_count"]]
        if (levels := column["levels"]) is None:
            columns[column["name"]] = column_values
        else:
            codes = np.nan_to_num(column_values, nan=-1).astype("int64")
            columns[column["name"]] = pd.Categorical.from_codes(codes, levels).reorder_categories(sorted(levels))
    for column in header["text_columns"]:
        columns[column["name"]] = pd.Series(column["texts"], dtype=object).mask(lambda texts: texts == "")
    return pd.DataFrame(columns).infer_objects()


def create_table(header: Header, buffers: list[bytearray]) -> Any:
    values = np.frombuffer(buffers[0], "float64")
    if header["format"] == "frame":
        return create_frame(header, values)
    shape = (header["row_count"], header["column_count"])
    if header["format"] == "dense":
        return values.reshape(shape)
    import scipy.sparse

    indices, row_starts = np.frombuffer(buffers[1], "int32"), np.frombuffer(buffers[2], "int64")
    return scipy.sparse.csr_matrix((values, indices, row_starts), shape)


def select_rows(table: Any, row_buffer: bytearray, densify: bool) -> Any:
    """A copy of the rows, which the estimator may modify."""
    rows = np.frombuffer(row_buffer, "int32")
    if hasattr(table, "toarray"):
        return table[rows].toarray() if densify else table[rows]
    selected = table.take(rows, axis=0)
    if hasattr(selected, "iloc"):
        selected.index = range(len(rows))
    return selected


# Requests


@dataclass
class Model:
    estimator: Any
    seed: int
    class_count: int
    score_method: str | None
    densify: bool


def convert_labels(labels: Any, row_count: int) -> bytes:
    try:
        array = np.asarray(labels, "float64")
    except (TypeError, ValueError) as error:
        raise ValueError(f"predict must return the integer labels that fit received: {error}") from None
    if array.shape not in [(row_count,), (row_count, 1)]:
        raise ValueError(f"predict returned shape {array.shape}, expected {(row_count,)}")
    return bytes(array.tobytes())


def convert_scores(model: Model, scores: Any, row_count: int) -> bytes:
    """The scores with a column for each label, in ascending order."""
    array = np.asarray(scores, "float64")
    expected_shape = (row_count, model.class_count)
    if model.class_count == 2 and model.score_method == "decision_function" and array.size == row_count:
        array = np.column_stack([-array, array])
    if array.shape != expected_shape:
        raise ValueError(f"{model.score_method} returned shape {array.shape}, expected {expected_shape}")
    labels = [int(label) for label in getattr(model.estimator, "classes_", ())]
    if labels != sorted(labels):
        array = array[:, np.argsort(labels)]
    return bytes(array.tobytes())


class Server:
    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        # Listed before any estimator can extend the search path, since they are part of every learner's key.
        self.versions = list_versions()

    def describe_estimator(self, header: Header, _: list[bytearray]) -> Reply:
        with record_imports() as module_names:
            estimator = create_estimator(header["estimator"], header["params"], seed=0)
        parameters = get_parameters(estimator)
        parts = [estimator, *(value for value in parameters.values() if hasattr(value, "fit") or callable(value))]
        module_names |= {str(getattr(part, "__module__", "")) for part in parts}
        module_names.add(header["estimator"].replace(":", "."))
        return {
            "class_names": " ".join(f"{type(part).__module__}.{type(part).__qualname__}" for part in parts),
            "score_method": find_score_method(estimator),
            "has_decision_function": hasattr(estimator, "decision_function"),
            "weight_keyword": find_weight_keyword(estimator),
            "rejects_sparse": rejects_sparse(estimator),
            "has_class_weights": any(
                name.endswith("class_weight") and isinstance(value, dict) for name, value in parameters.items()
            ),
            "source_files": list_source_files(module_names),
            "versions": self.versions,
        }, []

    def store_table(self, header: Header, buffers: list[bytearray]) -> Reply:
        self.objects[header["id"]] = create_table(header, buffers)
        return {}, []

    def fit_model(self, header: Header, buffers: list[bytearray]) -> Reply:
        seed_global_generators(header["seed"])
        estimator = create_estimator(header["estimator"], header["params"], header["seed"])
        if header["all_classes"]:
            validate_class_weights(estimator, header["all_classes"])
        configure_estimator(estimator, header["seed"], header["classes"])
        features = select_rows(self.objects[header["table"]], buffers[0], header["densify"])
        labels = np.frombuffer(buffers[1], "int64")
        keywords = {header["weight_keyword"]: np.frombuffer(buffers[2], "float64")} if buffers[2] else {}
        with warnings.catch_warnings(record=True) as caught:
            start = time.perf_counter()
            estimator.fit(features, labels, **keywords)
            seconds = time.perf_counter() - start
        messages = (str(warning.message) for warning in caught if warning.category.__name__ == "ConvergenceWarning")
        # A method that appears only after fitting must agree with the default, which is probabilities.
        score_method = header["score_method"] or ("predict_proba" if hasattr(estimator, "predict_proba") else None)
        class_count = len(header["classes"])
        self.objects[header["id"]] = Model(estimator, header["seed"], class_count, score_method, header["densify"])
        return {"seconds": seconds, "convergence_warning": next(messages, None)}, []

    def predict_rows(self, header: Header, buffers: list[bytearray]) -> Reply:
        model: Model = self.objects[header["model"]]
        row_count = len(buffers[0]) // 4
        seconds = 0.0

        def call_method(name: str) -> Any:
            nonlocal seconds
            features = select_rows(self.objects[header["table"]], buffers[0], model.densify)
            seed_global_generators(model.seed)
            start = time.perf_counter()
            result = getattr(model.estimator, name)(features)
            seconds += time.perf_counter() - start
            return result

        labels = convert_labels(call_method("predict"), row_count)
        scores = b""
        if header["with_scores"] and model.score_method:
            scores = convert_scores(model, call_method(model.score_method), row_count)
        return {"seconds": seconds}, [labels, scores]

    def handle_request(self, header: Header, buffers: list[bytearray]) -> Reply:
        try:
            reply: Reply = getattr(self, header["request"])(header, buffers)
        except BaseException as error:  # noqa: BLE001
            frames = traceback.walk_tb(error.__traceback__)
            lines = [
                f'File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}' for frame, line in frames
            ]
            return {"exception": {"message": f"{type(error).__name__}: {error}", "frames": lines}}, []
        return reply


def receive_bytes(connection: socket.socket, size: int) -> bytearray:
    buffer = bytearray(size)
    remaining = memoryview(buffer)
    while remaining:
        count = connection.recv_into(remaining, 0, socket.MSG_WAITALL)
        if count == 0:
            raise EOFError
        remaining = remaining[count:]
    return buffer


def send_reply(connection: socket.socket, header: Header, buffers: list[bytes]) -> None:
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    header = {**header, "peak_bytes": peak_bytes, "sizes": [len(buffer) for buffer in buffers]}
    text = json.dumps(header, ensure_ascii=False).encode(errors="replace")
    connection.sendall(b"".join([len(text).to_bytes(8, sys.byteorder), text, *buffers]))


def serve_requests(connection: socket.socket) -> None:
    server = Server()
    while True:
        header = json.loads(receive_bytes(connection, int.from_bytes(receive_bytes(connection, 8), sys.byteorder)))
        for object_id in header["release"]:
            server.objects.pop(object_id, None)
        reply = server.handle_request(header, [receive_bytes(connection, size) for size in header["sizes"]])
        if header["expects_reply"]:
            send_reply(connection, *reply)


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    traceback_file = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.enable(traceback_file)
    faulthandler.register(signal.SIGUSR1, traceback_file, chain=True)
    del sys.argv[1:]
    sys.path.insert(0, os.getcwd())
    sys.path_hooks.insert(0, create_project_finder)
    sys.path_importer_cache.clear()
    with contextlib.suppress(EOFError):
        serve_requests(connection)
    # Collecting the objects of large libraries would take most of the time of the exit.
    gc.freeze()


if __name__ == "__main__":
    main()
