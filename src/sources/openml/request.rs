//! A request to the download cache, and its results.

use crate::error::Error;

/// The environment variable that names the cache's root directory.
pub(super) const CACHE_VARIABLE: &str = "FOLDWISE_CACHE";

/// A file to take from the cache, or to download into it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "openml"), expect(dead_code, reason = "the stub cache reads only `subject`"))]
pub(super) struct Request<'a> {
    /// The name of the file in the cache.
    pub file_name: &'a str,
    pub url: &'a str,
    /// What error messages call the file, such as `task 7`.
    pub subject: &'a str,
    /// A larger response is rejected.
    pub max_bytes: u64,
}

/// The content of a valid file, or the reason why the file is invalid.
pub(super) type ParseResult<T> = Result<T, String>;

/// Why a request failed.
pub(super) struct FetchError {
    pub error: Error,
    /// Whether the server answered that a query has no results or, offline, the cache has no such file.
    pub is_not_found: bool,
}

pub(super) type FetchResult<T> = Result<T, FetchError>;

impl From<Error> for FetchError {
    fn from(error: Error) -> Self {
        Self { error, is_not_found: false }
    }
}

impl From<FetchError> for Error {
    fn from(failure: FetchError) -> Self {
        failure.error
    }
}
