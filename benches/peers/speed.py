"""The main workloads: compares the whole foldwise command with the fastest peer's fit and predict calls."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean

import markdown
from data_sources import REPOSITORY_ROOT, generate_waveform, get_dataset_name, load_dataset, write_csv
from foldwise_cli import METRICS, FoldwiseError, RunResult
from peer_names import LINFA, PEERS, SKLEARN
from peer_task import PeerTask
from peer_timing import TIMING_LEGEND, BenchmarkRunner, Timing
from workloads import WORKLOADS, Workload

MIN_SPEEDUP = 2
LINFA_TARGET_SPEEDUP = 15
MAX_LOG_LOSS_RATIO = 1
# If the fastest peer takes under SMALL_PEER_SECONDS, it is compared with foldwise's fit and predict
# time, and the whole foldwise command must finish within SMALL_COMMAND_SECONDS.
SMALL_PEER_SECONDS = 0.1
SMALL_COMMAND_SECONDS = 0.05


BREIMAN = "breiman"
BREIMAN_TARGET_SPEEDUP = 30
NAMES = [*WORKLOADS, BREIMAN]


@dataclass
class Goal:
    title: str
    target_speedup: float
    speedups: list[float] = field(default_factory=list)
    log_loss_ratios: list[float] = field(default_factory=list)
    """foldwise's log loss over the fastest peer's, on the same splits."""
    skipped_count: int = 0
    has_failure: bool = False
    """Whether a run failed, or the command of a small study exceeded SMALL_COMMAND_SECONDS."""


def compare_workload(
    runner: BenchmarkRunner, workload: Workload, dataset_path: Path, columns: list[str], goal: Goal, linfa_goal: Goal
) -> None:
    """Prints one table row, which has a cell for each peer in `columns`."""
    settings = workload.build_settings(load_dataset(dataset_path).encoded_feature_count)
    metrics = METRICS if workload.metric in METRICS else [*METRICS, workload.metric]
    spec = runner.foldwise.write_spec(dataset_path, settings, metrics=metrics)
    (splits,) = runner.foldwise.list_splits(spec).values()
    result = runner.foldwise.run_spec(spec)
    linfa_settings = settings | {"type": f"linfa_{settings['type']}"}
    skip_reasons = {peer: runner.find_skip_reason(peer, dataset_path) for peer in workload.peers}
    peers = [peer for peer, reason in skip_reasons.items() if not reason]
    tasks = [PeerTask(peer, linfa_settings if peer == LINFA else settings, dataset_path) for peer in peers]
    timings = runner.time_peers(tasks, splits)
    peer_cells = {peer: timings.get(peer, reason or "timeout") for peer, reason in skip_reasons.items()}
    cells = [workload.title, get_dataset_name(dataset_path), f"{result.seconds:.3g}"]
    cells += [str(peer_cells.get(peer, "")) for peer in columns]
    if not timings:
        goal.skipped_count += 1
        markdown.print_row(*cells, "skipped")
        return
    fastest = min(timings.values(), key=lambda timing: timing.seconds)

    def compute_speedup(timing: Timing) -> float:
        is_small = timing.seconds < SMALL_PEER_SECONDS
        seconds_per_thread = result.fit_and_predict_seconds / runner.foldwise.thread_count
        return timing.seconds / (seconds_per_thread if is_small else result.seconds)

    is_small = fastest.seconds < SMALL_PEER_SECONDS
    goal.speedups.append(compute_speedup(fastest))
    goal.has_failure |= is_small and result.seconds > SMALL_COMMAND_SECONDS
    if LINFA in timings:
        linfa_goal.speedups.append(compute_speedup(timings[LINFA]))
    score = result.compute_mean(workload.metric, fastest.timed_split_count)
    peer_score = fastest.metrics[workload.metric]
    if workload.metric == "log_loss":
        goal.log_loss_ratios.append(score / peer_score)
    speedup_cell = f"**{compute_speedup(fastest):.1f}x**" + "‡" * is_small
    markdown.print_row(*cells, speedup_cell, workload.metric, f"{score:#.4g}", f"{peer_score:#.4g}")


def compare_breiman_study(runner: BenchmarkRunner, columns: list[str], goal: Goal) -> None:
    """Compares one run of experiments/breiman-1996.yaml with the sum of scikit-learn's times."""
    spec = REPOSITORY_ROOT / "experiments/breiman-1996.yaml"
    result = runner.foldwise.run_spec(spec)
    manifest = runner.foldwise.read_manifest()
    timings = []
    accuracies = []
    for dataset_name, splits in runner.foldwise.list_splits(spec).items():
        if dataset_name == "waveform":
            frame = generate_waveform(runner.seed, len(splits[0].train) + len(splits[0].test))
            dataset_path = write_csv(frame, runner.foldwise.scratch_directory / "waveform.csv")
        else:
            dataset_path = runner.resolve_dataset(dataset_name)
        for learner, settings in manifest["spec"]["learners"].items():
            timing = runner.time_peer(PeerTask(SKLEARN, settings, dataset_path), splits)
            timings.append(timing)
            accuracies.append(compute_accuracy(result, dataset_name, learner, timing.timed_split_count))
    total = replace(
        min(timings, key=lambda timing: timing.timed_split_count / timing.split_count),
        seconds=sum(timing.seconds for timing in timings),
        is_cached=any(timing.is_cached for timing in timings),
    )
    goal.speedups.append(total.seconds / result.seconds)
    markdown.print_row(
        goal.title,
        "from the spec",
        f"{result.seconds:.3g}",
        *(total if peer == SKLEARN else "" for peer in columns),
        f"**{goal.speedups[0]:.1f}x**",
        "accuracy",
        f"{sum(accuracies) / len(timings):.4f}",
        f"{sum(timing.metrics['accuracy'] for timing in timings) / len(timings):.4f}",
    )


