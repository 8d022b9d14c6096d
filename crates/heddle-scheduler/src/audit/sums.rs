//! Recomputes every running sum from containers, reservations and requests.

use heddle_model::Resources;

use crate::cluster::Cluster;
use crate::demand::{App, RunningLimit, Stage};
use crate::nodes::{Need, Node, NodeKey, PartitionId};
use crate::queues::{Queue, Tally, User};

fn total<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Tally {
    let mut total = Tally::default();
    tallies.flat_map(Tally::parts).for_each(|(what, amount)| total.add(what, &amount));
    total
}

/// Sums of demand are right only when no pass has work left.
pub(crate) fn assert_sums(cluster: &Cluster, has_work: bool) {
    let Cluster { nodes, apps, queues, .. } = cluster;
    nodes.iter().for_each(|node| assert_node(cluster, node));
    super::constraints::assert_counts(cluster);
    apps.iter().for_each(|app| assert_app(cluster, app));
    queues.all().into_iter().for_each(|queue| assert_queue(cluster, queue, has_work));
    for id in nodes.partition_ids() {
        assert_eq!(*cluster.size(id), nodes.healthy_in(id).map(|node| &node.size).sum());
        let reserved = nodes.healthy_in(id).filter(|node| node.reservation.is_some());
        assert_eq!(nodes.partition(id).reserved.len(), reserved.count());
    }
    assert_eq!(nodes.count() as usize, nodes.iter().filter(|node| node.is_healthy()).count());
    assert_eq!(*nodes.size(), nodes.partition_ids().map(|id| cluster.size(id)).sum());
    assert_eq!(apps.count(), cluster.root().app_count as usize);
    let waiting = apps.iter().filter(|app| app.stage == Stage::OverRunningLimit);
    assert_eq!(apps.over_running_limit().len(), waiting.clone().count());
    waiting.for_each(|app| {
        assert!(RunningLimit::first_reached(cluster, app).is_some(), "{} may run", app.id)
    });
}

fn assert_node(cluster: &Cluster, node: &Node) {
    let containers = cluster.containers_on(node.key);
    assert!(containers.clone().all(|container| container.node == node.key));
    assert_eq!(node.allocated, containers.clone().map(|container| &container.size).sum());
    if let Some(reservation) = &node.reservation {
        let request = &cluster.apps[reservation.request];
        assert!(request.reservations.contains(&node.key) && request.size == reservation.size);
    }
    let marked = containers.filter(|container| container.marked_by.is_some());
    assert_eq!(node.marked, marked.map(|container| &container.size).sum());
    let plans = node.plans.iter().map(|&plan| &cluster.plans[plan]);
    assert!(plans.clone().all(|plan| (plan.node, plan.partition) == (node.key, node.partition)));
    assert_eq!(node.claimed, plans.clone().map(|plan| &plan.size).sum());
    assert_eq!(node.promised, plans.map(|plan| plan.relies_on(&cluster.containers)).sum());
    if let Some(slot) = node.slot {
        let (index, free) = (&cluster.nodes.partition(node.partition).index, node.open_room());
        let has = |free: &Resources| index.slot_meets(slot, Need { free, size: &node.size });
        assert_eq!(has(&free), node.is_open() && cluster.measure.fits_smallest(&free));
        assert!(!(0..cluster.measure.width()).any(|i| has(&free.with(i, free.get(i) + 1))));
    }
}

