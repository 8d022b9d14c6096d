//! Which request is served next, and on which node. Only the [`Agenda`] and the count of [`Work`]
//! are state; the rest reads the cluster and returns a [`Decision`].

pub(crate) mod admission;
mod agenda;
mod budget;
pub(crate) mod feasibility;
mod no_fit;
mod node_choice;
mod parking;
pub(crate) mod promises;
mod search;

pub(crate) use agenda::Agenda;
pub(crate) use budget::Work;
pub(crate) use no_fit::NoFitCache;
pub(crate) use node_choice::{Choice, NoNode, NodeChoice};
pub(crate) use search::Search;

use crate::demand::RequestRef;
use crate::nodes::NodeKey;
use crate::preemption::PlanKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub request: RequestRef,
    pub choice: Choice,
    pub keeps: Option<Promise>,
}

/// Room that a request has been charged for and does not have yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Promise {
    Reservation(NodeKey),
    Plan(PlanKey),
}
