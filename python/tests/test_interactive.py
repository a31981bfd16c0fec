"""Progress and Ctrl-C in a terminal and in a notebook kernel."""

import os
import re
import subprocess
import sys
import termios
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from jupyter_client.manager import start_new_kernel

TIMEOUT_SECONDS = 120

# On one thread, the first fit finishes, and the second blocks while the file `block` exists.
STUDY = """
import os, time
import foldwise

class Blocking:
    def fit(self, features, labels):
        while len(labels) == 100 and os.path.exists("block") and os.path.exists("finished"):
            time.sleep(0.05)

    def predict(self, features):
        if len(features) == 50:
            with open("finished", "w") as file:
                file.write(str(os.getpid()))
        return [0] * len(features)

foldwise.run({"datasets": ["iris"], "resampling": {"folds": 3}, "learners": {"mine": Blocking()}}, threads=1)
"""
PROGRESS = re.compile(r"\[#+-+\] 1/3 fits, 0:00:\d\d elapsed")


def wait_for_worker_exit() -> None:
    script = 'while ps -o stat= -p "$(cat finished)" | grep -qv Z; do sleep 0.1; done'
    subprocess.run(["sh", "-c", script], timeout=TIMEOUT_SECONDS, check=True)


def start_in_terminal() -> tuple[subprocess.Popen[bytes], int]:
    """Start `STUDY` in a pseudo-terminal, and return once it shows the progress of the first fit."""
    Path("block").touch()
    controller, terminal = os.openpty()
    # The terminal sends SIGINT only to a session that has made it its controlling terminal.
    code = f"import fcntl; fcntl.ioctl(0, {termios.TIOCSCTTY}, 0)\n{STUDY}"
    process = subprocess.Popen(
        [sys.executable, "-c", code], stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True
    )
    os.close(terminal)
    read_until(controller, PROGRESS)
    return process, controller


def read_until(descriptor: int, pattern: re.Pattern[str]) -> None:
    output = ""
    while not pattern.search(output):
        output += os.read(descriptor, 4096).decode()


def assert_study_resumes() -> None:
    wait_for_worker_exit()
    Path("block").unlink()
    process = subprocess.run([sys.executable, "-c", STUDY], capture_output=True, text=True, check=True)
    assert "1 of 3 fits are stored already" in process.stderr


def test_ctrl_c_in_a_terminal_leaves_the_run_resumable() -> None:
    process, controller = start_in_terminal()
    os.write(controller, b"\x03")
    read_until(controller, re.compile("(?s)the same call resumes.*KeyboardInterrupt"))
    assert process.wait(TIMEOUT_SECONDS) != 0
    os.close(controller)
    assert_study_resumes()


def test_the_run_ends_when_python_is_killed() -> None:
    Path("block").touch()
    # Without a terminal, no SIGHUP ends the other processes.
    code = f"import sys; sys.stderr.isatty = lambda: True\n{STUDY}"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        read_until(process.stderr.fileno(), PROGRESS)
        process.kill()
    assert_study_resumes()


@pytest.fixture
def kernel() -> Iterator[tuple[Any, Any]]:
    manager, client = start_new_kernel(startup_timeout=TIMEOUT_SECONDS)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def execute_cell(kernel: tuple[Any, Any], code: str, interrupts: bool = False) -> tuple[dict[str, Any], str, str]:
    """Return the reply, the printed text and the HTML of the cell's value."""
    manager, client = kernel
    outputs = {"text": "", "html": ""}

    def record_output(message: dict[str, Any]) -> None:
        was_interrupted = PROGRESS.search(outputs["text"])
        outputs["text"] += message["content"].get("text", "")
        outputs["html"] += message["content"].get("data", {}).get("text/html", "")
        if interrupts and not was_interrupted and PROGRESS.search(outputs["text"]):
            manager.interrupt_kernel()

    reply = client.execute_interactive(code, output_hook=record_output, timeout=TIMEOUT_SECONDS, stop_on_error=False)
    return reply["content"], outputs["text"], outputs["html"]


def test_a_notebook_resumes_after_an_interrupt_and_a_restart(kernel: tuple[Any, Any]) -> None:
    Path("block").touch()
    reply, text, _ = execute_cell(kernel, STUDY, interrupts=True)
    assert reply["ename"] == "KeyboardInterrupt"
    assert "the same call resumes" in text
    wait_for_worker_exit()
    Path("block").unlink()

    _, text, html = execute_cell(kernel, STUDY)
    assert "1 of 3 fits are stored already" in text
    assert "<table>" in html and "0.333" in html

    kernel[0].restart_kernel(now=True)
    kernel[1].wait_for_ready(TIMEOUT_SECONDS)
    assert "3 of 3 fits are stored already" in execute_cell(kernel, STUDY)[1]
    assert "0 of 3 fits are stored already" in execute_cell(kernel, STUDY.replace("[0]", "[1]"))[1]
