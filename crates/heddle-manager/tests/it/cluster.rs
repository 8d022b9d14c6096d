//! A manager with nodes and AMs that are worked by hand, in virtual time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use heddle_manager::{Effect, Event, Interests, Manager};
use heddle_model::settings::*;
use heddle_model::*;

#[derive(Clone)]
pub struct Cluster {
    pub manager: Manager,
    /// The date. The manager has the steady clock.
    pub now: Timestamp,
    pub nodes: BTreeMap<NodeId, Node>,
    /// AMs that the manager has asked to have started, oldest first.
    pub launches: Vec<Grant>,
    /// What the store would hold.
    pub records: Records,
    /// See [`Cluster::keep_trail`].
    pub events: Vec<(Timestamp, Event)>,
    keeps_trail: bool,
    response_ids: BTreeMap<AttemptId, i32>,
}

#[derive(Clone, Default)]
pub struct Node {
    pub size: Resources,
    pub response_id: i32,
    pub running: BTreeMap<ContainerId, RunningContainer>,
    pub finished: Vec<FinishedContainer>,
    pub unhealthy: bool,
    pub logs: Vec<(AppId, LogStatus)>,
    pub grown: Vec<(ContainerId, Resources)>,
}

pub fn gib(memory: i64) -> Resources {
    Resources::new(1024 * memory, 1)
}

pub fn node(host: &str) -> NodeId {
    NodeId { host: host.into(), port: 1 }
}

pub fn user(name: &str) -> Caller {
    Caller::without_groups(name)
}

pub fn queue(path: &str, percent: f32) -> QueueSettings {
    let mut queue = QueueSettings::new(path.into(), Share::percent(percent));
    queue.leaf.user_limit_factor.value = None;
    share(&mut queue).am_fraction.value = 1.0;
    queue
}

pub fn share(queue: &mut QueueSettings) -> &mut PartitionSettings {
    queue.partitions.get_mut("").unwrap()
}

/// These queues under root, with no limit on pace, users or AMs.
pub fn settings(queues: impl IntoIterator<Item = QueueSettings>) -> ManagerSettings {
    let mut settings = ManagerSettings::default();
    settings.scheduler.assignments_per_heartbeat = AssignmentsPerHeartbeat::UNLIMITED;
    settings.scheduler.root.children = queues.into_iter().collect();
    settings
}

pub fn managed(memory: i64) -> Master {
    let asks = vec![Ask::anywhere(RequestKey::default(), gib(memory), 1)];
    Master::Managed { asks, launch: LaunchContext::default() }
}

pub fn asks(memory: i64, count: u32) -> AllocateRequest {
    let asks = vec![Ask::anywhere(RequestKey::default(), gib(memory), count)];
    AllocateRequest { asks, ..AllocateRequest::default() }
}

pub fn releases(releases: Vec<ContainerId>) -> AllocateRequest {
    AllocateRequest { releases, ..AllocateRequest::default() }
}

impl Cluster {
    pub fn new(settings: ManagerSettings) -> Cluster {
        let now = Timestamp(1_700_000_000_000);
        let mut manager = Manager::recover(settings, Records::default(), now).unwrap();
        let mut records = Records::default();
        manager.take_changes().into_iter().for_each(|change| records.apply(change));
        manager.check_decisions();
        Cluster {
            manager,
            now,
            nodes: BTreeMap::new(),
            launches: vec![],
            records,
            events: Vec::new(),
            keeps_trail: false,
            response_ids: BTreeMap::new(),
        }
    }

    /// Nodes n1, n2 and so on, of these sizes in GiB.
    pub fn with_nodes(settings: ManagerSettings, sizes: &[i64]) -> Cluster {
        let mut cluster = Cluster::new(settings);
        for (number, &memory) in (1..).zip(sizes) {
            let id = node(&format!("n{number}"));
            cluster.nodes.insert(
                id.clone(),
                Node { size: Resources::new(1024 * memory, 8), ..Node::default() },
            );
            cluster.register(&id, Rack::UNMAPPED);
            cluster.heartbeat(&id);
        }
        cluster
    }

