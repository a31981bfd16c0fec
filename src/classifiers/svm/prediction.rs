//! Prediction with a kernel SVM, one strip of test rows at a time, in bounded scratch memory.

use super::binary_svm::{BinarySvmRef, PairwiseSvms};
use super::coupling::couple_probabilities;
use super::kernel::Kernel;
use super::panel::{BATCH_LEN, Strip, get_strip_len};
use crate::classifiers::one_vs_one::ClassPairs;
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::model_selection::platt::PlattSigmoid;
use crate::numeric::block::{BLOCK_LEN, Block, ROWS_PER_GROUP, RowBuffer, add_weighted_rows};
use crate::numeric::float::Float;
use crate::preprocessing::feature_matrix::FeatureMatrix;
use std::sync::{Mutex, PoisonError};

/// The target size of the features, margins and votes of one strip.
const STRIP_BYTES: usize = 2 << 20;

/// The number of pairs that are summed between two checks of the timeout.
const PAIRS_PER_TIMEOUT_CHECK: usize = 1024;

/// Receives the index of a pair and its margin for each row of the strip, by ascending pair.
type MarginSink<'a> = &'a mut dyn FnMut(usize, &[f64]);

/// The parts of a model that prediction reads.
pub(crate) struct Predictor<'a, T> {
    /// The encoded training rows, among which `svms` identifies its support vectors by position.
    pub training_features: &'a FeatureMatrix<T>,
    pub kernel: Kernel,
    pub class_pairs: &'a ClassPairs,
    pub svms: &'a PairwiseSvms,
    /// One for each pair, if the scores are probabilities.
    pub sigmoids: Option<&'a [PlattSigmoid]>,
}

struct StripPlan {
    strip_len: usize,
    /// The peak memory of predicting one strip.
    scratch_bytes: usize,
}

