//! Which node a request runs on or reserves: the nearest that is feasible and has the room, as far
//! as the locality delay and the wait to borrow allow.

use std::cell::Cell;

use heddle_model::Host;

use super::feasibility;
use crate::cluster::Cluster;
use crate::demand::{App, Level, Request};
use crate::nodes::{Need, NodeIndex, NodeKey, PartitionPair};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Run(NodeKey),
    Reserve(NodeKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoNode {
    /// No open node is that large or, if the request may reserve none, has that much free.
    TooLarge,
    /// The request may take more nodes after this many more scheduling opportunities.
    Waiting { opportunities: u64 },
    /// None of the nodes that it may take has room.
    NoneAllowed,
}

/// One request, looking at the nodes of one partition.
#[derive(Clone, Copy)]
pub(crate) struct NodeChoice<'a> {
    pub cluster: &'a Cluster,
    pub app: &'a App,
    pub request: &'a Request,
    pub pair: PartitionPair,
}

impl<'a> NodeChoice<'a> {
    /// In the partition that the request names.
    pub fn new(cluster: &'a Cluster, app: &'a App, request: &'a Request) -> NodeChoice<'a> {
        NodeChoice { cluster, app, request, pair: PartitionPair::own(request.partition) }
    }

    pub fn choose(&self, may_reserve: bool) -> Result<Choice, NoNode> {
        let request = self.request;
        let to_run = Need { free: &request.size, size: &request.size };
        let to_reserve = Need { free: &self.cluster.measure.minimum, size: &request.size };
        if !self.index().may_meet(if may_reserve { to_reserve } else { to_run }) {
            return Err(NoNode::TooLarge);
        }
        if let opportunities @ 1.. = self.wait_to_borrow() {
            return Err(NoNode::Waiting { opportunities });
        }
        let delays @ [to_rack, to_any] = self.locality_delays();
        if let Some(node) = self.nearest(to_run, false, delays) {
            return Ok(Choice::Run(node));
        }
        if may_reserve && let Some(node) = self.nearest(to_reserve, true, delays) {
            return Ok(Choice::Reserve(node));
        }
        let rack_opens = request.relaxed_racks().next().map(|_| to_rack);
        let any_opens = request.relax.then_some(to_any);
        let soonest = [rack_opens, any_opens].into_iter().flatten().filter(|&n| n > 0).min();
        Err(soonest.map_or(NoNode::NoneAllowed, |opportunities| NoNode::Waiting { opportunities }))
    }

    /// Whether the request has no node now, and may take more nodes later.
    pub fn is_waiting(&self) -> bool {
        matches!(self.choose(false), Err(NoNode::Waiting { .. }))
    }

    fn index(&self) -> &'a NodeIndex {
        &self.cluster.nodes.partition(self.pair.runs_in).index
    }

    /// The scheduling opportunities so far in the partition that the request names.
    pub(super) fn opportunities(&self) -> u64 {
        self.cluster.nodes.partition(self.pair.asks()).opportunities
    }

    /// The opportunities that must still pass, so that the nodes of its own partition come first.
    pub(super) fn wait_to_borrow(&self) -> u64 {
        if !self.pair.borrows {
            return 0;
        }
        let waited = self.opportunities() - self.request.borrowing_since;
        u64::from(self.cluster.nodes.count()).saturating_sub(waited)
    }

    /// The opportunities that must still pass before it takes any host of its racks, and any node.
    pub(super) fn locality_delays(&self) -> [u64; 2] {
        if self.request.places() == 0 {
            return [0, 0];
        }
        let missed = self.opportunities() - self.request.waiting_since;
        let delay = self.cluster.policy.locality_delay(self.cluster, self.request);
        [delay.to_rack, delay.to_any].map(|delay| delay.saturating_sub(missed))
    }

    fn nearest(&self, need: Need<'_>, to_reserve: bool, delays: [u64; 2]) -> Option<NodeKey> {
        let (NodeChoice { cluster, app, request, pair }, index) = (*self, self.index());
        if !index.may_meet(need) {
            return None;
        }
        if feasibility::takes_any_node(app, request) {
            return index.find(need, |_| true);
        }
        let level = |key: NodeKey| {
            cluster.work.add(1);
            let node = &cluster.nodes[key];
            let has_room = node.partition == pair.runs_in
                && node.slot.is_some_and(|slot| index.slot_meets(slot, need));
            has_room.then(|| feasibility::check(cluster, app, request, node).ok()).flatten()
        };
        let filter = request.filter.map(|key| &cluster.filters[key]);
        let few = filter
            .filter(|filter| filter.is_attentive())
            .and_then(|filter| filter.few_allowed(cluster, pair.runs_in));
        if let Some(few) = few {
            let slots = few.into_iter().filter(|&key| level(key).is_some());
            return index.first_of(slots.filter_map(|key| cluster.nodes[key].slot));
        }
        let [takes_racks, takes_any] = delays.map(|delay| delay == 0);
        let shared = filter
            .filter(|_| feasibility::names_no_node(app, request))
            .map(|filter| filter.no_fit(&request.size));
        let mut ruled_out =
            shared.as_deref().unwrap_or(&request.no_fit).of((pair.runs_in, to_reserve));

        let node_on = |host: &Host| {
            let mut nodes = cluster.nodes.on_host(host).map(|node| node.key);
            nodes.find(|&key| level(key) == Some(Level::Host))
        };
        let host_of = |key: NodeKey| &cluster.nodes[key].name;
        let mut found = ruled_out.hosts.first((index, need), &request.hosts, host_of, node_on);
        if found.is_none() && takes_racks && request.relaxed_racks().next().is_some() {
            let is_on_rack = |key| level(key) == Some(Level::Rack);
            found = ruled_out.racks.retry(index, is_on_rack, || {
                // The round soon comes to one of the racks, unless they are a small part of it.
                let tries = Cell::new(request.racks.len());
                let gives_up = || tries.replace(tries.get().saturating_sub(1)) == 0;
                let next = index.find(need, |key| is_on_rack(key) || gives_up())?;
                let by_rack = || index.find_in_racks(request.relaxed_racks(), need, is_on_rack);
                is_on_rack(next).then_some(next).or_else(by_rack)
            });
        }
        if found.is_none() && takes_any && request.relax {
            let is_feasible = |key| level(key).is_some();
            found = ruled_out.anywhere.retry(index, is_feasible, || index.find(need, is_feasible));
        }
        if let Some(filter) = filter.filter(|_| found.is_none()) {
            // What has been ruled out holds only while the filter is told of changes.
            filter.allowed(cluster, pair.runs_in, 0);
        }
        found
    }
}
