//! Why a name does not give a leaf that takes applications.

use heddle_model::{Origin, QueuePath, Refusal, RefusalKind};

/// Each is the message for the user who named the queue. `hint` offers leaves that exist.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum QueueError {
    #[error("there is no queue {name:?}; {hint}")]
    Unknown { name: String, hint: String },
    #[error("the queue name {name:?} is ambiguous; use one of {paths}")]
    Ambiguous { name: String, paths: String },
    #[error("queue {path} is a parent, which holds no applications; {hint}")]
    IsParent { path: QueuePath, hint: String },
    #[error("queue {0} is a leaf, which has no children")]
    IsLeaf(QueuePath),
    #[error("the cluster already has its limit of {0} queues; name one that exists")]
    TooMany(usize),
    #[error("queue {path} is stopped ({origin}); set it to RUNNING and refresh")]
    Stopped { path: QueuePath, origin: Origin },
    /// A rule or a limit of the policy's own, in its words.
    #[error("{0}")]
    Policy(String),
}

impl From<QueueError> for Refusal {
    fn from(error: QueueError) -> Refusal {
        RefusalKind::Other.because(error.to_string())
    }
}
