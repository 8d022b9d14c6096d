//! What an editor can do to their draft. Doing any of it twice is the same as doing it once.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

use heddle_config::edit::{
    Change, ChangeSet, Clash, Edit, EditError, Holder, Key, ZONE, check_value,
};
use heddle_model::QueuePath;

use super::drafts::{Pending, undoing};
use super::{Merged, Revision};
use crate::conf_error::ConfError;

#[derive(Debug, PartialEq)]
pub enum Amendment {
    /// The change is from the value that the editor was shown.
    Set(Key, Change),
    /// A queue, with the settings of another and of all below that, if one is given.
    AddQueue(QueuePath, Option<QueuePath>),
    AddSchedule(String),
    Remove(Holder),
    /// The cluster's switch, with all that it needs to have an effect.
    Preemption(bool),
    /// Settles a clash for the draft's value.
    Insist(Clash),
    Withdraw(Key),
    /// Undoes the revisions from the first number to the second.
    Revert(u64, u64),
}

impl Merged {
    pub(super) fn amended(
        &self,
        user: String,
        amendments: Vec<Amendment>,
        revisions: &[Arc<Revision>],
    ) -> Result<Merged, ConfError> {
        let merge =
            |pending: &Pending| Merged::of(pending.clone().into(), self.files().clone(), revisions);
        let mut pending = Pending { user, ..Pending::clone(self.pending()) };
        // A change may always be taken out, even if the rest cannot be made.
        let only_withdraws = amendments.iter().all(|own| matches!(own, Amendment::Withdraw(_)));
        for amendment in amendments {
            match amendment {
                Amendment::Set(key, change) => {
                    // The page may be of a queue that has gone since.
                    let is_known =
                        |queue: Holder| queue == key.holder || pending.changes.touches(&queue);
                    let key =
                        self.declared().locate(&key, |path| is_known(Holder::Queue(path.into())));
                    check_value(&key, change.to.as_deref())?;
                    pending.changes.add(key, change);
                }
                Amendment::Insist(clash) => {
                    // Only what the merge has found may come from a form unchecked.
                    if self
                        .clashes()
                        .iter()
                        .any(|own| (&own.key, &own.change.to) == (&clash.key, &clash.change.to))
                    {
                        if clash.key.is_holder() && clash.change.to.is_some() {
                            self.bring_back(&mut pending.changes, &clash.key.holder, revisions);
                        }
                        pending.changes.insist(clash);
                    }
                }
                Amendment::Withdraw(key) => pending.changes.withdraw(&key),
                Amendment::Revert(first, last) => {
                    self.revert(&mut pending, first, last, revisions)?
                }
                other if pending.changes == *self.changes() => {
                    pending.changes.extend(self.changes_of(other)?)
                }
                other => {
                    let changes = merge(&pending).unless_faulty()?.changes_of(other)?;
                    pending.changes.extend(changes);
                }
            }
        }
        if pending.changes.is_empty() {
            pending.reverts.clear();
        }
        let new = merge(&pending);
        Ok(if only_withdraws { new } else { new.unless_faulty()? })
    }

    fn undoing(&self, numbers: &BTreeSet<u64>, revisions: &[Arc<Revision>]) -> ChangeSet {
        let others = Vec::from_iter(revisions.iter().flat_map(|own| &own.changes));
        ChangeSet::of(
            &Vec::from_iter(&undoing(revisions, numbers)),
            &others,
            self.files().declared(),
        )
    }

    /// A queue or a schedule that a revision has removed comes back with all that it had.
    fn bring_back(&self, changes: &mut ChangeSet, holder: &Holder, revisions: &[Arc<Revision>]) {
        let adds = |all: &ChangeSet| all.get(&holder.itself()).is_some_and(|own| own.to.is_some());
        let mut undone = revisions
            .iter()
            .rev()
            .map(|own| self.undoing(&[own.number].into(), slice::from_ref(own)));
        let Some(removal) = undone.find(adds) else { return };
        for (key, had) in removal.within(holder) {
            if changes.get(key).is_none() {
                changes.add(key.clone(), had.clone());
            }
        }
    }

