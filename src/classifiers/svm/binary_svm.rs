//! Fitted binary SVMs: one at a time, and those of all pairs of classes as a sparse matrix.

use super::panel::BATCH_LEN;
use crate::data::csr_matrix::CsrMatrix;

/// The bytes of one support vector in one binary SVM: an index and a coefficient.
pub(crate) const ENTRY_BYTES: usize = size_of::<u32>() + size_of::<f64>();

/// Rows of the training matrix with one weight each, in the order of summation.
#[derive(Default)]
pub(crate) struct WeightedRows {
    pub positions: Vec<u32>,
    pub weights: Vec<f64>,
}

impl WeightedRows {
    /// The rows whose weight is not 0, reordered so that the signs alternate. That keeps the partial sums of a
    /// kernel expansion small, and so their rounding errors.
    pub(crate) fn interleave_signs(positions: &[u32], weights: &[f64]) -> Self {
        let (positive, negative): (Vec<usize>, Vec<usize>) =
            (0..weights.len()).filter(|&index| weights[index] != 0.0).partition(|&index| weights[index] > 0.0);
        let (positions, weights) = (0..positive.len().max(negative.len()))
            .flat_map(|rank| [positive.get(rank), negative.get(rank)])
            .flatten()
            .map(|&index| (positions[index], weights[index]))
            .unzip();
        Self { positions, weights }
    }
}

/// The decision function of one pair of classes: the sum of weight x K(support vector, x), plus the bias.
pub(crate) struct BinarySvm {
    /// The support vectors with their dual coefficients.
    pub support: WeightedRows,
    pub bias: f64,
}

/// One binary SVM of a [`PairwiseSvms`], or a part of its entries.
#[derive(Clone, Copy)]
pub(crate) struct BinarySvmRef<'a> {
    /// Indices into [`PairwiseSvms::support_positions`], sorted by batch: the index divided by [`BATCH_LEN`].
    pub support_indices: &'a [u32],
    pub coefficients: &'a [f64],
    pub bias: f64,
}

impl BinarySvmRef<'_> {
    /// The batch of its first entry.
    pub(crate) fn peek_batch(&self) -> Option<usize> {
        self.support_indices.first().map(|&index| index as usize / BATCH_LEN)
    }

    /// Removes and returns its leading entries that belong to `batch`.
    pub(crate) fn take_batch(&mut self, batch: usize) -> Self {
        let Self { support_indices, coefficients, bias } = *self;
        let count = support_indices.iter().take_while(|&&index| index as usize / BATCH_LEN == batch).count();
        *self = Self { support_indices: &support_indices[count..], coefficients: &coefficients[count..], bias };
        Self { support_indices: &support_indices[..count], coefficients: &coefficients[..count], bias }
    }
}

/// The binary SVMs of all pairs of classes, in the order of the pairs.
pub(crate) struct PairwiseSvms {
    /// The position of each distinct support vector, in order of first use.
    pub support_positions: Vec<u32>,
    /// One row per pair and one column per support vector. Within a row, columns are sorted only by batch.
    coefficients: CsrMatrix,
    biases: Vec<f64>,
}

impl PairwiseSvms {
    /// The number of binary SVMs.
    pub(crate) fn pair_count(&self) -> usize {
        self.biases.len()
    }

    /// The number of support vectors, summed over the binary SVMs.
    pub(crate) fn entry_count(&self) -> usize {
        self.coefficients.entry_count()
    }

    /// The binary SVM of the pair at `pair_index`.
    pub(crate) fn get_svm(&self, pair_index: usize) -> BinarySvmRef<'_> {
        let (support_indices, coefficients) = self.coefficients.get_row(pair_index);
        BinarySvmRef { support_indices, coefficients, bias: self.biases[pair_index] }
    }

    /// Every binary SVM.
    pub(crate) fn iter(&self) -> impl Iterator<Item = BinarySvmRef<'_>> {
        (0..self.pair_count()).map(|pair_index| self.get_svm(pair_index))
    }

    /// The positions of the support vectors of `svm`.
    pub(crate) fn list_positions(&self, svm: BinarySvmRef) -> Vec<u32> {
        svm.support_indices.iter().map(|&index| self.support_positions[index as usize]).collect()
    }
}

/// Builds a [`PairwiseSvms`] one pair at a time.
pub(crate) struct PairwiseSvmsBuilder {
    svms: PairwiseSvms,
    /// For each position, its index in [`PairwiseSvms::support_positions`].
    support_indices: Vec<Option<u32>>,
}

impl PairwiseSvmsBuilder {
    /// A builder for `pair_count` binary SVMs on a training matrix of `row_count` rows.
    pub(crate) fn new(pair_count: usize, row_count: usize) -> Self {
        let mut coefficients = CsrMatrix::default();
        coefficients.row_starts.reserve_exact(pair_count);
        let svms = PairwiseSvms { support_positions: Vec::new(), coefficients, biases: Vec::with_capacity(pair_count) };
        Self { svms, support_indices: vec![None; row_count] }
    }

    /// [`PairwiseSvms::entry_count`] so far.
    pub(crate) fn entry_count(&self) -> usize {
        self.svms.entry_count()
    }

    /// Appends the binary SVM of the next pair.
    pub(crate) fn push_svm(&mut self, svm: &BinarySvm) {
        let PairwiseSvms { support_positions, coefficients, biases } = &mut self.svms;
        let mut entries = Vec::with_capacity(svm.support.positions.len());
        for (&position, &coefficient) in svm.support.positions.iter().zip(&svm.support.weights) {
            let index = *self.support_indices[position as usize].get_or_insert_with(|| {
                support_positions.push(position);
                support_positions.len() as u32 - 1
            });
            entries.push((index, coefficient));
        }
        // A stable sort keeps the alternating signs within a batch.
        entries.sort_by_key(|&(index, _)| index as usize / BATCH_LEN);
        coefficients.column_indices.extend(entries.iter().map(|&(index, _)| index));
        coefficients.values.extend(entries.iter().map(|&(_, coefficient)| coefficient));
        coefficients.finish_row();
        biases.push(svm.bias);
    }

    /// The result, without spare capacity.
    pub(crate) fn into_svms(mut self) -> PairwiseSvms {
        self.svms.support_positions.shrink_to_fit();
        self.svms.coefficients.column_indices.shrink_to_fit();
        self.svms.coefficients.values.shrink_to_fit();
        self.svms
    }
}
