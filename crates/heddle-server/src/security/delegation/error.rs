//! Why a delegation token is not issued, taken, renewed or cancelled.

use heddle_model::Timestamp;
use heddle_wire::convert::expiry_text;
use heddle_wire::{Malformed, RemoteError, class};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    /// The field is what could not be done with the token, such as "issued".
    #[error(
        "a delegation token can be {0} only with kerberos authentication; log in with a ticket"
    )]
    NotKerberos(&'static str),
    #[error("the token's renewer cannot be used: {0}")]
    BadRenewer(String),
    #[error(
        "{holder} has {limit} delegation tokens, which is the limit; cancel those that are no \
         longer needed"
    )]
    TooMany { holder: String, limit: usize },
    #[error("this is no delegation token of a ResourceManager: {0}")]
    Malformed(Malformed),
    #[error(
        "delegation token {sequence} is unknown: it was cancelled, has expired, or was not issued \
         by this cluster; get a new one"
    )]
    Unknown { sequence: i32 },
    #[error("delegation token {sequence} expired at {}; get a new one", expiry_text(*at).unwrap_or_default())]
    Expired { sequence: i32, at: Timestamp },
    #[error("delegation token {sequence} has a wrong password")]
    WrongPassword { sequence: i32 },
    #[error("delegation token {sequence} may be renewed only by its renewer, which is {renewer:?}")]
    NotRenewer { sequence: i32, renewer: String },
    #[error("delegation token {sequence} may be cancelled only by its owner or its renewer")]
    NotOwner { sequence: i32 },
    /// The store has failed, or another manager has taken over.
    #[error(transparent)]
    NotStored(RemoteError),
}

impl TokenError {
    /// The class of the exception that Hadoop throws for this cause.
    pub fn class(&self) -> &str {
        use TokenError::*;
        match self {
            NotKerberos(_) | BadRenewer(_) | TooMany { .. } => "java.io.IOException",
            Malformed(_) | Unknown { .. } | Expired { .. } => class::INVALID_TOKEN,
            WrongPassword { .. } | NotRenewer { .. } | NotOwner { .. } => class::ACCESS_CONTROL,
            NotStored(error) => &error.class,
        }
    }
}

/// Hadoop's three calls wrap the cause in a `YarnException`, whose text begins with its class.
impl From<TokenError> for RemoteError {
    fn from(error: TokenError) -> RemoteError {
        match error {
            TokenError::NotStored(error) => error,
            error => RemoteError::new(class::YARN, format!("{}: {error}", error.class())),
        }
    }
}
