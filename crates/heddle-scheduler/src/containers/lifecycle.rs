//! The manager's part of a container's record. The scheduler stores it, and never reads it.

use heddle_model::{Moment, RequestKey, Resources};

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub state: ContainerState,
    /// The number of the attempt that made the container, which is part of its id.
    pub attempt: u32,
    /// How often its size has changed.
    pub version: u32,
    /// Whether it will be killed because its node has been made smaller.
    pub is_evicted: bool,
    /// Boxed, since few containers ever change their size.
    pub resizing: Option<Box<Resizing>>,
}

impl Lifecycle {
    /// When the container was handed over, if its node has not reported it since.
    pub fn acquired(&self) -> Option<Moment> {
        match self.state {
            ContainerState::Acquired(since) => Some(since),
            ContainerState::Allocated | ContainerState::Running => None,
        }
    }
}

/// Hadoop's states of a live container. One that has ended has no record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ContainerState {
    /// Its AM has not been told of it yet.
    #[default]
    Allocated,
    /// It was handed over at this moment, and its node has not reported it yet.
    Acquired(Moment),
    Running,
}

/// The parts of a change of size that are still under way.
#[derive(Clone, Debug, Default)]
pub struct Resizing {
    /// The request for the difference, while the container waits to grow.
    pub request: Option<RequestKey>,
    /// Whether its latest change was a growth, until its AM has been told of that change.
    pub unannounced: Option<bool>,
    pub unconfirmed: Option<UnconfirmedGrowth>,
}

/// The container has grown, and its node has not said so.
#[derive(Clone, Debug)]
pub struct UnconfirmedGrowth {
    /// The size that the node is known to allow.
    pub confirmed: Resources,
    /// When the AM was told, if it has been.
    pub acquired: Option<Moment>,
}
