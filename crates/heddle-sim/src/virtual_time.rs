//! The driver that owns a real [`Manager`] and moves its clock. Each call is a turn of its own, but
//! for the registrations of nodes.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{Config, GroupSettings, Properties, TagRules};
use heddle_manager::input::{
    AddLabels, Allocate, AssignLabels, EditAttributes, FinishMaster, Heartbeat, Input, Kill,
    MasterLaunched, MoveApp, NewApp, Refresh, RegisterMaster, RegisterNode, Submit,
};
use heddle_manager::{Effect, Event, Manager, Outputs, Request};
use heddle_model::settings::ManagerSettings;
use heddle_model::{
    AppId, AppReport, AttemptId, AttributeEdit, Caller, Clock, ContainerReport, HeartbeatReply,
    NodeHeartbeat, NodeId, NodeRegistration, QueuePath, Records, Refusal, RefusalKind,
    RunningContainer, Submission, Timestamp, UserName,
};

use crate::calendar::Calendar;
use crate::conf::{self, Conf};
use crate::play::{
    self, Accepted, Answer, Call, Driver, ManagerRefusal, Master, NodeRequest, QueueFigures,
    QueueView, Verdict,
};
use crate::scenario::Edit;
use crate::{Error, Outcome, Scenario};

/// The usual time zero. It is part of every application's id, so it is the same in every run.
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
    let mut driver =
        Simulator::new(scenario, &conf, config, Outputs::default(), START, &mut after_turn)?;
    let outcome = play::play(scenario, &types, &mut driver)?;
    Ok(Outcome { warnings: [conf.warnings, warnings].concat(), ..outcome })
}

pub(crate) struct Simulator<'a> {
    scenario: &'a Scenario,
    pub manager: Manager,
    outputs: Outputs,
    /// The outcomes of AMs' launches, which the manager is told in its next turn.
    launches: Vec<Input>,
    /// The settings while no schedule applies.
    settings: ManagerSettings,
    calendar: Calendar,
    /// Whether a schedule has begun or ended since [`Simulator::take_switch`].
    has_switched: bool,
    /// What the store would hold.
    records: Records,
    /// The date at time zero.
    start: Timestamp,
    now: Timestamp,
    /// What the files would hold, refused edits included.
    properties: Properties,
    groups: GroupSettings,
    tags: TagRules,
    admin: UserName,
    requests: Vec<NodeRequest>,
    after_turn: &'a mut dyn FnMut(&mut Manager),
}

fn unexpected(refusal: Refusal) -> Error {
    Error::Play(format!("the manager refused its administrator: {refusal}"))
}

fn in_force(calendar: &Calendar, unscheduled: &ManagerSettings) -> ManagerSettings {
    calendar.current().map_or(unscheduled, |schedule| &schedule.settings).clone()
}

