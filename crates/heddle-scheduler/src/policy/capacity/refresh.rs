//! The changes of queues that Hadoop refuses while it runs.

use std::collections::BTreeMap;

use heddle_model::QueuePath;
use heddle_model::settings::{QueueSettings, SchedulerSettings};
use heddle_model::words::count;

use super::auto_create::is_managed;
use crate::cluster::Cluster;
use crate::queues::Queue;

pub(super) fn objections(cluster: &Cluster, new: &SchedulerSettings) -> Vec<String> {
    let declared: BTreeMap<&QueuePath, &QueueSettings> =
        new.root.flatten().into_iter().map(|queue| (&queue.path, queue)).collect();
    let objection = |queue: &Queue| {
        let is_trusted = new.trusts_idle_queues && queue.app_count == 0;
        let is_stopped = queue.stopped || is_trusted || new.stopped_queues.contains(queue.path());
        match declared.get(queue.path()) {
            Some(settings) => to_change(queue, settings, is_stopped).or_else(|| {
                to_limit(cluster, queue, settings, new.trusts_idle_queues).filter(|_| !is_trusted)
            }),
            None if queue.dynamic => None,
            None => to_removal(queue, is_stopped),
        }
    };
    cluster.queues.all().into_iter().filter_map(objection).collect()
}

fn to_change(queue: &Queue, new: &QueueSettings, is_stopped: bool) -> Option<String> {
    let path = queue.path();
    if queue.is_leaf != new.is_leaf() && queue.app_count > 0 {
        return Some(format!(
            "queue {path} cannot change between leaf and parent while it has {}; stop \
             it and let them end, or move them",
            count(queue.app_count, "application"),
        ));
    }
    if queue.is_leaf && !new.is_leaf() && !is_stopped && new.stopped.value != Some(true) {
        let key = &new.stopped.origin.key;
        return Some(format!(
            "queue {path} must be stopped to become a parent; set {key} to STOPPED"
        ));
    }
    (!queue.is_leaf && is_managed(&queue.settings) != is_managed(new)).then(|| {
        format!(
            "auto-create-child-queue cannot be switched for queue {path} while running; undo that, \
             or restart"
        )
    })
}

fn to_limit(
    cluster: &Cluster,
    queue: &Queue,
    new: &QueueSettings,
    can_wait: bool,
) -> Option<String> {
    let (path, fix) = (queue.path(), if can_wait { "let its applications end" } else { "restart" });
    let (old, new) = (&queue.settings.largest_container, &new.largest_container);
    (queue.is_leaf && !queue.dynamic && !old.value.fits_in(&new.value)).then(|| {
        format!(
            "the largest container of queue {path} cannot go down from {} to {} while running, as \
             its AMs rely on it ({}); undo that, or {fix}",
            cluster.measure.types.describe(&old.value),
            cluster.measure.types.describe(&new.value),
            new.origin,
        )
    })
}

fn to_removal(queue: &Queue, is_stopped: bool) -> Option<String> {
    let (path, key) = (queue.path(), &queue.settings.stopped.origin.key);
    if queue.app_count > 0 {
        return Some(format!(
            "queue {path} cannot be removed while it has {}; set {key} to STOPPED and \
             let them end, or move them",
            count(queue.app_count, "application"),
        ));
    }
    (!is_stopped)
        .then(|| format!("queue {path} must be stopped to be removed; set {key} to STOPPED"))
}
