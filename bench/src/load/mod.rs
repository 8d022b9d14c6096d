//! Simulated nodes and AMs, each a task, all on one thread.

pub mod dashboards;
mod job;
mod master;
pub mod messages;
mod node;
mod port;
mod requests;
mod tally;
pub mod users;

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use heddle_model::{ContainerId, ResourceTypes};
use heddle_wire::proto::{AddToClusterNodeLabelsRequestProto, NodeLabelProto, TokenProto};
use heddle_wire::{Client, ContainerClaim};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::mix::{Mix, Partition};
use crate::shape::{Shape, node_id, node_number, user_name};
use crate::subject::Site;
use port::NodePort;
pub use tally::{Tally, percentile_ms};
use users::Users;

/// The time between two calls of an AM.
pub const BEAT: Duration = Duration::from_secs(1);
/// How many nodes or AMs register at once while a load starts, for each 5,000 nodes.
const JOINING_AT_ONCE: usize = 32;
const LOOK: Duration = Duration::from_millis(100);
/// The longest wait for a step that is not measured.
const SETUP_TIMEOUT: Duration = Duration::from_secs(600);

/// What each application of the plain load wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Twice its share of the cluster, in containers of 1, 2, 4 or 8 GiB.
    Backlog,
    /// The application asks for one such container at a time.
    Trickle,
    /// The application asks once for its share, in containers of 2 GiB. Its AM falls silent when it
    /// has them.
    Share,
}

#[derive(Clone, Debug)]
pub struct Work {
    pub demand: Demand,
    /// How long a task runs, in milliseconds. A container ends at its node's first heartbeat after
    /// that.
    pub task_life: Range<u64>,
    /// If given, an application finishes after so many calls, and another takes its place.
    pub app_life: Option<Range<u64>>,
}

impl Work {
    pub const STANDARD: Work =
        Work { demand: Demand::Backlog, task_life: 2_000..8_000, app_life: None };
    /// It fills the cluster with tasks of a day.
    pub const STILL: Work =
        Work { demand: Demand::Share, task_life: 86_400_000..86_400_001, app_life: None };
}

/// What the tasks share.
struct Cluster {
    shape: Shape,
    work: Work,
    types: ResourceTypes,
    tracker: SocketAddr,
    scheduler: SocketAddr,
    access: Access,
    users: Users,
    nodes: Vec<RefCell<node::Node>>,
    connections: Vec<Mutex<Client>>,
    port: Arc<NodePort>,
    has_labels: bool,
    door: Semaphore,
    /// Nodes and AMs that have registered.
    joined: Cell<usize>,
    /// AMs ask for nothing until all have.
    has_begun: Cell<bool>,
    /// The containers on all nodes, and their memory in MiB.
    running: Cell<(usize, i64)>,
    tally: RefCell<Tally>,
}

impl Cluster {
    /// AM and node are one process, so a task starts without a call. Its token is still checked.
    fn verify(&self, token: &TokenProto) -> Result<ContainerClaim> {
        Ok(self.port.verify(token)?)
    }

    /// A container's node, with its number.
    fn node_of(&self, claim: &ContainerClaim) -> Result<(usize, &RefCell<node::Node>)> {
        let node = node_number(&claim.node).and_then(|at| Some((at, self.nodes.get(at)?)));
        node.with_context(|| format!("{} is on no node of the load", claim.id))
    }
}

/// It stops when dropped. It needs a `LocalSet`.
pub struct Load {
    cluster: Rc<Cluster>,
    tasks: JoinSet<()>,
}

impl Load {
    /// Returns once all nodes and AMs have registered.
    pub async fn start(site: &Site, shape: Shape, work: Work) -> Result<Load> {
        Load::start_before(site, shape, work, 0).await
    }

    /// As [`Load::start`], with so many `late` nodes besides, which wait for [`Load::add_late_nodes`].
    pub async fn start_before(site: &Site, shape: Shape, work: Work, late: usize) -> Result<Load> {
        let types = shape.mix.map_or_else(ResourceTypes::default, |_| Mix::types());
        let connections = (0..(shape.nodes + late).div_ceil(shape.nodes_a_connection))
            .map(|_| site.access.node(site.ports.tracker.address()).into());
        let cluster = Rc::new(Cluster {
            shape,
            work,
            port: NodePort::new(types.clone(), site.access.protection()).into(),
            types,
            tracker: site.ports.tracker.address(),
            scheduler: site.ports.scheduler.address(),
            access: site.access.clone(),
            users: Users::new(site, shape),
            nodes: (0..shape.nodes + late).map(|_| RefCell::default()).collect(),
            connections: connections.collect(),
            has_labels: site.has_labels,
            door: Semaphore::new(JOINING_AT_ONCE * shape.nodes.div_ceil(5000)),
            joined: Cell::new(0),
            has_begun: Cell::new(false),
            running: Cell::default(),
            tally: RefCell::default(),
        });
        let mut load = Load { cluster: cluster.clone(), tasks: JoinSet::new() };
        if shape.mix.is_some() {
            load.prepare_for_jobs(site).await?;
        }
        for node in 0..shape.nodes {
            load.tasks.spawn_local(node::run(cluster.clone(), node));
        }
        load.until("the nodes to register", || cluster.joined.get() >= shape.nodes).await?;
        for app in 0..shape.apps {
            match shape.mix {
                Some(mix) => load.tasks.spawn_local(job::run(cluster.clone(), mix, app)),
                None => load.tasks.spawn_local(master::run(cluster.clone(), app)),
            };
        }
        let all = shape.nodes + shape.apps;
        load.until("the AMs to register", || cluster.joined.get() >= all).await?;
        cluster.has_begun.set(true);
        Ok(load)
    }

