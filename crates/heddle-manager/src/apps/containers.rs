//! A container's life: it is allocated, acquired by its AM, reported as running, and ended.
//!
//! Its one record is in the scheduler's table, and these rules change the record's lifecycle part.

use heddle_model::{AttemptId, ContainerId, ExitStatus, FinishedContainer, Grant};
use heddle_scheduler::{AppKey, Container, ContainerKey, ContainerState, Freed};

use super::attempt::Stage;
use super::live::GOES_ON;
use super::{LiveApp, Step};
use crate::context::Context;
use crate::nodes::{Node, Nodes};
use crate::text::clip;
use crate::timers::Timer;

pub(crate) enum ContainerEnd {
    /// Its node says that it has ended.
    Reported(FinishedContainer),
    /// The manager ends it, and has its node kill it.
    Imposed(ExitStatus, String),
}

impl ContainerEnd {
    pub fn aborted(diagnostics: String) -> ContainerEnd {
        ContainerEnd::Imposed(ExitStatus::ABORTED, diagnostics)
    }

    pub fn lost(why: &str) -> ContainerEnd {
        ContainerEnd::aborted(format!("The container was lost: {why}."))
    }
}

/// The application's container with this id, if it is alive.
pub(super) fn find(app: AppKey, id: ContainerId, cx: &Context) -> Option<ContainerKey> {
    let containers = cx.scheduler.containers();
    let key = containers.find(app, id.number)?;
    (containers[key].lifecycle.attempt == id.attempt.number).then_some(key)
}

/// Puts containers in the order of their numbers, and leaves out those that have ended.
pub(super) fn in_order(mut keys: Vec<ContainerKey>, cx: &Context) -> Vec<ContainerKey> {
    let containers = cx.scheduler.containers();
    keys.retain(|&key| containers.get(key).is_some());
    keys.sort_by_cached_key(|&key| containers[key].number);
    keys.dedup();
    keys
}

impl LiveApp {
    pub(super) fn container_id(&self, container: &Container) -> ContainerId {
        let attempt = AttemptId { app: self.id(), number: container.lifecycle.attempt };
        ContainerId { attempt, number: container.number }
    }

    /// The application's containers, in the order of their numbers.
    pub(super) fn containers(&self, cx: &Context) -> Vec<ContainerKey> {
        in_order(cx.scheduler.containers().of_app(self.key).collect(), cx)
    }

    /// The AM's container, if it is alive.
    pub(super) fn master_key(&self, cx: &Context) -> Option<ContainerKey> {
        find(self.key, self.attempt.master_container()?, cx)
    }

    pub(super) fn grant(&self, key: ContainerKey, nodes: &Nodes, cx: &Context) -> Grant {
        let container = &cx.scheduler.containers()[key];
        let node = &nodes[container.node];
        Grant {
            id: self.container_id(container),
            key: container.request,
            size: container.size.clone(),
            node: node.id().clone(),
            node_http_port: node.http_port(),
            label: cx.scheduler.reports().asked_label(container).clone(),
            version: container.lifecycle.version,
            tags: container.tags(),
        }
    }

    /// Takes a container that the scheduler has just made.
    pub fn take_allocation(&mut self, key: ContainerKey, nodes: &mut Nodes, cx: &mut Context) {
        cx.scheduler.lifecycle_mut(key).attempt = self.attempt.id.number;
        let container = &cx.scheduler.containers()[key];
        self.meter.add(cx.now(), &container.size);
        if let Some(growing) = self.attempt.growing.remove(&container.request) {
            return self.grow(growing, key, nodes, cx);
        }
        let node = &nodes[container.node];
        self.tally.containers.allocated[container.distance()] += 1;
        self.nodes.insert(node.place());
        self.note_container_made(key, nodes, cx);
        match self.attempt.stage {
            Stage::Scheduled => self.start_launch(key, nodes, cx),
            _ => self.attempt.newly_allocated.push(key),
        }
    }

    /// Hands the new containers over. The AM has one expiry interval in which to start them.
    pub(super) fn acquire_new(&mut self, nodes: &Nodes, cx: &mut Context) -> Vec<Grant> {
        let mut grants = Vec::with_capacity(self.attempt.newly_allocated.len());
        let acquired = ContainerState::Acquired(cx.now());
        for &key in &self.attempt.newly_allocated {
            if let Some(container) = cx.scheduler.containers().get(key) {
                debug_assert_eq!(container.lifecycle.state, ContainerState::Allocated);
                cx.scheduler.lifecycle_mut(key).state = acquired;
                grants.push(self.grant(key, nodes, cx));
            }
        }
        self.attempt.newly_allocated.clear();
        if !grants.is_empty() {
            cx.arm_after(Timer::Containers(self.id()), cx.settings().container_expiry.value);
        }
        grants
    }

