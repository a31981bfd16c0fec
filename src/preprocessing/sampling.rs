//! The steps `oversample` and `undersample`, which change only the counts of the training rows.

use crate::data::dataset::Shape;
use crate::data::sample::Sample;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::Needs;
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::View;
use crate::numeric::range::Number;

/// The valid range of a sampler's `ratio`.
pub(crate) const RATIO_RANGE: Number = Number::Fraction;

/// The hyperparameters of [`Oversample`] and [`Undersample`].
#[derive(Clone, Copy, Debug)]
pub struct SamplingParams {
    /// The least size of the smallest class afterwards, as a fraction of the largest, in (0, 1]. Default: 1.
    pub ratio: f64,
}

impl Default for SamplingParams {
    fn default() -> Self {
        Self { ratio: 1.0 }
    }
}

/// For each class, the index in `train` of each copy of its rows.
pub(super) fn list_copies_by_class(train: &View) -> Vec<Vec<u32>> {
    let mut copies = vec![Vec::new(); train.data().classes.len()];
    for (index, &count) in train.sample().counts.iter().enumerate() {
        let class_copies = &mut copies[train.label_at(index)];
        for _ in 0..count {
            class_copies.push(index as u32);
        }
    }
    copies
}

/// Rounds down, as imbalanced-learn does. The margin absorbs the rounding error of products such as 0.29 * 100.
fn round_size(size: f64) -> usize {
    (size + 1e-9) as usize
}

/// The number of rows that each class needs to reach `ratio` times the size of the largest. An absent class needs none.
pub(super) fn count_missing_rows(copies_by_class: &[Vec<u32>], ratio: f64) -> Vec<usize> {
    let min_size = round_size(ratio * copies_by_class.iter().map(Vec::len).max().unwrap_or(0) as f64);
    copies_by_class
        .iter()
        .map(|copies| if copies.is_empty() { 0 } else { min_size.saturating_sub(copies.len()) })
        .collect()
}

fn create_step(train: &View, counts: Vec<u32>) -> FittedStep {
    FittedStep::from_sample(Sample::from_counts(train.row_indices().iter().copied().zip(counts)))
}

fn estimate_sampling_needs(shape: &Shape) -> Needs {
    let min_memory = 16 * shape.row_count as u64;
    Needs { seconds: 1e-8 * shape.row_count as f64, min_memory, useful_memory: min_memory }
}

/// Adds random copies of rows to each class that is smaller than `ratio` times the largest. It acts in fitting only.
#[derive(Clone, Debug)]
pub struct Oversample {
    params: SamplingParams,
}

impl Oversample {
    /// Validates `params`.
    pub fn new(params: SamplingParams) -> Result<Self> {
        RATIO_RANGE.validate("ratio", params.ratio)?;
        Ok(Self { params })
    }
}

impl Step for Oversample {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let copies_by_class = list_copies_by_class(train);
        let mut counts = train.sample().counts.clone();
        let mut rng = context.stream().to_rng();
        for (copies, missing_count) in
            copies_by_class.iter().zip(count_missing_rows(&copies_by_class, self.params.ratio))
        {
            for _ in 0..missing_count {
                counts[copies[rng.next_below(copies.len())] as usize] += 1;
            }
        }
        Ok(create_step(train, counts))
    }

    fn keeps_dataset(&self) -> bool {
        true
    }

    fn needs(&self, shape: &Shape) -> Needs {
        estimate_sampling_needs(shape)
    }

    fn estimate_transform_memory(&self, _: &Shape) -> u64 {
        0
    }
}

/// Removes random rows from each class that is larger than the smallest divided by `ratio`. It acts in fitting only.
#[derive(Clone, Debug)]
pub struct Undersample {
    params: SamplingParams,
}

impl Undersample {
    /// Validates `params`.
    pub fn new(params: SamplingParams) -> Result<Self> {
        RATIO_RANGE.validate("ratio", params.ratio)?;
        Ok(Self { params })
    }
}

impl Step for Undersample {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let copies_by_class = list_copies_by_class(train);
        let min_size = copies_by_class.iter().map(Vec::len).filter(|&size| size > 0).min().unwrap_or(0);
        let max_size = round_size(min_size as f64 / self.params.ratio);
        let mut counts = vec![0; train.row_indices().len()];
        let mut rng = context.stream().to_rng();
        for mut copies in copies_by_class {
            // A partial Fisher-Yates shuffle.
            for position in 0..max_size.min(copies.len()) {
                let drawn_position = position + rng.next_below(copies.len() - position);
                copies.swap(position, drawn_position);
                counts[copies[position] as usize] += 1;
            }
        }
        Ok(create_step(train, counts))
    }

    fn keeps_dataset(&self) -> bool {
        true
    }

    fn needs(&self, shape: &Shape) -> Needs {
        estimate_sampling_needs(shape)
    }

    fn estimate_transform_memory(&self, _: &Shape) -> u64 {
        0
    }
}
