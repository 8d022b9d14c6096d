/// A call that the manager will not carry out. It changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    /// The cause and, where there is one, the fix.
    pub message: String,
}

/// What clients tell apart. On the wire each is a Java exception class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    AppNotFound,
    /// An AM that gets this exits.
    AttemptNotFound,
    ContainerNotFound,
    /// An AM that gets this registers again.
    MasterNotRegistered,
    /// A second registration, or a `responseId` out of step.
    InvalidMasterRequest,
    /// A size out of bounds.
    InvalidResourceRequest,
    /// A label that is unknown or closed to the queue.
    InvalidLabelRequest,
    /// `*` in a blacklist.
    InvalidBlacklist,
    /// Another attempt's container.
    InvalidRelease,
    /// A feature that the cluster has not turned on.
    FeatureNotEnabled,
    AccessDenied,
    /// Anything else. Clients do not retry it.
    Other,
}

impl RefusalKind {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, message: message.into() }
    }
}
