//! A reason in full: its figures, its setting, who has the room, and the remedies. A reason that
//! has no arm in one of these goes without that part.

use heddle_model::settings::{CAPACITY_PREFIX, STARTUP_WAIT_KEY};
use heddle_model::{Holder, Obstacle, Origin, Quantity, QueuePath, Remedy, RemedyKind, Resources};

use super::{Inquiry, Sight, Viewer};
use crate::state::{App, QueueKey, Request, Stage};
use crate::{Reason, Scheduler};

impl Scheduler {
    pub(super) fn setting_of(&self, reason: &Reason) -> Option<Origin> {
        let key = match reason {
            Reason::ParallelApps { origin, .. }
            | Reason::AmShare { origin, .. }
            | Reason::UserLimit { origin, .. }
            | Reason::QueueCap { origin, .. }
            | Reason::OnlyMasters { origin, .. }
            | Reason::NoAccess { origin, .. } => return Some((*origin).clone()),
            Reason::NoCapacity { queue, label } => {
                format!("{CAPACITY_PREFIX}{queue}.accessible-node-labels.{label}.capacity")
            }
            Reason::Locality { .. } => self.locality_keys()[0].clone(),
            Reason::Recovering => STARTUP_WAIT_KEY.to_owned(),
            Reason::Pace => self.pace_key(),
            _ => return None,
        };
        Some(self.settings.origin(&key))
    }

    fn key_of(&self, queue: &QueuePath) -> QueueKey {
        self.queues.at(queue.as_str()).unwrap_or(self.queues.root)
    }

