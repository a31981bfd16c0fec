//! Reads the file in which a program can report its own times.

use serde::Deserialize;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

const MAX_FILE_BYTES: u64 = 4096;
const MAX_SECONDS: f64 = 1e9;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TimesFile {
    fit_seconds: f64,
    predict_seconds: f64,
}

pub(super) struct ReportedTimes {
    pub fit: Duration,
    pub predict: Duration,
}

impl ReportedTimes {
    /// The times at `path`, if the program wrote any. An error message is a predicate whose subject is the program.
    pub(super) fn read_file(path: &Path) -> Result<Option<Self>, String> {
        if !path.is_file() {
            return Ok(None);
        }
        let format_error = |cause: &dyn std::fmt::Display| {
            format!(
                "wrote invalid times to FOLDWISE_TIMES ({}); expected {{\"fit_seconds\": 1.5, \"predict_seconds\": 0.1}}",
                cause.to_string().replace(char::is_control, " ")
            )
        };
        let file = File::open(path).map_err(|error| format_error(&error))?;
        let times: TimesFile =
            serde_json::from_reader(file.take(MAX_FILE_BYTES)).map_err(|error| format_error(&error))?;
        let convert_seconds = |seconds: f64| match seconds {
            0.0..=MAX_SECONDS => Ok(Duration::from_secs_f64(seconds)),
            _ => Err(format_error(&format!("{seconds} is outside 0 to {MAX_SECONDS:e}"))),
        };
        Ok(Some(Self { fit: convert_seconds(times.fit_seconds)?, predict: convert_seconds(times.predict_seconds)? }))
    }
}
