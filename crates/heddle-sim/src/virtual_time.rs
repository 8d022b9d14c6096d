//! The driver that owns a real [`Manager`] and moves its clock. Each call is a turn of its own.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{Config, GroupSettings, Properties};
use heddle_manager::{Effect, Manager};
use heddle_model::{
    AppId, AppReport, AttemptId, Caller, Clock, ContainerReport, HeartbeatReply, NodeHeartbeat,
    NodeId, NodeRegistration, QueuePath, Records, Refusal, RefusalKind, RunningContainer,
    Submission, Timestamp, UserName,
};

use crate::conf::{self, Conf};
use crate::play::{
    self, Accepted, Answer, Call, Driver, Master, NodeRequest, QueueFigures, QueueView, Verdict,
};
use crate::scenario::Edit;
use crate::{Error, Outcome, Scenario};

/// Time zero. It is part of every application's id, so it is the same in every run.
pub(crate) const START: Timestamp = Timestamp(1_700_000_000_000);
const NODE_PORT: u16 = 8041;
/// A manager that needs more turns than this at one instant is going round in circles.
const MOST_TURNS_AT_ONCE: u32 = 1_000_000;

/// Plays a scenario in virtual time. The outcome depends on nothing but the files.
pub fn simulate(scenario: &Scenario) -> Result<Outcome, Error> {
    simulate_with(scenario, |_| {})
}

/// As [`simulate`], with a call of `after_turn` after each of the manager's turns. The first comes
/// before any node or application.
pub fn simulate_with(
    scenario: &Scenario,
    mut after_turn: impl FnMut(&mut Manager),
) -> Result<Outcome, Error> {
    let conf = Conf::of(scenario)?;
    let environment = conf::environment();
    let (config, warnings) =
        Config::for_simulation(&conf.properties, &environment).into_result()?;
    let types = config.manager.scheduler.resource_types.clone();
    conf.check(scenario, &types)?;
    let mut driver = Simulator::new(scenario, &conf, config, &mut after_turn)?;
    let outcome = play::play(scenario, &types, &mut driver)?;
    Ok(Outcome { warnings: [conf.warnings, warnings].concat(), ..outcome })
}

pub(crate) struct Simulator<'a> {
    scenario: &'a Scenario,
    pub manager: Manager,
    /// Those in force, and what the store would hold.
    settings: heddle_model::settings::ManagerSettings,
    records: Records,
    now: Timestamp,
    /// What the files would hold, refused edits included.
    properties: Properties,
    groups: GroupSettings,
    admin: UserName,
    requests: Vec<NodeRequest>,
    after_turn: &'a mut dyn FnMut(&mut Manager),
}

fn unexpected(refusal: Refusal) -> Error {
    Error::Play(format!("the manager refused its administrator: {refusal}"))
}

impl<'a> Simulator<'a> {
    pub fn new(
        scenario: &'a Scenario,
        conf: &Conf,
        config: Config,
        after_turn: &'a mut dyn FnMut(&mut Manager),
    ) -> Result<Simulator<'a>, Error> {
        let manager = Manager::recover(config.manager.clone(), Records::default(), START);
        let mut driver = Simulator {
            scenario,
            manager: manager.map_err(Error::Play)?,
            settings: config.manager,
            records: Records::default(),
            now: START,
            admin: conf.named_admin().unwrap_or_else(|| conf::environment().user.into()),
            properties: conf.properties.clone(),
            groups: config.groups,
            requests: Vec::new(),
            after_turn,
        };
        driver.set_labels()?;
        Ok(driver)
    }

    fn caller(&self, user: &UserName) -> Caller {
        let groups = self.groups.overrides.get(user).map_or(&[][..], Vec::as_slice);
        Caller { groups: groups.into(), ..Caller::without_groups(user.clone()) }
    }

    fn set_labels(&mut self) -> Result<(), Error> {
        if !self.scenario.labels.is_empty() {
            let admin = self.caller(&self.admin);
            let labelled = self.scenario.nodes.iter().filter(|node| !node.label.is_default());
            let labels: Vec<_> = labelled
                .map(|node| (NodeId { host: node.host.clone(), port: 0 }, node.label.clone()))
                .collect();
            self.manager.add_labels(&self.scenario.labels, &admin).map_err(unexpected)?;
            self.manager.assign_labels(&labels, &admin).map_err(unexpected)?;
        }
        self.end_turn();
        Ok(())
    }

    fn end_turn(&mut self) {
        for Effect::LaunchMaster { grant, .. } in self.manager.run() {
            self.manager.master_launched(grant.id, Ok(()));
            self.requests.push(NodeRequest::StartMaster {
                container: RunningContainer::of(&grant, self.now),
                node: grant.node,
            });
        }
        self.manager.take_changes().into_iter().for_each(|change| self.records.apply(change));
        (self.after_turn)(&mut self.manager);
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.manager.next_deadline().map(|at| self.manager.clock().date_of(at))
    }

    /// Gives the manager every turn that it asks for up to `until`.
    fn run_until(&mut self, until: Timestamp) -> Result<(), Error> {
        let mut turns = 0;
        while let Some(deadline) = self.next_deadline().filter(|at| *at <= until) {
            turns = if deadline > self.now { 0 } else { turns + 1 };
            if turns > MOST_TURNS_AT_ONCE {
                let at = humantime::format_duration(self.now.since(START));
                return Err(Error::Play(format!("the manager never comes to rest at {at}")));
            }
            self.now = deadline;
            self.manager.set_time(Clock::at(deadline));
            self.end_turn();
        }
        self.now = until;
        self.manager.set_time(Clock::at(until));
        Ok(())
    }

    fn turn<T>(&mut self, call: impl FnOnce(&mut Manager) -> T) -> Result<T, Error> {
        let answer = call(&mut self.manager);
        self.end_turn();
        self.run_until(self.now)?;
        Ok(answer)
    }

    fn answer(&mut self, master: &mut Master, call: Call) -> Result<(), Error> {
        let id = master.attempt;
        let answer = match call {
            Call::Register(registration) => self
                .turn(|manager| manager.register_master(id, registration))?
                .map(|_| Answer::Registered),
            Call::Finish(farewell) => {
                self.turn(|manager| manager.finish_master(id, farewell))?.map(|()| Answer::Finished)
            }
            Call::Allocate(request) => {
                // A server answers after one pass, however much is left to do.
                let taken = self.manager.allocate(id, request);
                self.end_turn();
                let answer = taken.and_then(|()| self.manager.allocate_reply(id));
                self.run_until(self.now)?;
                return master.take(match &answer {
                    Ok(answer) => Answer::Allocated(&answer.reply),
                    Err(refusal) => Answer::Refused(refusal.clone()),
                });
            }
        };
        master.take(answer.unwrap_or_else(Answer::Refused))
    }
}

