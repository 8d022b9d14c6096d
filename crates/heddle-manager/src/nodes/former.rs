//! The nodes that were lost, shut down or decommissioned.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{Moment, NodeId, NodeReport};

use super::Lists;
use crate::context::Context;
use crate::timers::Timer;

/// NodeManagers on free ports take a new name at every start.
const MOST_KEPT: usize = 20_000;
/// Each check looks at all former nodes, so those that go together share one.
pub(super) const UNTRACKED_CHECK_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct FormerNodes(BTreeMap<NodeId, FormerNode>);

#[derive(Clone)]
struct FormerNode {
    report: Arc<NodeReport>,
    address: Option<IpAddr>,
    /// Since when neither list of nodes has named it.
    untracked_since: Option<Moment>,
}

impl FormerNodes {
    /// Returns the node that was forgotten to make room, if one was.
    pub fn add(&mut self, report: NodeReport, address: Option<IpAddr>) -> Option<NodeId> {
        let node = FormerNode { report: Arc::new(report), address, untracked_since: None };
        self.0.insert(node.report.id.clone(), node);
        if self.0.len() <= MOST_KEPT {
            return None;
        }
        let oldest = self.reports().min_by_key(|report| report.last_heartbeat)?.id.clone();
        self.0.remove(&oldest);
        Some(oldest)
    }

    /// Returns true if the node was a former one.
    pub fn remove(&mut self, id: &NodeId) -> bool {
        self.0.remove(id).is_some()
    }

    pub fn report_of(&self, id: &NodeId) -> Option<&NodeReport> {
        self.0.get(id).map(|node| &*node.report)
    }

    pub fn reports(&self) -> impl Iterator<Item = &NodeReport> {
        self.0.values().map(|node| &*node.report)
    }

    /// Forgets the nodes that no list has named for a while, and returns them. On a cluster that
    /// grows and shrinks, the counts of lost nodes would otherwise never fall.
    pub fn expire_untracked(&mut self, lists: &Lists, cx: &mut Context) -> Vec<NodeId> {
        let (now, timeout, mut expired) =
            (cx.now(), cx.settings().untracked_node_timeout, Vec::new());
        for (id, node) in &mut self.0 {
            let states = cx.settings().untracked_states.as_ref();
            let is_untracked = lists.is_untracked(id, node.address)
                && states.is_none_or(|states| states.contains(&node.report.state));
            node.untracked_since = is_untracked.then(|| node.untracked_since.unwrap_or(now));
            match node.untracked_since.map(|since| since + timeout) {
                Some(due) if due <= now => expired.push(id.clone()),
                Some(due) => {
                    cx.timers.arm(Timer::UntrackedNodes, due.max(now + UNTRACKED_CHECK_DELAY))
                }
                None => {}
            }
        }
        expired.retain(|id| self.remove(id));
        expired
    }
}
