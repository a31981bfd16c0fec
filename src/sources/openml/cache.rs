//! Downloads files, with retries, into a cache that concurrent processes can use.

use super::error_body::ErrorBody;
use super::http::{create_http_client, is_certificate_error};
use super::request::{CACHE_VARIABLE, FetchError, FetchResult, ParseResult, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::random::Stream;
use md5::{Digest, Md5};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use ureq::Agent;

const MAX_ATTEMPTS: u32 = 5;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// OpenML's error code for an overloaded database.
const DATABASE_BUSY_CODE: &str = "107";
/// OpenML's error code for a list of data sets that is empty.
const NO_RESULTS_CODE: &str = "372";
/// The HTTP client errors after which a request is retried. OpenML uses 412 for most of its errors.
const TRANSIENT_CLIENT_ERRORS: [u16; 3] = [408, 412, 429];

/// The cached files of one server.
#[derive(Clone, Debug)]
pub(super) struct DownloadCache {
    /// The name of this server's directory in the cache: a digest of its URL.
    directory_name: String,
    is_offline: bool,
    http_client: Arc<OnceLock<Agent>>,
}

/// Why a download attempt failed.
enum DownloadError {
    /// A retry may succeed. `retry_after` is the delay that the server requested.
    Transient {
        cause: String,
        retry_after: Option<Duration>,
    },
    Permanent(FetchError),
}

/// The absolute path of the cache's root directory, if `FOLDWISE_CACHE` or the user's cache directory gives one.
pub(super) fn find_root_directory() -> Option<PathBuf> {
    let configured = std::env::var_os(CACHE_VARIABLE).filter(|directory| !directory.is_empty());
    std::path::absolute(configured.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("foldwise")))?).ok()
}

impl DownloadCache {
    pub(super) fn new(server: &str, is_offline: bool) -> Self {
        let directory_name = blake3::hash(server.as_bytes()).to_hex()[..12].to_owned();
        Self { directory_name, is_offline, http_client: Arc::default() }
    }

    /// Whether the cache has a file called `file_name`, valid or not.
    pub(super) fn contains_file(&self, file_name: &str) -> bool {
        self.resolve_path(file_name).is_ok_and(|path| path.exists())
    }

    /// The path of the requested file, which is downloaded unless the cache has it with the checksum `expected_md5`.
    pub(super) fn fetch_verified(&self, request: Request, expected_md5: &str) -> Result<PathBuf> {
        self.fetch_file(request, |path| match compute_md5(path) {
            Ok(actual) if actual == expected_md5 => Ok(()),
            Ok(actual) => Err(format!("its MD5 checksum is {actual}, not {expected_md5}")),
            Err(cause) => Err(cause.to_string()),
        })
    }

    /// The path of the requested file, which is downloaded unless the cache has a copy that `validate` accepts.
    pub(super) fn fetch_file(&self, request: Request, validate: impl Fn(&Path) -> ParseResult<()>) -> Result<PathBuf> {
        self.fetch_parsed(request, validate)?;
        self.resolve_path(request.file_name)
    }

    /// The result of `parse` for the requested file, which is downloaded unless the cache has a copy that parses.
    ///
    /// Transient failures are retried with exponential backoff and jitter.
    pub(super) fn fetch_parsed<T>(&self, request: Request, parse: impl Fn(&Path) -> ParseResult<T>) -> FetchResult<T> {
        let Request { url, subject, .. } = request;
        let path = self.resolve_path(request.file_name)?;
        let miss_reason = match path.exists().then(|| parse(&path)) {
            Some(Ok(value)) => return Ok(value),
            Some(Err(cause)) => format!("the cached file {} is damaged: {cause}", path.display()),
            None => format!("{subject} is not in the OpenML cache"),
        };
        if self.is_offline {
            let error = Error::new(miss_reason).with_help("run `foldwise check` on the spec once without --offline");
            return Err(FetchError { error, is_not_found: !path.exists() });
        }
        let mut jitter = Stream::new(std::process::id().into()).to_rng();
        let mut attempt = 1;
        loop {
            match self.download_file(request, &path, &parse) {
                Ok(value) => return Ok(value),
                Err(DownloadError::Permanent(error)) => return Err(error),
                Err(DownloadError::Transient { cause, .. }) if attempt == MAX_ATTEMPTS => {
                    let message = format!("cannot get {subject} from {url} in {MAX_ATTEMPTS} attempts: {cause}");
                    let error = Error::new(message).with_kind(ErrorKind::Network).with_source(cause).with_help(
                        "try again later; --openml-server names another server, and --offline uses the cache only",
                    );
                    return Err(error.into());
                }
                Err(DownloadError::Transient { retry_after, .. }) => {
                    let backoff =
                        Duration::from_millis(250 * 3u64.pow(attempt - 1)).mul_f64(0.5 + jitter.next_uniform());
                    std::thread::sleep(retry_after.unwrap_or(backoff).min(MAX_RETRY_DELAY));
                    attempt += 1;
                }
            }
        }
    }

