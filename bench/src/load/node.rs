//! A NodeManager that runs nothing.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use heddle_model::{
    ContainerId, ExitStatus, FinishedContainer, HeartbeatReply, NodeId, NodeRegistration, Resources,
};
use heddle_wire::convert::{RegisterNodeResponse, Wire};
use heddle_wire::proto::UnRegisterNodeManagerRequestProto;
use heddle_wire::{Client, Message};
use tokio::time::{Instant, sleep};

use super::messages::{Heartbeat, Status, listed};
use super::{BEAT, Cluster, Pulse};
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
    ends: Instant,
    is_reported: bool,
}

impl Node {
    pub fn start(&mut self, cluster: &Cluster, id: ContainerId, mib: i64) {
        let life = Duration::from_millis(fastrand::u64(cluster.work.task_life.clone()));
        let (status, ends) = (listed(id, mib, None), Instant::now() + life);
        let place = self.running.partition_point(|other| other.id < id);
        let at: usize = self.running[..place].iter().map(|other| other.length).sum();
        let length = status.len();
        self.running.insert(place, Container { id, mib, length, ends, is_reported: false });
        self.listing.splice(at..at, status);
        cluster.running.update(|(count, memory)| (count + 1, memory + mib));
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
    let mut client = cluster.access.node(cluster.tracker);
    let mut heartbeat = register(cluster, id, &mut client).await?;
    node.borrow_mut().end(cluster, ExitStatus::ABORTED, |_| true);
    node.take();
    let (mut pulse, mut status) = (Pulse::begin(), Status::new(id));
    loop {
        let missed = pulse.next().await;
        cluster.tally.borrow_mut().lost_heartbeats += missed;
        if node.borrow().must_restart {
            client.call(&UnRegisterNodeManagerRequestProto { node_id: Some(id.into()) }).await?;
            return Ok(());
        }
        {
            let (mut node, now) = (node.borrow_mut(), Instant::now());
            node.end(cluster, ExitStatus::SUCCESS, |c| c.is_reported && c.ends <= now);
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
async fn register(cluster: &Cluster, id: &NodeId, client: &mut Client) -> Result<Heartbeat> {
    let _turn = if cluster.has_begun.get() { None } else { Some(cluster.door.acquire().await?) };
    let gib = cluster.shape.node_gib;
    let registration = NodeRegistration {
        id: id.clone(),
        http_port: id.port + 1,
        size: Resources::new(gib * 1024, gib),
        version: "3.4.2".to_owned(),
        label: None,
        running: Vec::new(),
        finished: Vec::new(),
        apps: Vec::new(),
        logs: Vec::new(),
        address: None,
        physical_cores: None,
    };
    let registered: RegisterNodeResponse =
        client.call(&registration.to_proto(&cluster.types)).await?.try_into()?;
    let heartbeat = Heartbeat {
        container_key: Some((&registered.container_key).into()),
        nm_key: Some((&registered.nm_key).into()),
        status: Vec::new(),
    };
    cluster.container_key.replace(Some(registered.container_key));
    cluster.joined.update(|count| count + 1);
    Ok(heartbeat)
}
