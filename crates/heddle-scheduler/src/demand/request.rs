//! The rows that an AM has sent under one request key.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{Constraint, Host, Moment, Rack, RequestKey, Resources, Tag};

use super::AppKey;
use crate::constraints::{FilterKey, Terms};
use crate::containers::Container;
use crate::nodes::{Node, NodeKey, PartitionId};
use crate::placement::NoFitCache;
use crate::preemption::{PlanKey, WhyNotPreempted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RequestRef {
    pub app: AppKey,
    pub key: RequestKey,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub size: Resources,
    pub partition: PartitionId,
    /// The containers that are still wanted, those with a reservation or a plan included.
    pub count: u32,
    /// Whether a node that no row names will do.
    pub relax: bool,
    /// Where a host has several nodes, the port of the only one that will do.
    pub port: Option<u16>,
    /// The rows whose count is above zero.
    pub hosts: BTreeMap<Host, u32>,
    pub racks: BTreeMap<Rack, RackRow>,
    /// Only a scheduling request has terms. It names no host or rack.
    pub terms: Option<Arc<Terms>>,
    /// The filter of its constraint, if it has one.
    pub filter: Option<FilterKey>,
    /// The calls of its AM that it has missed since its last container, under the placement processor.
    pub(super) misses: u32,
    /// Since when it has wanted containers without a break.
    pub since: Moment,
    /// Both are oldest first, and together never more than `count`.
    pub reservations: Vec<NodeKey>,
    pub plans: Vec<PlanKey>,
    pub why_not_preempted: Option<Box<WhyNotPreempted>>,
    /// The partition's count of scheduling opportunities when the locality delay began.
    pub waiting_since: u64,
    /// The same for the wait to borrow a shared partition.
    pub borrowing_since: u64,
    pub no_fit: NoFitCache,
}

#[derive(Clone, Copy)]
pub(crate) struct RackRow {
    pub count: u32,
    /// Whether a host of the rack that no row names will do.
    pub relax: bool,
}

/// How near a node is to where a request wanted to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Host,
    Rack,
    Any,
}

/// What a grant took from its request, so that it can be put back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GrantedRows {
    pub level: Level,
    relax: bool,
    rack_relax: bool,
}

impl GrantedRows {
    /// For a container whose request is not known.
    pub const ANYWHERE: GrantedRows =
        GrantedRows { level: Level::Any, relax: true, rack_relax: true };
}

impl Default for Request {
    fn default() -> Request {
        Request {
            size: Resources::default(),
            partition: PartitionId::DEFAULT,
            count: 0,
            relax: true,
            port: None,
            hosts: BTreeMap::new(),
            racks: BTreeMap::new(),
            terms: None,
            filter: None,
            misses: 0,
            since: Moment::default(),
            reservations: Vec::new(),
            plans: Vec::new(),
            why_not_preempted: None,
            waiting_since: 0,
            borrowing_since: 0,
            no_fit: NoFitCache::default(),
        }
    }
}

impl Request {
    pub fn tags(&self) -> &[Tag] {
        self.terms.as_ref().map_or(&[], |terms| &terms.tags)
    }

    pub fn constraint(&self) -> Option<&Constraint> {
        self.terms.as_ref()?.constraint.as_ref()
    }

    /// Whether it will in time take nodes that it does not name, whatever they have.
    pub fn is_relaxed(&self) -> bool {
        self.relax && self.filter.is_none()
    }

    /// Its reservations and its plans.
    pub fn promises(&self) -> usize {
        self.reservations.len() + self.plans.len()
    }

    /// The containers that have no reservation and no plan.
    pub fn unreserved(&self) -> u32 {
        // A plan that is only observed leaves the reservation that it would have replaced.
        self.count.saturating_sub(self.promises() as u32)
    }

    /// The hosts and racks that it names.
    pub fn places(&self) -> usize {
        self.hosts.len() + self.racks.len()
    }

    pub fn rows(&self) -> usize {
        1 + self.places()
    }

    /// The racks of which any host will do.
    pub fn relaxed_racks(&self) -> impl Iterator<Item = &Rack> {
        self.racks.iter().filter(|(_, row)| row.relax).map(|(rack, _)| rack)
    }

    /// The rows that a container on `node`, which is at `level`, satisfies.
    pub fn rows_for(&self, node: &Node, level: Level) -> GrantedRows {
        let rack_relax = self.racks.get(&node.rack).is_none_or(|rack| rack.relax);
        GrantedRows { level, relax: self.relax, rack_relax }
    }

    /// Sets the row for `*`. `now` is the partition's count of scheduling opportunities.
    pub(super) fn set_whole(
        &mut self,
        size: Resources,
        partition: PartitionId,
        count: u32,
        relax: bool,
        now: u64,
    ) {
        if self.count == 0 || self.partition != partition {
            (self.waiting_since, self.borrowing_since) = (now, now);
        }
        if self.size != size || self.relax != relax {
            self.no_fit.clear();
        }
        (self.size, self.partition, self.count, self.relax) = (size, partition, count, relax);
    }

    pub(super) fn set_host(&mut self, host: &Host, count: u32) {
        if count == 0 {
            self.hosts.remove(host);
        } else if self.hosts.insert(host.clone(), count).is_none() {
            self.no_fit.clear();
        }
    }

    pub(super) fn set_rack(&mut self, rack: &Rack, count: u32, relax: bool) {
        let old = match count {
            0 => self.racks.remove(rack),
            _ => self.racks.insert(rack.clone(), RackRow { count, relax }),
        };
        // A rack without a row is open to a relaxed request.
        if old.map_or(count > 0, |old| !old.relax && (relax || count == 0)) {
            self.no_fit.clear();
        }
    }

    pub(super) fn grant(
        &mut self,
        node: &Node,
        rows: GrantedRows,
        after_rack: Option<u64>,
        now: u64,
    ) {
        self.count_rows(node, rows, -1);
        self.misses = 0;
        match (rows.level, after_rack) {
            (Level::Host, _) => self.waiting_since = now,
            (Level::Rack, Some(missed)) => self.waiting_since = now.saturating_sub(missed),
            _ => {}
        }
        if node.partition.is_default() {
            self.borrowing_since = now;
        }
    }

    pub(super) fn put_back(&mut self, lost: &Container, node: &Node, now: u64) {
        if self.count == 0 {
            self.set_whole(lost.size.clone(), lost.asked_for, 0, lost.rows.relax, now);
            self.no_fit.clear();
        }
        self.count_rows(node, lost.rows, 1);
    }

    fn count_rows(&mut self, node: &Node, rows: GrantedRows, change: i32) {
        self.count = self.count.saturating_add_signed(change);
        if rows.level == Level::Host {
            let count = self.hosts.get(&node.name).copied().unwrap_or(0);
            self.set_host(&node.name, count.saturating_add_signed(change));
        }
        if rows.level != Level::Any {
            let absent = RackRow { count: 0, relax: rows.rack_relax };
            let RackRow { count, relax } = self.racks.get(&node.rack).copied().unwrap_or(absent);
            self.set_rack(&node.rack, count.saturating_add_signed(change), relax);
        }
    }
}
