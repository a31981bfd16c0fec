//! Single fits with linfa's beside them, the metrics, and the reader, all on one thread.

use criterion::{Criterion, Throughput};
use foldwise::bench_support::{Generator, parse_file};
use foldwise::classifiers::{
    Bagging, BaggingParams, DecisionTree, LinfaBagging, LinfaBaggingParams, LinfaSvm, LinfaTree, Svm,
};
use foldwise::data::{Dataset, Sample};
use foldwise::error::Result;
use foldwise::learn::{FitContext, Learner, View};
use foldwise::metrics::{Metric, Predictions, ScoreKind, Truth};
use foldwise::random::Stream;
use foldwise::sources::load_builtin;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

/// Numeric columns with two classes and with three, and categorical columns with missing values.
fn create_datasets() -> [(&'static str, Arc<Dataset>); 3] {
    [
        ("threenorm", Generator::Threenorm.generate_dataset(2000, 0)),
        ("waveform", Generator::Waveform.generate_dataset(2000, 0)),
        ("soybean", load_builtin("soybean").expect("a built-in data set").data),
    ]
    .map(|(name, data)| (name, Arc::new(data)))
}

/// Fits on nine rows in ten and predicts the others. No cache is shared between fits.
fn bench_fits(criterion: &mut Criterion, group: &str, ours: &dyn Learner, linfa: &dyn Learner) {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(criterion::SamplingMode::Flat);
    for (data_name, data) in create_datasets() {
        let (test, train): (Vec<u32>, Vec<u32>) = (0..data.row_count() as u32).partition(|row| row % 10 == 0);
        for (name, learner) in [("foldwise", ours), ("linfa", linfa)] {
            group.bench_function(format!("{data_name}/{name}"), |bencher| {
                bencher.iter(|| {
                    let train = View::from_dataset(data.clone()).select_fold(Sample::from_rows(train.clone()));
                    let context = FitContext::new(Stream::new(0));
                    let model = learner.fit(&train, &context).expect("a model");
                    model.predict(&data, &test, &context).expect("predictions")
                });
            });
        }
    }
}

fn bench_metrics(criterion: &mut Criterion) {
    const ROW_COUNT: usize = 100_000;
    let mut group = criterion.benchmark_group("metrics");
    group.throughput(Throughput::Elements(ROW_COUNT as u64));
    let mut rng = Stream::new(0).to_rng();
    for classes in [2, 10] {
        let labels: Vec<u32> = (0..ROW_COUNT).map(|_| rng.next_below(classes) as u32).collect();
        let is_true_class = |cell: usize| labels[cell / classes] as usize == cell % classes;
        let scores = (0..ROW_COUNT * classes).map(|cell| rng.next_normal() + f64::from(is_true_class(cell))).collect();
        let predictions = Predictions::from_scores(scores, classes, ScoreKind::Margin);
        let truth = Truth { labels: &labels, weights: None, positive: (classes == 2).then_some(1) };
        for name in ["f1", "auc", "average_precision"] {
            let metric = Metric::from_name(name).expect("a metric");
            group.bench_function(format!("{classes} classes/{name}"), |bencher| {
                bencher.iter(|| metric.score_predictions(&predictions, truth).expect("a defined value"));
            });
        }
    }
}

fn bench_readers(criterion: &mut Criterion) {
    let data = Generator::Waveform.generate_dataset(20_000, 0);
    let mut csv = data.columns().iter().map(|column| format!("{},", column.name)).collect::<String>() + "class\n";
    let mut libsvm = String::new();
    for (row, label) in data.labels.iter().enumerate() {
        _ = write!(libsvm, "{label}");
        for column in 0..data.columns().len() {
            _ = write!(csv, "{:.4},", data.value(row, column));
            _ = write!(libsvm, " {}:{:.4}", column + 1, data.value(row, column));
        }
        _ = writeln!(csv, "wave{label}");
        libsvm.push('\n');
    }
    let directory = tempfile::tempdir().expect("a temporary directory");
    let mut group = criterion.benchmark_group("reader");
    for (format, text) in [("csv", csv), ("libsvm", libsvm)] {
        let path = directory.path().join("waveform").with_extension(format);
        std::fs::write(&path, &text).expect("a temporary file");
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function(format, |bencher| bencher.iter(|| parse_file(&path).expect("a readable file")));
    }
}

fn main() -> Result<()> {
    // linfa uses one thread, so foldwise gets no more.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("the first pool");
    let short_runs = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(500));
    let criterion = &mut short_runs.measurement_time(Duration::from_secs(2)).configure_from_args();
    bench_fits(criterion, "tree", &DecisionTree::new(Default::default())?, &LinfaTree::new(Default::default())?);
    bench_fits(criterion, "svm", &Svm::new(Default::default())?, &LinfaSvm::new(Default::default())?);
    let bagging = Bagging::new(BaggingParams { members: 10, ..Default::default() })?;
    let linfa_bagging = LinfaBagging::new(LinfaBaggingParams { members: 10, ..Default::default() })?;
    bench_fits(criterion, "bagging", &bagging, &linfa_bagging);
    bench_metrics(criterion);
    bench_readers(criterion);
    criterion.final_summary();
    Ok(())
}
