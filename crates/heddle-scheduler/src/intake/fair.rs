//! Taking an application into a Fair queue: placement rules, dynamic queues and moves.

use heddle_model::settings::{FairRule, FairRuleKind, FairSettings, QueueSettings};
use heddle_model::{Ask, Caller, QueuePath, Refusal, RefusalKind, Resources, Submission};

use super::placement::{UNNAMED, as_component};
use super::{Destination, Rejection};
use crate::Scheduler;
use crate::fair::CLUSTER;
use crate::state::{App, Queue, QueueKey, Stage};

/// Fair queues go by their paths, with or without `root.`.
pub(crate) fn rooted(name: &str) -> String {
    if name == "root" || name.starts_with("root.") {
        name.to_owned()
    } else {
        format!("root.{name}")
    }
}

/// The settings of a queue that no file declares.
pub(crate) fn dynamic_queue(
    fair: &FairSettings,
    parent: &QueueSettings,
    path: QueuePath,
) -> QueueSettings {
    let mut queue = QueueSettings {
        path,
        largest_container: parent.largest_container.clone(),
        preemption: parent.preemption.clone(),
        ..fair.dynamic_queue.clone()
    };
    if let Some(maximum) = &parent.fair.child_maximum {
        queue.fair.maximum = maximum.clone().map(Some);
    }
    queue
}

impl Scheduler {
    pub(super) fn place_fairly(
        &self,
        fair: &FairSettings,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<(Destination, Option<String>), Rejection> {
        for rule in &fair.rules {
            let by_rule =
                |why: &str| format!("the placement rule {} ({}) {why}", rule.text, rule.origin);
            match self.follow_rule(rule, submission, caller) {
                Ok(None) => {}
                Ok(Some(path)) => {
                    let failed =
                        |why| Rejection::Failed(by_rule(&format!("gives {path:?}, but {why}")));
                    let destination = self.fair_destination(fair, &path).map_err(failed)?;
                    return Ok((destination, Some(rule.text.clone())));
                }
                Err(why) => return Err(RefusalKind::Other.because(by_rule(&why)).into()),
            }
        }
        let queue = &submission.queue;
        Err(Rejection::Failed(format!(
            "no placement rule gives it a queue; it asked for {queue:?}"
        )))
    }

    /// A full path, or `None` if the rule passes. The error says why it rejects.
    fn follow_rule(
        &self,
        rule: &FairRule,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<Option<String>, String> {
        let parent = match &rule.parent {
            None => "root".to_owned(),
            Some(inner) => match self.follow_rule(inner, submission, caller)? {
                Some(path)
                    if !self.queues.at(&path).is_some_and(|key| self.queues[key].is_leaf) =>
                {
                    path
                }
                _ => return Ok(None),
            },
        };
        let below = |name: &str| match as_component(name.trim()) {
            name if rule.parent.is_none() => rooted(&name),
            name => format!("{parent}.{name}"),
        };
        let is_declared =
            |path: &String| self.queues.at(path).is_some_and(|key| !self.queues[key].dynamic);
        let (asked, user) = (submission.queue.as_str(), &caller.user);
        let mut groups = caller.groups.iter().map(|group| below(group.as_str()));
        let path = match &rule.kind {
            FairRuleKind::Specified
                if asked.trim().trim_matches('.') != asked || asked.is_empty() =>
            {
                return Err(format!(
                    "rejects the queue name {asked:?}; a name cannot be empty, or start or end with a space or a dot"
                ));
            }
            FairRuleKind::Specified => (asked != UNNAMED).then(|| rooted(asked)),
            FairRuleKind::User => Some(below(user.as_str())),
            FairRuleKind::PrimaryGroup => Some(
                groups.next().ok_or_else(|| format!("rejects user {user}, who has no group"))?,
            ),
            FairRuleKind::SecondaryGroup => groups.find(is_declared),
            FairRuleKind::Default(path) => Some(path.clone()),
            FairRuleKind::Reject => {
                return Err(format!("rejects this application of user {user} for queue {asked:?}"));
            }
        };
        Ok(path.filter(|path| rule.create || is_declared(path)))
    }

    pub(super) fn fair_destination(
        &self,
        fair: &FairSettings,
        path: &str,
    ) -> Result<Destination, String> {
        if let Some(queue) = self.queues.at(path) {
            return self.as_leaf(queue).map(Destination::Existing);
        }
        if QueuePath::parse(path).map_err(|why| why.to_string())?.as_str() != path {
            return Err("no part of a path may start or end with a space".to_owned());
        }
        let (parent, below) = self.queues.nearest_above(path).ok_or("it is no queue's path")?;
        if self.queues[parent].is_leaf {
            return Err(format!(
                "queue {} is a leaf, which has no children",
                self.queues[parent].path()
            ));
        }
        let mut chain: Vec<QueueSettings> = Vec::new();
        for name in below.split('.') {
            let above = chain.last().unwrap_or(&self.queues[parent].settings);
            chain.push(dynamic_queue(fair, above, above.path.child(name)));
        }
        Ok(Destination::Missing { parent, chain })
    }

    /// A request for a resource of which a Fair leaf may have none would wait for ever.
    pub(crate) fn check_not_barred(&self, leaf: &Queue, size: &Resources) -> Result<(), String> {
        let cap = self.cap(leaf, CLUSTER);
        let mut types =
            self.measure.types.all().iter().enumerate().filter(|_| self.fair().is_some());
        match types.find(|&(i, _)| size.get(i) > 0 && cap.get(i) == 0) {
            None => Ok(()),
            Some((_, kind)) => Err(format!(
                "a container of {} was asked for, but queue {} has a maximum of 0 {} ({})",
                self.measure.types.describe(size),
                leaf.path(),
                kind.name,
                leaf.settings.fair.maximum.origin,
            )),
        }
    }

    pub(super) fn check_master_not_barred(
        &self,
        leaf: QueueKey,
        master: &[Ask],
    ) -> Result<(), String> {
        master.iter().try_for_each(|ask| self.check_not_barred(&self.queues[leaf], &ask.size))
    }

    /// A running application may not take a queue that it joins past a limit.
    pub(super) fn check_fair_move(&self, app: &App, target: QueueKey) -> Result<(), Refusal> {
        let joined =
            self.queues.upward(target).take_while(|queue| !self.queues.is_under(app.leaf, queue));
        for queue in joined.filter(|_| app.stage == Stage::Active) {
            let (account, settings) = (&queue.accounts[CLUSTER], &queue.settings);
            let after = &account.tally.allocated() + &app.accounts[CLUSTER].usage.allocated;
            let origin = match &settings.max_parallel_apps {
                Some(limit) if queue.parallel_apps >= limit.value => &limit.origin,
                _ if !after.fits_in(self.cap(queue, CLUSTER)) => &settings.fair.maximum.origin,
                _ => continue,
            };
            let message =
                format!("{} would take queue {} past its limit ({origin})", app.id, queue.path());
            return Err(RefusalKind::Other.because(message));
        }
        Ok(())
    }
}
