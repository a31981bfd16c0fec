"""Constructs fresh copies of estimator objects. Worker processes call `load_estimator` for each fit."""

import contextlib
import copy
import inspect
import os
import pickle
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._errors import FoldwiseError


class SavedEstimator(NamedTuple):
    """The second record of a pickle file. The first is an `ImportPath`."""

    # An unfitted estimator, or a function that returns one.
    source: Any
    # The searched values that a spec cannot hold, by the hyperparameter's name and the string that stands for them.
    choices: dict[tuple[str, str], Any]
    # The modules that pickled functions import when they are called.
    module_names: tuple[str, ...] = ()


class ImportPath(NamedTuple):
    """The directories of `sys.path` before and after Python's own, relative to the pickle file's directory."""

    leading: list[str]
    trailing: list[str]


def is_estimator(value: object) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def list_constructor_params(estimator: object) -> list[inspect.Parameter]:
    """The named parameters of the constructor of `estimator`."""
    params = list(inspect.signature(type(estimator).__init__).parameters.values())[1:]
    return [param for param in params if param.kind not in (param.VAR_POSITIONAL, param.VAR_KEYWORD)]


def clone_estimator(estimator: Any) -> Any:
    """Return an unfitted copy of `estimator`, or `estimator` itself if it does not declare its hyperparameters."""
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if hasattr(estimator, "get_params"):
        return type(estimator)(**copy.deepcopy(estimator.get_params(deep=False)))
    return estimator


def apply_params(estimator: Any, params: Mapping[str, Any]) -> Any:
    """Return an estimator like `estimator`, which may be modified, with the hyperparameters `params`.

    The constructor always runs again, since it may derive other attributes from the hyperparameters.
    """
    if not params:
        return estimator
    if hasattr(estimator, "set_params") and hasattr(estimator, "get_params"):
        estimator.set_params(**params)
        return clone_estimator(estimator)
    names = [param.name for param in list_constructor_params(estimator) if param.name not in params]
    for name in names:
        if not hasattr(estimator, name):
            class_name = type(estimator).__name__
            raise FoldwiseError(
                f"cannot change the hyperparameters of a {class_name}, which has no attribute `{name}`\n"
                f'  help: pass the class, as in {{"estimator": {class_name}, "params": {{"{name}": ...}}}}'
            )
    return type(estimator)(**{name: getattr(estimator, name) for name in names}, **params)


def load_estimator(**params: Any) -> Any:
    """Unpickle the estimator in the file `params["from"]`, and apply the other `params` to it.

    `params["class"]` describes it for the manifest. Both names are keywords, so no hyperparameter has them.
    """
    params.pop("class", None)
    path = params.pop("from")
    with open(path, "rb") as file:
        extend_import_path(pickle.load(file), os.path.dirname(os.path.realpath(path)))
        saved: SavedEstimator = pickle.load(file)
    # The worker finds the source files on which stored fits depend by watching the imports of this function.
    for name in saved.module_names:
        with contextlib.suppress(ImportError):
            __import__(name)
    for name, value in params.items():
        if isinstance(value, str):
            params[name] = saved.choices.get((name, value), value)
    if is_estimator(saved.source):
        return apply_params(saved.source, params)
    nested_params = {name: params.pop(name) for name in list(params) if "__" in name}
    return apply_params(saved.source(**params), nested_params)


def extend_import_path(import_path: ImportPath, base_directory: str) -> None:
    leading, trailing = (
        [os.path.normpath(os.path.join(base_directory, path)) for path in part] for part in import_path
    )
    sys.path[:] = dict.fromkeys([*leading, *sys.path, *trailing])
