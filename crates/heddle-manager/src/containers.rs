//! A container's life: made, handed to its AM, started, ended.

use heddle_model::{
    AppId, ContainerId, ContainerSite, ExitStatus, FinishedContainer, Grant, Grantee,
};
use heddle_scheduler::{Allocation, AppKey, Container, ContainerKey, Freed, NodeKey, Scheduler};

use crate::Manager;
use crate::app::{AttemptStage, LiveApp, clip};
use crate::launch::Launch;
use crate::timers::Timer;

pub(crate) enum Ending {
    /// Its node says that it has ended.
    Reported(FinishedContainer),
    /// The manager ends it, and has its node kill it.
    Imposed(ExitStatus, String),
}

impl Ending {
    pub fn lost(why: &str) -> Ending {
        Ending::Imposed(ExitStatus::ABORTED, format!("The container was lost: {why}."))
    }
}

/// Containers by application and number.
pub(crate) trait ByNumber {
    fn key_of(&self, app: AppKey, number: u64) -> ContainerKey;
    fn container(&self, app: AppKey, number: u64) -> Option<&Container>;
    /// In order.
    fn container_numbers(&self, app: AppKey) -> Vec<u64>;
}

impl ByNumber for Scheduler {
    fn key_of(&self, app: AppKey, number: u64) -> ContainerKey {
        self.containers().find(app, number).expect("the container is alive")
    }

    fn container(&self, app: AppKey, number: u64) -> Option<&Container> {
        self.containers().get(self.containers().find(app, number)?)
    }

    fn container_numbers(&self, app: AppKey) -> Vec<u64> {
        let containers = self.containers();
        let mut numbers = Vec::from_iter(containers.of_app(app).map(|key| containers[key].number));
        numbers.sort_unstable();
        numbers
    }
}

impl Manager {
    pub(crate) fn live(&self, id: AppId) -> Option<&LiveApp> {
        self.apps.get(&id)?.live.as_deref()
    }

    pub(crate) fn live_mut(&mut self, id: AppId) -> Option<&mut LiveApp> {
        self.apps.get_mut(&id)?.live.as_deref_mut()
    }

    /// The node of a container that is alive.
    pub(crate) fn node_of(&self, id: ContainerId) -> Option<NodeKey> {
        let live = self.live(id.app()).filter(|live| live.attempt.names(id))?;
        Some(self.scheduler.container(live.key, id.number)?.node)
    }

    pub(crate) fn is_on(&self, id: ContainerId, node: NodeKey) -> bool {
        self.node_of(id) == Some(node)
    }

    /// `None` once the application has ended.
    pub fn grantee(&self, id: AppId) -> Option<Grantee> {
        let app = self.apps.get(&id)?;
        let log_context = app.live.as_ref()?.log_context.clone();
        Some(Grantee { user: app.report.user.clone(), log_context })
    }

    pub(crate) fn grant(&self, live: &LiveApp, number: u64) -> Option<Grant> {
        let container = self.scheduler.container(live.key, number)?;
        Some(Grant {
            id: live.attempt.container_id(number),
            key: container.request,
            size: container.size.clone(),
            node: self.scheduler.node(container.node).id.clone(),
            node_http_port: self.nodes[container.node].http_port,
            label: self.scheduler.asked_label(container).clone(),
            version: live.attempt.resizes.version_of(number),
        })
    }

    pub(crate) fn take_allocation(&mut self, Allocation { app: id, container }: Allocation) {
        let Some(live) = self.apps.get_mut(&id).and_then(|app| app.live.as_mut()) else { return };
        let container = &self.scheduler.containers()[container];
        let number = container.number;
        live.meter.add(self.now, &container.size);
        let attempt = &mut live.attempt;
        if let Some(grown) = attempt.resizes.growing.remove(&container.request) {
            return self.grow(id, grown, number);
        }
        live.counts.allocated[container.distance()] += 1;
        let node = self.scheduler.node(container.node).id;
        self.journal.note_container(id, || node);
        live.nodes.insert(self.nodes[container.node].place);
        if !matches!(attempt.stage, AttemptStage::Scheduled) {
            attempt.undelivered.insert(number);
            return;
        }
        attempt.stage = AttemptStage::Allocated(Launch::default());
        let http_port = self.nodes[container.node].http_port;
        attempt.master =
            Some(ContainerSite { id: attempt.container_id(number), node: node.clone(), http_port });
        attempt.unstarted.insert(number, self.now);
        self.master_delays[0].add(self.now.since(std::mem::replace(&mut attempt.since, self.now)));
        self.timers.arm(Timer::Containers(id), self.now + self.settings.container_expiry.value);
        // The hosts that the AM avoided may still run its tasks. This is never refused.
        let _ = self.scheduler.update_asks(live.key, &[], &[], &live.bad_locations());
        self.save_app(id);
        self.call_node(id);
    }

