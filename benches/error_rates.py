"""Measures the false positive rate and the power of the significance tests and the quality gate.

Usage: python3 benches/error_rates.py {tests,power,gate} [--binary PATH] [--trials N]
"""

import argparse
import csv
import itertools
import json
import random
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import Foldwise

LEARNERS = ("tree", "forest", "linear_svm", "svm")
BASELINES_SPEC = Path(__file__).resolve().parent.parent / "experiments" / "linfa-baselines.yaml"
F1_DROP = 0.05


@dataclass
class Design:
    title: str
    row_count: int
    positive_count: int
    resampling: dict[str, object]


HOLDOUT: dict[str, object] = {"method": "holdout"}
NULL_DESIGNS = (
    Design("2-fold", 40, 20, {"folds": 2}),
    Design("Holdout", 20, 10, HOLDOUT),
    Design("Holdout", 100, 5, HOLDOUT),
    Design("Holdout", 200, 10, HOLDOUT),
    Design("Holdout", 1000, 50, HOLDOUT),
    Design("10-fold", 200, 10, {}),
    Design("10-fold", 100, 3, {}),
    Design("10-fold", 1000, 30, {}),
    Design("3 x 10-fold", 100, 50, {"repeats": 3}),
    Design("10-fold", 300, 150, {}),
    Design("3 x 10-fold", 300, 150, {"repeats": 3}),
)
POWER_DESIGNS = tuple(
    Design(title, 200, positive_count, resampling)
    for positive_count in (100, 10)
    for title, resampling in {"10-fold": {}, "Holdout": HOLDOUT}.items()
)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_dataset(path: Path, design: Design, signal: float, rng: random.Random) -> None:
    """Writes three normal features whose class means are `signal` apart."""
    labels = (int(row < design.positive_count) for row in range(design.row_count))
    lines = ("".join(f"{rng.gauss(signal * label, 1):.4f}," for _ in range(3)) + f"{label}\n" for label in labels)
    path.write_text("a,b,c,y\n" + "".join(lines))


def measure_default_comparison(foldwise: Foldwise, trial_count: int) -> None:
    """Counts the noise files on which `foldwise run FILE` finds any AUC significantly different from the baseline's."""
    rng = random.Random(0)
    false_positive_count = 0
    for _ in range(trial_count):
        write_dataset(foldwise.working_directory / "default.csv", NULL_DESIGNS[-1], 0.0, rng)
        foldwise.run_command("run", "default.csv", "--out", "default", "--fresh")
        rows = read_rows(foldwise.working_directory / "default" / "comparisons.csv")
        false_positive_count += any(float(row["p_adjusted"]) < 0.05 for row in rows if row["metric"] == "auc")
    print(f"The default comparison finds a difference in {false_positive_count / trial_count:.1%} of the files")


def measure_rejections(foldwise: Foldwise, designs: tuple[Design, ...], signal: float, trial_count: int) -> None:
    """Prints how often each learner's AUC is significantly different from `majority`'s."""
    print("| Design | Rows | Positive | " + " | ".join(f"`{name}`" for name in LEARNERS) + " |")
    print("| --- |" + " --: |" * (2 + len(LEARNERS)))
    for design in designs:
        rng = random.Random(0)
        names = [f"d{trial}.csv" for trial in range(trial_count)]
        for name in names:
            write_dataset(foldwise.working_directory / name, design, signal, rng)
        learners = {name: name for name in ("majority", *LEARNERS)}
        spec = foldwise.write_spec(
            "noise", datasets=names, resampling=design.resampling, learners=learners, metrics=["auc"]
        )
        foldwise.run_command("run", spec, "--out", "noise")
        rows = read_rows(foldwise.working_directory / "noise" / "comparisons.csv")
        counts = Counter(row["learner"] for row in rows if row["p"] and float(row["p"]) < 0.05)
        rates = [f"{counts[name] / trial_count:.1%}" for name in LEARNERS]
        print(f"| {design.title} | {design.row_count} | {design.positive_count} | {' | '.join(rates)} |", flush=True)


def copy_with_lower_f1(source: Path, destination: Path) -> None:
    """Copies the output directory `source` to `destination`, subtracting F1_DROP from every F1."""
    destination.mkdir(exist_ok=True)
    shutil.copy(source / "manifest.json", destination)
    for table, column in {"scores.csv": "value", "summary.csv": "estimate"}.items():
        rows = read_rows(source / table)
        for row in rows:
            if row["metric"] == "f1" and row[column]:
                row[column] = repr(float(row[column]) - F1_DROP)
        with (destination / table).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def measure_gate(foldwise: Foldwise, trial_count: int) -> None:
    """Compares consecutive runs of the linfa baselines in both directions, unmodified and with a drop in F1."""
    statuses: Counter[int] = Counter()
    verdicts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for run in range(trial_count // 2 + 1):
        foldwise.run_command("run", str(BASELINES_SPEC), "--out", f"run{run}")
        for baseline, candidate in itertools.permutations([f"run{run - 1}", f"run{run}"] if run else [], 2):
            statuses[foldwise.spawn_command("compare", baseline, candidate).wait()] += 1
            copy_with_lower_f1(foldwise.working_directory / candidate, foldwise.working_directory / "lowered")
            command = [foldwise.binary, "compare", baseline, "lowered", "--json"]
            output = subprocess.run(command, cwd=foldwise.working_directory, capture_output=True, check=False).stdout
            for change in json.loads(output)["changes"]:
                if change["metric"] == "f1":
                    verdicts[change["learner"], change["dataset"]][change["verdict"]] += 1
    print(f"Exit statuses of unchanged reruns: {dict(statuses)}")
    print(f"Verdicts on a drop of {F1_DROP} in one F1: {dict(sum(verdicts.values(), Counter[str]()))}")
    for (learner, dataset), counts in verdicts.items():
        if set(counts) != {"regressed"}:
            print(f"  {learner} on {dataset}: {dict(counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=("tests", "power", "gate"))
    parser.add_argument("--binary", type=Path, default=Path("target/release/foldwise"))
    parser.add_argument(
        "--trials", type=int, help="data sets per design (default: 400), or gate comparisons (default: 20)"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        foldwise = Foldwise(arguments.binary, Path(directory))
        if arguments.mode == "gate":
            measure_gate(foldwise, arguments.trials or 20)
        elif arguments.mode == "power":
            measure_rejections(foldwise, POWER_DESIGNS, 1.5, arguments.trials or 400)
        else:
            measure_rejections(foldwise, NULL_DESIGNS, 0.0, arguments.trials or 400)
            measure_default_comparison(foldwise, arguments.trials or 400)


if __name__ == "__main__":
    main()
