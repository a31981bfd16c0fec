//! Writes the chart of a history file.

use super::change_points::Series;
use crate::error::{Error, Result};
use crate::report::trend::render_trend_chart;
use std::path::Path;

/// Ends every chart, so that a later call can tell it from a user's file.
const SIGNATURE: &str = "<!-- Drawn by foldwise history. -->\n";

/// Writes `series` to `path` as SVG. Returns `false`, and writes nothing, if `path` is a user's file.
pub(crate) fn write_history_chart(path: &Path, series: &[Series]) -> Result<bool> {
    if std::fs::read(path).is_ok_and(|chart| !chart.is_empty() && !chart.ends_with(SIGNATURE.as_bytes())) {
        return Ok(false);
    }
    let chart = render_trend_chart(&series.iter().map(Series::to_trend).collect::<Vec<_>>()) + SIGNATURE;
    std::fs::write(path, chart).map_err(|cause| Error::from_io("write", path, cause))?;
    Ok(true)
}
