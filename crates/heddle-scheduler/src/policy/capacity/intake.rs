//! Which applications a queue takes, and at what priority.

use heddle_model::settings::{AutoCreateKind, QueueSettings, SchedulerSettings, Share};
use heddle_model::{Ask, Caller, Label, QueuePath, Refusal, RefusalKind, Submission, UserName};

use super::auto_create::{self, is_managed_leaf, maker_of};
use super::mappings::Applicant;
use super::{Capacity, refresh};
use crate::cluster::Cluster;
use crate::demand::App;
use crate::policy::{Destination, Intake, Rejection, Undeclared};
use crate::queues::{Queue, QueueError};

impl Intake for Capacity {
    fn place(
        &self,
        cluster: &Cluster,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<(Destination, Option<String>), Rejection> {
        let mut applicant = Applicant::new(cluster, submission, caller);
        Ok(match applicant.place_by_rules()? {
            Some((destination, rule)) => (destination, Some(rule.text.clone())),
            None => (applicant.place_by_name()?, None),
        })
    }

    fn place_again(&self, cluster: &Cluster, path: &str) -> Result<Destination, QueueError> {
        auto_create::leaf_at(cluster, &auto_create::parse_path(path)?, true)
    }

    fn fails_fast_on_lost_queues(&self) -> bool {
        true
    }

    fn place_for_tag(
        &self,
        cluster: &Cluster,
        submission: &Submission,
        tagged: &Caller,
    ) -> Result<Option<(Destination, String)>, Refusal> {
        let placed = Applicant::new(cluster, submission, tagged).place_by_rules()?;
        Ok(placed.map(|(to, rule)| (to, rule.text.clone())))
    }

    fn has_priorities(&self) -> bool {
        true
    }

    fn priority(
        &self,
        cluster: &Cluster,
        queue: &QueueSettings,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        match workflow_priority(&cluster.settings, queue, submission) {
            Some(priority) => Ok(priority.min(cluster.settings.max_priority)),
            None => allowed_priority(&cluster.settings, queue, submission.priority, caller),
        }
    }

    fn change_priority(
        &self,
        cluster: &Cluster,
        queue: &QueueSettings,
        wanted: i32,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        allowed_priority(&cluster.settings, queue, Some(wanted), caller)
    }

    fn check_destination(&self, cluster: &Cluster, to: &Destination) -> Result<(), QueueError> {
        let limit = &cluster.settings.max_apps;
        if cluster.apps.count() >= limit.value as usize {
            return Err(QueueError::Policy(format!(
                "the cluster already has its limit of {} applications ({})",
                limit.value, limit.origin,
            )));
        }
        let parent = &cluster.queues[to.existing];
        to.missing
            .first()
            .map_or(Ok(()), |child| auto_create::check_may_grow(cluster, parent, child))
    }

    fn check_leaf(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        user: &UserName,
        _: &[Ask],
    ) -> Result<(), QueueError> {
        if let Some(top) = cluster.queues.upward(leaf.key).filter(|queue| queue.stopped).last() {
            let (path, origin) = (top.path().clone(), top.settings.stopped.origin.clone());
            return Err(QueueError::Stopped { path, origin });
        }
        if is_managed_leaf(cluster, leaf) {
            return Ok(());
        }
        let (path, settings) = (leaf.path(), &leaf.settings.leaf);
        let (limit, user_limit) = self.max_apps(cluster, leaf);
        if leaf.app_count >= limit {
            let cause = match settings.max_apps.value {
                Some(_) => settings.max_apps.origin.to_string(),
                None => format!("it follows its capacity; set {}", settings.max_apps.origin.key),
            };
            return Err(QueueError::Policy(format!(
                "queue {path} already has its limit of {limit} applications ({cause})"
            )));
        }
        let known = cluster.ledger[leaf.key].users.get(user);
        if known.map_or(0, |&user| cluster.ledger[user].apps) >= user_limit {
            return Err(QueueError::Policy(format!(
                "user {user} already has their limit of {user_limit} applications in queue {path} \
                 (it follows {} and {})",
                settings.minimum_user_percent.origin.key, settings.user_limit_factor.origin.key,
            )));
        }
        Ok(())
    }

    fn max_apps(&self, cluster: &Cluster, leaf: &Queue) -> (u32, u32) {
        let settings = &leaf.settings.leaf;
        let limit = settings.max_apps.value.unwrap_or_else(|| derived_max_apps(cluster, leaf));
        let part = |factor| limit as f32 * (settings.minimum_user_percent.value / 100.0) * factor;
        (limit, settings.user_limit_factor.value.map_or(limit, |f| limit.min(part(f) as u32)))
    }

    fn check_move(&self, cluster: &Cluster, app: &App, to: &Queue) -> Result<(), QueueError> {
        self.check_leaf(cluster, to, &cluster.user(app).name, &[])
    }

    fn rounds_within_queue_maximum(&self) -> bool {
        false
    }

    fn objections(&self, cluster: &Cluster, new: &SchedulerSettings) -> Vec<String> {
        refresh::objections(cluster, new)
    }

    fn undeclared(&self, _: &Cluster, queue: &Queue, parent: &Queue) -> Undeclared {
        if !queue.dynamic {
            return Undeclared::Removed;
        }
        let path = queue.path().clone();
        Undeclared::Kept(
            auto_create::from_template(&parent.settings, path, queue.is_leaf).map(Box::new),
        )
    }

    /// A queue whose parent no longer makes any is left over, and goes too.
    fn removes_idle(&self, parent: &Queue) -> bool {
        maker_of(parent).is_none_or(|kind| kind == AutoCreateKind::Flexible { removes_idle: true })
    }
}

/// The limit of a leaf that sets none, which follows its largest guarantee.
fn derived_max_apps(cluster: &Cluster, leaf: &Queue) -> u32 {
    let per_queue = cluster.settings.max_apps_per_queue.as_ref().map(|setting| setting.value);
    let base = per_queue.unwrap_or(u32::MAX).min(cluster.settings.max_apps.value);
    let is_absolute = matches!(leaf.settings_in(&Label::default()).capacity.value, Share::Each(_));
    // A guarantee that is worked out from amounts is unknown while there are no nodes.
    let is_unknown =
        cluster.nodes.count() == 0 && (is_absolute || !cluster.settings.legacy_queue_mode);
    if is_unknown || (per_queue.is_some() && !is_absolute) {
        return base;
    }
    let partitions =
        leaf.settings.partitions.keys().filter_map(|l| cluster.nodes.partition_named(l));
    let fractions = partitions.map(|id| cluster.guaranteed_portion(leaf, id).fraction);
    (base as f32 * fractions.fold(0.0, f32::max)) as u32
}

fn workflow_priority(
    settings: &SchedulerSettings,
    queue: &QueueSettings,
    submission: &Submission,
) -> Option<i32> {
    let prefix = settings.workflow_tag_prefix.as_str();
    let workflow = submission.tags.iter().find_map(|tag| tag.strip_prefix(prefix))?;
    let paths = std::iter::successors(Some(queue.path.clone()), QueuePath::parent);
    paths.filter(|path| path.parent().is_some()).find_map(|path| {
        let mut mappings = settings.workflow_priorities.iter();
        Some(mappings.rfind(|m| m.workflow == workflow && m.queue == path.as_str())?.priority)
    })
}

/// The priority that `caller` gets for asking for `wanted`, or for none.
fn allowed_priority(
    settings: &SchedulerSettings,
    queue: &QueueSettings,
    wanted: Option<i32>,
    caller: &Caller,
) -> Result<i32, Refusal> {
    let acls = &queue.leaf.priority_acls;
    let is_enforced = settings.acls_enabled && !acls.value.is_empty();
    let highest = acls.value.iter().rfind(|acl| is_enforced && acl.who.allows(caller));
    let priority = wanted
        .or(highest.and_then(|acl| acl.default_priority))
        .unwrap_or(queue.leaf.default_priority)
        .min(settings.max_priority);
    if !is_enforced || highest.is_some_and(|acl| priority <= acl.max_priority) {
        return Ok(priority);
    }
    Err(RefusalKind::AccessDenied.because(format!(
        "user {} may not use priority {priority} in queue {} ({})",
        caller.user, queue.path, acls.origin,
    )))
}
