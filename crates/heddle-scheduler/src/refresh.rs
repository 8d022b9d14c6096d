//! Applying new settings to a running scheduler, whole or not at all.

use std::collections::BTreeMap;

use heddle_model::QueuePath;
use heddle_model::settings::{AutoCreateKind, QueueSettings, SchedulerSettings, Share};

use crate::Scheduler;
use crate::intake::{dynamic_queue, from_template};
use crate::measure::Measure;
use crate::queues::Change;
use crate::state::{ByPartition, Queue, QueueKey};

fn is_managed(queue: &QueueSettings) -> bool {
    queue
        .auto_create
        .as_ref()
        .is_some_and(|auto| matches!(auto.kind, AutoCreateKind::Managed { .. }))
}

impl Scheduler {
    /// Applies `settings`, or says all that stands in the way and changes nothing.
    pub fn refresh(&mut self, mut settings: SchedulerSettings) -> Result<(), Vec<String>> {
        let objections = self.objections(&settings);
        if !objections.is_empty() {
            return Err(objections);
        }
        self.old_settings.clear();
        let (root, declared) = (self.queues.root, std::mem::take(&mut settings.root.children));
        self.update_queue(root, settings.root.clone(), false);
        self.measure = Measure::new(&settings);
        self.settings = settings;
        self.apply_children(root, declared);
        self.over_parallel_limit.wake_all();
        self.refill_parallel_places();
        self.readers.note(Change::Settings);
        self.catch_up();
        Ok(())
    }

    /// All that would keep [`Scheduler::refresh`] from applying `new` now.
    pub fn objections(&self, new: &SchedulerSettings) -> Vec<String> {
        let old = &self.settings;
        let same_dialect = old.fair.is_some() == new.fair.is_some();
        let fixed = [
            (!same_dialect, "yarn.resourcemanager.scheduler.class"),
            (old.resource_types != new.resource_types, "the resource types"),
            (
                same_dialect && old.calculator != new.calculator,
                "yarn.scheduler.capacity.resource-calculator",
            ),
            (
                same_dialect && old.minimum_allocation != new.minimum_allocation,
                "yarn.scheduler.minimum-allocation-*",
            ),
        ];
        let changed = fixed.into_iter().filter(|(changed, _)| *changed);
        let mut objections: Vec<String> = changed
            .map(|(_, what)| format!("{what} cannot change while running; undo that, or restart"))
            .collect();

        if self.fair().is_some() {
            // A Fair queue that the file drops lives on as a dynamic one.
            return objections;
        }
        let declared: BTreeMap<&QueuePath, &QueueSettings> =
            new.root.flatten().into_iter().map(|queue| (&queue.path, queue)).collect();
        for queue in self.queues.all().into_iter().map(|key| &self.queues[key]) {
            let is_trusted = new.trusts_idle_queues && queue.app_count == 0;
            let stopped_by_edit = is_trusted || new.stopped_queues.contains(queue.path());
            objections.extend(match declared.get(queue.path()) {
                Some(settings) => {
                    self.objection_to_change(queue, settings, stopped_by_edit).or_else(|| {
                        self.objection_to_limit(queue, settings, new.trusts_idle_queues)
                            .filter(|_| !is_trusted)
                    })
                }
                None if queue.dynamic => None,
                None => objection_to_removal(queue, stopped_by_edit),
            });
        }
        objections
    }

    fn objection_to_change(
        &self,
        queue: &Queue,
        new: &QueueSettings,
        stopped_by_edit: bool,
    ) -> Option<String> {
        let path = queue.path();
        if queue.is_leaf != new.is_leaf() && queue.app_count > 0 {
            return Some(format!(
                "queue {path} cannot change between leaf and parent while it has {} applications; \
                 stop it and let them end, or move them",
                queue.app_count,
            ));
        }
        let is_stopped = queue.stopped || stopped_by_edit || new.stopped.value == Some(true);
        if queue.is_leaf && !new.is_leaf() && !is_stopped {
            let key = &new.stopped.origin.key;
            return Some(format!(
                "queue {path} must be stopped to become a parent; set {key} to STOPPED"
            ));
        }
        if !queue.is_leaf && is_managed(&queue.settings) != is_managed(new) {
            return Some(format!(
                "auto-create-child-queue cannot be switched for queue {path} while running; undo \
                 that, or restart"
            ));
        }
        None
    }

    fn objection_to_limit(
        &self,
        queue: &Queue,
        new: &QueueSettings,
        can_wait: bool,
    ) -> Option<String> {
        let (path, fix) =
            (queue.path(), if can_wait { "let its applications end" } else { "restart" });
        let (old, new) = (&queue.settings.largest_container, &new.largest_container);
        (queue.is_leaf && !queue.dynamic && !old.value.fits_in(&new.value)).then(|| {
            format!(
                "the largest container of queue {path} cannot go down from {} to {} while running, \
                 as its AMs rely on it ({}); undo that, or {fix}",
                self.measure.types.describe(&old.value),
                self.measure.types.describe(&new.value),
                new.origin,
            )
        })
    }

