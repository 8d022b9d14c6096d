//! The rules of play: one timeline, and one set of nodes and AMs, for any [`Driver`].

mod app;
mod backlog;
mod driver;
mod events;
mod group;
mod judge;
mod master;
mod node;
mod observe;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use heddle_config::Diagnostic;
use heddle_model::{
    AppId, ContainerId, ExitStatus, HeartbeatReply, Host, NodeId, QueuePath, ResourceTypes,
};

pub use app::submission;
pub use driver::{
    Accepted, Driver, ManagerRefusal, NodeRequest, QueueFigures, QueueView, Unseen, Verdict,
    accepted,
};
pub use master::{Answer, Call, Master, Stage};
pub use node::Node;

use crate::outcome::{Outcome, TaskOutcome, Totals};
use crate::scenario::LONGEST_TIME;
use crate::{Error, Scenario};
use app::App;

pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long a run with no fixed end goes on while work waits and nothing changes. It outlasts
/// Hadoop's default timeouts.
pub const QUIET_LIMIT: Duration = Duration::from_secs(16 * 60);

/// What the file has happen at one instant, as indexes into its lists.
#[derive(Default)]
struct Instant {
    nodes: Vec<usize>,
    events: Vec<usize>,
    apps: Vec<usize>,
    expectations: Vec<usize>,
}

fn timeline(scenario: &Scenario) -> BTreeMap<Duration, Instant> {
    let mut timeline: BTreeMap<Duration, Instant> = BTreeMap::new();
    for (index, node) in scenario.nodes.iter().enumerate() {
        timeline.entry(node.at).or_default().nodes.push(index);
    }
    for (index, event) in scenario.events.iter().enumerate() {
        timeline.entry(event.at).or_default().events.push(index);
    }
    for (index, app) in scenario.apps.iter().enumerate() {
        timeline.entry(app.at).or_default().apps.push(index);
    }
    for (index, expectation) in scenario.expectations.iter().enumerate() {
        timeline.entry(expectation.at).or_default().expectations.push(index);
    }
    timeline
}

struct Player<'s, 'd, D> {
    scenario: &'s Scenario,
    types: &'s ResourceTypes,
    driver: &'d mut D,
    now: Duration,
    nodes: Vec<Node>,
    node_of_host: HashMap<Host, usize>,
    /// The copies that have been submitted, for each of the scenario's applications.
    apps: Vec<Vec<App<'s>>>,
    /// Indexes into `apps`.
    app_of_id: HashMap<AppId, (usize, usize)>,
    /// The applications whose AM runs, in file order.
    live: BTreeSet<(usize, usize)>,
    /// Every queue that was seen to exist.
    known_queues: BTreeSet<QueuePath>,
    last_change: Duration,
    totals: Totals,
    /// Only if the scenario lists them.
    tasks: BTreeMap<ContainerId, TaskOutcome>,
}

pub fn play<D: Driver>(
    scenario: &Scenario,
    types: &ResourceTypes,
    driver: &mut D,
) -> Result<Outcome, Error> {
    let nodes = scenario.nodes.iter().enumerate().map(|(index, node)| {
        let id = NodeId { host: node.host.clone(), port: driver.port_of(index) };
        Node::new(id, node.size.resolve(types))
    });
    let mut player = Player {
        scenario,
        types,
        now: Duration::ZERO,
        nodes: nodes.collect(),
        node_of_host: scenario.nodes.iter().map(|node| node.host.clone()).zip(0..).collect(),
        apps: scenario.apps.iter().map(|_| Vec::new()).collect(),
        app_of_id: HashMap::new(),
        live: BTreeSet::new(),
        known_queues: BTreeSet::new(),
        last_change: Duration::ZERO,
        totals: Totals::default(),
        tasks: BTreeMap::new(),
        driver,
    };
    player.run()
}

