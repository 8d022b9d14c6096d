//! Applications and their attempts coming, moving and going.

use std::sync::Arc;
use std::time::Duration;

use heddle_model::{
    AppInfo, Ask, Caller, Location, QueuePath, Refusal, RefusalKind, Submission, UserName,
};

use super::Scheduler;
use crate::cluster::Cluster;
use crate::demand::{AppKey, AskRules, Master, Stage};
use crate::policy::Destination;
use crate::queues::QueueKey;
use crate::{QueueError, Rejection};

/// Users name the queues that are made on demand, so their number needs a bound of its own.
const MOST_QUEUES: usize = 200_000;

pub struct Accepted {
    pub key: AppKey,
    pub queue: QueuePath,
    /// The mapping rule that chose the queue, if one did.
    pub placed_by: Option<String>,
    pub priority: i32,
    pub lifetime: Option<Duration>,
    /// The asks for the AM's container, sized and labelled. There are none if it is unmanaged.
    pub master: Vec<Ask>,
}

impl Scheduler {
    /// Places an application and checks all that may keep it out. It has no attempt yet.
    pub fn add_app(
        &mut self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<Accepted, Rejection> {
        self.catch_up();
        let (cluster, policy) = (&self.cluster, self.cluster.policy);
        let (to, placed_by) = self.destination(submission, caller)?;
        let queue = to.settings(cluster);
        let master = AskRules::new(cluster, queue).master_asks(submission)?;
        let priority = policy.priority(cluster, queue, submission, caller)?;
        let lifetime = submission.lifetime.or(queue.leaf.default_lifetime);
        let lifetime = [lifetime, queue.leaf.max_lifetime].into_iter().flatten().min();
        policy.check_destination(cluster, &to)?;
        if !to.missing.is_empty() && cluster.queues.count() + to.missing.len() > MOST_QUEUES {
            return Err(QueueError::TooMany(MOST_QUEUES).into());
        }

        let leaf = self.make_queues(to);
        policy.check_leaf(&self.cluster, &self.cluster.queues[leaf], &caller.user, &master)?;
        let key = self.insert_app(submission, leaf, &caller.user, priority);
        let queue = self.cluster.queues[leaf].path().clone();
        Ok(Accepted { key, queue, placed_by, priority, lifetime, master })
    }

    /// The first of the checks of [`Scheduler::add_app`]: that there is a queue which lets `caller` in.
    pub fn check_may_submit(
        &self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<(), Rejection> {
        self.destination(submission, caller).map(drop)
    }

    fn destination(
        &self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<(Destination, Option<String>), Rejection> {
        let cluster = &self.cluster;
        let (to, placed_by) = match self.place_by_tag(submission, caller)? {
            Some(placed) => placed,
            None => cluster.policy.place(cluster, submission, caller)?,
        };
        self.access().check_may_submit(&to, caller).map_err(|refusal| {
            if cluster.settings.acls_enabled {
                refusal.into()
            } else {
                Rejection::Failed(refusal.message)
            }
        })?;
        Ok((to, placed_by))
    }

    /// The leaf that a rule gives the user whom a tag names, if `caller` may submit to it. The
    /// application stays the caller's own.
    fn place_by_tag(
        &self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<Option<(Destination, Option<String>)>, Refusal> {
        let (cluster, policy) = (&self.cluster, self.cluster.policy);
        let Some(tagged) = &submission.tagged_user else { return Ok(None) };
        let Some((to, rule)) = policy.place_for_tag(cluster, submission, tagged)? else {
            return Ok(None);
        };
        // As in Hadoop, only the ACLs for submitting count here, and even while ACLs are off.
        let submitter = Caller { real_user: None, ..caller.clone() };
        let mut above = cluster.queues.upward(to.existing);
        let is_open = above.any(|queue| queue.settings.submit_acl.value.allows(&submitter));
        Ok(is_open.then(|| (to, Some(format!("{rule}, for the tag userid={}", tagged.user)))))
    }

    /// Takes back an application that an earlier manager had accepted, with no attempt yet. No ACL or
    /// limit applies again. The error says what has become of its queue.
    pub fn restore_app(
        &mut self,
        app: &AppInfo,
        submission: &Submission,
        owner: &Caller,
    ) -> Result<Accepted, QueueError> {
        let (cluster, policy, name) = (&self.cluster, self.cluster.policy, app.queue.as_str());
        // Hadoop stores a leaf's name alone if the submission had that, whichever parent the rules chose.
        let by_rules = (!name.contains('.')).then(|| policy.place(cluster, submission, owner).ok());
        let has_name =
            |to: &Destination| to.settings(cluster).path.name().eq_ignore_ascii_case(name);
        let by_rules = by_rules.flatten().map(|(to, _)| to).filter(has_name);
        let to = by_rules.map_or_else(|| policy.place_again(cluster, name), Ok)?;
        let master = match &submission.master {
            heddle_model::Master::Unmanaged => Vec::new(),
            heddle_model::Master::Managed { asks, .. } => {
                let sized = AskRules::new(cluster, to.settings(cluster)).master_asks(submission);
                sized.unwrap_or_else(|_| asks.clone())
            }
        };
        let leaf = self.make_queues(to);
        let priority = if policy.has_priorities() { app.priority } else { 0 };
        let key = self.insert_app(submission, leaf, &app.user, priority);
        let queue = self.cluster.queues[leaf].path().clone();
        Ok(Accepted { key, queue, placed_by: None, priority, lifetime: None, master })
    }

    /// Whether `fail-fast` stops a start at which [`Scheduler::restore_app`] has failed.
    pub fn fails_fast_on_lost_queues(&self) -> bool {
        self.cluster.policy.fails_fast_on_lost_queues()
    }

    fn insert_app(
        &mut self,
        submission: &Submission,
        leaf: QueueKey,
        user: &UserName,
        priority: i32,
    ) -> AppKey {
        let Cluster { apps, ledger, queues, .. } = &mut self.cluster;
        let key = apps.insert(submission, (leaf, ledger.add_user(&queues[leaf], user)), priority);
        ledger.add_app(key);
        queues.add_app(leaf, submission.id, key);
        self.carry_usage(key, 1);
        key
    }

    /// Takes an application that is between attempts, and all that it holds, out of its leaf.
    fn leave_leaf(&mut self, key: AppKey) {
        self.carry_usage(key, -1);
        let Cluster { apps, ledger, queues, .. } = &mut self.cluster;
        let (app, leaf) = (&apps[key], apps[key].leaf);
        ledger.remove_user(app.user);
        queues.remove_app(leaf, app.id);
        if queues[leaf].apps.is_empty() {
            apps.forget_leaf(leaf);
        }
    }

    /// Removes an application whose last attempt has ended and whose containers are released.
    pub fn remove_app(&mut self, key: AppKey) {
        debug_assert_eq!(self.cluster.containers.count_of(key), 0);
        self.leave_leaf(key);
        self.cluster.ledger.remove_app(key);
        self.cluster.apps.remove(key);
    }

    /// Moves an application, with all that it holds and wants, to the leaf that `name` names.
    pub fn move_app(
        &mut self,
        key: AppKey,
        name: &str,
        caller: &Caller,
    ) -> Result<QueuePath, Refusal> {
        self.catch_up();
        let (cluster, app) = (&self.cluster, &self.cluster.apps[key]);
        let target = cluster.queue_named(name)?;
        let to = Destination::at(cluster, target)?;
        if cluster.settings.acls_enabled {
            self.access().check_may_submit(&to, caller)?;
        }
        let (leaf, path) = (target.key, target.path().clone());
        if leaf == app.leaf {
            return Ok(path);
        }
        let asked = app.wants.iter().filter(|(_, want)| want.has_asked);
        if let Some(label) =
            asked.map(|(id, _)| cluster.label(id)).find(|label| !target.may_use(label))
        {
            let (id, origin) = (app.id, &target.settings.accessible_labels.origin);
            let message =
                format!("{id} asks for label {label}, which queue {path} may not use ({origin})");
            return Err(RefusalKind::Other.because(message));
        }
        cluster.policy.check_move(cluster, app, target)?;

        let (id, stage, user) = (app.id, app.stage, cluster.user(app).name.clone());
        self.set_stage(key, Stage::BetweenAttempts);
        self.leave_leaf(key);
        let Cluster { apps, ledger, queues, plans, policy, .. } = &mut self.cluster;
        plans.unpark_all();
        apps.set_leaf(key, leaf, ledger.add_user(&queues[leaf], &user));
        queues.add_app(leaf, id, key);
        let stays_active = policy.moves_stay_active();
        self.carry_usage(key, 1);
        match stage {
            Stage::BetweenAttempts => {}
            Stage::Active if stays_active => self.set_stage(key, Stage::Active),
            _ => self.enter_line(key),
        }
        self.refill_running_places();
        Ok(path)
    }

    /// For applications that come, or change their priority, from now on.
    pub fn set_max_priority(&mut self, priority: i32) {
        Arc::make_mut(&mut self.cluster.settings).max_priority = priority;
    }

    /// Gives an application the priority that `caller` asks for, or the highest that there is.
    pub fn set_priority(
        &mut self,
        key: AppKey,
        wanted: i32,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        let (cluster, app) = (&self.cluster, &self.cluster.apps[key]);
        let priority =
            cluster.policy.change_priority(cluster, &cluster.leaf(app).settings, wanted, caller)?;
        let stage = app.stage;
        self.set_stage(key, Stage::BetweenAttempts);
        self.cluster.apps.set_priority(key, priority);
        self.set_stage(key, stage);
        Ok(priority)
    }

    /// The number that the application's next container will have.
    pub fn next_container(&self, key: AppKey) -> u64 {
        self.cluster.apps[key].numbered.end
    }

    /// Keeps a number from being given to a container. Returns false if it already has been.
    pub fn skip_container_number(&mut self, key: AppKey, number: u64) -> bool {
        self.cluster.apps.skip_number(key, number)
    }

    /// Starts an attempt, whose containers are numbered from `first_container`. `asks` is what
    /// [`Scheduler::add_app`] made of the AM's, and is empty if the AM is unmanaged.
    pub fn start_attempt(&mut self, key: AppKey, first_container: u64, asks: &[Ask]) {
        let master = self.master_of(asks);
        let partition = master.partition;
        self.cluster.apps.start_attempt(key, master, first_container);
        asks.iter().for_each(|ask| self.apply_ask(key, ask, (ask.size.clone(), partition)));
        self.enter_line(key);
    }

    /// As [`Scheduler::start_attempt`], for an earlier manager's attempt whose AM had its container.
    pub fn resume_attempt(&mut self, key: AppKey, first_container: u64, asks: &[Ask]) {
        let master = Master { is_managed: true, is_awaited: false, ..self.master_of(asks) };
        self.cluster.apps.start_attempt(key, master, first_container);
        self.set_stage(key, Stage::Active);
    }

    fn master_of(&self, asks: &[Ask]) -> Master {
        let whole = asks.iter().find(|ask| ask.location == Location::Any);
        let partition = whole.and_then(|ask| self.cluster.nodes.partition_of(ask.label.as_ref()?));
        Master {
            size: whole.map_or(&self.cluster.measure.minimum, |ask| &ask.size).clone(),
            partition: partition.unwrap_or_default(),
            is_managed: whole.is_some(),
            is_awaited: whole.is_some(),
        }
    }

    /// Drops an attempt's requests and reservations. Its containers are the caller's to release.
    pub fn end_attempt(&mut self, key: AppKey) {
        let was_running = self.cluster.apps[key].stage.is_running();
        self.withdraw_asks(key);
        self.set_stage(key, Stage::BetweenAttempts);
        self.cluster.apps.clear_blacklist(key);
        self.cluster.apps.set_tag_constraints(key, Arc::default());
        if was_running {
            self.refill_running_places();
        }
    }
}
