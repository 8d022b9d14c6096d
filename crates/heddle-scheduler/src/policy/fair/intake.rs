//! Taking an application into a queue: placement rules, dynamic queues and moves.

use std::borrow::Cow;

use heddle_model::settings::{FairRule, FairRuleKind, QueueSettings, SchedulerSettings};
use heddle_model::{Ask, Caller, QueuePath, RefusalKind, Resources, Submission, UserName};

use super::{CLUSTER, Fair, settings_of, shares};
use crate::cluster::Cluster;
use crate::demand::{App, RunningLimit};
use crate::policy::{Destination, Intake, Rejection, Undeclared};
use crate::queues::{Queue, QueueError};

/// Where an application goes at a restart if its queue can no longer be a leaf.
const RECOVERY_QUEUE: &str = "root.recovery";

impl Intake for Fair {
    /// Queues go by their paths, with or without `root.`.
    fn queue_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        if name == "root" || name.starts_with("root.") {
            name.into()
        } else {
            format!("root.{name}").into()
        }
    }

    fn place(
        &self,
        cluster: &Cluster,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<(Destination, Option<String>), Rejection> {
        for rule in &settings_of(&cluster.settings).rules {
            let by_rule =
                |why: &str| format!("the placement rule {} ({}) {why}", rule.text, rule.origin);
            let path = follow(cluster, rule, submission, caller);
            if let Some(path) = path.map_err(|why| RefusalKind::Other.because(by_rule(&why)))? {
                let failed =
                    |why| Rejection::Failed(by_rule(&format!("gives {path:?}, but {why}")));
                return Ok((leaf_at(cluster, &path).map_err(failed)?, Some(rule.text.clone())));
            }
        }
        let queue = &submission.queue;
        Err(Rejection::Failed(format!(
            "no placement rule gives it a queue; it asked for {queue:?}"
        )))
    }

    fn place_again(&self, cluster: &Cluster, path: &str) -> Result<Destination, QueueError> {
        leaf_at(cluster, path).or_else(|_| leaf_at(cluster, RECOVERY_QUEUE))
    }

    fn checks_submissions_without_acls(&self) -> bool {
        true
    }

    fn check_leaf(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        _: &UserName,
        master: &[Ask],
    ) -> Result<(), QueueError> {
        master.iter().try_for_each(|ask| self.check_size(cluster, leaf, &ask.size))
    }

    /// A running application may not take a queue that it joins past a limit.
    fn check_move(&self, cluster: &Cluster, app: &App, to: &Queue) -> Result<(), QueueError> {
        let joined =
            cluster.queues.upward(to.key).take_while(|q| !cluster.queues.is_under(app.leaf, q));
        for queue in joined.filter(|_| app.is_active()) {
            let after = &cluster.tally(queue, CLUSTER).allocated()
                + &cluster.app_tally(app, CLUSTER).allocated();
            let running = RunningLimit::Queue(queue.key);
            let origin = match running.setting(cluster) {
                Some(limit) if running.is_reached(cluster) => &limit.origin,
                _ if !after.fits_in(cluster.cap(queue, CLUSTER)) => {
                    &queue.settings.fair.maximum.origin
                }
                _ => continue,
            };
            let message =
                format!("{} would take queue {} past its limit ({origin})", app.id, queue.path());
            return Err(QueueError::Policy(message));
        }
        Ok(())
    }

    fn moves_stay_active(&self) -> bool {
        true
    }

    fn increment<'a>(&self, settings: &'a SchedulerSettings) -> &'a Resources {
        &settings_of(settings).increment
    }

    /// A request for a resource of which the leaf may have none would wait for ever.
    fn check_size(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        size: &Resources,
    ) -> Result<(), QueueError> {
        // The stored cap may be a percentage of a cluster that has grown since the last pass.
        let (cap, types) = (shares::maximum(cluster, leaf), &cluster.measure.types);
        let barred = (0..types.all().len()).find(|&i| size.get(i) > 0 && cap.get(i) == 0);
        barred.map_or(Ok(()), |i| {
            Err(QueueError::Policy(format!(
                "a container of {} was asked for, but queue {} has a maximum of 0 {} ({})",
                types.describe(size),
                leaf.path(),
                types.all()[i].name,
                leaf.settings.fair.maximum.origin,
            )))
        })
    }

    fn undeclared(&self, cluster: &Cluster, queue: &Queue, parent: &Queue) -> Undeclared {
        Undeclared::Kept(Some(
            dynamic_queue(cluster, &parent.settings, queue.path().clone()).into(),
        ))
    }
}