impl<T: Float> Predictor<'_, T> {
    /// Predicts the `rows` of `data`, which is any data set with the training schema. Its labels are not read.
    pub(crate) fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let kind = if self.sigmoids.is_some() { ScoreKind::Probability } else { ScoreKind::Margin };
        let scores = vec![0.0; rows.len() * class_count];
        let output = Mutex::new(Predictions { labels: vec![0; rows.len()], scores, class_count, kind });
        let StripPlan { strip_len, scratch_bytes } = self.plan_strips(class_count);
        context.map_within_memory(rows.len().div_ceil(strip_len), scratch_bytes as u64, |strip_index, context| {
            let start = strip_index * strip_len;
            let strip = self.predict_strip(data, &rows[start..rows.len().min(start + strip_len)], context)?;
            let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
            output.labels[start..][..strip.labels.len()].copy_from_slice(&strip.labels);
            output.scores[start * class_count..][..strip.scores.len()].copy_from_slice(&strip.scores);
            Ok(())
        })?;
        Ok(output.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls `visit` with the index of each pair, the index of each of `rows`, and their margin.
    pub(super) fn visit_margins(
        &self,
        data: &Dataset,
        rows: &[u32],
        context: &FitContext,
        mut visit: impl FnMut(usize, usize, f64),
    ) -> FitResult<()> {
        let StripPlan { strip_len, .. } = self.plan_strips(data.classes.len());
        for (start, rows) in (0..).step_by(strip_len).zip(rows.chunks(strip_len)) {
            self.compute_margins(&self.encode_strip(data, rows), context, &mut |pair, margins| {
                for (index, &margin) in (start..).zip(&margins[..rows.len()]) {
                    visit(pair, index, margin);
                }
            })?;
        }
        Ok(())
    }

    /// The bytes, per test row, of its kernel values with all support vectors.
    fn kernel_bytes_per_row(&self) -> usize {
        self.svms.support_positions.len() * size_of::<T>()
    }

    /// The bytes, per test row, of its margins for all pairs.
    fn margin_bytes_per_row(&self) -> usize {
        self.svms.pair_count() * size_of::<f64>()
    }

    fn plan_strips(&self, class_count: usize) -> StripPlan {
        let layout = &self.training_features.layout;
        // These bytes are allocated for whole blocks of rows, padding included.
        let bytes_per_padded_row = self.kernel_bytes_per_row().min(self.margin_bytes_per_row())
            + 2 * layout.common_features.len() * size_of::<T>();
        let is_coupled = self.sigmoids.is_some();
        let score_bytes_per_row = 24 * class_count + if is_coupled { self.margin_bytes_per_row() } else { 0 };
        let block_bytes = BLOCK_LEN * (bytes_per_padded_row + score_bytes_per_row);
        let padded_len = BLOCK_LEN * (STRIP_BYTES / block_bytes).clamp(1, get_strip_len(layout) / BLOCK_LEN);
        let strip_len = if is_coupled { (STRIP_BYTES / score_bytes_per_row).clamp(1, padded_len) } else { padded_len };
        let coupling_bytes = if is_coupled { class_count * class_count * size_of::<f64>() } else { 0 };
        let scratch_bytes = padded_len * bytes_per_padded_row + strip_len * score_bytes_per_row + coupling_bytes;
        StripPlan { strip_len, scratch_bytes }
    }

    fn encode_strip(&self, data: &Dataset, rows: &[u32]) -> Strip<T> {
        let features = FeatureMatrix::new(&self.training_features.layout, data, rows);
        Strip::new(&features, &(0..rows.len() as u32).collect::<Vec<_>>())
    }

    fn predict_strip(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let row_count = rows.len();
        let strip = self.encode_strip(data, rows);
        let Some(sigmoids) = self.sigmoids else {
            let mut votes = self.class_pairs.start_vote(row_count);
            self.compute_margins(&strip, context, &mut |pair, margins| votes.add_margins(pair, &margins[..row_count]))?;
            return Ok(votes.into_predictions());
        };
        let mut all_margins = Vec::with_capacity(self.svms.pair_count() * row_count);
        self.compute_margins(&strip, context, &mut |_, margins| all_margins.extend(&margins[..row_count]))?;
        let class_count = data.classes.len();
        let mut scores = vec![0.0; row_count * class_count];
        for (row, scores) in scores.chunks_exact_mut(class_count).enumerate() {
            context.check()?;
            let get_logit = |pair: usize| sigmoids[pair].compute_logit(all_margins[pair * row_count + row]);
            couple_probabilities(self.class_pairs.seen_classes(), get_logit, scores);
        }
        Ok(Predictions::from_scores(scores, class_count, ScoreKind::Probability))
    }

    /// Stores either all margins or all kernel values, whichever take less memory. Both give the same bits.
    fn compute_margins(&self, strip: &Strip<T>, context: &FitContext, sink: MarginSink) -> FitResult<()> {
        if self.kernel_bytes_per_row() < self.margin_bytes_per_row() {
            self.compute_margins_by_pair(strip, context, sink)
        } else {
            self.compute_margins_by_batch(strip, context, sink)
        }
    }

    /// Adds the kernel values of one batch of support vectors at a time to the margins of all pairs.
    fn compute_margins_by_batch(&self, strip: &Strip<T>, context: &FitContext, sink: MarginSink) -> FitResult<()> {
        let block_count = strip.block_count();
        let mut remaining: Vec<BinarySvmRef> = self.svms.iter().collect();
        let mut margins: Vec<Block<f64>> = Vec::with_capacity(remaining.len() * block_count);
        margins.extend(remaining.iter().flat_map(|svm| (0..block_count).map(|_| Block([svm.bias; BLOCK_LEN]))));
        let mut buffer = RowBuffer::default();
        let mut kernel_rows = buffer.reserve_rows(BATCH_LEN, block_count);
        for (batch, positions) in self.svms.support_positions.chunks(BATCH_LEN).enumerate() {
            context.check()?;
            strip.compute_kernel_rows(self.kernel, &self.training_features.select_rows(positions), &mut kernel_rows, 0);
            for (svm, margins) in remaining.iter_mut().zip(margins.chunks_exact_mut(block_count)) {
                if svm.peek_batch() == Some(batch) {
                    add_batch(svm.take_batch(batch), &kernel_rows, margins);
                }
            }
        }
        for (pair, margins) in margins.chunks_exact(block_count).enumerate() {
            sink(pair, Block::as_elements(margins));
        }
        Ok(())
    }

    /// Computes the kernel values of all support vectors, and then the margins of one pair at a time.
    fn compute_margins_by_pair(&self, strip: &Strip<T>, context: &FitContext, sink: MarginSink) -> FitResult<()> {
        let support_positions = &self.svms.support_positions;
        let mut buffer = RowBuffer::default();
        let mut kernel_rows = buffer.reserve_rows(support_positions.len(), strip.block_count());
        for (positions, kernel_rows) in support_positions.chunks(BATCH_LEN).zip(kernel_rows.chunks_mut(BATCH_LEN)) {
            context.check()?;
            strip.compute_kernel_rows(self.kernel, &self.training_features.select_rows(positions), kernel_rows, 0);
        }
        let mut margins = Block::allocate_zeroed(strip.block_count() * BLOCK_LEN);
        for (pair, mut svm) in self.svms.iter().enumerate() {
            if pair % PAIRS_PER_TIMEOUT_CHECK == 0 {
                context.check()?;
            }
            margins.fill(Block([svm.bias; BLOCK_LEN]));
            while let Some(batch) = svm.peek_batch() {
                add_batch(svm.take_batch(batch), &kernel_rows[batch * BATCH_LEN..], &mut margins);
            }
            sink(pair, Block::as_elements(&margins));
        }
        Ok(())
    }
}

/// Adds the weighted kernel rows of `entries`, which are all in one batch, to `margins`. `kernel_rows` starts with
/// that batch. One call per group rounds as a single call would, and needs no allocation.
fn add_batch<T: Float>(entries: BinarySvmRef, kernel_rows: &[&mut [Block<T>]], margins: &mut [Block<f64>]) {
    let groups = entries.support_indices.chunks(ROWS_PER_GROUP).zip(entries.coefficients.chunks(ROWS_PER_GROUP));
    for (indices, coefficients) in groups {
        let mut rows: [&[Block<T>]; ROWS_PER_GROUP] = [&[]; ROWS_PER_GROUP];
        let mut weights = [T::default(); ROWS_PER_GROUP];
        for (member, (&index, &coefficient)) in indices.iter().zip(coefficients).enumerate() {
            rows[member] = kernel_rows[index as usize % BATCH_LEN];
            weights[member] = T::from_f64(coefficient);
        }
        add_weighted_rows(&rows[..indices.len()], &weights[..indices.len()], margins);
    }
}
