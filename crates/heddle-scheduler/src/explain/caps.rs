//! The values that lift queues' maximums.

use heddle_model::settings::{Part, Share};
use heddle_model::{QueuePath, Resources, SettingChange};

use super::changes::in_partition;
use crate::Scheduler;
use crate::queues::Portion;
use crate::state::{App, PartitionId, Queue, Request};

impl Scheduler {
    /// Raises each maximum on the application's path that is too low for all that waits under
    /// `binding`, as far as the partition has room for that.
    pub(super) fn lift_caps(
        &self,
        app: &App,
        request: &Request,
        binding: &QueuePath,
    ) -> Vec<SettingChange> {
        let Some(binding) = self.queues.at(binding.as_str()) else { return Vec::new() };
        let (partition, root) = (request.partition, &self.queues[self.queues.root]);
        let free = &self.partitions[partition].size - &root.accounts[partition].tally.allocated();
        let within_reach = |more: Resources| more.min_each(&free).max_each(&request.size);
        let shared = within_reach(Self::demand_of(self.apps_under(binding), partition));
        let own = within_reach(Self::demand_of(self.apps_under(app.leaf), partition));
        self.raise_caps(app, partition, |queue| {
            let more = if queue.depth <= self.queues[binding].depth { &shared } else { &own };
            &queue.accounts[partition].tally.used + more
        })
    }

    /// Raises each maximum on the application's path that is below what is `wanted` there.
    pub(super) fn raise_caps(
        &self,
        app: &App,
        partition: PartitionId,
        wanted: impl Fn(&Queue) -> Resources,
    ) -> Vec<SettingChange> {
        let root = &self.queues[self.queues.root];
        let path: Vec<&Queue> = self.queues.upward(app.leaf).collect();
        if self.fair().is_some() {
            let change = |queue: &&Queue| {
                let (cap, wanted) = (self.cap(queue, partition), wanted(queue));
                let (origin, new) = (&queue.settings.fair.maximum.origin, cap.max_each(&wanted));
                let value = || self.spell(&new, i64::MAX);
                (new != *cap).then(|| self.change_in(queue, "maxResources", origin, value()))
            };
            return path.iter().filter_map(change).collect();
        }
        // A Capacity maximum is a part of the parent's, so they are worked out from the top down.
        let (mut above, mut changes) = (self.cap_portion(root, partition).clone(), Vec::new());
        let label = &self.partitions[partition].label;
        for queue in path.into_iter().rev().skip(1) {
            let (maximum, wanted) =
                (&queue.settings_in(label).maximum, wanted(queue).min_each(&above.amount));
            let mut cap = self.cap_under(&above, partition, &maximum.value);
            if !self.measure.fits(&wanted, &cap.amount) {
                let (share, value) = self.maximum_for(&wanted, &maximum.value, &above, partition);
                let name = in_partition(label, "maximum-capacity");
                changes.insert(0, self.change_in(queue, &name, &maximum.origin, value));
                cap = self.cap_under(&above, partition, &share);
            }
            above = cap;
        }
        changes
    }

    /// The least maximum of the same kind as `current` that holds `wanted`, and its text.
    fn maximum_for(
        &self,
        wanted: &Resources,
        current: &Share,
        above: &Portion,
        partition: PartitionId,
    ) -> (Share, String) {
        let cap = |share: &Share| self.cap_under(above, partition, share).amount;
        if let Share::Uniform(_) = current {
            let holds =
                |&percent: &u8| self.measure.fits(wanted, &cap(&Share::percent(percent.into())));
            let percent = (1..100).find(holds).unwrap_or(100);
            return (Share::percent(percent.into()), percent.to_string());
        }
        let present = cap(current);
        let amounts = Resources::from_fn(self.measure.types.all().len(), |i| {
            let least = if i < self.measure.width() { wanted.get(i) } else { 0 };
            match current.part(i) {
                Part::Absolute(0) => 0,
                Part::Absolute(amount) => amount.max(least),
                Part::Percent(_) | Part::Weight(_) => present.get(i).max(least),
            }
        });
        (Share::Each(amounts.amounts().map(Part::Absolute).collect()), self.spell(&amounts, 0))
    }
}