    pub fn plain(sizes: &[i64]) -> Cluster {
        Cluster::with_nodes(settings([queue("root.default", 100.0)]), sizes)
    }

    /// Runs turns until the manager has nothing more to do now.
    pub fn settle(&mut self) {
        loop {
            let effects = self.manager.run().into_iter();
            self.launches.extend(effects.map(|Effect::LaunchMaster { grant, .. }| grant));
            self.manager.take_changes().into_iter().for_each(|change| self.records.apply(change));
            if self.keeps_trail {
                self.keep_trail();
            }
            self.manager.check_invariants();
            if self.next_deadline().is_none_or(|at| at > self.now) {
                return;
            }
        }
    }

    /// From now on, `events` gets those that a history is kept from.
    pub fn keep_trail(&mut self) {
        let mut events = Vec::new();
        self.manager.take_events(&mut events, Interests { trail: true, ..Default::default() });
        self.events.extend(events.into_iter().map(|event| (self.now, event)));
        self.keeps_trail = true;
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.manager.next_deadline().map(|at| self.manager.clock().date_of(at))
    }

    /// Someone sets the machine's date.
    pub fn set_date(&mut self, date: Timestamp) {
        self.now = date;
        self.manager.set_time(Clock { date, ..self.manager.clock() });
        self.settle();
    }

