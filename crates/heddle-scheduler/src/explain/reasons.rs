//! Finds what holds a request back: its limits first, then the nodes, then the order of service.

use heddle_model::{RequestKey, Resources};

use super::Inquiry;
use crate::Reason;
use crate::admission::Outlook;
use crate::nodes::Need;
use crate::placement::NoNode;
use crate::state::{App, Node, PartitionId, QueueKey, Request, Stage};

/// A partition's nodes, as a container of one size that fits no open node finds them.
#[derive(Clone, Default)]
pub(super) struct Rooms {
    /// Those that have the room for it, by why they do not give it.
    pub paced: usize,
    pub stopping: usize,
    pub silent: usize,
    pub reserved: usize,
    /// The free room that comes nearest to the size.
    pub nearest: Resources,
}

fn memo_key(request: &Request) -> (usize, Vec<i64>) {
    (request.partition.0, request.size.amounts().collect())
}

impl<'a> Inquiry<'a> {
    /// The reason that binds.
    pub(super) fn reason(&self, app: &'a App, key: RequestKey) -> Reason<'a> {
        if self.scheduler.recovery_ends.is_some() {
            return Reason::Recovering;
        }
        let request = &app.requests[&key];
        let reason = self.hopeless(request).or_else(|| self.limit(app, request));
        let reason = reason.or_else(|| self.no_node(app, request));
        // There is a node and the limits allow it, so only an earlier request can be in the way.
        let reason = reason.unwrap_or_else(|| earlier_request(app, key));
        self.deadlock(app, request, &reason).unwrap_or(reason)
    }

    /// That, and then each that would bind once those before it were gone.
    pub(super) fn all_reasons(&self, app: &'a App, key: RequestKey) -> Vec<Reason<'a>> {
        let (scheduler, request) = (self.scheduler, &app.requests[&key]);
        let (size, lane) = (&request.size, request.partition.0);
        let mut reasons = vec![self.reason(app, key)];
        if reasons[0] == Reason::Recovering || self.hopeless(request).is_some() {
            return reasons;
        }
        let mut later = Vec::new();
        if scheduler.fair().is_some() {
            let refused = scheduler.check_fair_am_share(app, size, Outlook::NOW).err();
            later.push(refused.map(|refused| refused.reason));
        } else if app.stage != Stage::Active {
            later.push(scheduler.check_am_share(app).err());
            // The limit of a user who is not active yet may rise by itself when they are.
            let over = scheduler.check_user_limit(app, lane, Outlook::NOW).err();
            later.push(over.filter(|over| !scheduler.lift(app, request, over).is_empty()));
        }
        if request.unheld() > 0 {
            let (leaf, lane) = (&scheduler.queues[app.leaf], &scheduler.lanes[lane]);
            let capped = scheduler.first_without_room(leaf, size, lane, Outlook::NOW);
            let capped = capped.map(|queue| scheduler.cap_reason(queue, size, lane));
            later.push(capped.filter(|reason| !matches!(reason, Reason::PartitionFull { .. })));
        }
        let is_brief = |reason: &Reason| {
            matches!(reason, Reason::Pace | Reason::Turn | Reason::Locality { .. })
        };
        later.push(self.no_node(app, request).filter(|reason| !is_brief(reason)));
        let holds = request.holds.len();
        later.push((holds > 0).then_some(Reason::Holding { nodes: holds }));
        for reason in later.into_iter().flatten() {
            if reasons.iter().all(|known| known.code() != reason.code()) {
                reasons.push(reason);
            }
        }
        reasons
    }

    pub(super) fn nodes_of(&self, partition: PartitionId) -> impl Iterator<Item = &'a Node> {
        let nodes = self.scheduler.nodes.values();
        nodes.filter(move |node| node.slot.is_some() && node.partition == partition)
    }

    /// No limit matters while no node could ever run it.
    fn hopeless(&self, request: &Request) -> Option<Reason<'a>> {
        let partition = &self.scheduler.partitions[request.partition];
        if partition.size.is_zero() {
            return Some(Reason::NoNodes { label: &partition.label });
        }
        let mut known = self.could_run.borrow_mut();
        let could_run = *known.entry(memo_key(request)).or_insert_with(|| {
            let mut nodes = self.nodes_of(request.partition);
            nodes.any(|node| self.scheduler.measure.fits(&request.size, &node.size))
        });
        (!could_run).then_some(Reason::LargerThanNodes { label: &partition.label })
    }

