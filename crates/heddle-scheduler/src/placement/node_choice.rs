//! Which node a request runs on or holds: locality, blacklists, and the wait to borrow.

use std::cell::Cell;

use heddle_model::Host;

use crate::Scheduler;
use crate::nodes::Need;
use crate::state::{App, Lane, Level, NodeKey, Request};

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

/// What a node must have, and how far from the named hosts it may be.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    pub need: Need<'a>,
    to_hold: bool,
    pub racks: bool,
    pub anywhere: bool,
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
        if let offers @ 1.. = self.wait_to_borrow(request, lane) {
            return Err(NoNode::Waiting { offers });
        }
        let [to_rack, to_any] = self.locality_delays(request, lane);
        let find = |need, to_hold| {
            let reach = Reach { need, to_hold, racks: to_rack == 0, anywhere: to_any == 0 };
            let node = self.nearest_node(app, request, lane, reach);
            #[cfg(feature = "audit")]
            self.compare_with_scan(app, request, lane, reach, node);
            node
        };
        let choice = find(to_run, false).map(Choice::Run);
        let choice =
            choice.or_else(|| may_hold.then(|| find(to_hold, true)).flatten().map(Choice::Hold));
        choice.ok_or_else(|| {
            let rack_opens = request.relaxed_racks().next().map(|_| to_rack);
            let any_opens = request.relax.then_some(to_any);
            let soonest = [rack_opens, any_opens].into_iter().flatten().filter(|&n| n > 0).min();
            soonest.map_or(NoNode::NoneAllowed, |offers| NoNode::Waiting { offers })
        })
    }

    /// The offers that must still pass, so that every node of its own partition gets a chance first.
    pub(super) fn wait_to_borrow(&self, request: &Request, lane: &Lane) -> u64 {
        if !lane.borrows() {
            return 0;
        }
        let waited = self.partitions[lane.asks].offers - request.borrowing_since;
        u64::from(self.node_count).saturating_sub(waited)
    }

    /// The offers that must still pass before it takes any host of its racks, and any node.
    pub(super) fn locality_delays(&self, request: &Request, lane: &Lane) -> [u64; 2] {
        let missed = self.partitions[lane.asks].offers - request.waiting_since;
        self.patience(request).offers.map(|offers| offers.saturating_sub(missed))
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
        Reach { need, to_hold, racks, anywhere }: Reach<'_>,
    ) -> Option<NodeKey> {
        let index = &self.partitions[lane.runs_in].index;
        if !index.may_meet(need) {
            return None;
        }
        let anywhere = anywhere && request.relax;
        let has_bans = !app.banned_hosts.is_empty() || !app.banned_racks.is_empty();
        if anywhere && request.places() == 0 && request.port.is_none() && !has_bans {
            return index.find(need, |_| true);
        }
        let level = |key: NodeKey| {
            self.work.add(1);
            let node = &self.nodes[key];
            let has_room = node.partition == lane.runs_in
                && node.slot.is_some_and(|slot| index.slot_meets(slot, need));
            if has_room && !app.bans(node) { request.level_of(node) } else { None }
        };
        let is_allowed = |key| level(key).is_some();
        let mut ruled_out = request.no_fit.of((lane.runs_in, to_hold));
        let node_on = |host: &Host| {
            let mut nodes = self.nodes_by_host.get(host)?.iter().copied();
            nodes.find(|&key| level(key) == Some(Level::Host))
        };
        let host_of = |key: NodeKey| &self.nodes[key].id.host;
        let mut found = ruled_out.hosts.first(index, &request.hosts, host_of, node_on);
        if found.is_none() && racks && request.relaxed_racks().next().is_some() {
            let is_on_rack = |key| level(key) == Some(Level::Rack);
            found = ruled_out.racks.retry(index, is_on_rack, || {
                // The round soon comes to one of the racks, unless they are a small part of it.
                let tries = Cell::new(request.racks.len());
                let gives_up = || tries.replace(tries.get().saturating_sub(1)) == 0;
                let next = index.find(need, |key| is_on_rack(key) || gives_up())?;
                let by_rack = || index.find_in_racks(request.relaxed_racks(), is_on_rack);
                is_on_rack(next).then_some(next).or_else(by_rack)
            });
        }
        if found.is_none() && anywhere {
            found = ruled_out.anywhere.retry(index, is_allowed, || index.find(need, is_allowed));
        }
        found
    }
}
