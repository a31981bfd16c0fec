//! The step `smote`: synthetic minority oversampling (Chawla, Bowyer, Hall and Kegelmeyer, 2002).

use super::encoder::Encoder;
use super::id_column_filter::IdColumns;
use super::neighbors::index::{Neighbor, NeighborIndex};
use super::sampling::{RATIO_RANGE, count_missing_rows, list_copies_by_class};
use super::scale::Scale;
use crate::data::column_values::ColumnValues;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features, Parents, Shape};
use crate::data::sample::Sample;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::Needs;
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::View;
use crate::numeric::range::Count;
use crate::random::Rng;

/// The valid range of [`SmoteParams::k`].
pub(crate) const NEIGHBOR_COUNT_RANGE: Count = Count::from(1);

/// The number of rows whose neighbors are searched at a time, which bounds the memory of a search.
const QUERIES_PER_BATCH: usize = 1024;

/// The hyperparameters of [`Smote`].
#[derive(Clone, Copy, Debug)]
pub struct SmoteParams {
    /// The least size of each class afterwards, as a fraction of the largest, in (0, 1]. Default: 1.
    pub ratio: f64,
    /// The number of nearest neighbors in the class from which a second parent is drawn, at least 1. Default: 5.
    pub k: usize,
    /// How numeric columns are scaled for distances. Default: [`Scale::Auto`].
    pub scale: Scale,
}

impl Default for SmoteParams {
    fn default() -> Self {
        Self { ratio: 1.0, k: 5, scale: Scale::Auto }
    }
}

/// Adds synthetic rows to each class that is smaller than `ratio` times the largest. It acts in fitting only.
///
/// A synthetic row is a uniform point on the segment from a random row to one of its `k` nearest neighbors in the
/// class. It takes from the nearer parent every category, and every number that either parent lacks.
#[derive(Clone, Debug)]
pub struct Smote {
    params: SmoteParams,
}

/// The rows that [`Smote`] adds.
#[derive(Default)]
struct SyntheticRows {
    parents: Vec<Parents>,
    /// Each row's distance from its origin, as a fraction of the distance to its partner; at most 1/2.
    fractions: Vec<f64>,
}

impl Smote {
    /// Validates `params`.
    pub fn new(params: SmoteParams) -> Result<Self> {
        RATIO_RANGE.validate("ratio", params.ratio)?;
        NEIGHBOR_COUNT_RANGE.validate("k", params.k)?;
        Ok(Self { params })
    }

    /// Adds `count` rows to `output`, whose parents are among the ascending `copies` of the rows of one class.
    fn draw_class_rows(
        &self,
        train: &View,
        copies: &[u32],
        count: usize,
        rng: &mut Rng,
        context: &FitContext,
        output: &mut SyntheticRows,
    ) -> FitResult<()> {
        let data = train.data();
        let mut rows = copies.to_vec();
        rows.dedup();
        let shape = train.compute_shape().with_row_count(rows.len());
        context.require_memory(self.estimate_search_memory(&shape))?;
        let index = NeighborIndex::new(Encoder::of(train, self.params.scale, context)?, data, &rows, context)?;
        let mut point_rows = vec![0; index.point_count()];
        for (&row, &point) in rows.iter().zip(index.row_points()).rev() {
            point_rows[point as usize] = row;
        }
        let mut draw_counts = vec![0; copies.len()];
        for _ in 0..count {
            draw_counts[rng.next_below(copies.len())] += 1;
        }
        let seeds: Vec<(u32, usize)> =
            copies.iter().copied().zip(draw_counts).filter(|&(_, count)| count > 0).collect();
        for seeds in seeds.chunks(QUERIES_PER_BATCH) {
            // Neighbors arrive in any order, so the random numbers are drawn first.
            let mut starts = vec![output.parents.len()];
            let mut neighbor_quantiles = Vec::new();
            for &(row, count) in seeds {
                for _ in 0..count {
                    output.parents.push(Parents { origin: row, partner: row });
                    output.fractions.push(rng.next_uniform());
                    neighbor_quantiles.push(rng.next_uniform());
                }
                starts.push(output.parents.len());
            }
            let mut assign_partners = |seed: usize, neighbors: &[Neighbor]| {
                // The nearest point is the seed itself, which is its own partner if the class has no other point.
                let others = &neighbors[usize::from(neighbors.len() > 1)..];
                for position in starts[seed]..starts[seed + 1] {
                    let neighbor = others[(neighbor_quantiles[position - starts[0]] * others.len() as f64) as usize];
                    output.set_partner(position, point_rows[neighbor.point as usize]);
                }
            };
            let seed_rows: Vec<u32> = seeds.iter().map(|&(row, _)| row).collect();
            index.visit_neighbors(data, &seed_rows, self.params.k.saturating_add(1), context, &mut assign_partners)?;
        }
        Ok(())
    }

