//! Errors on the wire, which are Java exceptions. A Java client builds the class that is named and
//! decides by it whether to retry.

use heddle_model::{Refusal, RefusalKind};

use crate::proto::SerializedExceptionProto;

/// Exception classes that no [`RefusalKind`] stands for, or that are needed on their own.
pub mod class {
    /// A plain refusal, which clients do not retry.
    pub const YARN: &str = "org.apache.hadoop.yarn.exceptions.YarnException";
    pub const ACCESS_CONTROL: &str = "org.apache.hadoop.security.AccessControlException";
    /// A user who may not act for another.
    pub const AUTHORIZATION: &str = "org.apache.hadoop.security.authorize.AuthorizationException";
    pub const INVALID_TOKEN: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
    /// Clients try the same server again.
    pub const RETRIABLE: &str = "org.apache.hadoop.ipc.RetriableException";
    /// Clients try the other manager.
    pub const STANDBY: &str = "org.apache.hadoop.ipc.StandbyException";
    pub const NO_SUCH_PROTOCOL: &str = "org.apache.hadoop.ipc.RpcNoSuchProtocolException";
    pub const RPC_SERVER: &str = "org.apache.hadoop.ipc.RpcServerException";
    /// A login that fails, or a message that the layer refuses.
    pub const SASL: &str = "javax.security.sasl.SaslException";
    pub const SERVICE_FAILED: &str = "org.apache.hadoop.ha.ServiceFailedException";
    pub const VERSION_MISMATCH: &str = "org.apache.hadoop.ipc.RPC$VersionMismatch";
}

macro_rules! refusal_classes {
    ($($kind:ident = $class:expr),+ $(,)?) => {
        fn class_of(kind: RefusalKind) -> &'static str {
            match kind {
                $(RefusalKind::$kind => $class),+
            }
        }

        const KINDS: &[RefusalKind] = &[$(RefusalKind::$kind),+];
    };
}

macro_rules! yarn {
    ($name:literal) => {
        concat!("org.apache.hadoop.yarn.exceptions.", $name, "Exception")
    };
}

refusal_classes! {
    AppNotFound = yarn!("ApplicationNotFound"),
    AttemptNotFound = yarn!("ApplicationAttemptNotFound"),
    ContainerNotFound = yarn!("ContainerNotFound"),
    MasterNotRegistered = yarn!("ApplicationMasterNotRegistered"),
    InvalidMasterRequest = yarn!("InvalidApplicationMasterRequest"),
    InvalidResourceRequest = yarn!("InvalidResourceRequest"),
    InvalidLabelRequest = yarn!("InvalidLabelResourceRequest"),
    InvalidBlacklist = yarn!("InvalidResourceBlacklistRequest"),
    InvalidRelease = yarn!("InvalidContainerRelease"),
    FeatureNotEnabled = yarn!("YARNFeatureNotEnabled"),
    AccessDenied = class::ACCESS_CONTROL,
    Other = class::YARN,
}

/// An exception that a server sends in place of a response.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.summary())]
pub struct RemoteError {
    pub class: String,
    /// The message. One from a Java server ends in a stack trace.
    pub message: String,
}

impl RemoteError {
    pub fn new(class: &str, message: impl Into<String>) -> RemoteError {
        RemoteError { class: class.to_owned(), message: message.into() }
    }

    /// [`RefusalKind::Other`] for a class that has no kind of its own.
    pub fn kind(&self) -> RefusalKind {
        let known = KINDS.iter().find(|kind| class_of(**kind) == self.class);
        known.copied().unwrap_or(RefusalKind::Other)
    }

    /// The message without a stack trace, or the class if there is no message.
    pub fn summary(&self) -> &str {
        match self.message.split_once("\n\tat ").map_or(&*self.message, |(text, _)| text) {
            "" => &self.class,
            text => text,
        }
    }
}

impl From<Refusal> for RemoteError {
    fn from(refusal: Refusal) -> RemoteError {
        RemoteError::new(class_of(refusal.kind), refusal.message)
    }
}

impl From<RemoteError> for Refusal {
    fn from(error: RemoteError) -> Refusal {
        error.kind().because(error.summary())
    }
}

impl From<RemoteError> for SerializedExceptionProto {
    fn from(error: RemoteError) -> SerializedExceptionProto {
        SerializedExceptionProto { message: Some(error.message), class_name: Some(error.class) }
    }
}

impl From<SerializedExceptionProto> for RemoteError {
    fn from(exception: SerializedExceptionProto) -> RemoteError {
        RemoteError::new(exception.class_name(), exception.message())
    }
}
