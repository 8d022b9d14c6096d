//! What lifts a limit. What a higher limit allows goes first to those ahead in the line, so each value
//! covers them too.

use std::cmp::Reverse;

use heddle_model::{QueuePath, Remedy, RemedyKind, Resources, SettingChange};

use super::{Case, Sight, Viewer};
use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::{App, RunningLimit, Stage};
use crate::nodes::PartitionId;
use crate::queues::Queue;

/// What the active ones of `apps` ask for in a partition.
pub(crate) fn demand_of<'a>(apps: impl Iterator<Item = &'a App>, id: PartitionId) -> Resources {
    apps.filter(|app| app.is_active()).map(|app| app.pending_in(id)).sum()
}

/// What the AMs of a leaf, and those of one user in it, hold once the line has reached one.
pub(crate) struct MasterNeeds {
    pub queue: Resources,
    pub user: Resources,
}

impl MasterNeeds {
    pub fn up_to(cluster: &Cluster, app: &App) -> MasterNeeds {
        let (leaf, id) = (cluster.leaf(app), app.master.partition);
        let place = |app: &App| (Reverse(app.priority), app.id);
        let in_line = cluster.apps_in(leaf).filter(|other| {
            let may_run = other.stage != Stage::OverRunningLimit || app.stage == other.stage;
            let will_count =
                other.master.is_managed || !cluster.policy.counts_masters_once_placed();
            let is_ahead = other.master.partition == id && place(other) <= place(app);
            may_run && will_count && is_ahead && !cluster.ledger[other.key].has_master_counted
        });
        let own = in_line.clone().filter(|other| other.user == app.user);
        MasterNeeds {
            queue: &cluster.account(leaf, id).used_by_masters
                + &in_line.map(|a| &a.master.size).sum(),
            user: &cluster.user(app).accounts[id].used_by_masters
                + &own.map(|a| &a.master.size).sum(),
        }
    }
}

impl<'a> Case<'a, '_> {
    /// The queue that a reason names.
    pub(super) fn queue_at(self, path: &QueuePath) -> &'a Queue {
        self.cluster.queues.at(path.as_str()).expect("a reason names a queue that exists")
    }

    /// There is no change unless the reason is one that a setting can remove.
    pub(super) fn lift(self, reason: &Reason) -> Vec<SettingChange> {
        match reason {
            Reason::ParallelApps { .. } => self.lift_running_limits(),
            Reason::QueueCap { queue, .. } | Reason::OnlyMasters { queue, .. } => {
                self.lift_caps(self.queue_at(queue))
            }
            _ => self.cluster.policy.lift(self.cluster, self.app, self.request, reason),
        }
    }

    fn lift_running_limits(self) -> Vec<SettingChange> {
        let Case { cluster, app, .. } = self;
        let change = |limit: RunningLimit| {
            let current = limit.setting(cluster)?.value;
            let ahead = cluster.apps.over_running_limit().take_while(|other| other.id <= app.id);
            let waiting =
                ahead.filter(|other| RunningLimit::over(cluster, other).any(|its| its == limit));
            let needed = Some(limit.running(cluster) + waiting.count() as u32)
                .filter(|&needed| current < needed)?;
            cluster.policy.set_running_limit(cluster, &limit, needed)
        };
        RunningLimit::over(cluster, app).filter_map(change).collect()
    }

    /// Raises each maximum on the application's path that is too low for all that waits under
    /// `binding`, as far as the partition has room for that.
    fn lift_caps(self, binding: &Queue) -> Vec<SettingChange> {
        let (Case { cluster, app, request, .. }, id) = (self, self.request.partition);
        let free = cluster.size(id) - &cluster.tally(cluster.root(), id).allocated();
        let [shared, own] = [binding, cluster.leaf(app)].map(|top| {
            demand_of(cluster.apps_under(top), id).min_each(&free).max_each(&request.size)
        });
        let wanted = |queue: &Queue| {
            &cluster.tally(queue, id).used
                + if queue.depth <= binding.depth { &shared } else { &own }
        };
        cluster.policy.raise_caps(cluster, app, id, &wanted)
    }

    /// Enough of the leaf's applications that run no task and ask for none, if it has so many.
    pub(super) fn end_idle_masters(self, viewer: &Viewer) -> Option<Remedy> {
        let Case { cluster, app, .. } = self;
        let (leaf, id, measure) = (cluster.leaf(app), app.master.partition, &cluster.measure);
        let limits = cluster.policy.master_limits(cluster, leaf, id, cluster.user(app).weight)?;
        let user_limit = limits.user.as_ref().unwrap_or(cluster.nodes.size());
        let (mut needs, mut apps) = (MasterNeeds::up_to(cluster, app), Vec::new());
        for idle in cluster.apps_in(leaf).filter(|other| {
            let has_no_work = cluster.containers.count_of(other.key) == 1 && other.pending == 0;
            other.has_master_in(id) && has_no_work && viewer.sees(other, Sight::Full)
        }) {
            if idle.user == app.user {
                needs.user -= &idle.master.size;
            } else if measure.fits(&needs.queue, &limits.queue) {
                continue;
            }
            needs.queue -= &idle.master.size;
            apps.push(idle.id);
            if measure.fits(&needs.queue, &limits.queue) && measure.fits(&needs.user, user_limit) {
                return Some(Remedy { apps, ..Remedy::of(RemedyKind::EndApps) });
            }
        }
        None
    }
}