    fn estimate_search_memory(&self, shape: &Shape) -> u64 {
        let query_count = QUERIES_PER_BATCH.min(shape.row_count);
        NeighborIndex::estimate_memory(shape)
            + NeighborIndex::estimate_working_memory(shape, query_count, self.params.k + 1)
    }
}

/// How a synthetic row gets its value in a column.
#[derive(Clone, Copy)]
enum ColumnRule {
    Interpolate,
    CopyOrigin,
    /// An id is not repeated, so that the learner still recognises the column.
    Missing,
}

impl ColumnRule {
    #[inline]
    fn compute_value(self, origin: f64, partner: f64, fraction: f64) -> f64 {
        match self {
            // This form cannot overflow, and is exact if both values are equal.
            Self::Interpolate if !partner.is_nan() && !origin.is_nan() => {
                origin + (fraction * partner - fraction * origin)
            }
            Self::Interpolate | Self::CopyOrigin => origin,
            Self::Missing => f64::NAN,
        }
    }
}

impl SyntheticRows {
    /// Completes the row at `position`, whose origin is its seed so far, so that the nearer parent is its origin.
    fn set_partner(&mut self, position: usize, neighbor: u32) {
        let seed = self.parents[position].origin;
        let fraction = self.fractions[position];
        let [origin, partner] = if fraction <= 0.5 { [seed, neighbor] } else { [neighbor, seed] };
        self.parents[position] = Parents { origin, partner };
        self.fractions[position] = fraction.min(1.0 - fraction);
    }

    fn extend_dense(&self, columns: &[ColumnValues], rules: &[ColumnRule]) -> Features {
        Features::from_columns(columns.iter().zip(rules).map(|(values, rule)| {
            let values = values.as_slice();
            let mut extended = Vec::with_capacity(values.len() + self.parents.len());
            extended.extend_from_slice(values);
            extended.extend(self.parents.iter().zip(&self.fractions).map(|(parents, &fraction)| {
                rule.compute_value(values[parents.origin as usize], values[parents.partner as usize], fraction)
            }));
            extended
        }))
    }

    fn extend_sparse(
        &self,
        matrix: &CsrMatrix,
        rules: &[ColumnRule],
        id_columns: &[usize],
        entry_count: usize,
    ) -> Features {
        let mut extended = CsrMatrix::with_capacity(entry_count);
        extended.row_starts.clone_from(&matrix.row_starts);
        extended.column_indices.extend_from_slice(&matrix.column_indices);
        extended.values.extend_from_slice(&matrix.values);
        let id_columns: Vec<u32> = id_columns.iter().map(|&column| column as u32).collect();
        let id_values = vec![f64::NAN; id_columns.len()];
        for (parents, &fraction) in self.parents.iter().zip(&self.fractions) {
            // A merge of the columns of both parents and the id columns.
            let mut cursors = [
                matrix.get_row(parents.origin as usize),
                matrix.get_row(parents.partner as usize),
                (&id_columns[..], &id_values[..]),
            ];
            loop {
                let next_columns = cursors.map(|(columns, _)| columns.first().copied().unwrap_or(u32::MAX));
                let column = next_columns[0].min(next_columns[1]).min(next_columns[2]);
                let Some(rule) = rules.get(column as usize) else { break };
                let mut parent_values = [0.0; 3];
                for (index, (columns, values)) in cursors.iter_mut().enumerate() {
                    let step = usize::from(next_columns[index] == column);
                    parent_values[index] =
                        std::hint::select_unpredictable(step == 1, values.first().copied().unwrap_or(0.0), 0.0);
                    *columns = &columns[step..];
                    *values = &values[step..];
                }
                let value = rule.compute_value(parent_values[0], parent_values[1], fraction);
                if value != 0.0 {
                    extended.push_entry(column, value);
                }
            }
            extended.finish_row();
        }
        Features::Sparse(extended)
    }

