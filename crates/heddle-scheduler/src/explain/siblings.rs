//! The values that give a queue a part of its parent. Siblings' shares must still add up, so this
//! often takes several changes.

use std::cmp::Reverse;
use std::mem::discriminant;

use heddle_model::settings::{AutoCreateKind, Part, Share};
use heddle_model::{Label, Resources, SettingChange};

use super::changes::{in_partition, number, round_down};
use crate::Scheduler;
use crate::state::{PartitionId, Queue};

/// A queue's capacity for a label, unless it is none at all.
pub(super) fn capacity<'a>(queue: &'a Queue, label: &Label) -> Option<&'a Share> {
    let share = &queue.settings.partitions.get(label)?.capacity.value;
    (*share != Share::percent(0.0)).then_some(share)
}

/// The number that is stated for a resource type, of whatever kind.
fn stated(share: Option<&Share>, resource_type: usize) -> f64 {
    share.map_or(0.0, |share| match share.part(resource_type) {
        Part::Percent(part) | Part::Weight(part) => part.into(),
        Part::Absolute(amount) => amount as f64,
    })
}

/// The weight that gets `percent` beside `others`. It is a little over, as shares are rounded down.
fn weight_for(percent: u8, others: f64) -> f64 {
    let exact = others * f64::from(percent) / f64::from((100 - percent).max(1));
    if others > 0.0 { (exact * 10.0 + 0.01).ceil() / 10.0 } else { 1.0 }
}

impl Scheduler {
    pub(super) fn siblings<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> {
        let all = queue.parent.iter().flat_map(|&parent| &self.queues[parent].children);
        all.map(|&key| &self.queues[key]).filter(move |other| other.path() != queue.path())
    }

    fn set_fair_share(&self, queue: &Queue, percent: u8, amount: &Resources) -> SettingChange {
        let (own, active) =
            (&queue.settings.fair, || self.siblings(queue).filter(|q| q.parallel_apps > 0));
        if active().any(|other| other.policy.has_minimum) {
            // No weight gets past another's minimum.
            let value = self.spell(&amount.max_each(&own.minimum.value), 0);
            return self.change_in(queue, "minResources", &own.minimum.origin, value);
        }
        let others = active().map(|other| f64::from(other.policy.weight)).sum();
        self.change_in(queue, "weight", &own.weight.origin, weight_for(percent, others))
    }

    /// Gives a queue `percent` of its parent, which is `amount`, in the kind of capacity that its
    /// siblings have. What they must give up comes from those that hold the most.
    pub(super) fn set_share(
        &self,
        queue: &Queue,
        partition: PartitionId,
        percent: u8,
        amount: &Resources,
    ) -> Option<Vec<SettingChange>> {
        if self.fair().is_some() {
            return Some(vec![self.set_fair_share(queue, percent, amount)]);
        }
        let (label, parent) = (&self.partitions[partition].label, &self.queues[queue.parent?]);
        let name = in_partition(label, "capacity");
        let maker = parent.settings.auto_create.as_ref().map(|maker| maker.kind);
        if let Some(AutoCreateKind::Managed { .. }) = maker {
            // All its leaves have one template, and those that come last get nothing.
            let template = &queue.settings.partitions.get(label)?.capacity;
            let even = round_down(100.0 / parent.children.len() as f64);
            let helps =
                matches!(template.value, Share::Uniform(Part::Percent(now)) if now != even as f32);
            return helps.then(|| vec![SettingChange::new(template.origin.clone(), even)]);
        }
        let mut donors: Vec<&Queue> =
            self.siblings(queue).filter(|q| capacity(q, label).is_some()).collect();
        donors.sort_by_key(|donor| Reverse(donor.accounts[partition].tally.used.memory));
        let mut shares = donors.iter().chain([&queue]).filter_map(|q| capacity(q, label));
        let model = shares.clone().next().or(capacity(queue, &Label::default()));
        let kind = model.map_or(Part::Percent(0.0), |share| share.part(0));
        let types = self.measure.types.all().len();
        let is_alike = |share: &Share| {
            let is_plain = matches!((share, kind), (Share::Uniform(_), _) | (_, Part::Absolute(_)));
            is_plain && (0..types).all(|i| discriminant(&share.part(i)) == discriminant(&kind))
        };
        if !shares.all(is_alike) {
            return None;
        }
        let set =
            |queue: &Queue, value: String| SettingChange::new(self.queue_key(queue, &name), value);
        let others = |i: usize| donors.iter().map(|q| stated(capacity(q, label), i)).sum::<f64>();
        match kind {
            Part::Weight(_) => {
                Some(vec![set(queue, format!("{}w", weight_for(percent, others(0))))])
            }
            Part::Percent(_) => {
                let percent = f64::from(percent).max(number(100.0 - others(0)));
                let (mut excess, mut changes) =
                    (others(0) + percent - 100.0, vec![set(queue, percent.to_string())]);
                for donor in &donors {
                    let has = stated(capacity(donor, label), 0);
                    let given = number(excess.min(has - 1.0));
                    if given > 0.0 {
                        excess -= given;
                        changes.push(set(donor, number(has - given).to_string()));
                    }
                }
                (number(excess) <= 0.0).then_some(changes)
            }
            Part::Absolute(_) => {
                let amounts = |queue: &Queue| {
                    Resources::from_fn(types, |i| stated(capacity(queue, label), i) as i64)
                };
                let counted = |i: usize| if i < self.measure.width() { amount.get(i) } else { 0 };
                let own = amounts(queue).max_each(&Resources::from_fn(types, counted));
                let mut changes = vec![set(queue, self.spell(&own, 0))];
                if !donors.is_empty() {
                    // A parent that gave some up would leave its children with more than it has.
                    let spare = |donor: &&Queue| &amounts(donor) - &(&own - &amounts(queue));
                    let has_enough = |donor: &&&Queue| {
                        donor.is_leaf
                            && spare(donor).memory > 0
                            && Resources::default().fits_in(&spare(donor))
                    };
                    let donor = donors.iter().find(has_enough)?;
                    changes.push(set(donor, self.spell(&spare(donor), 0)));
                }
                Some(changes)
            }
        }
    }
}
