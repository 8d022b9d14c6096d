//! What a policy decides about taking applications into queues, and about new settings.

use std::borrow::Cow;

use heddle_model::settings::{QueueSettings, SchedulerSettings};
use heddle_model::{Ask, Caller, Refusal, RefusalKind, Resources, Submission, UserName};

use crate::cluster::Cluster;
use crate::demand::App;
use crate::queues::{Queue, QueueError, QueueKey};

/// Hadoop turns a submission down in one of two ways, and clients show them differently.
#[derive(Debug)]
pub enum Rejection {
    /// The call fails, and there is no application.
    Refused(Refusal),
    /// The call succeeds, and the application fails at once with these diagnostics.
    Failed(String),
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Rejection {
        Rejection::Refused(refusal)
    }
}

impl From<QueueError> for Rejection {
    fn from(error: QueueError) -> Rejection {
        Rejection::Failed(error.to_string())
    }
}

/// The leaf that an application is to go to, which may have to be made first.
pub(crate) struct Destination {
    /// The leaf or, if it is missing, the nearest queue above it.
    pub existing: QueueKey,
    /// The queues to make below that, from the top down to the leaf.
    pub missing: Vec<QueueSettings>,
}

impl Destination {
    /// What a client sends when its user names no queue.
    pub const UNNAMED: &str = "default";

    pub fn at(cluster: &Cluster, leaf: &Queue) -> Result<Destination, QueueError> {
        Ok(Destination { existing: cluster.queues.as_leaf(leaf)?, missing: Vec::new() })
    }

    pub fn settings<'a>(&'a self, cluster: &'a Cluster) -> &'a QueueSettings {
        self.missing.last().unwrap_or(&cluster.queues[self.existing].settings)
    }

    /// A user's or a group's name as a part of a path, in which a dot would make two levels.
    pub fn component(name: &str) -> String {
        name.replace('.', "_dot_")
    }
}

/// What becomes of a queue that new settings do not declare.
pub(crate) enum Undeclared {
    Removed,
    /// It lives on as a dynamic queue, with these settings or else with those that it has.
    Kept(Option<Box<QueueSettings>>),
}

pub(crate) trait Intake {
    /// The full path, or the last component, that a user's name for a queue stands for.
    fn queue_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        name.into()
    }

    /// The leaf for a new application, and the rule that chose it if one did.
    fn place(
        &self,
        cluster: &Cluster,
        submission: &Submission,
        _caller: &Caller,
    ) -> Result<(Destination, Option<String>), Rejection> {
        Ok((self.place_again(cluster, &submission.queue)?, None))
    }

    /// The leaf for an application that an earlier manager had placed at `path`.
    fn place_again(&self, cluster: &Cluster, path: &str) -> Result<Destination, QueueError> {
        Destination::at(cluster, cluster.queues.named(path)?)
    }

    /// Whether `fail-fast` stops a start at which such an application has lost its queue.
    fn fails_fast_on_lost_queues(&self) -> bool {
        false
    }

    fn checks_submissions_without_acls(&self) -> bool {
        false
    }

    /// The leaf that a rule gives the user whom an application's tag names, and that rule.
    fn place_for_tag(
        &self,
        cluster: &Cluster,
        submission: &Submission,
        tagged: &Caller,
    ) -> Result<Option<(Destination, String)>, Refusal> {
        let placed = self.place(cluster, submission, tagged).ok();
        Ok(placed.filter(|(to, _)| to.missing.is_empty()).and_then(|(to, rule)| Some((to, rule?))))
    }

    fn has_priorities(&self) -> bool {
        false
    }

    /// The priority of a new application.
    fn priority(
        &self,
        _cluster: &Cluster,
        _queue: &QueueSettings,
        _submission: &Submission,
        _caller: &Caller,
    ) -> Result<i32, Refusal> {
        Ok(0)
    }

    /// The priority that `caller` gets for asking to change an application's to `wanted`.
    fn change_priority(
        &self,
        cluster: &Cluster,
        _queue: &QueueSettings,
        _wanted: i32,
        _caller: &Caller,
    ) -> Result<i32, Refusal> {
        let name = cluster.policy.name();
        Err(RefusalKind::Other.because(format!("the {name} has no application priorities")))
    }

    /// The limits that are checked before any missing queue is made.
    fn check_destination(&self, _cluster: &Cluster, _to: &Destination) -> Result<(), QueueError> {
        Ok(())
    }

    /// Whether a leaf takes a new application, whose AM has these asks.
    fn check_leaf(
        &self,
        _cluster: &Cluster,
        _leaf: &Queue,
        _user: &UserName,
        _master: &[Ask],
    ) -> Result<(), QueueError> {
        Ok(())
    }

    /// The most applications that a leaf takes in all, and of one user.
    fn max_apps(&self, _cluster: &Cluster, _leaf: &Queue) -> (u32, u32) {
        (u32::MAX, u32::MAX)
    }

    fn check_move(&self, _cluster: &Cluster, _app: &App, _to: &Queue) -> Result<(), QueueError> {
        Ok(())
    }

    /// Whether an active application that is moved stays active. If not, it joins the line anew.
    fn moves_stay_active(&self) -> bool {
        false
    }

    /// What the sizes of containers are rounded up to a multiple of.
    fn increment<'a>(&self, settings: &'a SchedulerSettings) -> &'a Resources {
        &settings.minimum_allocation
    }

    /// Whether that rounding stops at the queue's largest container, and not at the cluster's.
    fn rounds_within_queue_maximum(&self) -> bool {
        true
    }

    /// Whether a leaf takes an ask whose size is within the largest container.
    fn check_size(&self, _: &Cluster, _leaf: &Queue, _size: &Resources) -> Result<(), QueueError> {
        Ok(())
    }

    /// All that keeps the queues from taking `new` settings now.
    fn objections(&self, _cluster: &Cluster, _new: &SchedulerSettings) -> Vec<String> {
        Vec::new()
    }

    /// A queue that has applications must be kept, unless an objection has ruled that case out.
    fn undeclared(&self, _cluster: &Cluster, _queue: &Queue, _parent: &Queue) -> Undeclared {
        Undeclared::Kept(None)
    }

    /// Whether a dynamic queue goes once it has been empty for long enough.
    fn removes_idle(&self, _parent: &Queue) -> bool {
        true
    }
}