    fn append_to(&self, data: &Dataset, id_columns: &IdColumns, context: &FitContext) -> FitResult<Dataset> {
        let select_rule = |column: usize| match data.columns()[column].levels {
            None => ColumnRule::Interpolate,
            Some(_) if id_columns.contains(column) => ColumnRule::Missing,
            Some(_) => ColumnRule::CopyOrigin,
        };
        let rules: Vec<ColumnRule> = (0..data.columns().len()).map(select_rule).collect();
        let features = match data.features() {
            Features::Dense(columns) => {
                context.require_memory(8 * (columns.len() * (data.row_count() + self.parents.len())) as u64)?;
                self.extend_dense(columns, &rules)
            }
            Features::Sparse(matrix) => {
                let parent_rows = self.parents.iter().flat_map(|parents| [parents.origin, parents.partner]);
                let entry_count =
                    matrix.entry_count() + parent_rows.map(|row| matrix.get_row(row as usize).0.len()).sum::<usize>();
                context.require_memory(12 * entry_count as u64)?;
                self.extend_sparse(matrix, &rules, id_columns.columns(), entry_count)
            }
        };
        Ok(data.append_synthetic_rows(&self.parents, features))
    }
}

impl Step for Smote {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let data = train.data();
        let copies_by_class = list_copies_by_class(train);
        let mut synthetic_rows = SyntheticRows::default();
        let mut rng = context.stream().to_rng();
        for (copies, count) in copies_by_class.iter().zip(count_missing_rows(&copies_by_class, self.params.ratio)) {
            // The rows that an earlier step synthesised are not parents.
            let rows = copies.iter().map(|&index| train.row_indices()[index as usize]);
            let real_rows: Vec<u32> = rows.filter(|&row| (row as usize) < data.real_row_count()).collect();
            if count > 0 && !real_rows.is_empty() {
                self.draw_class_rows(train, &real_rows, count, &mut rng, context, &mut synthetic_rows)?;
            }
        }
        let output = synthetic_rows.append_to(data, &*IdColumns::get_or_detect(train, context)?, context)?;
        let new_rows = (data.row_count() as u32..output.row_count() as u32).map(|row| (row, 1));
        Ok(FittedStep::from_sample(Sample::from_counts(train.sample().iter().chain(new_rows)))
            .with_training_data(output))
    }

    fn estimate_output_shape(&self, shape: &Shape) -> Shape {
        // The largest class has between half and all of the rows of the two largest.
        let growth = self.params.ratio * shape.class_count as f64 * 0.75 * shape.largest_pair_fraction;
        shape.with_row_count((shape.row_count as f64 * growth.max(1.0)) as usize)
    }

    fn needs(&self, shape: &Shape) -> Needs {
        // No class that is oversampled has more than half of the rows of the two largest.
        let class_shape = shape.with_row_count((shape.row_count as f64 * shape.largest_pair_fraction / 2.0) as usize);
        let seconds_per_cell = 2e-8 + 1e-11 * class_shape.row_count as f64;
        Needs {
            seconds: shape.row_count as f64 * shape.cells_per_row * seconds_per_cell,
            min_memory: 0,
            useful_memory: self.estimate_search_memory(&class_shape),
        }
    }

    fn estimate_transform_memory(&self, _: &Shape) -> u64 {
        0
    }
}