    fn figures_of(&self, reason: &Reason) -> Option<(Quantity, Quantity)> {
        let (used, limit): (&Resources, &Resources) = match reason {
            Reason::ParallelApps { queue, user, limit, .. } => {
                let running = match queue {
                    Some(queue) => self.queues[self.key_of(queue)].parallel_apps,
                    None => self.parallel_apps.get(*user).copied().unwrap_or(0),
                };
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

    fn holders_of(
        &self,
        app: &App,
        request: &Request,
        reason: &Reason,
        viewer: &Viewer,
    ) -> Vec<Holder> {
        let partition = request.partition;
        match reason {
            Reason::ParallelApps { queue, user, .. } => {
                let top = queue.map_or(self.queues.root, |queue| self.key_of(queue));
                let running = self.apps_under(top).filter(|other| {
                    matches!(other.stage, Stage::AwaitingAmShare | Stage::Active)
                        && (queue.is_some() || self.users[other.user].name == **user)
                });
                let has = |app: &App| app.accounts.iter().map(|(_, a)| &a.usage.allocated).sum();
                self.app_holders(running.map(|other| (other, has(other))), viewer, Sight::Listed)
            }
            Reason::AmShare { user, .. } => {
                let counted = self.apps_under(app.leaf).filter(|other| {
                    other.master_counted
                        && other.master_partition == app.master_partition
                        && (user.is_none() || other.user == app.user)
                });
                let holdings = counted.map(|other| (other, other.master_size.clone()));
                self.app_holders(holdings, viewer, Sight::Listed)
            }
            Reason::UserLimit { .. } => {
                let own = self.apps_under(app.leaf).filter(|other| other.user == app.user);
                self.running_holders(own, partition, viewer)
            }
            Reason::QueueCap { queue, .. } | Reason::OnlyMasters { queue, .. } => {
                self.holders_under(self.key_of(queue), partition, viewer)
            }
            Reason::PartitionFull { .. } | Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                self.holders_under(self.queues.root, partition, viewer)
            }
            Reason::Reserved => {
                let held = self
                    .apps
                    .values()
                    .map(|other| (other, other.accounts[partition].usage.held.clone()));
                self.app_holders(held.filter(|(_, held)| !held.is_zero()), viewer, Sight::Full)
            }
            Reason::Behind => {
                let blocker = self.blocker_of(app, request).map(|(other, ..)| other);
                let holding =
                    blocker.map(|other| (other, other.accounts[partition].usage.allocated.clone()));
                self.app_holders(holding.into_iter(), viewer, Sight::Full)
            }
            _ => Vec::new(),
        }
    }
}

impl Inquiry<'_> {
    pub(super) fn obstacle(
        &self,
        app: &App,
        request: &Request,
        reason: &Reason,
        viewer: &Viewer,
    ) -> Obstacle {
        let scheduler = self.scheduler;
        Obstacle {
            figures: scheduler.figures_of(reason),
            setting: scheduler.setting_of(reason),
            until: (scheduler.recovery_ends.filter(|_| *reason == Reason::Recovering))
                .map(|at| scheduler.clock().date_of(at)),
            holders: scheduler.holders_of(app, request, reason, viewer),
            remedies: self.remedies(app, request, reason, viewer).into_iter().flatten().collect(),
            ..Obstacle::new(reason.code(), reason.describe(&scheduler.measure))
        }
    }

    fn remedies(
        &self,
        app: &App,
        request: &Request,
        reason: &Reason,
        viewer: &Viewer,
    ) -> Vec<Option<Remedy>> {
        let scheduler = self.scheduler;
        let lift = |purpose| Remedy::set(purpose, scheduler.lift(app, request, reason));
        let say = |kind, text: &str| Some(Remedy::new(kind, text));
        let add_nodes = || Some(scheduler.add_nodes(request));
        match reason {
            Reason::ParallelApps { .. } => vec![lift("let it, and those ahead of it, run")],
            Reason::AmShare { .. } => {
                let purpose = "make room for its AM, and those ahead of it";
                let grown = || Remedy::set(purpose, scheduler.grow_for_masters(app)?);
                let too_long = || {
                    say(
                        RemedyKind::Wait,
                        "wait, or move it: its queue cannot hold the AMs up to it at once",
                    )
                };
                vec![
                    lift(purpose).or_else(grown).or_else(too_long),
                    scheduler.end_idle_masters(app, viewer),
                ]
            }
            Reason::AmShareFreed => {
                vec![say(RemedyKind::Refresh, "run `heddle refresh`, which lets it in now")]
            }
            Reason::UserLimit { .. } => vec![lift("let the user have what they ask for")],
            Reason::QueueCap { .. } => {
                vec![lift("let the queue take the free room that it asks for")]
            }
            Reason::OnlyMasters { queue, .. } => {
                let raised = Remedy::set(
                    "give the queue room for tasks",
                    scheduler.lift_caps(app, request, queue),
                );
                vec![
                    raised.filter(|_| reason.is_cap()),
                    scheduler.end_masters(app, request, scheduler.key_of(queue), viewer),
                ]
            }
            Reason::NoAccess { label, .. } => {
                vec![Remedy::set("open the label to it", scheduler.open_partition(app, label))]
            }
            Reason::NoCapacity { .. } => {
                let changes = scheduler.give_partition(app, request.partition);
                vec![Remedy::set("give it capacity on every level", changes)]
            }
            Reason::NoNodes { .. } | Reason::PartitionFull { .. } => vec![add_nodes()],
            Reason::LargerThanNodes { .. } => {
                let nearness = |size| scheduler.measure.least_share(size, &request.size);
                let sizes = self.nodes_of(request.partition).map(|node| &node.size);
                let nearest = sizes.max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
                vec![nearest.and_then(|size| scheduler.shrink_to(request, size)), add_nodes()]
            }
            Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                vec![scheduler.shrink_to(request, &self.rooms(request).nearest), add_nodes()]
            }
            Reason::Holding { .. } => {
                vec![say(RemedyKind::Wait, "wait for containers on those nodes to end")]
            }
            Reason::Reserved => {
                vec![
                    say(
                        RemedyKind::Wait,
                        "wait until the request that it is kept for has its room",
                    ),
                    add_nodes(),
                ]
            }
            Reason::Behind => match scheduler.blocker_of(app, request) {
                Some((other, next, reason)) => {
                    let changes = scheduler.lift(other, next, &reason);
                    vec![Remedy::set("make room for both", changes).or_else(add_nodes)]
                }
                None => vec![say(RemedyKind::Wait, "wait for its turn")],
            },
            Reason::Urgent { .. } => {
                vec![say(
                    RemedyKind::Other,
                    "remedy that request, or give this one a lower priority number",
                )]
            }
            Reason::Locality { .. } => {
                let changes = scheduler.locality_keys().map(|key| scheduler.change(&key, 0));
                vec![Remedy::set("take any node at the next heartbeats", changes.into())]
            }
            Reason::Pace => {
                let changes = scheduler.quicken(app, self.rooms(request).paced);
                vec![Remedy::set(
                    "hand out more in each heartbeat, as far as its limits allow",
                    changes,
                )]
            }
            Reason::Blacklisted if app.needs_master => vec![add_nodes()],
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
                vec![say(
                    RemedyKind::Wait,
                    "wait for room on the node of the container that is to grow",
                )]
            }
            Reason::NoAllowedNode => vec![say(RemedyKind::Relax, "ask with relaxed locality")],
            Reason::Silent { .. } => {
                let silent = self.nodes_of(request.partition).filter(|node| !node.live);
                let nodes: Vec<_> = silent.map(|node| node.id.clone()).take(20).collect();
                let names: Vec<String> = nodes.iter().map(ToString::to_string).collect();
                let text = format!("find out why no heartbeat comes from {}", names.join(", "));
                vec![Some(Remedy { nodes, ..Remedy::new(RemedyKind::RepairNodes, text) })]
            }
            _ => vec![say(RemedyKind::Wait, "wait; this passes by itself")],
        }
    }
}