    fn resolve_path(&self, file_name: &str) -> Result<PathBuf> {
        let root = find_root_directory()
            .ok_or_else(|| Error::new("there is no directory for the OpenML cache").with_help("set FOLDWISE_CACHE"))?;
        Ok(root.join("openml").join(&self.directory_name).join(file_name))
    }

    /// Downloads to a temporary file, and renames it to `path` if `parse` accepts it.
    fn download_file<T>(
        &self,
        request: Request,
        path: &Path,
        parse: impl Fn(&Path) -> ParseResult<T>,
    ) -> std::result::Result<T, DownloadError> {
        let Request { url, subject, max_bytes, .. } = request;
        let create_write_error = |cause: io::Error| {
            let error = Error::from_io("write", path, cause);
            DownloadError::Permanent(error.with_help("set FOLDWISE_CACHE to a writable directory").into())
        };
        let create_network_error = |cause: String| {
            let error = Error::new(format!("cannot get {subject} from {url}: {cause}"));
            error.with_kind(ErrorKind::Network).with_source(cause)
        };
        let create_permanent_error = |cause: String| DownloadError::Permanent(create_network_error(cause).into());
        let http_client = self.http_client.get_or_init(create_http_client);
        let response = http_client.get(url).call().map_err(|cause| match cause {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::TooManyRedirects => {
                create_permanent_error(cause.to_string())
            }
            _ if is_certificate_error(&cause) => {
                let help = "add the CA certificate of the server or proxy to the system's trust store, or name a PEM \
                            file of trusted certificates in SSL_CERT_FILE";
                DownloadError::Permanent(create_network_error(cause.to_string()).with_help(help).into())
            }
            _ => DownloadError::Transient { cause: cause.to_string(), retry_after: None },
        })?;
        let status = response.status();
        let retry_seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let create_transient_error =
            |cause: String| DownloadError::Transient { cause, retry_after: retry_seconds.map(Duration::from_secs) };

        let directory = path.parent().unwrap_or(path);
        fs::create_dir_all(directory).map_err(create_write_error)?;
        let mut file = tempfile::NamedTempFile::new_in(directory).map_err(create_write_error)?;
        let mut body = response.into_body().into_reader().take(max_bytes + 1);
        if io::copy(&mut body, &mut file).map_err(|cause| create_transient_error(cause.to_string()))? > max_bytes {
            return Err(create_permanent_error(format!("the response exceeds the limit of {} MiB", max_bytes >> 20)));
        }
        // An API error can come with any status, and status 200 can come with a database error as its body.
        let cause = match status.is_success().then(|| parse(file.path())) {
            Some(Ok(value)) => {
                file.persist(path).map_err(|failure| create_write_error(failure.error))?;
                return Ok(value);
            }
            Some(Err(cause)) => format!("the response is damaged: {cause}"),
            None => format!("status {status}"),
        };
        let error_body = ErrorBody::read(file.path());
        let cause = match &error_body {
            Some(body @ ErrorBody::Api { .. }) => body.to_string(),
            Some(body) => format!("{cause}; {body}"),
            None => cause,
        };
        Err(match error_body {
            Some(ErrorBody::Api { code, .. }) if code != DATABASE_BUSY_CODE && !status.is_server_error() => {
                let is_not_found = code == NO_RESULTS_CODE;
                DownloadError::Permanent(FetchError { error: create_network_error(cause), is_not_found })
            }
            Some(ErrorBody::Api { .. }) => create_transient_error(cause),
            _ if status.is_client_error() && !TRANSIENT_CLIENT_ERRORS.contains(&status.as_u16()) => {
                create_permanent_error(cause)
            }
            _ => create_transient_error(cause),
        })
    }
}

/// The MD5 digest of the file at `path`, in lower-case hex.
fn compute_md5(path: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Md5::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
