//! The endpoints of OpenML's REST API.

use super::cache::{DownloadCache, find_root_directory};
use super::json::{read_id, read_list};
use super::metadata::{DatasetDescription, Suite, Task};
use super::request::{CACHE_VARIABLE, FetchResult, ParseResult, Request};
use super::task_splits::read_task_splits;
use crate::error::{Error, ErrorKind, Result};
use crate::resample::predefined::PredefinedSplits;
use crate::text::{format_count, join_at_most};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const PUBLIC_SERVER: &str = "https://www.openml.org";
const MAX_JSON_BYTES: u64 = 16 << 20;
const MAX_FILE_BYTES: u64 = 32 << 30;
const SUPERVISED_CLASSIFICATION: u64 = 1;
const MAX_LISTED_TASKS: usize = 20;
/// The bytes with which a Parquet file starts and ends.
const PARQUET_MAGIC: [u8; 4] = *b"PAR1";
/// The bytes that are escaped in a URL path segment. A segment also becomes part of a file name in the cache.
const ESCAPED_BYTES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A client of one OpenML server. It accesses neither the network nor the disk until it is used.
#[derive(Clone, Debug)]
pub(crate) struct OpenMlClient {
    /// The base URL, without the API's path.
    server: String,
    cache: DownloadCache,
}

/// The path of a data set's file in the cache.
pub(super) enum DataFile {
    Arff(PathBuf),
    Parquet(PathBuf),
}

impl DataFile {
    pub(super) fn path(&self) -> &Path {
        let (Self::Arff(path) | Self::Parquet(path)) = self;
        path
    }
}

/// The environment variable, and its value, that make another process use the same cache as this one.
pub(crate) fn find_cache_variable() -> Option<(&'static str, PathBuf)> {
    Some((CACHE_VARIABLE, find_root_directory()?))
}

impl OpenMlClient {
    /// A client of `server`, by default the public one. With `is_offline`, it only reads the cache.
    pub(crate) fn new(server: Option<String>, is_offline: bool) -> Self {
        let server = server.as_deref().unwrap_or(PUBLIC_SERVER);
        let server = ["/", "/json", "/xml", "/api/v1"].iter().fold(server, |url, suffix| url.trim_end_matches(suffix));
        Self { server: server.to_owned(), cache: DownloadCache::new(server, is_offline) }
    }

    /// The metadata of the data set `id`.
    pub(crate) fn fetch_description(&self, id: u64) -> Result<DatasetDescription> {
        let subject = format!("data set {id}");
        let json = self.fetch_json(&format!("data/{id}"), "data_set_description", &subject)?;
        DatasetDescription::from_json(id, &json).ok_or_else(|| create_incomplete_error(&subject))
    }

    /// The metadata of the data set `name`: of the requested `version`, or else of the first active one.
    pub(crate) fn fetch_description_by_name(&self, name: &str, version: Option<usize>) -> Result<DatasetDescription> {
        let subject = format!("the data set `{name}`");
        let encoded_name = utf8_percent_encode(&name.to_lowercase(), ESCAPED_BYTES).to_string();
        let fetch_list = |filter: &str| {
            self.fetch_json(&format!("data/list/data_name/{encoded_name}/limit/2/{filter}"), "data", &subject)
        };
        let json = match version {
            None => fetch_list("status/active/")?,
            Some(version) => match fetch_list(&format!("data_version/{version}")) {
                Err(failure) if failure.is_not_found => {
                    fetch_list(&format!("data_version/{version}/status/deactivated"))?
                }
                result => result?,
            },
        };
        let matches = read_list(&json["dataset"]);
        let id = matches
            .first()
            .and_then(|first| read_id(&first["did"]))
            .ok_or_else(|| create_incomplete_error(&subject))?;
        let mut description = self.fetch_description(id)?;
        if matches.len() > 1 {
            let warning = format!("OpenML has several active versions of `{name}`; `openml: {id}` pins the one used");
            description.warnings.push(warning);
        }
        Ok(description)
    }

    /// The metadata of the task `id`, which must be a classification task.
    pub(crate) fn fetch_task(&self, id: u64) -> Result<Task> {
        self.fetch_task_if_classification(id)?.ok_or_else(|| {
            Error::new(format!("OpenML's task {id} is not supervised classification"))
                .with_help("choose a task of type 1")
        })
    }

    fn fetch_task_if_classification(&self, id: u64) -> Result<Option<Task>> {
        let subject = format!("task {id}");
        let json = self.fetch_json(&format!("task/{id}"), "task", &subject)?;
        let task = match read_id(&json["task_type_id"]) {
            Some(SUPERVISED_CLASSIFICATION) => Task::from_json(id, &json),
            Some(_) => return Ok(None),
            None => None,
        };
        task.map(Some).ok_or_else(|| create_incomplete_error(&subject))
    }

