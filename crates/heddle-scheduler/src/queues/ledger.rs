//! The running sums of applications, users and queues. Nothing else writes usage.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use heddle_model::{Resources, Usage, UserName};
use slotmap::{SecondaryMap, SlotMap};

use super::{Charge, Queue, QueueKey, Tally};
use crate::demand::{App, AppKey};
use crate::measure::Measure;
use crate::nodes::{ByPartition, Nodes, PartitionId, blank};

slotmap::new_key_type! {
    /// One user in one leaf.
    pub(crate) struct UserKey;
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    queues: SecondaryMap<QueueKey, QueueSums>,
    users: SlotMap<UserKey, User>,
    apps: SecondaryMap<AppKey, AppSums>,
    /// Each user's applications, in all queues, that count against the limits on running ones.
    running_apps: HashMap<UserName, u32>,
    asking_apps: u32,
}

#[derive(Clone, Default)]
pub(crate) struct QueueSums {
    parent: Option<QueueKey>,
    pub accounts: ByPartition<QueueAccount>,
    /// The applications in it and below it that count against the limits on running ones.
    pub running_apps: u32,
    /// The memory that it has and wants, within its cap. It is kept only if the policy ranks by it.
    pub demand: i64,
    /// The sum of that over its children or, in a leaf, the memory that its applications want.
    demand_below: i128,
    // The rest is empty in a parent.
    pub users: BTreeMap<UserName, UserKey>,
    /// The users with an active application that wants containers.
    pub active_users: u32,
    /// The sum of their weights, in [`User::ONE`]s.
    pub active_weight: i128,
}

#[derive(Clone, Default)]
pub(crate) struct QueueAccount {
    pub tally: Tally,
    // The rest is empty in a parent.
    pub used_by_active_users: Resources,
    /// The sum of each user's dominant share, in [`User::ONE`]s.
    pub user_shares: i128,
    pub used_by_masters: Resources,
}

#[derive(Clone)]
pub(crate) struct User {
    pub name: UserName,
    pub weight: f32,
    pub apps: u32,
    /// The user's active applications that want containers.
    pub asking_apps: u32,
    pub accounts: ByPartition<UserAccount>,
    leaf: QueueKey,
}

#[derive(Clone, Default)]
pub(crate) struct UserAccount {
    pub tally: Tally,
    /// The user's term of the leaf's `user_shares`.
    pub share: i128,
    pub used_by_masters: Resources,
}

#[derive(Clone, Default)]
pub(crate) struct AppSums {
    pub accounts: ByPartition<AppAccount>,
    /// Whether it is in the sums of AMs.
    pub has_master_counted: bool,
    /// Whether it counts towards its user being active.
    is_asking: bool,
    /// Its term of the leaf's demand.
    pending_memory: i128,
}

#[derive(Clone, Default)]
pub(crate) struct AppAccount {
    pub tally: Tally,
    pub containers: u64,
    /// Its reservations and its plans.
    pub promises: u64,
}

blank!(QueueAccount, UserAccount, AppAccount);

impl User {
    /// Running sums of fractions are kept in fixed point, so that they never drift.
    pub const ONE: f64 = (1u64 << 48) as f64;

    pub fn fixed_weight(&self) -> i128 {
        i128::from((f64::from(self.weight) * User::ONE) as i64)
    }
}

impl AppSums {
    /// The memory that is allocated or promised, over all partitions.
    pub fn memory_used(&self) -> i64 {
        self.accounts.iter().map(|(_, account)| account.tally.used.memory).sum()
    }

    /// The containers in all partitions.
    pub fn allocated(&self) -> Resources {
        self.accounts.iter().map(|(_, account)| account.tally.allocated()).sum()
    }
}

impl AppAccount {
    /// Reports count a plan as a reservation.
    pub fn usage(&self) -> Usage {
        let Tally { reserved, claimed, .. } = &self.tally;
        let (containers, allocated) = (self.containers, self.tally.allocated());
        Usage { containers, allocated, reservations: self.promises, reserved: reserved + claimed }
    }
}

impl Ledger {
    pub fn running_apps_of(&self, user: &UserName) -> u32 {
        self.running_apps.get(user).copied().unwrap_or(0)
    }

    /// The active applications that want containers.
    pub fn asking_apps(&self) -> u32 {
        self.asking_apps
    }

