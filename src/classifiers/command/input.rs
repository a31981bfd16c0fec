//! Writes the files that a program reads. Labels are read for training rows only.

use crate::data::dataset::{Dataset, Features};
use crate::learn::view::View;
use serde_json::{Value as Json, json};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// The version of the files and variables that a program receives.
const PROTOCOL_VERSION: u32 = 1;

pub(super) struct InputFiles {
    pub train: PathBuf,
    pub test: PathBuf,
    pub task: PathBuf,
}

/// The input of one run of a program.
pub(super) struct Task<'a> {
    pub train: &'a View,
    /// A data set with the training schema.
    pub test_data: &'a Dataset,
    pub test_rows: &'a [u32],
    /// The feature columns to write, ascending.
    pub column_indices: &'a [usize],
    pub params: &'a serde_json::Map<String, Json>,
    pub seed: u32,
    pub thread_count: usize,
}

impl Task<'_> {
    /// Writes both tables as LIBSVM text if the training data is sparse and has no text column, and otherwise as CSV.
    pub(super) fn write_files(&self, directory: &Path) -> io::Result<InputFiles> {
        let data = self.train.data();
        let train_rows = self.train.sample().copies();
        let is_sparse = matches!(data.features(), Features::Sparse(_)) && !data.has_text();
        let extension = if is_sparse { "svm" } else { "csv" };
        let files = InputFiles {
            train: directory.join("train").with_extension(extension),
            test: directory.join("test").with_extension(extension),
            task: directory.join("task.json"),
        };
        let column_indices = self.column_indices;
        let write_table = if is_sparse { Table::write_libsvm } else { Table::write_csv };
        write_table(&Table { data, column_indices, rows: &train_rows, has_labels: true }, &files.train)?;
        write_table(
            &Table { data: self.test_data, column_indices, rows: self.test_rows, has_labels: false },
            &files.test,
        )?;

        let describe_column = |&index: &usize| {
            let column = &data.columns()[index];
            json!({"name": column.name, "kind": if column.levels.is_some() { "categorical" } else { "numeric" }})
        };
        let text_columns = data.schema().text_names().iter().map(|name| json!({"name": name, "kind": "text"}));
        let groups =
            data.groups.as_ref().map(|groups| train_rows.iter().map(|&row| groups[row as usize]).collect::<Json>());
        let mut task = json!({
            "protocol": PROTOCOL_VERSION,
            "format": if is_sparse { "libsvm" } else { "csv" },
            "seed": self.seed,
            "threads": self.thread_count,
            "params": self.params,
            "classes": data.classes,
            "positive": data.positive.map(|class| &data.classes[class]),
            "columns": column_indices.iter().map(describe_column).chain(text_columns).collect::<Json>(),
            "groups": groups,
        });
        if let Some(weights) = self.train.weights() {
            let rows = weights.iter().zip(&self.train.sample().counts);
            task["weights"] = rows.flat_map(|(&weight, &count)| std::iter::repeat_n(weight, count as usize)).collect();
        }
        if let Some(timeline) = &data.timeline {
            task["times"] = train_rows.iter().map(|&row| timeline.get_instant(row)).collect();
        }
        std::fs::write(&files.task, task.to_string())?;
        Ok(files)
    }
}

struct Table<'a> {
    data: &'a Dataset,
    column_indices: &'a [usize],
    rows: &'a [u32],
    has_labels: bool,
}

impl Table<'_> {
    fn write_csv(&self, path: &Path) -> io::Result<()> {
        let Self { data, column_indices, rows, has_labels } = *self;
        let columns = data.columns();
        let names = column_indices.iter().map(|&column| &columns[column].name).chain(data.schema().text_names());
        let names: Vec<&str> = names.map(String::as_str).collect();
        let mut target_name = "class".to_owned();
        while names.contains(&target_name.as_str()) {
            target_name.push('_');
        }
        let mut writer = csv::Writer::from_path(path)?;
        writer.write_record(names.into_iter().chain(has_labels.then_some(target_name.as_str())))?;
        let mut buffer = zmij::Buffer::new();
        for &row in rows {
            for &column in column_indices {
                let value = data.value(row as usize, column);
                writer.write_field(match &columns[column].levels {
                    _ if value.is_nan() => "",
                    Some(levels) => &levels[value as usize],
                    None => buffer.format(value),
                })?;
            }
            for column in data.text_columns() {
                writer.write_field(column.get_text(row as usize))?;
            }
            writer.write_record(has_labels.then(|| &data.classes[data.labels[row as usize] as usize]))?;
        }
        writer.flush()
    }

    fn write_libsvm(&self, path: &Path) -> io::Result<()> {
        let mut writer = BufWriter::new(File::create(path)?);
        let mut buffer = zmij::Buffer::new();
        for &row in self.rows {
            let row = row as usize;
            write!(writer, "{}", if self.has_labels { self.data.labels[row] } else { 0 })?;
            let mut write_entry =
                |position: usize, value: f64| write!(writer, " {}:{}", position + 1, buffer.format(value));
            match self.data.features() {
                Features::Sparse(matrix) => {
                    let (columns, values) = matrix.get_row(row);
                    for (&column, &value) in columns.iter().zip(values) {
                        if let Ok(position) = self.column_indices.binary_search(&(column as usize)) {
                            write_entry(position, value)?;
                        }
                    }
                }
                Features::Dense(columns) => {
                    let values = self.column_indices.iter().map(|&column| columns[column][row]);
                    for (position, value) in values.enumerate().filter(|&(_, value)| value != 0.0) {
                        write_entry(position, value)?;
                    }
                }
            }
            writeln!(writer)?;
        }
        writer.flush()
    }
}
