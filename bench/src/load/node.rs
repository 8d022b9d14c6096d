//! A NodeManager that runs nothing.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use heddle_model::{
    ContainerId, ExitStatus, FinishedContainer, HeartbeatReply, NodeId, NodeRegistration, Resources,
};
use heddle_wire::convert::{RegisterNodeResponse, Wire};
use heddle_wire::proto::{
    LogAggregationReportProto, LogAggregationStatusProto, UnRegisterNodeManagerRequestProto,
};
use heddle_wire::{Client, Message};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::messages::{Heartbeat, Status, listed};
use super::{BEAT, Cluster, Pulse};
use crate::mix::{GPUS_ON_A_NODE, Partition};
use crate::shape::node_id;

#[derive(Default)]
pub struct Node {
    /// In the order of their ids, and their statuses in that order.
    running: Vec<Container>,
    listing: Vec<u8>,
    /// The statuses of those that have ended, until a heartbeat has carried them.
    ended: Vec<u8>,
    pub must_restart: bool,
}

struct Container {
    id: ContainerId,
    mib: i64,
    /// The length of its encoded status.
    length: usize,
    /// An AM's container ends when its AM does.
    ends: Option<Instant>,
    is_reported: bool,
}

impl Node {
    /// `life` is the range of its length, in milliseconds.
    pub fn start(
        &mut self,
        cluster: &Cluster,
        id: ContainerId,
        mib: i64,
        life: Option<Range<u64>>,
    ) {
        let ends = life.map(|life| Instant::now() + Duration::from_millis(fastrand::u64(life)));
        let status = listed(id, mib, None);
        let place = self.running.partition_point(|other| other.id < id);
        let at: usize = self.running[..place].iter().map(|other| other.length).sum();
        let length = status.len();
        self.running.insert(place, Container { id, mib, length, ends, is_reported: false });
        self.listing.splice(at..at, status);
        cluster.running.update(|(count, memory)| (count + 1, memory + mib));
    }

    pub fn first_container(&self) -> Option<ContainerId> {
        Some(self.running.first()?.id)
    }

    pub fn stop(&mut self, cluster: &Cluster, id: ContainerId, exit: ExitStatus) {
        self.end(cluster, exit, |container| container.id == id);
    }

    fn end(&mut self, cluster: &Cluster, exit: ExitStatus, is_over: impl Fn(&Container) -> bool) {
        let mut at = 0;
        self.running.retain(|container| {
            let Container { id, mib, length, .. } = *container;
            if !is_over(container) {
                at += length;
                return true;
            }
            self.listing.drain(at..at + length);
            let finished = FinishedContainer { id, exit, diagnostics: String::new() };
            self.ended.extend(listed(id, mib, Some(&finished)));
            cluster.running.update(|(count, memory)| (count - 1, memory - mib));
            false
        });
    }

    /// Encodes the container's status for [`Heartbeat::status`].
    pub fn describe(&self, status: &Status) -> Vec<u8> {
        [&status.encode_to_vec()[..], &self.listing, &self.ended].concat()
    }
}

pub async fn run(cluster: Rc<Cluster>, number: usize) {
    let id = node_id(number);
    loop {
        if let Err(error) = live(&cluster, number, &id).await {
            cluster.tally.borrow_mut().fail(error.context(format!("node {id}")));
            cluster.tally.borrow_mut().lost_heartbeats += 1;
            sleep(BEAT).await;
        }
    }
}

/// Plays one node, from its registration to its shutdown.
async fn live(cluster: &Cluster, number: usize, id: &NodeId) -> Result<()> {
    let node = &cluster.nodes[number];
    let client = &cluster.connections[number / cluster.shape.nodes_a_connection];
    if cluster.shape.nodes_a_connection == 1 {
        *client.lock().await = cluster.access.node(cluster.tracker);
    }
    let mut heartbeat = register(cluster, number, client).await?;
    node.borrow_mut().end(cluster, ExitStatus::ABORTED, |_| true);
    node.take();
    let (mut pulse, mut status) = (Pulse::every(cluster.shape.node_beat), Status::new(id));
    loop {
        let missed = pulse.next().await;
        cluster.tally.borrow_mut().lost_heartbeats += missed;
        let mut client = client.lock().await;
        if node.borrow().must_restart {
            client.call(&UnRegisterNodeManagerRequestProto { node_id: Some(id.into()) }).await?;
            return Ok(());
        }
        {
            let (mut node, now) = (node.borrow_mut(), Instant::now());
            node.end(cluster, ExitStatus::SUCCESS, |c| {
                c.is_reported && c.ends.is_some_and(|at| at <= now)
            });
            node.running.iter_mut().for_each(|container| container.is_reported = true);
            // A real node's gauges never stand still.
            status.node_use.cpu = Some(fastrand::f32());
            heartbeat.status = node.describe(&status);
            node.ended.clear();
        }
        let orders = match client.call(&heartbeat).await?.try_into()? {
            HeartbeatReply::Continue(orders) => orders,
            HeartbeatReply::Resync(why) | HeartbeatReply::Shutdown(why) => bail!("{why}"),
        };
        status.response_id = orders.response_id;
        cluster.tally.borrow_mut().heartbeats += 1;
        // The logs of an application that has ended are aggregated by the next heartbeat.
        let aggregated = orders.clean_up.iter().filter(|_| cluster.shape.mix.is_some());
        heartbeat.logs = Vec::from_iter(aggregated.map(|&app| LogAggregationReportProto {
            application_id: Some(app.into()),
            log_aggregation_status: Some(LogAggregationStatusProto::LogSucceeded.into()),
        }));
        if !(orders.kill.is_empty() && orders.clean_up.is_empty()) {
            node.borrow_mut().end(
                cluster,
                ExitStatus::KILLED_BY_MANAGER,
                |Container { id, .. }| {
                    orders.kill.contains(id) || orders.clean_up.contains(&id.app())
                },
            );
        }
    }
}

/// Gives the first heartbeat.
async fn register(cluster: &Cluster, number: usize, client: &Mutex<Client>) -> Result<Heartbeat> {
    let _turn = if cluster.has_begun.get() { None } else { Some(cluster.door.acquire().await?) };
    let (id, gib) = (node_id(number), cluster.shape.node_gib);
    let partition = cluster.shape.mix.map(|mix| mix.partition_of(number, cluster.shape.nodes));
    let mut size = Resources::new(gib * 1024, gib);
    if partition == Some(Partition::Gpu) {
        size = size.with(2, GPUS_ON_A_NODE);
    }
    let registration = NodeRegistration {
        id: id.clone(),
        http_port: id.port + 1,
        size,
        version: "3.4.2".to_owned(),
        label: partition.filter(|_| cluster.has_labels).map(Partition::label),
        running: Vec::new(),
        finished: Vec::new(),
        apps: Vec::new(),
        logs: Vec::new(),
        address: None,
        physical_cores: None,
    };
    let request = registration.to_proto(&cluster.types);
    let registered: RegisterNodeResponse = client.lock().await.call(&request).await?.try_into()?;
    let heartbeat = Heartbeat {
        container_key: Some((&registered.container_key).into()),
        nm_key: Some((&registered.nm_key).into()),
        status: Vec::new(),
        logs: Vec::new(),
    };
    cluster.port.take_keys(registered);
    cluster.joined.update(|count| count + 1);
    Ok(heartbeat)
}
