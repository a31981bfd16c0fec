//! A mock OpenML server on loopback.

use crate::common::{Output, Scratch};
use md5::{Digest, Md5};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

pub const API: &str = "/api/v1/json";

/// Each path's responses in turn, the last of which repeats, and the paths that were requested.
#[derive(Default)]
struct ServerState {
    responses: HashMap<String, VecDeque<Vec<u8>>>,
    requests: Vec<String>,
}

pub struct MockServer {
    pub address: String,
    state: Arc<Mutex<ServerState>>,
    pub scratch: Scratch,
}

/// `Retry-After` keeps the tests from waiting.
pub fn build_response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\nRetry-After: 0\r\n{headers}\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub fn build_api_error(code: &str, message: &str) -> Vec<u8> {
    build_response(412, "", json!({"error": {"code": code, "message": message}}).to_string().as_bytes())
}

pub fn build_xml_error(code: &str, message: &str) -> Vec<u8> {
    let body = format!(
        "<oml:error xmlns:oml=\"http://openml.org/openml\">\n\t<oml:code>{code}</oml:code>\n\
         \t<oml:message>{message}</oml:message>\n</oml:error>\n"
    );
    build_response(412, "", body.as_bytes())
}

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Twelve rows in Windows-1252, whose target is not the last column. Row 4 has no class.
pub fn build_arff() -> Vec<u8> {
    let row = |row: usize| {
        format!(
            "{row},{},{},{}\n",
            if row == 4 { "?" } else { ["bad", "good"][row % 2] },
            row * 5 % 7,
            ["u", "v"][row / 6]
        )
    };
    let head = b"% K\xf6ln\n@relation r\n@attribute id integer\n@attribute y {good,bad}\n@attribute x real\n@attribute site {u,v}\n@data\n";
    [head, (0..12).map(row).collect::<String>().as_bytes()].concat()
}

pub fn build_splits_arff() -> String {
    let line = |index: usize| {
        let fold = index / 12;
        let row = index * 5 % 12;
        format!("{fold},{},{row},0\n", if row % 3 == fold { "TEST" } else { "TRAIN" })
    };
    let head = "@relation s\n@attribute fold numeric\n@attribute type {TRAIN,TEST}\n@attribute rowid numeric\n@attribute repeat numeric\n@data\n";
    head.to_owned() + &(0..36).map(line).collect::<String>()
}

/// The estimation procedure of a task. As on the server, a parameter that does not apply has no value.
pub fn build_procedure(method: &str, repeat_count: usize, fold_count: Option<usize>) -> Value {
    let mut folds = json!({"name": "number_folds"});
    if let Some(fold_count) = fold_count {
        folds["value"] = fold_count.to_string().into();
    }
    json!({"type": method, "parameter": [{"name": "number_repeats", "value": repeat_count.to_string()}, folds]})
}

/// A new self-signed certificate authority.
pub fn generate_authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// Reads one request from `stream`, and sends the next response for its path.
fn serve_request(mut stream: impl Read + Write, state: &Mutex<ServerState>) {
    let head: Vec<String> =
        BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    // There is no request after a failed TLS handshake.
    let path = head.first().map_or("", |line| line.split(' ').nth(1).unwrap());
    let mut state = state.lock().unwrap();
    state.requests.push(path.to_owned());
    let take_next =
        |queue: &mut VecDeque<Vec<u8>>| if queue.len() > 1 { queue.pop_front() } else { queue.front().cloned() };
    let response = state.responses.get_mut(path).and_then(take_next).unwrap_or_else(|| match path {
        _ if path.contains("/data/list/") => build_api_error("372", "No results"),
        _ if path.starts_with(API) => build_api_error("111", "Unknown dataset"),
        _ => build_response(404, "", b""),
    });
    _ = stream.write_all(&response).and_then(|()| stream.flush());
}

impl MockServer {
    pub fn start() -> Self {
        Self::start_server(None)
    }

