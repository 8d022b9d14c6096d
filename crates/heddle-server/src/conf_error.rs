//! Why a refresh or an edit of the configuration has changed nothing.

use std::path::PathBuf;

use heddle_config::edit::EditError;
use heddle_config::{ConfigError, Diagnostic};
use heddle_model::RefusalKind;
use heddle_store::LARGEST_VALUE;
use heddle_wire::RemoteError;
use tokio::task::JoinError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfError {
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    #[error(transparent)]
    Edit(#[from] EditError),
    /// A draft has errors. They are shown without their lines, which on disk are not the draft's.
    #[error("{}", plainly(.0))]
    BadDraft(Vec<Diagnostic>),
    #[error("{}{}", plainly(findings), objections.join("\n"))]
    FailedPreview { findings: Vec<Diagnostic>, objections: Vec<String> },
    /// The settings are sound, but the running cluster cannot take them.
    #[error("{0}")]
    Objection(String),
    #[error("{} changed meanwhile; try again", names(.0))]
    Outdated(Vec<PathBuf>),
    #[error("the history has no change {0}")]
    NoSuchRevision(u64),
    #[error("your draft gives {0} another value; apply or drop that change first")]
    InDraft(String),
    #[error("the files lack these changes, which are in force:\n{changes}\n{cause}")]
    FilesBehind { changes: String, cause: Box<ConfError> },
    #[error("a change may have {} KiB; apply it in parts", LARGEST_VALUE >> 10)]
    TooLarge,
    #[error("the difference is too large to store")]
    HandEditTooLarge,
    #[error("a change may have {0} edits; apply it in parts")]
    TooManyEdits(usize),
    #[error("{0} users have drafts; have some discard theirs")]
    TooManyDrafts(usize),
    #[error(transparent)]
    Panicked(#[from] JoinError),
}

impl From<ConfError> for RemoteError {
    fn from(error: ConfError) -> RemoteError {
        RefusalKind::Other.because(format!("nothing was changed:\n{error}")).into()
    }
}

/// Runs work that reads or writes the files on a thread that may block.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ConfError> + Send + 'static,
) -> Result<T, RemoteError> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(ConfError::from)??)
}

fn names(files: &[PathBuf]) -> String {
    Vec::from_iter(files.iter().map(|name| name.display().to_string())).join(" and ")
}

fn plainly(findings: &[Diagnostic]) -> String {
    let errors = findings.iter().filter(|found| found.is_error());
    let line = |found: &Diagnostic| match &found.help {
        Some(help) => format!("{}; {help}", found.message),
        None => found.message.clone(),
    };
    errors.map(line).collect::<Vec<_>>().join("\n")
}
