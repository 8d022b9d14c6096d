//! A set of changed settings, each with the value that it was changed from.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::QueuePath;
use serde::{Deserialize, Serialize};

use super::meaning::is_same;
use super::{Declared, FileChange, Holder, Key, RULES};

/// The longest value that a change's line has in full.
const LONGEST_SHOWN: usize = 60;

/// This is stored, so a field keeps its name and its meaning. `None` is a setting that is not set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(Key, Change)>", into = "Vec<(Key, Change)>")]
pub struct ChangeSet(BTreeMap<Key, Change>);

/// A setting that the files have neither as a change found it, nor as it would leave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clash {
    pub key: Key,
    /// From what the files have now, to what the changes would make of it.
    pub change: Change,
}

impl From<Vec<(Key, Change)>> for ChangeSet {
    fn from(all: Vec<(Key, Change)>) -> ChangeSet {
        ChangeSet(all.into_iter().collect())
    }
}

impl From<ChangeSet> for Vec<(Key, Change)> {
    fn from(all: ChangeSet) -> Vec<(Key, Change)> {
        all.0.into_iter().collect()
    }
}

impl Change {
    pub fn new(from: Option<&str>, to: Option<&str>) -> Change {
        Change { from: from.map(str::to_owned), to: to.map(str::to_owned) }
    }

    /// Whether `files` already have what the change would give them.
    pub fn is_made_in(&self, key: &Key, files: &Declared) -> bool {
        is_same(key, files.get(key), self.to.as_deref())
    }

    /// Two orders of schedules are alike if they agree on those that both have, so a longer one may
    /// say more than its like.
    fn is_nothing(&self, key: &Key) -> bool {
        let [from, to] = [&self.from, &self.to].map(Option::as_deref);
        is_same(key, from, to) && !(key.is_order() && to.map(str::len) > from.map(str::len))
    }
}

impl ChangeSet {
    pub fn between(old: &Declared, new: &Declared) -> ChangeSet {
        let gone = old.all().filter(|(key, _)| new.get(key).is_none());
        let gone = gone.map(|(key, was)| (key, Some(was), None));
        let there = new.all().map(|(key, value)| (key.clone(), old.get(&key), Some(value)));
        let changed = gone.chain(there).filter(|(key, from, to)| !is_same(key, *from, *to));
        ChangeSet(changed.map(|(key, from, to)| (key, Change::new(from, to))).collect())
    }

    /// What `changes` come to when they are made in turn, by the keys that `files` go by. A setting
    /// that they change and change back is in it too.
    ///
    /// A Capacity key does not say where its queue's path ends, so `others` tell of the queues that
    /// have come and gone since.
    pub fn of(changes: &[&FileChange], others: &[&FileChange], files: &Declared) -> ChangeSet {
        let settings = |own: &&FileChange| own.settings(files.is_fair());
        let all = changes.iter().flat_map(settings);
        let queues: BTreeSet<QueuePath> = (changes.iter().chain(others).flat_map(settings))
            .filter_map(|(key, _)| match key.holder {
                Holder::Queue(path) => Some(path),
                _ => None,
            })
            .collect();
        let mut net = BTreeMap::<Key, Change>::new();
        for (key, change) in all {
            let key = files.locate(&key, |path| queues.contains(path));
            let from = net.remove(&key).map_or(change.from, |first| first.from);
            net.insert(key, Change { from, to: change.to });
        }
        ChangeSet(net)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &Key) -> Option<&Change> {
        self.0.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Change)> {
        self.0.iter()
    }

    /// Whether a setting of `holder` changes, or whether it is there.
    pub fn touches(&self, holder: &Holder) -> bool {
        self.0.range(holder.itself()..).next().is_some_and(|(key, _)| key.holder == *holder)
    }