    /// The container's node lists it for the first time.
    pub fn note_started(&mut self, key: ContainerKey, node: &Node, cx: &mut Context) {
        let state = &mut cx.scheduler.lifecycle_mut(key).state;
        if let ContainerState::Acquired(_) = state {
            *state = ContainerState::Running;
        }
        self.await_logs(node, cx);
    }

    /// Ends a container, and its attempt too if it was the AM's.
    pub fn end_container(
        &mut self,
        key: ContainerKey,
        end: ContainerEnd,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        match self.release(key, end, nodes, cx) {
            Some(finished) => self.announce_end(finished, nodes, cx),
            None => GOES_ON,
        }
    }

    pub(super) fn announce_end(
        &mut self,
        finished: FinishedContainer,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        if self.attempt.master_container() == Some(finished.id) {
            return self.master_ended(finished, nodes, cx);
        }
        self.attempt.completions.push(finished);
        GOES_ON
    }

    /// Gives a container's room back. Returns how it ended, unless its AM never heard of it.
    pub(super) fn release(
        &mut self,
        key: ContainerKey,
        end: ContainerEnd,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Option<FinishedContainer> {
        self.abandon_resize(key, cx);
        let state = cx.scheduler.containers()[key].lifecycle.state;
        let was_acquired = state != ContainerState::Allocated;
        let may_run = was_acquired && matches!(end, ContainerEnd::Imposed(..));
        let freed = if may_run { Freed::AtHeartbeat } else { Freed::Now };
        let container = cx.scheduler.release(key, freed);
        let (id, node) = (self.container_id(&container), container.node);
        self.tally.containers.released += 1;
        self.meter.subtract(cx.now(), &container.size);
        self.note_container_end(&container, &end, nodes, cx);
        if let ContainerEnd::Reported(_) = end {
            // A short container can end before any heartbeat has listed it as running.
            self.await_logs(&nodes[node], cx);
        }
        if !was_acquired {
            if self.attempt.is_running() {
                cx.scheduler.ask_again(&container);
            }
            return None;
        }
        Some(match end {
            ContainerEnd::Reported(finished) => {
                self.attempt.completions.keep(node, id, nodes);
                FinishedContainer { diagnostics: clip(finished.diagnostics), ..finished }
            }
            ContainerEnd::Imposed(exit, diagnostics) => {
                nodes[node].session.kill(id);
                FinishedContainer { id, exit, diagnostics }
            }
        })
    }

    /// The containers that were handed over and that no node has reported yet, oldest first.
    fn acquired(&self, cx: &Context) -> Vec<ContainerKey> {
        let containers = cx.scheduler.containers();
        let keys = containers.of_app(self.key);
        in_order(keys.filter(|&key| containers[key].lifecycle.acquired().is_some()).collect(), cx)
    }

    /// Takes back the containers that were not started in time. Its timer fires seldom, so it looks
    /// through the application's containers, and their starts and ends keep no list for it.
    pub fn check_containers(&mut self, nodes: &mut Nodes, cx: &mut Context) -> Step {
        let expiry = cx.settings().container_expiry.clone();
        for key in self.acquired(cx) {
            // The end of the AM's container takes the others with it.
            let container = cx.scheduler.containers().get(key);
            let Some(since) = container.and_then(|own| own.lifecycle.acquired()) else { continue };
            if cx.now() < since + expiry.value {
                cx.timers.arm(Timer::Containers(self.id()), since + expiry.value);
                break;
            }
            let why = format!(
                "The container was not started within {:?} ({}).",
                expiry.value, expiry.origin
            );
            self.end_container(key, ContainerEnd::aborted(why), nodes, cx)?;
        }
        GOES_ON
    }

    /// Starts the expiry intervals of the AM and of its acquired containers afresh.
    pub fn excuse_silence(&mut self, cx: &mut Context) {
        self.attempt.last_heard = cx.now();
        for key in self.acquired(cx) {
            cx.scheduler.lifecycle_mut(key).state = ContainerState::Acquired(cx.now());
        }
    }
}
