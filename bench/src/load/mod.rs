//! Simulated nodes and AMs, each a task with a connection of its own, all on one thread.

mod master;
pub mod messages;
mod node;
mod tally;
pub mod users;

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use heddle_model::ResourceTypes;
use heddle_wire::MasterKey;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::access::Access;
use crate::shape::Shape;
use crate::subject::Site;
pub use tally::{Tally, percentile_ms};
use users::Users;

/// The time between two calls of a node or an AM.
pub const BEAT: Duration = Duration::from_secs(1);
/// How many nodes or AMs register at once while a load starts.
const JOINING_AT_ONCE: usize = 32;
const LOOK: Duration = Duration::from_millis(100);
/// The longest wait for a step that is not measured.
const SETUP_TIMEOUT: Duration = Duration::from_secs(600);

/// What each application wants.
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
    container_key: RefCell<Option<MasterKey>>,
    door: Semaphore,
    /// Nodes and AMs that have registered.
    joined: Cell<usize>,
    /// AMs ask for nothing until all have.
    has_begun: Cell<bool>,
    /// The containers on all nodes, and their memory in MiB.
    running: Cell<(usize, i64)>,
    tally: RefCell<Tally>,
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
        let cluster = Rc::new(Cluster {
            shape,
            work,
            types: ResourceTypes::default(),
            tracker: site.ports.tracker.address(),
            scheduler: site.ports.scheduler.address(),
            access: site.access.clone(),
            users: Users::new(site, shape),
            nodes: (0..shape.nodes + late).map(|_| RefCell::default()).collect(),
            container_key: RefCell::default(),
            door: Semaphore::new(JOINING_AT_ONCE),
            joined: Cell::new(0),
            has_begun: Cell::new(false),
            running: Cell::default(),
            tally: RefCell::default(),
        });
        let mut load = Load { cluster: cluster.clone(), tasks: JoinSet::new() };
        for node in 0..shape.nodes {
            load.tasks.spawn_local(node::run(cluster.clone(), node));
        }
        load.until("the nodes to register", || cluster.joined.get() >= shape.nodes).await?;
        for app in 0..shape.apps {
            load.tasks.spawn_local(master::run(cluster.clone(), app));
        }
        let all = shape.nodes + shape.apps;
        load.until("the AMs to register", || cluster.joined.get() >= all).await?;
        cluster.has_begun.set(true);
        Ok(load)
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

    pub fn running(&self) -> usize {
        self.cluster.running.get().0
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
        self.cluster.nodes[0].borrow().describe(&messages::Status::new(&crate::shape::node_id(0)))
    }
}

/// A call each second, at a moment of the second that stays the same.
pub struct Pulse(Instant);

impl Pulse {
    pub fn begin() -> Pulse {
        Pulse(Instant::now() - BEAT.mul_f64(fastrand::f64()))
    }

    /// Gives the number of beats that have passed while the last call went unanswered.
    pub async fn next(&mut self) -> u64 {
        let missed = self.0.elapsed().as_millis() / BEAT.as_millis();
        self.0 += BEAT * (missed as u32 + 1);
        sleep_until(self.0).await;
        missed as u64
    }
}
