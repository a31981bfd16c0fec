//! The worker's side: runs the requested fits, and enforces their memory grants.

use super::protocol::{FitRequest, FitStarted, receive_message, send_importances, send_message, send_report};
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitError};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::view::View;
use crate::model_selection::importance::task::Importances;
use crate::spec::registry::Registry;
use crate::system::resources::ResidentMemoryMeter;
use crate::system::worker_exit::is_exit_requested;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// A worker that receives no request for this long exits, which frees its copy of the data.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// linfa's trees recurse once per level. Only the pages that are used become resident.
const STACK_BYTES: usize = 256 << 20;

/// How often a worker compares its resident memory with the grant of its fit.
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The resident memory that a fit may add beyond its grant: pages of code, of stack and of the allocator.
const MEMORY_SLACK_BYTES: u64 = 8 << 20;

/// What the thread of a fit passes to the thread that monitors it and writes to the socket.
enum Reply {
    Report(FitReport),
    Importances(Importances),
    /// Stands for the report or, once that is sent, for the importances.
    Failure(FitError),
}

/// The fold of the latest request, whose cache holds the steps that a pipeline fitted.
struct PreviousFit {
    fold: View,
    settings: String,
}

impl PreviousFit {
    /// The fold, if `request` is for another learner on the same rows. A repeated fit must measure its own time.
    fn into_fold_for(self, request: &FitRequest) -> Option<View> {
        let has_same_rows = request.data.is_none() && request.preprocessing_sample == *self.fold.sample();
        (has_same_rows && request.settings != self.settings).then_some(self.fold)
    }
}

/// Runs the fits that arrive on standard input, until the socket closes or [`IDLE_TIMEOUT`] passes without one.
pub(crate) fn serve_requests(registry: &Registry) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().map_err(|_| io::Error::other("`worker` is started by foldwise itself; use `run`"))?;
    let requests = spawn_request_reader(socket.try_clone()?);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(io::Error::other)?;
    let mut memory_meter = ResidentMemoryMeter::new();
    let mut all_rows = None;
    let mut previous_fit: Option<PreviousFit> = None;
    while let Ok(mut request) = requests.recv_timeout(IDLE_TIMEOUT) {
        let cached_fold = previous_fit.take().and_then(|previous| previous.into_fold_for(&request));
        all_rows = request.data.take().map(View::from_dataset).or(all_rows);
        let all_rows = all_rows.as_ref().ok_or_else(|| io::Error::other("the first request has no data set"))?;
        let fold = cached_fold.unwrap_or_else(|| all_rows.select_fold(Sample::clone(&request.preprocessing_sample)));
        previous_fit = Some(PreviousFit { fold: fold.clone(), settings: request.settings.clone() });
        // The parent accounts for the predictions outside the grant.
        let prediction_bytes =
            2 * size_of::<f64>() * request.prediction.row_indices.len() * all_rows.data().classes.len();
        let grant = request.memory_grant;
        let has_importance_task = request.prediction.importance_task.is_some();
        let baseline_bytes = memory_meter.measure_bytes() + prediction_bytes as u64 + MEMORY_SLACK_BYTES;
        send_message(&socket, &FitStarted)?;
        let start_time = Instant::now();
        let mut has_sent_report = false;
        let mut send_reply = |reply: Reply| {
            let is_second_reply = std::mem::replace(&mut has_sent_report, true);
            match reply {
                Reply::Report(report) => send_report(&socket, &report),
                Reply::Importances(importances) => send_importances(&socket, Ok(importances)),
                Reply::Failure(error) if is_second_reply => send_importances(&socket, Err(error)),
                Reply::Failure(error) => {
                    let fit_seconds = start_time.elapsed().as_secs_f64();
                    send_report(&socket, &FitReport { fit_seconds, ..FitReport::from_error(error) })
                }
            }
        };
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| {
                if let Err(error) = run_request(registry, fold, request, &sender) {
                    _ = sender.send(Reply::Failure(FitError::Other(error.to_string())));
                }
            });
            loop {
                match receiver.recv_timeout(MEMORY_POLL_INTERVAL) {
                    Ok(Reply::Report(report)) if report.outcome.is_ok() && has_importance_task => {
                        send_reply(Reply::Report(report))?;
                    }
                    Ok(last_reply) => return send_reply(last_reply),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(error) => return Err(io::Error::other(error)),
                }
                // An isolated learner may underestimate its memory, and only exiting can stop it.
                let needed = memory_meter.measure_bytes().saturating_sub(baseline_bytes);
                if needed > grant {
                    _ = send_reply(Reply::Failure(FitError::OutOfMemory { needed }));
                    std::process::exit(0);
                }
            }
        })?;
        if is_exit_requested() {
            break;
        }
    }
    Ok(())
}

/// Spawns a thread that forwards the requests on `socket`, and exits the process when the socket closes.
fn spawn_request_reader(socket: UnixStream) -> mpsc::Receiver<FitRequest> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        while receive_message(&socket).is_ok_and(|request| sender.send(request).is_ok()) {}
        std::process::exit(0)
    });
    receiver
}

fn run_request(
    registry: &Registry,
    mut train: View,
    request: FitRequest,
    replies: &mpsc::Sender<Reply>,
) -> io::Result<()> {
    let settings = serde_json::from_str(&request.settings)?;
    let configured = registry
        .create_reader(Path::new(&request.spec_directory))
        .read_settings(&settings)
        .map_err(io::Error::other)?;
    if let Some(sample) = request.member_sample {
        train = train.select_subsample(Arc::unwrap_or_clone(sample));
    }
    if let Some(weights) = request.weights {
        train = train.with_weights(weights);
    }
    let context = FitContext::new(request.stream).with_timeout(request.timeout).with_memory(request.memory_grant);
    let learner = &*configured.learner;
    let (report, model) = request.prediction.fit_and_predict(learner, &train, &context);
    _ = replies.send(Reply::Report(report));
    if let Some((task, model)) = request.prediction.importance_task.zip(model) {
        let importances = task.measure_importances(learner, &*model, &train, &context);
        _ = replies.send(importances.map_or_else(Reply::Failure, Reply::Importances));
    }
    Ok(())
}
