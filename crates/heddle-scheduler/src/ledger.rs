//! The running sums. Every change of usage or demand goes through here.

use heddle_model::{RequestKey, Resources};

use crate::Scheduler;
use crate::demand::Line;
use crate::state::{
    App, AppKey, Charge, Lanes, PartitionId, QueueKey, Request, Stage, User, UserKey,
};

impl Scheduler {
    /// Adds `count` (1 or -1) charges of `size` to an application, its user and its queues.
    pub(crate) fn charge(
        &mut self,
        app: AppKey,
        partition: PartitionId,
        what: Charge,
        size: &Resources,
        count: i64,
    ) {
        let (amount, account) = (size.times(count), &mut self.apps[app].accounts[partition]);
        account.tally.add(what, &amount);
        let usage = &mut account.usage;
        let shown = match what {
            Charge::Container => Some((&mut usage.containers, &mut usage.allocated)),
            Charge::Hold | Charge::Claim => Some((&mut usage.holds, &mut usage.held)),
            Charge::Mark => None,
        };
        if let Some((number, total)) = shown {
            *number = number.wrapping_add_signed(count);
            *total += &amount;
        }
        self.charge_user_and_queues(app, partition, what, &amount);
        self.relist_app(app);
    }

    pub(crate) fn charge_user_and_queues(
        &mut self,
        app: AppKey,
        partition: PartitionId,
        what: Charge,
        amount: &Resources,
    ) {
        let (leaf, user) = (self.apps[app].leaf, self.apps[app].user);
        self.users[user].accounts[partition].tally.add(what, amount);
        if self.users[user].asking_apps > 0 && what != Charge::Mark {
            self.queues[leaf].accounts[partition].used_by_active_users += amount;
        }
        self.update_user_share(leaf, user, partition);
        self.queues.change_upward(leaf, |queue| queue.accounts[partition].tally.add(what, amount));
        self.mark_stale(leaf, Lanes::RunningIn(partition));
        self.edit_lines(leaf, Lanes::RunningIn(partition), |line| line.wake_user(user));
    }

    fn edit_lines(&mut self, leaf: QueueKey, lanes: Lanes, edit: impl Fn(&mut Line)) {
        self.for_each_lane(lanes, |scheduler, lane| {
            let state = scheduler.queues[leaf].lanes.get_mut(lane);
            if let Some(line) = state.and_then(|state| state.line.get_mut().as_mut()) {
                edit(line);
            }
        });
    }

    pub(crate) fn update_user_share(
        &mut self,
        leaf: QueueKey,
        user: UserKey,
        partition: PartitionId,
    ) {
        let account = &mut self.users[user].accounts[partition];
        let share = self.measure.share(&account.tally.used, &self.partitions[partition].size);
        let share = i128::from((share * User::ONE) as i64);
        self.queues[leaf].accounts[partition].user_shares += share - account.share;
        account.share = share;
    }

    /// Brings an application's place in its leaf, and its user's activity, up to date with its
    /// stage, demand and usage.
    pub(crate) fn relist_app(&mut self, key: AppKey) {
        let app = &self.apps[key];
        let (leaf, old_rank) = (app.leaf, app.rank);
        let rank = self.app_rank(app);
        let active = app.stage == Stage::Active;
        self.set_asking(key, active && app.pending > 0);
        self.count_master(key);
        self.count_demand(key);
        self.apps[key].rank = rank;
        for place in 0..self.apps[key].wanted_in.len() {
            let partition = self.apps[key].wanted_in[place];
            let account = &mut self.apps[key].accounts[partition];
            let wants = active && account.unheld > 0;
            let was_listed = std::mem::replace(&mut account.listed, wants);
            if !was_listed && !wants {
                continue;
            }
            let moves = was_listed != wants || rank != old_rank;
            let unpark = |line: &mut Line| {
                if moves {
                    line.remove((old_rank, key));
                }
                if wants {
                    line.insert((rank, key));
                }
            };
            self.edit_lines(leaf, Lanes::AskingFor(partition), unpark);
            if !moves {
                continue;
            }
            let wanting = &mut self.queues[leaf].accounts[partition].wanting;
            wanting.remove(&(old_rank, key));
            if wants {
                wanting.insert((rank, key));
            }
            self.mark_stale(leaf, Lanes::AskingFor(partition));
        }
    }

    fn count_master(&mut self, key: AppKey) {
        let counts = self.counts_master(&self.apps[key]);
        let app = &mut self.apps[key];
        if std::mem::replace(&mut app.master_counted, counts) != counts {
            let (leaf, amount) = (app.leaf, app.master_size.times(if counts { 1 } else { -1 }));
            self.queues[leaf].accounts[app.master_partition].used_by_masters += &amount;
            self.users[app.user].accounts[app.master_partition].used_by_masters += &amount;
            self.mark_demand_stale(leaf);
        }
    }

    fn count_demand(&mut self, key: AppKey) {
        let app = &mut self.apps[key];
        let counts = self.settings.fair.is_some() && app.stage != Stage::BetweenAttempts;
        let memory = if counts { app.pending_memory } else { 0 };
        let (leaf, change) =
            (app.leaf, memory - std::mem::replace(&mut app.counted_memory, memory));
        if change != 0 {
            self.queues[leaf].accounts[PartitionId::DEFAULT].demand_below += change;
            self.mark_demand_stale(leaf);
        }
    }

    fn set_asking(&mut self, key: AppKey, asking: bool) {
        let app = &mut self.apps[key];
        if std::mem::replace(&mut app.asking, asking) == asking {
            return;
        }
        let (leaf_key, sign) = (app.leaf, if asking { 1 } else { -1 });
        self.asking_apps = self.asking_apps.wrapping_add_signed(sign);
        let (leaf, user) = (&mut self.queues[leaf_key], &mut self.users[app.user]);
        user.asking_apps = user.asking_apps.wrapping_add_signed(sign);
        if user.asking_apps != u32::from(asking) {
            return;
        }
        leaf.active_users = leaf.active_users.wrapping_add_signed(sign);
        leaf.active_weight += user.fixed_weight() * i128::from(sign);
        for (partition, account) in user.accounts.iter() {
            leaf.accounts[partition].used_by_active_users += &account.tally.used.times(sign.into());
        }
        self.mark_demand_stale(leaf_key);
    }
}

impl App {
    /// Changes a request, making or dropping it as needed, and keeps the sums of demand right.
    /// The caller then calls [`Scheduler::relist_app`].
    pub fn edit_request(&mut self, key: RequestKey, edit: impl FnOnce(&mut Request)) {
        let request = self.requests.entry(key).or_insert_with(|| {
            self.rows += 1;
            Request::empty()
        });
        let memory =
            |request: &Request| i128::from(request.size.memory) * i128::from(request.count);
        self.accounts[request.partition].unheld -= u64::from(request.unheld());
        self.pending -= u64::from(request.count);
        self.pending_memory -= memory(request);
        self.rows -= request.rows();

        edit(request);

        if request.count == 0 && request.places() == 0 {
            self.requests.remove(&key);
            return;
        }
        if !self.wanted_in.contains(&request.partition) {
            self.wanted_in.push(request.partition);
        }
        self.accounts[request.partition].unheld += u64::from(request.unheld());
        self.pending += u64::from(request.count);
        self.pending_memory += memory(request);
        self.rows += request.rows();
    }
}
