//! Queue mappings: the rules that choose an application's queue.

use heddle_model::settings::{PlacementRule, RuleAction, RuleFallback, RuleMatch};
use heddle_model::{Caller, Refusal, RefusalKind, Submission};

use super::Destination;
use super::dynamic::parse_path;
use crate::Scheduler;

/// What a client sends when its user names no queue.
pub(super) const UNNAMED: &str = "default";

/// A dot would make a name two levels of a path.
pub(super) fn as_component(name: &str) -> String {
    name.replace('.', "_dot_")
}

struct Applicant<'a> {
    submission: &'a Submission,
    caller: &'a Caller,
    default: &'a str,
}

impl Applicant<'_> {
    fn matches(&self, rule: &RuleMatch) -> bool {
        match rule {
            RuleMatch::Everyone => true,
            RuleMatch::User(user) => {
                *user == self.caller.user
                    || user.as_str() == as_component(self.caller.user.as_str())
            }
            RuleMatch::Group(group) => self.caller.groups.contains(group),
            RuleMatch::AppName(name) => *name == self.submission.name,
        }
    }
}

impl Scheduler {
    /// `None` if no rule decides, so that the submitted name stands.
    pub(super) fn place_by_rules(
        &self,
        submission: &Submission,
        caller: &Caller,
    ) -> Result<Option<(Destination, &PlacementRule)>, Refusal> {
        let placement = &self.settings.placement;
        if submission.queue != UNNAMED && !placement.overrides_choice {
            return Ok(None);
        }
        let mut applicant = Applicant { submission, caller, default: "root.default" };
        for rule in &placement.rules {
            if !applicant.matches(&rule.matches) {
                continue;
            }
            let reject = |why: String| {
                RefusalKind::Other.because(format!(
                    "the mapping rule {} ({}) rejects this application of user {}{why}",
                    rule.text, rule.origin, caller.user,
                ))
            };
            let (target, create, fallback) = match &rule.action {
                RuleAction::Place { target, create, fallback } => (target, *create, fallback),
                RuleAction::Reject => return Err(reject(String::new())),
                RuleAction::SetDefault(queue) => {
                    applicant.default = queue;
                    continue;
                }
            };
            let destination = match (self.target(target, create, &applicant), fallback) {
                (Ok(destination), _) => destination,
                (Err(_), RuleFallback::Skip) => continue,
                (Err(why), RuleFallback::Reject) => return Err(reject(format!(": {why}"))),
                (Err(why), RuleFallback::PlaceDefault) => {
                    self.target("%default", false, &applicant).map_err(|_| {
                        reject(format!(
                            ": {why}; and {} is no leaf to fall back on",
                            applicant.default
                        ))
                    })?
                }
            };
            return Ok(Some((destination, rule)));
        }
        Ok(None)
    }

    fn target(
        &self,
        pattern: &str,
        create: bool,
        applicant: &Applicant<'_>,
    ) -> Result<Destination, String> {
        let Applicant { submission, caller, default } = applicant;
        let mut parts: Vec<String> = Vec::new();
        for part in pattern.split('.') {
            let mut groups = caller.groups.iter().map(|group| as_component(group.as_str()));
            let value = match part {
                "%user" => Some(as_component(caller.user.as_str())),
                "%primary_group" => groups.next(),
                "%secondary_group" => groups.skip(1).find(|group| {
                    let name = [&parts[..], std::slice::from_ref(group)].concat().join(".");
                    self.full_path(&name).is_ok_and(|path| self.queues.at(&path).is_some())
                }),
                "%application" => Some(submission.name.clone()),
                "%specified" => Some(submission.queue.clone()).filter(|queue| queue != UNNAMED),
                "%default" => Some((*default).to_owned()),
                _ => Some(part.to_owned()),
            };
            parts.push(value.ok_or_else(|| format!("{part} has no value for it"))?);
        }
        let path = parse_path(&self.full_path(&parts.join("."))?)?;
        if !create && self.queues.at(path.as_str()).is_none() {
            return Err(format!("there is no queue {path}, and the rule may not create it"));
        }
        self.plan_queues(&path, true)
    }

    /// Expands a name whose first component is a queue's last.
    pub(super) fn full_path(&self, name: &str) -> Result<String, String> {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        Ok(format!("{}{rest}", self.queues[self.queues.named(first)?].path()))
    }

    /// The leaf for an application that no rule has placed.
    pub(super) fn named_destination(&self, name: &str) -> Result<Destination, String> {
        let destination = match self.queues.named(name) {
            Ok(queue) => Destination::Existing(self.as_leaf(queue)?),
            Err(unknown) if !name.starts_with("root.") => return Err(unknown),
            Err(_) => self.plan_queues(&parse_path(name)?, false)?,
        };
        match destination {
            Destination::Existing(queue) if self.is_managed_leaf(&self.queues[queue]) => {
                Err(format!("only a mapping rule can place an application in queue {name}"))
            }
            _ => Ok(destination),
        }
    }
}
