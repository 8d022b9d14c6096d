//! A scheduling pass: bring the indexes up to date, find the next decision, carry it out, repeat.

use heddle_model::AppId;

use super::Scheduler;
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::nodes::{PartitionId, PartitionPair};
use crate::placement::{Choice, Decision, Promise, Search, Work, promises};
use crate::queues::{Change, QueueKey};

/// A new container. [`Scheduler::containers`] has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub app: AppId,
    pub container: ContainerKey,
}

impl Scheduler {
    /// Makes decisions until it has done `budget` of [work](Scheduler::work_done), and adds the new
    /// containers to `allocations`. [`Scheduler::has_work`] then tells whether there may be more.
    pub fn schedule(&mut self, budget: u64, allocations: &mut Vec<Allocation>) {
        self.cluster.queues.free_some_old_settings();
        let end = self.work_done().saturating_add(budget);
        while !self.cluster.is_recovering() && self.work_done() < end {
            self.catch_up();
            let decision = self.keep_due_promise().or_else(|| self.search());
            #[cfg(feature = "audit")]
            crate::audit::compare_with_oracle(&self.cluster, decision);
            let Some(decision) = decision else { return };
            self.cluster.work.add(Work::DECISION);
            allocations.extend(self.commit(decision));
        }
        self.catch_up();
    }

    /// How many queues, applications and nodes have been looked at so far. A decision counts as a
    /// few dozen.
    pub fn work_done(&self) -> u64 {
        self.cluster.work.done()
    }

    /// Whether anything has changed that a pass has not yet looked at.
    pub fn has_work(&self) -> bool {
        let Cluster { queues, order, apps, nodes, .. } = &self.cluster;
        let may_allocate = nodes.has_due() || nodes.has_gains() || self.agenda.first().is_some();
        queues.change() != Change::Nothing
            || order.has_stale()
            || apps.has_due_activations()
            || (may_allocate && !self.cluster.is_recovering())
    }

    /// A reservation or a plan whose own node has the room at last.
    fn keep_due_promise(&mut self) -> Option<Decision> {
        while let Some(key) = self.cluster.nodes.pop_due() {
            // The node may have gone, or fallen silent, since it gained the room.
            if !self.cluster.nodes.get(key).is_some_and(|node| node.live) {
                continue;
            }
            if self.end_unmet_promises(key) {
                self.catch_up();
            }
            let (cluster, node) = (&self.cluster, &self.cluster.nodes[key]);
            if let Some(decision) = promises::filled_plan(cluster, node) {
                return Some(decision);
            }
            if let Some(decision) = promises::filled_reservation(cluster, node) {
                if promises::is_under_caps(cluster, node) {
                    return Some(decision);
                }
                self.end_reservation(key);
                self.catch_up();
            }
        }
        None
    }

    fn search(&mut self) -> Option<Decision> {
        while let Some(pair) = self.agenda.first() {
            let Cluster { order, nodes, work, .. } = &mut self.cluster;
            order.wake_for_nodes(nodes, pair, work);
            self.relist_stale();
            let (decision, findings) = Search::run(&self.cluster, pair);
            for (key, no_fit) in findings.no_fits {
                self.cluster.order.record(&self.cluster.queues[key], pair, no_fit);
            }
            for (leaf, wait) in findings.node_waits {
                self.cluster.order.wait_for_nodes(leaf, pair, wait);
            }
            if decision.is_some() {
                return decision;
            }
            let ends = [findings.wake_at, self.cluster.order.first_end(pair)];
            self.agenda.sleep(pair, ends.into_iter().flatten().min());
        }
        None
    }

    fn commit(&mut self, Decision { request, choice, keeps }: Decision) -> Option<Allocation> {
        match keeps {
            Some(Promise::Reservation(node)) => self.end_reservation(node),
            Some(Promise::Plan(plan)) => self.end_plan(plan),
            None => {}
        }
        match choice {
            Choice::Run(node) => return Some(self.start_container(request, node)),
            Choice::Reserve(node) => self.reserve(request, node),
        }
        None
    }