    /// The changes of a queue or a schedule, and of all in it.
    pub fn within(&self, top: &Holder) -> impl Iterator<Item = (&Key, &Change)> {
        // A name such as `a-b` sorts between `a` and what is below that.
        let starts_alike = move |key: &Key| match (top, &key.holder) {
            (Holder::Queue(top), Holder::Queue(path)) => path.as_str().starts_with(top.as_str()),
            (top, holder) => top == holder,
        };
        let alike = self.0.range(top.itself()..).take_while(move |(key, _)| starts_alike(key));
        alike.filter(move |(key, _)| top.contains(&key.holder))
    }

    /// A later change. A setting that is back at its first value is no longer in the set.
    pub fn add(&mut self, key: Key, mut change: Change) {
        if let Some(earlier) = self.0.remove(&key) {
            change.from = earlier.from;
        }
        if !change.is_nothing(&key) {
            self.0.insert(key, change);
        }
    }

    pub fn extend(&mut self, later: ChangeSet) {
        later.0.into_iter().for_each(|(key, change)| self.add(key, change));
    }

    /// Settles a clash in favour of this set, for as long as the files have the value that it showed.
    pub fn insist(&mut self, Clash { key, change }: Clash) {
        self.0.insert(key, change);
    }

    /// The highest of the queues or the schedule that the set removes, and `holder` with it.
    pub fn removal_of(&self, holder: &Holder) -> Option<Holder> {
        let is_removed = |own: &Holder| self.get(&own.itself()).is_some_and(|own| own.to.is_none());
        holder.upward().filter(is_removed).last()
    }

    /// Takes a change out. A queue's own goes with those of all in it, and so does any part of its removal.
    pub fn withdraw(&mut self, key: &Key) {
        match self.removal_of(&key.holder).or(key.is_holder().then(|| key.holder.clone())) {
            Some(top) => self.0.retain(|own, _| !top.contains(&own.holder)),
            None => drop(self.0.remove(key)),
        }
    }

    /// The third side of the merge: where `files` have gone another way since the changes were made.
    pub fn clashes(&self, files: &Declared) -> Vec<Clash> {
        let mut found = BTreeMap::<Key, Change>::new();
        for (key, change) in &self.0 {
            let now = files.get(key);
            // Nothing can be overwritten in a queue that is not there.
            if files.values(&key.holder).is_some()
                && !change.is_made_in(key, files)
                && !is_same(key, now, change.from.as_deref())
            {
                found.insert(key.clone(), Change::new(now, change.to.as_deref()));
            }
            let is_unnamed = |key: &Key| !self.0.contains_key(key);
            if change.to.is_some() {
                let needed = key.holder.upward().map(|holder| holder.itself());
                let missing = needed.filter(|key| files.get(key).is_none() && is_unnamed(key));
                found.extend(missing.map(|key| (key, Change::new(None, Some("")))));
            } else if key.is_holder() && self.removal_of(&key.holder).as_ref() == Some(&key.holder)
            {
                let added =
                    files.within(&key.holder).into_iter().filter(|(key, _)| is_unnamed(key));
                found.extend(added.map(|(key, now)| (key, Change::new(Some(now), None))));
            }
        }
        found.into_iter().map(|(key, change)| Clash { key, change }).collect()
    }

    /// The changes as a person counts them: what goes with a removal is part of that.
    pub fn main_changes(&self) -> impl Iterator<Item = (&Key, &Change)> {
        self.iter().filter(|(key, _)| {
            self.removal_of(&key.holder).is_none_or(|top| key.is_holder() && top == key.holder)
        })
    }

    /// A line for each of the main changes.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.main_changes().map(|(key, change)| match change.to.as_deref() {
            Some(_) if key.is_holder() => format!("Add {key}"),
            None if key.is_holder() => format!("Remove {key}"),
            Some(value) if value.len() > LONGEST_SHOWN || key.name == RULES || key.is_order() => {
                format!("{key} changed")
            }
            Some(value) if value.contains(' ') => format!("{key} = \"{value}\""),
            Some(value) => format!("{key} = {value}"),
            None => format!("{key} unset"),
        })
    }
}