/// The settings of a queue that no file declares.
fn dynamic_queue(cluster: &Cluster, parent: &QueueSettings, path: QueuePath) -> QueueSettings {
    let mut queue = QueueSettings {
        path,
        largest_container: parent.largest_container.clone(),
        preemption: parent.preemption.clone(),
        ..settings_of(&cluster.settings).dynamic_queue.clone()
    };
    if let Some(maximum) = &parent.fair.child_maximum {
        queue.fair.maximum = maximum.clone().map(Some);
    }
    queue
}

fn leaf_at(cluster: &Cluster, path: &str) -> Result<Destination, QueueError> {
    if let Some(queue) = cluster.queues.at(path) {
        return Destination::at(cluster, queue);
    }
    let bad = |why: &str| QueueError::Policy(why.to_owned());
    if QueuePath::parse(path).map_err(|why| bad(&why.to_string()))?.as_str() != path {
        return Err(bad("no part of a path may start or end with a space"));
    }
    let (parent, below) =
        cluster.queues.nearest_above(path).ok_or_else(|| bad("it is no queue's path"))?;
    if parent.is_leaf {
        return Err(QueueError::IsLeaf(parent.path().clone()));
    }
    let mut to = Destination { existing: parent.key, missing: Vec::new() };
    for name in below.split('.') {
        let above = to.settings(cluster);
        to.missing.push(dynamic_queue(cluster, above, above.path.child(name)));
    }
    Ok(to)
}

/// A full path, or `None` if the rule passes. The error says why it rejects.
fn follow(
    cluster: &Cluster,
    rule: &FairRule,
    submission: &Submission,
    caller: &Caller,
) -> Result<Option<String>, String> {
    let parent = match &rule.parent {
        None => None,
        Some(inner) => match follow(cluster, inner, submission, caller)? {
            Some(path) if !cluster.queues.at(&path).is_some_and(|queue| queue.is_leaf) => {
                Some(path)
            }
            _ => return Ok(None),
        },
    };
    let below = |name: &str| {
        let name = Destination::component(name.trim());
        parent.as_ref().map_or_else(
            || Fair.queue_name(&name).into_owned(),
            |parent| format!("{parent}.{name}"),
        )
    };
    let is_declared = |path: &String| cluster.queues.at(path).is_some_and(|queue| !queue.dynamic);
    let (asked, user) = (submission.queue.as_str(), &caller.user);
    let mut groups = caller.groups.iter().map(|group| below(group.as_str()));
    let path = match &rule.kind {
        FairRuleKind::Specified if asked.trim().trim_matches('.') != asked || asked.is_empty() => {
            return Err(format!(
                "rejects the queue name {asked:?}; a name cannot be empty, or start or end with a \
                 space or a dot"
            ));
        }
        FairRuleKind::Specified => {
            (asked != Destination::UNNAMED).then(|| Fair.queue_name(asked).into_owned())
        }
        FairRuleKind::User => Some(below(user.as_str())),
        FairRuleKind::PrimaryGroup => {
            Some(groups.next().ok_or_else(|| format!("rejects user {user}, who has no group"))?)
        }
        FairRuleKind::SecondaryGroup => groups.find(is_declared),
        FairRuleKind::Default(path) => Some(path.clone()),
        FairRuleKind::Reject => {
            return Err(format!("rejects this application of user {user} for queue {asked:?}"));
        }
    };
    Ok(path.filter(|path| rule.create || is_declared(path)))
}
