"""Runs foldwise and its peers on the same folds, and prints the comparison as Markdown."""

import argparse
import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

import accuracy
import paths
import raw_text
import scale
import speed
from data_sources import REPOSITORY_ROOT, SYNTHETIC_NAMES, list_external_datasets
from foldwise_cli import Foldwise, FoldwiseError
from peer_names import IMPORT_NAMES, PEERS
from peer_timing import BenchmarkRunner, PeerTimeoutError

MODES = {"speed": speed, "accuracy": accuracy, "paths": paths, "scale": scale, "text": raw_text}


def parse_list(text: str) -> list[str]:
    return text.split(",")


def parse_arguments() -> argparse.Namespace:
    names_by_mode = (f"{mode}: {', '.join(module.NAMES)}." for mode, module in MODES.items())
    parser = argparse.ArgumentParser("benches/peers/run", description=__doc__)
    parser.add_argument("mode", nargs="?", choices=MODES, default="speed")
    parser.add_argument("--only", type=parse_list, default=[], metavar="A,B", help=" ".join(names_by_mode))
    parser.add_argument(
        "--data",
        type=parse_list,
        default=[],
        metavar="A,B",
        help="overrides each workload's data sets: names in FOLDWISE_DATA or built in, files, "
        f"`all` of FOLDWISE_DATA, or the synthetic `shapes`: {', '.join(SYNTHETIC_NAMES)}",
    )
    parser.add_argument(
        "--peers",
        type=parse_list,
        default=PEERS,
        metavar="A,B",
        help=", ".join(PEERS),
    )
    parser.add_argument("--binary", type=Path, help="default: build the release binary")
    parser.add_argument("--threads", type=int, default=2, help="thread count of foldwise and of the peers (default: 2)")
    parser.add_argument(
        "--folds",
        type=int,
        help="number of folds on which every peer is timed (default: one per thread)",
    )
    parser.add_argument(
        "--budget",
        type=float,
        default=8,
        metavar="SECONDS",
        help="the fastest peers are timed on as many folds as fit in this (default: 8)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=300,
        metavar="SECONDS",
        help="a Python peer that exceeds this on one fold is skipped on that data set (default: 300)",
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of the synthetic data sets")
    parser.add_argument(
        "--saved",
        type=Path,
        default=REPOSITORY_ROOT / "target/peers/times.json",
        help="cache file for the peers' timings",
    )
    parser.add_argument(
        "--reuse",
        action="store_true",
        help="reuse the peers' timings that are cached in --saved",
    )
    parser.add_argument(
        "--shrink",
        type=int,
        default=1,
        metavar="N",
        help="scale mode: use 1/N of the rows, and do not evaluate the goals",
    )
    options = parser.parse_args()

    def validate_choices(flag: str, values: list[str], choices: list[str]) -> None:
        if unknown := set(values) - set(choices):
            parser.error(f"unknown value of {flag}: {', '.join(unknown)}; choose from {', '.join(choices)}")

    validate_choices("--only", options.only, MODES[options.mode].NAMES)
    validate_choices("--peers", options.peers, PEERS)
    groups = {"all": list(list_external_datasets()), "shapes": SYNTHETIC_NAMES}
    options.data = [name for argument in options.data for name in groups.get(argument, [argument])]
    return options


def format_peer_versions() -> str:
    distributions = importlib.metadata.packages_distributions()
    return ", ".join(
        f"{peer} {importlib.metadata.version(distributions[import_name][0])}"
        for peer, import_name in IMPORT_NAMES.items()
        if import_name in distributions
    )


def main() -> None:
    options = parse_arguments()
    if not options.binary:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=REPOSITORY_ROOT, check=True)
        options.binary = REPOSITORY_ROOT / "target/release/foldwise"
    with tempfile.TemporaryDirectory() as scratch_directory:
        foldwise = Foldwise(options.binary.resolve(), options.threads, Path(scratch_directory))
        runner = BenchmarkRunner(
            foldwise,
            peers=options.peers,
            initial_split_count=options.folds or options.threads,
            budget_seconds=options.budget,
            timeout_seconds=options.timeout,
            seed=options.seed,
            cache_path=options.saved,
            reuses_cache=options.reuse,
        )
        try:
            version = foldwise.run_command("--version").strip()
            print(f"{version} on {options.threads} threads of {foldwise.describe_cpu()}; {format_peer_versions()}")
            mode_argument = options.shrink if options.mode == "scale" else options.data
            MODES[options.mode].run_benchmarks(runner, options.only, mode_argument)
        except FoldwiseError as error:
            raise SystemExit(f"foldwise failed: {error}") from error
        except PeerTimeoutError as error:
            raise SystemExit(str(error)) from error
        finally:
            runner.stop_pool()


if __name__ == "__main__":
    main()
