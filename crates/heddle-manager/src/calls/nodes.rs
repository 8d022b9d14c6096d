//! The resource tracker: nodes registering, heartbeating, leaving and being lost.

use heddle_model::{
    AppId, AttributeKey, Attributes, ContainerId, FinishedContainer, HeartbeatReply, Label,
    LogStatus, NodeHeartbeat, NodeId, NodeRegistration, NodeState, Rack, Refusal, RefusalKind,
};
use heddle_scheduler::NodeKey;

use crate::apps::ContainerEnd;
use crate::{Manager, NodeRefusal};

impl Manager {
    pub fn register_node(&mut self, node: NodeRegistration, rack: Rack) -> Result<(), NodeRefusal> {
        let size = self.nodes.admit(&node, &self.cx).inspect_err(|refusal| {
            if let NodeRefusal::Excluded(_) = refusal {
                // The node will shut down, so no AM there is worth waiting for.
                self.lose_masters(&node.id);
            }
        })?;
        let known = self.nodes.key_of(&node.id);
        if let Some(key) = known.filter(|_| node.running.is_empty() && node.apps.is_empty()) {
            self.lose_containers(key, "its node was restarted");
        }
        let key = self.nodes.register(&node, rack, size, &mut self.cx);
        let running = Vec::from_iter(node.running.iter().map(|container| container.id));
        if known.is_some() {
            self.reconcile_containers(key, running.clone(), node.finished);
            // Kills that were sent before may never have arrived, so all are looked at again.
            self.nodes[key].session.forget_list();
            self.reconcile_containers(key, running, Vec::new());
        } else {
            self.adopt_containers(key, &node);
            self.reconcile_containers(key, running, node.finished);
        }
        for id in node.apps {
            match self.apps.live_mut(id) {
                Some(app) => app.note_files_on(&self.nodes[key], &self.cx),
                None => self.nodes[key].session.clean_up(id),
            }
        }
        self.note_logs(&node.id, node.logs);
        if let Some(record) = self.nodes.awaited.take_record(&node.id) {
            self.restore_node(key, record);
        }
        self.nodes[key].apply_size(&mut self.cx);
        Ok(())
    }

    pub fn node_heartbeat(&mut self, heartbeat: NodeHeartbeat) -> HeartbeatReply {
        let id = &heartbeat.id;
        let Some(key) = self.nodes.key_of(id) else { return self.nodes.reply_to_unknown(id) };
        let node = &mut self.nodes[key];
        node.hear(self.cx.now());
        if let Some(reply) = node.session.reply_unless_next(heartbeat.response_id) {
            return reply;
        }
        self.nodes.take_heartbeat(key, heartbeat.health_report, heartbeat.gauges, &mut self.cx);

        self.reconcile_containers(key, heartbeat.running, heartbeat.finished);
        self.note_logs(id, heartbeat.logs);
        for (container, size) in heartbeat.grown {
            if let Some(grown) = self.apps.container_on(key, container, &self.cx) {
                let app = self.apps.owner_mut(grown, &self.cx);
                app.confirm_growth(grown, &size, &mut self.nodes, &mut self.cx);
            }
        }
        if self.nodes.set_health(key, heartbeat.healthy, &mut self.cx) {
            self.lose_containers(key, "its node became unhealthy");
        }
        if heartbeat.label.is_some()
            && let Some(label) = self.nodes.labels.label_for(id, heartbeat.label, &self.cx)
        {
            self.nodes[key].relabel(&label, &mut self.cx);
        }
        if self.nodes[key].is_draining() {
            self.nodes[key].apply_size(&mut self.cx);
            if self.has_drained(key) {
                self.decommission(key);
                return HeartbeatReply::Shutdown(format!("node {id} has been decommissioned"));
            }
        } else {
            self.cx.scheduler.heartbeat(key);
        }
        let interval = self.nodes[key].heartbeat_interval(&self.cx);
        HeartbeatReply::Continue(self.nodes[key].session.respond(interval))
    }

    /// Takes the attributes that a node reports, in place of those that its host has reported before.
    pub fn report_attributes(
        &mut self,
        id: &NodeId,
        attributes: Attributes,
    ) -> Result<(), Refusal> {
        attributes.check_source(AttributeKey::DISTRIBUTED)?;
        if self.nodes.key_of(id).is_none() {
            return Err(RefusalKind::Other.because(format!("node {id} is not registered")));
        }
        self.nodes.attributes.take_report(&id.host, attributes, &mut self.cx);
        Ok(())
    }

