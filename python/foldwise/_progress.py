"""Shows the events of `foldwise run --events` in a terminal, a notebook or a log."""

import datetime
import math
import shutil
import sys
import time
from typing import Any, Self

from ._text import escape_control_characters

BAR_WIDTH = 24
LOG_INTERVAL_SECONDS = 30


def format_duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class ProgressDisplay:
    """Redraws one line in a terminal or a notebook, and elsewhere prints a line every `LOG_INTERVAL_SECONDS`."""

    def __init__(self, shows_progress: bool) -> None:
        is_notebook = any(base.__module__.startswith("ipykernel.") for base in type(sys.stdout).__mro__)
        self.shows_progress = shows_progress
        # A notebook shows standard error as if it were an error.
        self.stream = sys.stdout if is_notebook else sys.stderr
        self.can_redraw = is_notebook or self.stream.isatty()
        self.pending_count = 0
        self.start_time = self.last_log_time = time.monotonic()
        self.drawn_width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self.draw_line("")
        if exception_type is KeyboardInterrupt:
            self.print_line("Interrupted. The finished fits are stored, and the same call resumes the run.")

    def show_event(self, event: dict[str, Any]) -> None:
        match event["event"]:
            case "warning":
                self.draw_line("")
                print(f"warning: {escape_control_characters(event['message'])}", file=sys.stderr, flush=True)
            case "started":
                self.pending_count = event["pending"]
                self.start_time = self.last_log_time = time.monotonic()
                self.print_line(f"{event['stored']} of {event['stored'] + event['pending']} fits are stored already")
            case "progress" if self.shows_progress and self.pending_count > 0:
                self.show_progress(event["completed"], event["fraction"])
            case "finished":
                self.print_line(f"The results are in {event['directory']}; open report.html there.")

    def show_progress(self, completed_count: int, fraction: float) -> None:
        now = time.monotonic()
        elapsed = now - self.start_time
        remaining = format_duration(elapsed * (1 - fraction) / fraction) if fraction > 1e-6 else "?"
        status = (
            f"{completed_count}/{self.pending_count} fits, {format_duration(elapsed)} elapsed, {remaining} remaining"
        )
        if self.can_redraw:
            bar = ("#" * math.floor(fraction * BAR_WIDTH)).ljust(BAR_WIDTH, "-")
            # A line that wraps cannot be redrawn.
            self.draw_line(f"[{bar}] {status}"[1 - shutil.get_terminal_size().columns :])
        elif now - self.last_log_time >= LOG_INTERVAL_SECONDS:
            self.last_log_time = now
            self.print_line(status)

    def draw_line(self, text: str) -> None:
        if text or self.drawn_width:
            print(f"\r{text.ljust(self.drawn_width)}\r", end="", file=self.stream, flush=True)
            self.drawn_width = len(text)

    def print_line(self, text: str) -> None:
        if self.shows_progress:
            self.draw_line("")
            print(text, file=self.stream, flush=True)
