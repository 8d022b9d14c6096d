//! The nodes: those that are registered, those that have gone, and the administrator's rules.
//!
//! Nothing here knows of applications. What a node's news means for them is up to the caller.

mod attributes;
mod awaited;
mod former;
mod labels;
mod lists;
mod news;
mod node;
mod session;
mod set;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use heddle_model::settings::{DrainTime, NodeLists, NodeResize};
use heddle_model::{
    AppId, Attributes, HeartbeatReply, Host, Label, Moment, NodeCounts, NodeGauges, NodeId,
    NodeRecord, NodeRegistration, NodeReport, NodeState, Origin, Rack, Resources, Version,
};
use heddle_scheduler::NodeKey;
use slotmap::SecondaryMap;

pub use lists::Exclusion;
pub(crate) use lists::Lists;
pub(crate) use node::Node;
pub(crate) use session::next_response_id;
pub(crate) use set::NodeSet;

use crate::Event;
use crate::context::Context;
use crate::text::clip;
use crate::timers::Timer;
use attributes::HostAttributes;
use awaited::Awaited;
use former::FormerNodes;
use labels::AssignedLabels;
use news::NodeNews;
use set::Places;

/// The longest name that DNS allows.
pub(crate) const LONGEST_HOST: usize = 255;

/// Why a node may not register, and must shut down.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NodeRefusal {
    #[error("a node's host name may have {LONGEST_HOST} bytes")]
    HostTooLong,
    #[error(transparent)]
    Excluded(#[from] Exclusion),
    /// The sizes are in words, since only the manager knows the names of the resource types.
    #[error(
        "node {node} has {size}, less than the smallest container of {least}; raise \
         yarn.nodemanager.resource.* or lower yarn.scheduler.minimum-allocation-*"
    )]
    TooSmall { node: NodeId, size: String, least: String },
    #[error(
        "node {node} has version {version:?}, and needs at least {least} ({setting}); upgrade it"
    )]
    TooOld { node: NodeId, version: String, least: Version, setting: Origin },
    #[error(
        "the host of node {node} has no address here, which {setting} requires; add it to the name service"
    )]
    NoAddress { node: NodeId, setting: Origin },
}

#[derive(Clone, Default)]
pub(crate) struct Nodes {
    registered: SecondaryMap<NodeKey, Node>,
    keys: HashMap<NodeId, NodeKey>,
    /// The registered nodes that are unhealthy or draining.
    not_running: BTreeSet<NodeKey>,
    places: Places,
    former: FormerNodes,
    news: NodeNews,
    lists: Lists,
    /// The sizes that nodes are given when they register.
    sizes: Arc<BTreeMap<NodeId, NodeResize>>,
    /// The sum of the nodes' [`Node::busy_vcores`].
    busy_vcores: i64,
    pub labels: AssignedLabels,
    pub attributes: HostAttributes,
    pub awaited: Awaited,
}

impl Nodes {
    pub fn key_of(&self, id: &NodeId) -> Option<NodeKey> {
        self.keys.get(id).copied()
    }