    /// Makes `declared` the declared children of `parent`, keeping the queues that exist.
    pub(crate) fn apply_children(&mut self, parent: QueueKey, declared: Vec<QueueSettings>) {
        let previous = self.queues[parent].children.clone();
        let first_declared = self.sequence + 1;
        for settings in declared {
            let key = self.queues.at(settings.path.as_str()).unwrap_or_else(|| {
                let bare = QueueSettings::new(settings.path.clone(), Share::percent(0.0));
                self.insert_queue(parent, bare, settings.is_leaf())
            });
            self.queues[key].sequence = self.next_sequence();
            self.declare_queue(key, settings);
        }
        for key in previous {
            if self.queues[key].sequence < first_declared {
                self.keep_undeclared(parent, key);
            }
        }
        let mut children = std::mem::take(&mut self.queues[parent].children);
        children.sort_by_key(|&child| self.queues[child].sequence);
        self.queues[parent].children = children;
    }

    pub(crate) fn declare_queue(&mut self, key: QueueKey, mut settings: QueueSettings) {
        let (queue, is_leaf) = (&mut self.queues[key], settings.is_leaf());
        (queue.dynamic, queue.successor) = (false, None);
        if queue.is_leaf != is_leaf && queue.app_count > 0 {
            queue.successor = Some(Box::new(settings));
            return;
        }
        let below = std::mem::take(&mut settings.children);
        self.update_queue(key, settings, is_leaf);
        self.apply_children(key, below);
    }

    /// Removes a queue that the files do not declare, unless it is or becomes a dynamic one.
    fn keep_undeclared(&mut self, parent: QueueKey, key: QueueKey) {
        let (queue, above) = (&self.queues[key], &self.queues[parent]);
        let (path, is_leaf) = (queue.path().clone(), queue.is_leaf);
        let settings = match self.fair() {
            _ if above.is_leaf => return self.queues.remove(key),
            Some(fair) => Some(dynamic_queue(fair, &above.settings, path)),
            None if !queue.dynamic => return self.queues.remove(key),
            None => above
                .settings
                .auto_create
                .as_ref()
                .and_then(|maker| from_template(maker, path, is_leaf)),
        };
        (self.queues[key].dynamic, self.queues[key].successor) = (true, None);
        if let Some(settings) = settings {
            self.update_queue(key, settings, is_leaf);
        }
        self.queues[key].sequence = self.next_sequence();
        self.apply_children(key, Vec::new());
    }

    pub(crate) fn insert_queue(
        &mut self,
        parent: QueueKey,
        settings: QueueSettings,
        is_leaf: bool,
    ) -> QueueKey {
        let mut queue = Queue::new(settings, is_leaf);
        queue.stopped = queue.settings.stopped.value.unwrap_or(self.queues[parent].stopped);
        queue.accounts = ByPartition::new(self.partitions.len());
        queue.sequence = self.next_sequence();
        queue.lanes.resize_with(self.lanes.len(), Default::default);
        self.readers.note(Change::Siblings);
        let key = self.queues.insert(parent, queue);
        self.add_to_child_sums(parent, key);
        key
    }

    fn update_queue(&mut self, key: QueueKey, settings: QueueSettings, is_leaf: bool) {
        let parent_stopped =
            self.queues[key].parent.is_some_and(|parent| self.queues[parent].stopped);
        let queue = &mut self.queues[key];
        // A dynamic queue has nobody to start it again, so it follows its parent.
        let unset = queue.stopped && !queue.dynamic;
        queue.stopped = parent_stopped || settings.stopped.value.unwrap_or(unset);
        queue.is_leaf = is_leaf;
        self.old_settings.push(queue.configure(settings));
        queue.active_weight = 0;
        for &user in queue.users.values() {
            let user = &mut self.users[user];
            user.weight = queue.weight_of(&user.name);
            if user.asking_apps > 0 {
                queue.active_weight += user.fixed_weight();
            }
        }
    }
}

fn objection_to_removal(queue: &Queue, stopped_by_edit: bool) -> Option<String> {
    let (path, key) = (queue.path(), &queue.settings.stopped.origin.key);
    if queue.app_count > 0 {
        return Some(format!(
            "queue {path} cannot be removed while it has {} applications; set {key} to STOPPED \
             and let them end, or move them",
            queue.app_count,
        ));
    }
    (!queue.stopped && !stopped_by_edit)
        .then(|| format!("queue {path} must be stopped to be removed; set {key} to STOPPED"))
}
