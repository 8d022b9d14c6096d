//! Taking an application into a queue, at submission or by a move.

mod access;
mod dynamic;
mod fair;
mod placement;
mod restore;

use std::time::Duration;

use heddle_model::settings::{AutoCreateKind, QueueSettings, Share};
use heddle_model::{
    Ask, Caller, Location, Master, QueuePath, Refusal, RefusalKind, RequestKey, Submission,
    UserName,
};

use crate::Scheduler;
use crate::state::{AppKey, Queue, QueueKey, Stage};
use dynamic::Destination;
pub(crate) use dynamic::from_template;
pub(crate) use fair::dynamic_queue;

pub struct Accepted {
    pub key: AppKey,
    pub queue: QueuePath,
    /// The mapping rule that chose the queue, if one did.
    pub placed_by: Option<String>,
    pub priority: i32,
    pub lifetime: Option<Duration>,
    /// The asks for the AM's container, sized and labelled. Empty if it is unmanaged.
    pub master: Vec<Ask>,
}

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

impl Scheduler {
    /// Places an application and checks all that may keep it out. It has no attempt yet.
    pub fn add_app(
        &mut self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<Accepted, Rejection> {
        self.catch_up();
        let (destination, placed_by) = match self.fair() {
            Some(fair) => self.place_fairly(fair, submission, caller)?,
            None => self.place_by_mappings(submission, caller)?,
        };
        let queue = destination.settings(self);
        self.check_may_submit(&destination, caller).map_err(|refusal| {
            match self.settings.acls_enabled {
                true => Rejection::Refused(refusal),
                false => Rejection::Failed(refusal.message),
            }
        })?;
        let master = self.master_asks(queue, submission)?;
        let priority = match self.workflow_priority(queue, submission) {
            _ if self.fair().is_some() => 0,
            Some(priority) => priority.min(self.settings.max_priority),
            None => self.allowed_priority(queue, submission.priority, caller)?,
        };
        let limits = &queue.leaf;
        let lifetime = submission.lifetime.or(limits.default_lifetime);
        let lifetime = [lifetime, limits.max_lifetime].into_iter().flatten().min();

        let cluster_limit = &self.settings.max_apps;
        if self.fair().is_none() && self.apps.len() >= cluster_limit.value as usize {
            return Err(Rejection::Failed(format!(
                "the cluster already has its limit of {} applications ({})",
                cluster_limit.value, cluster_limit.origin,
            )));
        }
        let leaf = self.create_queues(destination).map_err(Rejection::Failed)?;
        match self.fair() {
            Some(_) => self.check_master_not_barred(leaf, &master),
            None => self.check_takes_apps(leaf, &caller.user),
        }
        .map_err(Rejection::Failed)?;
        let key =
            self.insert_app(submission.id, leaf, &caller.user, priority, submission.label.clone());
        let queue = self.queues[leaf].path().clone();
        Ok(Accepted { key, queue, placed_by, priority, lifetime, master })
    }

    fn place_by_mappings(
        &self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<(Destination, Option<String>), Rejection> {
        Ok(match self.place_by_rules(submission, caller)? {
            Some((destination, rule)) => (destination, Some(rule.text.clone())),
            None => (self.named_destination(&submission.queue).map_err(Rejection::Failed)?, None),
        })
    }

    /// The queue that a user's name for it stands for. The error is the message for that user.
    pub(crate) fn find_queue(&self, name: &str) -> Result<QueueKey, String> {
        match self.fair() {
            Some(_) => self.queues.named(&fair::rooted(name)),
            None => self.queues.named(name),
        }
    }

    fn master_asks(
        &self,
        queue: &QueueSettings,
        submission: &Submission,
    ) -> Result<Vec<Ask>, Refusal> {
        let Master::Managed { asks, .. } = &submission.master else { return Ok(Vec::new()) };
        let mut wholes = asks.iter().filter(|ask| ask.location == Location::Any);
        let (Some(whole), None) = (wholes.next(), wholes.next()) else {
            let message = "the AM's container needs exactly one ask for *, with its size";
            return Err(RefusalKind::InvalidResourceRequest.because(message));
        };
        let row = |ask: &Ask| {
            let label = ask.label.clone().filter(|label| !label.is_default());
            let size = whole.size.clone();
            let ask = Ask { key: RequestKey::default(), size, count: 1, label, ..ask.clone() };
            let (size, partition) = self.check_ask(queue, submission.label.as_ref(), &ask)?;
            Ok(Ask { size, label: Some(self.partitions[partition].label.clone()), ..ask })
        };
        asks.iter().map(row).collect()
    }

    fn workflow_priority(&self, queue: &QueueSettings, submission: &Submission) -> Option<i32> {
        let prefix = self.settings.workflow_tag_prefix.as_str();
        let workflow = submission.tags.iter().find_map(|tag| tag.strip_prefix(prefix))?;
        let paths = std::iter::successors(Some(queue.path.clone()), QueuePath::parent);
        let mut below_root = paths.filter(|path| path.parent().is_some());
        below_root.find_map(|path| {
            let mut mappings = self.settings.workflow_priorities.iter();
            let mapping = mappings.rfind(|m| m.workflow == workflow && m.queue == path.as_str());
            mapping.map(|mapping| mapping.priority)
        })
    }

    /// Whether a leaf is running and below its limits on applications.
    fn check_takes_apps(&self, key: QueueKey, user: &UserName) -> Result<(), String> {
        if let Some(stopped) = self.queues.upward(key).filter(|queue| queue.stopped).last() {
            let (path, origin) = (stopped.path(), &stopped.settings.stopped.origin);
            return Err(format!(
                "queue {path} is stopped ({origin}); set it to RUNNING and refresh"
            ));
        }
        let leaf = &self.queues[key];
        if self.is_managed_leaf(leaf) {
            return Ok(());
        }
        let (path, settings, limit) = (leaf.path(), &leaf.settings.leaf, self.max_apps(leaf));
        if leaf.app_count >= limit {
            let cause = match settings.max_apps.value {
                Some(_) => settings.max_apps.origin.to_string(),
                None => format!("it follows its capacity; set {}", settings.max_apps.origin.key),
            };
            return Err(format!(
                "queue {path} already has its limit of {limit} applications ({cause})"
            ));
        }
        let limit = self.max_apps_per_user(leaf);
        if leaf.users.get(user).map_or(0, |&user| self.users[user].apps) >= limit {
            return Err(format!(
                "user {user} already has their limit of {limit} applications in queue {path} \
                 (it follows {} and {})",
                settings.minimum_user_percent.origin.key, settings.user_limit_factor.origin.key,
            ));
        }
        Ok(())
    }

    fn is_managed_leaf(&self, queue: &Queue) -> bool {
        let maker =
            queue.parent.and_then(|parent| self.queues[parent].settings.auto_create.as_ref());
        maker.is_some_and(|maker| matches!(maker.kind, AutoCreateKind::Managed { .. }))
    }

    pub(crate) fn max_apps_per_user(&self, leaf: &Queue) -> u32 {
        let (settings, limit) = (&leaf.settings.leaf, self.max_apps(leaf));
        let part = |factor| limit as f32 * (settings.minimum_user_percent.value / 100.0) * factor;
        settings.user_limit_factor.value.map_or(limit, |factor| limit.min(part(factor) as u32))
    }

    pub(crate) fn max_apps(&self, leaf: &Queue) -> u32 {
        if let Some(own) = leaf.settings.leaf.max_apps.value {
            return own;
        }
        let per_queue = self.settings.max_apps_per_queue.as_ref().map(|setting| setting.value);
        let base = per_queue.unwrap_or(u32::MAX).min(self.settings.max_apps.value);
        let is_absolute =
            matches!(leaf.settings_in(&Default::default()).capacity.value, Share::Each(_));
        // A guarantee that is worked out from amounts is unknown while there are no nodes.
        let unknown = self.node_count == 0 && (is_absolute || !self.settings.legacy_queue_mode);
        if unknown || (per_queue.is_some() && !is_absolute) {
            return base;
        }
        let fractions = self.partition_ids().map(|id| self.guaranteed_portion(leaf, id).fraction);
        (base as f32 * fractions.fold(0.0, f32::max)) as u32
    }

    /// Moves an application, with all that it holds and wants, to the leaf that `name` names.
    pub fn move_app(
        &mut self,
        key: AppKey,
        name: &str,
        caller: &Caller,
    ) -> Result<QueuePath, Refusal> {
        self.catch_up();
        let refuse = |message: String| RefusalKind::Other.because(message);
        let leaf = self.find_queue(name).and_then(|queue| self.as_leaf(queue)).map_err(refuse)?;
        if self.settings.acls_enabled {
            self.check_may_submit(&Destination::Existing(leaf), caller)?;
        }
        let (app, target) = (&self.apps[key], &self.queues[leaf]);
        let (user, path) = (self.users[app.user].name.clone(), target.path().clone());
        if leaf == app.leaf {
            return Ok(path);
        }
        let asked = app.accounts.iter().filter(|(_, account)| account.asked);
        let closed =
            asked.map(|(id, _)| &self.partitions[id].label).find(|label| !target.may_use(label));
        if let Some(label) = closed {
            let origin = &target.settings.accessible_labels.origin;
            return Err(refuse(format!(
                "{} asks for label {label}, which queue {path} may not use ({origin})",
                app.id,
            )));
        }
        match self.fair() {
            Some(_) => self.check_fair_move(app, leaf)?,
            None => self.check_takes_apps(leaf, &user).map_err(refuse)?,
        }

        let (stage, stays_runnable) =
            (app.stage, app.stage == Stage::Active && self.fair().is_some());
        self.set_stage(key, Stage::BetweenAttempts);
        self.leave_leaf(key);
        self.join_leaf(key, leaf, &user);
        match stage {
            Stage::BetweenAttempts => {}
            _ if stays_runnable => self.set_stage(key, Stage::Active),
            _ => self.enter_line(key),
        }
        self.refill_parallel_places();
        Ok(path)
    }

    fn as_leaf(&self, key: QueueKey) -> Result<QueueKey, String> {
        let queue = &self.queues[key];
        match queue.is_leaf {
            true => Ok(key),
            false => Err(format!(
                "queue {} is a parent, which holds no applications; {}",
                queue.path(),
                self.queues.some_leaves(key),
            )),
        }
    }

    /// The longest that an application may live in its queue.
    pub fn max_lifetime(&self, key: AppKey) -> Option<Duration> {
        self.queues[self.apps[key].leaf].settings.leaf.max_lifetime
    }

    /// For applications that come, or change their priority, from now on.
    pub fn set_max_priority(&mut self, priority: i32) {
        self.settings.max_priority = priority;
    }

    /// Gives an application the priority that `caller` asks for, or the highest that there is.
    pub fn set_priority(
        &mut self,
        key: AppKey,
        wanted: i32,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        if self.fair().is_some() {
            return Err(
                RefusalKind::Other.because("the Fair Scheduler has no application priorities")
            );
        }
        let (queue, stage) = (&self.queues[self.apps[key].leaf].settings, self.apps[key].stage);
        let priority = self.allowed_priority(queue, Some(wanted), caller)?;
        self.set_stage(key, Stage::BetweenAttempts);
        self.apps[key].priority = priority;
        self.set_stage(key, stage);
        Ok(priority)
    }
}