    pub fn users_in(&self, leaf: QueueKey) -> impl ExactSizeIterator<Item = &User> {
        self.queues[leaf].users.values().map(|&user| &self.users[user])
    }

    pub fn add_queue(&mut self, queue: &Queue) {
        self.queues.insert(queue.key, QueueSums { parent: queue.parent, ..QueueSums::default() });
    }

    pub fn remove_queue(&mut self, key: QueueKey) {
        self.queues.remove(key);
    }

    /// Takes the users' weights from a leaf's new settings.
    pub fn reweigh(&mut self, leaf: &Queue) {
        let sums = &mut self.queues[leaf.key];
        sums.active_weight = 0;
        for &user in sums.users.values() {
            let user = &mut self.users[user];
            user.weight = leaf.weight_of(&user.name);
            if user.asking_apps > 0 {
                sums.active_weight += user.fixed_weight();
            }
        }
    }

    /// Counts one more application of a user in a leaf.
    pub fn add_user(&mut self, leaf: &Queue, name: &UserName) -> UserKey {
        let user = *self.queues[leaf.key].users.entry(name.clone()).or_insert_with(|| {
            self.users.insert(User {
                name: name.clone(),
                weight: leaf.weight_of(name),
                apps: 0,
                asking_apps: 0,
                accounts: ByPartition::default(),
                leaf: leaf.key,
            })
        });
        self.users[user].apps += 1;
        user
    }

    pub fn remove_user(&mut self, key: UserKey) {
        let user = &mut self.users[key];
        user.apps -= 1;
        if user.apps == 0 {
            let users = &mut self.queues[user.leaf].users;
            users.remove(&user.name);
            if users.is_empty() {
                // An emptied map would keep its first block.
                users.clear();
            }
            self.users.remove(key);
        }
    }

    pub fn add_app(&mut self, key: AppKey) {
        self.apps.insert(key, AppSums::default());
    }

    pub fn remove_app(&mut self, key: AppKey) {
        self.apps.remove(key);
    }

    /// Adds `count` (1 or -1) charges of `size` to an application, its user and its queues.
    pub fn charge(&mut self, app: &App, at: &Site<'_>, what: Charge, size: &Resources, count: i64) {
        let (amount, account) = (size.times(count), &mut self.apps[app.key].accounts[at.partition]);
        account.tally.add(what, &amount);
        match what {
            Charge::Container => account.containers = account.containers.strict_add_signed(count),
            Charge::Reservation | Charge::Claim => {
                account.promises = account.promises.strict_add_signed(count);
            }
            Charge::Mark => {}
        }
        self.charge_user_and_queues(app, at, what, &amount);
    }

    /// Enters all that an application has in a partition in the sums of its user and its queues (1),
    /// or takes it out (-1).
    pub fn carry(&mut self, app: &App, at: &Site<'_>, sign: i64) {
        for (what, amount) in self.apps[app.key].accounts[at.partition].tally.parts() {
            self.charge_user_and_queues(app, at, what, &amount.times(sign));
        }
    }

    fn charge_user_and_queues(&mut self, app: &App, at: &Site<'_>, what: Charge, by: &Resources) {
        let user = &mut self.users[app.user];
        let (own, leaf) =
            (&mut user.accounts[at.partition], &mut self.queues[app.leaf].accounts[at.partition]);
        own.tally.add(what, by);
        if user.asking_apps > 0 && what != Charge::Mark {
            leaf.used_by_active_users += by;
        }
        at.update_share(own, leaf);
        self.change_upward(app.leaf, |sums| sums.accounts[at.partition].tally.add(what, by));
    }

    /// Works out each user's share again, after the partitions' sizes have changed.
    pub fn measure_users(&mut self, nodes: &Nodes, measure: &Measure) {
        for user in self.users.values_mut() {
            for (partition, own) in user.accounts.iter_mut() {
                let leaf = &mut self.queues[user.leaf].accounts[partition];
                Site::new(nodes, measure, partition).update_share(own, leaf);
            }
        }
    }

    /// Counts an application in (1) or out (-1) of those that run.
    pub fn count_running(&mut self, app: &App, sign: i32) {
        let name = &self.users[app.user].name;
        let running = self.running_apps.remove(name).unwrap_or(0).strict_add_signed(sign);
        self.running_apps.extend((running > 0).then(|| (name.clone(), running)));
        self.change_upward(app.leaf, |sums| {
            sums.running_apps = sums.running_apps.strict_add_signed(sign);
        });
    }

