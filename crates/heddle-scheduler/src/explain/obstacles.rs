//! A reason in full: its figures, its setting, who has the room, and the remedies. A reason that
//! has no arm in one of these goes without that part.

use heddle_model::settings::STARTUP_WAIT_KEY;
use heddle_model::{
    Holder, Label, Obstacle, Origin, Quantity, Remedy, RemedyKind, Resources, SettingChange,
};

use super::room::list;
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
        let cluster = self.cluster;
        Obstacle {
            figures: self.figures(reason),
            setting: setting_of(cluster, reason),
            until: match (cluster.phase, reason) {
                (Phase::Recovering(until), Reason::Recovering) => {
                    Some(cluster.clock.date_of(until))
                }
                _ => None,
            },
            holders: self.holders(reason, viewer),
            remedies: self.remedies(reason, viewer).into_iter().flatten().collect(),
            ..Obstacle::new(reason.code(), reason.describe(&cluster.measure))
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
                viewer
                    .holders(counted.map(|other| (other, other.master.size.clone())), Sight::Listed)
            }
            Reason::UserLimit { .. } => {
                viewer.running(in_leaf.filter(|other| other.user == app.user), id)
            }
            Reason::QueueCap { queue, .. } | Reason::OnlyMasters { queue, .. } => {
                viewer.holders_under(self.queue_at(queue), id)
            }
            Reason::PartitionFull { .. } | Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                viewer.holders_under(cluster.root(), id)
            }
            Reason::Reserved => {
                let all = cluster
                    .apps
                    .iter()
                    .map(|other| (other, cluster.ledger[other.key].accounts[id].usage().reserved));
                viewer.holders(all.filter(|(_, reserved)| !reserved.is_zero()), Sight::Full)
            }
            Reason::Behind => {
                let blocker = self
                    .blocker()
                    .map(|(Case { app, .. }, _)| (app, cluster.app_tally(app, id).allocated()));
                viewer.holders(blocker.into_iter(), Sight::Full)
            }
            _ => Vec::new(),
        }
    }

    fn remedies(self, reason: &Reason, viewer: &Viewer) -> Vec<Option<Remedy>> {
        let Case { cluster, app, request, .. } = self;
        let lift = |purpose| Remedy::set(purpose, self.lift(reason));
        let say = |kind, text: &str| Some(Remedy::new(kind, text));
        let wait = |text| say(RemedyKind::Wait, text);
        let add_nodes = || Some(self.add_nodes());
        let nodes = cluster.nodes.healthy_in(request.partition);
        match reason {
            Reason::ParallelApps { .. } => vec![lift("let it, and those ahead of it, run")],
            Reason::AmShare { .. } => {
                let purpose = "make room for its AM, and those ahead of it";
                let grown = || Remedy::set(purpose, cluster.policy.grow_for_masters(cluster, app)?);
                let too_long =
                    || wait("wait, or move it: its queue cannot hold the AMs up to it at once");
                vec![lift(purpose).or_else(grown).or_else(too_long), self.end_idle_masters(viewer)]
            }
            Reason::AmShareFreed => {
                vec![say(RemedyKind::Refresh, "run `heddle refresh`, which lets it in now")]
            }
            Reason::UserLimit { .. } => vec![lift("let the user have what they ask for")],
            Reason::QueueCap { .. } => {
                vec![lift("let the queue take the free room that it asks for")]
            }
            Reason::OnlyMasters { queue, .. } => vec![
                lift("give the queue room for tasks").filter(|_| reason.is_cap()),
                self.end_masters(self.queue_at(queue), viewer),
            ],
            Reason::NoAccess { label, .. } => {
                vec![Remedy::set("open the label to it", self.open_label(label))]
            }
            Reason::NoCapacity { .. } => vec![lift("give it capacity on every level")],
            Reason::NoNodes { .. } | Reason::PartitionFull { .. } => vec![add_nodes()],
            Reason::LargerThanNodes { .. } => {
                let nearness = |size| cluster.measure.least_share(size, &request.size);
                let nearest =
                    nodes.map(|node| &node.size).max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
                vec![nearest.and_then(|size| self.shrink_to(size)), add_nodes()]
            }
            Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                vec![self.shrink_to(&self.census().nearest), add_nodes()]
            }
            Reason::Reserving { .. } => vec![wait("wait for containers on those nodes to end")],
            Reason::Reserved => {
                vec![wait("wait until the request that it is kept for has its room"), add_nodes()]
            }
            Reason::Behind => vec![match self.blocker() {
                Some((blocker, reason)) => {
                    let changes = Some(&reason)
                        .filter(|reason| reason.is_cap())
                        .map(|reason| blocker.lift(reason));
                    Remedy::set("make room for both", changes.unwrap_or_default())
                        .or_else(add_nodes)
                }
                None => wait("wait for its turn"),
            }],
            Reason::Urgent { .. } => {
                vec![say(
                    RemedyKind::Other,
                    "remedy that request, or give this one a lower priority number",
                )]
            }
            Reason::Locality { .. } => vec![lift("take any node at the next heartbeats")],
            Reason::Pace => {
                // So many for each heartbeat that the nodes with room serve the application in one.
                let each =
                    app.pending.div_ceil(self.census().paced.max(1) as u64).min(i32::MAX as u64);
                let purpose = "hand out more in each heartbeat, as far as its limits allow";
                vec![Remedy::set(purpose, cluster.policy.assign_more(cluster, each))]
            }
            Reason::Blacklisted if app.master.is_awaited => vec![add_nodes()],
            Reason::Blacklisted => {
                vec![
                    say(
                        RemedyKind::Relax,
                        "have the application take those nodes off its blacklist",
                    ),
                    add_nodes(),
                ]
            }
            Reason::NoAllowedNode if request.port.is_some() => {
                vec![wait("wait for room on the node of the container that is to grow")]
            }
            Reason::NoAllowedNode => vec![say(RemedyKind::Relax, "ask with relaxed locality")],
            Reason::ImpossibleConstraint { constraint, .. }
            | Reason::UnmetConstraint { constraint, .. }
            | Reason::ConstrainedNodesFull { constraint } => {
                self.constraint_remedies(reason, constraint)
            }
            Reason::Silent { .. } => {
                let nodes = Vec::from_iter(
                    nodes.filter(|node| !node.live).map(|node| node.id.clone()).take(20),
                );
                let text = format!("find out why no heartbeat comes from {}", list(&nodes));
                vec![Some(Remedy { nodes, ..Remedy::new(RemedyKind::RepairNodes, text) })]
            }
            _ => vec![wait("wait; this passes by itself")],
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
