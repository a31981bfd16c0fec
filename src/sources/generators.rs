//! Breiman's synthetic problems: twonorm, threenorm and ringnorm from "Bias, variance, and arcing
//! classifiers" (1996), and waveform from "Classification and regression trees" (1984).

use crate::data::dataset::{Dataset, Shape};
use crate::data::positive_class::choose_positive_class;
use crate::data::schema::{ColumnRole, ColumnType, DEFAULT_TARGET_NAME};
use crate::error::Result;
use crate::io::limits;
use crate::io::options::ReadOptions;
use crate::random::{Rng, Stream};
use crate::system::memory::allocate_zeros;
use crate::system::resources::MemoryLimit;

const ROWS_PER_TASK: usize = 1024;

/// A generator of synthetic data, with equally frequent classes. The discriminants are hashed into seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    /// Two unit normals in 20 dimensions.
    Twonorm,
    /// Two unit normals against a third, in 20 dimensions.
    Threenorm,
    /// A unit normal inside a wider one, in 20 dimensions.
    Ringnorm,
    /// Three classes, each a noisy mixture of two of three triangular waves, in 21 dimensions.
    Waveform,
}

impl Generator {
    /// Every generator, by its name in a spec.
    pub const ALL: [(&'static str, Self); 4] = [
        ("twonorm", Self::Twonorm),
        ("threenorm", Self::Threenorm),
        ("ringnorm", Self::Ringnorm),
        ("waveform", Self::Waveform),
    ];

    /// The name in a spec.
    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// The shape of a data set of `row_count` rows.
    pub(crate) fn compute_shape(self, row_count: usize) -> Shape {
        let column_count = if self == Self::Waveform { 21 } else { 20 };
        let class_count = if self == Self::Waveform { 3 } else { 2 };
        Shape {
            row_count,
            column_count,
            encoded_column_count: column_count,
            cells_per_row: column_count as f64,
            is_sparse: false,
            class_count,
            largest_pair_fraction: 2.0 / class_count as f64,
            text_column_count: 0,
            text_bytes_per_row: 0.0,
        }
    }

    /// Fails if `row_count` rows exceed the memory limit of `options`.
    pub(crate) fn validate_memory(self, row_count: usize, options: &ReadOptions) -> Result<()> {
        let row_bytes =
            (self.compute_shape(row_count).column_count * size_of::<f64>()) as u64 + limits::ROW_OVERHEAD_BYTES;
        limits::check_memory(row_count as u64 * row_bytes, MemoryLimit::new(options.memory_limit))
    }

    /// Draws `row_count` rows. Row `i` has class `i` modulo the class count, and a smaller `row_count` gives a prefix.
    pub fn generate_dataset(self, row_count: usize, seed: u64) -> Dataset {
        let shape = self.compute_shape(row_count);
        let mut rng = Stream::new(seed).step("generate", self as u64).to_rng();
        let labels: Vec<u32> = (0..row_count).map(|row| (row % shape.class_count) as u32).collect();
        let mut columns: Vec<Vec<f64>> = (0..shape.column_count).map(|_| allocate_zeros(row_count)).collect();
        let mut column_chunks: Vec<_> = columns.iter_mut().map(|column| column.chunks_mut(ROWS_PER_TASK)).collect();
        // All rows come from one random stream, so this thread skips ahead to the position where each task starts.
        rayon::scope(|scope| {
            for labels in labels.chunks(ROWS_PER_TASK) {
                let mut task_rng = rng.clone();
                let mut chunks: Vec<_> = column_chunks.iter_mut().filter_map(Iterator::next).collect();
                scope.spawn(move |_| {
                    for (row, &class) in labels.iter().enumerate() {
                        let mixture = task_rng.next_uniform();
                        for (feature, chunk) in chunks.iter_mut().enumerate() {
                            chunk[row] = self.draw_value(class, feature, mixture, &mut task_rng);
                        }
                    }
                });
                for _ in labels {
                    rng.next_uniform();
                    rng.skip_normals(shape.column_count);
                }
            }
        });
        let mut data = Dataset::from_numeric_columns(columns, labels);
        data.schema_mut().add_column(DEFAULT_TARGET_NAME, ColumnType::Categorical, ColumnRole::Target);
        data.positive = choose_positive_class(&data.classes, &data.count_rows_per_class(), None).unwrap_or_default();
        data
    }

    /// Draws one feature value from a normal distribution. `mixture` is a uniform number, drawn once per row.
    fn draw_value(self, class: u32, feature: usize, mixture: f64, rng: &mut Rng) -> f64 {
        let shift = 2.0 / 20f64.sqrt();
        let select_shift = |is_positive: bool| if is_positive { shift } else { -shift };
        let wave = |peak: f64| (6.0 - (feature as f64 + 1.0 - peak).abs()).max(0.0);
        let mean = match (self, class) {
            (Self::Twonorm, _) => select_shift(class == 0),
            (Self::Threenorm, 0) => select_shift(mixture < 0.5),
            (Self::Threenorm, _) => select_shift(feature.is_multiple_of(2)),
            (Self::Ringnorm, 0) => 0.0,
            (Self::Ringnorm, _) => shift / 2.0,
            (Self::Waveform, _) => {
                let [first_peak, second_peak] = [[7.0, 15.0], [7.0, 11.0], [15.0, 11.0]][class as usize];
                mixture * wave(first_peak) + (1.0 - mixture) * wave(second_peak)
            }
        };
        let deviation = if self == Self::Ringnorm && class == 0 { 2.0 } else { 1.0 };
        mean + deviation * rng.next_normal()
    }
}