    /// Records whether an application's AM counts. It returns whether that has changed.
    pub fn set_master_counted(&mut self, app: &App, counts: bool) -> bool {
        if std::mem::replace(&mut self.apps[app.key].has_master_counted, counts) == counts {
            return false;
        }
        let amount = app.master.size.times(if counts { 1 } else { -1 });
        self.queues[app.leaf].accounts[app.master.partition].used_by_masters += &amount;
        self.users[app.user].accounts[app.master.partition].used_by_masters += &amount;
        true
    }

    /// Records whether an application wants containers. It returns whether that has made its user
    /// active or idle.
    pub fn set_asking(&mut self, app: &App, is_asking: bool) -> bool {
        if std::mem::replace(&mut self.apps[app.key].is_asking, is_asking) == is_asking {
            return false;
        }
        let sign = if is_asking { 1 } else { -1 };
        self.asking_apps = self.asking_apps.strict_add_signed(sign);
        let (leaf, user) = (&mut self.queues[app.leaf], &mut self.users[app.user]);
        user.asking_apps = user.asking_apps.strict_add_signed(sign);
        if user.asking_apps != u32::from(is_asking) {
            return false;
        }
        leaf.active_users = leaf.active_users.strict_add_signed(sign);
        leaf.active_weight += user.fixed_weight() * i128::from(sign);
        for (partition, account) in user.accounts.iter() {
            leaf.accounts[partition].used_by_active_users += &account.tally.used.times(sign.into());
        }
        true
    }

    /// Records the memory that an application wants. It returns whether that has changed.
    pub fn set_pending_memory(&mut self, app: &App, memory: i128) -> bool {
        let change = memory - std::mem::replace(&mut self.apps[app.key].pending_memory, memory);
        self.queues[app.leaf].demand_below += change;
        change != 0
    }

    /// Brings a queue's demand up to date, and passes the change on to its parent.
    pub fn update_demand(&mut self, queue: &Queue, cap: i64) {
        let sums = &mut self.queues[queue.key];
        let tally = &sums.accounts[PartitionId::DEFAULT].tally;
        let own = if queue.is_leaf { tally.allocated().memory } else { 0 };
        let demand = (sums.demand_below + i128::from(own)).min(cap.into());
        let change = demand - i128::from(std::mem::replace(&mut sums.demand, demand as i64));
        if let Some(parent) = queue.parent {
            self.queues[parent].demand_below += change;
        }
    }

    /// Starts a queue's demand afresh, for a tree that has changed its shape.
    pub fn clear_demand(&mut self, queue: &Queue) {
        let sums = &mut self.queues[queue.key];
        sums.demand = 0;
        if queue.apps.is_empty() {
            sums.demand_below = 0;
        }
    }

    #[inline]
    fn change_upward(&mut self, key: QueueKey, mut change: impl FnMut(&mut QueueSums)) {
        let mut next = Some(key);
        while let Some(key) = next {
            let sums = &mut self.queues[key];
            change(sums);
            next = sums.parent;
        }
    }
}

/// The partition that a charge is made in, with what it takes to measure a share of it.
pub(crate) struct Site<'a> {
    partition: PartitionId,
    size: &'a Resources,
    measure: &'a Measure,
}

impl<'a> Site<'a> {
    pub fn new(nodes: &'a Nodes, measure: &'a Measure, partition: PartitionId) -> Site<'a> {
        Site { partition, size: &nodes.partition(partition).size, measure }
    }

    fn update_share(&self, user: &mut UserAccount, leaf: &mut QueueAccount) {
        let share =
            i128::from((self.measure.share(&user.tally.used, self.size) * User::ONE) as i64);
        leaf.user_shares += share - std::mem::replace(&mut user.share, share);
    }
}

macro_rules! index {
    ($($table:ident[$key:ty] = $entry:ty),*) => {$(
        impl Index<$key> for Ledger {
            type Output = $entry;

            #[inline]
            fn index(&self, key: $key) -> &$entry {
                &self.$table[key]
            }
        }
    )*};
}

index!(queues[QueueKey] = QueueSums, users[UserKey] = User, apps[AppKey] = AppSums);
