//! What can be done to a fork. Only a move and a new priority ask for anyone's rights.

use heddle_model::settings::ManagerSettings;
use heddle_model::{
    AllocateRequest, AppId, Ask, Caller, ExitStatus, Label, Location, NodeId, Rack, Refusal,
    RefusalKind, Remedy, RemedyKind, RequestKey, Resources, Submission,
};
use heddle_scheduler::{AppKey, ContainerState, Rewording};

use super::Fork;
use crate::apps::ContainerEnd;

/// What it costs to end a container or an application, or to add a node, in units of work.
const WORK_OF_CHANGE: u64 = 20;
const MOST_BATCHES: u32 = 64;

fn cannot(why: &str) -> Refusal {
    RefusalKind::Other.because(why)
}

impl Fork {
    /// The administrators stay as they are.
    pub fn refresh(&mut self, settings: ManagerSettings) -> Result<(), Refusal> {
        let admins = self.manager.admins().clone();
        self.work += self.size();
        self.manager.apply_settings(ManagerSettings { admins, ..settings }).map(|()| self.turn())
    }

    /// Does all of a remedy for a request but its changes of settings. Returns the application that
    /// waits from then on, which is a new one if the remedy changes what its AM asks for.
    pub fn carry_out(
        &mut self,
        remedy: &Remedy,
        (app, request): (AppId, RequestKey),
        caller: &Caller,
    ) -> Result<AppId, Refusal> {
        let (size, label) =
            (remedy.size.clone().unwrap_or_default(), remedy.label.clone().unwrap_or_default());
        match remedy.kind {
            RemedyKind::Set | RemedyKind::Refresh | RemedyKind::Wait => {}
            RemedyKind::EndApps => remedy.apps.iter().for_each(|&other| self.end_app(other)),
            RemedyKind::Prioritize => {
                self.manager.set_priority(app, remedy.priority.unwrap_or_default(), caller)?;
            }
            RemedyKind::Move => {
                let queue = remedy.queue.as_ref().ok_or_else(|| cannot("it names no queue"))?;
                self.manager.move_app(app, queue.as_str(), caller)?;
            }
            RemedyKind::Shrink => return self.reword(app, request, Rewording::Size(&size)),
            RemedyKind::Relabel => return self.reword(app, request, Rewording::Label(&label)),
            RemedyKind::Relax => return self.reword(app, request, Rewording::Anywhere),
            RemedyKind::AddNodes => self.add_nodes(remedy.count.unwrap_or(1), &size, &label),
            RemedyKind::RepairNodes => remedy.nodes.iter().for_each(|id| self.repair(id)),
            RemedyKind::Other => return Err(cannot("only a person can do it")),
        }
        Ok(app)
    }

    fn key_of(&self, app: AppId) -> Result<AppKey, Refusal> {
        self.manager.apps.key_of(app).ok_or_else(|| cannot("the application has ended"))
    }

    fn reword(
        &mut self,
        app: AppId,
        request: RequestKey,
        new: Rewording<'_>,
    ) -> Result<AppId, Refusal> {
        let (key, manager) = (self.key_of(app)?, &mut self.manager);
        let Some(asks) = manager.apps[key].awaited_master() else {
            return manager.cx.scheduler.reword(key, request, new).map(|()| app);
        };
        let mut asks = asks.to_vec();
        asks.retain(|ask| ask.location == Location::Any || !matches!(new, Rewording::Anywhere));
        for ask in &mut asks {
            match new {
                Rewording::Size(size) => ask.size = size.clone(),
                Rewording::Label(label) => ask.label = Some(label.clone()),
                Rewording::Anywhere => ask.relax_locality = true,
            }
        }
        let id = manager.apps.new_id(manager.term);
        manager.apps.submit_again(key, id, asks, &manager.nodes, &mut manager.cx)?;
        self.end_app(app);
        Ok(id)
    }

