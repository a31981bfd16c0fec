//! The download cache of a build without the Cargo feature `openml`. It rejects every request.

use super::request::{FetchResult, ParseResult, Request};
use crate::error::{Error, Result};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(super) struct DownloadCache;

pub(super) fn find_root_directory() -> Option<PathBuf> {
    None
}

impl DownloadCache {
    pub(super) fn new(_server: &str, _is_offline: bool) -> Self {
        Self
    }

    pub(super) fn fetch_parsed<T>(&self, request: Request, _parse: impl Fn(&Path) -> ParseResult<T>) -> FetchResult<T> {
        Err(create_disabled_error(request).into())
    }

    pub(super) fn contains_file(&self, _file_name: &str) -> bool {
        false
    }

    pub(super) fn fetch_file(&self, request: Request, _validate: impl Fn(&Path) -> ParseResult<()>) -> Result<PathBuf> {
        Err(create_disabled_error(request))
    }

    pub(super) fn fetch_verified(&self, request: Request, _expected_md5: &str) -> Result<PathBuf> {
        Err(create_disabled_error(request))
    }
}

fn create_disabled_error(request: Request) -> Error {
    Error::new(format!(
        "cannot get {} from OpenML: foldwise was built without the Cargo feature `openml`",
        request.subject
    ))
    .with_help("rebuild with `--features openml`, or download the file and give its `path`")
}
