//! A reason in full: its figures, its setting, who has the room, and the remedies. A reason that
//! has no arm in one of these goes without that part.

use heddle_model::settings::STARTUP_WAIT_KEY;
use heddle_model::{
    Holder, Label, Obstacle, Origin, Quantity, Remedy, RemedyKind, Resources, SettingChange, words,
};

use super::{Case, Sight, Viewer};
use crate::Reason;
use crate::cluster::{Cluster, Phase};

pub(super) fn setting_of(cluster: &Cluster, reason: &Reason) -> Option<Origin> {
    match reason {
        Reason::ParallelApps { origin, .. }
        | Reason::AmShare { origin, .. }
        | Reason::UserLimit { origin, .. }
        | Reason::QueueCap { origin, .. }
        | Reason::OnlyMasters { origin, .. }
        | Reason::NoAccess { origin, .. } => Some((*origin).clone()),
        Reason::Recovering => Some(cluster.settings.origin(STARTUP_WAIT_KEY)),
        _ => cluster.policy.setting_of(cluster, reason),
    }
}

impl Case<'_, '_> {
    pub(super) fn obstacle(self, reason: &Reason, viewer: &Viewer) -> Obstacle {
        Obstacle {
            holders: self.holders(reason, viewer),
            remedies: self.remedies(reason, viewer).into_iter().flatten().collect(),
            ..self.bare_obstacle(reason)
        }
    }

    /// The parts that need no look at other applications.
    pub(super) fn bare_obstacle(self, reason: &Reason) -> Obstacle {
        let (cluster, scarce) = (self.cluster, self.scarce(reason));
        Obstacle {
            figures: self.figures(reason),
            scarce: scarce.map(|index| cluster.measure.types.plain_name(index).to_owned()),
            setting: setting_of(cluster, reason),
            until: match (cluster.phase, reason) {
                (Phase::Recovering(until), Reason::Recovering) => {
                    Some(cluster.clock.date_of(until))
                }
                _ => None,
            },
            ..Obstacle::new(reason.code(), self.inquiry.words_of(reason, scarce))
        }
    }

    fn figures(self, reason: &Reason) -> Option<(Quantity, Quantity)> {
        let (used, limit): (&Resources, &Resources) = match reason {
            Reason::ParallelApps { queue, user, limit, .. } => {
                let ledger = &self.cluster.ledger;
                let running = queue.map_or(ledger.running_apps_of(user), |path| {
                    ledger[self.queue_at(path).key].running_apps
                });
                return Some((Quantity::Apps(running), Quantity::Apps(*limit)));
            }
            Reason::AmShare { used, limit, .. } | Reason::UserLimit { used, limit, .. } => {
                (used, limit)
            }
            Reason::QueueCap { used, cap, .. } => (used, cap),
            Reason::PartitionFull { used, size, .. } | Reason::Exhausted { used, size, .. } => {
                (used, size)
            }
            _ => return None,
        };
        Some((Quantity::Resources(used.clone()), Quantity::Resources(limit.clone())))
    }

