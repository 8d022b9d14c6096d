//! Graceful decommissioning: a node takes no new work, and goes when it is no longer needed.

use heddle_model::settings::DrainTime;
use heddle_model::{Caller, Moment, NodeState, Refusal};
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::timers::Timer;

impl Manager {
    /// Decommissions at once all nodes that are draining.
    pub fn end_drains(&mut self, caller: &Caller) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the nodes")?;
        let draining = self.nodes.iter().filter(|(_, node)| node.drain.is_some());
        for key in draining.map(|(key, _)| key).collect::<Vec<_>>() {
            self.decommission(key);
        }
        self.end_awaited_drains();
        Ok(())
    }

    /// Nodes that were draining before a restart will be refused when they come back.
    pub(crate) fn end_awaited_drains(&mut self) {
        for (id, record) in &mut self.awaited_nodes {
            if record.drain.take().is_some()
                && let Some(unsaved) = &mut self.unsaved
            {
                unsaved.nodes.insert(id.clone());
            }
        }
    }

    pub(crate) fn decommission(&mut self, key: NodeKey) {
        self.remove_node(key, NodeState::Decommissioned, "its node was decommissioned");
    }

    /// `None` takes the node back into service. A drain that is under way keeps its start.
    pub(crate) fn set_drain(&mut self, key: NodeKey, time: Option<DrainTime>, since: Moment) {
        let old = self.nodes[key].drain;
        let new = time.map(|time| (old.map_or(since, |(since, _)| since), time));
        if new == old {
            return;
        }
        self.nodes[key].drain = new;
        self.save_node(key);
        self.timers.cancel(Timer::Drain(key));
        if let Some((since, DrainTime::Limited(time))) = new {
            self.timers.arm(Timer::Drain(key), since + time);
        }
        if old.is_some() != new.is_some() {
            self.scheduler.silence(key);
            self.apply_size(key);
        }
        self.node_news.publish(self.scheduler.node(key).id);
    }

    /// A draining node's free room is no part of the cluster.
    pub(crate) fn apply_size(&mut self, key: NodeKey) {
        let (node, view) = (&self.nodes[key], self.scheduler.node(key));
        let size = if node.drain.is_some() { view.allocated } else { &node.size };
        let (label, size) = (view.label.clone(), size.clone());
        self.scheduler.reshape_node(key, &label, size);
    }

    /// At a draining node's heartbeat. True if that was its last.
    pub(crate) fn drain(&mut self, key: NodeKey) -> bool {
        self.apply_size(key);
        let node = &self.nodes[key];
        // The last applications' logs are aggregated once the node has been told of their end, and
        // an application that has run here may still need its files, such as a map's output.
        let is_over = node.clean_up.is_empty()
            && self.scheduler.node(key).containers == 0
            && !self
                .apps
                .values()
                .flat_map(|app| &app.live)
                .any(|live| live.nodes.contains(node.place));
        if is_over {
            self.decommission(key);
        }
        is_over
    }
}
