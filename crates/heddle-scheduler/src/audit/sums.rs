//! Recomputes every running sum from containers, holds and requests.

use heddle_model::Usage;

use crate::Scheduler;
use crate::fair::CLUSTER;
use crate::nodes::Need;
use crate::state::{App, AppKey, NodeKey, Queue, Stage, Tally, User};

fn total<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Tally {
    let mut total = Tally::default();
    tallies.flat_map(Tally::parts).for_each(|(what, amount)| total.add(what, &amount));
    total
}

fn is_asking(app: &App) -> bool {
    app.stage == Stage::Active && app.requests.values().any(|request| request.count > 0)
}

impl Scheduler {
    /// Panics if a sum differs from its parts.
    pub fn audit(&self) {
        self.nodes.keys().for_each(|node| self.audit_node(node));
        self.apps.keys().for_each(|app| self.audit_app(app));
        self.queues.all().into_iter().for_each(|queue| self.audit_queue(&self.queues[queue]));
        for id in self.partition_ids() {
            let nodes =
                || self.nodes.values().filter(|node| node.partition == id && node.slot.is_some());
            assert_eq!(self.partitions[id].size, nodes().map(|node| &node.size).sum());
            assert_eq!(
                self.partitions[id].holds.len(),
                nodes().filter(|n| n.hold.is_some()).count()
            );
        }
        assert_eq!(
            self.node_count as usize,
            self.nodes.values().filter(|n| n.slot.is_some()).count()
        );
        assert_eq!(self.cluster_size, self.partitions.iter().map(|p| &p.size).sum());
        assert_eq!(self.apps.len(), self.queues[self.queues.root].app_count as usize);
        let waiting = self.apps.values().filter(|app| app.stage == Stage::OverParallelLimit);
        assert_eq!(self.over_parallel_limit.listed().len(), waiting.clone().count());
        waiting
            .for_each(|app| assert!(self.check_parallel_apps(app).is_err(), "{} may run", app.id));
    }

    fn audit_node(&self, key: NodeKey) {
        let node = &self.nodes[key];
        let containers = self.containers_at(key);
        assert!(containers.clone().all(|container| container.node == key));
        assert_eq!(node.allocated, containers.clone().map(|container| &container.size).sum());
        if let Some(hold) = node.hold {
            assert!(self.apps[hold.app].requests[&hold.request].holds.contains(&key));
        }
        let marked = containers.filter(|container| container.marked_by.is_some());
        assert_eq!(node.marked, marked.map(|container| &container.size).sum());
        let plans = node.plans.iter().map(|&plan| &self.preemption.plans[plan]);
        assert_eq!(node.claimed, plans.clone().map(|plan| &plan.size).sum());
        assert_eq!(
            node.promised,
            plans.map(|plan| self.relies_on(plan)).collect::<Vec<_>>().iter().sum()
        );
        let Some(slot) = node.slot else { return };
        let (index, free) = (&self.partitions[node.partition].index, node.open_room());
        let listed = node.is_open() && self.measure.fits(&self.measure.step, &free);
        assert_eq!(index.slot_meets(slot, Need { free: &free, size: &node.size }), listed);
        for i in 0..self.measure.width() {
            let more = free.with(i, free.get(i) + 1);
            assert!(!index.slot_meets(slot, Need { free: &more, size: &node.size }));
        }
    }