fn assert_app(cluster: &Cluster, app: &App) {
    let requests = || app.requests.values();
    for id in cluster.nodes.partition_ids() {
        let is_here = |node: NodeKey| cluster.nodes[node].partition == id;
        let containers = cluster.containers_of(app.key).filter(|container| is_here(container.node));
        let reserved = requests()
            .flat_map(|r| r.reservations.iter().filter(|&&n| is_here(n)).map(|_| &r.size));
        let plans = requests().flat_map(|r| &r.plans).map(|&plan| &cluster.plans[plan]);
        let claimed = plans.filter(|plan| is_here(plan.node)).map(|plan| &plan.size);
        let account = &cluster.ledger[app.key].accounts[id];
        assert_eq!(account.containers as usize, containers.clone().count());
        assert_eq!(account.promises as usize, reserved.clone().chain(claimed.clone()).count());
        let used = containers
            .clone()
            .map(|c| &c.size)
            .chain(reserved.clone())
            .chain(claimed.clone())
            .sum();
        let marked = containers.filter(|c| c.marked_by.is_some()).map(|c| &c.size).sum();
        assert_eq!(
            account.tally,
            Tally { used, reserved: reserved.sum(), claimed: claimed.sum(), marked }
        );
        let unreserved =
            requests().filter(|r| r.partition == id).map(|r| u64::from(r.unreserved()));
        assert_eq!(app.wants[id].unreserved, unreserved.sum::<u64>());
    }
    for key in cluster.containers.of_app(app.key) {
        let container = &cluster.containers[key];
        let is_victim =
            container.marked_by.is_some_and(|plan| cluster.plans[plan].victims.contains(&key));
        assert_eq!(is_victim, cluster.plans.marked_of(app.key).any(|other| other == key));
        assert_eq!(
            cluster.containers.on_node(container.node).filter(|&other| other == key).count(),
            1
        );
    }
    for &node in requests().flat_map(|request| &request.reservations) {
        assert!(cluster.nodes[node].reservation.as_ref().is_some_and(|r| r.request.app == app.key));
    }
    assert_eq!(app.pending, requests().map(|request| u64::from(request.count)).sum::<u64>());
    assert!(requests().all(|request| request.promises() <= request.count as usize));
    assert_eq!(app.rows, requests().map(|request| request.rows()).sum::<usize>());
}

fn assert_queue(cluster: &Cluster, queue: &Queue, has_work: bool) {
    let (apps, sums) = (cluster.apps_in(queue), &cluster.ledger[queue.key]);
    let children = cluster.queues.children(queue);
    let below = children.clone().map(|child| &cluster.ledger[child.key]);
    assert_eq!(
        queue.app_count,
        apps.clone().count() as u32 + children.map(|c| c.app_count).sum::<u32>()
    );
    let running = apps.clone().filter(|app| app.stage.is_running()).count() as u32;
    assert_eq!(
        sums.running_apps,
        running + below.clone().map(|child| child.running_apps).sum::<u32>()
    );
    if cluster.policy.ranks_by_demand() && !has_work {
        let id = PartitionId::DEFAULT;
        let own = apps
            .clone()
            .map(|app| cluster.app_tally(app, id).allocated().memory + app.pending_in(id).memory);
        let demand: i64 = own.chain(below.clone().map(|child| child.demand)).sum();
        assert_eq!(sums.demand, demand.min(cluster.cap(queue, id).memory));
    }

    let users = sums
        .users
        .values()
        .map(|&key| (&cluster.ledger[key], apps.clone().filter(move |app| app.user == key)));
    let is_asking = |app: &App| app.is_active() && app.waiting().next().is_some();
    let active =
        users.clone().filter(|(_, apps)| apps.clone().any(is_asking)).map(|(user, _)| user);
    assert_eq!(sums.active_users as usize, active.clone().count());
    assert_eq!(sums.active_weight, active.clone().map(User::fixed_weight).sum::<i128>());
    for id in cluster.nodes.partition_ids() {
        let (account, tally_of) = (&sums.accounts[id], |app| cluster.app_tally(app, id));
        let tallies =
            apps.clone().map(tally_of).chain(below.clone().map(|child| &child.accounts[id].tally));
        assert_eq!(account.tally, total(tallies));
        assert_eq!(
            account.used_by_active_users,
            active.clone().map(|user| &user.accounts[id].tally.used).sum()
        );
        let is_master = |app: &&App| cluster.counts_master(app) && app.master.partition == id;
        assert_eq!(
            account.used_by_masters,
            apps.clone().filter(is_master).map(|app| &app.master.size).sum()
        );
        assert_eq!(
            account.user_shares,
            users.clone().map(|(user, _)| user.accounts[id].share).sum::<i128>()
        );
        for (user, apps) in users.clone() {
            assert_eq!(user.apps as usize, apps.clone().count());
            assert_eq!(user.accounts[id].tally, total(apps.clone().map(tally_of)));
            assert_eq!(
                user.accounts[id].used_by_masters,
                apps.filter(is_master).map(|app| &app.master.size).sum()
            );
        }
    }
}
