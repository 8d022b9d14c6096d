//! What the two schedulers really make of their settings: each queue's share, and who lands where.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::SchedulerSettings;
use heddle_model::words::some_of;
use heddle_model::{Acl, Caller, GroupName, QueuePath, Resources};
use serde::Serialize;

use crate::commands::check::{landing, stand_in};
use crate::commands::what_if::words::percent;

/// A share that is within this part of its old value is the same.
const TOLERANCE: f64 = 0.01;
const MOST_PEOPLE: usize = 300;
const MOST_LEAVES: usize = 300;
const MOST_LINES: usize = 30;

/// Parts of the cluster's memory.
#[derive(Serialize)]
pub struct Shares {
    pub queue: String,
    pub fair_share: f64,
    pub capacity_share: f64,
    pub fair_maximum: f64,
    pub capacity_maximum: f64,
}

/// Each queue's share and the least maximum on its path, in MiB.
fn figures(settings: &SchedulerSettings, size: &Resources) -> BTreeMap<QueuePath, (i64, i64)> {
    let root = stand_in::with_nodes(settings, Some(size), size.vcores)
        .reports()
        .queue_report("root")
        .expect("every tree has a root");
    let mut all = BTreeMap::<QueuePath, (i64, i64)>::new();
    for queue in root.flatten() {
        let share =
            queue.fair.as_ref().map_or(&queue.partitions[0].guarantee, |fair| &fair.steady_share);
        let above = queue
            .path
            .parent()
            .and_then(|parent| all.get(&parent))
            .map_or(size.memory, |(_, cap)| *cap);
        let cap = queue.partitions[0].cap.memory.min(above);
        all.insert(queue.path.clone(), (share.memory.min(cap), cap));
    }
    all
}

pub fn steady_shares(settings: &SchedulerSettings, size: &Resources) -> BTreeMap<QueuePath, i64> {
    figures(settings, size).into_iter().map(|(path, (share, _))| (path, share)).collect()
}

pub fn shares(old: &SchedulerSettings, new: &SchedulerSettings, size: &Resources) -> Vec<Shares> {
    let (part, new) = (|memory: i64| memory as f64 / size.memory as f64, figures(new, size));
    let row = |(path, (share, cap)): (QueuePath, (i64, i64))| {
        let (guarantee, maximum) = new.get(&path).copied().unwrap_or_default();
        Shares {
            queue: path.to_string(),
            fair_share: part(share),
            capacity_share: part(guarantee),
            fair_maximum: part(cap),
            capacity_maximum: part(maximum),
        }
    };
    figures(old, size).into_iter().skip(1).map(row).collect()
}

impl Shares {
    pub fn differences(&self) -> impl Iterator<Item = String> {
        let pairs = [
            ("share", self.fair_share, self.capacity_share),
            ("maximum", self.fair_maximum, self.capacity_maximum),
        ];
        let changed =
            pairs.into_iter().filter(|(_, old, new)| (old - new).abs() > old * TOLERANCE + 1e-6);
        changed.map(|(what, old, new)| {
            format!(
                "The {what} of {} was {} of the cluster, and is {}.",
                self.queue,
                percent(old),
                percent(new)
            )
        })
    }
}

/// A stranger, all whom an ACL names, and a user and a group with the name of each queue.
fn people(settings: &SchedulerSettings) -> Vec<(String, Caller)> {
    let (queues, mut users, mut groups) = (settings.root.flatten(), Vec::new(), Vec::new());
    for acl in queues.iter().flat_map(|queue| queue.acls()) {
        if let Acl::Only { users: own, groups: their } = &acl.value {
            users.extend(own.iter().map(|name| name.as_str()));
            groups.extend(their.iter().map(|name| name.as_str()));
        }
    }
    let person = |who: String, user: &str, groups: &[&str]| {
        (
            who,
            Caller {
                groups: groups.iter().copied().map(GroupName::from).collect(),
                ..Caller::without_groups(user)
            },
        )
    };
    let (mut all, mut seen) =
        (vec![person("any other user".to_owned(), "someone", &["others"])], BTreeSet::new());
    let names = Vec::from_iter(queues.iter().skip(1).map(|queue| queue.path.name()));
    for (users, groups) in [(&users, &groups), (&names, &names)] {
        all.extend(users.iter().map(|name| person(format!("user {name}"), name, &["others"])));
        all.extend(
            groups
                .iter()
                .map(|name| person(format!("a member of group {name}"), "someone", &[name])),
        );
        all.extend(groups.iter().map(|name| {
            person(format!("a user with the secondary group {name}"), "someone", &["others", name])
        }));
    }
    all.retain(|(who, _)| seen.insert(who.clone()));
    all
}

/// How many submissions were tried, and a sentence for each kind that ends differently.
pub fn landings(
    old: &SchedulerSettings,
    new: &SchedulerSettings,
    size: &Resources,
) -> (usize, Vec<String>) {
    let leaves = Vec::from_iter(
        old.root
            .flatten()
            .into_iter()
            .filter(|queue| queue.is_leaf())
            .map(|queue| queue.path.as_str()),
    );
    let short = leaves
        .iter()
        .take(MOST_LEAVES)
        .filter_map(|path| path.strip_prefix("root."))
        .filter(|name| *name != "default");
    let parents =
        old.root.children.iter().filter(|queue| !queue.is_leaf()).map(|queue| queue.path.as_str());
    let named = leaves
        .iter()
        .copied()
        .take(MOST_LEAVES)
        .chain(short)
        .chain(parents.take(1))
        .chain(["new1", "root.new2", "root.new3.leaf", "root.new4.middle.leaf"]);
    let (asks, people) = (Vec::from_iter(named.map(Some).chain([None])), people(old));
    let mut changed = BTreeMap::<_, Vec<&str>>::new();
    for (who, caller) in people.iter().take(MOST_PEOPLE) {
        // Queues that one person has made must not be there for the next.
        let mut both = [old, new].map(|settings| stand_in::for_intake(settings, Some(size)));
        for (number, ask) in asks.iter().enumerate() {
            let [was, is] =
                both.each_mut().map(|scheduler| landing::submit(scheduler, caller, *ask).queue);
            if was != is {
                let general = |path: String| match path.strip_suffix(&format!(".{}", caller.user)) {
                    Some(parent)
                        if ask.is_none_or(|name| !name.ends_with(caller.user.as_str())) =>
                    {
                        format!("{parent}.USER")
                    }
                    _ => path,
                };
                let [was, is] = [was, is].map(|path| path.map(general));
                changed.entry((number, was, is)).or_default().push(who);
            }
        }
    }
    let tried = people.len().min(MOST_PEOPLE);
    let mut lines =
        Vec::from_iter(changed.iter().take(MOST_LINES).map(|((number, was, is), who)| {
            let ask =
                asks[*number].map_or("no queue".to_owned(), |name| format!("the queue {name}"));
            let [was, is] = [was, is].map(|path| {
                path.as_ref().map_or("refused".to_owned(), |path| format!("placed in {path}"))
            });
            let who = if who.len() == tried { "anyone".to_owned() } else { some_of(who) };
            format!("An application of {who} that names {ask} was {was}, and is {is}.")
        }));
    lines.extend((changed.len() > MOST_LINES).then(|| format!("{} more kinds of submission end differently. `heddle check --user` shows where each lands.", changed.len() - MOST_LINES)));
    lines.extend((people.len() > MOST_PEOPLE || leaves.len() > MOST_LEAVES).then(|| {
        format!("Only the first {MOST_PEOPLE} people and {MOST_LEAVES} leaves were tried.")
    }));
    (tried * asks.len(), lines)
}