    /// Returns the new application, or says why it was not accepted.
    pub fn submit(
        &mut self,
        submission: impl FnOnce(AppId) -> Submission,
        caller: &Caller,
    ) -> Result<AppId, Refusal> {
        let (id, _) = self.manager.new_app();
        self.work += WORK_OF_CHANGE;
        self.manager.submit(submission(id), caller)?;
        self.manager.rejection_of(id).map_or(Ok(id), |why| Err(cannot(why)))
    }

    /// Asks as the application's AM would, which must have its container or need none.
    pub fn ask(&mut self, app: AppId, ask: Ask) -> Result<(), Refusal> {
        let request = AllocateRequest { asks: vec![ask], ..AllocateRequest::default() };
        self.manager.cx.scheduler.update_asks(self.key_of(app)?, &request)
    }

    /// The application finishes, unless it has ended.
    pub fn end_app(&mut self, app: AppId) {
        if let Ok(key) = self.key_of(app) {
            let containers = self.manager.cx.scheduler.containers().count_of(key);
            self.work += WORK_OF_CHANGE * (containers as u64 + 2);
            self.manager.run_rule(key, |app, _, _| app.finish());
        }
    }

    /// All of an application's containers finish, but its AM. Returns whether it had any.
    pub fn end_tasks(&mut self, app: AppId) -> bool {
        let Ok(key) = self.key_of(app) else { return false };
        let containers = self.manager.cx.scheduler.containers();
        let tasks =
            Vec::from_iter(containers.of_app(key).filter(|&own| !containers[own].is_master));
        self.work += WORK_OF_CHANGE * tasks.len() as u64;
        for &task in &tasks {
            // One that its AM has not fetched would be asked for again.
            self.manager.cx.scheduler.lifecycle_mut(task).state = ContainerState::Running;
            self.manager
                .end_container(task, ContainerEnd::Imposed(ExitStatus::SUCCESS, String::new()));
        }
        !tasks.is_empty()
    }

    /// Few nodes join one after another, and many in a few batches.
    pub fn add_nodes(&mut self, count: u32, size: &Resources, label: &Label) {
        let at_once = self.variation.is_some_and(|number| !number.is_multiple_of(2));
        let batch = if at_once { count } else { count.div_ceil(MOST_BATCHES) };
        let mut first = self.nodes.len();
        for number in 1..=count {
            let id = NodeId { host: format!("new-node-{}", self.nodes.len()).into(), port: 1 };
            self.add_node(&id, Rack::UNMAPPED.into(), label, size);
            if number.is_multiple_of(batch) || number == count {
                self.greet_nodes_from(std::mem::replace(&mut first, self.nodes.len()));
            }
        }
        self.shuffle_nodes();
    }

    fn add_node(&mut self, id: &NodeId, rack: Rack, label: &Label, size: &Resources) {
        let key = self.manager.nodes.add(id, rack, label, size.clone(), &mut self.manager.cx);
        self.nodes.push((self.round(), key));
        self.work += WORK_OF_CHANGE;
    }

    /// Plays the first heartbeats of the nodes that have just been added.
    fn greet_nodes_from(&mut self, first: usize) {
        self.turn();
        self.nodes[first..].iter().for_each(|&(_, key)| self.manager.cx.scheduler.heartbeat(key));
        self.turn();
    }

    /// Takes a node back into service, whatever has kept it out.
    fn repair(&mut self, id: &NodeId) {
        let (now, round, manager) = (self.now(), self.round(), &mut self.manager);
        if let Some(key) = manager.nodes.key_of(id) {
            manager.nodes.set_drain(key, None, now, &mut manager.cx);
            manager.nodes.set_health(key, true, &mut manager.cx);
            if self.nodes.iter().all(|&(_, beating)| beating != key) {
                self.nodes.push((round, key));
            }
        } else if let Some(former) = manager.report_of_node(id) {
            self.add_node(id, former.rack, &former.label, &former.size);
        }
    }
}
