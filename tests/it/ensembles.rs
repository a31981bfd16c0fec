//! Ensembles, run from a spec.

use crate::common::{Scratch, read_estimate};
use foldwise::random::Stream;

#[test]
fn out_of_bag_accuracy_is_at_chance_on_noise_with_uneven_groups() {
    // Large groups of similar rows with a random class each, and single rows whose class follows from `a`.
    let rng = &mut Stream::new(4).to_rng();
    let mut csv = String::from("a,b,g,class\n");
    for group in 0..140 {
        let class = rng.next_below(2);
        let (size, a) = if group < 100 { (20, rng.next_normal()) } else { (1, 10.0 + 10.0 * class as f64) };
        let b = rng.next_normal();
        for _ in 0..size {
            csv +=
                &format!("{:.5},{:.5},g{group},{class}\n", a + 1e-3 * rng.next_normal(), b + 1e-3 * rng.next_normal());
        }
    }
    let scratch = Scratch::with_spec(
        "datasets: [{path: d.csv, group: g}]\nresampling: {folds: 3}\n\
         learners: {bag: {type: bagging, members: 30, oob: true}, forest: {type: forest, members: 30, oob: true}}",
    );
    scratch.write("d.csv", csv);
    scratch.run();
    let rows = scratch.read_csv("results/study/out_of_bag.csv");
    let mean = rows.iter().map(|row| row["accuracy"].parse::<f64>().unwrap()).sum::<f64>() / rows.len() as f64;
    assert!(rows.len() == 6 && (mean - 0.5).abs() < 0.12, "{mean}");
}

#[test]
fn adaboost_probabilities_beat_the_class_priors_and_keep_the_labels() {
    for (dataset, depth) in [("wdbc", 1), ("wdbc", 5), ("glass", 5), ("vehicle", 1), ("vehicle", 5)] {
        let run_study = |metrics: &str| {
            let scratch = Scratch::with_spec(&format!(
                "datasets: [{dataset}]\nresampling: {{folds: 3}}\nmetrics: {metrics}\n\
                 learners: {{baseline: majority, boosted: {{type: adaboost, members: 30, base: {{max_depth: {depth}}}}}}}"
            ));
            scratch.run();
            scratch
        };
        let calibrated = run_study("[accuracy, auc, log_loss]");
        let loss_ratio =
            read_estimate(&calibrated, "boosted", "log_loss") / read_estimate(&calibrated, "baseline", "log_loss");
        assert!(loss_ratio < if dataset == "wdbc" { 0.35 } else { 0.75 }, "{loss_ratio} on {dataset} at depth {depth}");
        let uncalibrated = run_study("[accuracy, auc]");
        let difference =
            |metric| read_estimate(&calibrated, "boosted", metric) - read_estimate(&uncalibrated, "boosted", metric);
        assert_eq!(difference("accuracy"), 0.0);
        assert!(dataset != "wdbc" || difference("auc").abs() < 1e-9);
    }
}
