//! The output of `foldwise rank`.

use super::conclusions::write_rank_verdict;
use super::content::rank_tables::{build_pairs_table, build_rank_table};
use crate::evaluation::matrix_ranking::MatrixRanking;
use crate::stats::rank_tests::PairComparison;
use crate::stats::rope::RopeProbabilities;
use crate::store::records::csv_layouts::ROPE_PAIR_COLUMNS;
use serde_json::{Value as Json, json};

/// The tables of ranks and pairs and the verdict, in lines of at most `width` columns.
pub(crate) fn render_rank_text(ranking: &MatrixRanking, width: usize) -> String {
    let MatrixRanking { learners, is_unconverged, excluded_learners, higher_is_better, tests } = ranking;
    let mut ranks = build_rank_table(learners, is_unconverged, tests);
    ranks.add_note(format!("{} scores count as better.", if *higher_is_better { "Higher" } else { "Lower" }));
    if !excluded_learners.is_empty() {
        ranks.add_note(format!("Left out for missing scores: {}.", excluded_learners.join(", ")));
    }
    let pairs = build_pairs_table("Every pair of learners".to_owned(), learners, is_unconverged, tests);
    [ranks.to_terminal(width), pairs.to_terminal(width), write_rank_verdict(ranking).to_terminal(width)].join("\n")
}

/// The output of `--json`.
pub(crate) fn render_rank_json(ranking: &MatrixRanking) -> Json {
    let MatrixRanking { learners: names, tests, .. } = ranking;
    let add_probabilities = |mut json: Json, pair: &PairComparison| {
        let probabilities = pair.rope.into_iter().flat_map(RopeProbabilities::to_array);
        for (name, probability) in ROPE_PAIR_COLUMNS.into_iter().zip(probabilities) {
            json[name] = probability.into();
        }
        json
    };
    let render_pair = |pair: &PairComparison| {
        let json = json!({
            "a": names[pair.a],
            "b": names[pair.b],
            "p": pair.wilcoxon.p,
            "p_adjusted": pair.p_adjusted,
            "wins": pair.wins,
            "ties": pair.ties,
            "losses": pair.losses,
            "median_difference": pair.median_difference,
            "r_plus": pair.wilcoxon.r_plus,
            "r_minus": pair.wilcoxon.r_minus,
        });
        add_probabilities(json, pair)
    };
    let render_baseline_pair = |pair: &PairComparison| {
        add_probabilities(json!({"learner": names[pair.a], "p": pair.wilcoxon.p, "p_adjusted": pair.p_adjusted}), pair)
    };
    let friedman = tests.friedman;
    json!({
        "mean_ranks": names.iter().zip(tests.mean_ranks.iter().copied()).collect::<Json>(),
        "friedman": {
            "chi2": friedman.map(|test| test.chi2),
            "p": friedman.map(|test| test.p),
            "chi2_uncorrected": friedman.map(|test| test.chi2_uncorrected),
        },
        "iman_davenport": {"f": friedman.and_then(|test| test.f), "p": friedman.and_then(|test| test.f_p)},
        "critical_difference": tests.critical_difference,
        "pairs": tests.pairs.iter().map(render_pair).collect::<Json>(),
        "datasets": tests.dataset_count,
        "datasets_needed": tests.pairs.required_dataset_count,
        "baseline": tests.baseline.map(|baseline| &names[baseline]),
        "against_baseline": tests.against_baseline.iter().map(render_baseline_pair).collect::<Json>(),
        "rope": tests.rope,
        "unconverged": ranking.iter_unconverged_learners().collect::<Vec<_>>(),
        "left_out": ranking.excluded_learners,
        "verdict": write_rank_verdict(ranking).to_plain_text(),
    })
}
