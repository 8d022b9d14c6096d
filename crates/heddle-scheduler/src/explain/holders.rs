//! Who has the room, as far as the one who asks may know.

use std::cmp::Ordering;

use heddle_model::{AppId, Holder, Resources};

use crate::Scheduler;
use crate::state::{App, PartitionId, QueueKey, Stage};

/// Queues, and applications, that are named for one reason.
const MOST_NAMED: usize = 5;

/// What someone may know of an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Hidden,
    /// Its id, user, queue and state, but nothing of what it has or wants.
    Listed,
    Full,
}

pub(super) struct Viewer<'a>(pub &'a dyn Fn(AppId) -> Sight);

impl Viewer<'_> {
    pub fn sees(&self, app: &App, least: Sight) -> bool {
        (self.0)(app.id) >= least
    }
}

impl Scheduler {
    /// The applications of a queue and of all below it.
    pub(super) fn apps_under(&self, top: QueueKey) -> impl Iterator<Item = &App> {
        let mut unvisited = vec![top];
        let queues = std::iter::from_fn(move || {
            let queue = &self.queues[unvisited.pop()?];
            unvisited.extend(queue.children.iter().filter(|&&key| self.queues[key].app_count > 0));
            Some(queue)
        });
        queues.flat_map(|queue| queue.apps.values().map(|&key| &self.apps[key]))
    }

    /// What the active ones of `apps` ask for in a partition.
    pub(super) fn demand_of<'a>(
        apps: impl Iterator<Item = &'a App>,
        partition: PartitionId,
    ) -> Resources {
        let active = apps.filter(|app| app.stage == Stage::Active);
        active.fold(Resources::default(), |sum, app| &sum + &app.pending_in(partition))
    }

    fn largest_first(&self, a: &Resources, b: &Resources, cluster: &Resources) -> Ordering {
        self.measure.share(b, cluster).total_cmp(&self.measure.share(a, cluster))
    }

    /// The largest of those that the viewer may see in full, then the oldest of those that they see
    /// at `least`, and then the rest as one.
    pub(super) fn app_holders<'a>(
        &self,
        holdings: impl Iterator<Item = (&'a App, Resources)>,
        viewer: &Viewer,
        least: Sight,
    ) -> Vec<Holder> {
        let seen =
            |(app, amount): (&'a App, _)| (app, viewer.sees(app, Sight::Full).then_some(amount));
        let mut all: Vec<(&App, Option<Resources>)> = holdings.map(seen).collect();
        let cluster = self.cluster_size();
        all.sort_by(|(a, has_a), (b, has_b)| {
            let by_size = match (has_a, has_b) {
                (Some(has_a), Some(has_b)) => self.largest_first(has_a, has_b, &cluster),
                _ => has_b.is_some().cmp(&has_a.is_some()),
            };
            by_size.then(a.id.cmp(&b.id))
        });
        let (mut holders, mut others, mut sum) = (Vec::new(), 0, Some(Resources::default()));
        for (app, amount) in all {
            if holders.len() < MOST_NAMED && viewer.sees(app, least) {
                let (user, queue) = (&self.users[app.user].name, self.queues[app.leaf].path());
                holders.push(Holder::App {
                    id: app.id,
                    user: user.clone(),
                    queue: queue.clone(),
                    amount,
                });
            } else {
                others += 1;
                sum = sum.zip(amount).map(|(sum, amount)| &sum + &amount);
            }
        }
        holders.extend((others > 0).then_some(Holder::Others { apps: others, amount: sum }));
        holders
    }

    /// Those of `apps` that have containers in a partition.
    pub(super) fn running_holders<'a>(
        &self,
        apps: impl Iterator<Item = &'a App>,
        partition: PartitionId,
        viewer: &Viewer,
    ) -> Vec<Holder> {
        let holdings = apps.map(|app| (app, app.accounts[partition].usage.allocated.clone()));
        self.app_holders(holdings.filter(|(_, amount)| !amount.is_zero()), viewer, Sight::Listed)
    }

    /// The leaves below `top`, those furthest over their shares first, and then the applications.
    pub(super) fn holders_under(
        &self,
        top: QueueKey,
        partition: PartitionId,
        viewer: &Viewer,
    ) -> Vec<Holder> {
        let below = self.queues.subtree(top).into_iter().skip(1).map(|key| &self.queues[key]);
        let leaves = below.filter(|queue| queue.is_leaf).map(|leaf| {
            let account = &leaf.accounts[partition];
            (leaf.path(), account.tally.allocated(), self.guarantee(leaf, partition))
        });
        let mut leaves: Vec<_> = leaves.filter(|(_, amount, _)| !amount.is_zero()).collect();
        leaves.sort_by_key(|(_, amount, share)| share.memory - amount.memory);
        let queues = leaves.into_iter().take(MOST_NAMED).map(|(path, amount, share)| {
            Holder::Queue { path: path.clone(), amount, share: share.clone() }
        });
        queues.chain(self.running_holders(self.apps_under(top), partition, viewer)).collect()
    }
}
