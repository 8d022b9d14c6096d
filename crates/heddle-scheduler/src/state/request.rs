use std::collections::BTreeMap;

use heddle_model::{Host, Rack, Resources};

use super::{Node, NodeKey, PartitionId, PlanKey};
use crate::placement::NoFitCache;
use crate::preemption::Hindrance;

/// The rows that an AM has sent under one request key.
#[derive(Clone)]
pub(crate) struct Request {
    pub size: Resources,
    pub partition: PartitionId,
    /// Containers still wanted, those with a hold included.
    pub count: u32,
    /// Whether a node that no row names will do.
    pub relax: bool,
    /// Where a host has several nodes, the only one that will do.
    pub port: Option<u16>,
    /// Rows with a count above zero.
    pub hosts: BTreeMap<Host, u32>,
    pub racks: BTreeMap<Rack, RackRow>,
    /// Oldest first, and together never more than `count`.
    pub holds: Vec<NodeKey>,
    pub plans: Vec<PlanKey>,
    pub hindrance: Option<Box<Hindrance>>,
    /// The partition's offers when the wait for locality began, and the wait to borrow.
    pub waiting_since: u64,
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

impl Request {
    pub fn empty() -> Request {
        Request {
            size: Resources::default(),
            partition: PartitionId::DEFAULT,
            count: 0,
            relax: true,
            port: None,
            hosts: BTreeMap::new(),
            racks: BTreeMap::new(),
            holds: Vec::new(),
            plans: Vec::new(),
            hindrance: None,
            waiting_since: 0,
            borrowing_since: 0,
            no_fit: NoFitCache::default(),
        }
    }

    /// Containers that have no hold and no plan.
    pub fn unheld(&self) -> u32 {
        // A plan that is only observed leaves the hold that it would have replaced.
        self.count.saturating_sub((self.holds.len() + self.plans.len()) as u32)
    }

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

    pub fn set_host(&mut self, host: &Host, count: u32) {
        if count == 0 {
            self.hosts.remove(host);
        } else if self.hosts.insert(host.clone(), count).is_none() {
            self.no_fit.clear();
        }
    }

    pub fn set_rack(&mut self, rack: &Rack, count: u32, relax: bool) {
        let old = match count {
            0 => self.racks.remove(rack),
            _ => self.racks.insert(rack.clone(), RackRow { count, relax }),
        };
        // A rack without a row is open to a relaxed request.
        let widens = match old {
            Some(old) => !old.relax && (relax || count == 0),
            None => count > 0,
        };
        if widens {
            self.no_fit.clear();
        }
    }

    /// `None` if the request may never run on `node`.
    pub fn level_of(&self, node: &Node) -> Option<Level> {
        // A host's row counts only while its rack's does: one container that would take either of
        // two hosts leaves the other's row behind when it is granted.
        match self.racks.get(&node.rack) {
            _ if self.port.is_some_and(|port| port != node.id.port) => None,
            Some(_) if self.hosts.contains_key(&node.id.host) => Some(Level::Host),
            Some(rack) => rack.relax.then_some(Level::Rack),
            None => self.relax.then_some(Level::Any),
        }
    }

    /// The rows that a container on `node` satisfies.
    pub fn rows_for(&self, node: &Node) -> GrantedRows {
        GrantedRows {
            level: self.level_of(node).unwrap_or(Level::Any),
            relax: self.relax,
            rack_relax: self.racks.get(&node.rack).is_none_or(|rack| rack.relax),
        }
    }

    /// Lowers those rows for a grant (-1), or raises them again (1).
    pub fn count_rows(&mut self, node: &Node, rows: GrantedRows, change: i32) {
        if self.count == 0 {
            self.relax = rows.relax;
            self.no_fit.clear();
        }
        self.count = self.count.saturating_add_signed(change);
        if rows.level == Level::Host {
            let count = self.hosts.get(&node.id.host).copied().unwrap_or(0);
            self.set_host(&node.id.host, count.saturating_add_signed(change));
        }
        if rows.level != Level::Any {
            let absent = RackRow { count: 0, relax: rows.rack_relax };
            let RackRow { count, relax } = self.racks.get(&node.rack).copied().unwrap_or(absent);
            self.set_rack(&node.rack, count.saturating_add_signed(change), relax);
        }
    }
}
