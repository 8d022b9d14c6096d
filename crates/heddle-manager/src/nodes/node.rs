//! One registered node: its liveness, its health, its size and its drain.

use std::cmp::Reverse;
use std::mem::{replace, take};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::settings::{DrainTime, NodeResize};
use heddle_model::{
    Clock, Drain, Label, Moment, NodeGauges, NodeId, NodeRecord, NodeRegistration, NodeReport,
    NodeState, Resources, Utilization,
};
use heddle_scheduler::{ContainerKey, NodeKey};

use super::session::Session;
use super::set::Place;
use crate::context::Context;
use crate::text::clip;
use crate::timers::Timer;

#[derive(Clone)]
pub(crate) struct Node {
    key: NodeKey,
    id: NodeId,
    place: Place,
    http_port: u16,
    address: Option<IpAddr>,
    version: Arc<str>,
    /// What it has. While it drains, the scheduler knows only of what it runs.
    size: Resources,
    /// Whether that size comes from `-updateNodeResource`, and so from no file.
    has_updated_size: bool,
    /// If it is being decommissioned gracefully: since when, and for how long at most.
    drain: Option<(Moment, DrainTime)>,
    gauges: NodeGauges,
    healthy: bool,
    physical_cores: Option<u32>,
    /// Its vcores, times the part of its machine's processors that is in use.
    busy_vcores: i64,
    /// The time that it has been told to leave between heartbeats, if that is not the usual one.
    scaled_interval: Option<Duration>,
    health_report: String,
    last_heard: Moment,
    /// Whether it has heartbeated lately enough to take containers.
    is_live: bool,
    pub session: Session,
}

impl Node {
    pub(super) fn new(key: NodeKey, id: NodeId, place: Place, clock: Clock) -> Node {
        Node {
            key,
            id,
            place,
            http_port: 0,
            address: None,
            version: Arc::default(),
            size: Resources::default(),
            has_updated_size: false,
            drain: None,
            gauges: NodeGauges { health_checked: clock.date, ..NodeGauges::default() },
            healthy: true,
            physical_cores: None,
            busy_vcores: 0,
            scaled_interval: None,
            health_report: String::new(),
            last_heard: clock.moment,
            is_live: false,
            session: Session::default(),
        }
    }

    pub fn key(&self) -> NodeKey {
        self.key
    }

