//! Who has the room, as far as the one who asks may know.

use heddle_model::{AppId, Caller, Holder, Holding, Resources};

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

/// The one who asks.
pub struct Viewer<'a> {
    sight: &'a dyn Fn(AppId) -> Sight,
    /// Who they are, if they may move the application that they ask about.
    mover: Option<&'a Caller>,
}

impl<'a> Viewer<'a> {
    pub fn new(sight: &'a dyn Fn(AppId) -> Sight, mover: Option<&'a Caller>) -> Viewer<'a> {
        Viewer { sight, mover }
    }

    pub(super) fn mover(&self) -> Option<&'a Caller> {
        self.mover
    }

    pub(super) fn sees(&self, app: &App, least: Sight) -> bool {
        (self.sight)(app.id) >= least
    }

    /// The largest of those that the viewer may see in full, then the oldest of those that they see
    /// at `least`, and then the rest as one.
    pub(super) fn holders<'b>(
        &self,
        cluster: &Cluster,
        holdings: impl Iterator<Item = (&'b App, Resources)>,
        least: Sight,
    ) -> Vec<Holder> {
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
                let holding = amount.map(|amount| holding(cluster, app, amount));
                holders.push(Holder::App { id: app.id, user, queue, holding });
            } else {
                others += 1;
                sum = sum.zip(amount).map(|(sum, amount)| &sum + &amount);
            }
        }
        holders.extend((others > 0).then_some(Holder::Others { apps: others, amount: sum }));
        holders
    }

    /// Those of `apps` that have containers in a partition.
    pub(super) fn running<'b>(
        &self,
        cluster: &Cluster,
        apps: impl Iterator<Item = &'b App>,
        id: PartitionId,
    ) -> Vec<Holder> {
        let holdings = apps.map(|app| (app, cluster.app_tally(app, id).allocated()));
        self.holders(cluster, holdings.filter(|(_, amount)| !amount.is_zero()), Sight::Listed)
    }

    /// The leaves below `top`, those furthest over their shares first, and then the applications.
    pub(super) fn holders_under(
        &self,
        cluster: &Cluster,
        top: &Queue,
        id: PartitionId,
    ) -> Vec<Holder> {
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
            .chain(self.running(cluster, cluster.apps_under(top), id))
            .collect()
    }
}

fn holding(cluster: &Cluster, app: &App, amount: Resources) -> Holding {
    let containers = cluster.containers_of(app.key);
    let master = containers.clone().find(|own| own.is_master).map(|own| own.size.min_each(&amount));
    let oldest = containers.map(|own| own.created).min().unwrap_or(cluster.now());
    Holding { amount, master: master.unwrap_or_default(), held: cluster.now().since(oldest) }
}