    /// Adds the labels, opens the nodes' ports and starts the dashboards.
    async fn prepare_for_jobs(&mut self, site: &Site) -> Result<()> {
        if site.has_labels {
            let label = |partition: Partition| NodeLabelProto {
                name: Some(partition.label().to_string()),
                is_exclusive: Some(partition == Partition::Gpu),
            };
            let node_labels = [Partition::Batch, Partition::Gpu].map(label).into();
            let request = AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() };
            site.access.user(site.ports.admin.address(), user_name(0)).call(&request).await?;
        }
        for id in (0..self.cluster.shape.nodes).map(node_id) {
            let listener = TcpListener::bind(id.to_string()).await;
            let listener = listener.with_context(|| format!("cannot listen on {id}"))?;
            let port = self.cluster.port.clone();
            self.tasks.spawn_local(heddle_wire::serve(listener, port, CancellationToken::new()));
        }
        for poll in dashboards::POLLS {
            let web = site.ports.web.address();
            self.tasks.spawn_local(dashboards::poll(self.cluster.clone(), web, poll));
        }
        Ok(())
    }

    pub async fn until(&self, what: &str, is_done: impl Fn() -> bool) -> Result<()> {
        let started = Instant::now();
        while !is_done() {
            if let Some(failure) = &self.cluster.tally.borrow().first_failure {
                bail!("while waiting for {what}: {failure}");
            }
            if started.elapsed() > SETUP_TIMEOUT {
                bail!("gave up waiting for {what}");
            }
            sleep(LOOK).await;
        }
        Ok(())
    }

    /// Returns once the nodes' ports are free for another load.
    pub async fn stop(mut self) {
        self.tasks.shutdown().await;
    }

    pub fn running(&self) -> usize {
        self.cluster.running.get().0
    }

    pub fn some_container(&self) -> Option<ContainerId> {
        self.cluster.nodes.iter().find_map(|node| node.borrow().first_container())
    }

    pub fn users(&self) -> &Users {
        &self.cluster.users
    }

    /// What happens while `meanwhile` runs.
    pub async fn watch<T>(&self, meanwhile: impl Future<Output = T>) -> (Tally, T) {
        let Cluster { tally, running, shape, .. } = &*self.cluster;
        tally.take();
        let (started, mut meanwhile) = (Instant::now(), std::pin::pin!(meanwhile));
        let (mut looks, mut busy) = (0.0, 0.0);
        let outcome = loop {
            (looks, busy) =
                (looks + 1.0, busy + running.get().1 as f64 / shape.memory_mib() as f64);
            if let Ok(outcome) = tokio::time::timeout(LOOK, &mut meanwhile).await {
                break outcome;
            }
        };
        (Tally { time: started.elapsed(), busy: busy / looks, ..tally.take() }, outcome)
    }

    /// Within a second, these nodes shut down, lose their containers, and register again.
    pub async fn restart_nodes(&self, nodes: Range<usize>) -> Result<()> {
        let nodes = &self.cluster.nodes[nodes];
        nodes.iter().for_each(|node| node.borrow_mut().must_restart = true);
        self.until("nodes to return", || nodes.iter().all(|node| !node.borrow().must_restart)).await
    }

    /// The late nodes connect at one moment. Returns once all have registered, and they go on
    /// until the set is dropped.
    pub async fn add_late_nodes(&self) -> Result<JoinSet<()>> {
        let late = self.cluster.shape.nodes..self.cluster.nodes.len();
        let all = self.cluster.joined.get() + late.len();
        let mut tasks = JoinSet::new();
        for node in late {
            tasks.spawn_local(node::run(self.cluster.clone(), node));
        }
        self.until("the new nodes to register", || self.cluster.joined.get() >= all).await?;
        Ok(tasks)
    }

    /// The bytes that one node would say of itself now.
    pub fn node_status(&self) -> Vec<u8> {
        self.cluster.nodes[0].borrow().describe(&messages::Status::new(&node_id(0)))
    }
}

/// A call in each period, at a moment of it that stays the same.
pub struct Pulse {
    period: Duration,
    last: Instant,
}

impl Pulse {
    pub fn every(period: Duration) -> Pulse {
        Pulse { period, last: Instant::now() - period.mul_f64(fastrand::f64()) }
    }

    /// Gives the number of beats that have passed while the last call went unanswered.
    pub async fn next(&mut self) -> u64 {
        let missed = self.last.elapsed().as_millis() / self.period.as_millis();
        self.last += self.period * (missed as u32 + 1);
        sleep_until(self.last).await;
        missed as u64
    }
}
