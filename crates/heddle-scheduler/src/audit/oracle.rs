//! The next decision by sorting and scanning everything.
//!
//! The oracle shares no code with `placement/`, and uses no index, cache or wait list. It reads the
//! records, and asks the policy for its ranks, limits and delays.

use std::cmp::Reverse;

use heddle_model::Resources;
use heddle_model::settings::NodeOrder;

use super::constraints::meets;
use crate::cluster::Cluster;
use crate::demand::{App, AppKey, Level, Request, RequestRef};
use crate::nodes::{Node, PartitionPair};
use crate::placement::{Choice, Decision, Promise};
use crate::preemption::Plan;
use crate::queues::Queue;

/// Panics at a decision that the oracle would not make, or that overcommits a node or a cap.
pub(crate) fn compare_with_oracle(cluster: &Cluster, decision: Option<Decision>) {
    if !cluster.checks.decisions {
        return;
    }
    let filled = Vec::from_iter(cluster.nodes.iter().filter_map(|node| {
        let reservation = node.reservation.as_ref()?;
        let keeps = Some(Promise::Reservation(node.key));
        let decision =
            Decision { request: reservation.request, choice: Choice::Run(node.key), keeps };
        (node.live && cluster.measure.fits(&reservation.size, &room_on(node))).then_some(decision)
    }));
    let fills_plan = |decision: Decision| matches!(decision.keeps, Some(Promise::Plan(plan)) if decision.choice == Choice::Run(cluster.plans[plan].node));
    cluster.work.uncounted(|| match decision {
        Some(decision) if fills_plan(decision) => {}
        // Reservations on different nodes are independent, so their order means nothing.
        Some(decision) if !filled.is_empty() => assert!(filled.contains(&decision)),
        None if !filled.is_empty() => panic!("a reservation was left unfilled: {filled:?}"),
        _ => assert_eq!(decision, decide(cluster), "the search left the oracle"),
    });
    decision.into_iter().for_each(|decision| assert_not_overcommitted(cluster, decision));
}

fn assert_not_overcommitted(cluster: &Cluster, decision: Decision) {
    let (app, request) = (&cluster.apps[decision.request.app], &cluster.apps[decision.request]);
    let (Choice::Run(key) | Choice::Reserve(key)) = decision.choice;
    let node = &cluster.nodes[key];
    assert!(node.is_usable() && nearness(cluster, app, request, node).is_some());
    assert!(node.reservation.is_none() || decision.keeps.is_some(), "a reserved node was taken");
    if decision.choice == Choice::Run(key) {
        let sizes = cluster.containers_on(key).map(|container| &container.size);
        let taken: Resources = sizes.chain([&node.stopping, &request.size]).sum();
        assert!(cluster.measure.fits(&taken, &node.size), "node {} is overcommitted", node.id);
    }
    for queue in cluster.queues.upward(app.leaf).filter(|_| node.partition == request.partition) {
        let tally = cluster.tally(queue, node.partition);
        let before = if decision.keeps.is_some() { tally.allocated() } else { tally.used.clone() };
        let fits =
            cluster.measure.fits(&(&before + &request.size), cluster.cap(queue, node.partition));
        assert!(fits, "{} is over its cap", queue.path());
    }
}

fn decide(cluster: &Cluster) -> Option<Decision> {
    let ids = || cluster.nodes.partition_ids();
    let shared = ids().filter(|&id| !cluster.nodes.partition(id).exclusive);
    ids().map(PartitionPair::own).chain(shared.map(PartitionPair::borrowing)).find_map(|pair| {
        let oracle = Oracle { cluster, pair };
        oracle.move_promise().or_else(|| oracle.scan(cluster.root(), &[]).ok())
    })
}

fn room_on(node: &Node) -> Resources {
    &node.size - &[&node.allocated, &node.stopping, &node.promised].into_iter().sum()
}

