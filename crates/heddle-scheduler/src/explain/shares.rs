//! How much share a queue needs, or how much of a partition.

use heddle_model::settings::FairPolicy;
use heddle_model::{Label, Resources, SettingChange};

use super::siblings::capacity;
use crate::Scheduler;
use crate::measure::scale;
use crate::state::{App, PartitionId, Queue, Request};

impl Scheduler {
    /// Under `fair` a queue has a share of memory alone.
    pub(crate) fn is_within(&self, amount: &Resources, share: &Resources) -> bool {
        match self.fair() {
            Some(_) => amount.memory <= share.memory && self.measure.share(amount, share) <= 1.0,
            None => self.measure.fits(amount, share),
        }
    }

    /// Raises the nearest share on the path that is too small, and whose siblings have room to give:
    /// for the whole request, but to no more than half of what the siblings are due.
    pub(crate) fn raise_share(&self, app: &App, request: &Request) -> Vec<SettingChange> {
        let (partition, leaf) = (request.partition, &self.queues[app.leaf]);
        // A Fair application's share is an even part of its leaf's.
        let divides = self.fair().is_some() && leaf.policy.fair != FairPolicy::Fifo;
        let even = (&app.accounts[partition].usage.allocated + &request.size).times(if divides {
            leaf.parallel_apps.into()
        } else {
            0
        });
        let raise = |queue: &Queue| {
            let parent = &self.queues[queue.parent?];
            let (own, above) = (&queue.accounts[partition], &parent.accounts[partition]);
            let (has, whole) = (own.tally.allocated(), self.guarantee(parent, partition));
            let least = (&has + &request.size).max_each(&even);
            if above.tally.allocated() == has
                || self.is_within(&least, self.guarantee(queue, partition))
            {
                return None;
            }
            let half_way =
                (&has + whole).map(|amount| amount / 2).min_each(self.cap(queue, partition));
            let wanted = (&has + &request.size.times(request.count.into()))
                .min_each(&half_way)
                .max_each(&least);
            let part = |percent: u8| match self.fair() {
                None => scale(
                    &self.partitions[partition].size,
                    f32::from(percent) / 100.0
                        * self.guaranteed_portion(parent, partition).fraction,
                ),
                Some(_) => whole.map(|amount| amount.saturating_mul(percent.into()) / 100),
            };
            let percent = (1..100).find(|&percent| self.is_within(&wanted, &part(percent)))?;
            self.set_share(queue, partition, percent, &self.measure.round_up(&wanted))
        };
        // Else every level needs more. Under Fair the room may then come from its own leaf.
        let has =
            if divides { Resources::default() } else { leaf.accounts[partition].tally.allocated() };
        let within =
            || self.raise_guarantee(app, partition, &(&has + &request.size).max_each(&even));
        self.queues.upward(app.leaf).find_map(raise).or_else(within).unwrap_or_default()
    }

    /// Gives each queue on the path that has nothing of a partition an even part of its parent.
    pub(super) fn give_partition(&self, app: &App, partition: PartitionId) -> Vec<SettingChange> {
        let (label, path) =
            (&self.partitions[partition].label, Vec::from_iter(self.queues.upward(app.leaf)));
        let (mut whole, mut changes) = (self.partitions[partition].size.clone(), Vec::new());
        for queue in path.into_iter().rev().skip(1) {
            if capacity(queue, label).is_some() {
                whole = self.guarantee(queue, partition).clone();
                continue;
            }
            let sharers = 1 + self.siblings(queue).filter(|q| capacity(q, label).is_some()).count();
            let percent = (100 / sharers).max(1) as u8;
            whole = whole.map(|amount| amount.saturating_mul(percent.into()) / 100);
            match self.set_share(queue, partition, percent, &whole) {
                Some(more) => changes.extend(more),
                None => return Vec::new(),
            }
        }
        changes
    }

    /// Gives a leaf a share of `wanted`. An ancestor that has less gets twice that, to
    /// leave its other children some.
    pub(crate) fn raise_guarantee(
        &self,
        app: &App,
        partition: PartitionId,
        wanted: &Resources,
    ) -> Option<Vec<SettingChange>> {
        let (total, path) =
            (&self.partitions[partition].size, Vec::from_iter(self.queues.upward(app.leaf)));
        let (mut above, mut changes) = (1.0, Vec::new());
        for pair in path.windows(2).rev() {
            let [own, parent] =
                [pair[0], pair[1]].map(|queue| self.guaranteed_portion(queue, partition).fraction);
            let part = if parent > 0.0 { own / parent } else { 0.0 };
            let holds =
                |part: f32, amount: &Resources| self.is_within(amount, &scale(total, part * above));
            let amount = wanted.times(if pair[0].is_leaf { 1 } else { 2 });
            if holds(part, &amount) {
                above *= part;
                continue;
            }
            let percent =
                |amount| (1..100).find(|&percent| holds(f32::from(percent) / 100.0, amount));
            let Some(percent) = percent(&amount) else {
                // It cannot have twice as much, so what it has must do.
                above *= holds(part, wanted).then_some(part)?;
                continue;
            };
            changes.extend(self.set_share(pair[0], partition, percent, &amount)?);
            above *= f32::from(percent) / 100.0;
        }
        Some(changes)
    }

    /// Adds a label to each list on the path that lacks it.
    pub(super) fn open_partition(&self, app: &App, label: &Label) -> Vec<SettingChange> {
        let closed = self.queues.upward(app.leaf).filter(|queue| !queue.may_use(label));
        let changes = closed.map(|queue| {
            let list = &queue.settings.accessible_labels;
            let names = list.value.iter().flatten().chain([label]).map(Label::as_str);
            SettingChange::new(list.origin.clone(), names.collect::<Vec<_>>().join(","))
        });
        let mut changes: Vec<SettingChange> = changes.collect();
        changes.dedup();
        changes
    }
}
