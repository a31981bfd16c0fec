//! Rows that a sampler interpolates between two training rows.

use super::dataset::{Dataset, Features, Parents};
use std::sync::Arc;

impl Dataset {
    /// The number of rows before the first synthetic one.
    pub(crate) fn real_row_count(&self) -> usize {
        self.row_count() - self.synthetic_parents.len()
    }

    /// The parents of `row`. A real row is both of its own parents.
    pub(crate) fn get_parents(&self, row: u32) -> Parents {
        match (row as usize).checked_sub(self.real_row_count()) {
            Some(index) => self.synthetic_parents[index],
            None => Parents { origin: row, partner: row },
        }
    }

    /// This data set followed by one synthetic row for each of `parents`. `features` has the values of all rows.
    #[must_use]
    pub(crate) fn append_synthetic_rows(&self, parents: &[Parents], features: Features) -> Self {
        let mut data = self.with_features(features);
        let declared_groups = data.inferred_groups.as_mut().and_then(|inferred| inferred.declared.as_mut());
        let instants = data.timeline.as_mut().map(|timeline| &mut timeline.instants);
        let row_attributes =
            [Some(&mut data.labels), Some(&mut data.row_numbers), data.groups.as_mut(), declared_groups, instants];
        for values in row_attributes.into_iter().flatten() {
            append_origin_values(values, parents);
        }
        if let Some(weights) = &mut data.weights {
            append_origin_values(weights, parents);
        }
        let source_rows = || (0..self.row_count() as u32).chain(parents.iter().map(|parents| parents.origin));
        data.text_columns =
            Arc::new(self.text_columns.iter().map(|column| column.select_rows(source_rows())).collect());
        data.synthetic_parents.extend(parents);
        data
    }
}

fn append_origin_values<T: Copy>(values: &mut Vec<T>, parents: &[Parents]) {
    for parents in parents {
        values.push(values[parents.origin as usize]);
    }
}
