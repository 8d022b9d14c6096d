use heddle_config::{ConfigError, Diagnostic};

/// Why a scenario could not be played to its end. An expectation that fails is not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file, or its configuration, cannot be used.
    #[error(transparent)]
    Unusable(#[from] ConfigError),
    /// The manager, the network or the disk did not do its part.
    #[error("error: {0}")]
    Play(String),
}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Error {
        Error::Unusable(ConfigError { diagnostics })
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        vec![diagnostic].into()
    }
}
