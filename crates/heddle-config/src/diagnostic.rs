//! What loading has to say, and the result that carries it.

use heddle_model::Place;

use crate::{Colour, render};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The configuration must not be served.
    Error,
    Warning,
}

/// Whose fault a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// It is wrong for Hadoop too.
    Mistake,
    /// It is valid for Hadoop, but Heddle cannot serve it.
    Unsupported,
    /// Heddle serves it, but Hadoop refuses it or makes something else of it.
    Unportable,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub severity: Severity,
    pub place: Option<Place>,
    pub message: String,
    /// The fix.
    pub help: Option<String>,
    pub cause: Cause,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Diagnostic {
        let (severity, cause) = (Severity::Error, Cause::Mistake);
        Diagnostic { severity, place: None, message: message.into(), help: None, cause }
    }

    pub fn warning(message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(message) }
    }

    pub fn at(self, place: Option<Place>) -> Diagnostic {
        Diagnostic { place, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    pub fn unsupported(self) -> Diagnostic {
        Diagnostic { cause: Cause::Unsupported, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// A value with every error and warning about it: errors first, each in the order of the files.
#[derive(Clone, Debug)]
#[must_use]
pub struct Loaded<T> {
    value: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A configuration with at least one error. It displays all its diagnostics as plain text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", render(.diagnostics, Colour::Plain).trim_end())]
pub struct ConfigError {
    pub diagnostics: Vec<Diagnostic>,
}

impl<T> Loaded<T> {
    pub(crate) fn new(value: Option<T>, mut diagnostics: Vec<Diagnostic>) -> Loaded<T> {
        diagnostics.sort();
        diagnostics.dedup();
        Loaded { value, diagnostics }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The value and its warnings, if there is no error.
    pub fn into_result(self) -> Result<(T, Vec<Diagnostic>), ConfigError> {
        match (self.has_errors(), self.value) {
            (false, Some(value)) => Ok((value, self.diagnostics)),
            _ => Err(ConfigError { diagnostics: self.diagnostics }),
        }
    }

    /// The value despite any errors, with defaults in place of what was wrong. It is for reports,
    /// never for serving. `None` if a file could not be read.
    pub fn best_effort(&self) -> Option<&T> {
        self.value.as_ref()
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Loaded<U> {
        Loaded { value: self.value.map(change), diagnostics: self.diagnostics }
    }

    /// Runs the next stage if there is a value, and keeps the diagnostics of both.
    pub fn and_then<U>(mut self, stage: impl FnOnce(T) -> Loaded<U>) -> Loaded<U> {
        let Some(next) = self.value.map(stage) else { return Loaded::new(None, self.diagnostics) };
        self.diagnostics.extend(next.diagnostics);
        Loaded::new(next.value, self.diagnostics)
    }
}

/// Someone's text in a message: quoted, with invisible characters shown, and cut if long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
