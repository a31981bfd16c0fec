//! The built-in data sets and the generators.

use crate::data::dataset::Dataset;
use crate::io::options::ReadOptions;
use crate::sources::audit::detect_target_leaks;
use crate::sources::builtin::BUILTIN_DATASETS;
use crate::sources::generators::Generator;

#[test]
fn built_in_sets_have_their_published_counts_and_read_without_a_guess() {
    let published = [
        ("iris", [150, 4, 0, 0, 3]),
        ("wine", [178, 13, 0, 0, 3]),
        ("wdbc", [569, 30, 0, 0, 2]),
        ("breast_w", [699, 9, 0, 16, 2]),
        ("ionosphere", [351, 34, 0, 0, 2]),
        ("glass", [214, 9, 0, 0, 6]),
        ("sonar", [208, 60, 0, 0, 2]),
        ("vehicle", [846, 18, 0, 0, 4]),
        ("soybean", [683, 35, 35, 2337, 19]),
        ("vote", [435, 16, 16, 392, 2]),
    ];
    assert_eq!(BUILTIN_DATASETS.len(), published.len());
    for (builtin, (name, counts)) in BUILTIN_DATASETS.iter().zip(published) {
        let parsed = builtin.read(&ReadOptions::default()).unwrap();
        let data = &parsed.data;
        let actual = [
            data.row_count(),
            data.columns().len(),
            data.count_categorical_columns(),
            data.count_missing_values(),
            data.classes.len(),
        ];
        assert_eq!((builtin.name, actual, parsed.warnings), (name, counts, vec![]));
        assert!(
            detect_target_leaks(data).iter().all(|warning| warning.contains("duplicate")),
            "{name}: {:?}",
            detect_target_leaks(data)
        );
    }
}

/// The error of the rule that predicts the class with the highest `log_density`.
fn compute_bayes_error(data: &Dataset, log_density: impl Fn(usize, &[f64]) -> f64) -> f64 {
    let is_wrong = |&row: &usize| {
        let x: Vec<f64> = (0..data.columns().len()).map(|column| data.value(row, column)).collect();
        let densities: Vec<f64> = (0..data.classes.len()).map(|class| log_density(class, &x)).collect();
        densities.iter().any(|&density| density > densities[data.labels[row] as usize])
    };
    (0..data.row_count()).filter(is_wrong).count() as f64 / data.row_count() as f64
}

/// Breiman gives Bayes errors of 2.3%, 10.5%, 1.3% and about 14%.
#[test]
fn generators_have_the_published_bayes_errors() {
    let a = 2.0 / 20f64.sqrt();
    let normal = |x: &[f64], mean: &dyn Fn(usize) -> f64| {
        -x.iter().enumerate().map(|(i, x)| (x - mean(i)).powi(2)).sum::<f64>() / 2.0
    };
    let wave = |peak: usize, i: usize| 6usize.saturating_sub(peak.abs_diff(i + 1)) as f64;
    for (generator, published) in
        Generator::ALL.map(|(_, generator)| generator).into_iter().zip([0.023, 0.105, 0.013, 0.14])
    {
        let error = compute_bayes_error(&generator.generate_dataset(12_000, 1), |class, x| match (generator, class) {
            (Generator::Twonorm, _) => normal(x, &|_| [a, -a][class]),
            (Generator::Threenorm, 0) => ((normal(x, &|_| a).exp() + normal(x, &|_| -a).exp()) / 2.0).ln(),
            (Generator::Threenorm, _) => normal(x, &|i| [a, -a][i % 2]),
            (Generator::Ringnorm, 0) => normal(x, &|_| 0.0) / 4.0 - 20.0 * 2f64.ln(),
            (Generator::Ringnorm, _) => normal(x, &|_| a / 2.0),
            (Generator::Waveform, _) => {
                let (p, q) = [(7, 15), (7, 11), (15, 11)][class];
                let at = |u: f64| normal(x, &|i| u * wave(p, i) + (1.0 - u) * wave(q, i)).exp();
                (0..16).map(|step| at((f64::from(step) + 0.5) / 16.0)).sum::<f64>().ln()
            }
        });
        let standard_error = (published * (1.0 - published) / 12_000f64).sqrt();
        assert!((error - published).abs() < 4.0 * standard_error, "{generator:?}: {error}");
    }
}

#[test]
fn generated_rows_depend_on_the_seed_alone() {
    let few = Generator::Waveform.generate_dataset(9, 1);
    let many = Generator::Waveform.generate_dataset(30, 1);
    let other = Generator::Waveform.generate_dataset(9, 2);
    assert_eq!(few.value(8, 20), many.value(8, 20));
    assert_ne!(few.value(8, 20), other.value(8, 20));
    assert_eq!(many.compute_shape(), Generator::Waveform.compute_shape(30));
}