/// `None` if the request may not run on the node.
pub(super) fn nearness(
    cluster: &Cluster,
    app: &App,
    request: &Request,
    node: &Node,
) -> Option<Level> {
    let is_banned =
        app.blacklist.hosts.contains(&node.name) || app.blacklist.racks.contains(&node.rack);
    let rack = request.racks.get(&node.rack);
    if is_banned
        || request.constraint().is_some_and(|all| !meets(cluster, all, app, node))
        || request.port.unwrap_or(node.id.port) != node.id.port
    {
        None
    } else if rack.is_some() && request.hosts.contains_key(&node.name) {
        Some(Level::Host)
    } else if rack.map_or(request.relax, |rack| rack.relax) {
        Some(if rack.is_some() { Level::Rack } else { Level::Any })
    } else {
        None
    }
}

struct Oracle<'a> {
    cluster: &'a Cluster,
    pair: PartitionPair,
}

impl Oracle<'_> {
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.cluster.nodes.iter().filter(|node| node.partition == self.pair.runs_in)
    }

    fn fits(&self, size: &Resources, room: &Resources) -> bool {
        self.cluster.measure.fits(size, room)
    }

    fn move_promise(&self) -> Option<Decision> {
        let (cluster, id) = (self.cluster, self.pair.runs_in);
        let mut plans = cluster.plans.laid_after(0);
        plans.retain(|&key| {
            cluster.plans[key].partition == id && self.may_move(&cluster.plans[key])
        });
        plans.sort_by_key(|&key| cluster.plans[key].size.memory);
        let plans =
            plans.into_iter().rev().map(|key| (cluster.plans[key].request, Promise::Plan(key)));

        let mut reserved = Vec::from_iter(
            self.nodes().filter_map(|node| Some((node.key, node.reservation.as_ref()?))),
        );
        reserved.sort_by_key(|(_, reservation)| {
            (Reverse(reservation.size.memory), reservation.sequence)
        });
        reserved.retain(|(_, reservation)| {
            let (app, size) = (&cluster.apps[reservation.request.app], &reservation.size);
            let is_under_cap = |queue| {
                self.fits(&(&cluster.tally(queue, id).unreserved() + size), cluster.cap(queue, id))
            };
            (self.pair.borrows || cluster.queues.upward(app.leaf).all(is_under_cap))
                && (cluster.settings.reservations_continue_looking
                    || (self.is_within_limits(app, size)
                        && self.shortage(cluster.leaf(app), size, &[]).is_none()))
        });
        let reserved = reserved
            .into_iter()
            .map(|(node, reservation)| (reservation.request, Promise::Reservation(node)));

        let mut promises =
            plans.chain(reserved).filter(|&(at, _)| cluster.apps[at].partition == self.pair.asks());
        promises.find_map(|(request, promise)| {
            Some(Decision {
                request,
                choice: self.choose_node(request, false).ok()?,
                keeps: Some(promise),
            })
        })
    }

    fn may_move(&self, plan: &Plan) -> bool {
        let (cluster, leaf_of) = (self.cluster, |app: AppKey| self.cluster.apps[app].leaf);
        let is_under_cap = |queue: &Queue| {
            let (tally, cap) =
                (cluster.tally(queue, plan.partition), cluster.cap(queue, plan.partition));
            let spared = cluster
                .containers
                .sum(&plan.victims, |c| cluster.queues.is_under(leaf_of(c.app), queue));
            self.fits(&(&tally.allocated() + &plan.size), cap)
                && (spared.is_zero() || self.fits(&(&tally.planned() + &spared), cap))
        };
        plan.had_victims != plan.victims.is_empty()
            && cluster.queues.upward(leaf_of(plan.request.app)).all(is_under_cap)
    }

    /// `blocked` is as in the search. The error is the headroom that the subtree blocks.
    fn scan(&self, queue: &Queue, blocked: &[Resources]) -> Result<Decision, Resources> {
        let cluster = self.cluster;
        if queue.is_leaf {
            return self.scan_leaf(queue, blocked);
        }
        let mut children = Vec::from_iter(cluster.queues.children(queue));
        children.sort_by_key(|child| cluster.policy.queue_rank(cluster, child, self.pair.runs_in));
        let mut blocked = [blocked, &[Resources::default()]].concat();
        for child in children {
            match self.scan(child, &blocked) {
                Ok(decision) => return Ok(decision),
                Err(amount) if amount.is_zero() => continue,
                Err(amount) => blocked[queue.depth] += &amount,
            }
            match self.shortage(queue, &cluster.measure.minimum, &blocked) {
                Some((depth, types)) if depth == queue.depth => {
                    return Err(self.headroom_in(queue, &types));
                }
                Some(_) => break,
                None => {}
            }
        }
        Err(blocked[queue.depth].clone())
    }

    fn scan_leaf(&self, leaf: &Queue, blocked: &[Resources]) -> Result<Decision, Resources> {
        let (cluster, policy) = (self.cluster, self.cluster.policy);
        let mut apps = Vec::from_iter(cluster.apps_in(leaf).filter(|app| app.is_active()));
        apps.retain(|app| {
            !self.pair.borrows || !app.master.is_awaited || cluster.settings.masters_borrow.value
        });
        apps.sort_by_key(|app| (policy.app_score(cluster, app), app.id));
        let mut short_types: Vec<usize> = Vec::new();
        for app in apps {
            // A container's growth may need only one resource, but waits as a whole container would.
            if short_types.iter().any(|&i| cluster.measure.minimum.get(i) > 0) {
                break;
            }
            for (at, request) in app.unreserved(self.pair.asks()) {
                if short_types.iter().any(|&i| request.size.get(i) > 0) {
                    continue;
                }
                if !self.is_within_limits(app, &request.size) {
                    break;
                }
                if let Some((_, types)) = self.shortage(leaf, &request.size, blocked) {
                    short_types.extend(types.into_iter().filter(|_| policy.caps_block()));
                    continue;
                }
                match self.choose_node(at, policy.may_reserve(cluster, app, request)) {
                    Ok(choice) => return Ok(Decision { request: at, choice, keeps: None }),
                    Err(is_waiting) if policy.goes_first(cluster, request, is_waiting) => break,
                    Err(_) => {}
                }
            }
        }
        Err(self.headroom_in(leaf, &short_types))
    }

    /// The limits on an active application's labels, user and AM.
    fn is_within_limits(&self, app: &App, size: &Resources) -> bool {
        let (cluster, leaf, id) = (self.cluster, self.cluster.leaf(app), self.pair.runs_in);
        let weight = cluster.user(app).weight;
        let is_user_within =
            cluster.policy.user_limit(cluster, leaf, self.pair).is_none_or(|limit| {
                let (used, limit) =
                    (&cluster.user_tally(app, id).used, cluster.measure.weighted(limit, weight));
                cluster.measure.compare(used, &limit, cluster.nodes.size()).is_le()
            });
        let is_master_within = !app.master.is_awaited
            || cluster.counts_master(app)
            || cluster.policy.master_limits(cluster, leaf, id, weight).is_none_or(|limits| {
                self.fits(&(&cluster.account(leaf, id).used_by_masters + size), &limits.queue)
            });
        cluster.full_cap(leaf, self.pair.asks()).is_accessible && is_user_within && is_master_within
    }

    fn room_in(&self, queue: &Queue) -> Resources {
        let (cluster, id) = (self.cluster, self.pair.runs_in);
        let cap = if self.pair.borrows { cluster.size(id) } else { cluster.cap(queue, id) };
        cap - &cluster.tally(queue, id).used
    }

    /// The depth of the nearest queue that has too little room, and the types of `size` that it lacks.
    fn shortage(
        &self,
        start: &Queue,
        size: &Resources,
        blocked: &[Resources],
    ) -> Option<(usize, Vec<usize>)> {
        self.cluster.queues.upward(start.key).find_map(|queue| {
            let blocked_below: Resources =
                blocked.iter().take(start.depth + 1).skip(queue.depth).sum();
            let needed = |i| if size.get(i) > 0 { size.get(i) + blocked_below.get(i) } else { 0 };
            let room = self.room_in(queue);
            let mut short = Vec::from_iter(
                (0..self.cluster.measure.width()).filter(|&i| needed(i) > room.get(i)),
            );
            let is_short = !short.is_empty();
            short.retain(|&i| size.get(i) > 0);
            is_short.then_some((queue.depth, short))
        })
    }

    fn headroom_in(&self, queue: &Queue, types: &[usize]) -> Resources {
        let room = self.room_in(queue);
        Resources::from_fn(
            room.width(),
            |i| if types.contains(&i) { room.get(i).max(0) } else { 0 },
        )
    }

    /// The error says whether the request only waits for a delay to end.
    fn choose_node(&self, at: RequestRef, may_reserve: bool) -> Result<Choice, bool> {
        let (cluster, app, request) =
            (self.cluster, &self.cluster.apps[at.app], &self.cluster.apps[at]);
        let minimum = &cluster.measure.minimum;
        let cursor = cluster.nodes.partition(self.pair.runs_in).index.cursor();
        let mut round = Vec::from_iter(
            self.nodes().filter(|node| node.is_open() && self.fits(minimum, &room_on(node))),
        );
        round.sort_by_key(|node| {
            let (free, size) = (room_on(node).memory, node.size.memory);
            match cluster.settings.node_order {
                NodeOrder::Spread => (node.slot < Some(cursor), 0, node.slot),
                NodeOrder::LeastUsed => (false, size - free, node.slot),
                NodeOrder::Pack => (free == size, free, node.slot),
            }
        });

        // As in the search, each resource is judged by the node that has most of it.
        let most = |of: fn(&Node) -> Resources| {
            round.iter().map(|node| of(node)).reduce(|a, b| a.max_each(&b))
        };
        let least_free = if may_reserve { minimum } else { &request.size };
        let is_possible = most(room_on).is_some_and(|free| self.fits(least_free, &free))
            && most(|node| node.size.clone()).is_some_and(|size| self.fits(&request.size, &size));
        let now = cluster.nodes.partition(request.partition).opportunities;
        if !is_possible
            || (self.pair.borrows && now - request.borrowing_since < cluster.nodes.count().into())
        {
            return Err(is_possible);
        }

        let (delay, missed) =
            (cluster.policy.locality_delay(cluster, request), now - request.waiting_since);
        let [takes_racks, takes_any] =
            [delay.to_rack, delay.to_any].map(|d| request.places() == 0 || missed >= d);
        let find = |free: &Resources| {
            let level = |node: &Node| {
                nearness(cluster, app, request, node).filter(|_| {
                    self.fits(free, &room_on(node)) && self.fits(&request.size, &node.size)
                })
            };
            let mut named = request.hosts.keys().flat_map(|host| cluster.nodes.on_host(host));
            let on_host = named.find(|node| {
                round.iter().any(|open| open.key == node.key) && level(node) == Some(Level::Host)
            });
            let on_rack = round.iter().find(|node| takes_racks && level(node) == Some(Level::Rack));
            let anywhere =
                round.iter().find(|node| takes_any && request.relax && level(node).is_some());
            on_host.or(on_rack.copied()).or(anywhere.copied()).map(|node| node.key)
        };
        let choice = find(&request.size)
            .map(Choice::Run)
            .or_else(|| find(minimum).filter(|_| may_reserve).map(Choice::Reserve));
        choice.ok_or(
            (!takes_racks && request.racks.values().any(|rack| rack.relax))
                || (!takes_any && request.relax),
        )
    }
}
