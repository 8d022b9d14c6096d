//! Queue ACLs. A right that an ancestor grants holds in all its descendants.

use std::collections::BTreeSet;

use heddle_model::settings::QueueSettings;
use heddle_model::{Acl, Caller, Origin, QueuePath, Refusal, RefusalKind, Setting};

use super::Queue;
use crate::cluster::Cluster;
use crate::policy::Destination;

/// Who may do what in each queue.
pub struct Access<'a>(pub(crate) &'a Cluster);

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

impl<'a> Access<'a> {
    fn checks_submissions(&self) -> bool {
        self.0.settings.acls_enabled || self.0.policy.checks_submissions_without_acls()
    }

    /// The queue at `path` and its ancestors or, if it has gone, the ancestors that are left.
    fn upward(&self, path: &QueuePath) -> impl Iterator<Item = &'a Queue> + use<'a> {
        let queues = &self.0.queues;
        let mut paths = std::iter::successors(Some(path.clone()), QueuePath::parent);
        let nearest = paths.find_map(|path| queues.at(path.as_str()));
        queues.upward(nearest.map_or(queues.root(), |queue| queue.key))
    }

    fn ways_into(&self, path: &QueuePath) -> impl Iterator<Item = &'a Setting<Acl>> + use<'a> {
        self.upward(path).flat_map(|queue| queue.settings.acls())
    }

    pub(crate) fn check_may_submit(
        &self,
        to: &Destination,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        let existing = || self.0.queues.upward(to.existing).map(|queue| &*queue.settings);
        if !self.checks_submissions()
            || existing().chain(&to.missing).any(|q| may_submit(q, caller))
        {
            return Ok(());
        }
        let queue = to.settings(self.0);
        let above = existing()
            .filter(|above| above.path != queue.path && above.submit_acl.origin.place.is_some());
        let origins = [queue].into_iter().chain(above).map(|q| q.submit_acl.origin.to_string());
        let groups: Vec<&str> = caller.groups.iter().map(|group| group.as_str()).collect();
        Err(RefusalKind::AccessDenied.because(format!(
            "user {} (groups: {}) may not submit to queue {}; add the user or a group to its ACL \
             or to a parent's ({})",
            caller.user,
            if groups.is_empty() { "none".to_owned() } else { groups.join(", ") },
            queue.path,
            Vec::from_iter(origins).join("; "),
        )))
    }

    pub fn administers(&self, path: &QueuePath, caller: &Caller) -> bool {
        self.upward(path).any(|queue| queue.settings.administer_acl.value.allows(caller))
    }

    pub fn administer_acl_origin(&self, path: &QueuePath) -> &'a Origin {
        &self.upward(path).next().expect("root is left").settings.administer_acl.origin
    }

    /// The nearest ACL that lets `caller` submit, if the queue is closed to anyone.
    pub fn admitted_by(&self, path: &QueuePath, caller: &Caller) -> Option<&'a Origin> {
        let is_open = self.ways_into(path).any(|acl| acl.value == Acl::Everyone);
        let acl = self.ways_into(path).find(|acl| acl.value.allows(caller))?;
        (self.checks_submissions() && !is_open).then_some(&acl.origin)
    }

    pub fn submitters(&self, path: &QueuePath) -> Acl {
        if !self.checks_submissions() {
            return Acl::Everyone;
        }
        union(self.ways_into(path).map(|acl| &acl.value))
    }

    /// A queue's administrators, other than those of the cluster.
    pub fn administrators(&self, path: &QueuePath) -> Acl {
        if !self.0.settings.acls_enabled {
            return Acl::Everyone;
        }
        union(self.upward(path).map(|queue| &queue.settings.administer_acl.value))
    }

    /// The highest of the queues that `caller` administers.
    pub fn administered_by(&self, caller: &Caller) -> Vec<QueuePath> {
        let is_own = |queue: &Queue| queue.settings.administer_acl.value.allows(caller);
        let queues = self.0.queues.depth_first(self.0.root(), move |queue| !is_own(queue));
        queues.filter(|queue| is_own(queue)).map(|queue| queue.path().clone()).collect()
    }

    /// The leaves that are not stopped, and to which `caller` may submit.
    pub fn open_leaves(&self, caller: &'a Caller) -> impl Iterator<Item = &'a QueuePath> + use<'a> {
        let (queues, is_checked) = (&self.0.queues, self.checks_submissions());
        let is_open = move |leaf: &&Queue| {
            leaf.is_leaf
                && !leaf.stopped
                && (!is_checked
                    || queues.upward(leaf.key).any(|own| may_submit(&own.settings, caller)))
        };
        queues.depth_first(self.0.root(), |_| true).filter(is_open).map(Queue::path)
    }

    /// Each queue, and whether `caller` may submit to it and administer it.
    pub fn rights(&self, caller: &Caller) -> Vec<(QueuePath, bool, bool)> {
        let rights = |path: &QueuePath| {
            let submits = self.ways_into(path).any(|acl| acl.value.allows(caller));
            let administers = !self.0.settings.acls_enabled || self.administers(path, caller);
            (path.clone(), !self.checks_submissions() || submits, administers)
        };
        self.0.queues.all().into_iter().map(Queue::path).map(rights).collect()
    }
}
