//! An application from its submission on, over all its attempts.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use heddle_model::{
    AppId, AppReport, Ask, AttemptId, ContainerId, ExitStatus, Label, LaunchContext, NodeId,
    RequestKey, ResourceTypes, Submission,
};

use super::master::{Master, News, Stage};
use super::{Driver, ManagerRefusal, Player};
use crate::scenario::AppSpec;
use crate::{Error, TaskOutcome};

/// The key of Hadoop's own request for an AM.
const MASTER_KEY: RequestKey = RequestKey { priority: 0, id: -1 };

pub struct App<'s> {
    pub id: AppId,
    /// The manager's last word on it, or why it was rejected.
    pub report: Result<Arc<AppReport>, ManagerRefusal>,
    pub was_killed: bool,
    /// The latest attempt's.
    pub master: Option<Master<'s>>,
    master_container: Option<(NodeId, ContainerId)>,
    /// How many containers were preempted, by the partition that they ran in.
    pub preempted: BTreeMap<Label, u64>,
    /// The latest reason for which a request was refused.
    pub refusal: Option<String>,
}

impl App<'_> {
    /// Whether its AM, or one of its tasks, has yet to start.
    pub fn is_waiting(&self) -> bool {
        match &self.master {
            Some(master) => master.pending().next().is_some(),
            None => self.report.is_ok(),
        }
    }

    pub fn has_finished(&self) -> bool {
        self.master.as_ref().is_some_and(|master| master.stage == Stage::Finished)
    }
}

pub fn submission(id: AppId, spec: &AppSpec, types: &ResourceTypes) -> Submission {
    let master = spec.master.as_ref().map_or(heddle_model::Master::Unmanaged, |size| {
        let asks = vec![Ask::anywhere(MASTER_KEY, size.resolve(types), 1)];
        heddle_model::Master::Managed { asks, launch: LaunchContext::default() }
    });
    Submission {
        name: spec.name.clone(),
        queue: spec.queue.clone(),
        tags: spec.tags.clone(),
        priority: spec.priority,
        label: spec.label.clone(),
        ..Submission::new(id, master)
    }
}

impl<'s, D: Driver> Player<'s, '_, D> {
    pub(super) fn submit(&mut self, index: usize) -> Result<(), Error> {
        let spec = &self.scenario.apps[index];
        for copy in 0..spec.copies {
            let id = self.driver.new_app(&spec.user)?;
            let submission = submission(id, spec, self.types);
            let accepted = super::accepted(self.driver.submit(submission, &spec.user)?);
            let unmanaged = accepted.as_ref().ok().and_then(|accepted| accepted.unmanaged);
            let report = accepted.map(|accepted| accepted.report);
            self.app_of_id.insert(id, (index, copy));
            self.apps[index].push(App {
                id,
                report,
                was_killed: false,
                master: None,
                master_container: None,
                preempted: BTreeMap::new(),
                refusal: None,
            });
            self.totals.applications += 1;
            if let Some(attempt) = unmanaged {
                self.start_master(attempt, None);
            }
        }
        Ok(())
    }

    /// A new attempt starts all its tasks afresh.
    pub(super) fn start_master(
        &mut self,
        attempt: AttemptId,
        container: Option<(NodeId, ContainerId)>,
    ) {
        let Some(&(index, copy)) = self.app_of_id.get(&attempt.app) else { return };
        let app = &mut self.apps[index][copy];
        if app.master.as_ref().is_none_or(|master| master.attempt < attempt) {
            app.master = Some(Master::new(attempt, &self.scenario.apps[index], self.types));
            app.master_container = container;
            self.live.insert((index, copy));
        }
    }

    pub(super) fn master_heartbeats(&mut self) -> Result<(), Error> {
        self.serve_node_requests();
        // The AMs leave their applications for the call, so that ended ones are never walked past.
        let mut masters: Vec<_> = (take(&mut self.live).into_iter())
            .filter_map(|(index, copy)| Some((index, copy, self.apps[index][copy].master.take()?)))
            .collect();
        masters.iter_mut().for_each(|(.., master)| master.begin_heartbeat(self.now));
        self.driver.master_heartbeats(masters.iter_mut().map(|(.., master)| master).collect())?;
        for (index, copy, master) in masters {
            self.take_news(index, copy, master);
        }
        Ok(())
    }

    fn list_tasks(&mut self, index: usize, news: &News) {
        for (grant, _) in &news.started {
            let task = TaskOutcome {
                app: self.scenario.apps[index].name.clone(),
                host: grant.node.host.to_string(),
                memory: grant.size.memory,
                started: self.now,
                preempted: None,
            };
            self.tasks.insert(grant.id, task);
        }
        for (id, _) in &news.preempted {
            self.tasks.entry(*id).and_modify(|task| task.preempted = Some(self.now));
        }
    }

    fn take_news(&mut self, index: usize, copy: usize, mut master: Master<'s>) {
        let mut news = take(&mut master.news);
        if !(news.started.is_empty() && news.preempted.is_empty() && master.is_alive()) {
            self.last_change = self.now;
        }
        self.totals.containers += news.started.len() as u64;
        if self.scenario.lists_tasks {
            self.list_tasks(index, &news);
        }
        for (grant, ends) in news.started {
            let container = heddle_model::RunningContainer::of(&grant, self.driver.now());
            self.node_mut(&grant.node)
                .into_iter()
                .for_each(|node| node.start(container.clone(), ends));
        }
        let app = &mut self.apps[index][copy];
        for node in news.preempted.iter().filter_map(|(_, host)| self.node_of_host.get(host)) {
            *app.preempted.entry(self.scenario.nodes[*node].label.clone()).or_default() += 1;
        }
        app.refusal = news.refusals.pop().or(app.refusal.take());
        let stage = master.stage;
        if master.is_alive() {
            self.live.insert((index, copy));
        }
        app.master = Some(master);
        // A dismissed AM's container is the manager's to kill.
        if let Some((node, id)) = app.master_container.take_if(|_| stage == Stage::Finished) {
            self.node_mut(&node).into_iter().for_each(|node| node.stop(id, ExitStatus::SUCCESS));
        }
    }
}
