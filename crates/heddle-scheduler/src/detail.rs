//! The figures of queues, users and applications that only the REST API and the metrics show.

use std::collections::BTreeMap;

use heddle_model::settings::QueueSettings;
use heddle_model::{
    AppDetail, Ask, Location, MasterShare, PartitionUsage, QueueDetail, QueuePath, Resources,
    UserReport,
};

use crate::admission::Outlook;
use crate::state::{AppKey, PartitionId, QueueKey, Stage, UserKey};
use crate::{Inquiry, Scheduler};

/// The default partition is always shown.
fn is_shown(usage: &PartitionUsage) -> bool {
    let amounts = [&usage.allocated, &usage.held, &usage.pending, &usage.masters];
    usage.label.is_default() || !amounts.into_iter().all(Resources::is_zero)
}

impl Scheduler {
    pub fn queue_details(&self) -> BTreeMap<QueuePath, QueueDetail> {
        let inquiry = self.inquiry();
        let detail =
            |key: QueueKey| (self.queues[key].path().clone(), self.queue_detail(key, &inquiry));
        self.queues.all().into_iter().map(detail).collect()
    }

    pub fn detail_of_queue(&self, path: &QueuePath) -> Option<QueueDetail> {
        Some(self.queue_detail(self.queues.at(path.as_str())?, &self.inquiry()))
    }

    /// What a user who weighs 1 may hold of the default partition in a Capacity leaf.
    pub fn most_for_one_user(&self, path: &QueuePath) -> Option<Resources> {
        let leaf = &self.queues[self.queues.at(path.as_str())?];
        (leaf.is_leaf && self.fair().is_none()).then(|| {
            let ceiling = self.user_ceiling(leaf, &self.lanes[PartitionId::DEFAULT.0]);
            ceiling.min_each(self.cap(leaf, PartitionId::DEFAULT))
        })
    }

    fn queue_detail(&self, key: QueueKey, inquiry: &Inquiry<'_>) -> QueueDetail {
        let queue = &self.queues[key];
        let (mut waiting, mut active_of_user) = (BTreeMap::new(), BTreeMap::new());
        for &app in queue.apps.values() {
            if let Some(reason) = inquiry.first_reason(app) {
                *waiting.entry(reason.name()).or_default() += 1;
            }
            let app = &self.apps[app];
            *active_of_user.entry(app.user).or_default() += u32::from(app.stage == Stage::Active);
        }
        let active_apps = active_of_user.values().sum();
        let declared = self.partition_ids().filter(|&id| self.partitions[id].declared);
        let user = |user: &UserKey| self.user_report(key, *user, active_of_user[user]);
        QueueDetail {
            settings: QueueSettings::clone(&queue.settings),
            is_dynamic: queue.dynamic,
            maximum: self.cap(queue, PartitionId::DEFAULT).clone(),
            active_apps,
            inactive_apps: queue.apps.len() as u32 - active_apps,
            asking_apps: queue.users.values().map(|&user| self.users[user].asking_apps).sum(),
            waiting,
            max_apps: self.max_apps(queue),
            max_apps_per_user: self.max_apps_per_user(queue),
            masters: declared.map(|partition| self.master_share(key, partition)).collect(),
            users: queue.users.values().map(user).collect(),
        }
    }

    fn master_share(&self, key: QueueKey, partition: PartitionId) -> MasterShare {
        let queue = &self.queues[key];
        let (limit, user_limit) = match self.fair() {
            _ if !queue.is_leaf => Default::default(),
            Some(_) => {
                let limit = self.fair_am_limit(queue, Outlook::NOW);
                let limit = limit.unwrap_or_else(|| self.cluster_size());
                (limit.clone(), limit)
            }
            None => (self.queue_am_limit(key, partition), self.user_am_limit(key, partition, 1.0)),
        };
        MasterShare { used: queue.accounts[partition].used_by_masters.clone(), limit, user_limit }
    }

    fn user_report(&self, leaf: QueueKey, key: UserKey, active_apps: u32) -> UserReport {
        let user = &self.users[key];
        let partitions = user.accounts.iter().map(|(partition, account)| PartitionUsage {
            label: self.partitions[partition].label.clone(),
            allocated: account.tally.allocated(),
            held: account.tally.held.clone(),
            pending: Resources::default(),
            masters: account.used_by_masters.clone(),
        });
        UserReport {
            name: user.name.clone(),
            weight: user.weight,
            is_active: user.asking_apps > 0,
            active_apps,
            inactive_apps: user.apps - active_apps,
            limit: self.weighted(self.user_limit(&self.queues[leaf], PartitionId::DEFAULT.0), user),
            partitions: partitions.filter(is_shown).collect(),
        }
    }

    pub fn app_detail(&self, key: AppKey) -> AppDetail {
        let app = &self.apps[key];
        let mut asks = Vec::new();
        for (&key, request) in app.requests.iter().filter(|(_, request)| request.count > 0) {
            let label = Some(self.partitions[request.partition].label.clone());
            let row = |location, count, relax_locality| Ask {
                location,
                relax_locality,
                label: label.clone(),
                ..Ask::anywhere(key, request.size.clone(), count)
            };
            let hosts = request.hosts.iter();
            asks.extend(hosts.map(|(host, &count)| row(Location::Host(host.clone()), count, true)));
            let racks = request.racks.iter();
            asks.extend(racks.map(|(rack, r)| row(Location::Rack(rack.clone()), r.count, r.relax)));
            asks.push(row(Location::Any, request.count, request.relax));
        }
        let partitions = app.accounts.iter().map(|(partition, account)| PartitionUsage {
            label: self.partitions[partition].label.clone(),
            allocated: account.usage.allocated.clone(),
            held: account.usage.held.clone(),
            pending: app.pending_in(partition),
            masters: app.master_size.times((partition == app.master_partition).into()),
        });
        AppDetail { asks, partitions: partitions.filter(is_shown).collect() }
    }

    /// What an application has as a fraction of its queue's guarantee, and of the cluster.
    pub fn usage_fractions(&self, key: AppKey) -> (f32, f32) {
        let (app, allocated) = (&self.apps[key], self.usage(key).allocated);
        let guarantee = self.guarantee(&self.queues[app.leaf], app.master_partition);
        let share = |total: &Resources| self.measure.share(&allocated, total) as f32;
        (share(guarantee), share(&self.cluster_size()))
    }

    pub fn blacklist(&self, key: AppKey) -> Vec<Location> {
        let app = &self.apps[key];
        let hosts = app.banned_hosts.iter().cloned().map(Location::Host);
        hosts.chain(app.banned_racks.iter().cloned().map(Location::Rack)).collect()
    }
}
