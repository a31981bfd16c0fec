//! The error type for invalid input and failed I/O: a kind, a message, and optionally a location, a source and help.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The result of reading or validating input.
pub type Result<T> = std::result::Result<T, Error>;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Longer source lines are truncated to this many characters.
const MAX_SNIPPET_CHARS: usize = 160;
/// The most names that [`Error::with_suggestion`] lists.
const MAX_LISTED_NAMES: usize = 30;
/// The lowest Jaro-Winkler similarity at which a name is suggested.
const MIN_SIMILARITY: f64 = 0.8;

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An invalid argument or input that no other kind describes.
    #[default]
    InvalidInput,
    /// A spec that is not valid YAML, or has an unknown key or an invalid value.
    InvalidSpec,
    /// A parameter that a constructor rejects.
    InvalidParameter,
    /// A file whose content is malformed or unsuitable.
    InvalidData,
    /// A file, directory or process that cannot be read, written or started.
    Io,
    /// A failed request to a server.
    Network,
    /// A learner that failed to fit or to predict. The source is a [`FitError`](crate::learn::FitError).
    Fit,
}

/// Invalid input, or a file that cannot be read or written. The command line exits with 2 on it.
///
/// `Display` prints the location, the message and the help. The message includes the text of the
/// [source](std::error::Error::source), so it is complete on its own.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Default)]
struct Details {
    kind: ErrorKind,
    message: String,
    position: Position,
    help: Option<String>,
    parameter: Option<&'static str>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// A resolved [`SourceLocation`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Position {
    pub file: Option<PathBuf>,
    /// The line number, from 1.
    pub line: Option<usize>,
    /// The text of that line.
    pub snippet: Option<String>,
}

/// Where a value is written in a spec, for an error that is only found later. The default is no location.
///
/// The line number is computed only when an error needs it, because that parses the file again.
#[derive(Clone, Default)]
pub(crate) struct SourceLocation(Option<Arc<dyn Fn() -> Position + Send + Sync>>);

impl SourceLocation {
    pub(crate) fn new(resolve_position: impl Fn() -> Position + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(resolve_position)))
    }

    /// An error at this location. Its kind is [`ErrorKind::InvalidSpec`], unless there is no location.
    pub(crate) fn create_error(&self, message: impl Into<String>) -> Error {
        let kind = if self.0.is_some() { ErrorKind::InvalidSpec } else { ErrorKind::InvalidInput };
        Error::new(message).with_kind(kind).or_at(self)
    }
}

impl fmt::Debug for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceLocation").finish_non_exhaustive()
    }
}

impl Error {
    /// An error of kind [`ErrorKind::InvalidInput`]. `message` is in lower case, without a final period.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    /// A failed file operation, with `cause` as its source. `action` is a verb such as `read`.
    pub(crate) fn from_io(action: &str, path: &Path, cause: impl Into<BoxedError>) -> Self {
        let cause = cause.into();
        Self::new(format!("cannot {action} {}: {cause}", path.display())).with_kind(ErrorKind::Io).with_source(cause)
    }

    /// An invalid value of `parameter`. When the value comes from a spec, the error points at the key of that name.
    pub fn invalid_parameter(parameter: &'static str, message: impl Into<String>) -> Self {
        let mut error = Self::new(message).with_kind(ErrorKind::InvalidParameter);
        error.0.parameter = Some(parameter);
        error
    }

