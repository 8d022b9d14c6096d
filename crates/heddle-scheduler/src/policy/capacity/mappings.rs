//! Queue mappings: the rules that choose an application's queue.

use heddle_model::settings::{PlacementRule, RuleAction, RuleFallback, RuleMatch};
use heddle_model::{Caller, Refusal, RefusalKind, Submission};

use super::auto_create::{is_managed_leaf, leaf_at, parse_path};
use crate::cluster::Cluster;
use crate::policy::Destination;
use crate::queues::QueueError;

/// A submission on its way through the rules.
pub(super) struct Applicant<'a> {
    cluster: &'a Cluster,
    submission: &'a Submission,
    caller: &'a Caller,
    /// What `%default` stands for, which a rule can change.
    default: &'a str,
}

impl<'a> Applicant<'a> {
    pub fn new(cluster: &'a Cluster, submission: &'a Submission, caller: &'a Caller) -> Self {
        Applicant { cluster, submission, caller, default: "root.default" }
    }

    /// `None` if no rule decides, so that the submitted name stands.
    pub fn place_by_rules(&mut self) -> Result<Option<(Destination, &'a PlacementRule)>, Refusal> {
        let (placement, user) = (&self.cluster.settings.placement, &self.caller.user);
        if self.submission.queue != Destination::UNNAMED && !placement.overrides_choice {
            return Ok(None);
        }
        for rule in &placement.rules {
            if !self.matches(&rule.matches) {
                continue;
            }
            let reject = |why: String| {
                RefusalKind::Other.because(format!(
                    "the mapping rule {} ({}) rejects this application of user {user}{why}",
                    rule.text, rule.origin,
                ))
            };
            let (target, create, fallback) = match &rule.action {
                RuleAction::Place { target, create, fallback } => (target, *create, fallback),
                RuleAction::Reject => return Err(reject(String::new())),
                RuleAction::SetDefault(queue) => {
                    self.default = queue;
                    continue;
                }
            };
            let destination = match (self.target(target, create), fallback) {
                (Ok(destination), _) => destination,
                (Err(_), RuleFallback::Skip) => continue,
                (Err(why), RuleFallback::Reject) => return Err(reject(format!(": {why}"))),
                (Err(why), RuleFallback::PlaceDefault) => {
                    let why = format!(": {why}; and {} is no leaf to fall back on", self.default);
                    self.target("%default", false).map_err(|_| reject(why))?
                }
            };
            return Ok(Some((destination, rule)));
        }
        Ok(None)
    }

    /// The leaf for an application that no rule has placed.
    pub fn place_by_name(&self) -> Result<Destination, QueueError> {
        let (cluster, name) = (self.cluster, &self.submission.queue);
        let to = match cluster.queues.named(name) {
            Ok(queue) => Destination::at(cluster, queue)?,
            Err(unknown) if !name.starts_with("root.") => return Err(unknown),
            Err(_) => leaf_at(cluster, &parse_path(name)?, false)?,
        };
        if to.missing.is_empty() && is_managed_leaf(cluster, &cluster.queues[to.existing]) {
            let message = format!("only a mapping rule can place an application in queue {name}");
            return Err(QueueError::Policy(message));
        }
        Ok(to)
    }

    fn matches(&self, rule: &RuleMatch) -> bool {
        match rule {
            RuleMatch::Everyone => true,
            RuleMatch::User(user) => {
                *user == self.caller.user
                    || user.as_str() == Destination::component(self.caller.user.as_str())
            }
            RuleMatch::Group(group) => self.caller.groups.contains(group),
            RuleMatch::AppName(name) => *name == self.submission.name,
        }
    }

    fn target(&self, pattern: &str, create: bool) -> Result<Destination, QueueError> {
        let Applicant { cluster, submission, caller, default } = *self;
        let mut parts: Vec<String> = Vec::new();
        for part in pattern.split('.') {
            let mut groups =
                caller.groups.iter().map(|group| Destination::component(group.as_str()));
            let value = match part {
                "%user" => Some(Destination::component(caller.user.as_str())),
                "%primary_group" => groups.next(),
                "%secondary_group" => groups.skip(1).find(|group| {
                    let name = [&parts[..], std::slice::from_ref(group)].concat().join(".");
                    self.full_path(&name).is_ok_and(|path| cluster.queues.at(&path).is_some())
                }),
                "%application" => Some(submission.name.clone()),
                "%specified" => {
                    Some(submission.queue.clone()).filter(|q| q != Destination::UNNAMED)
                }
                "%default" => Some(default.to_owned()),
                _ => Some(part.to_owned()),
            };
            parts.push(
                value.ok_or_else(|| QueueError::Policy(format!("{part} has no value for it")))?,
            );
        }
        let path = parse_path(&self.full_path(&parts.join("."))?)?;
        if !create && cluster.queues.at(path.as_str()).is_none() {
            let message = format!("there is no queue {path}, and the rule may not create it");
            return Err(QueueError::Policy(message));
        }
        leaf_at(cluster, &path, true)
    }

    /// Expands a name whose first component is a queue's last.
    fn full_path(&self, name: &str) -> Result<String, QueueError> {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        Ok(format!("{}{rest}", self.cluster.queues.named(first)?.path()))
    }
}
