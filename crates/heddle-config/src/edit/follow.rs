//! Making a change that was made to another copy of a file, or to an earlier state of it.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::QueuePath;

use super::change::{Subject, digest, values_of};
use super::meaning::is_same;
use super::{Draft, Edit, EditError, FileChange, Updates, Values};

impl Draft {
    /// Whether the file is exactly as `change` left it.
    pub fn has(&self, change: &FileChange) -> bool {
        self.text(&change.name).is_ok_and(|text| change.leads_to(&digest(text.as_bytes())))
    }

    fn values(&self, change: &FileChange) -> Result<Values, EditError> {
        let name = self.allocation_name().filter(|_| change.is_allocations);
        values_of(self.text(name.as_ref().unwrap_or(&change.name))?, change.is_allocations)
    }

    /// The settings that `change` touches and that are here neither as it found nor as it left them.
    pub fn clashes(&self, change: &FileChange) -> Result<Vec<String>, EditError> {
        let (own, all) = (self.values(change)?, self.properties()?);
        let clashes = |(key, sides): &(&String, &[Option<String>; 2])| {
            let in_force = all.get(key).map(|set| &set.value);
            let is_as = |side: &Option<String>| {
                is_same(key, own.get(*key), side.as_ref())
                    || !change.is_allocations && is_same(key, in_force, side.as_ref())
            };
            !sides.iter().any(is_as)
        };
        let changed = change.keys.iter().filter(clashes).map(|(key, _)| key);
        // A queue that is to go must not take along what it has been given since.
        let removed = change.removed_queues();
        let is_new_in_removed = |key: &&String| {
            let Subject { queue, .. } = Subject::of(key);
            let mut upward = std::iter::successors(queue, QueuePath::parent);
            !change.keys.contains_key(*key) && upward.any(|path| removed.contains(&path))
        };
        let added = own.keys().filter(|_| !removed.is_empty()).filter(is_new_in_removed);
        Ok(changed.chain(added).map(|key| key.trim().to_owned()).collect())
    }

    /// To the byte if the file is as `change` found it, else only if what that touches is.
    pub fn follow(&mut self, change: &FileChange) -> Result<(), EditError> {
        if self.follow_exactly(change)? {
            return Ok(());
        }
        let conflict = |what: &str| EditError::Conflict(what.to_owned());
        if let Some(key) = self.clashes(change)?.first() {
            return Err(conflict(key));
        }
        if change.is_allocations && self.allocation_name().is_none() {
            return Err(conflict("the scheduler"));
        }
        self.set_values(change)
    }

    /// As [`Draft::follow`], but what `change` touches gets its value whatever it is here.
    pub fn impose(&mut self, change: &FileChange) -> Result<(), EditError> {
        if self.follow_exactly(change)? { Ok(()) } else { self.set_values(change) }
    }

    /// Gives each setting the value that the last of `changes` to touch it did, in one step.
    pub fn impose_values(&mut self, changes: &[&FileChange]) -> Result<(), EditError> {
        self.set_values(&FileChange::net(changes, false))?;
        self.set_values(&FileChange::net(changes, true))
    }

    /// False if the file is neither as `change` found it nor as it left it.
    fn follow_exactly(&mut self, change: &FileChange) -> Result<bool, EditError> {
        let old = self.text(&change.name)?;
        if change.starts_from(&digest(old.as_bytes()))
            && self.is_own_file(&change.name)
            && let Some(new) = change.patched(old)
            && change.leads_to(&digest(new.as_bytes()))
        {
            self.replace(&change.name, new)?;
        }
        Ok(self.has(change))
    }

    /// A value that already means the same keeps its spelling.
    fn set_values(&mut self, change: &FileChange) -> Result<(), EditError> {
        if !change.is_allocations {
            let all = self.properties()?;
            let mut news: Updates =
                change.keys.iter().map(|(key, [_, new])| (key.clone(), new.clone())).collect();
            news.retain(|key, new| !is_same(key, all.get(key).map(|set| &set.value), new.as_ref()));
            return self.set_keys(&all, news);
        }
        // A cluster that has moved to the Capacity Scheduler has no use for Fair's queues.
        let Some(name) = self.allocation_name() else { return Ok(()) };
        let own = self.values(change)?;
        let mut wanted = own.clone();
        for (key, new) in differences(change, &own) {
            wanted.remove(key);
            wanted.extend(new.clone().map(|new| (key.clone(), new)));
        }
        // The diff brings back comments too, but its lines may match those of another queue.
        let patched = change.patched(self.text(&name)?).filter(|_| wanted != own);
        match patched.filter(|new| values_of(new, true).is_ok_and(|values| values == wanted)) {
            Some(new) => self.replace(&name, new),
            None => self.edit_run(&edits(change, &own)),
        }
    }
}

/// The new values of `change` that `own` lacks.
fn differences<'a>(
    change: &'a FileChange,
    own: &Values,
) -> impl Iterator<Item = (&'a String, &'a Option<String>)> {
    let news = change.keys.iter().map(|(key, [_, new])| (key, new));
    news.filter(|(key, new)| !is_same(key, own.get(*key), new.as_ref()))
}

/// What it takes to get from the allocations `own` to where `change` leads.
fn edits(change: &FileChange, own: &Values) -> Vec<Edit> {
    let set_in = differences(change, own)
        .filter(|(_, new)| new.is_some())
        .map(|(key, _)| Subject::of(key).queue);
    let needed = set_in.flat_map(|queue| std::iter::successors(queue, QueuePath::parent));
    // A parent sorts before its children.
    let missing: BTreeSet<QueuePath> =
        needed.filter(|path| !own.contains_key(&format!("{path} "))).collect();
    let (removed, mut edits) =
        (change.removed_queues(), Vec::from_iter(missing.into_iter().map(Edit::Add)));
    let mut updates = BTreeMap::<Option<QueuePath>, Updates>::new();
    for (key, new) in differences(change, own) {
        match Subject::of(key) {
            Subject { queue: Some(_), name: "" } if new.is_some() => {}
            Subject { queue: Some(path), name } if removed.contains(&path) => {
                let is_top = path.parent().is_none_or(|parent| !removed.contains(&parent));
                edits.extend((name.is_empty() && is_top).then_some(Edit::Remove(path)));
            }
            Subject { queue, name } => {
                updates.entry(queue).or_default().insert(name.to_owned(), new.clone());
            }
        }
    }
    edits.extend(updates.into_iter().map(|(queue, updates)| match queue {
        Some(path) => Edit::Queue(path, updates),
        None => Edit::Global(updates),
    }));
    edits
}
