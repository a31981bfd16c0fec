"""Times the loading of a numeric CSV file by foldwise and by pandas.read_csv.

Usage: python benches/loading.py [--binary target/release/foldwise] [--rows 1000000]

foldwise's time and memory are those of the whole `foldwise check` command, audit included.
pandas' time is that of the `read_csv` call, excluding interpreter startup. Exits with status 1 unless foldwise
is twice as fast, its peak RSS is under twice the size of the values as f64, and its time scales about linearly.
Needs NumPy, pandas and pyarrow, and Linux for the peak memory.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

COLUMN_COUNT = 50
MIN_SPEEDUP = 2
MAX_MEMORY_RATIO = 2
MAX_TIME_GROWTH = 13

# A child process inherits its parent's peak RSS, so a minimal interpreter spawns foldwise.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int


def write_dataset(directory: Path, row_count: int, decimals: int) -> Path:
    """Writes normally distributed features and a binary class, unless the file exists."""
    path = directory / f"normal-{row_count}-{decimals}.csv"
    if not path.exists():
        rng = np.random.default_rng(0)
        features = {f"x{i}": rng.normal(size=row_count).round(decimals) for i in range(COLUMN_COUNT)}
        pyarrow.csv.write_csv(pa.table({**features, "class": rng.integers(2, size=row_count)}), path)
    return path


def measure_foldwise(binary: Path, dataset_path: Path, row_count: int) -> Measurement:
    """Measures one `foldwise check`."""
    spec = dataset_path.with_suffix(".yaml")
    spec.write_text(f"datasets: [{dataset_path.name}]\nlearners: {{baseline: {{type: majority}}}}\n")
    command = [sys.executable, "-c", MEASUREMENT_SCRIPT, str(binary), "check", str(spec), "--json"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    report, _, measurement_line = output.strip().rpartition("\n")
    summary = json.loads(report)["datasets"][0]
    assert summary["rows"] == row_count, summary
    assert summary["numeric"] == COLUMN_COUNT, summary
    seconds, kibibytes = measurement_line.split()
    return Measurement(float(seconds), 1024 * int(kibibytes))


def time_pandas(dataset_path: Path) -> float:
    start = time.perf_counter()
    pd.read_csv(dataset_path)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/foldwise"))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--decimals", type=int, default=6, help="digits after the decimal point")
    parser.add_argument("--rounds", type=int, default=3, help="repetitions, of which the minimum time is reported")
    parser.add_argument("--keep", type=Path, help="directory in which to cache the generated files")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()

    durations = []
    print("     rows  file MB  foldwise s  pandas s  speed-up  peak MB  peak / values")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for row_count in (arguments.rows // 10, arguments.rows):
            path = write_dataset(arguments.keep or Path(temporary_directory), row_count, arguments.decimals)
            measurements = [measure_foldwise(binary, path, row_count) for _ in range(arguments.rounds)]
            foldwise_seconds = min(measurement.seconds for measurement in measurements)
            peak_bytes = max(measurement.peak_bytes for measurement in measurements)
            pandas_seconds = min(time_pandas(path) for _ in range(arguments.rounds))
            speedup = pandas_seconds / foldwise_seconds
            memory_ratio = peak_bytes / (8 * row_count * COLUMN_COUNT)
            durations.append(foldwise_seconds)
            print(
                f"{row_count:9} {path.stat().st_size / 1e6:8.0f} {foldwise_seconds:11.3f} {pandas_seconds:9.3f}",
                f"{speedup:8.1f}x {peak_bytes / 1e6:8.0f} {memory_ratio:14.2f}",
            )
    time_growth = durations[1] / durations[0]
    print(f"Ten times the rows take {time_growth:.1f} times as long.")
    meets_goals = speedup >= MIN_SPEEDUP and memory_ratio < MAX_MEMORY_RATIO and time_growth <= MAX_TIME_GROWTH
    return 0 if meets_goals else 1


if __name__ == "__main__":
    sys.exit(main())