    /// A request whose containers are all charged already has passed its limits.
    fn limit(&self, app: &'a App, request: &Request) -> Option<Reason<'a>> {
        let refused = self.scheduler.admit(app, &request.size, request.partition.0, Outlook::NOW);
        let refused = refused.err().filter(|_| request.unheld() > 0);
        if app.stage == Stage::AwaitingAmShare && refused.as_ref().is_none_or(|why| why.is_by_cap())
        {
            return Some(Reason::AmShareFreed);
        }
        Some(refused?.reason).filter(|reason| !matches!(reason, Reason::PartitionFull { .. }))
    }

    fn no_node(&self, app: &App, request: &Request) -> Option<Reason<'a>> {
        let scheduler = self.scheduler;
        let (measure, partition) = (&scheduler.measure, &scheduler.partitions[request.partition]);
        let tally = &scheduler.queues[scheduler.queues.root].accounts[request.partition].tally;
        let (label, size) = (&partition.label, &partition.size);
        let free = size - &tally.allocated();
        if let Some(short) = (0..measure.width()).find(|&i| request.size.get(i) > free.get(i)) {
            let used = tally.allocated();
            return Some(match short {
                0 => Reason::PartitionFull { label, used, size },
                _ => Reason::Exhausted { label, resource: short, used, size },
            });
        }
        let to_run = Need { free: &request.size, size: &request.size };
        let is_allowed = |node| request.level_of(&scheduler.nodes[node]).is_some();
        let has_bans = !app.banned_hosts.is_empty() || !app.banned_racks.is_empty();
        let lane = &scheduler.lanes[request.partition.0];
        Some(match scheduler.choose_node(app, request, lane, false) {
            Ok(_) if request.unheld() == 0 => {
                Reason::Holding { nodes: request.holds.len() + request.plans.len() }
            }
            Ok(_)
                if scheduler.fair().is_none()
                    && !measure.fits(&(&tally.used + &request.size), size) =>
            {
                Reason::Reserved
            }
            Ok(_) => return None,
            Err(NoNode::Waiting { offers }) => Reason::Locality { offers },
            Err(_) if has_bans && partition.index.find(to_run, is_allowed).is_some() => {
                Reason::Blacklisted
            }
            Err(_) if partition.index.find(to_run, |_| true).is_some() => Reason::NoAllowedNode,
            Err(_) => match self.rooms(request) {
                Rooms { paced: 1.., .. } => Reason::Pace,
                Rooms { stopping: 1.., .. } => Reason::Turn,
                Rooms { silent: nodes @ 1.., .. } => Reason::Silent { nodes },
                Rooms { reserved: 1.., .. } => Reason::Reserved,
                Rooms { nearest, .. } => Reason::Fragmented { label, free, nearest },
            },
        })
    }

    pub(super) fn rooms(&self, request: &Request) -> Rooms {
        let measure = &self.scheduler.measure;
        let survey = || {
            let (mut rooms, mut best) = (Rooms::default(), f64::MIN);
            for node in self.nodes_of(request.partition) {
                let free = (&node.size - &node.allocated).at_least_zero();
                let count = match () {
                    () if !measure.fits(&request.size, &free) => {
                        let nearness = measure.least_share(&free, &request.size);
                        if nearness > best {
                            (best, rooms.nearest) = (nearness, free);
                        }
                        continue;
                    }
                    () if !node.live => &mut rooms.silent,
                    () if !measure.fits(&request.size, &node.free()) => &mut rooms.stopping,
                    () if node.hold.is_some() => &mut rooms.reserved,
                    () if !measure.fits(&request.size, &node.open_room()) => &mut rooms.reserved,
                    () => &mut rooms.paced,
                };
                *count += 1;
            }
            rooms
        };
        self.rooms.borrow_mut().entry(memo_key(request)).or_insert_with(survey).clone()
    }

    /// Whether several AMs have all that is in use where the room is short, so that no task will
    /// ever end and free some.
    fn deadlock(&self, app: &'a App, request: &Request, reason: &Reason) -> Option<Reason<'a>> {
        let (scheduler, partition) = (self.scheduler, request.partition);
        let top: QueueKey = match reason {
            _ if !app.managed || scheduler.container_count(app) != 1 || app.needs_master => {
                return None;
            }
            Reason::QueueCap { queue, .. } => scheduler.queues.at(queue.as_str())?,
            Reason::PartitionFull { .. } | Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                scheduler.queues.root
            }
            _ => return None,
        };
        let has_only_masters = || {
            let mut masters = 0;
            let no_tasks = scheduler.apps_under(top).all(|app| {
                let containers = app.accounts[partition].usage.containers;
                masters += containers;
                containers <= u64::from(app.has_master_in(partition))
            });
            no_tasks && masters > 1
        };
        let mut known = self.only_masters.borrow_mut();
        let leaf = &scheduler.queues[app.leaf];
        known.entry((top, partition.0)).or_insert_with(has_only_masters).then(|| {
            Reason::OnlyMasters {
                queue: scheduler.queues[top].path(),
                used: scheduler.queues[top].accounts[partition].tally.allocated(),
                origin: scheduler.am_share_origin(leaf, app.master_partition),
            }
        })
    }
}

impl App {
    pub(super) fn has_master_in(&self, partition: PartitionId) -> bool {
        self.managed && !self.needs_master && self.master_partition == partition
    }
}

fn earlier_request<'a>(app: &App, key: RequestKey) -> Reason<'a> {
    let partition = app.requests[&key].partition;
    let mut earlier = app.requests.range(..key);
    let unmet = earlier.find(|(_, other)| other.partition == partition && other.unheld() > 0);
    unmet.map_or(Reason::Behind, |(&request, _)| Reason::Urgent { request })
}
