//! Taking back what an earlier manager had accepted. No ACL or limit applies again.

use heddle_model::{AppReport, Ask, Location, Moment, QueuePath, RunningContainer};

use super::dynamic::parse_path;
use crate::containers::NewContainer;
use crate::state::{AppKey, Charge, PartitionId, Request, Stage};
use crate::{ContainerKey, NodeKey, Scheduler};

/// Where the Fair Scheduler puts an application whose queue can no longer be a leaf.
const RECOVERY_QUEUE: &str = "root.recovery";

impl Scheduler {
    /// It has no attempt yet. The error says what has become of its queue.
    pub fn restore_app(&mut self, app: &AppReport) -> Result<(AppKey, QueuePath), String> {
        let path = app.queue.as_str();
        let destination = match self.fair() {
            Some(fair) => self
                .fair_destination(fair, path)
                .or_else(|_| self.fair_destination(fair, RECOVERY_QUEUE))?,
            None => self.plan_queues(&parse_path(path)?, true)?,
        };
        let leaf = self.make_queues(destination);
        let priority = if self.fair().is_some() { 0 } else { app.priority };
        Ok((
            self.insert_app(app.id, leaf, &app.user, priority, app.label.clone()),
            self.queues[leaf].path().clone(),
        ))
    }

    /// As [`Scheduler::start_attempt`], for an attempt whose AM had its container.
    pub fn resume_attempt(&mut self, key: AppKey, first_container: u64, master: &[Ask]) {
        let whole = master.iter().find(|ask| ask.location == Location::Any);
        let partition = whole.and_then(|ask| self.partition_of(ask.label.as_ref()?));
        let app = &mut self.apps[key];
        (app.next_container, app.managed) = (first_container, true);
        app.master_size = whole.map_or(&self.measure.step, |ask| &ask.size).clone();
        app.master_partition = partition.unwrap_or(PartitionId::DEFAULT);
        self.set_stage(key, Stage::Active);
    }

    pub fn restore_container(
        &mut self,
        key: AppKey,
        node_key: NodeKey,
        running: &RunningContainer,
        is_master: bool,
    ) -> ContainerKey {
        // An unmanaged AM that has containers was past the limits on applications.
        if !self.apps[key].managed && self.apps[key].stage != Stage::Active {
            self.set_stage(key, Stage::Active);
        }
        let (number, size) = (running.id.number, &running.size);
        let container = NewContainer {
            app: key,
            number,
            request: running.key,
            size: size.clone(),
            node: node_key,
            created: self.clock().moment_of(running.created).min(self.now),
            is_master,
            asked_for: self.partition_of(&running.label).unwrap_or(PartitionId::DEFAULT),
            rows: Request::empty().rows_for(&self.nodes[node_key]),
        };
        let container = self.containers.insert(container);
        let node = &mut self.nodes[node_key];
        node.allocated += size;
        let partition = node.partition;
        self.charge(key, partition, Charge::Container, size, 1);
        self.reindex_node(node_key);
        container
    }

    /// Nothing is allocated or preempted before [`Scheduler::end_startup`], which is due at `until`:
    /// what queues hold is not known while nodes are still coming back.
    pub fn await_nodes(&mut self, until: Moment) {
        self.recovery_ends = Some(until);
    }
}