    fn audit_app(&self, key: AppKey) {
        let app = &self.apps[key];
        let requests = || app.requests.values();
        for (partition, account) in app.accounts.iter() {
            let is_here = |node: NodeKey| self.nodes[node].partition == partition;
            let containers = self.containers_of(key).filter(|container| is_here(container.node));
            let holds =
                requests().flat_map(|r| r.holds.iter().filter(|&&n| is_here(n)).map(|_| &r.size));
            let plans = requests().flat_map(|r| &r.plans).map(|&plan| &self.preemption.plans[plan]);
            let claims = plans.filter(|plan| is_here(plan.node)).map(|plan| &plan.size);
            let marked = containers.clone().filter(|container| container.marked_by.is_some());
            let usage = Usage {
                containers: containers.clone().count() as u64,
                allocated: containers.map(|container| &container.size).sum(),
                holds: holds.clone().chain(claims.clone()).count() as u64,
                held: holds.clone().chain(claims.clone()).sum(),
            };
            assert_eq!(account.usage, usage);
            let (used, marked) = (&usage.allocated + &usage.held, marked.map(|c| &c.size).sum());
            assert_eq!(
                account.tally,
                Tally { used, held: holds.sum(), claimed: claims.sum(), marked }
            );
            let unheld =
                requests().filter(|r| r.partition == partition).map(|r| u64::from(r.unheld()));
            assert_eq!(account.unheld, unheld.sum::<u64>());
        }
        for container in self.containers_of(key) {
            let number = container.number;
            let entries = self.containers_at(container.node).map(|c| (c.app, c.number));
            let plan = container.marked_by.map(|plan| &self.preemption.plans[plan]);
            assert_eq!(
                plan.is_some_and(|plan| plan.victims.contains(&(key, number))),
                app.marked.contains(&number)
            );
            assert_eq!(entries.filter(|&entry| entry == (key, number)).count(), 1);
        }
        for node in requests().flat_map(|request| &request.holds) {
            assert!(self.nodes[*node].hold.is_some_and(|hold| hold.app == key));
        }
        assert_eq!(app.pending, requests().map(|request| u64::from(request.count)).sum::<u64>());
        assert!(requests().all(|r| r.holds.len() + r.plans.len() <= r.count as usize));
        assert_eq!(app.rows, requests().map(|request| request.rows()).sum::<usize>());
    }

    fn audit_queue(&self, queue: &Queue) {
        let apps = || queue.apps.values().map(|&app| &self.apps[app]);
        let children = || queue.children.iter().map(|&child| &self.queues[child]);
        let running =
            apps().filter(|app| matches!(app.stage, Stage::AwaitingAmShare | Stage::Active));
        assert_eq!(
            queue.app_count,
            apps().count() as u32 + children().map(|c| c.app_count).sum::<u32>()
        );
        assert_eq!(
            queue.parallel_apps,
            running.count() as u32 + children().map(|c| c.parallel_apps).sum::<u32>()
        );

        if self.fair().is_some() && !self.has_work() {
            let (account, memory) =
                (&queue.accounts[CLUSTER], |app: &App| app.demand(CLUSTER).memory);
            let demand =
                apps().map(memory).chain(children().map(|child| child.accounts[CLUSTER].demand));
            assert_eq!(account.demand, demand.sum::<i64>().min(self.cap(queue, CLUSTER).memory));
        }

        let users = || {
            queue
                .users
                .values()
                .map(|&key| (&self.users[key], apps().filter(move |a| a.user == key)))
        };
        let active =
            || users().filter(|(_, apps)| apps.clone().any(is_asking)).map(|(user, _)| user);
        assert_eq!(queue.active_users as usize, active().count());
        assert_eq!(queue.active_weight, active().map(User::fixed_weight).sum::<i128>());
        for (id, account) in queue.accounts.iter() {
            let below = children().map(|child| &child.accounts[id].tally);
            assert_eq!(
                account.tally,
                total(apps().map(|app| &app.accounts[id].tally).chain(below))
            );
            assert_eq!(
                account.used_by_active_users,
                active().map(|user| &user.accounts[id].tally.used).sum()
            );
            let is_master = |app: &&App| self.counts_master(app) && app.master_partition == id;
            assert_eq!(
                account.used_by_masters,
                apps().filter(is_master).map(|a| &a.master_size).sum()
            );
            let shares = users().map(|(user, _)| user.accounts[id].share);
            assert_eq!(account.user_shares, shares.sum::<i128>());
            for (user, apps) in users() {
                assert_eq!(user.apps as usize, apps.clone().count());
                assert_eq!(
                    user.accounts[id].tally,
                    total(apps.clone().map(|app| &app.accounts[id].tally))
                );
                let masters = apps.filter(is_master).map(|app| &app.master_size);
                assert_eq!(user.accounts[id].used_by_masters, masters.sum());
            }
        }
    }
}