impl<'a> Simulator<'a> {
    pub fn new(
        scenario: &'a Scenario,
        conf: &Conf,
        config: Config,
        outputs: Outputs,
        start: Timestamp,
        after_turn: &'a mut dyn FnMut(&mut Manager),
    ) -> Result<Simulator<'a>, Error> {
        let calendar = Calendar::new(scenario, config.schedules)?;
        let manager =
            Manager::recover(in_force(&calendar, &config.manager), Records::default(), start);
        let mut driver = Simulator {
            scenario,
            manager: manager.map_err(|error| Error::Play(error.to_string()))?,
            outputs,
            launches: Vec::new(),
            settings: config.manager,
            calendar,
            has_switched: false,
            records: Records::default(),
            start,
            now: start,
            admin: conf.named_admin().unwrap_or_else(|| conf::environment().user.into()),
            properties: conf.properties.clone(),
            groups: config.groups,
            tags: config.tags,
            requests: Vec::new(),
            after_turn,
        };
        driver.empty_turn();
        driver.set_labels()?;
        driver.set_attributes()?;
        Ok(driver)
    }

    fn caller(&self, user: &UserName) -> Caller {
        let groups = self.groups.overrides.get(user).map_or(&[][..], Vec::as_slice);
        Caller { groups: groups.into(), ..Caller::without_groups(user.clone()) }
    }

    fn set_attributes(&mut self) -> Result<(), Error> {
        let hosts = Vec::from_iter(
            self.scenario.attributes().map(|(host, own)| (host.clone(), own.clone())),
        );
        if hosts.is_empty() {
            return Ok(());
        }
        let (edit, caller) = (AttributeEdit::Replace, self.caller(&self.admin));
        self.call(EditAttributes { edit, hosts, known_only: false, caller })?.map_err(unexpected)
    }

    fn set_labels(&mut self) -> Result<(), Error> {
        if self.scenario.labels.is_empty() {
            return Ok(());
        }
        let (labels, caller) = (self.scenario.labels.clone(), self.caller(&self.admin));
        let labelled = self.scenario.nodes.iter().filter(|node| !node.label.is_default());
        let nodes = labelled
            .map(|node| (NodeId { host: node.host.clone(), port: 0 }, node.label.clone()))
            .collect();
        self.call(AddLabels { labels, caller: caller.clone() })?.map_err(unexpected)?;
        self.call(AssignLabels { nodes, caller })?.map_err(unexpected)
    }

    /// Runs a turn with this input, and then the turns that the manager wants at the same instant.
    fn call<R: Request>(&mut self, request: R) -> Result<R::Reply, Error> {
        let reply = self.manager.apply_one(Clock::at(self.now), request, &mut self.outputs);
        self.end_turn();
        self.run_until(self.now)?;
        Ok(reply)
    }

    /// Runs a turn in which nobody calls.
    fn empty_turn(&mut self) {
        self.manager.apply(Clock::at(self.now), self.launches.drain(..), &mut self.outputs);
        self.outputs.replies.clear();
        self.end_turn();
    }

    fn end_turn(&mut self) {
        for Effect::LaunchMaster { grant, .. } in self.outputs.effects.drain(..) {
            self.launches.push(MasterLaunched { container: grant.id, outcome: Ok(()) }.into());
            self.requests.push(NodeRequest::StartMaster {
                container: RunningContainer::of(&grant, self.now),
                node: grant.node,
            });
        }
        self.outputs.records.drain(..).for_each(|change| self.records.apply(change));
        (self.after_turn)(&mut self.manager);
    }

    /// Gives what has happened since the last call, if the simulator's outputs have events, in
    /// exchange for an empty list.
    pub fn swap_events(&mut self, empty: &mut Vec<Event>) {
        std::mem::swap(&mut self.outputs.events, empty);
    }

    pub fn node_heartbeat(&mut self, heartbeat: NodeHeartbeat) -> Result<HeartbeatReply, Error> {
        Ok(self.call(Heartbeat { heartbeat })?.reply)
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        if !self.launches.is_empty() {
            return Some(self.now);
        }
        let own = self.manager.next_deadline().map(|at| self.manager.clock().date_of(at));
        own.into_iter().chain(self.calendar.next_look().map(|next| self.start + next)).min()
    }

    /// How long after time zero a date is.
    pub fn time_of(&self, date: Timestamp) -> Duration {
        date.since(self.start)
    }

    pub fn has_schedules(&self) -> bool {
        self.calendar.has_schedules()
    }

    pub fn take_switch(&mut self) -> bool {
        take(&mut self.has_switched)
    }

    fn follow_schedules(&mut self) -> Result<(), Error> {
        let time = self.time_of(self.now);
        if self.calendar.next_look().is_none_or(|next| next > time) || !self.calendar.move_to(time)
        {
            return Ok(());
        }
        self.has_switched = true;
        let (settings, caller) =
            (in_force(&self.calendar, &self.settings).into(), self.caller(&self.admin));
        let refresh = Refresh { settings, keeps_admins: true, caller };
        self.manager.apply_one(Clock::at(self.now), refresh, &mut self.outputs).map_err(|refusal| {
            let at = humantime::format_duration(time);
            Error::Play(format!("the manager refused the change of schedule at {at}: {refusal}"))
        })
    }

    /// Gives the manager every turn that it asks for up to `until`.
    fn run_until(&mut self, until: Timestamp) -> Result<(), Error> {
        let mut turns = 0;
        while let Some(deadline) = self.next_deadline().filter(|at| *at <= until) {
            turns = if deadline > self.now { 0 } else { turns + 1 };
            if turns > MOST_TURNS_AT_ONCE {
                let at = humantime::format_duration(self.time_of(self.now));
                return Err(Error::Play(format!("the manager never comes to rest at {at}")));
            }
            self.now = deadline;
            self.follow_schedules()?;
            self.empty_turn();
        }
        self.now = until;
        // Reports go by the time too.
        self.manager.set_time(Clock::at(until));
        Ok(())
    }

    fn answer(&mut self, master: &mut Master, call: Call) -> Result<(), Error> {
        let attempt = master.attempt;
        let answer = match call {
            Call::Register(registration) => self
                .call(RegisterMaster { constraints: Vec::new(), attempt, registration })?
                .map(|_| Answer::Registered),
            Call::Finish(request) => {
                self.call(FinishMaster { attempt, request })?.map(|()| Answer::Finished)
            }
            Call::Allocate(request) => {
                return match self.call(Allocate { attempt, request })? {
                    Ok(answer) => master.take(Answer::Allocated(&answer.reply)),
                    Err(refusal) => master.take(Answer::Refused(refusal)),
                };
            }
        };
        master.take(answer.unwrap_or_else(Answer::Refused))
    }
}

