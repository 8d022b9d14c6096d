//! The cluster at one instant: what the manager reports, and what only the AMs count.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{AppId, AppReport, AppState, Host, Label, QueuePath, Resources};

use super::app::App;
use super::{Driver, ManagerRefusal, Player};
use crate::Error;

/// Every queue, with its default label.
pub type Queues = BTreeMap<QueuePath, Option<Label>>;

pub struct Observation {
    pub queues: Queues,
    /// The submitted copies of each of the scenario's applications.
    pub apps: Vec<Vec<AppView>>,
}

pub struct AppView {
    pub id: AppId,
    pub state: &'static str,
    /// The application's queue, or `None` if it was rejected.
    pub queue: Option<QueuePath>,
    pub containers: Vec<ContainerView>,
    /// The pending containers, by the partition that was asked for.
    pub pending: Vec<(Label, u64)>,
    /// The preempted containers, by the partition that they ran in.
    pub preempted: Vec<(Label, u64)>,
    pub refused_tasks: u64,
    /// What the manager has said of it.
    pub remarks: Vec<String>,
}

pub struct ContainerView {
    pub host: Host,
    /// The label of the container's node.
    pub label: Label,
    pub size: Resources,
}

/// The queue that a client would reach by this name: its full path, the path below the root, or a
/// last component that only one queue has.
pub fn find_queue<'q>(queues: &'q Queues, name: &str) -> Option<&'q QueuePath> {
    let exact = |path: &str| queues.get_key_value(path).map(|(path, _)| path);
    exact(name).or_else(|| exact(&format!("root.{name}"))).or_else(|| {
        let mut matches = queues.keys().filter(|path| path.name() == name);
        matches.next().filter(|_| matches.next().is_none())
    })
}

impl<D: Driver> Player<'_, '_, D> {
    pub(super) fn observe_queues(&mut self) -> Result<Queues, Error> {
        let queues = self.driver.queues()?.into_iter();
        let queues: Queues = queues.map(|queue| (queue.path, queue.default_label)).collect();
        self.known_queues.extend(queues.keys().cloned());
        Ok(queues)
    }

    pub(super) fn observe(&mut self) -> Result<Observation, Error> {
        let queues = self.observe_queues()?;
        let reports: BTreeMap<AppId, Arc<AppReport>> =
            self.driver.app_reports()?.into_iter().map(|report| (report.id, report)).collect();
        let holders = reports.values().filter(|report| report.usage.containers > 0);
        let attempts: Vec<_> = holders.filter_map(|report| report.attempt).collect();
        let containers = self.driver.containers(&attempts)?;
        let mut containers: BTreeMap<_, _> =
            attempts.iter().map(|attempt| attempt.app).zip(containers).collect();
        let mut apps = Vec::new();
        for (spec, copies) in self.scenario.apps.iter().zip(&mut self.apps) {
            let mut views = Vec::new();
            for app in copies {
                let current = reports.get(&app.id);
                if let (Ok(last), Some(current)) = (&mut app.report, current) {
                    *last = current.clone();
                }
                let queue = app.report.as_ref().ok().map(|report| {
                    find_queue(&queues, report.queue.as_str())
                        .cloned()
                        .unwrap_or_else(|| report.queue.path_or_root())
                });
                self.known_queues.extend(queue.clone());
                let default_label = queue.as_ref().and_then(|queue| queues.get(queue)?.as_ref());
                let pending = app.master.iter().flat_map(|master| master.pending());
                let pending = pending.map(|(group, count)| {
                    let label = group.label.as_ref().or(spec.label.as_ref()).or(default_label);
                    (label.cloned().unwrap_or_default(), count.into())
                });
                let own = containers.remove(&app.id).unwrap_or_default().into_iter();
                let own = own.map(|container| {
                    let node = self.node_of_host.get(&container.node.host);
                    let label = node.map(|index| self.scenario.nodes[*index].label.clone());
                    let (host, size) = (container.node.host, container.size);
                    ContainerView { host, label: label.unwrap_or_default(), size }
                });
                views.push(AppView {
                    id: app.id,
                    state: state(app, current.is_some()),
                    containers: own.collect(),
                    pending: pending.collect(),
                    preempted: app.preempted.clone().into_iter().collect(),
                    refused_tasks: app.master.as_ref().map_or(0, |am| am.refused_tasks().into()),
                    remarks: remarks(app),
                    queue,
                });
            }
            apps.push(views);
        }
        Ok(Observation { queues, apps })
    }
}

/// A manager keeps only so many ended applications. For one that it has dropped, the player's own
/// part in the ending decides.
fn state(app: &App, is_listed: bool) -> &'static str {
    match &app.report {
        Err(_) => "REJECTED",
        Ok(report) if is_listed || report.state.has_ended() => report.state.as_str(),
        Ok(_) if app.has_finished() => AppState::Finished.as_str(),
        Ok(_) if app.was_killed => AppState::Killed.as_str(),
        Ok(_) => AppState::Failed.as_str(),
    }
}

fn remarks(app: &App) -> Vec<String> {
    let diagnostics = match &app.report {
        Ok(report) => report.diagnostics.trim(),
        Err(ManagerRefusal(why)) => why.trim(),
    };
    let refusal = app.refusal.iter().map(|why| format!("a request was refused: {why}"));
    let remarks = std::iter::once(diagnostics.to_owned()).chain(refusal);
    remarks.filter(|remark| !remark.is_empty()).collect()
}
