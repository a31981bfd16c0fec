"""Writes inference.json: baycomp's posterior probabilities, and a plain cluster bootstrap with scikit-learn."""

import itertools
import json
from pathlib import Path
from typing import Any

import baycomp
import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

GROUP_COUNT = 150
RESAMPLE_COUNT = 2000
rng = np.random.default_rng(1)


def run_correlated_t_test(fold_count: int, repeat_count: int, shift: float, rope: float) -> dict[str, Any]:
    first = rng.normal(0.8, 0.03, fold_count * repeat_count).round(3)
    second = (first + rng.normal(shift, 0.015, len(first))).round(3)
    return {
        "first": first.tolist(),
        "second": second.tolist(),
        "folds": fold_count,
        "rope": rope,
        "probabilities": baycomp.two_on_single(first, second, rope, runs=repeat_count),
    }


def run_signed_rank_tests(dataset_count: int, spread: float, rope: float) -> dict[str, Any]:
    """Tests each pair of three learners. Rounding makes ties, and sums of differences on the edge of the rope."""
    levels = rng.uniform(0.6, 0.9, dataset_count)
    scores = [(levels + rng.normal(shift, spread, dataset_count)).round(3) for shift in (0, 0.008, 0.015)]
    pairs = itertools.combinations(scores, 2)
    return {
        "scores": np.transpose(scores).tolist(),
        "rope": rope,
        "pairs": [baycomp.SignedRankTest.probs(a, b, rope, nsamples=100_000, random_state=1) for a, b in pairs],
    }


def compute_metrics(truth: NDArray[Any], scores: NDArray[Any], weights: NDArray[Any]) -> dict[str, float]:
    return {
        "f1": metrics.f1_score(truth, scores > 0.5, sample_weight=weights),
        "mcc": metrics.matthews_corrcoef(truth, scores > 0.5, sample_weight=weights),
        "auc": metrics.roc_auc_score(truth, scores, sample_weight=weights),
        "average_precision": metrics.average_precision_score(truth, scores, sample_weight=weights),
        "log_loss": metrics.log_loss(truth, scores, sample_weight=weights),
    }


def run_cluster_bootstrap() -> dict[str, Any]:
    """Percentile intervals of the first of two learners, and of the second minus the first."""
    groups = np.repeat(np.arange(GROUP_COUNT), rng.integers(2, 6, GROUP_COUNT))

    def draw_latent() -> NDArray[Any]:
        return np.asarray(rng.normal(size=GROUP_COUNT)[groups] + 0.5 * rng.normal(size=len(groups)))

    truth = (draw_latent() > 0.2).astype(int)
    weights = rng.integers(1, 4, len(groups))
    learners = [(1 / (1 + np.exp(signal * (0.5 - truth) - 0.7 * draw_latent()))).round(3) for signal in (0.8, 1.2)]
    replicates: dict[str, list[list[float]]] = {}
    for counts in rng.multinomial(GROUP_COUNT, np.full(GROUP_COUNT, 1 / GROUP_COUNT), RESAMPLE_COUNT):
        rows = np.repeat(np.arange(len(groups)), counts[groups])
        first, second = (compute_metrics(truth[rows], scores[rows], weights[rows]) for scores in learners)
        for name, value in first.items():
            replicates.setdefault(name, []).append([value, second[name] - value])
    return {
        "rows": np.transpose([groups, truth, weights, *learners]).tolist(),
        "intervals": {
            name: np.quantile(pairs, [0.025, 0.975], axis=0).T.tolist() for name, pairs in replicates.items()
        },
    }


def main() -> None:
    fold_designs = [(10, 1, 0.01, 0.01), (10, 3, -0.004, 0.01), (5, 10, 0.02, 0.02), (2, 1, 0.0, 0.005)]
    study_designs = [(3, 0.01, 0.01), (10, 0.015, 0.01), (14, 0.003, 0.005), (40, 0.02, 0.01)]
    reference = {
        "correlated_t": [run_correlated_t_test(*design) for design in fold_designs],
        "signed_rank": [run_signed_rank_tests(*design) for design in study_designs],
        "bootstrap": run_cluster_bootstrap(),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