impl<D: Driver> Player<'_, '_, D> {
    fn run(&mut self) -> Result<Outcome, Error> {
        let scenario = self.scenario;
        let mut timeline = timeline(scenario);
        let checked_times = scenario.expectations.iter().map(|expectation| expectation.at);
        let end = checked_times.chain(scenario.events.iter().map(|event| event.at)).max();
        let (mut events, mut judged) = (Vec::new(), BTreeMap::new());
        if D::IS_REAL_TIME {
            self.join(&std::mem::take(&mut timeline.entry(self.now).or_default().nodes))?;
            self.node_heartbeats()?;
        }
        loop {
            self.driver.wait_until(self.now)?;
            let instant = timeline.remove(&self.now);
            if instant.is_some() {
                self.last_change = self.now;
            }
            let instant = instant.unwrap_or_default();
            self.join(&instant.nodes)?;
            for index in instant.events {
                events.push(self.act(&scenario.events[index])?);
            }
            instant.apps.into_iter().try_for_each(|index| self.submit(index))?;
            if self.now.subsec_nanos() == 0 {
                self.node_heartbeats()?;
                self.master_heartbeats()?;
            }
            if !instant.expectations.is_empty() {
                let observation = self.observe()?;
                for index in instant.expectations {
                    judged.insert(index, self.judge(&scenario.expectations[index], &observation)?);
                }
            }
            let is_over = match end {
                Some(end) => self.now >= end,
                None => self.now >= LONGEST_TIME || (timeline.is_empty() && self.is_settled()),
            };
            if is_over {
                break;
            }
            let next_heartbeat = Duration::from_secs(self.now.as_secs()) + HEARTBEAT;
            self.now = timeline.keys().next().map_or(next_heartbeat, |at| next_heartbeat.min(*at));
        }
        self.observe_queues()?;
        let expectations = judged.into_values().map(|judged| self.conclude(judged)).collect();
        self.totals.duration = self.now;
        let tasks = scenario.lists_tasks.then(|| self.tasks.values().cloned().collect());
        Ok(Outcome { tasks, ..Outcome::new(scenario, events, expectations, self.totals) })
    }

    fn join(&mut self, nodes: &[usize]) -> Result<(), Error> {
        let registrations = nodes.iter().map(|&index| (index, self.nodes[index].register()));
        let answers = self.driver.register_nodes(registrations.collect())?;
        for (&index, answer) in nodes.iter().zip(answers) {
            let node = &self.scenario.nodes[index];
            answer.map_err(|why| {
                let error = Diagnostic::error(format!("the manager refused {}: {why}", node.host));
                error.at(Some(node.place.clone()))
            })?;
        }
        Ok(())
    }

    fn node_heartbeats(&mut self) -> Result<(), Error> {
        self.serve_node_requests();
        let beating = self.nodes.iter_mut().enumerate().filter(|(_, node)| node.is_heartbeating);
        let heartbeats: Vec<_> =
            beating.map(|(index, node)| (index, node.heartbeat(self.now))).collect();
        if heartbeats.iter().any(|(_, heartbeat)| !heartbeat.finished.is_empty()) {
            self.last_change = self.now;
        }
        let indexes: Vec<usize> = heartbeats.iter().map(|(index, _)| *index).collect();
        self.totals.node_heartbeats += indexes.len() as u64;
        let mut forgotten = Vec::new();
        for (index, reply) in indexes.into_iter().zip(self.driver.node_heartbeats(heartbeats)?) {
            match reply {
                HeartbeatReply::Continue(orders) => self.nodes[index].obey(orders),
                HeartbeatReply::Resync(_) => forgotten.push(index),
                HeartbeatReply::Shutdown(why) => {
                    let host = &self.nodes[index].id.host;
                    return Err(Error::Play(format!("the manager shut {host} down: {why}")));
                }
            }
        }
        self.join(&forgotten)
    }

    fn node_mut(&mut self, id: &NodeId) -> Option<&mut Node> {
        self.node_of_host.get(&id.host).map(|&index| &mut self.nodes[index])
    }

    fn serve_node_requests(&mut self) {
        for request in self.driver.node_requests() {
            self.last_change = self.now;
            match request {
                NodeRequest::StartMaster { node, container } => {
                    self.node_mut(&node)
                        .into_iter()
                        .for_each(|node| node.start(container.clone(), None));
                    self.totals.containers += 1;
                    self.start_master(container.id.attempt, Some((node, container.id)));
                }
                NodeRequest::Stop { node, container } => {
                    let exit = ExitStatus::KILLED_BY_MASTER;
                    self.node_mut(&node).into_iter().for_each(|node| node.stop(container, exit));
                }
            }
        }
    }

    /// Whether the workload is done, or can make no more progress.
    fn is_settled(&self) -> bool {
        let quiet = self.now - self.last_change;
        let mut masters = self.apps.iter().flatten().filter_map(|app| app.master.as_ref());
        if quiet.is_zero()
            || masters.any(Master::has_news_ahead)
            || self.nodes.iter().any(Node::has_news_ahead)
        {
            return false;
        }
        quiet >= QUIET_LIMIT || !self.apps.iter().flatten().any(App::is_waiting)
    }
}
