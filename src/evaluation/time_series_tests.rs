//! The error rates of the test for forward-chaining splits, on simulated series.

use crate::data::dataset::Dataset;
use crate::data::timeline::Gap;
use crate::metrics::mean::RunningMean;
use crate::random::Stream;
use crate::resample::outer::Splits;
use crate::resample::resampling::{Resampling, align_timeline};
use crate::resample::splits::Split;
use crate::stats::corrected_t_test::{CorrectedTTest, compute_standard_deviation};
use crate::stats::inference::ALPHA;
use rayon::prelude::*;

const ROW_COUNT: usize = 420;
const TRIAL_COUNT: u64 = 1000;

/// The lag-one autocorrelations of a simulated data set.
#[derive(Clone, Copy, Debug)]
struct Process {
    /// That of the noise in the feature, and of the variable whose sign is the class.
    noise: f64,
    /// That of the distance between the class means, which is constant if this is `None`.
    drift: Option<f64>,
}

/// A stationary autoregressive series with variance 1.
fn generate_series(autocorrelation: f64, stream: Stream) -> Vec<f64> {
    let mut rng = stream.to_rng();
    let mut value = rng.next_normal();
    let innovation_sd = (1.0 - autocorrelation * autocorrelation).sqrt();
    let draw_next_value = |_| {
        value = autocorrelation * value + innovation_sd * rng.next_normal();
        value
    };
    (0..ROW_COUNT).map(draw_next_value).collect()
}

/// The accuracy of the nearest class mean on each of `splits`, for the feature `index`, whose class means are about
/// `±signal`.
fn score_feature(process: Process, splits: &[Split], signal: f64, trial: Stream, index: u64) -> Vec<f64> {
    let latent = generate_series(process.noise, trial.step("class", 0));
    let noise = generate_series(process.noise, trial.step("noise", index));
    let drift = process.drift.map(|autocorrelation| generate_series(autocorrelation, trial.step("drift", index)));
    let compute_value = |row: usize| {
        noise[row] + signal * latent[row].signum() * (1.0 + drift.as_ref().map_or(0.0, |drift| 0.5 * drift[row]))
    };
    let values: Vec<f64> = (0..ROW_COUNT).map(compute_value).collect();
    let get_class = |row: u32| usize::from(latent[row as usize] > 0.0);
    let mut class_means = [RunningMean::default(); 2];
    let mut training_count = 0;
    let score_split = |Split { train, test }: &Split| {
        // Each training set extends the previous one.
        for &row in &train.rows[training_count..] {
            class_means[get_class(row)].add_value(values[row as usize]);
        }
        training_count = train.rows.len();
        let [first, second] = class_means.map(|mean| mean.get_mean().unwrap_or(f64::INFINITY));
        let predict_class = |value: f64| usize::from((value - second).abs() < (value - first).abs());
        let correct_count = test.iter().filter(|&&row| predict_class(values[row as usize]) == get_class(row)).count();
        correct_count as f64 / test.len() as f64
    };
    splits.iter().map(score_split).collect()
}

fn list_splits(fold_count: usize) -> Vec<Split> {
    let mut data = Dataset::from_numeric_columns(vec![vec![0.0; ROW_COUNT]], vec![0; ROW_COUNT]);
    let resampling = Resampling::time_series(fold_count, Gap::Instants(0)).unwrap();
    align_timeline(&mut data, resampling.method());
    let splits = Splits::generate(data.into(), "data", resampling, 0).unwrap();
    splits.list_ids().into_iter().map(|id| splits.get_split(id)).collect()
}

/// The fractions of the trials in which this test, and the paired t-test, find two features different.
fn compute_rejection_rates(process: Process, fold_count: usize, signals: [f64; 2]) -> [f64; 2] {
    let splits = list_splits(fold_count);
    let tests = [CorrectedTTest::for_periods(fold_count), CorrectedTTest::new(fold_count, 0.0)].map(Option::unwrap);
    let run_trial = |trial: u64| {
        let [first, second] =
            [0, 1].map(|index| score_feature(process, &splits, signals[index], Stream::new(trial), index as u64));
        tests.map(|test| test.test_difference(&first, &second).p < ALPHA)
    };
    let rejections: Vec<[bool; 2]> = (0..TRIAL_COUNT).into_par_iter().map(run_trial).collect();
    let rates = [0, 1].map(|index| rejections.iter().filter(|trial| trial[index]).count() as f64 / TRIAL_COUNT as f64);
    println!("{process:?}, {fold_count} folds, signals {signals:?}: {rates:?}");
    rates
}

#[test]
fn the_test_for_periods_keeps_its_level_under_serial_dependence_and_has_power() {
    let independent = Process { noise: 0.0, drift: None };
    let autocorrelated = Process { noise: 0.8, drift: None };
    let drifting = Process { noise: 0.0, drift: Some(0.97) };
    let rates = [(independent, 5), (autocorrelated, 5), (drifting, 5), (drifting, 20)]
        .map(|(process, fold_count)| compute_rejection_rates(process, fold_count, [0.8, 0.8]));
    let [power, _] = compute_rejection_rates(independent, 5, [0.8, 0.2]);
    let sampling_error = (ALPHA * (1.0 - ALPHA) / TRIAL_COUNT as f64).sqrt();
    assert!(rates.iter().all(|[rate, _]| *rate <= ALPHA + 2.0 * sampling_error), "{rates:?}");
    assert!(rates[3][1] > 2.0 * ALPHA, "the drift is too weak to invalidate the paired t-test");
    assert!(power > 0.7);
}

#[test]
fn up_to_five_periods_have_twice_the_variance_of_the_paired_t_test() {
    let values = [0.71, 0.64, 0.8, 0.77, 0.6];
    let interval = CorrectedTTest::for_periods(5).unwrap().compute_interval(&values);
    // scipy.stats.t.ppf(0.975, 4)
    let half_width = 2.7764451051977934 * compute_standard_deviation(&values).unwrap() * (2.0_f64 / 5.0).sqrt();
    assert!((interval.high - 0.704 - half_width).abs() < 1e-9 && (0.704 - interval.low - half_width).abs() < 1e-9);
}