    /// Lets time pass with nobody calling.
    pub fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            let step = self.next_deadline().map_or(end, |at| at.min(end)).since(self.now);
            self.now = self.now + step;
            self.manager.set_time(self.manager.clock() + step);
            self.settle();
        }
    }

    /// Lets time pass with the nodes heartbeating.
    pub fn run_for(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.wait(Duration::from_secs(1));
            for id in self.nodes.keys().cloned().collect::<Vec<_>>() {
                self.heartbeat(&id);
            }
        }
    }

    pub fn register(&mut self, id: &NodeId, rack: &str) {
        let node = self.nodes.get_mut(id).unwrap();
        node.response_id = 0;
        let registration = NodeRegistration {
            id: id.clone(),
            http_port: 2,
            size: node.size.clone(),
            version: String::new(),
            label: None,
            running: node.running.values().cloned().collect(),
            finished: std::mem::take(&mut node.finished),
            apps: node.running.keys().map(ContainerId::app).collect(),
            logs: std::mem::take(&mut node.logs),
            address: None,
            physical_cores: None,
        };
        self.manager.register_node(registration, rack.into()).unwrap();
        self.settle();
    }

    pub fn next_heartbeat(&mut self, id: &NodeId) -> NodeHeartbeat {
        let node = self.nodes.get_mut(id).unwrap();
        NodeHeartbeat {
            id: id.clone(),
            response_id: node.response_id,
            running: node.running.keys().copied().collect(),
            finished: std::mem::take(&mut node.finished),
            healthy: !node.unhealthy,
            health_report: String::new(),
            label: None,
            gauges: NodeGauges::default(),
            logs: std::mem::take(&mut node.logs),
            grown: std::mem::take(&mut node.grown),
        }
    }

    /// `None` if the node is told to register again.
    pub fn heartbeat(&mut self, id: &NodeId) -> Option<HeartbeatResponse> {
        let heartbeat = self.next_heartbeat(id);
        let reply = self.manager.node_heartbeat(heartbeat);
        self.settle();
        let HeartbeatReply::Continue(orders) = reply else { return None };
        self.nodes.get_mut(id).unwrap().response_id = orders.response_id;
        orders.resized.iter().for_each(|(grant, _)| self.resize(grant));
        for &container in &orders.kill {
            self.exit(container, ExitStatus::KILLED_BY_MANAGER);
        }
        Some(orders)
    }

    pub fn start(&mut self, grant: &Grant) {
        self.nodes
            .get_mut(&grant.node)
            .unwrap()
            .running
            .insert(grant.id, RunningContainer::of(grant, self.now));
    }

    pub fn resize(&mut self, grant: &Grant) {
        if let Some(container) = self.nodes.get_mut(&grant.node).unwrap().running.get_mut(&grant.id)
        {
            (container.size, container.version) = (grant.size.clone(), grant.version);
        }
    }

    /// A new manager starts on the old one's records. No node or AM knows yet.
    pub fn crash(&mut self, settings: ManagerSettings) {
        self.manager = Manager::recover(settings, self.records.clone(), self.now).unwrap();
        self.manager.check_decisions();
        (self.launches, self.response_ids) = Default::default();
        self.settle();
    }

    /// Every node learns of the crash, and registers again.
    pub fn rejoin(&mut self) {
        for id in self.nodes.keys().cloned().collect::<Vec<_>>() {
            self.register(&id, Rack::UNMAPPED);
            self.heartbeat(&id);
        }
    }

    /// The container's process ends. Its node says so at its next heartbeat.
    pub fn exit(&mut self, id: ContainerId, exit: ExitStatus) {
        for node in self.nodes.values_mut() {
            if node.running.remove(&id).is_some() {
                node.finished.push(FinishedContainer {
                    id,
                    exit,
                    diagnostics: "it ended".to_owned(),
                });
            }
        }
    }

    pub fn submit_as(
        &mut self,
        caller: &Caller,
        master: Master,
        edit: impl FnOnce(&mut Submission),
    ) -> Result<AppId, Refusal> {
        let (id, _) = self.manager.new_app();
        let mut submission = Submission::new(id, master);
        edit(&mut submission);
        let outcome = self.manager.submit(submission, caller);
        self.settle();
        outcome.map(|()| id)
    }

    pub fn submit(&mut self, queue: &str, master: Master) -> AppId {
        self.submit_as(&user("ana"), master, |submission| submission.queue = queue.to_owned())
            .unwrap()
    }

    /// An unmanaged AM that has registered.
    pub fn running(&mut self, queue: &str) -> AttemptId {
        let attempt = AttemptId { app: self.submit(queue, Master::Unmanaged), number: 1 };
        self.manager.register_master(attempt, MasterRegistration::default()).unwrap();
        attempt
    }

    /// Starts and registers the AM that has waited longest.
    pub fn launch(&mut self) -> ContainerId {
        let grant = self.launches.remove(0);
        self.start(&grant);
        self.manager.master_launched(grant.id, Ok(()));
        self.manager.register_master(grant.id.attempt, MasterRegistration::default()).unwrap();
        grant.id
    }

    pub fn try_allocate(
        &mut self,
        id: AttemptId,
        request: AllocateRequest,
    ) -> Result<Arc<AllocateReply>, Refusal> {
        let response_id = self.response_ids.get(&id).copied().unwrap_or(0);
        self.manager.allocate(id, AllocateRequest { response_id, ..request })?;
        self.settle();
        let reply = self.manager.allocate_reply(id)?.reply;
        self.response_ids.insert(id, reply.response_id);
        Ok(reply)
    }

    /// Calls `allocate`, and starts all that is granted.
    pub fn allocate(&mut self, id: AttemptId, request: AllocateRequest) -> Arc<AllocateReply> {
        let reply = self.try_allocate(id, request).unwrap();
        reply.granted.iter().for_each(|grant| self.start(grant));
        reply
    }

    pub fn poll(&mut self, id: AttemptId) -> Arc<AllocateReply> {
        self.allocate(id, AllocateRequest::default())
    }

    pub fn report(&self, id: AppId) -> Arc<AppReport> {
        self.manager.app_report(id, &user("ana")).unwrap()
    }
}
