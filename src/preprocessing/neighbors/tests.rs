//! The search against brute force.

use super::index::{Neighbor, NeighborIndex};
use crate::data::dataset::Dataset;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;
use crate::random::{Rng, Stream};
use crate::test_support::problem::{Problem, create_context};

/// Draws a value. Within one data set, differences are small integer multiples of a power of two, or else far larger
/// than the gaps that decide the neighbours, so the order of summation does not matter.
type DrawValue = fn(&mut Rng) -> f64;

fn draw_integer(rng: &mut Rng) -> f64 {
    rng.next_below(1000) as f64
}

/// Asserts that the search on unscaled columns equals brute force, and returns whether it used a tree.
fn assert_equals_brute_force(problem: &Problem, k: usize) -> bool {
    let view = problem.to_training_view();
    let context = create_context();
    let data = &problem.data;
    let rows = view.row_indices();
    let index = NeighborIndex::new(Encoder::of(&view, Scale::None, &context).unwrap(), data, rows, &context).unwrap();
    let to_values = |row: u32| (0..data.columns().len()).map(|column| data.value(row as usize, column)).collect();
    let mut points: Vec<Vec<f64>> = vec![Vec::new(); index.point_count()];
    for (&row, &point) in rows.iter().zip(index.row_points()) {
        let values: Vec<f64> = to_values(row);
        assert!(points[point as usize].is_empty() || points[point as usize] == values);
        points[point as usize] = values;
    }
    let queries = &problem.test[..problem.test.len().min(70)];
    let mut visit_counts = vec![0; queries.len()];
    let mut check_neighbors = |query: usize, actual: &[Neighbor]| {
        visit_counts[query] += 1;
        let values: Vec<f64> = to_values(queries[query]);
        let measure = |(other, point): (&Vec<f64>, u32)| Neighbor {
            squared_distance: values.iter().zip(other).map(|(first, second)| (first - second).powi(2)).sum(),
            point,
        };
        let mut expected: Vec<Neighbor> = points.iter().zip(0..).map(measure).collect();
        expected.sort_by(|first, second| first.squared_distance.total_cmp(&second.squared_distance));
        let radius = expected[k.min(expected.len()) - 1].squared_distance;
        expected.retain(|neighbor| neighbor.squared_distance <= radius);
        assert_eq!(actual, expected, "query {query}, k = {k}");
    };
    index.visit_neighbors(data, queries, k, &context, &mut check_neighbors).unwrap();
    assert!(visit_counts.iter().all(|&count| count == 1));
    index.has_tree()
}

fn generate_problem(rng: &mut Rng, row_count: usize, column_count: usize, draw_value: DrawValue) -> Problem {
    let columns = (0..column_count).map(|_| (0..row_count).map(|_| draw_value(rng)).collect()).collect();
    Problem::from_dataset(Dataset::from_numeric_columns(columns, vec![0; row_count]))
}

#[test]
fn both_filters_equal_brute_force_on_random_shapes() {
    let draws: [DrawValue; 5] = [
        draw_integer,
        // Ties and duplicates.
        |rng| rng.next_below(3) as f64,
        // Sparse, with and without an inverted index.
        |rng| if rng.next_below(5) == 0 { draw_integer(rng) } else { 0.0 },
        |rng| f64::from(rng.next_below(60) == 0),
        // Single precision cannot tell these distances apart.
        |rng| (rng.next_below(2) << 20) as f64 + rng.next_below(3) as f64,
    ];
    let mut rng = Stream::new(3).to_rng();
    let mut tree_count = 0;
    for case in 0..60 {
        let column_count = [1, 2, 3, 9, 20, 200][case % 6];
        let row_count = 5 + rng.next_below(if column_count <= 3 { 3000 } else { 300 });
        let problem = generate_problem(&mut rng, row_count, column_count, draws[case % 5]);
        let problem = if rng.next_below(2) == 0 { problem.to_sparse() } else { problem };
        let k = [1, 2, 5, 17, 100, 5000][rng.next_below(6)];
        tree_count += usize::from(assert_equals_brute_force(&problem, k));
    }
    assert!((5..55).contains(&tree_count), "{tree_count} cases used a tree");
}

#[test]
fn a_tree_with_three_levels_equals_brute_force() {
    let problem = generate_problem(&mut Stream::new(4).to_rng(), 11_000, 3, draw_integer);
    assert!(assert_equals_brute_force(&problem, 7));
}

#[test]
fn extreme_magnitudes_and_outliers_cause_no_wrong_neighbor() {
    let draws: [DrawValue; 5] = [
        |rng| draw_integer(rng) * 2f64.powi(-90),
        |rng| draw_integer(rng) * 2f64.powi(35),
        |rng| draw_integer(rng) * 2f64.powi(200),
        |rng| draw_integer(rng) + 2f64.powi(50),
        // Subtracting the mean would round all small values to one.
        |rng| if rng.next_below(100) == 0 { 2f64.powi(80) } else { draw_integer(rng) },
    ];
    let mut rng = Stream::new(5).to_rng();
    for draw_value in draws {
        for row_count in [100, 1500] {
            assert_equals_brute_force(&generate_problem(&mut rng, row_count, 2, draw_value), 3);
        }
    }
}

#[test]
fn a_tree_of_correlated_features_equals_brute_force_although_it_rotates_them() {
    let mut rng = Stream::new(6).to_rng();
    // Far from the origin, rounding the rotated coordinates reorders the neighbours.
    for cluster_distance in [0.0, 2f64.powi(22)] {
        let shared: Vec<f64> =
            (0..3000).map(|_| draw_integer(&mut rng) + cluster_distance * rng.next_below(2) as f64).collect();
        let mut draw_column = || shared.iter().map(|value| value + rng.next_below(8) as f64).collect();
        // The copy makes the covariance matrix singular.
        let columns = vec![shared.clone(), shared.clone(), draw_column(), draw_column(), draw_column()];
        let problem = Problem::from_dataset(Dataset::from_numeric_columns(columns, vec![0; 3000]));
        assert!(assert_equals_brute_force(&problem, 5));
    }
}