    /// Starts an HTTPS server whose certificate `authority` has signed.
    pub fn start_with_tls(authority: &CertifiedIssuer<KeyPair>) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, authority).unwrap();
        #[expect(deprecated, reason = "ring is the only provider that the crate builds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_no_client_auth();
        let key = key.serialize_der().try_into().unwrap();
        Self::start_server(Some(Arc::new(config.with_single_cert(vec![certificate.der().clone()], key).unwrap())))
    }

    fn start_server(tls_config: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls_config.is_some() { "https" } else { "http" };
        let address = format!("{scheme}://{}", listener.local_addr().unwrap());
        let mock = Self { address, state: Arc::default(), scratch: Scratch::new() };
        let state = mock.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                match tls_config.clone().map(|config| ServerConnection::new(config).unwrap()) {
                    Some(connection) => serve_request(StreamOwned::new(connection, stream), &state),
                    None => serve_request(stream, &state),
                }
            }
        });
        mock.publish_fixtures();
        mock
    }

    /// Publishes the data set `id`, whose description is that of `credit` with `overrides`.
    pub fn publish_dataset(&self, id: u64, overrides: Value) {
        let md5: String = Md5::digest(build_arff()).iter().map(|byte| format!("{byte:02x}")).collect();
        let mut description = json!({
            "id": id.to_string(), "name": "credit", "format": "ARFF", "status": "active",
            "url": format!("{}/moved", self.address), "md5_checksum": md5,
            "default_target_attribute": "y", "row_id_attribute": "id", "ignore_attribute": [],
        });
        description.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        self.serve_json(&format!("data/{id}"), json!({"data_set_description": description}));
    }

    /// Publishes the task `id` on data set 31. `procedure` holds its method and parameters.
    pub fn publish_task(&self, id: u64, type_id: &str, target: &str, mut procedure: Value) {
        procedure["data_splits_url"] = format!("{}/splits", self.address).into();
        let inputs = json!([
            {"name": "estimation_procedure", "estimation_procedure": procedure},
            {"name": "source_data", "data_set": {"data_set_id": "31", "target_feature": target}},
        ]);
        self.serve_json(&format!("task/{id}"), json!({"task": {"task_type_id": type_id, "input": inputs}}));
    }

    fn publish_fixtures(&self) {
        self.publish_dataset(31, json!({}));
        self.prepend_response("/moved", build_response(302, &format!("Location: {}/file\r\n", self.address), b""));
        self.prepend_response(
            "/file",
            build_response(200, "Content-Encoding: gzip\r\n", &compress_gzip(&build_arff())),
        );
        self.prepend_response("/splits", build_response(200, "", build_splits_arff().as_bytes()));
        for (id, type_id, target) in [(7, "1", "y"), (8, "1", "site"), (9, "2", "x")] {
            self.publish_task(id, type_id, target, build_procedure("crossvalidation", 1, Some(3)));
        }
        self.serve_json("study/99", json!({"study": {"tasks": {"task_id": ["7", "8"]}}}));
        self.serve_json("study/lone", json!({"study": {"tasks": {"task_id": "7"}}}));
        let listed = json!({"data": {"dataset": [{"did": 31}, {"did": 32}]}});
        self.serve_json("data/list/data_name/credit/limit/2/status/active/", listed);
        self.serve_json(
            "data/list/data_name/credit/limit/2/data_version/1/status/deactivated",
            json!({"data": {"dataset": {"did": "31"}}}),
        );
    }

    /// Serves `response` before the other responses at `path`.
    pub fn prepend_response(&self, path: &str, response: Vec<u8>) {
        self.state.lock().unwrap().responses.entry(path.to_owned()).or_default().push_front(response);
    }

    /// Serves only `response` at `path`.
    pub fn replace_responses(&self, path: &str, response: Vec<u8>) {
        self.state.lock().unwrap().responses.insert(path.to_owned(), [response].into());
    }

    pub fn serve_json(&self, route: &str, body: Value) {
        self.prepend_response(&format!("{API}/{route}"), build_response(200, "", body.to_string().as_bytes()));
    }

    /// The number of requests since the last call whose path ends in `suffix`.
    pub fn take_request_count(&self, suffix: &str) -> usize {
        self.state.lock().unwrap().requests.drain(..).filter(|path| path.ends_with(suffix)).count()
    }

    /// The directory of this server's files in the cache.
    pub fn find_cache_directory(&self) -> PathBuf {
        std::fs::read_dir(self.scratch.path("cache/openml")).unwrap().next().unwrap().unwrap().path()
    }

    /// The command for `arguments`, with this server and a study.yaml whose data set is `entry`.
    pub fn create_command(&self, entry: &str, arguments: &[&str]) -> Command {
        self.scratch.write(
            "study.yaml",
            format!("datasets: [{entry}]\nresampling: {{folds: 2}}\nlearners: {{m: {{type: majority}}}}"),
        );
        let mut command = self.scratch.command(arguments);
        command
            .env("FOLDWISE_OPENML_SERVER", &self.address)
            .env("FOLDWISE_CACHE", self.scratch.path("cache"))
            .env("NO_PROXY", "*");
        command
    }

    pub fn run_foldwise(&self, entry: &str, arguments: &[&str]) -> Output {
        Output::from_command(&mut self.create_command(entry, arguments))
    }

    pub fn run_check(&self, entry: &str) -> Output {
        self.run_foldwise(entry, &["check", "study.yaml", "--json"])
    }
}
