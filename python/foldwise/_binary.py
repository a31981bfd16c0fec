"""Locates and starts the `foldwise` binary."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from ._errors import FoldwiseError

# The exit statuses of a command that finished: without and with failed fits.
FINISHED_STATUSES = (0, 3)


def find_binary() -> Path:
    """Return the binary that `FOLDWISE_BINARY` names, or else the one that was installed with this package."""
    configured = os.environ.get("FOLDWISE_BINARY")
    return Path(configured) if configured else find_installed_binary()


@functools.cache
def find_installed_binary() -> Path:
    # Imported here, because every worker process imports this package.
    import importlib.metadata

    root = Path(__file__).parent.parent
    distributions = importlib.metadata.distributions(name="foldwise", path=[str(root)])
    recorded = [root / file for found in distributions for file in found.files or [] if file.name == "foldwise"]
    # `pip install --target` moves the binary after it has recorded the path.
    for path in [*recorded, root / "bin" / "foldwise"]:
        if path.is_file():
            return path.resolve()
    raise FoldwiseError(f"the package in {root} has no `foldwise` binary; reinstall it, or set FOLDWISE_BINARY")


def create_environment() -> dict[str, str]:
    """Return the environment for the binary, in which `python3` is that of this interpreter's environment."""
    search_path = [os.path.dirname(sys.executable), *os.get_exec_path()]
    return {**os.environ, "PATH": os.pathsep.join(dict.fromkeys(search_path))}


@contextlib.contextmanager
def start_command(arguments: Sequence[str], standard_input: str = "") -> Iterator[IO[bytes]]:
    """Start the binary and yield its standard output. An exception in the block terminates the process.

    Raises `FoldwiseError` with the command's message if the command fails.
    """
    with tempfile.TemporaryFile() as input_file, tempfile.TemporaryFile() as error_file:
        input_file.write(standard_input.encode(errors="replace"))
        input_file.seek(0)
        # A notebook kernel forces colours, which would end up in the messages.
        environment = {**create_environment(), "NO_COLOR": "1"}
        command = [str(find_binary()), *arguments]
        process = subprocess.Popen(
            command, stdin=input_file, stdout=subprocess.PIPE, stderr=error_file, env=environment
        )
        assert process.stdout is not None
        with process.stdout:
            try:
                yield process.stdout
                process.wait()
            finally:
                process.terminate()
                process.wait()
        error_file.seek(0)
        messages = error_file.read().decode(errors="replace")
    if process.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    if process.returncode < 0:
        raise FoldwiseError(f"foldwise was killed by {signal.Signals(-process.returncode).name}\n{messages}".strip())
    if process.returncode not in FINISHED_STATUSES:
        raise FoldwiseError(messages.removeprefix("error: ").strip())
    sys.stderr.write(messages)