    /// Applies all that has changed to entitlements, activation and order. Reports are as of the
    /// last call, which every pass makes.
    pub fn catch_up(&mut self) {
        if self.cluster.queues.change() != Change::Nothing {
            self.apply_change(self.cluster.queues.change());
        }
        while let Some(leaf) = self.cluster.apps.pop_due_activation() {
            self.activate_in(leaf);
        }
        self.relist_stale();
        while let Some(partition) = self.cluster.nodes.pop_gain() {
            self.cluster.nodes.pairs_running_in(partition).for_each(|pair| self.agenda.wake(pair));
        }
    }

    fn relist_stale(&mut self) {
        while let Some((leaf, pair)) = self.cluster.order.pop_stale() {
            let mut next = Some(leaf);
            while let Some(key) = next {
                next = self.relist_queue(key, pair);
            }
            self.agenda.wake(pair);
        }
    }

    /// Marks the leaves whose place, limits or failed searches rested on an entitlement that has moved.
    fn apply_change(&mut self, change: Change) {
        let Cluster { queues, apps, order, nodes, .. } = &mut self.cluster;
        for (key, partition) in queues.forget_entitlements() {
            if !queues[key].apps.is_empty() {
                if change == Change::Nodes {
                    // User limits and locality delays go by the size of the cluster.
                    apps.wake_leaf(key);
                }
                apps.retry_masters(key, partition);
                order.mark(
                    key,
                    nodes.pairs_running_in(partition).chain(nodes.pairs_asking_for(partition)),
                );
            }
        }
        if change == Change::Settings {
            self.restart_order();
        }
        if change >= Change::Nodes {
            let (cluster, all) = (&self.cluster, change == Change::Settings);
            let moved = cluster
                .apps
                .iter()
                .filter(|app| all || cluster.policy.scores_follow_cluster(cluster.leaf(app)));
            Vec::from_iter(moved.map(|app| app.key))
                .into_iter()
                .for_each(|key| self.relist_app(key));
            self.cluster.ledger.measure_users(&self.cluster.nodes, &self.cluster.measure);
        }
        self.cluster.nodes.pairs().for_each(|pair| self.agenda.wake(pair));
    }

    /// Starts the order afresh, as new settings may move any queue and change the pairs.
    fn restart_order(&mut self) {
        let Cluster { queues, apps, order, nodes, ledger, .. } = &mut self.cluster;
        order.clear();
        for queue in queues.all() {
            ledger.clear_demand(queue);
            if queue.apps.is_empty() {
                continue;
            }
            apps.wake_leaf(queue.key);
            let used = ledger[queue.key].accounts.iter();
            used.for_each(|(id, _)| order.mark(queue.key, nodes.pairs_running_in(id)));
            let awaited = apps.partitions_awaited_in(queue.key).into_iter();
            awaited.for_each(|id| order.mark(queue.key, nodes.pairs_asking_for(id)));
        }
    }

    /// It returns the queue's parent.
    fn relist_queue(&mut self, key: QueueKey, pair: PartitionPair) -> Option<QueueKey> {
        self.cluster.work.add(1);
        if self.cluster.policy.ranks_by_demand() {
            let cap = self.cluster.cap(&self.cluster.queues[key], PartitionId::DEFAULT).memory;
            self.cluster.ledger.update_demand(&self.cluster.queues[key], cap);
        }
        let (cluster, queue) = (&self.cluster, &self.cluster.queues[key]);
        let wants = if queue.is_leaf {
            cluster
                .apps
                .waiting(key, pair.asks())
                .is_some_and(|waiting| !waiting.wanting.is_empty())
        } else {
            queue.parent.is_some() && cluster.order.has_children(key, pair)
        };
        let rank = wants.then(|| cluster.policy.queue_rank(cluster, queue, pair.runs_in));
        let Cluster { queues, order, .. } = &mut self.cluster;
        order.relist(&queues[key], pair, rank);
        queues[key].parent
    }
}