    /// Sets the kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Sets the lower-level error that [`std::error::Error::source`] returns.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<BoxedError>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// Sets the file, unless the error already has one.
    #[must_use]
    pub(crate) fn in_file(mut self, file: &Path) -> Self {
        self.0.position.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Sets the line number, which starts at 1.
    #[must_use]
    pub(crate) fn at_line(mut self, line: usize) -> Self {
        self.0.position.line = Some(line);
        self
    }

    /// Sets the text of the line.
    #[must_use]
    pub(crate) fn with_snippet(mut self, text: &str) -> Self {
        self.0.position.snippet = Some(text.to_owned());
        self.sanitize_snippet()
    }

    fn sanitize_snippet(mut self) -> Self {
        if let Some(snippet) = &mut self.0.position.snippet {
            let printable = snippet.trim_end().chars().map(|c| if c.is_control() { ' ' } else { c });
            *snippet = printable.take(MAX_SNIPPET_CHARS).collect();
        }
        self
    }

    /// Sets the file, line and snippet from `location`, unless the error already has a file.
    #[must_use]
    pub(crate) fn or_at(mut self, location: &SourceLocation) -> Self {
        let (None, Some(resolve_position)) = (&self.0.position.file, &location.0) else { return self };
        self.0.position = resolve_position();
        self.sanitize_snippet()
    }

    /// Sets the advice that is printed after `help:`.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Sets the help to the valid name that is most similar to `unknown_name`, or to a list if none is similar.
    #[must_use]
    pub(crate) fn with_suggestion<S: AsRef<str>>(
        self,
        unknown_name: &str,
        valid_names: impl IntoIterator<Item = S>,
    ) -> Self {
        let valid_names: Vec<S> = valid_names.into_iter().collect();
        let names: Vec<&str> = valid_names.iter().map(AsRef::as_ref).collect();
        let unknown_name = unknown_name.to_lowercase();
        let compute_similarity = |name: &str| strsim::jaro_winkler(&unknown_name, &name.to_lowercase());
        match names.iter().rev().max_by(|a, b| compute_similarity(a).total_cmp(&compute_similarity(b))) {
            None => self,
            Some(nearest) if compute_similarity(nearest) >= MIN_SIMILARITY => self.with_replacement(nearest),
            Some(_) => {
                let ellipsis = if names.len() > MAX_LISTED_NAMES { ", ..." } else { "" };
                let list = names[..names.len().min(MAX_LISTED_NAMES)].join(", ");
                self.with_help(format!("choose from {list}{ellipsis}"))
            }
        }
    }

    /// Sets the help to suggest `name`.
    #[must_use]
    pub(crate) fn with_replacement(self, name: &str) -> Self {
        self.with_help(format!("did you mean `{name}`?"))
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message, without the location and the help.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The advice on how to fix the error.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The file in which the error was found.
    pub fn file(&self) -> Option<&Path> {
        self.0.position.file.as_deref()
    }

    /// The line number in that file, from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.position.line
    }

    /// The name that was given to [`Error::invalid_parameter`].
    pub fn parameter(&self) -> Option<&'static str> {
        self.0.parameter
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { file, line, snippet } = &self.0.position;
        match (file, line) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(self.message())?;
        if let (Some(line), Some(snippet)) = (line, snippet) {
            write!(f, "\n  {line} | {snippet}")?;
        }
        if let Some(help) = self.help() {
            write!(f, "\n  help: {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::error::Error as _;
    use std::io;

    #[test]
    fn an_io_error_keeps_its_cause_as_the_source() {
        let error = Error::from_io("read", "a.csv".as_ref(), io::Error::from(io::ErrorKind::NotFound));
        assert_eq!(error.kind(), ErrorKind::Io);
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::NotFound);
        assert_eq!(error.to_string(), format!("cannot read a.csv: {source}"));
        assert!(Error::new("invalid").source().is_none());
    }

    #[test]
    fn a_location_applies_only_to_an_error_without_a_file() {
        let location = SourceLocation::new(|| Position {
            file: Some("study.yaml".into()),
            line: Some(3),
            snippet: Some("a:\tb  ".to_owned()),
        });
        let error = location.create_error("invalid").with_help("fix it");
        assert_eq!(error.kind(), ErrorKind::InvalidSpec);
        assert_eq!(error.to_string(), "study.yaml, line 3: invalid\n  3 | a: b\n  help: fix it");
        assert_eq!(Error::new("invalid").in_file("a.csv".as_ref()).or_at(&location).to_string(), "a.csv: invalid");
        assert_eq!(SourceLocation::default().create_error("invalid").to_string(), "invalid");
    }
}