    pub fn id(&self) -> &NodeId {
        &self.id
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn http_port(&self) -> u16 {
        self.http_port
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    pub fn utilization(&self) -> Utilization {
        self.gauges.node
    }

    pub fn last_heard(&self) -> Moment {
        self.last_heard
    }

    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    /// The node has been admitted with `size`, which replaces any from `-updateNodeResource`.
    pub(super) fn take_registration(
        &mut self,
        own: &NodeRegistration,
        size: Resources,
        cx: &mut Context,
    ) {
        if take(&mut self.has_updated_size) {
            cx.writes.save_node(&self.id);
        }
        (self.http_port, self.address) = (own.http_port, own.address);
        self.physical_cores = own.physical_cores;
        self.version = clip(own.version.clone()).into();
        self.session.restart((size != own.size).then(|| size.clone()));
        self.size = size;
        self.hear(cx.now());
    }

    pub fn hear(&mut self, now: Moment) {
        self.last_heard = now;
    }

    pub(super) fn busy_vcores(&self) -> i64 {
        self.busy_vcores
    }

    pub fn heartbeat_interval(&self, cx: &Context) -> Duration {
        self.scaled_interval.unwrap_or(cx.settings().node_heartbeat)
    }

    /// A heartbeat makes the node live. `busy_elsewhere` is the sum of the other nodes' busy vcores.
    pub(super) fn take_heartbeat(
        &mut self,
        health_report: String,
        gauges: NodeGauges,
        busy_elsewhere: i64,
        cx: &mut Context,
    ) {
        (self.health_report, self.gauges) = (clip(health_report), gauges);
        let load = self
            .physical_cores
            .map(|cores| (gauges.node.cpu / cores.max(1) as f32).clamp(0.0, 1.0));
        self.busy_vcores = (load.unwrap_or(0.0) * self.size.vcores as f32) as i64;
        self.scaled_interval = cx.settings().heartbeat_scaling.zip(load).map(|(scaling, load)| {
            let all = cx.scheduler.reports().cluster_size().vcores.max(1);
            scaling.interval(
                cx.settings().node_heartbeat,
                load,
                (busy_elsewhere + self.busy_vcores) as f32 / all as f32,
            )
        });
        if !replace(&mut self.is_live, true) {
            cx.timers.arm(Timer::Node(self.key), self.silent_at(cx));
        }
    }

    /// When it stops taking containers: after the heartbeats that it may miss, and half of one
    /// more for jitter.
    pub fn silent_at(&self, cx: &Context) -> Moment {
        let halves = cx.settings().missed_heartbeats * 2 + 1;
        self.last_heard + self.heartbeat_interval(cx).saturating_mul(halves) / 2
    }

    /// Whether it has heartbeated, or has registered, lately enough to be counted on.
    pub fn will_heartbeat(&self, cx: &Context) -> bool {
        cx.now() < self.silent_at(cx)
    }

    /// Looks at how long the node has been silent, and returns true if it is lost.
    pub fn check_silence(&mut self, cx: &mut Context) -> bool {
        let lost_at = self.last_heard + cx.settings().node_expiry.value;
        if cx.now() >= lost_at {
            return true;
        }
        if cx.now() < self.silent_at(cx) {
            cx.timers.arm(Timer::Node(self.key), self.silent_at(cx));
        } else if take(&mut self.is_live) {
            cx.scheduler.silence(self.key);
        }
        cx.timers.arm(Timer::Node(self.key), lost_at);
        false
    }

    /// Returns true if that is a change. A draining node keeps its health: a node is often drained
    /// because it is failing, and the drain is to save its work.
    pub(super) fn set_health(&mut self, healthy: bool, cx: &mut Context) -> bool {
        let has_changed = !self.is_draining() && replace(&mut self.healthy, healthy) != healthy;
        if has_changed {
            cx.scheduler.set_healthy(self.key, healthy);
        }
        has_changed
    }

    /// Returns true if that is a change.
    pub(super) fn set_drain(
        &mut self,
        time: Option<DrainTime>,
        since: Moment,
        cx: &mut Context,
    ) -> bool {
        let new = time.map(|time| (self.drain.map_or(since, |(since, _)| since), time));
        let old = replace(&mut self.drain, new);
        if new == old {
            return false;
        }
        cx.writes.save_node(&self.id);
        cx.timers.cancel(Timer::Drain(self.key));
        if let Some((since, DrainTime::Limited(time))) = new {
            cx.timers.arm(Timer::Drain(self.key), since + time);
        }
        if old.is_some() != new.is_some() {
            cx.scheduler.silence(self.key);
            self.apply_size(cx);
        }
        true
    }

    pub fn relabel(&self, label: &Label, cx: &mut Context) {
        cx.scheduler.reshape_node(
            self.key,
            label,
            cx.scheduler.reports().node(self.key).size.clone(),
        );
    }

    /// Tells the scheduler the node's size. A draining node's free room is no part of the cluster.
    pub fn apply_size(&self, cx: &mut Context) {
        let view = cx.scheduler.reports().node(self.key);
        let size = if self.is_draining() { view.allocated } else { &self.size };
        let (label, size) = (view.label.clone(), size.clone());
        cx.scheduler.reshape_node(self.key, &label, size);
    }

    /// `is_update` says that the size comes from `-updateNodeResource`, and so must be stored.
    pub fn resize(&mut self, resize: &NodeResize, is_update: bool, cx: &mut Context) {
        (self.size, self.has_updated_size) = (resize.of(&self.size), is_update);
        self.session.resize_node(self.size.clone());
        self.apply_size(cx);
    }

    /// Sets how long the node may still run more than its size. `None` is no limit.
    pub fn set_grace(&self, grace: Option<Duration>, cx: &mut Context) {
        cx.writes.save_node(&self.id);
        cx.timers.cancel(Timer::Overcommit(self.key));
        if let Some(grace) = grace {
            cx.arm_after(Timer::Overcommit(self.key), grace);
        }
    }

    /// Those of its containers, `all`, that must go for the rest to fit: tasks before AMs, and the
    /// young before the old.
    pub fn excess(&self, mut all: Vec<ContainerKey>, cx: &Context) -> Vec<ContainerKey> {
        let containers = cx.scheduler.containers();
        all.sort_by_key(|&key| {
            let container = &containers[key];
            (container.is_master, Reverse((container.created, container.number)))
        });
        let mut left = cx.scheduler.reports().node(self.key).allocated.clone();
        let excess = all.into_iter().take_while(|&key| {
            let is_over = !cx.scheduler.reports().fits(&left, &self.size);
            left -= &containers[key].size;
            is_over
        });
        excess.collect()
    }

    pub fn state(&self) -> NodeState {
        match self.drain {
            Some(_) => NodeState::Decommissioning,
            None if self.healthy => NodeState::Running,
            None => NodeState::Unhealthy,
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.healthy
    }

    pub(super) fn report(&self, cx: &Context) -> NodeReport {
        let view = cx.scheduler.reports().node(self.key);
        NodeReport {
            id: self.id.clone(),
            http_port: self.http_port,
            rack: view.rack.clone(),
            label: view.label.clone(),
            attributes: view.attributes.clone(),
            tags: cx.scheduler.reports().tags_on(self.key),
            state: self.state(),
            version: self.version.to_string(),
            gauges: self.gauges,
            size: view.size.clone(),
            allocated: view.allocated.clone(),
            containers: view.containers,
            health_report: self.health_report.clone(),
            last_heartbeat: cx.clock().date_of(self.last_heard),
            drain_time: self.drain.map(|(_, time)| time),
        }
    }

    /// What administrators have done to the node, if anything.
    pub(super) fn to_record(&self, cx: &Context) -> Option<NodeRecord> {
        let (clock, overcommit_ends) =
            (cx.clock(), cx.timers.deadline(Timer::Overcommit(self.key)));
        let record = NodeRecord {
            drain: self.drain.map(|(since, time)| Drain { since: clock.date_of(since), time }),
            size: self.has_updated_size.then(|| self.size.clone()),
            overcommit_ends: overcommit_ends.map(|at| clock.date_of(at)),
        };
        (!record.is_empty()).then_some(record)
    }
}
