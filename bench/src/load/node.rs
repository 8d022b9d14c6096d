//! A NodeManager that runs nothing.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use heddle_model::{
    ContainerId, ExitStatus, FinishedContainer, HeartbeatReply, NodeId, NodeRegistration, Resources,
};
use heddle_wire::convert::{NodeWelcome, Wire};
use heddle_wire::proto::UnRegisterNodeManagerRequestProto;
use heddle_wire::{Client, Login};
use tokio::time::{Instant, sleep};

use super::messages::{Heartbeat, status};
use super::{BEAT, Cluster, Pulse};
use crate::shape::node_id;

#[derive(Default)]
pub struct Node {
    running: BTreeMap<ContainerId, Container>,
    /// The statuses of those that have ended, until a heartbeat has carried them.
    ended: Vec<Bytes>,
    pub must_restart: bool,
}

struct Container {
    mib: i64,
    status: Bytes,
    ends: Instant,
    is_reported: bool,
}

impl Node {
    pub fn start(&mut self, cluster: &Cluster, id: ContainerId, mib: i64) {
        let life = Duration::from_millis(fastrand::u64(cluster.work.task_life.clone()));
        let (status, ends) = (status(id, mib, None), Instant::now() + life);
        self.running.insert(id, Container { mib, status, ends, is_reported: false });
        cluster.running.update(|(count, memory)| (count + 1, memory + mib));
    }

    fn end(
        &mut self,
        cluster: &Cluster,
        exit: ExitStatus,
        is_over: impl Fn(ContainerId, &Container) -> bool,
    ) {
        for (id, Container { mib, .. }) in self.running.extract_if(.., |id, c| is_over(*id, c)) {
            let finished = FinishedContainer { id, exit, diagnostics: String::new() };
            self.ended.push(status(id, mib, Some(&finished)));
            cluster.running.update(|(count, memory)| (count - 1, memory - mib));
        }
    }

    pub fn statuses(&self) -> impl Iterator<Item = Bytes> {
        self.running.values().map(|container| &container.status).chain(&self.ended).cloned()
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

/// From registering to shutting down.
async fn live(cluster: &Cluster, number: usize, id: &NodeId) -> Result<()> {
    let node = &cluster.nodes[number];
    let mut client = Client::new(cluster.tracker, Login::user("yarn"));
    let mut heartbeat = register(cluster, id, &mut client).await?;
    node.borrow_mut().end(cluster, ExitStatus::ABORTED, |_, _| true);
    node.take();
    let mut pulse = Pulse::begin();
    loop {
        let missed = pulse.next().await;
        cluster.tally.borrow_mut().lost_heartbeats += missed;
        if node.borrow().must_restart {
            client.call(&UnRegisterNodeManagerRequestProto { node_id: Some(id.into()) }).await?;
            return Ok(());
        }
        {
            let (mut node, now) = (node.borrow_mut(), Instant::now());
            node.end(cluster, ExitStatus::SUCCESS, |_, c| c.is_reported && c.ends <= now);
            node.running.values_mut().for_each(|container| container.is_reported = true);
            heartbeat.status.containers.clear();
            heartbeat.status.containers.extend(node.statuses());
            node.ended.clear();
        }
        // A real node's gauges never stand still.
        heartbeat.status.node_use.cpu = Some(fastrand::f32());
        let orders = match client.call(&heartbeat).await?.try_into()? {
            HeartbeatReply::Continue(orders) => orders,
            HeartbeatReply::Resync(why) | HeartbeatReply::Shutdown(why) => bail!("{why}"),
        };
        heartbeat.status.response_id = orders.response_id;
        cluster.tally.borrow_mut().heartbeats += 1;
        if !(orders.kill.is_empty() && orders.clean_up.is_empty()) {
            node.borrow_mut().end(cluster, ExitStatus::KILLED_BY_MANAGER, |id, _| {
                orders.kill.contains(&id) || orders.clean_up.contains(&id.app())
            });
        }
    }
}

/// Gives the first heartbeat.
async fn register(cluster: &Cluster, id: &NodeId, client: &mut Client) -> Result<Heartbeat> {
    let _turn = match cluster.has_begun.get() {
        true => None,
        false => Some(cluster.door.acquire().await?),
    };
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
        address: None,
    };
    let welcome: NodeWelcome =
        client.call(&registration.to_proto(&cluster.types)).await?.try_into()?;
    let heartbeat = Heartbeat {
        container_key: Some((&welcome.container_key).into()),
        nm_key: Some((&welcome.nm_key).into()),
        ..Heartbeat::new(id)
    };
    cluster.container_key.replace(Some(welcome.container_key));
    cluster.joined.update(|count| count + 1);
    Ok(heartbeat)
}