    fn revert(
        &self,
        pending: &mut Pending,
        first: u64,
        last: u64,
        revisions: &[Arc<Revision>],
    ) -> Result<(), ConfError> {
        let all = revisions.iter().map(|own| own.number);
        let numbers = BTreeSet::from_iter(all.filter(|number| (first..=last).contains(number)));
        if numbers.first() != Some(&first) {
            return Err(ConfError::NoSuchRevision(first));
        }
        let changes = self.undoing(&numbers, revisions);
        let is_overruled = |(key, change): &(&Key, &Change)| {
            pending.changes.get(key).is_some_and(|own| own.to != change.from && own.to != change.to)
        };
        if let Some((key, _)) = changes.iter().find(is_overruled) {
            return Err(ConfError::InDraft(key.to_string()));
        }
        pending.changes.extend(changes);
        pending.reverts.extend(numbers);
        Ok(())
    }

    /// The changes of an amendment that depends on what the draft declares so far.
    fn changes_of(&self, amendment: Amendment) -> Result<ChangeSet, EditError> {
        let (declared, mut changes) = (self.declared(), ChangeSet::default());
        let is_added = |holder: &Holder| {
            self.changes().get(&holder.itself()).is_some_and(|change| change.to.is_some())
        };
        let edits = match amendment {
            Amendment::AddQueue(path, _) if is_added(&Holder::Queue(path.clone())) => Vec::new(),
            Amendment::AddQueue(path, model) => self.adding(&path, model.as_ref())?,
            Amendment::AddSchedule(name) => {
                let holder = Holder::Schedule(name.clone());
                check_value(&holder.itself(), Some(""))?;
                if declared.values(&holder).is_some() && !is_added(&holder) {
                    return Err(EditError::DuplicateSchedule(name));
                }
                changes.add(holder.itself(), Change::new(None, Some("")));
                let zone = Holder::Schedules.key(ZONE);
                if declared.get(&zone).is_none() {
                    changes.add(zone, Change::new(None, Some("UTC")));
                }
                Vec::new()
            }
            Amendment::Remove(Holder::Queue(path)) if declared.queue(&path).is_some() => {
                vec![Edit::Remove(path)]
            }
            Amendment::Remove(holder @ Holder::Schedule(_)) => {
                for (key, value) in declared.within(&holder) {
                    changes.add(key, Change::new(Some(value), None));
                }
                Vec::new()
            }
            Amendment::Preemption(on) => vec![Edit::Preemption(on)],
            _ => Vec::new(),
        };
        if !edits.is_empty() {
            let mut new = self.draft().clone();
            new.edit(&edits)?;
            changes = ChangeSet::between(declared, &new.declared()?);
        }
        Ok(changes)
    }

    fn adding(&self, path: &QueuePath, model: Option<&QueuePath>) -> Result<Vec<Edit>, EditError> {
        let (declared, mut edits) = (self.declared(), vec![Edit::Add(path.clone())]);
        // The keys of a Capacity queue may outlast it, and must not open a new one to their users.
        let above = path.parent().and_then(|parent| declared.queue(&parent));
        let prefix = format!("{}.", path.name());
        let left = above.into_iter().flatten().filter_map(|(name, _)| name.strip_prefix(&prefix));
        edits.push(Edit::Queue(path.clone(), left.map(|name| (name.to_owned(), None)).collect()));
        let Some(model) = model else { return Ok(edits) };
        declared.queue(model).ok_or_else(|| EditError::UndeclaredQueue(model.clone()))?;
        let copy = |old: &QueuePath| {
            QueuePath::from(format!("{path}{}", &old.as_str()[model.as_str().len()..]))
        };
        let queues = declared.subtree(model);
        edits.extend(queues.iter().skip(1).map(|(old, _)| Edit::Add(copy(old))));
        edits.extend(queues.iter().map(|(old, values)| {
            Edit::Queue(
                copy(old),
                values.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect(),
            )
        }));
        Ok(edits)
    }
}
