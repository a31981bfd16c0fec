"""Saves estimator objects, with the classes and functions of a notebook or script that they refer to.

Stored fits depend on the bytes of the file, but two processes pickle equal classes differently. So a file is named
after a digest that ignores those differences, and is written only if it does not exist.
"""

import dis
import hashlib
import os
import pickle
import re
import site
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from ._errors import FoldwiseError
from ._estimators import ImportPath, SavedEstimator
from ._input_directory import InputDirectory

DIGEST_LENGTH = 20
# cloudpickle gives each class a random UUID.
CLASS_TRACKING_ID = re.compile("[0-9a-f]{32}")
# Entries in the state of a class or function that depend on its position, or on what else the process has done.
VOLATILE_KEYS = ("__firstlineno__", "__slotnames__", "_cloudpickle_submodules")


class DigestPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Hashes a pickle that is equal for equal objects of different processes, and lists the imports in its code."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.module_names: set[str] = set()
        super().__init__(types.SimpleNamespace(write=self.digest.update))

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            # A new object, so that the pickler's memo does not depend on which strings are interned.
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset) and all(type(item) in (str, bytes, int, float) for item in value):
            return type(value).__name__, sorted(map(repr, value))
        if isinstance(value, types.CodeType):
            instructions = dis.get_instructions(value)
            self.module_names.update(
                item.argval for item in instructions if item.opname == "IMPORT_NAME" and item.argval
            )
            return value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
        return ("TypeVar", value.__name__) if isinstance(value, TypeVar) else None

    def reducer_override(self, value: Any) -> Any:
        reduction = super().reducer_override(value)
        if reduction is NotImplemented or len(reduction) < 3:
            return reduction
        constructor, arguments, states, *rest = reduction
        arguments = tuple(item for item in arguments if not (type(item) is str and CLASS_TRACKING_ID.fullmatch(item)))
        states = [{key: item for key, item in state.items() if key not in VOLATILE_KEYS} for state in states]
        return constructor, arguments, states, *rest


def get_import_path(base_directory: Path) -> ImportPath:
    """The directories in `sys.path` that another process of this interpreter may lack."""
    library_directories = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    library_directories = [os.path.realpath(directory) for directory in library_directories]
    import_path = ImportPath([], [])
    directories = import_path.leading
    for directory in dict.fromkeys(map(os.path.realpath, sys.path)):
        if any(Path(directory).is_relative_to(library) for library in library_directories):
            directories = import_path.trailing
        elif os.path.exists(directory):
            directories.append(os.path.relpath(directory, base_directory))
    return import_path


def save_estimator(saved: SavedEstimator, description: str, inputs: InputDirectory) -> Path:
    """Write `saved` to `inputs` unless it is there already, and return its path."""
    import_path = get_import_path(inputs.path)
    pickler = DigestPickler()
    try:
        pickler.dump((sys.version, import_path, saved))
        saved = saved._replace(module_names=tuple(sorted(pickler.module_names)))
        content = pickle.dumps(import_path) + cloudpickle.dumps(saved)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as cause:
        raise FoldwiseError(
            f"cannot pickle {description} for the worker processes: {cause}\n"
            "  help: create files, locks and connections in `fit`, not in the constructor or in global variables"
        ) from cause
    path = inputs.reserve_path(description.partition("(")[0], f"-{pickler.digest.hexdigest()[:DIGEST_LENGTH]}.pickle")
    if not path.exists():
        temporary_path = path.with_suffix(".partial")
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    return path