def compute_accuracy(result: RunResult, dataset_name: str, learner: str, split_count: int) -> float:
    scores = result.scores
    learner_scores = scores[(scores["dataset"] == dataset_name) & (scores["learner"] == learner)]
    return 1 - replace(result, scores=learner_scores).compute_mean("error", split_count)


def print_goal(goal: Goal) -> None:
    count_cell = f"{len(goal.speedups)}" + (f" ({goal.skipped_count} skipped)" if goal.skipped_count else "")
    mean_speedup = geometric_mean(goal.speedups)
    min_speedup = min(goal.speedups)
    is_met = mean_speedup >= goal.target_speedup and min_speedup >= MIN_SPEEDUP and not goal.has_failure
    cells = [f"{mean_speedup:.1f}x", f"{min_speedup:.1f}x", f"{goal.target_speedup}x"]
    markdown.print_row(goal.title, count_cell, *cells, markdown.format_goal_status(is_met))
    if goal.log_loss_ratios:
        mean_ratio = geometric_mean(goal.log_loss_ratios)
        cells = [f"{mean_ratio:.3f}", f"{max(goal.log_loss_ratios):.3f}", f"at most {MAX_LOG_LOSS_RATIO}"]
        status = markdown.format_goal_status(mean_ratio <= MAX_LOG_LOSS_RATIO and not goal.has_failure)
        markdown.print_row(f"{goal.title}: log loss over the peer's", count_cell, *cells, status)


def run_benchmarks(runner: BenchmarkRunner, names: list[str], dataset_names: list[str]) -> None:
    names = names or (list(WORKLOADS) if dataset_names else NAMES)
    used_peers = {peer for name in names for peer in (WORKLOADS[name].peers if name in WORKLOADS else [SKLEARN])}
    columns = [peer for peer in PEERS if peer in used_peers]
    markdown.print_header(
        "Speed", "Workload", "Data", "foldwise", *columns, "Ratio", "Metric", "foldwise's", "Fastest peer's"
    )
    goals = []
    linfa_goal = Goal("Tree, bagging and SVM against linfa's", LINFA_TARGET_SPEEDUP)
    for name in names:
        if name == BREIMAN:
            goals.append(Goal("Breiman's study of 1996", BREIMAN_TARGET_SPEEDUP))
            compare_breiman_study(runner, columns, goals[-1])
            continue
        workload = WORKLOADS[name]
        goals.append(Goal(workload.title, workload.target_speedup))
        for dataset_name in dataset_names or workload.dataset_names:
            dataset_path = runner.resolve_dataset(dataset_name)
            try:
                compare_workload(runner, workload, dataset_path, columns, goals[-1], linfa_goal)
            except FoldwiseError as error:
                goals[-1].has_failure = True
                markdown.print_row(workload.title, dataset_name, f"failed: {error}")
    print(
        f"\n{TIMING_LEGEND} ‡ the fastest peer took under {SMALL_PEER_SECONDS} s, so the ratio is "
        f"of fit and predict time only, and the command must finish within {SMALL_COMMAND_SECONDS} s. "
        f"A timeout is over {runner.timeout_seconds:g} s on one split."
    )
    markdown.print_header("Goals", "Workload", "Data sets", "Geometric mean", "Worst", "Goal", "")
    for goal in (*goals, linfa_goal):
        if goal.speedups:
            print_goal(goal)
