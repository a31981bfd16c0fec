"""Measures the harness around the learners: resuming, the speed gate, sharding and serial overhead.

Usage: python3 benches/harness.py {kills,rerun,gate,shards,serial} [--binary PATH]
`shards` and `serial` read the data sets in the directory FOLDWISE_DATA.
"""

import argparse
import csv
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DETERMINISTIC_FILES = ("scores.csv", "summary.csv", "comparisons.csv", "manifest.json")
LEARNERS = {"tree": "tree", "bag": "bagging", "svm": "svm"}


class Foldwise:
    """Runs `binary` in `working_directory`."""

    def __init__(self, binary: Path, working_directory: Path) -> None:
        self.binary = str(binary.resolve())
        self.working_directory = working_directory

    def write_spec(self, name: str, **spec: object) -> str:
        """Returns the spec's file name."""
        (self.working_directory / f"{name}.yaml").write_text(json.dumps(spec))
        return f"{name}.yaml"

    def spawn_command(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [self.binary, *arguments]
        return subprocess.Popen(
            command, cwd=self.working_directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def time_command(self, *arguments: str) -> float:
        """Returns the wall-clock time in seconds, or exits if the command fails."""
        start = time.perf_counter()
        if status := self.spawn_command(*arguments).wait():
            sys.exit(f"foldwise {' '.join(arguments)} exited with status {status}")
        return time.perf_counter() - start

    def run_command(self, *arguments: str) -> bytes:
        """Returns the command's stdout."""
        command = [self.binary, *arguments]
        return subprocess.run(command, cwd=self.working_directory, capture_output=True, check=True).stdout

    def read_fit_durations(self, output_directory: str) -> list[float]:
        """Returns the fit time plus the predict time of each fit, in seconds."""
        with (self.working_directory / output_directory / "timings.csv").open() as file:
            return [float(row["fit_seconds"]) + float(row["predict_seconds"]) for row in csv.DictReader(file)]


def list_external_datasets() -> list[str]:
    return sorted(str(path.resolve()) for path in Path(os.environ["FOLDWISE_DATA"]).glob("*.gz"))


def measure_kill_recovery(foldwise: Foldwise) -> None:
    """Kills 50 runs after random delays, resumes each, and compares its output with an uninterrupted run's."""
    learners = {"tree": "tree", "bag": "bagging", "svm": {"type": "svm", "tune": {"c": [1, 10]}}, "linfa": "linfa_svm"}
    spec = foldwise.write_spec("study", datasets=["vehicle", "vote", "sonar"], learners=learners)

    def read_outputs(output_directory: str) -> list[bytes]:
        files = [(foldwise.working_directory / output_directory / name).read_bytes() for name in DETERMINISTIC_FILES]
        return [*files, foldwise.run_command("predictions", output_directory, "--dataset", "vehicle")]

    # A background job ignores SIGINT, and its child processes would inherit that disposition.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    run_seconds = min(foldwise.time_command("run", spec, "--fresh", "--out", "uninterrupted") for _ in range(3))
    expected = read_outputs("uninterrupted")
    rng = random.Random(0)
    killed_count = 0
    identical_count = 0
    while killed_count < 50:
        # Every second run overwrites finished results, so that some signals interrupt the replacement of tables.
        output_directory = f"killed-{killed_count // 2}"
        process = foldwise.spawn_command("run", spec, "--fresh", "--out", output_directory)
        time.sleep(rng.uniform(0, 1.05 * run_seconds))
        process.send_signal(signal.SIGINT if killed_count % 5 == 4 else signal.SIGKILL)
        if process.wait() < 0:
            killed_count += 1
            foldwise.time_command("run", spec, "--out", output_directory)
            identical_count += read_outputs(output_directory) == expected
    print(
        f"{identical_count} of {killed_count} killed runs resumed to identical bytes",
        f"(an uninterrupted run takes {run_seconds:.2f} s)",
    )
    sys.exit(identical_count != killed_count)


def measure_rerun(foldwise: Foldwise) -> None:
    """Times the rerun of 10,000 stored fits, and bounds the overhead of splitting and storing."""
    datasets = ["iris", "wine", "wdbc", "breast_w", "ionosphere", "glass", "sonar", "vehicle", "soybean", "vote"]
    learners = {"tree": {"type": "tree", "grid": {"min_leaf": [1, 2, 4, 8, 16]}}}
    learners["svm"] = {"type": "svm", "grid": {"c": [1, 2, 4, 8, 16]}}
    spec = foldwise.write_spec("grid", datasets=datasets, learners=learners, resampling={"repeats": 10})
    initial_seconds = foldwise.time_command("run", spec)
    rerun_seconds = statistics.median(foldwise.time_command("run", spec) for _ in range(5))
    fit_count = len(foldwise.read_fit_durations("results/grid"))
    print(f"{fit_count} fits: first run {initial_seconds:.2f} s, rerun {rerun_seconds:.2f} s")

    # A single SVM reuses no cached work, so its recorded times sum to the elapsed fit time.
    # A rerun does everything except fitting and storing.
    spec = foldwise.write_spec("svm", datasets=datasets, learners={"svm": "svm"}, resampling={"repeats": 15})
    overhead_fractions = []
    for _ in range(3):
        total_seconds = foldwise.time_command("run", spec, "--fresh", "--threads", "1")
        fit_seconds = sum(foldwise.read_fit_durations("results/svm"))
        rerun_seconds = foldwise.time_command("run", spec, "--threads", "1")
        overhead_fractions.append(1 - (fit_seconds + rerun_seconds) / total_seconds)
    print(f"splitting and storing: {statistics.median(overhead_fractions):.1%} of {total_seconds:.1f} s")


def measure_speed_gate(foldwise: Foldwise) -> None:
    """Counts the speed gate's false and true positives while another process saturates one core."""

    def write_bagging_spec(name: str, member_count: int) -> str:
        learners = {"bag": {"type": "bagging", "members": member_count}}
        return foldwise.write_spec(name, datasets=["vehicle"], learners=learners)

    spec = write_bagging_spec("study", 50)
    baseline_spec = write_bagging_spec("baseline", 40)
    # This stub of an earlier build fits 40 members instead of 50, so the binary under test is 25% slower.
    baseline_stub = foldwise.working_directory / "baseline"
    baseline_stub.write_text(f'#!/bin/sh\nshift 2\nexec "{foldwise.binary}" bench {baseline_spec} "$@"\n')
    baseline_stub.chmod(0o755)
    baselines = {"false positives": foldwise.binary, "detections of a 25% slowdown": str(baseline_stub)}
    with subprocess.Popen([sys.executable, "-c", "while True: bytes(1 << 24).count(1)"]) as load_generator:
        try:
            for title, baseline in baselines.items():
                statuses = [foldwise.spawn_command("bench", spec, "--against", baseline).wait() for _ in range(20)]
                if set(statuses) - {0, 1, 2}:
                    sys.exit(f"`foldwise bench` exited with statuses {statuses}; expected 0, 1 or 2")
                print(f"{title}: {statuses.count(1)} of 20, and {statuses.count(2)} inconclusive")
        finally:
            load_generator.kill()


def measure_shard_balance(foldwise: Foldwise) -> None:
    """Times eight shards of trees, bagged trees and SVMs sequentially."""
    spec = foldwise.write_spec("study", datasets=list_external_datasets(), learners=LEARNERS)
    durations = [
        foldwise.time_command("run", spec, "--shard", f"{index}/8", "--out", f"s{index}") for index in range(8)
    ]
    foldwise.time_command("merge", *(f"s{index}" for index in range(8)), "--out", "merged")
    print("seconds:", ", ".join(f"{seconds:.1f}" for seconds in durations))
    print(f"maximum / mean: {max(durations) / statistics.mean(durations):.2f}")


def measure_serial_fraction(foldwise: Foldwise) -> None:
    """Bounds the serial fraction of a large study (Amdahl's law), by timing each stage on one thread."""
    learners = {**LEARNERS, "forest": "forest", "boost": "adaboost"}
    common_keys = {"datasets": list_external_datasets(), "resampling": {"repeats": 3}}
    spec = foldwise.write_spec("study", learners=learners, **common_keys)
    foldwise.time_command("run", spec)
    fit_durations = foldwise.read_fit_durations("results/study")
    stump_spec = foldwise.write_spec("stump", learners={"stump": {"type": "tree", "max_depth": 1}}, **common_keys)
    stump_report = json.loads(foldwise.run_command("bench", stump_spec, "--json", "--rounds", "1", "--splits", "1"))
    seconds_by_stage = {
        "reading and checking": foldwise.time_command("check", spec, "--threads", "1"),
        "ranking, with one split": sum(result["fit_seconds"] for result in stump_report["results"]),
        "scoring and writing": foldwise.time_command("report", "results/study", "--threads", "1"),
        "the longest fit": max(fit_durations),
    }
    print(f"{len(fit_durations)} fits, {sum(fit_durations):.0f} s in total")
    for stage, seconds in seconds_by_stage.items():
        print(f"{stage}: {seconds:.2f} s, {seconds / sum(fit_durations):.2%}")


MODES = {
    "kills": measure_kill_recovery,
    "rerun": measure_rerun,
    "gate": measure_speed_gate,
    "shards": measure_shard_balance,
    "serial": measure_serial_fraction,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--binary", type=Path, default=Path("target/release/foldwise"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        MODES[arguments.mode](Foldwise(arguments.binary, Path(directory)))


if __name__ == "__main__":
    main()
