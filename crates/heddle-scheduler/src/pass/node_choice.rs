//! Which node a request runs on or holds: locality, blacklists, and the wait to borrow.

use crate::Scheduler;
use crate::state::{App, Lane, Level, Need, NodeKey, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Run(NodeKey),
    Hold(NodeKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoNode {
    /// No open node is that large or, if the request may hold none, has that much free.
    TooLarge,
    /// It may take more nodes after this many more offers.
    Waiting { offers: u64 },
    /// None of the nodes that it may take has room.
    NoneAllowed,
}

impl Scheduler {
    pub(crate) fn choose_node(
        &self,
        app: &App,
        request: &Request,
        lane: &Lane,
        may_hold: bool,
    ) -> Result<Choice, NoNode> {
        let to_run = Need { free: &request.size, size: &request.size };
        let to_hold = Need { free: &self.measure.step, size: &request.size };
        if !self.partitions[lane.runs_in].index.may_meet(if may_hold { to_hold } else { to_run }) {
            return Err(NoNode::TooLarge);
        }
        let offers = self.partitions[lane.asks].offers;
        if lane.borrows() {
            // Every node of its own partition gets a chance first.
            let waited = offers - request.borrowing_since;
            if let Some(offers @ 1..) = u64::from(self.node_count).checked_sub(waited) {
                return Err(NoNode::Waiting { offers });
            }
        }
        let missed = offers - request.waiting_since;
        let [to_rack, to_any] = self.patience(request).offers.map(|n| n.saturating_sub(missed));
        let find = |need| self.nearest_node(app, request, lane, need, to_rack == 0, to_any == 0);
        let choice = find(to_run).map(Choice::Run);
        let choice = choice.or_else(|| may_hold.then(|| find(to_hold)).flatten().map(Choice::Hold));
        choice.ok_or_else(|| {
            let rack_opens = request.racks.values().any(|rack| rack.relax).then_some(to_rack);
            let any_opens = request.relax.then_some(to_any);
            let soonest = [rack_opens, any_opens].into_iter().flatten().filter(|&n| n > 0).min();
            soonest.map_or(NoNode::NoneAllowed, |offers| NoNode::Waiting { offers })
        })
    }

    /// The nodes on the hosts that a request has rows for.
    pub(crate) fn named_nodes(&self, request: &Request) -> impl Iterator<Item = NodeKey> {
        request.hosts.keys().filter_map(|host| self.nodes_by_host.get(host)).flatten().copied()
    }

    fn nearest_node(
        &self,
        app: &App,
        request: &Request,
        lane: &Lane,
        need: Need<'_>,
        takes_rack: bool,
        takes_any: bool,
    ) -> Option<NodeKey> {
        let index = &self.partitions[lane.runs_in].index;
        let level = |key: NodeKey| {
            request.level_of(&self.nodes[key]).filter(|_| !app.bans(&self.nodes[key]))
        };
        if !index.may_meet(need) {
            return None;
        }
        let on_host = self.named_nodes(request).find(|&key| {
            let node = &self.nodes[key];
            node.partition == lane.runs_in
                && node.slot.is_some_and(|slot| index.slot_meets(slot, need))
                && level(key) == Some(Level::Host)
        });
        let on_rack = || {
            let has_racks = takes_rack && !request.racks.is_empty();
            has_racks.then(|| index.find(need, |key| level(key) == Some(Level::Rack))).flatten()
        };
        let anywhere = || {
            let relaxed = takes_any && request.relax;
            relaxed.then(|| index.find(need, |key| level(key).is_some())).flatten()
        };
        on_host.or_else(on_rack).or_else(anywhere)
    }
}
