//! Why the node refuses what an AM asks for one container.

use heddle_model::{AppId, ContainerId, NodeId};

#[derive(Debug, thiserror::Error)]
pub enum ContainerRefusal {
    #[error("{0}")]
    MalformedId(String),
    #[error("the launch context is malformed: {0}")]
    MalformedContext(String),
    #[error("{id} does not belong to the caller, {caller}")]
    NotOwned { id: ContainerId, caller: AppId },
    #[error("this node does not have {0}")]
    Unknown(ContainerId),
    #[error("{0} cannot be started: {1}")]
    CannotStart(ContainerId, Objection),
    #[error("{0} cannot be resized: {1}")]
    CannotResize(ContainerId, Objection),
}

/// Why a container token whose signature is good does not hold here and now.
#[derive(Debug, thiserror::Error)]
pub enum Objection {
    #[error("its token is for the node {named}, and this is {own}")]
    OtherNode { named: NodeId, own: NodeId },
    #[error("its token is from an earlier run of the manager")]
    EarlierManager,
    #[error("its token has expired")]
    Expired,
    #[error("it has been started before")]
    AlreadyStarted,
    #[error("the node is stopping")]
    NodeStopping,
    #[error("its application has ended")]
    AppEnded,
    #[error("it is not running on this node")]
    NotRunning,
    #[error("it has been resized since this token was made")]
    OlderVersion,
}