    /// False if the node has no such container.
    pub(crate) fn note_started(&mut self, id: ContainerId, node: NodeKey) -> bool {
        let live = self.apps.get_mut(&id.app()).and_then(|app| app.live.as_mut());
        let is_here = |live: &&mut Box<LiveApp>| {
            live.attempt.names(id)
                && self.scheduler.container(live.key, id.number).is_some_and(|c| c.node == node)
        };
        let Some(live) = live.filter(is_here) else { return false };
        live.attempt.unstarted.remove(&id.number);
        self.await_logs(id.app(), node);
        true
    }

    /// Ends a container, if it is alive, and its attempt too if it was the AM's.
    pub(crate) fn end_container(&mut self, id: ContainerId, ending: Ending) {
        if let Some(finished) = self.release_container(id, ending) {
            self.announce_end(finished);
        }
    }

    pub(crate) fn announce_end(&mut self, finished: FinishedContainer) {
        let id = finished.id;
        let Some(live) = self.live_mut(id.app()) else { return };
        if live.attempt.master_container() == Some(id) {
            self.master_ended(finished);
        } else {
            live.attempt.finished.push(finished);
        }
    }

    /// Gives a container's room back. `None` if it was not alive, or its AM never heard of it.
    pub(crate) fn release_container(
        &mut self,
        id: ContainerId,
        ending: Ending,
    ) -> Option<FinishedContainer> {
        let live = self.apps.get_mut(&id.app())?.live.as_mut()?;
        let attempt = Some(&mut live.attempt).filter(|attempt| attempt.names(id))?;
        let key = self.scheduler.containers().find(live.key, id.number)?;
        attempt.inherited.remove(&id.number);
        attempt.evicted.remove(&id.number);
        if let Some(request) = attempt.resizes.forget(id.number) {
            self.scheduler.withdraw_request(live.key, request);
        }
        live.counts.released += 1;
        attempt.unstarted.remove(&id.number);
        let delivered = !attempt.undelivered.remove(&id.number);
        let may_run = delivered && matches!(ending, Ending::Imposed(..));
        let freed = if may_run { Freed::AtHeartbeat } else { Freed::Now };
        let container = self.scheduler.release(key, freed);
        live.meter.add(self.now, &container.size.times(-1));
        self.journal.note_container(id.app(), || self.scheduler.node(container.node).id);
        if !delivered {
            if matches!(attempt.stage, AttemptStage::Running(_)) {
                self.scheduler.ask_again(&container);
            }
            return None;
        }
        let node = &mut self.nodes[container.node];
        Some(match ending {
            Ending::Reported(finished) => {
                node.kept.insert(id);
                attempt.unheard.push((container.node, id));
                FinishedContainer { diagnostics: clip(finished.diagnostics), ..finished }
            }
            Ending::Imposed(exit, diagnostics) => {
                node.kill.push(id);
                FinishedContainer { id, exit, diagnostics }
            }
        })
    }

    /// Lets nodes drop finished containers that nobody needs to hear of again.
    pub(crate) fn forget_containers(&mut self, containers: Vec<(NodeKey, ContainerId)>) {
        for (node, id) in containers {
            if let Some(node) = self.nodes.get_mut(node) {
                node.kept.remove(&id);
                node.forget.push(id);
            }
        }
    }

    /// Takes back containers that were handed over and never started.
    pub(crate) fn check_containers(&mut self, app: AppId) {
        // Containers are handed over in the order of their numbers.
        while let Some(attempt) = self.live(app).map(|live| &live.attempt)
            && let Some((&number, &handed_over)) = attempt.unstarted.first_key_value()
        {
            let expiry = &self.settings.container_expiry;
            if self.now < handed_over + expiry.value {
                return self.timers.arm(Timer::Containers(app), handed_over + expiry.value);
            }
            let why = format!(
                "The container was not started within {:?} ({}).",
                expiry.value, expiry.origin
            );
            self.end_container(
                attempt.container_id(number),
                Ending::Imposed(ExitStatus::ABORTED, why),
            );
        }
    }
}
