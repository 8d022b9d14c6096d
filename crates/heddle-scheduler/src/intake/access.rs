//! Queue ACLs. A right that an ancestor grants holds in all its descendants.

use std::collections::BTreeSet;

use heddle_model::settings::QueueSettings;
use heddle_model::{Acl, Caller, Origin, QueuePath, Refusal, RefusalKind, Setting};

use super::Destination;
use crate::Scheduler;
use crate::state::QueueKey;

fn may_submit(queue: &QueueSettings, caller: &Caller) -> bool {
    queue.acls().iter().any(|acl| acl.value.allows(caller))
}

fn union<'a>(acls: impl Iterator<Item = &'a Acl>) -> Acl {
    let (mut all_users, mut all_groups) = (BTreeSet::new(), BTreeSet::new());
    for acl in acls {
        let Acl::Only { users, groups } = acl else { return Acl::Everyone };
        all_users.extend(users.iter().cloned());
        all_groups.extend(groups.iter().cloned());
    }
    Acl::Only { users: all_users.into(), groups: all_groups.into() }
}

impl Scheduler {
    /// Hadoop's Fair Scheduler does, even with ACLs off.
    fn checks_submissions(&self) -> bool {
        self.settings.acls_enabled || self.fair().is_some()
    }

    pub(super) fn check_may_submit(
        &self,
        to: &Destination,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        let existing = self.queues.upward(to.nearest_existing()).map(|queue| &*queue.settings);
        let mut path = existing.chain(to.missing());
        if !self.checks_submissions() || path.any(|queue| may_submit(queue, caller)) {
            return Ok(());
        }
        let queue = to.settings(self);
        let above = self.queues.upward(to.nearest_existing()).map(|above| &*above.settings);
        let above = above
            .filter(|above| above.path != queue.path && above.submit_acl.origin.place.is_some());
        let acls: Vec<String> = [queue]
            .into_iter()
            .chain(above)
            .map(|queue| queue.submit_acl.origin.to_string())
            .collect();
        let groups: Vec<&str> = caller.groups.iter().map(|group| group.as_str()).collect();
        Err(RefusalKind::AccessDenied.because(format!(
            "user {} (groups: {}) may not submit to queue {}; add the user or a group to its ACL \
             or to a parent's ({})",
            caller.user,
            if groups.is_empty() { "none".to_owned() } else { groups.join(", ") },
            queue.path,
            acls.join("; "),
        )))
    }

    /// The queue at `path` or, if it has gone, the nearest ancestor that is left.
    fn nearest(&self, path: &QueuePath) -> QueueKey {
        let mut paths = std::iter::successors(Some(path.clone()), QueuePath::parent);
        paths.find_map(|path| self.queues.at(path.as_str())).unwrap_or(self.queues.root)
    }

    pub fn administers(&self, path: &QueuePath, caller: &Caller) -> bool {
        let mut queues = self.queues.upward(self.nearest(path));
        queues.any(|queue| queue.settings.administer_acl.value.allows(caller))
    }

    pub fn administer_acl_origin(&self, path: &QueuePath) -> &Origin {
        &self.queues[self.nearest(path)].settings.administer_acl.origin
    }

    fn ways_into(&self, path: &QueuePath) -> impl Iterator<Item = &Setting<Acl>> {
        self.queues.upward(self.nearest(path)).flat_map(|queue| queue.settings.acls())
    }

    /// The nearest ACL that lets `caller` submit, if the queue is closed to anyone.
    pub fn admitted_by(&self, path: &QueuePath, caller: &Caller) -> Option<&Origin> {
        let is_open = self.ways_into(path).any(|acl| acl.value == Acl::Everyone);
        let acl = self.ways_into(path).find(|acl| acl.value.allows(caller))?;
        (self.checks_submissions() && !is_open).then_some(&acl.origin)
    }

    pub fn submitters(&self, path: &QueuePath) -> Acl {
        match self.checks_submissions() {
            true => union(self.ways_into(path).map(|acl| &acl.value)),
            false => Acl::Everyone,
        }
    }

    /// Other than those of the cluster.
    pub fn administrators(&self, path: &QueuePath) -> Acl {
        let queues = self.queues.upward(self.nearest(path));
        match self.settings.acls_enabled {
            true => union(queues.map(|queue| &queue.settings.administer_acl.value)),
            false => Acl::Everyone,
        }
    }

    /// Each queue, and whether `caller` may submit to it and administer it.
    pub fn rights(&self, caller: &Caller) -> Vec<(QueuePath, bool, bool)> {
        let rights = self.queues.all().into_iter().map(|key| {
            let path = self.queues[key].path();
            let submits = self.queues.upward(key).any(|queue| may_submit(&queue.settings, caller));
            let open = !self.settings.acls_enabled;
            (
                path.clone(),
                !self.checks_submissions() || submits,
                open || self.administers(path, caller),
            )
        });
        rights.collect()
    }

    /// The priority that `caller` gets for asking for `wanted`, or for none.
    pub(super) fn allowed_priority(
        &self,
        queue: &QueueSettings,
        wanted: Option<i32>,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        let acls = &queue.leaf.priority_acls;
        let enforced = self.settings.acls_enabled && !acls.value.is_empty();
        let highest = acls.value.iter().rfind(|acl| enforced && acl.who.allows(caller));
        let priority = wanted
            .or(highest.and_then(|acl| acl.default_priority))
            .unwrap_or(queue.leaf.default_priority)
            .min(self.settings.max_priority);
        if !enforced || highest.is_some_and(|acl| priority <= acl.max_priority) {
            return Ok(priority);
        }
        Err(RefusalKind::AccessDenied.because(format!(
            "user {} may not use priority {priority} in queue {} ({})",
            caller.user, queue.path, acls.origin,
        )))
    }
}
