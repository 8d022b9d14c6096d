//! Containers starting, changing their size and ending.

use std::sync::Arc;

use heddle_model::{Resources, RunningContainer, Scope};

use super::{Allocation, Scheduler};
use crate::cluster::Cluster;
use crate::constraints::Terms;
use crate::containers::{Container, ContainerKey, Containers, Lifecycle, NewContainer};
use crate::demand::{AppKey, GrantedRows, Level, RequestRef, Stage};
use crate::nodes::NodeKey;
use crate::placement::feasibility;
use crate::queues::Charge;

/// When a released container's room can be used again. Its queue is credited at once either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freed {
    /// It has ended, or could never have started.
    Now,
    /// It may be running until its node hears of the kill.
    AtHeartbeat,
}

impl Scheduler {
    pub fn containers(&self) -> &Containers {
        &self.cluster.containers
    }

    /// The one part of a container's record that the manager may change.
    pub fn lifecycle_mut(&mut self, key: ContainerKey) -> &mut Lifecycle {
        self.cluster.containers.lifecycle_mut(key)
    }

    pub(super) fn start_container(&mut self, at: RequestRef, node: NodeKey) -> Allocation {
        let cluster = &self.cluster;
        let (app, request, on) = (&cluster.apps[at.app], &cluster.apps[at], &cluster.nodes[node]);
        let level = feasibility::check(cluster, app, request, on)
            .expect("the node was chosen for the request");
        let (id, size, asked_for, runs_in) =
            (app.id, request.size.clone(), request.partition, on.partition);
        let (rows, terms, filter) =
            (request.rows_for(on, level), request.terms.clone(), request.filter);
        let counts_racks = request
            .constraint()
            .is_some_and(|all| all.cardinalities().any(|wanted| wanted.scope == Scope::Rack));
        let closes_other_nodes = request.places() > 0 || counts_racks;
        let after_rack = (level == Level::Rack)
            .then(|| cluster.policy.locality_delay(cluster, request).after_rack);

        let Cluster { apps, nodes, containers, clock, .. } = &mut self.cluster;
        let (number, is_master) = apps.grant(at, &nodes[node], rows, after_rack.flatten(), nodes);
        nodes.assign(node, &size, level == Level::Any);
        let container = containers.insert(NewContainer {
            app: at.app,
            number,
            request: at.key,
            size: size.clone(),
            node,
            created: clock.moment,
            is_master,
            asked_for,
            rows,
            terms,
        });
        self.charge(at.app, runs_in, Charge::Container, &size, 1);
        self.note_demand_in(at.app, asked_for);
        self.release_filter(at, filter);
        self.count_tags(&self.cluster.containers[container].tags(), at.app, node, 1);
        if closes_other_nodes {
            self.end_misplaced_promises(at);
        }
        Allocation { app: id, container }
    }

    /// Takes back a container that an earlier manager had granted.
    pub fn restore_container(
        &mut self,
        app: AppKey,
        node: NodeKey,
        running: &RunningContainer,
        is_master: bool,
    ) -> ContainerKey {
        // An unmanaged AM that has containers was past the limits on applications.
        if !self.cluster.apps[app].master.is_managed && !self.cluster.apps[app].is_active() {
            self.set_stage(app, Stage::Active);
        }
        let Cluster { nodes, containers, clock, .. } = &mut self.cluster;
        let key = containers.insert(NewContainer {
            app,
            number: running.id.number,
            request: running.key,
            size: running.size.clone(),
            node,
            created: clock.moment_of(running.created).min(clock.moment),
            is_master,
            asked_for: nodes.partition_of(&running.label).unwrap_or_default(),
            rows: GrantedRows::ANYWHERE,
            terms: (!running.tags.is_empty())
                .then(|| Arc::new(Terms { tags: running.tags.clone(), constraint: None })),
        });
        nodes.change_allocated(node, &running.size, &Resources::default());
        self.charge(app, self.cluster.nodes[node].partition, Charge::Container, &running.size, 1);
        self.count_tags(&running.tags, app, node, 1);
        key
    }

    pub fn release(&mut self, key: ContainerKey, freed: Freed) -> Container {
        if let Some(plan) = self.cluster.containers[key].marked_by {
            self.strike_victim(plan, key);
        }
        let container = self.cluster.containers.remove(key);
        let Container { app, node, ref size, .. } = container;
        let stopping = if freed == Freed::AtHeartbeat { size } else { &Resources::default() };
        self.cluster.nodes.change_allocated(node, &size.times(-1), stopping);
        self.charge(app, self.cluster.nodes[node].partition, Charge::Container, size, -1);
        self.count_tags(&container.tags(), app, node, -1);
        container
    }

    /// Adds the container `extra`, which nobody has heard of, to `container`.
    pub fn merge(&mut self, container: ContainerKey, extra: ContainerKey) {
        let extra = self.release(extra, Freed::Now);
        self.resize(container, &self.cluster.containers[container].size + &extra.size);
    }

    /// Room that this frees is usable from the heartbeat that tells the node.
    pub fn resize(&mut self, key: ContainerKey, size: Resources) {
        if let Some(plan) = self.cluster.containers[key].marked_by {
            self.withdraw_plan(plan);
        }
        let Cluster { nodes, containers, .. } = &mut self.cluster;
        let (app, node, old) =
            (containers[key].app, containers[key].node, containers[key].size.clone());
        containers.set_size(key, size.clone());
        nodes.change_allocated(node, &(&size - &old), &(&old - &size).at_least_zero());
        let partition = nodes[node].partition;
        self.charge(app, partition, Charge::Container, &old, -1);
        self.charge(app, partition, Charge::Container, &size, 1);
    }
}
