//! Who has the room, as far as the one who asks may know.

use heddle_model::{AppId, Holder, Resources};

use crate::cluster::Cluster;
use crate::demand::App;
use crate::nodes::PartitionId;
use crate::queues::Queue;

/// How many queues, and how many applications, are named for one reason.
const MOST_NAMED: usize = 5;

/// What someone may know of an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Hidden,
    /// Its id, user, queue and state, but nothing of what it has or wants.
    Listed,
    Full,
}

pub(super) struct Viewer<'a> {
    cluster: &'a Cluster,
    sight: &'a dyn Fn(AppId) -> Sight,
}

impl<'a> Viewer<'a> {
    pub fn new(cluster: &'a Cluster, sight: &'a dyn Fn(AppId) -> Sight) -> Viewer<'a> {
        Viewer { cluster, sight }
    }

    pub fn sees(&self, app: &App, least: Sight) -> bool {
        (self.sight)(app.id) >= least
    }

    /// The largest of those that the viewer may see in full, then the oldest of those that they see
    /// at `least`, and then the rest as one.
    pub fn holders<'b>(
        &self,
        holdings: impl Iterator<Item = (&'b App, Resources)>,
        least: Sight,
    ) -> Vec<Holder> {
        let cluster = self.cluster;
        let mut all = Vec::from_iter(
            holdings.map(|(app, has)| (app, self.sees(app, Sight::Full).then_some(has))),
        );
        let share = |has: &Option<Resources>| {
            has.as_ref().map_or(-1.0, |has| cluster.measure.share(has, cluster.nodes.size()))
        };
        all.sort_by(|(a, has_a), (b, has_b)| {
            share(has_b).total_cmp(&share(has_a)).then(a.id.cmp(&b.id))
        });

        let (mut holders, mut others, mut sum) = (Vec::new(), 0, Some(Resources::default()));
        for (app, amount) in all {
            if holders.len() < MOST_NAMED && self.sees(app, least) {
                let (user, queue) =
                    (cluster.user(app).name.clone(), cluster.leaf(app).path().clone());
                holders.push(Holder::App { id: app.id, user, queue, amount });
            } else {
                others += 1;
                sum = sum.zip(amount).map(|(sum, amount)| &sum + &amount);
            }
        }
        holders.extend((others > 0).then_some(Holder::Others { apps: others, amount: sum }));
        holders
    }

    /// Those of `apps` that have containers in a partition.
    pub fn running<'b>(&self, apps: impl Iterator<Item = &'b App>, id: PartitionId) -> Vec<Holder> {
        let holdings = apps.map(|app| (app, self.cluster.app_tally(app, id).allocated()));
        self.holders(holdings.filter(|(_, amount)| !amount.is_zero()), Sight::Listed)
    }

    /// The leaves below `top`, those furthest over their shares first, and then the applications.
    pub fn holders_under(&self, top: &Queue, id: PartitionId) -> Vec<Holder> {
        let cluster = self.cluster;
        let leaves = cluster.queues.subtree(top).into_iter().skip(1).filter(|queue| queue.is_leaf);
        let leaves = leaves.map(|leaf| {
            (leaf.path(), cluster.tally(leaf, id).allocated(), cluster.guarantee(leaf, id))
        });
        let mut leaves = Vec::from_iter(leaves.filter(|(_, amount, _)| !amount.is_zero()));
        leaves.sort_by_key(|(_, amount, share)| share.memory - amount.memory);
        let holder = |(path, amount, share): (&_, _, &_)| Holder::Queue {
            path: Clone::clone(path),
            amount,
            share: Clone::clone(share),
        };
        leaves
            .into_iter()
            .take(MOST_NAMED)
            .map(holder)
            .chain(self.running(cluster.apps_under(top), id))
            .collect()
    }
}
