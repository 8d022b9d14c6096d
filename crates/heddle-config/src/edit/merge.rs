//! The three-way merge, by which changes that were made on other files, or on an earlier state of
//! these, are made here. Editors' drafts, reverts and a standby all use it.

use std::collections::BTreeMap;

use heddle_model::QueuePath;

use super::file_change::digest;
use super::{
    Change, ChangeSet, Clash, Declared, Draft, Edit, EditError, FileChange, Holder, Key, Updates,
    allocations, schedules,
};

/// One round makes the queues and the schedules, and the next puts right what came with them.
const MOST_ROUNDS: usize = 3;

impl Draft {
    /// Whether the file is exactly as `change` left it.
    pub fn has(&self, change: &FileChange) -> bool {
        self.text(&change.name).is_ok_and(|text| change.leads_to(&digest(text.as_bytes())))
    }

    /// Gives each setting of `changes` its new value, and no other setting any. It returns the clashes,
    /// in each of which `changes` have won. `now` is what the draft declares before.
    ///
    /// If the changes come from `sources`, those bring the comments and the layout.
    pub fn merge(
        &mut self,
        now: &Declared,
        changes: &ChangeSet,
        sources: &[&FileChange],
    ) -> Result<Vec<Clash>, EditError> {
        let (clashes, mut wanted, mut new) = (changes.clashes(now), changes.clone(), self.clone());
        clashes.iter().cloned().for_each(|clash| wanted.insist(clash));
        for source in sources {
            new.follow_exactly(source)?;
        }
        let mut reached = (!sources.is_empty()).then(|| new.declared()).transpose()?;
        for _ in 0..MOST_ROUNDS {
            let left = left_to_do(&wanted, now, reached.as_ref());
            if left.is_empty() {
                break;
            }
            new.make(left, reached.as_ref().unwrap_or(now), sources)?;
            reached = Some(new.declared()?);
        }
        if let Some(key) = left_to_do(&wanted, now, reached.as_ref()).keys().next() {
            return Err(EditError::NoEffect(key.to_string()));
        }
        new.keep_allocation_file();
        *self = new;
        Ok(clashes)
    }

    /// Makes a change of another manager's files, which wins every clash.
    pub fn impose(&mut self, change: &FileChange) -> Result<(), EditError> {
        if self.follow_exactly(change)? { Ok(()) } else { self.impose_values(&[change]) }
    }

    /// Gives each setting the value that the last of `changes` to touch it did, in one step.
    pub fn impose_values(&mut self, changes: &[&FileChange]) -> Result<(), EditError> {
        let now = self.declared()?;
        self.merge(&now, &ChangeSet::of(changes, &[], &now), changes).map(drop)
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

    fn make(
        &mut self,
        values: BTreeMap<Key, Option<String>>,
        now: &Declared,
        sources: &[&FileChange],
    ) -> Result<(), EditError> {
        let (mut added, mut removed) = (Vec::new(), Vec::<QueuePath>::new());
        let (mut updates, mut global) = (BTreeMap::<QueuePath, Updates>::new(), Updates::new());
        let mut of_schedules = Vec::new();
        for (key, value) in values {
            match &key.holder {
                Holder::Cluster => drop(global.insert(key.name, value)),
                Holder::Queue(path) if removed.iter().any(|top| path.is_within(top.as_str())) => {}
                Holder::Queue(path) if key.is_holder() && value.is_some() => {
                    added.push(path.clone())
                }
                Holder::Queue(path) if key.is_holder() => removed.push(path.clone()),
                Holder::Queue(path) => {
                    updates.entry(path.clone()).or_default().insert(key.name, value);
                }
                Holder::Schedules | Holder::Schedule(_) => of_schedules.push((key, value)),
            }
        }
        let markup = |is_schedule: bool, name: &str| {
            let mut files = sources.iter().rev().filter(|own| own.is_of_schedules() == is_schedule);
            files.find_map(|own| own.markup_of(name))
        };
        if !of_schedules.is_empty() {
            self.rewrite_schedules(|old| {
                schedules::edit(old, &of_schedules, |name| markup(true, name))
            })?;
        }
        let mut edits = vec![Edit::Global(global)];
        if now.is_fair() {
            // One reading of the file serves all queues, however many change.
            self.rewrite_allocations(|old| {
                let text =
                    allocations::add(&allocations::remove(old, &removed)?, &added, |path| {
                        markup(false, path.as_str())
                    })?;
                allocations::update_queues(&text, &updates)
            })?;
        } else {
            edits.extend(removed.into_iter().map(Edit::Remove));
            edits.extend(added.into_iter().map(Edit::Add));
            edits.extend(updates.into_iter().map(|(path, own)| Edit::Queue(path, own)));
        }
        self.edit_run(&edits)
    }
}

/// The values that the files lack, once they have `reached` something else than they had at the `start`.
/// A value that already means the same keeps its spelling.
fn left_to_do(
    wanted: &ChangeSet,
    start: &Declared,
    reached: Option<&Declared>,
) -> BTreeMap<Key, Option<String>> {
    let now = reached.unwrap_or(start);
    let moved = reached.map(|reached| ChangeSet::between(start, reached)).unwrap_or_default();
    let is_wanted = |key: &Key| {
        [key, &start.locate(key, |_| false), &now.locate(key, |_| false)]
            .iter()
            .any(|key| wanted.get(key).is_some())
    };
    let unwanted = moved.iter().filter(|(key, _)| !is_wanted(key));
    let back = unwanted.map(|(key, Change { from, .. })| (key.clone(), from.clone()));
    let lacking = wanted.iter().filter(|(key, change)| !change.is_made_in(key, now));
    back.chain(lacking.map(|(key, change)| (key.clone(), change.to.clone()))).collect()
}
