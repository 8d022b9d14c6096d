//! What the manager keeps of a node.

use std::net::IpAddr;

use heddle_model::settings::DrainTime;
use heddle_model::{
    AppId, Clock, ContainerId, Grant, Grantee, HeartbeatResponse, Moment, NodeGauges, NodeReport,
    Resources, Signal,
};
use rustc_hash::FxHashSet;

use crate::node_set::Place;

#[derive(Clone)]
pub(crate) struct Node {
    pub place: Place,
    pub http_port: u16,
    pub address: Option<IpAddr>,
    pub version: String,
    /// What it has. While it drains, the scheduler knows only of what it runs.
    pub size: Resources,
    /// Whether that size comes from `-updateNodeResource`, and so from no file.
    pub has_updated_size: bool,
    /// If it is being decommissioned gracefully: since when, and for how long at most.
    pub drain: Option<(Moment, DrainTime)>,
    pub gauges: NodeGauges,
    pub healthy: bool,
    pub health_report: String,
    pub last_heard: Moment,
    /// Whether it has heartbeated lately enough to take containers.
    pub live: bool,
    /// What its last heartbeat listed as running, in order.
    pub listed: Vec<ContainerId>,
    /// Finished containers that it is to keep until their AM has heard.
    pub kept: FxHashSet<ContainerId>,
    /// For the next reply.
    pub kill: Vec<ContainerId>,
    pub forget: Vec<ContainerId>,
    pub clean_up: Vec<AppId>,
    pub signals: Vec<(ContainerId, Signal)>,
    pub resized: Vec<(Grant, Grantee)>,
    pub new_size: Option<Resources>,
    pub last_orders: HeartbeatResponse,
}

/// A node that was lost, shut down or decommissioned.
#[derive(Clone)]
pub(crate) struct FormerNode {
    pub report: NodeReport,
    pub address: Option<IpAddr>,
    /// Since when neither list of nodes has named it.
    pub untracked_since: Option<Moment>,
}

impl Node {
    pub fn new(place: Place, clock: Clock) -> Node {
        Node {
            place,
            http_port: 0,
            address: None,
            version: String::new(),
            size: Resources::default(),
            has_updated_size: false,
            drain: None,
            gauges: NodeGauges { health_checked: clock.date, ..NodeGauges::default() },
            healthy: true,
            health_report: String::new(),
            last_heard: clock.moment,
            live: false,
            listed: Vec::new(),
            kept: FxHashSet::default(),
            kill: Vec::new(),
            forget: Vec::new(),
            clean_up: Vec::new(),
            signals: Vec::new(),
            resized: Vec::new(),
            new_size: None,
            last_orders: HeartbeatResponse::default(),
        }
    }
}

/// The id that follows `id` in a sequence of replies.
pub(crate) fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}