    /// The classification tasks of the suite `id_or_alias`.
    pub(crate) fn fetch_suite(&self, id_or_alias: &str) -> Result<Suite> {
        let subject = format!("suite {id_or_alias}");
        let route = format!("study/{}", utf8_percent_encode(id_or_alias, ESCAPED_BYTES));
        let json = self.fetch_json(&route, "study", &subject)?;
        let mut tasks = Vec::new();
        let mut skipped_ids = Vec::new();
        for id in read_list(&json["tasks"]["task_id"]).iter().filter_map(read_id) {
            match self.fetch_task_if_classification(id)? {
                Some(task) => tasks.push(task),
                None => skipped_ids.push(id),
            }
        }
        if tasks.is_empty() {
            return Err(Error::new(format!("OpenML's {subject} has no classification tasks")));
        }
        let warning = (!skipped_ids.is_empty()).then(|| {
            format!(
                "skipped {} of OpenML's {subject} whose type is not supervised classification: {}",
                format_count(skipped_ids.len(), "task"),
                join_at_most(&skipped_ids, MAX_LISTED_TASKS)
            )
        });
        Ok(Suite { tasks, warning })
    }

    /// The data set's ARFF file, whose checksum every call verifies, or its Parquet file if that one is unavailable.
    pub(super) fn fetch_data_file(&self, description: &DatasetDescription) -> Result<DataFile> {
        let DatasetDescription { id, md5, arff_url, parquet_url, .. } = description;
        let arff_name = format!("data-{id}.arff");
        let parquet_name = format!("data-{id}.parquet");
        let fetch_arff = || {
            let subject = &format!("the ARFF file of data set {id}");
            let (url, md5) = arff_url.as_ref().zip(md5.as_ref()).ok_or_else(|| create_incomplete_error(subject))?;
            let request = Request { file_name: &arff_name, url, subject, max_bytes: MAX_FILE_BYTES };
            self.cache.fetch_verified(request, md5).map(DataFile::Arff)
        };
        let Some(url) = parquet_url else { return fetch_arff() };
        let fetch_parquet = || {
            let subject = &format!("the Parquet file of data set {id}");
            let request = Request { file_name: &parquet_name, url, subject, max_bytes: MAX_FILE_BYTES };
            self.cache.fetch_file(request, validate_parquet_magic).map(DataFile::Parquet)
        };
        // A cached Parquet file stays in use, so that every load and every shard of a study reads the same file.
        if self.cache.contains_file(&parquet_name) {
            return fetch_parquet();
        }
        fetch_arff().or_else(|arff_error| {
            fetch_parquet().map_err(|parquet_error| {
                let error = Error::new(format!("{}; {}", arff_error.message(), parquet_error.message()));
                let help = arff_error.help().or(parquet_error.help()).unwrap_or("try again later");
                error.with_kind(parquet_error.kind()).with_help(help)
            })
        })
    }

    /// The official splits of `task`, whose data file has at least `min_row_count` rows.
    pub(crate) fn fetch_splits(&self, task: &Task, min_row_count: usize) -> Result<PredefinedSplits> {
        let request = Request {
            file_name: &format!("task-{}-splits.arff", task.id),
            url: &task.splits_url,
            subject: &format!("the splits of task {}", task.id),
            max_bytes: MAX_FILE_BYTES,
        };
        Ok(self.cache.fetch_parsed(request, |path| read_task_splits(path, &task.procedure, min_row_count))?)
    }

    /// The member `root_key` of the JSON object at the API's `route`. Errors call it `subject`.
    fn fetch_json(&self, route: &str, root_key: &str, subject: &str) -> FetchResult<Json> {
        let request = Request {
            file_name: &format!("{}.json", route.replace('/', "-")),
            url: &format!("{}/api/v1/json/{route}", self.server),
            subject,
            max_bytes: MAX_JSON_BYTES,
        };
        self.cache.fetch_parsed(request, |path| {
            let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
            let json: Json = serde_json::from_slice(&bytes).map_err(|cause| format!("it is not JSON ({cause})"))?;
            json.get(root_key).cloned().ok_or_else(|| format!("it has no `{root_key}`"))
        })
    }
}

/// Fails if the file at `path` is truncated or is not Parquet.
fn validate_parquet_magic(path: &Path) -> ParseResult<()> {
    let file = File::open(path).map_err(|cause| cause.to_string())?;
    let file_bytes = file.metadata().map_err(|cause| cause.to_string())?.len();
    let has_magic_at = |offset: u64| {
        let mut bytes = [0; PARQUET_MAGIC.len()];
        file.read_exact_at(&mut bytes, offset).is_ok() && bytes == PARQUET_MAGIC
    };
    let is_complete = has_magic_at(0) && has_magic_at(file_bytes - PARQUET_MAGIC.len() as u64);
    if is_complete { Ok(()) } else { Err("it is not a complete Parquet file".to_owned()) }
}

fn create_incomplete_error(subject: &str) -> Error {
    Error::new(format!("OpenML's description of {subject} is incomplete")).with_kind(ErrorKind::Network)
}