    /// Whether the label that a node claimed is the one that it has.
    pub fn node_has_label(&self, id: &NodeId, label: &Label) -> bool {
        self.nodes
            .key_of(id)
            .is_some_and(|key| self.cx.scheduler.reports().node(key).label == label)
    }

    /// Takes in what a node says of its containers. Each start and each end looks one up once.
    fn reconcile_containers(
        &mut self,
        node: NodeKey,
        running: Vec<ContainerId>,
        finished: Vec<FinishedContainer>,
    ) {
        let change = self.nodes[node].session.replace_list(running);
        // Starts come first: a task that is running is kept when its AM ends in the same heartbeat.
        change.new.into_iter().for_each(|id| self.take_start(node, id));
        // All are looked up first, so that their cache misses overlap.
        let keys = finished.iter().map(|end| self.apps.container_on(node, end.id, &self.cx));
        let mut unexplained = change.gone.len();
        for (key, end) in Vec::from_iter(keys).into_iter().zip(finished) {
            // One that ends may take others with it.
            match key.filter(|&key| self.cx.scheduler.containers().get(key).is_some()) {
                Some(key) => {
                    if change.gone.binary_search(&end.id).is_ok() {
                        unexplained -= 1;
                    }
                    self.end_container(key, ContainerEnd::Reported(end));
                }
                None => self.nodes[node].session.forget_unless_kept(end.id),
            }
        }
        if unexplained > 0 {
            for id in change.gone {
                if let Some(key) = self.apps.container_on(node, id, &self.cx) {
                    self.end_container(key, ContainerEnd::lost("its node stopped reporting it"));
                }
            }
        }
    }

    /// A node lists a container for the first time. One that should not be there is killed.
    fn take_start(&mut self, node: NodeKey, id: ContainerId) {
        if let Some(key) = self.apps.container_on(node, id, &self.cx) {
            let app = self.apps.owner_mut(key, &self.cx);
            return app.note_started(key, &self.nodes[node], &mut self.cx);
        }
        self.nodes[node].session.kill(id);
        if self.apps.key_of(id.app()).is_none() {
            // The clean-up may have reached the node before the container did.
            self.nodes[node].session.clean_up(id.app());
        }
    }

    fn note_logs(&mut self, node: &NodeId, news: Vec<(AppId, LogStatus)>) {
        for (app, status) in news {
            self.apps.note_logs(app, node, status, &mut self.cx);
        }
    }

    /// The last applications' logs are aggregated once the node has been told of their end, and an
    /// application that has run on the node may still need its files.
    fn has_drained(&self, key: NodeKey) -> bool {
        let node = &self.nodes[key];
        !node.session.has_clean_ups()
            && self.cx.scheduler.containers().count_on(key) == 0
            && !self.apps.all_live().any(|app| app.has_used(node))
    }

    pub fn unregister_node(&mut self, id: &NodeId) {
        if let Some(key) = self.nodes.key_of(id) {
            let is_draining = self.nodes[key].is_draining();
            let state = if is_draining { NodeState::Decommissioned } else { NodeState::Shutdown };
            self.remove_node(key, state, "its node was shut down");
        }
    }

    pub(crate) fn check_node(&mut self, key: NodeKey) {
        if self.nodes[key].check_silence(&mut self.cx) {
            let expiry = &self.cx.settings().node_expiry;
            let why = format!("its node was silent for {:?} ({})", expiry.value, expiry.origin);
            self.remove_node(key, NodeState::Lost, &why);
        }
    }

    pub(crate) fn decommission(&mut self, key: NodeKey) {
        self.remove_node(key, NodeState::Decommissioned, "its node was decommissioned");
    }

    pub(crate) fn remove_node(&mut self, key: NodeKey, state: NodeState, why: &str) {
        self.lose_containers(key, why);
        if let Some(gone) = self.nodes.remove(key, state, &mut self.cx) {
            self.apps.all_live_mut().for_each(|app| app.forget_nodes(&gone));
        }
    }

    fn lose_containers(&mut self, node: NodeKey, why: &str) {
        for key in self.apps.containers_on(node, &self.cx) {
            self.end_container(key, ContainerEnd::lost(why));
        }
    }
}
