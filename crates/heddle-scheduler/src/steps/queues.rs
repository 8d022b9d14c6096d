//! Queues being declared, made on demand and removed. New settings apply whole or not at all.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_model::Moment;
use heddle_model::settings::{QueueSettings, SchedulerSettings};

use super::Scheduler;
use crate::measure::Measure;
use crate::policy::{self, Destination, QueueEvent, Undeclared};
use crate::queues::QueueKey;

impl Scheduler {
    /// Applies `settings`, or says all that stands in the way and changes nothing.
    pub fn refresh(&mut self, mut settings: SchedulerSettings) -> Result<(), Vec<String>> {
        let objections = self.objections(&settings);
        if !objections.is_empty() {
            return Err(objections);
        }
        let (root, declared) =
            (self.cluster.queues.root(), std::mem::take(&mut settings.root.children));
        self.configure(root, settings.root.clone(), false);
        self.cluster.measure = Measure::new(&settings, self.cluster.policy.increment(&settings));
        self.cluster.nodes.set_order(settings.node_order);
        self.cluster.settings = Arc::new(settings);
        self.declare_children(root, declared);
        self.cluster.apps.wake_all_limits();
        self.refill_running_places();
        self.catch_up();
        Ok(())
    }

    /// All that would keep [`Scheduler::refresh`] from applying `new` now.
    pub fn objections(&self, new: &SchedulerSettings) -> Vec<String> {
        let (old, policy) = (self.settings(), self.cluster.policy);
        let is_same = policy::selected_by(new).name() == policy.name();
        let fixed = [
            (!is_same, "yarn.resourcemanager.scheduler.class"),
            (old.resource_types != new.resource_types, "the resource types"),
            (is_same && old.calculator != new.calculator, "the resource-calculator"),
            (
                is_same && old.minimum_allocation != new.minimum_allocation,
                "yarn.scheduler.minimum-allocation-*",
            ),
        ];
        let changed = fixed.into_iter().filter(|(has_changed, _)| *has_changed);
        let own = changed
            .map(|(_, what)| format!("{what} cannot change while running; undo that, or restart"));
        own.chain(policy.objections(&self.cluster, new)).collect()
    }

    /// Makes `declared` the declared children of `parent`, keeping the queues that exist.
    pub(super) fn declare_children(&mut self, parent: QueueKey, declared: Vec<QueueSettings>) {
        let previous = self.cluster.queues[parent].children.clone();
        let mut children = Vec::new();
        for settings in declared {
            let existing = self.cluster.queues.at(settings.path.as_str()).map(|queue| queue.key);
            children.push(match existing {
                Some(key) => self.declare(key, settings),
                None => self.insert_declared(parent, settings),
            });
        }
        let declared = BTreeSet::from_iter(children.iter().copied());
        children.extend(
            previous
                .into_iter()
                .filter(|&key| !declared.contains(&key) && self.keep_undeclared(key)),
        );
        self.cluster.queues.order_children(parent, children);
    }

    fn insert_declared(&mut self, parent: QueueKey, mut settings: QueueSettings) -> QueueKey {
        let (is_leaf, below) = (settings.is_leaf(), std::mem::take(&mut settings.children));
        let key = self.insert_queue(parent, settings, is_leaf);
        self.cluster.queues.declare_new(key);
        self.declare_children(key, below);
        key
    }

    fn declare(&mut self, key: QueueKey, mut settings: QueueSettings) -> QueueKey {
        let (queue, is_leaf) = (&self.cluster.queues[key], settings.is_leaf());
        if queue.is_leaf != is_leaf && queue.app_count > 0 {
            self.cluster.queues.set_declared(key, true, Some(settings));
            return key;
        }
        let below = std::mem::take(&mut settings.children);
        self.cluster.queues.set_declared(key, true, None);
        self.configure(key, settings, is_leaf);
        self.declare_children(key, below);
        key
    }

    /// Removes a queue that the files do not declare, unless it is or becomes a dynamic one.
    fn keep_undeclared(&mut self, key: QueueKey) -> bool {
        let (cluster, queue) = (&self.cluster, &self.cluster.queues[key]);
        let parent = cluster.queues.parent(queue).filter(|parent| !parent.is_leaf);
        let is_leaf = queue.is_leaf;
        let fate = parent.map_or(Undeclared::Removed, |parent| {
            cluster.policy.undeclared(cluster, queue, parent)
        });
        let Undeclared::Kept(settings) = fate else {
            self.remove_queue(key);
            return false;
        };
        self.cluster.queues.set_declared(key, false, None);
        if let Some(settings) = settings {
            self.configure(key, *settings, is_leaf);
        }
        self.declare_children(key, Vec::new());
        true
    }

    fn configure(&mut self, key: QueueKey, settings: QueueSettings, is_leaf: bool) {
        self.cluster.queues.configure(key, settings, is_leaf);
        self.cluster.ledger.reweigh(&self.cluster.queues[key]);
    }

    fn insert_queue(
        &mut self,
        parent: QueueKey,
        settings: QueueSettings,
        is_leaf: bool,
    ) -> QueueKey {
        let key = self.cluster.queues.insert(parent, settings, is_leaf);
        self.cluster.ledger.add_queue(&self.cluster.queues[key]);
        self.note_queue_event(key, QueueEvent::Created);
        key
    }

    fn remove_queue(&mut self, key: QueueKey) {
        self.cluster
            .queues
            .remove(key)
            .into_iter()
            .for_each(|key| self.cluster.ledger.remove_queue(key));
    }

    /// Makes the queues that a destination lacks, and returns its leaf.
    pub(super) fn make_queues(
        &mut self,
        Destination { existing, missing }: Destination,
    ) -> QueueKey {
        let (mut key, levels) = (existing, missing.len());
        for (level, settings) in (1..).zip(missing) {
            key = self.insert_queue(key, settings, level == levels);
        }
        if levels > 0 {
            self.catch_up();
        }
        key
    }

    /// Removes the dynamic queues that have been empty at every call for the configured time.
    pub fn remove_idle_queues(&mut self, now: Moment) {
        let Some(expiry) = self.settings().idle_queue_expiry else { return };
        for key in Vec::from_iter(self.cluster.queues.all().iter().rev().map(|queue| queue.key)) {
            if let Some(successor) = self.cluster.queues.take_due_successor(key) {
                self.declare(key, successor);
            }
            let (queues, policy) = (&self.cluster.queues, self.cluster.policy);
            let is_idle = queues[key].dynamic
                && queues[key].app_count == 0
                && queues[key].children.is_empty();
            if is_idle
                && queues.parent(&queues[key]).is_some_and(|parent| policy.removes_idle(parent))
                && now.since(self.cluster.queues.note_idle(key, now)) >= expiry
            {
                self.remove_queue(key);
            }
        }
        self.catch_up();
    }
}
