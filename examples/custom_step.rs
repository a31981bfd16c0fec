//! foldwise's whole command line with one more preprocessing step, `type: winsorize`:
//!
//!     cargo run --release --example custom_step -- run examples/custom_step.yaml

use foldwise::data::{Dataset, FeatureColumn};
use foldwise::learn::{FitContext, FitError, FitResult, FittedStep, Registry, Step, Transform, View};
use foldwise::settings::{Keys, Number};
use std::process::ExitCode;

/// Clamps each numeric column to its training quantiles `tail` and `1 - tail`.
struct Winsorize {
    tail: f64,
}

struct ColumnBounds {
    column: usize,
    min: f64,
    max: f64,
}

struct Clamping {
    bounds: Vec<ColumnBounds>,
    /// The columns that are categorical, or have no training value.
    unchanged_columns: Vec<usize>,
}

impl Step for Winsorize {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let data = train.data();
        let rows = train.sample().copies();
        let mut clamping = Clamping { bounds: Vec::new(), unchanged_columns: Vec::new() };
        for column in 0..data.columns().len() {
            context.check()?;
            let mut values: Vec<f64> = rows.iter().map(|&row| data.value(row as usize, column)).collect();
            values.retain(|value| !value.is_nan());
            if data.columns()[column].levels.is_some() || values.is_empty() {
                clamping.unchanged_columns.push(column);
                continue;
            }
            values.sort_by(f64::total_cmp);
            let rank = (self.tail * values.len() as f64) as usize;
            clamping.bounds.push(ColumnBounds { column, min: values[rank], max: values[values.len() - 1 - rank] });
        }
        Ok(FittedStep::from_transform(clamping))
    }

    fn uses_labels(&self) -> bool {
        false
    }
}

impl Transform for Clamping {
    fn transform(&self, data: &Dataset, _rows: &[u32], _: &FitContext) -> FitResult<Dataset> {
        let clamp_column = |&ColumnBounds { column, min, max }: &ColumnBounds| {
            let values = (0..data.row_count()).map(|row| data.value(row, column).clamp(min, max));
            FeatureColumn::from_numbers(&data.columns()[column].name, values)
        };
        let clamped_columns = self.bounds.iter().map(clamp_column).collect();
        let output = data.select_columns(&self.unchanged_columns).append_columns(clamped_columns);
        output.map_err(|error| FitError::Other(error.to_string()))
    }
}

fn read_winsorize(keys: &mut Keys) -> Box<dyn Step> {
    let tail = keys.value("tail", Number::NonNegative, 0.05, "The fraction of the values that is clamped at each end.");
    if tail >= 0.5 {
        keys.reject_key("tail", format!("`tail` is {tail}, expected less than 0.5"), "lower `tail`");
    }
    Box::new(Winsorize { tail })
}

pub(crate) fn create_registry() -> Registry {
    Registry::default().with_step("winsorize", "Clamps numbers to their training quantiles.", read_winsorize)
}

fn main() -> ExitCode {
    foldwise::cli::main(create_registry())
}
