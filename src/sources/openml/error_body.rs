//! The cause of a failure, from the body of a response.

use super::json::read_text;
use serde_json::Value as Json;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_BODY_BYTES: u64 = 64 << 10;
const MAX_PLAIN_TEXT_BYTES: usize = 300;

/// A response body that describes an error.
pub(super) enum ErrorBody {
    /// An error of the API, with one of OpenML's codes.
    Api { code: String, message: String },
    /// One line of text, as the controllers of files and splits send.
    PlainText(String),
}

impl ErrorBody {
    /// Reads the body at `path`. Returns `None` if it is neither an API error nor a short line of text.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let mut body = String::new();
        File::open(path).ok()?.take(MAX_BODY_BYTES).read_to_string(&mut body).ok()?;
        let body = body.trim();
        let json: Json = serde_json::from_str(body).unwrap_or_default();
        // The server reports some errors, such as code 107, in XML even on the JSON endpoints.
        let read_field = |name: &str| read_text(&json["error"][name]).or_else(|| read_xml_element(body, name));
        if let Some(code) = read_field("code") {
            let parts: Vec<String> = ["message", "additional_information"].into_iter().filter_map(read_field).collect();
            let parts: Vec<&str> = parts.iter().map(|part| part.trim_end_matches([' ', '.'])).collect();
            return Some(Self::Api { code, message: parts.join(": ") });
        }
        let is_plain_text = (1..=MAX_PLAIN_TEXT_BYTES).contains(&body.len()) && !body.contains(['\n', '<', '{']);
        is_plain_text.then(|| Self::PlainText(body.to_owned()))
    }
}

impl fmt::Display for ErrorBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api { code, message } => write!(f, "{message}, code {code}"),
            Self::PlainText(text) => write!(f, "the server's message is `{text}`"),
        }
    }
}

/// The text of the first element `oml:name` in `xml`.
fn read_xml_element(xml: &str, name: &str) -> Option<String> {
    let (_, rest) = xml.split_once(&format!("<oml:{name}>"))?;
    Some(rest.split_once(&format!("</oml:{name}>"))?.0.trim().to_owned())
}
