//! Fits an estimator in a worker, and predicts with it there.
//!
//! The estimator's labels are 0, 1, ... for the classes of the training rows, as XGBoost requires. They follow the
//! sorted names, as in scikit-learn, so that ties are broken alike and the labels 0 and 1 keep their meaning.

use super::estimator::Estimator;
use super::pool::Pool;
use super::protocol::{Description, FitSettings, ObjectId, Reply, Request};
use super::table::{Encoding, TableKey};
use super::worker::{ObjectHandle, RequestError, RequestResult, Worker};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A warm-up takes about this many rows, and at least the minimum of each class that has them.
const WARM_UP_ROW_COUNT: usize = 60;
const MIN_WARM_UP_ROWS_PER_CLASS: usize = 6;

/// The input of one fit. It has no [`View`], since a model that held one could not be in that view's cache.
pub(super) struct Training {
    pub estimator: Arc<Estimator>,
    pub data: Arc<Dataset>,
    sample: Arc<Sample>,
    /// Of one copy of each row.
    weights: Option<Vec<f64>>,
    pub encoding: Encoding,
    table_key: TableKey,
    /// The class index of each of the estimator's labels.
    pub classes: Vec<usize>,
    seed: u32,
}

/// The rows of one call of `fit`, each as often as it was drawn.
#[derive(Default)]
struct LabeledRows {
    rows: Vec<u32>,
    labels: Vec<i64>,
    weights: Vec<f64>,
}

/// The indices of the classes that occur in `train`, by ascending number if all names are numbers and else by name.
fn list_sorted_classes(train: &View) -> Vec<usize> {
    let names = &train.data().classes;
    let mut is_present = vec![false; names.len()];
    for index in 0..train.row_indices().len() {
        is_present[train.label_at(index)] = true;
    }
    let mut classes: Vec<usize> = (0..names.len()).filter(|&class| is_present[class]).collect();
    match names.iter().map(|name| name.parse()).collect::<Result<Vec<f64>, _>>() {
        Ok(numbers) => classes.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b])),
        Err(_) => classes.sort_by_key(|&class| &names[class]),
    }
    classes
}

impl Training {
    pub(super) fn new(estimator: Arc<Estimator>, train: &View, context: &FitContext) -> FitResult<Self> {
        let (encoding, table_key) = Encoding::fit(estimator.params.input, train, context)?;
        Ok(Self {
            estimator,
            data: train.data().clone(),
            sample: train.sample().clone(),
            weights: train.weights().map(<[f64]>::to_vec),
            encoding,
            table_key,
            classes: list_sorted_classes(train),
            seed: context.stream().to_portable_seed(),
        })
    }

    /// The bytes that it holds, excluding the data set and the encoder.
    pub(super) fn measure_memory(&self) -> u64 {
        (size_of::<Self>() + self.sample.rows.len() * if self.weights.is_some() { 16 } else { 8 }) as u64
    }

    /// Fails if the estimator would receive a dense table of `row_count` rows that exceeds the memory grant.
    pub(super) fn require_table_memory(
        &self,
        row_count: usize,
        description: &Description,
        context: &FitContext,
    ) -> FitResult<()> {
        if self.encoding.is_sparse() && !description.rejects_sparse {
            return Ok(());
        }
        context
            .require_memory(description.base_bytes + 8 * (row_count * self.encoding.count_columns(&self.data)) as u64)
    }

    /// The first `max_rows_per_class` rows of each class.
    fn list_rows(&self, max_rows_per_class: usize) -> LabeledRows {
        let mut label_by_class = vec![0; self.data.classes.len()];
        for (label, &class) in self.classes.iter().enumerate() {
            label_by_class[class] = label;
        }
        let mut row_counts = vec![0; self.classes.len()];
        let mut listed = LabeledRows::default();
        for (index, (row, count)) in self.sample.iter().enumerate() {
            let label = label_by_class[self.data.labels[row as usize] as usize];
            for _ in 0..(count as usize).min(max_rows_per_class - row_counts[label]) {
                row_counts[label] += 1;
                listed.rows.push(row);
                listed.labels.push(label as i64);
                listed.weights.extend(self.weights.as_ref().map(|weights| weights[index]));
            }
        }
        listed
    }

