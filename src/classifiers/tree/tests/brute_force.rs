//! Every split of a tree, compared with an exhaustive search by the textbook definitions.

use super::random_cases::Case;
use crate::learn::explanation::{NodeDescription, NodeSplit};
use crate::learn::view::View;
use crate::test_support::fitting::{explain_nodes, fit, predict};
use serde_json::Value as Json;

/// The rows of each branch, as indices into the view.
type Branches = Vec<Vec<usize>>;

#[derive(Debug)]
struct Quality {
    gain: f64,
    ratio: f64,
}

struct ColumnSplits {
    allowed: Vec<Branches>,
    /// Whether the tree's search guarantees the best of them, and is not a heuristic.
    is_search_exact: bool,
}

struct BruteForce<'a> {
    view: View,
    settings: &'a Json,
}

fn compute_entropy(weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    weights.iter().filter(|&&weight| weight > 0.0).map(|weight| -weight / total * (weight / total).log2()).sum()
}

impl BruteForce<'_> {
    fn get_value(&self, index: usize, column: usize) -> f64 {
        self.view.data().value(self.view.row_indices()[index] as usize, column)
    }

    fn sum_class_weights(&self, rows: &[usize]) -> Vec<f64> {
        let mut weights = vec![0.0; self.view.data().classes.len()];
        for &index in rows {
            weights[self.view.label_at(index)] += self.view.weight(index);
        }
        weights
    }

    fn satisfies_min_leaf(&self, rows: &[usize]) -> bool {
        let count: u64 = rows.iter().map(|&index| u64::from(self.view.sample().counts[index])).sum();
        count >= self.settings["min_leaf"].as_u64().unwrap()
    }

    fn evaluate_split(&self, branches: &Branches) -> Quality {
        let compute_impurity = |rows: &[usize]| {
            let weights = self.sum_class_weights(rows);
            let total: f64 = weights.iter().sum();
            let gini = 1.0 - weights.iter().map(|weight| (weight / total).powi(2)).sum::<f64>();
            if self.settings["criterion"] == "gini" { gini } else { compute_entropy(&weights) }
        };
        let weights: Vec<f64> = branches.iter().map(|rows| self.sum_class_weights(rows).iter().sum()).collect();
        let weighted_sum: f64 =
            branches.iter().zip(&weights).map(|(rows, weight)| weight * compute_impurity(rows)).sum();
        let gain = compute_impurity(&branches.concat()) - weighted_sum / weights.iter().sum::<f64>();
        Quality { gain, ratio: gain / compute_entropy(&weights) }
    }

    fn enumerate_splits(&self, rows: &[usize], column: usize) -> ColumnSplits {
        let mut values: Vec<f64> = rows.iter().map(|&index| self.get_value(index, column)).collect();
        values.sort_by(f64::total_cmp);
        values.dedup_by(|left, right| left.total_cmp(right).is_eq());
        let find_category =
            |index| values.binary_search_by(|value| value.total_cmp(&self.get_value(index, column))).unwrap();
        let split_in_two = |is_first: &dyn Fn(usize) -> bool| -> Branches {
            let (first, second) = rows.iter().partition(|&&index| is_first(index));
            vec![first, second]
        };
        let mut is_search_exact = self.settings["min_leaf"] == 1;
        let mut splits: Vec<Branches> = if self.view.data().columns()[column].levels.is_none() {
            is_search_exact = true;
            let split_at = |threshold: f64, is_missing_first: bool| {
                split_in_two(&|index| {
                    let value = self.get_value(index, column);
                    value <= threshold || (is_missing_first && value.is_nan())
                })
            };
            values.iter().flat_map(|&value| [split_at(value, false), split_at(value, true)]).collect()
        } else if self.settings["split"] == "multiway" {
            let select_rows =
                |category| rows.iter().copied().filter(|&index| find_category(index) == category).collect();
            vec![(0..values.len()).map(select_rows).collect()]
        } else {
            is_search_exact |= values.len() <= 3;
            let masks = 1..1 << (values.len() - 1);
            masks.map(|mask| split_in_two(&|index| mask >> find_category(index) & 1 == 1)).collect()
        };
        splits.retain(|branches| branches.len() > 1 && branches.iter().all(|rows| self.satisfies_min_leaf(rows)));
        ColumnSplits { allowed: splits, is_search_exact }
    }

    /// Evaluates the text of a `condition` on `column` for one row.
    fn satisfies_condition(&self, condition: &str, index: usize, column: usize) -> bool {
        let value = self.get_value(index, column);
        let words: Vec<_> = condition.split(' ').collect();
        match words[1] {
            "is" => value.is_nan() == (words[2] == "missing"),
            _ if value.is_nan() => condition.contains("missing"),
            "<=" => value <= words[2].parse().unwrap(),
            ">" => value > words[2].parse().unwrap(),
            _ => words[2..].iter().any(|word| word.trim_matches(['{', '}', ',']).parse() == Ok(value)),
        }
    }

    /// Checks the subtree at the start of `nodes`, which `rows` reach. Sets each row's item of `leaf_weights` to the
    /// class weights of its leaf.
    fn check_subtree(&self, nodes: &[NodeDescription], rows: &[usize], leaf_weights: &mut [Vec<f64>]) {
        let node = &nodes[0];
        let weights = self.sum_class_weights(rows);
        let mut weight_pairs = weights.iter().zip(&node.class_weights);
        assert!(weight_pairs.all(|(expected, actual)| (expected - actual).abs() < 1e-7), "{node:?}");
        // For each exactly searched column: its best gain, and the lowest ratio of the splits with that gain.
        let mut column_bests = Vec::new();
        let mut are_all_exact = true;
        for column in 0..self.view.data().columns().len() {
            let ColumnSplits { allowed, is_search_exact } = self.enumerate_splits(rows, column);
            let qualities: Vec<_> = allowed.iter().map(|branches| self.evaluate_split(branches)).collect();
            if is_search_exact && let Some(gain) = qualities.iter().map(|quality| quality.gain).reduce(f64::max) {
                let ties = qualities.iter().filter(|quality| quality.gain > gain - 1e-9);
                column_bests.push(Quality { gain, ratio: ties.map(|quality| quality.ratio).fold(f64::MAX, f64::min) });
            }
            are_all_exact &= is_search_exact;
        }
        let Some(NodeSplit { column, gain: reported }) = node.split else {
            let is_pure = weights.iter().filter(|&&weight| weight > 0.0).count() == 1;
            let is_at_max_depth = self.settings["max_depth"] == node.depth;
            assert!(is_pure || column_bests.is_empty() || is_at_max_depth, "{node:?} should be split");
            for &index in rows {
                leaf_weights[index].clone_from(&weights);
            }
            return;
        };
        let descendants = (1..nodes.len()).take_while(|&index| nodes[index].depth > node.depth);
        let children: Vec<usize> = descendants.filter(|&index| nodes[index].depth == node.depth + 1).collect();
        let select_rows = |&child: &usize| {
            let condition = &nodes[child].condition;
            rows.iter().copied().filter(|&index| self.satisfies_condition(condition, index, column)).collect()
        };
        let branches: Branches = children.iter().map(select_rows).collect();
        assert_eq!(branches.concat().len(), rows.len());
        assert!(branches.iter().all(|rows| self.satisfies_min_leaf(rows)));
        let Quality { gain, ratio } = self.evaluate_split(&branches);
        if self.settings["criterion"] != "gain_ratio" {
            assert!((reported - gain).abs() < 1e-8, "{node:?} has the gain {gain}");
            assert!(column_bests.iter().all(|best| best.gain < gain + 1e-9), "{node:?} {column_bests:?}");
        } else if are_all_exact {
            let mean_gain = column_bests.iter().map(|best| best.gain).sum::<f64>() / column_bests.len() as f64;
            let has_better = column_bests.iter().any(|best| best.gain > mean_gain + 1e-8 && best.ratio > ratio + 1e-6);
            assert!((reported - ratio).abs() < 1e-6, "{node:?} has the gain ratio {ratio}");
            assert!(gain > mean_gain - 1e-8 && !has_better, "{node:?} {column_bests:?}");
        }
        for (&child, rows) in children.iter().zip(&branches) {
            self.check_subtree(&nodes[child..], rows, leaf_weights);
        }
    }
}

#[test]
fn every_split_is_the_best_that_brute_force_finds() {
    for seed in 0..300 {
        let case = Case::from_seed(seed);
        println!("seed {seed}: {}", case.settings);
        let brute_force = BruteForce { view: case.create_training_view(case.data.clone()), settings: &case.settings };
        let view = &brute_force.view;
        let model = fit(&case.settings, view);
        let indices: Vec<usize> = (0..view.row_indices().len()).collect();
        let mut leaf_weights = vec![Vec::new(); indices.len()];
        brute_force.check_subtree(&explain_nodes(&*model, view), &indices, &mut leaf_weights);
        let predictions = predict(&*model, view, view.row_indices());
        for (index, weights) in leaf_weights.iter().enumerate() {
            let total: f64 = weights.iter().sum();
            for (weight, score) in weights.iter().zip(predictions.get_row_scores(index)) {
                assert!((weight / total - score).abs() < 1e-6, "row {index}");
            }
        }
    }
}
