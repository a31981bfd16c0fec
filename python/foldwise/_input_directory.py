"""The subdirectory of a result directory that holds the frames and the estimator objects of a spec."""

import contextlib
import fcntl
import os
import re
from pathlib import Path
from typing import Self

from ._errors import FoldwiseError

MAX_STEM_LENGTH = 40
CACHE_DIRECTORY_SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55\n"


class InputDirectory:
    """Is created on first use, and then stays locked, so that another run cannot replace a frame that is in use."""

    def __init__(self, output_directory: Path) -> None:
        self.path = output_directory.resolve() / "python-inputs"
        self.used_paths: set[Path] = set()
        self.open_files = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        with self.open_files:
            # Pickles are kept, because the stored fits of learners that the spec no longer lists depend on their bytes.
            if exception_type is None and self.used_paths:
                for path in set(self.path.glob("*.frame")) - self.used_paths:
                    path.unlink()

    def reserve_path(self, name: str, suffix: str) -> Path:
        """Return the path, relative to the working directory, for a file that is called `name` and then `suffix`."""
        if not self.used_paths:
            self.acquire_lock()
        path = self.path / (re.sub(r"[^A-Za-z0-9_]+", "-", name)[:MAX_STEM_LENGTH] + suffix)
        self.used_paths.add(path)
        return Path(os.path.relpath(path))

    def acquire_lock(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            gitignore = self.open_files.enter_context((self.path / ".gitignore").open("a"))
        except OSError as cause:
            raise FoldwiseError(f"cannot create {self.path}: {cause.strerror}") from cause
        # Some network file systems have no locks.
        with contextlib.suppress(OSError):
            fcntl.flock(gitignore, fcntl.LOCK_EX)
        if gitignore.tell() == 0:
            # The tag keeps these files from counting among the source files beside an estimator or a program.
            (self.path / "CACHEDIR.TAG").write_text(CACHE_DIRECTORY_SIGNATURE)
            print("*", file=gitignore, flush=True)