impl Driver for Simulator<'_> {
    const IS_REAL_TIME: bool = false;

    fn wait_until(&mut self, time: Duration) -> Result<(), Error> {
        self.run_until(self.start + time)
    }

    fn now(&self) -> Timestamp {
        self.now
    }

    fn crash(&mut self) -> Result<(), Error> {
        self.manager = Manager::recover(
            in_force(&self.calendar, &self.settings),
            self.records.clone(),
            self.now,
        )
        .map_err(|error| Error::Play(error.to_string()))?;
        self.empty_turn();
        self.run_until(self.now)
    }

    fn port_of(&self, _: usize) -> u16 {
        NODE_PORT
    }

    fn register_nodes(
        &mut self,
        nodes: Vec<(usize, NodeRegistration)>,
    ) -> Result<Vec<Result<(), ManagerRefusal>>, Error> {
        // As in the server, nodes that join together share a turn.
        let inputs = nodes.into_iter().map(|(index, node)| {
            RegisterNode { node: node.into(), rack: self.scenario.nodes[index].rack.clone() }.into()
        });
        let inputs: Vec<Input> = inputs.collect();
        if inputs.is_empty() {
            return Ok(Vec::new());
        }
        self.manager.apply(Clock::at(self.now), inputs, &mut self.outputs);
        let replies = take(&mut self.outputs.replies).into_iter().map(RegisterNode::own_reply);
        self.end_turn();
        self.run_until(self.now)?;
        Ok(replies.map(|node| node.reply.map_err(|why| ManagerRefusal(why.to_string()))).collect())
    }

    fn node_heartbeats(
        &mut self,
        heartbeats: Vec<(usize, NodeHeartbeat)>,
    ) -> Result<Vec<HeartbeatReply>, Error> {
        heartbeats.into_iter().map(|(_, heartbeat)| self.node_heartbeat(heartbeat)).collect()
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
        Ok(self.call(NewApp {})?.0)
    }

    fn submit(&mut self, mut submission: Submission, user: &UserName) -> Verdict<Accepted> {
        submission.tags = self.tags.fold(submission.tags);
        let tagged = self.tags.tagged_user(user, &submission.tags);
        submission.tagged_user = tagged.map(|tagged| self.caller(&tagged));
        let (id, caller) = (submission.id, self.caller(user));
        let submitted =
            self.call(Submit { submission: submission.into(), caller: caller.clone() })?;
        Ok(submitted.and_then(|_| self.manager.app_report(id, &caller)).map(|report| Accepted {
            unmanaged: report.attempt.filter(|_| report.unmanaged),
            report,
        }))
    }

    fn kill(&mut self, app: AppId, user: &UserName) -> Verdict {
        self.call(Kill { app, note: String::new(), caller: self.caller(user) })
    }

    fn move_app(&mut self, app: AppId, queue: &str, user: &UserName) -> Verdict {
        self.call(MoveApp { app, queue: queue.to_owned(), caller: self.caller(user) })
    }

    fn refresh(&mut self, edit: &Edit) -> Verdict {
        conf::apply(&mut self.properties, edit, self.scenario);
        let caller = self.caller(&self.admin);
        match Config::for_simulation(&self.properties, &conf::environment()).into_result() {
            Ok((config, _)) => {
                let calendar = self.calendar.with(config.schedules, self.time_of(self.now));
                let settings = in_force(&calendar, &config.manager).into();
                let verdict = self.call(Refresh { settings, keeps_admins: false, caller })?;
                Ok(verdict.map(|()| {
                    (self.groups, self.settings, self.calendar) =
                        (config.groups, config.manager, calendar)
                }))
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