    fn holders(self, reason: &Reason, viewer: &Viewer) -> Vec<Holder> {
        let (Case { cluster, app, .. }, id) = (self, self.request.partition);
        let in_leaf = cluster.apps_in(cluster.leaf(app));
        match reason {
            Reason::ParallelApps { queue, user, .. } => {
                let top = queue.map_or(cluster.root(), |queue| self.queue_at(queue));
                let running = cluster.apps_under(top).filter(|other| {
                    other.stage.is_running()
                        && (queue.is_some() || cluster.user(other).name == **user)
                });
                viewer.holders(
                    cluster,
                    running.map(|other| (other, cluster.ledger[other.key].allocated())),
                    Sight::Listed,
                )
            }
            Reason::AmShare { user, .. } => {
                let counted = in_leaf.filter(|other| {
                    cluster.ledger[other.key].has_master_counted
                        && other.master.partition == app.master.partition
                        && (user.is_none() || other.user == app.user)
                });
                viewer.holders(
                    cluster,
                    counted.map(|other| (other, other.master.size.clone())),
                    Sight::Listed,
                )
            }
            Reason::UserLimit { .. } => {
                viewer.running(cluster, in_leaf.filter(|other| other.user == app.user), id)
            }
            Reason::QueueCap { queue, .. } | Reason::OnlyMasters { queue, .. } => {
                viewer.holders_under(cluster, self.queue_at(queue), id)
            }
            Reason::PartitionFull { .. } | Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                viewer.holders_under(cluster, cluster.root(), id)
            }
            Reason::Reserved => {
                let all = cluster
                    .apps
                    .iter()
                    .map(|other| (other, cluster.ledger[other.key].accounts[id].usage().reserved));
                viewer.holders(
                    cluster,
                    all.filter(|(_, reserved)| !reserved.is_zero()),
                    Sight::Full,
                )
            }
            Reason::Behind => {
                let blocker = self
                    .blocker()
                    .map(|(Case { app, .. }, _)| (app, cluster.app_tally(app, id).allocated()));
                viewer.holders(cluster, blocker.into_iter(), Sight::Full)
            }
            _ => Vec::new(),
        }
    }

    fn remedies(self, reason: &Reason, viewer: &Viewer) -> Vec<Option<Remedy>> {
        let Case { cluster, app, request, .. } = self;
        let lift = || Remedy::set(self.lift(reason));
        let relax = |text| Some(Remedy::new(RemedyKind::Relax, text));
        let add_nodes = || Some(self.add_nodes());
        match reason {
            Reason::ParallelApps { .. }
            | Reason::UserLimit { .. }
            | Reason::QueueCap { .. }
            | Reason::NoCapacity { .. }
            | Reason::Locality { .. } => vec![lift()],
            Reason::AmShare { .. } => {
                let grown = || Remedy::set(cluster.policy.grow_for_masters(cluster, app)?);
                // A larger queue is better than a share that leaves nothing for tasks.
                let lifted = lift();
                let is_whole = |change: &SettingChange| {
                    change.value.parse().is_ok_and(|share: f64| !(0.0..1.0).contains(&share))
                };
                let takes_all = lifted.as_ref().is_none_or(|own| own.changes.iter().any(is_whole));
                let best = takes_all.then(grown).flatten().or(lifted).or_else(add_nodes);
                vec![best, self.end_idle_masters(viewer)]
            }
            Reason::AmShareFreed => vec![Some(Remedy::of(RemedyKind::Refresh))],
            Reason::OnlyMasters { queue, .. } => vec![
                if reason.is_cap() { lift() } else { add_nodes() },
                self.end_masters(self.queue_at(queue), viewer),
            ],
            Reason::NoAccess { label, .. } => vec![Remedy::set(self.open_label(label))],
            Reason::NoNodes { .. }
            | Reason::PartitionFull { .. }
            | Reason::Reserving { .. }
            | Reason::Reserved => vec![add_nodes()],
            Reason::LargerThanNodes { .. } => {
                vec![self.nearest_node_size().and_then(|size| self.shrink_to(&size)), add_nodes()]
            }
            Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                vec![self.shrink_to(&self.census().nearest), add_nodes()]
            }
            Reason::Behind => match self.blocker() {
                Some((blocker, reason)) if reason.is_cap() => {
                    vec![Remedy::set(blocker.lift(&reason))]
                }
                Some((blocker, _)) => vec![Some(blocker.add_nodes())],
                None => vec![add_nodes()],
            },
            Reason::Urgent { request: key } => {
                let earlier = self.inquiry.cases(app.key).find(|case| case.at.key == *key);
                let remedies = earlier.map(|case| case.remedies(&case.reason(), viewer));
                let is_shared = |remedy: &Remedy| {
                    !matches!(remedy.kind, RemedyKind::Shrink | RemedyKind::Relax)
                };
                remedies.into_iter().flatten().map(|remedy| remedy.filter(is_shared)).collect()
            }
            Reason::Pace => {
                // So many for each heartbeat that the nodes with room serve the application in one.
                let each =
                    app.pending.div_ceil(self.census().paced.max(1) as u64).min(i32::MAX as u64);
                vec![Remedy::set(cluster.policy.assign_more(cluster, each))]
            }
            Reason::Blacklisted if app.master.is_awaited => vec![add_nodes()],
            Reason::Blacklisted => {
                vec![relax("have the application take its nodes off its blacklist"), add_nodes()]
            }
            // A container that is to grow can do so only on its own node.
            Reason::NoAllowedNode if request.port.is_some() => Vec::new(),
            Reason::NoAllowedNode => vec![relax("have the application accept any node")],
            Reason::ImpossibleConstraint { .. }
            | Reason::UnmetConstraint { .. }
            | Reason::ConstrainedNodesFull { .. } => {
                vec![relax("have the application ask without that constraint"), add_nodes()]
            }
            Reason::Silent { .. } => {
                let silent = cluster.nodes.healthy_in(request.partition).filter(|node| !node.live);
                let nodes = Vec::from_iter(silent.map(|node| node.id.clone()).take(20));
                let text = format!("get {} to send heartbeats again", words::some_of(&nodes));
                vec![Some(Remedy { nodes, ..Remedy::new(RemedyKind::RepairNodes, text) })]
            }
            Reason::BlockedHeadroom { .. } | Reason::Recovering | Reason::Turn => Vec::new(),
        }
    }

    /// Adds a label to each list on the path that lacks it.
    fn open_label(self, label: &Label) -> Vec<SettingChange> {
        let closed =
            self.cluster.queues.upward(self.app.leaf).filter(|queue| !queue.may_use(label));
        let mut changes = Vec::from_iter(closed.map(|queue| {
            let list = &queue.settings.accessible_labels;
            let names = list
                .value
                .iter()
                .flat_map(|labels| labels.iter())
                .chain([label])
                .map(Label::as_str);
            SettingChange::new(list.origin.clone(), Vec::from_iter(names).join(","))
        }));
        changes.dedup();
        changes
    }
}
