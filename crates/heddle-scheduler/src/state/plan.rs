use heddle_model::{Moment, RequestKey, Resources};

use super::{AppKey, NodeKey};

/// One pending container, the node that it will run on, and the containers that go for it.
///
/// From the moment of marking, its size is charged to its application and promised on its node.
#[derive(Clone)]
pub(crate) struct Plan {
    pub app: AppKey,
    pub request: RequestKey,
    pub node: NodeKey,
    pub size: Resources,
    pub ground: Ground,
    /// Those that are still alive.
    pub victims: Vec<Victim>,
    /// False if it lives on free room, or on what other plans' victims leave over.
    pub had_victims: bool,
    /// Whether its wait has run out and its victims were named for killing.
    pub has_killed: bool,
    pub kill_at: Moment,
    pub sequence: u64,
}

/// A container's application and number.
pub(crate) type Victim = (AppKey, u64);

/// What entitles a request to others' containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ground {
    /// Capacity, between queues.
    Queue(Due),
    /// Capacity, within a leaf.
    IntraQueue,
    /// Fair: the application is under the threshold of its share.
    FairShare,
    /// Fair: the queue at this depth above the application is under its minimum.
    MinShare(usize),
}

/// What Capacity queues are measured against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    /// The guarantee and a part of what others do not want, so that those furthest over pay first.
    Ideal,
    /// For when the ideal finds nobody: there is room enough, but in pieces that are too small.
    Guarantee,
    /// The ideal, when leaves may rise above their guarantees.
    Balanced,
}
