//! The messages between a run and its workers. Each is an 8-byte little-endian length and a value in postcard.
//!
//! The parent sends a [`FitRequest`]. The worker replies with [`FitStarted`], and then with a [`FitReport`]. If the
//! fit succeeded and the request has an importance task, the importances follow.

use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::engine::prediction_request::PredictionRequest;
use crate::learn::context::FitResult;
use crate::learn::fit_and_predict::FitReport;
use crate::model_selection::importance::task::Importances;
use crate::random::Stream;
use crate::store::records::fit_report::{FitErrorRecord, FitReportRecord};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

#[derive(Serialize, Deserialize)]
pub(super) struct FitRequest {
    /// `None` if it is the data set of the worker's previous fit.
    pub data: Option<Arc<Dataset>>,
    /// The learner's settings as JSON text, since postcard cannot encode a JSON value.
    pub settings: String,
    pub spec_directory: OsString,
    pub preprocessing_sample: Arc<Sample>,
    /// The training sample, if it is not `preprocessing_sample`.
    pub member_sample: Option<Arc<Sample>>,
    pub weights: Option<Vec<f64>>,
    pub prediction: PredictionRequest,
    pub stream: Stream,
    pub timeout: Option<Duration>,
    pub memory_grant: u64,
}

/// Acknowledges a request. The fit's timeout runs from this message.
#[derive(Serialize, Deserialize)]
pub(super) struct FitStarted;

pub(super) fn send_message(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_vec(message).map_err(io::Error::other)?;
    socket.write_all(&(bytes.len() as u64).to_le_bytes())?;
    socket.write_all(&bytes)
}

pub(super) fn receive_message<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut bytes = Vec::new();
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

pub(super) fn send_report(socket: &UnixStream, report: &FitReport) -> io::Result<()> {
    send_message(socket, &FitReportRecord::from(report))
}

pub(super) fn receive_report(socket: &UnixStream) -> io::Result<FitReport> {
    receive_message::<FitReportRecord>(socket).map(FitReport::from)
}

pub(super) fn send_importances(socket: &UnixStream, importances: FitResult<Importances>) -> io::Result<()> {
    send_message(socket, &importances.map_err(FitErrorRecord::from))
}

pub(super) fn receive_importances(socket: &UnixStream) -> io::Result<FitResult<Importances>> {
    Ok(receive_message::<Result<Importances, FitErrorRecord>>(socket)?.map_err(FitErrorRecord::into_error))
}