    /// `None` if the node has gone.
    pub fn get_mut(&mut self, key: NodeKey) -> Option<&mut Node> {
        self.registered.get_mut(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.registered.values()
    }

    /// How many are registered.
    pub fn count(&self) -> u32 {
        self.keys.len() as u32
    }

    pub fn keys_where(&self, test: impl Fn(&Node) -> bool) -> Vec<NodeKey> {
        self.iter().filter(|node| test(node)).map(Node::key).collect()
    }

    pub fn lists(&self) -> &Lists {
        &self.lists
    }

    pub fn set_lists(&mut self, lists: NodeLists) {
        self.lists = Lists::from(lists);
    }

    pub fn set_sizes(&mut self, sizes: BTreeMap<NodeId, NodeResize>) {
        self.sizes = Arc::new(sizes);
    }

    /// Returns the size that the node is to have, if it may register.
    pub fn admit(&self, node: &NodeRegistration, cx: &Context) -> Result<Resources, NodeRefusal> {
        let id = &node.id;
        if id.host.as_str().len() > LONGEST_HOST {
            return Err(NodeRefusal::HostTooLong);
        }
        if let Some(least) = &cx.settings().minimum_node_version {
            let version = clip(node.version.clone());
            if Version::new(&version).is_before(&least.value) {
                let (least, setting) = (least.value.clone(), least.origin.clone());
                return Err(NodeRefusal::TooOld { node: id.clone(), version, least, setting });
            }
        }
        let check = &cx.settings().requires_node_address;
        if check.value && node.address.is_none() {
            return Err(NodeRefusal::NoAddress { node: id.clone(), setting: check.origin.clone() });
        }
        let is_draining = match self.key_of(id) {
            Some(key) => self[key].is_draining(),
            None => self.awaited.record_of(id).is_some_and(|record| record.drain.is_some()),
        };
        if !is_draining {
            self.lists.check(id, node.address)?;
        }
        let size = self.sizes.get(id).map_or(node.size.clone(), |resize| resize.of(&node.size));
        let settings = cx.scheduler.settings();
        let least = &settings.minimum_allocation;
        let least = Resources::new(least.memory, least.vcores);
        if !least.fits_in(&size) {
            let [size, least] = [size, least].map(|size| settings.resource_types.describe(&size));
            return Err(NodeRefusal::TooSmall { node: id.clone(), size, least });
        }
        Ok(size)
    }

    /// Adds a node that has been admitted with `size`, or renews it if it is registered already.
    pub fn register(
        &mut self,
        node: &NodeRegistration,
        rack: Rack,
        size: Resources,
        cx: &mut Context,
    ) -> NodeKey {
        let label = self.labels.label_for(&node.id, node.label.clone(), cx).unwrap_or_default();
        let key = match self.key_of(&node.id) {
            Some(key) => {
                cx.scheduler.reshape_node(key, &label, size.clone());
                cx.scheduler.set_rack(key, rack);
                key
            }
            None => self.add(&node.id, rack, &label, size.clone(), cx),
        };
        self[key].take_registration(node, size, cx);
        self.note_state(key, cx);
        key
    }

    pub fn add(
        &mut self,
        id: &NodeId,
        rack: Rack,
        label: &Label,
        size: Resources,
        cx: &mut Context,
    ) -> NodeKey {
        let key = cx.scheduler.add_node(id.clone(), rack, label, size);
        cx.scheduler.set_attributes(key, self.attributes.of(&id.host));
        self.registered.insert(key, Node::new(key, id.clone(), self.places.take(key), cx.clock()));
        self.keys.insert(id.clone(), key);
        if self.former.remove(id) {
            self.news.publish(id);
        }
        cx.arm_after(Timer::Node(key), cx.settings().node_expiry.value);
        key
    }

    /// Removes a node whose containers have ended. Now and then it returns nodes that have gone,
    /// which the caller must remove from every set.
    #[must_use]
    pub fn remove(&mut self, key: NodeKey, state: NodeState, cx: &mut Context) -> Option<NodeSet> {
        let node = self.registered.remove(key).expect("the node is registered");
        if node.to_record(cx).is_some() {
            cx.writes.save_node(node.id());
        }
        let report = NodeReport { state, drain_time: None, ..node.report(cx) };
        cx.events.note_trail(|| Event::Node(report.clone().into()));
        cx.scheduler.remove_node(key);
        self.busy_vcores -= node.busy_vcores();
        if !cx.scheduler.reports().has_node_on(&node.id().host) {
            self.attributes.take_report(&node.id().host, Attributes::default(), cx);
        }
        for timer in [Timer::Node, Timer::Drain, Timer::Overcommit] {
            cx.timers.cancel(timer(key));
        }
        self.keys.remove(node.id());
        self.not_running.remove(&key);
        self.news.publish(node.id());
        if let Some(oldest) = self.former.add(report, node.address()) {
            self.news.forget(&oldest);
        }
        self.watch_untracked(cx);
        self.places.leave(node.place())
    }

    /// The reply to a heartbeat from a node that is not registered.
    pub fn reply_to_unknown(&self, id: &NodeId) -> HeartbeatReply {
        match self.former.report_of(id).map(|report| report.state) {
            Some(NodeState::Decommissioned) => {
                HeartbeatReply::Shutdown(format!("node {id} has been decommissioned"))
            }
            _ => HeartbeatReply::Resync(format!("node {id} is not registered")),
        }
    }

    /// Takes what a new heartbeat says of the node itself.
    pub fn take_heartbeat(
        &mut self,
        key: NodeKey,
        health_report: String,
        gauges: NodeGauges,
        cx: &mut Context,
    ) {
        let node = &mut self.registered[key];
        self.busy_vcores -= node.busy_vcores();
        node.take_heartbeat(health_report, gauges, self.busy_vcores, cx);
        self.busy_vcores += node.busy_vcores();
    }

    /// The hosts of the nodes that are registered, and of those that have gone.
    pub fn known_hosts(&self) -> BTreeSet<&Host> {
        self.keys
            .keys()
            .chain(self.former.reports().map(|node| &node.id))
            .map(|id| &id.host)
            .collect()
    }

    fn note_state(&mut self, key: NodeKey, cx: &mut Context) {
        if self.registered[key].state() == NodeState::Running {
            self.not_running.remove(&key);
        } else {
            self.not_running.insert(key);
        }
        if cx.events.has_trail() {
            let report = self.registered[key].report(cx).into();
            cx.events.note(|| Event::Node(report));
        }
    }

    /// Returns true if the node's health has changed.
    pub fn set_health(&mut self, key: NodeKey, healthy: bool, cx: &mut Context) -> bool {
        let has_changed = self[key].set_health(healthy, cx);
        if has_changed {
            self.news.publish(self.registered[key].id());
            self.note_state(key, cx);
        }
        has_changed
    }

    /// `None` takes the node back into service. A drain that is under way keeps its start.
    pub fn set_drain(
        &mut self,
        key: NodeKey,
        time: Option<DrainTime>,
        since: Moment,
        cx: &mut Context,
    ) {
        if self[key].set_drain(time, since, cx) {
            self.news.publish(self.registered[key].id());
            self.note_state(key, cx);
        }
    }

    /// Tells the nodes that may have an application's files that it has ended.
    pub fn clean_up(&mut self, app: AppId, set: &NodeSet) {
        for key in self.places.nodes_of(set) {
            self.registered[key].session.clean_up(app);
        }
    }

    /// Starts every node's expiry interval afresh.
    pub fn excuse_silence(&mut self, now: Moment) {
        self.registered.values_mut().for_each(|node| node.hear(now));
    }

    pub fn watch_untracked(&self, cx: &mut Context) {
        if self.lists.may_untrack() {
            cx.arm_after(Timer::UntrackedNodes, former::UNTRACKED_CHECK_DELAY);
        }
    }

    pub fn forget_untracked(&mut self, cx: &mut Context) {
        self.former.expire_untracked(&self.lists, cx).iter().for_each(|id| self.news.forget(id));
    }

    /// The point in the news of nodes from which a new application reads.
    pub fn latest_news(&self) -> u64 {
        self.news.latest()
    }

    /// The nodes that became usable or unusable after the point `read`, which this moves on.
    pub fn read_news(&mut self, read: &mut u64, cx: &Context) -> Vec<Arc<NodeReport>> {
        if *read == self.news.latest() {
            return Vec::new();
        }
        let mut news = take(&mut self.news);
        let reports = news.after(*read, cx.now(), |id| self.report_of(id, cx));
        (*read, self.news) = (news.latest(), news);
        reports
    }

    pub fn report_of(&self, id: &NodeId, cx: &Context) -> Option<NodeReport> {
        let current = self.key_of(id).map(|key| self[key].report(cx));
        current.or_else(|| self.former.report_of(id).cloned())
    }

    /// The reports of the registered nodes, then of those that have gone.
    pub fn reports(&self, cx: &Context) -> Vec<NodeReport> {
        self.iter().map(|node| node.report(cx)).chain(self.former.reports().cloned()).collect()
    }

    pub fn reports_out_of_service(&self, cx: &Context) -> Vec<NodeReport> {
        let registered = self.not_running.iter().map(|&key| &self[key]);
        registered.map(|node| node.report(cx)).chain(self.former.reports().cloned()).collect()
    }

    pub fn counts(&self) -> NodeCounts {
        let running = self.count() - self.not_running.len() as u32;
        let mut counts = NodeCounts { running, ..NodeCounts::default() };
        let registered = self.not_running.iter().map(|&key| self[key].state());
        for state in registered.chain(self.former.reports().map(|node| node.state)) {
            *match state {
                NodeState::Running => &mut counts.running,
                NodeState::Unhealthy => &mut counts.unhealthy,
                NodeState::Decommissioning => &mut counts.decommissioning,
                NodeState::Decommissioned => &mut counts.decommissioned,
                NodeState::Lost => &mut counts.lost,
                NodeState::Shutdown => &mut counts.shutdown,
                NodeState::New | NodeState::Rebooted => unreachable!("no node is ever {state:?}"),
            } += 1;
        }
        counts
    }

    /// What is to be stored of a node, if anything.
    pub fn record_of(&self, id: &NodeId, cx: &Context) -> Option<NodeRecord> {
        match self.key_of(id) {
            Some(key) => self[key].to_record(cx),
            None => self.awaited.record_of(id).filter(|record| !record.is_empty()).cloned(),
        }
    }
}

impl Index<NodeKey> for Nodes {
    type Output = Node;

    fn index(&self, key: NodeKey) -> &Node {
        &self.registered[key]
    }
}

impl IndexMut<NodeKey> for Nodes {
    fn index_mut(&mut self, key: NodeKey) -> &mut Node {
        &mut self.registered[key]
    }
}