impl Driver for Simulator<'_> {
    const IS_REAL_TIME: bool = false;

    fn wait_until(&mut self, time: Duration) -> Result<(), Error> {
        self.run_until(START + time)
    }

    fn now(&self) -> Timestamp {
        self.now
    }

    fn crash(&mut self) -> Result<(), Error> {
        self.manager = Manager::recover(self.settings.clone(), self.records.clone(), self.now)
            .map_err(Error::Play)?;
        self.turn(|_| ())
    }

    fn port_of(&self, _: usize) -> u16 {
        NODE_PORT
    }

    fn register_nodes(
        &mut self,
        nodes: Vec<(usize, NodeRegistration)>,
    ) -> Result<Vec<Result<(), String>>, Error> {
        let register = |(index, registration): (usize, _)| {
            let rack = self.scenario.nodes[index].rack.clone();
            self.turn(|manager| manager.register_node(registration, rack))
        };
        nodes.into_iter().map(register).collect()
    }

    fn node_heartbeats(
        &mut self,
        heartbeats: Vec<(usize, NodeHeartbeat)>,
    ) -> Result<Vec<HeartbeatReply>, Error> {
        let send = |(_, heartbeat)| self.turn(|manager| manager.node_heartbeat(heartbeat));
        heartbeats.into_iter().map(send).collect()
    }

    fn node_requests(&mut self) -> Vec<NodeRequest> {
        take(&mut self.requests)
    }

    fn master_heartbeats(&mut self, masters: Vec<&mut Master>) -> Result<(), Error> {
        for master in masters {
            while let Some(call) = master.next_call() {
                self.answer(master, call)?;
            }
        }
        Ok(())
    }

    fn admin(&self) -> UserName {
        self.admin.clone()
    }

    fn new_app(&mut self, _: &UserName) -> Result<AppId, Error> {
        self.turn(|manager| manager.new_app().0)
    }

    fn submit(&mut self, submission: Submission, user: &UserName) -> Verdict<Accepted> {
        let (id, caller) = (submission.id, self.caller(user));
        let submitted = self.turn(|manager| manager.submit(submission, &caller))?;
        Ok(submitted.and_then(|()| self.manager.app_report(id, &caller)).map(|report| Accepted {
            unmanaged: report.attempt.filter(|_| report.unmanaged),
            report,
        }))
    }

    fn kill(&mut self, app: AppId, user: &UserName) -> Verdict {
        let caller = self.caller(user);
        self.turn(|manager| manager.kill(app, &caller, ""))
    }

    fn move_app(&mut self, app: AppId, queue: &str, user: &UserName) -> Verdict {
        let caller = self.caller(user);
        self.turn(|manager| manager.move_app(app, queue, &caller))
    }

    fn refresh(&mut self, edit: &Edit) -> Verdict {
        conf::apply(&mut self.properties, edit, self.scenario);
        let admin = self.caller(&self.admin);
        match Config::for_simulation(&self.properties, &conf::environment()).into_result() {
            Ok((config, _)) => {
                let verdict =
                    self.turn(|manager| manager.refresh(config.manager.clone(), &admin))?;
                Ok(verdict.map(|()| (self.groups, self.settings) = (config.groups, config.manager)))
            }
            Err(error) => Ok(Err(RefusalKind::Other.because(error.to_string()))),
        }
    }

    fn app_reports(&mut self) -> Result<Vec<Arc<AppReport>>, Error> {
        Ok(self.manager.app_reports(&self.caller(&self.admin)))
    }

    fn containers(&mut self, attempts: &[AttemptId]) -> Result<Vec<Vec<ContainerReport>>, Error> {
        let admin = self.caller(&self.admin);
        let containers = |id: &AttemptId| self.manager.container_reports(*id, &admin);
        attempts.iter().map(containers).collect::<Result<_, _>>().map_err(unexpected)
    }

    fn queues(&mut self) -> Result<Vec<QueueView>, Error> {
        let root = self.manager.queue_report("root").map_err(unexpected)?;
        let view = |queue: &heddle_model::QueueReport| QueueView {
            path: queue.path.clone(),
            default_label: queue.default_label.clone(),
        };
        Ok(root.flatten().into_iter().map(view).collect())
    }

    fn queue_figures(&mut self, queue: &QueuePath) -> Result<QueueFigures, Error> {
        let report = self.manager.queue_report(queue.as_str()).map_err(unexpected)?;
        Ok(QueueFigures {
            fair_share: Ok(report.partitions[0].guarantee.memory),
            max_container_memory: Ok(report.largest_container.memory),
        })
    }

    fn waits(&mut self, app: AppId) -> Vec<String> {
        self.manager.waits(app)
    }
}
