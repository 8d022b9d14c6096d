//! Applications and their attempts coming and going, and containers being given back.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::AutoCreateKind;
use heddle_model::{AppId, Ask, Label, Location, Resources, UserName};

use crate::queues::Change;
use crate::state::{
    App, AppKey, AppRank, ByPartition, Charge, Container, NodeKey, PartitionId, QueueKey, Score,
    Stage, User, UserKey, Victim,
};
use crate::{ContainerKey, Scheduler};

/// When a released container's room can be used again. Its queue is credited at once either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freed {
    /// It has ended, or could never have started.
    Now,
    /// It may be running until its node hears of the kill.
    AtHeartbeat,
}

impl Scheduler {
    pub(crate) fn insert_app(
        &mut self,
        id: AppId,
        leaf: QueueKey,
        user: &UserName,
        priority: i32,
        label: Option<Label>,
    ) -> AppKey {
        let key = self.apps.insert(App {
            id,
            leaf,
            user: UserKey::default(),
            priority,
            label,
            stage: Stage::BetweenAttempts,
            master_size: Resources::default(),
            master_partition: PartitionId::DEFAULT,
            managed: false,
            master_counted: false,
            needs_master: false,
            requests: BTreeMap::new(),
            wanted_in: Default::default(),
            rows: 0,
            pending: 0,
            pending_memory: 0,
            counted_memory: 0,
            banned_hosts: BTreeSet::new(),
            banned_racks: BTreeSet::new(),
            next_container: 1,
            marked: BTreeSet::new(),
            accounts: ByPartition::new(self.partitions.len()),
            rank: AppRank { score: Score::default(), id },
            asking: false,
        });
        self.join_leaf(key, leaf, user);
        key
    }

    /// Enters an application that is between attempts, and all that it holds, in a leaf's sums.
    pub(crate) fn join_leaf(&mut self, key: AppKey, leaf_key: QueueKey, name: &UserName) {
        let sequence = self.next_sequence();
        let leaf = &mut self.queues[leaf_key];
        let weight = leaf.weight_of(name);
        let user = *leaf.users.entry(name.clone()).or_insert_with(|| {
            let accounts = ByPartition::new(self.partitions.len());
            self.users.insert(User {
                name: name.clone(),
                leaf: leaf_key,
                weight,
                apps: 0,
                asking_apps: 0,
                accounts,
            })
        });
        self.users[user].apps += 1;
        let app = &mut self.apps[key];
        (app.leaf, app.user) = (leaf_key, user);
        leaf.apps.insert(app.id, key);
        self.queues.change_upward(leaf_key, |queue| {
            if queue.app_count == 0 {
                (queue.busy_since, queue.idle_since) = (sequence, None);
            }
            queue.app_count += 1;
        });
        self.carry_usage(key, 1);
    }

    /// The reverse of [`Scheduler::join_leaf`].
    pub(crate) fn leave_leaf(&mut self, key: AppKey) {
        self.carry_usage(key, -1);
        let app = &self.apps[key];
        let leaf = &mut self.queues[app.leaf];
        leaf.apps.remove(&app.id);
        self.users[app.user].apps -= 1;
        if self.users[app.user].apps == 0 {
            leaf.users.remove(&self.users[app.user].name);
            self.users.remove(app.user);
        }
        self.queues.change_upward(app.leaf, |queue| queue.app_count -= 1);
    }

    fn carry_usage(&mut self, key: AppKey, sign: i64) {
        for partition in self.partition_ids() {
            for (what, amount) in self.apps[key].accounts[partition].tally.parts() {
                self.charge_user_and_queues(key, partition, what, &amount.times(sign));
            }
        }
        let leaf = &self.queues[self.apps[key].leaf];
        let maker =
            leaf.parent.and_then(|parent| self.queues[parent].settings.auto_create.as_ref());
        let reclaims = |kind| matches!(kind, AutoCreateKind::Managed { reclaims_idle: true, .. });
        if leaf.app_count == 1 && maker.is_some_and(|m| reclaims(m.kind)) {
            self.readers.note(Change::Siblings);
        }
    }

    /// The number that the application's next container will have.
    pub fn next_container(&self, key: AppKey) -> u64 {
        self.apps[key].next_container
    }

    /// Starts an attempt, whose containers are numbered from `first_container`. `master` is what
    /// [`Scheduler::add_app`] made of the AM's asks, and is empty if the AM is unmanaged.
    pub fn start_attempt(&mut self, key: AppKey, first_container: u64, master: &[Ask]) {
        let whole = master.iter().find(|ask| ask.location == Location::Any);
        let partition = whole.and_then(|ask| self.partition_of(ask.label.as_ref()?));
        let app = &mut self.apps[key];
        app.next_container = first_container;
        (app.managed, app.needs_master) = (whole.is_some(), whole.is_some());
        app.master_size = whole.map_or(&self.measure.step, |ask| &ask.size).clone();
        app.master_partition = partition.unwrap_or(PartitionId::DEFAULT);
        for ask in master {
            self.apply_ask(key, ask, ask.size.clone(), partition.unwrap_or(PartitionId::DEFAULT));
        }
        self.enter_line(key);
    }

    /// Drops an attempt's requests and holds. Its containers are the caller's to release.
    pub fn end_attempt(&mut self, key: AppKey) {
        let counted = matches!(self.apps[key].stage, Stage::AwaitingAmShare | Stage::Active);
        self.withdraw_asks(key);
        self.set_stage(key, Stage::BetweenAttempts);
        let app = &mut self.apps[key];
        app.banned_hosts.clear();
        app.banned_racks.clear();
        if counted {
            self.refill_parallel_places();
        }
    }

    /// Removes an application whose last attempt has ended and whose containers are released.
    pub fn remove_app(&mut self, key: AppKey) {
        debug_assert_eq!(self.containers.count_of(key), 0);
        self.leave_leaf(key);
        self.apps.remove(key);
    }

    pub(crate) fn victim_key(&self, (app, number): Victim) -> ContainerKey {
        self.containers.find(app, number).expect("the container is alive")
    }

    pub(crate) fn victim(&self, victim: Victim) -> &Container {
        &self.containers[self.victim_key(victim)]
    }

    pub(crate) fn containers_of(&self, app: AppKey) -> impl Iterator<Item = &Container> + Clone {
        self.containers.of_app(app).map(|key| &self.containers[key])
    }

    pub(crate) fn containers_at(&self, node: NodeKey) -> impl Iterator<Item = &Container> + Clone {
        self.containers.on_node(node).map(|key| &self.containers[key])
    }

    pub(crate) fn container_count(&self, app: &App) -> usize {
        self.containers.count_of(self.queues[app.leaf].apps[&app.id])
    }

    /// The label that a container was asked for with.
    pub fn asked_label(&self, container: &Container) -> &Label {
        &self.partitions[container.asked_for].label
    }

    pub fn release(&mut self, key: ContainerKey, freed: Freed) -> Container {
        let Container { app, number, marked_by, .. } = self.containers[key];
        if let Some(plan) = marked_by {
            self.strike_victim(plan, (app, number));
        }
        let container = self.containers.remove(key);
        let node = &mut self.nodes[container.node];
        node.allocated -= &container.size;
        if freed == Freed::AtHeartbeat {
            node.stopping += &container.size;
        }
        let partition = node.partition;
        self.charge(app, partition, Charge::Container, &container.size, -1);
        self.reindex_node(container.node);
        container
    }
}
