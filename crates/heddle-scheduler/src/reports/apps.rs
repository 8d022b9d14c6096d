//! The figures of one application.

use std::time::Duration;

use heddle_model::{
    AppDetail, Ask, Label, Location, PartitionLoad, PartitionUsage, RequestKey, Resources, Usage,
};

use super::Reports;
use super::queues::is_shown;
use crate::containers::Container;
use crate::demand::{AppKey, AskRules};

impl<'a> Reports<'a> {
    /// How many containers a request waits for, with their size and label.
    pub fn request(self, app: AppKey, key: RequestKey) -> Option<(u32, &'a Resources, &'a Label)> {
        let request = self.0.apps[app].requests.get(&key)?;
        Some((request.count, &request.size, self.0.label(request.partition)))
    }

    /// What an application waits for in all partitions.
    pub fn pending(self, app: AppKey) -> Resources {
        self.0.apps[app].waiting().map(|(_, own)| own.size.times(own.count.into())).sum()
    }

    /// The sum over all partitions.
    pub fn usage(self, key: AppKey) -> Usage {
        let mut sum = Usage::default();
        self.0.ledger[key].accounts.iter().for_each(|(_, account)| sum += &account.usage());
        sum
    }

    /// Whether an application's AM has a container, or needs none.
    pub fn has_started(self, key: AppKey) -> bool {
        self.0.apps[key].is_active() && !self.0.apps[key].master.is_awaited
    }

    /// What an application has and wants, in each partition in which that is anything.
    pub fn loads(self, key: AppKey) -> Vec<(Label, PartitionLoad)> {
        let load = |id| {
            let mut load = PartitionLoad {
                usage: self.0.ledger[key].accounts[id].usage(),
                ..Default::default()
            };
            for (_, request) in self.0.apps[key].waiting().filter(|(_, own)| own.partition == id) {
                load.pending_containers += u64::from(request.count);
                load.pending += &request.size.times(request.count.into());
            }
            (load != PartitionLoad::default()).then(|| (self.0.label(id).clone(), load))
        };
        self.0.nodes.partition_ids().filter_map(load).collect()
    }

    /// What an application has as a fraction of its queue's guarantee, and of the cluster.
    pub fn usage_fractions(self, key: AppKey) -> (f32, f32) {
        let (cluster, app) = (self.0, &self.0.apps[key]);
        let share = |total| cluster.measure.share(&cluster.ledger[key].allocated(), total) as f32;
        (
            share(cluster.guarantee(cluster.leaf(app), app.master.partition)),
            share(cluster.nodes.size()),
        )
    }

    /// How much more the application could be given.
    pub fn headroom(self, key: AppKey) -> Resources {
        self.0.policy.headroom(self.0, &self.0.apps[key])
    }

    /// The most that a container of this application may have now.
    pub fn largest_container_of(self, key: AppKey) -> Resources {
        AskRules::of(self.0, &self.0.apps[key]).largest_container()
    }

    /// The size that a container of this application would get, if it may have it.
    pub fn allowed_size(self, key: AppKey, size: &Resources) -> Option<Resources> {
        AskRules::of(self.0, &self.0.apps[key]).resized(size)
    }

    /// The longest that an application may live in its queue.
    pub fn max_lifetime(self, key: AppKey) -> Option<Duration> {
        self.0.leaf(&self.0.apps[key]).settings.leaf.max_lifetime
    }

    /// The size of the cluster that an AM is told: the healthy nodes that have its queue's default
    /// label or, if the queue has none, all of them.
    pub fn node_count_for(self, key: AppKey) -> u32 {
        let label = self.0.leaf(&self.0.apps[key]).settings.default_label.as_ref();
        label
            .filter(|label| !label.is_default())
            .map_or(self.0.nodes.count(), |l| self.node_count_in(l))
    }

    /// The label that a container was asked for with.
    pub fn asked_label(self, container: &Container) -> &'a Label {
        self.0.label(container.asked_for)
    }

    pub fn blacklist(self, key: AppKey) -> Vec<Location> {
        let blacklist = &self.0.apps[key].blacklist;
        let hosts = blacklist.hosts.iter().cloned().map(Location::Host);
        hosts.chain(blacklist.racks.iter().cloned().map(Location::Rack)).collect()
    }

    pub fn app_detail(self, key: AppKey, with_asks: bool) -> AppDetail {
        let (cluster, app) = (self.0, &self.0.apps[key]);
        let mut asks = Vec::new();
        for (at, request) in app.waiting().filter(|_| with_asks) {
            let row = |location, count, relax_locality| Ask {
                location,
                relax_locality,
                label: Some(cluster.label(request.partition).clone()),
                ..Ask::anywhere(at.key, request.size.clone(), count)
            };
            let (hosts, racks) = (request.hosts.iter(), request.racks.iter());
            asks.extend(hosts.map(|(host, &count)| row(Location::Host(host.clone()), count, true)));
            asks.extend(racks.map(|(rack, r)| row(Location::Rack(rack.clone()), r.count, r.relax)));
            asks.push(row(Location::Any, request.count, request.relax));
        }
        let partitions = cluster.nodes.partition_ids().map(|id| {
            let Usage { allocated, reserved, .. } = cluster.ledger[key].accounts[id].usage();
            let masters = if id == app.master.partition {
                app.master.size.clone()
            } else {
                Resources::default()
            };
            PartitionUsage {
                label: cluster.label(id).clone(),
                allocated,
                reserved,
                pending: app.pending_in(id),
                masters,
            }
        });
        AppDetail { asks, partitions: partitions.filter(is_shown).collect() }
    }
}
