"""`foldwise.run`."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._binary import start_command
from ._errors import FitFailedWarning, FoldwiseError
from ._input_directory import InputDirectory
from ._progress import ProgressDisplay
from ._results import Results
from ._spec import format_spec


def run(
    spec: Mapping[str, Any] | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    fresh: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    offline: bool = False,
    progress: bool = True,
) -> Results:
    """Run or resume an experiment, as `foldwise run` does.

    Args:
        spec: The path of a spec or a data file, or a mapping with a spec's keys. In a mapping, a data set may hold a
            `frame`, a learner may be an estimator object, and paths are relative to the working directory.
        out: The result directory. The default is `results/NAME`, where a mapping without a `name` is called `study`.
        fresh: Whether to run the stored fits again.
        seed: Replaces the spec's seed.
        threads: The number of threads. The default is what the machine allows.
        offline: Whether to take OpenML data from the cache only.
        progress: Whether to print progress. Warnings about the data are printed in any case.

    Raises:
        FoldwiseError: The spec or a data set is invalid, or the directory cannot be written.
        KeyboardInterrupt: The run was interrupted. Its finished fits are stored, and the same call resumes it.
    """
    options = {"out": None if out is None else os.fspath(out), "seed": seed, "threads": threads}
    arguments = ["run", "--events", *(f"--{name}={value}" for name, value in options.items() if value is not None)]
    arguments += [f"--{name}" for name, is_set in {"fresh": fresh, "offline": offline}.items() if is_set]
    if isinstance(spec, Mapping):
        with InputDirectory(get_default_directory(spec) if out is None else Path(out)) as inputs:
            results = execute_run([*arguments, "-"], format_spec(spec, inputs), progress)
    elif isinstance(spec, str | os.PathLike):
        results = execute_run([*arguments, "--", os.fspath(spec)], "", progress)
    else:
        raise FoldwiseError(
            f"`spec` must be a mapping or a path, not a {type(spec).__name__}\n"
            '  help: pass data as in {"datasets": [{"frame": frame, "target": "outcome"}], "learners": {...}}'
        )
    if failures := results.manifest["failures"]:
        first_failure = "{learner} on {dataset}, in repeat {repeat}, fold {fold}: {cause}".format_map(failures[0])
        message = f"{len(failures)} of the fits failed, which `Results.failures` lists; the first is {first_failure}"
        warnings.warn(message, FitFailedWarning, stacklevel=2)
    return results


def get_default_directory(spec: Mapping[str, Any]) -> Path:
    # The binary rejects a `name` with a slash.
    return Path("results", os.path.basename(str(spec.get("name") or "study")))


def execute_run(arguments: list[str], spec_text: str, shows_progress: bool) -> Results:
    with ProgressDisplay(shows_progress) as display, start_command(arguments, spec_text) as output:
        for line in output:
            event = json.loads(line)
            display.show_event(event)
    return Results(event["directory"])
