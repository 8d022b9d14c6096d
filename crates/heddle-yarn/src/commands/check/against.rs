//! What changes from one configuration to another, and whether a refresh would take it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use heddle_config::{Config, Diagnostic, Environment, Review};
use heddle_manager::Manager;
use heddle_model::settings::FairRuleKind;
use heddle_model::{Caller, Resources, Timestamp};
use serde::Serialize;

use super::Report;
use super::queues::{self, Queue};

#[derive(Serialize)]
pub struct Comparison {
    pub changes: Vec<Change>,
    pub refresh_refused: bool,
    #[serde(skip)]
    pub changes_scheduler: bool,
}

#[derive(Serialize)]
pub struct Change {
    /// The queue that changes, or `None` if the change is not of one queue.
    pub queue: Option<String>,
    pub what: String,
    /// The old value. This or `new` is `None` where there is no such thing.
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Values as text, by what they are of.
type Facts = BTreeMap<String, String>;

/// Each reason to refuse the refresh is an error of the report.
pub fn add(
    report: &mut Report,
    dir: &Path,
    new: &Review,
    size: Option<&Resources>,
    env: &Environment,
) {
    let old = Review::of(dir, env);
    report.notes.extend(old.notes.iter().cloned());
    let help = format!("see `heddle check {}`", dir.display());
    let Some(old_config) = &old.config else {
        let message =
            format!("there is nothing to compare with, as {} cannot be read", dir.display());
        return report.diagnostics.push(Diagnostic::error(message).help(help));
    };
    if old.has_errors() {
        report
            .notes
            .push(format!("{} has errors, so no manager runs with it; {help}", dir.display()));
    }
    let mut changes = Vec::new();
    if let Some(new_config) = &new.config {
        changes = of_queues(&queues::of(old_config, size), &report.queues);
        changes.extend(differences(None, &settings(&old, old_config), &settings(new, new_config)));
        report.notes.extend(
            heddle_server::awaiting_restart(old_config, new_config).into_iter().map(|d| d.message),
        );
    }
    let is_fair = |config: &Config| config.manager.scheduler.fair.is_some();
    let changes_scheduler =
        new.config.as_ref().is_some_and(|own| is_fair(own) != is_fair(old_config));
    if changes_scheduler {
        report.notes.push(
            "the scheduler changes, which takes a restart, so no refresh was tried".to_owned(),
        );
    }
    let objections = match &new.config {
        Some(new_config) if !new.has_errors() && !changes_scheduler => {
            objections(old_config, new_config)
        }
        _ => Vec::new(),
    };
    let refresh_refused =
        new.config.is_none() || new.has_errors() || changes_scheduler || !objections.is_empty();
    report.diagnostics.extend(objections.iter().map(|objection| {
        let (why, fix) = objection.rsplit_once("; ").unwrap_or((objection, "restart"));
        Diagnostic::error(format!("a refresh would be refused: {why}")).help(fix)
    }));
    report.against = Some(Comparison { changes, refresh_refused, changes_scheduler });
}

fn objections(old: &Config, new: &Config) -> Vec<String> {
    let files = old.allocation_file.as_ref().zip(new.allocation_file.as_ref());
    let mut objections = Vec::from_iter(files.and_then(|(old, new)| old.objection_to(new)));
    let mut manager = Manager::new(old.manager.clone(), Timestamp::default());
    // The manager's own user is always an administrator.
    let caller = Caller::without_groups(old.server_user.clone());
    if let Err(refusal) = manager.refresh(new.manager.clone(), &caller) {
        objections.extend(refusal.message.lines().map(str::to_owned));
    }
    objections
}

fn differences(queue: Option<&str>, old: &Facts, new: &Facts) -> Vec<Change> {
    let all: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let change = |what: &String| Change {
        queue: queue.map(str::to_owned),
        what: what.clone(),
        old: old.get(what).cloned(),
        new: new.get(what).cloned(),
    };
    all.into_iter().filter(|what| old.get(*what) != new.get(*what)).map(change).collect()
}

fn of_queues(old: &[Queue], new: &[Queue]) -> Vec<Change> {
    let [old, new] = [old, new].map(|all| BTreeMap::from_iter(all.iter().map(|q| (&*q.path, q))));
    let paths: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
    let of_path = |path: &str| {
        let sides = [old.get(path), new.get(path)];
        let mut sides = sides.map(|queue| queue.map(|queue| facts(queue)).unwrap_or_default());
        if sides.iter().any(Facts::is_empty) {
            sides.iter_mut().for_each(|facts| facts.retain(|what, _| what == "queue"));
        }
        differences(Some(path), &sides[0], &sides[1])
    };
    paths.into_iter().flat_map(of_path).collect()
}

fn facts(queue: &Queue) -> Facts {
    let mut facts = Facts::new();
    let mut add = |what: &str, value: Option<String>| {
        facts.extend(value.map(|value| (what.to_owned(), value)));
    };
    fn text(value: impl ToString) -> Option<String> {
        Some(value.to_string())
    }
    add("queue", text(if queue.leaf { "leaf" } else { "parent" }));
    add("state", text(queue.state));
    add("guarantee", text(&queue.guarantee));
    add("maximum", text(&queue.maximum));
    add("one user", queue.one_user.as_ref().and_then(text));
    add("applications", queue.max_apps.and_then(text));
    add("running applications", queue.max_running_apps.and_then(text));
    add("fraction for AMs", queue.am_fraction.and_then(text));
    add("largest container", text(&queue.largest_container));
    add("preemptable", text(queue.preemptable));
    add("who may submit", text(&queue.submit));
    add("who may administer", text(&queue.administer));
    for partition in &queue.labels {
        add(&format!("guarantee in {}", partition.label), text(&partition.guarantee));
        add(&format!("maximum in {}", partition.label), text(&partition.maximum));
    }
    if let Some(fair) = &queue.fair {
        add("weight", text(fair.weight));
        add("policy", text(fair.policy));
        add("minimum", text(&fair.minimum));
        add("seconds under its share", fair.fair_share_timeout.and_then(text));
        add("seconds under its minimum", fair.min_share_timeout.and_then(text));
    }
    facts
}

/// YARN's keys, and what the allocation file says of no one queue.
fn settings(review: &Review, config: &Config) -> Facts {
    // The output ends up in reviews and logs.
    let is_secret = |key: &str| {
        ["password", "secret", "zk-auth", "zk-acl", "root-node.acl"].iter().any(|w| key.contains(w))
    };
    let keys =
        review.properties.iter().filter(|(key, _)| key.starts_with("yarn.") && !is_secret(key));
    let mut facts: Facts =
        keys.map(|(key, set)| (key.to_owned(), format!("{:?}", set.value))).collect();
    let scheduler = &config.manager.scheduler;
    if let Some(fair) = &scheduler.fair {
        let rules = fair.rules.iter().map(|rule| match (&rule.kind, rule.create) {
            (FairRuleKind::Default(queue), _) => format!("{} ({queue})", rule.text),
            (_, false) => format!("{} (if declared)", rule.text),
            _ => rule.text.clone(),
        });
        facts.insert("placement rules".to_owned(), rules.collect::<Vec<_>>().join(", "));
        let own = scheduler.max_parallel_apps_by_user.values();
        let limits = own.chain(&scheduler.max_parallel_apps_per_user);
        facts.extend(limits.map(|limit| (limit.origin.key.to_string(), limit.value.to_string())));
        for queue in scheduler.root.flatten() {
            let threshold = &queue.preemption.fair_share_threshold;
            if threshold.origin.place.is_some() {
                facts.insert(threshold.origin.key.to_string(), threshold.value.to_string());
            }
        }
    }
    facts
}