    /// Fits the estimator in the worker of `slot`. The elapsed time of that request alone is added to `context`.
    pub(super) fn fit_estimator(
        &self,
        pool: &Pool,
        slot: &mut Option<Worker>,
        description: &Description,
        context: &FitContext,
    ) -> FitResult<(ObjectHandle, Reply)> {
        if !pool.get_or_start_worker(slot)?.prepared_classes.contains(&description.class_names) {
            self.prepare_worker(pool, slot, description, context)?;
        }
        pool.run_on_worker(slot, context, |worker| {
            self.fit_rows(worker, &self.list_rows(usize::MAX), description, context)
        })
    }

    /// Imports the estimator, and fits it on a few rows so that no timed fit pays for lazy imports or compilation.
    ///
    /// So few rows can fail where all succeed. An exception is therefore ignored, and a lost worker is replaced.
    fn prepare_worker(
        &self,
        pool: &Pool,
        slot: &mut Option<Worker>,
        description: &Description,
        context: &FitContext,
    ) -> FitResult<()> {
        loop {
            pool.run_on_worker(slot, context, |worker| self.estimator.import_in_worker(worker))?;
            let worker = pool.get_or_start_worker(slot)?;
            worker.prepared_classes.insert(description.class_names.clone());
            if !self.estimator.can_warm_up.load(Relaxed) {
                return Ok(());
            }
            let context = &context.with_new_counters();
            let rows = self.list_rows((WARM_UP_ROW_COUNT / self.classes.len()).max(MIN_WARM_UP_ROWS_PER_CLASS));
            let result = self
                .fit_rows(worker, &rows, description, context)
                .and_then(|(model, _)| self.predict_rows(worker, &model, &self.data, &rows.rows, true, context));
            if !matches!(result, Err(RequestError::WorkerLost { .. })) {
                return Ok(());
            }
            self.estimator.can_warm_up.store(false, Relaxed);
            *slot = None;
        }
    }

    fn fit_rows(
        &self,
        worker: &mut Worker,
        LabeledRows { rows, labels, weights }: &LabeledRows,
        description: &Description,
        context: &FitContext,
    ) -> RequestResult<(ObjectHandle, Reply)> {
        let table = self.get_or_send_table(worker, context)?;
        let settings = &FitSettings {
            constructor: self.estimator.constructor(),
            seed: self.seed,
            classes: self.classes.iter().map(|&class| self.data.classes[class].as_str()).collect(),
            all_classes: if description.has_class_weights { &self.data.classes } else { &[] },
            score_method: description.score_method,
            weight_keyword: description.weight_keyword.as_deref(),
            densify: description.rejects_sparse,
        };
        let weights: &[f64] = if settings.weight_keyword.is_some() { weights } else { &[] };
        let buffers = [bytemuck::cast_slice(rows), bytemuck::cast_slice(labels), bytemuck::cast_slice(weights)];
        let model = worker.create_handle();
        let earlier_peak = worker.peak_bytes();
        let reply = worker.run_request(&Request::FitModel { id: model.id, table, settings }, &buffers, context)?;
        // Over the members of an ensemble, these differences add up to the growth of the worker.
        Ok((model.with_model_bytes(worker.peak_bytes().saturating_sub(earlier_peak)), reply))
    }

    /// The table of all rows of the training data set.
    fn get_or_send_table(&self, worker: &mut Worker, context: &FitContext) -> RequestResult<ObjectId> {
        if let Some(table) = worker.find_table(&self.table_key) {
            return Ok(table);
        }
        let table = self.encoding.encode_rows(&self.data, &self.data.list_rows());
        worker.cache_table(self.table_key.clone(), &table, context)
    }

    /// Predicts the `rows` of `data` with `model`. Their features are sent unless the worker has them.
    pub(super) fn predict_rows(
        &self,
        worker: &mut Worker,
        model: &ObjectHandle,
        data: &Dataset,
        rows: &[u32],
        with_scores: bool,
        context: &FitContext,
    ) -> RequestResult<Reply> {
        let predict = |worker: &mut Worker, table: ObjectId, rows: &[u32]| {
            let request = Request::PredictRows { model: model.id, table, with_scores };
            worker.run_request(&request, &[bytemuck::cast_slice(rows)], context)
        };
        if self.table_key.is_table_of(data)
            && let Some(table) = worker.find_table(&self.table_key)
        {
            return predict(worker, table, rows);
        }
        let table = worker.store_table(&self.encoding.encode_rows(data, rows), context)?;
        predict(worker, table.id, &Vec::from_iter(0..rows.len() as u32))
    }
}
