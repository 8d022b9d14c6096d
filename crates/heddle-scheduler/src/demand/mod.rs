//! The applications, what they ask for, and what each waits for. A search that has failed is not
//! repeated until its cause has changed.

mod app;
mod asks;
mod line;
mod node_waits;
mod request;
mod running_limits;
mod scheduling_requests;
mod wait_lists;

use std::cell::{RefCell, RefMut};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

use heddle_model::{AppId, Ask, Location, Moment, Resources, Submission, TagConstraint, UserName};
use slotmap::{SecondaryMap, SlotMap};
use smallvec::SmallVec;

pub(crate) use app::{App, AppRank, Master, Stage};
pub(crate) use asks::AskRules;
pub(crate) use line::{Blocker, Line, Parking};
pub(crate) use node_waits::{NodeWait, NodeWaits, Place};
pub(crate) use request::{GrantedRows, Level, Request, RequestRef};
pub(crate) use running_limits::RunningLimit;
pub(crate) use scheduling_requests::CheckedRequest;
pub(crate) use wait_lists::WaitLists;

use crate::constraints::{FilterKey, Terms};
use crate::containers::Container;
use crate::nodes::{ByPartition, Node, NodeKey, Nodes, PartitionId};
use crate::preemption::{PlanKey, WhyNotPreempted};
use crate::queues::{QueueKey, Score, UserKey};

slotmap::new_key_type! {
    /// Valid from [`Scheduler::add_app`](crate::Scheduler::add_app) until the application is removed.
    pub struct AppKey;
}

/// A container's size as a key. Its order has no meaning.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SizeKey(SmallVec<[i64; 3]>);

impl SizeKey {
    pub fn of(size: &Resources) -> SizeKey {
        SizeKey(size.amounts().collect())
    }

    pub fn get(&self, resource_type: usize) -> i64 {
        self.0.get(resource_type).copied().unwrap_or(0)
    }
}

/// An application's place in the line for its queue's AM share, which is by priority and age.
pub(crate) type MasterPlace = (Reverse<i32>, AppId, AppKey);

#[derive(Clone, Default)]
pub(crate) struct Apps {
    apps: SlotMap<AppKey, App>,
    /// Only a leaf that has applications has an entry.
    leaves: SecondaryMap<QueueKey, Box<ByPartition<Waiting>>>,
    over_running_limit: WaitLists<RunningLimit, (AppId, AppKey)>,
    /// The leaves in which an AM may now fit the share for AMs.
    due_activations: BTreeSet<QueueKey>,
}

/// The applications of one leaf that wait for one partition.
#[derive(Clone, Default)]
pub(crate) struct Waiting {
    /// The active ones that want a container which has no reservation, in the order of service.
    pub wanting: BTreeSet<(AppRank, AppKey)>,
    /// The same without those that are parked, for each partition that they may run in. A line is
    /// made when a search first parks an application. No answer depends on it.
    lines: RefCell<ByPartition<Option<Box<Line>>>>,
    /// Those whose AM waits for the share for AMs. One user's AMs of one size fit alike.
    masters: WaitLists<(UserKey, SizeKey), MasterPlace>,
}

impl Waiting {
    pub fn line(&self, runs_in: PartitionId) -> RefMut<'_, Option<Box<Line>>> {
        RefMut::map(self.lines.borrow_mut(), |lines| lines.entry(runs_in))
    }

    /// The next AM that is worth trying, in a walk that starts from `None`.
    pub fn next_master(&self, last: Option<MasterPlace>) -> Option<MasterPlace> {
        self.masters.next_after(last)
    }

    fn lines_mut(&mut self) -> impl Iterator<Item = &mut Line> {
        self.lines.get_mut().iter_mut().filter_map(|(_, line)| line.as_deref_mut())
    }
}

impl Apps {
    pub fn count(&self) -> usize {
        self.apps.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &App> + Clone {
        self.apps.values()
    }

    pub fn waiting(&self, leaf: QueueKey, partition: PartitionId) -> Option<&Waiting> {
        self.leaves.get(leaf)?.get(partition)
    }

    /// The partitions for which any application of a leaf has waited.
    pub fn partitions_awaited_in(&self, leaf: QueueKey) -> Vec<PartitionId> {
        self.leaves.get(leaf).iter().flat_map(|all| all.iter().map(|(id, _)| id)).collect()
    }

    /// The applications that a limit on running ones keeps waiting, oldest first.
    pub fn over_running_limit(&self) -> impl ExactSizeIterator<Item = &App> {
        self.over_running_limit.listed().map(|(_, key)| &self.apps[key])
    }

    /// The oldest of those that is worth trying, and the limit that it last waited for.
    pub fn first_over_running_limit(&self) -> Option<(&App, &RunningLimit)> {
        let first @ (_, key) = self.over_running_limit.next_after(None)?;
        Some((&self.apps[key], self.over_running_limit.key_of(first).expect("each is on a list")))
    }

    pub fn has_due_activations(&self) -> bool {
        !self.due_activations.is_empty()
    }

    /// The application is between attempts.
    pub fn insert(
        &mut self,
        submission: &Submission,
        (leaf, user): (QueueKey, UserKey),
        priority: i32,
    ) -> AppKey {
        self.apps.insert_with_key(|key| App::new(key, submission, (leaf, user), priority))
    }

    pub fn remove(&mut self, key: AppKey) {
        let app = self.apps.remove(key).expect("the application exists");
        debug_assert_eq!(app.stage, Stage::BetweenAttempts);
    }

    /// Frees the lists of a leaf that has lost its last application.
    pub fn forget_leaf(&mut self, leaf: QueueKey) {
        self.leaves.remove(leaf);
        self.due_activations.remove(&leaf);
    }

    /// These three change what orders the lists, so the application must be between attempts.
    pub fn set_leaf(&mut self, key: AppKey, leaf: QueueKey, user: UserKey) {
        let app = self.unlisted(key);
        (app.leaf, app.user) = (leaf, user);
    }

    pub fn set_priority(&mut self, key: AppKey, priority: i32) {
        self.unlisted(key).priority = priority;
    }

    pub fn start_attempt(&mut self, key: AppKey, master: Master, first_container: u64) {
        let app = self.unlisted(key);
        (app.master, app.numbered) = (master, first_container..first_container);
    }

    /// Keeps a number from being given to a container. Returns false if it already has been.
    pub fn skip_number(&mut self, key: AppKey, number: u64) -> bool {
        let numbered = &mut self.apps[key].numbered;
        let is_unused = !numbered.contains(&number);
        if number >= numbered.end {
            let next = number + 1;
            *numbered = if numbered.is_empty() { next } else { numbered.start }..next;
        }
        is_unused
    }

    fn unlisted(&mut self, key: AppKey) -> &mut App {
        let app = &mut self.apps[key];
        assert_eq!(app.stage, Stage::BetweenAttempts);
        app
    }

    /// Moves an application from the wait list of its stage to that of the new one.
    pub fn set_stage(&mut self, key: AppKey, stage: Stage) {
        let app = &mut self.apps[key];
        let (place, old) =
            ((Reverse(app.priority), app.id, key), std::mem::replace(&mut app.stage, stage));
        let leaf = self.leaves.entry(app.leaf).expect("its leaf exists").or_default();
        let masters = &mut leaf.entry(app.master.partition).masters;
        match old {
            Stage::BetweenAttempts => {}
            Stage::OverRunningLimit => self.over_running_limit.remove((app.id, key)),
            Stage::AwaitingAmShare => masters.remove(place),
            Stage::Active => _ = self.due_activations.insert(app.leaf),
        }
        match stage {
            Stage::BetweenAttempts | Stage::Active => {}
            Stage::OverRunningLimit => {
                // The next refill finds the limit that it really waits for.
                let limit = RunningLimit::Queue(app.leaf);
                self.over_running_limit.wake(&limit);
                self.over_running_limit.put((app.id, key), Some(limit));
            }
            Stage::AwaitingAmShare => {
                masters.put(place, Some((app.user, SizeKey::of(&app.master.size))));
                self.due_activations.insert(app.leaf);
            }
        }
    }

    /// Parks an application on a limit that has been reached, with all that wait for the same.
    pub fn park_at(&mut self, key: AppKey, limit: RunningLimit) {
        self.over_running_limit.put((self.apps[key].id, key), Some(limit.clone()));
        self.over_running_limit.sleep(&limit);
    }

    /// Wakes those who wait for the limits of a user and of these queues.
    pub fn wake_limits(&mut self, user: &UserName, queues: impl Iterator<Item = QueueKey>) {
        if self.over_running_limit.listed().len() > 0 {
            self.over_running_limit.wake(&RunningLimit::User(user.clone()));
            queues.for_each(|queue| self.over_running_limit.wake(&RunningLimit::Queue(queue)));
        }
    }

    pub fn wake_all_limits(&mut self) {
        self.over_running_limit.wake_all();
    }

    /// Has the AMs that wait in a leaf tried again, since their share may have grown.
    pub fn retry_masters(&mut self, leaf: QueueKey, partition: PartitionId) {
        if self.waiting(leaf, partition).is_some_and(|waiting| waiting.masters.listed().len() > 0) {
            self.due_activations.insert(leaf);
        }
    }

    pub fn pop_due_activation(&mut self) -> Option<QueueKey> {
        self.due_activations.pop_first()
    }

    /// Brings an application's place in its leaf up to date, and unparks it. `moved` is told each
    /// partition in which the order has changed.
    pub fn relist(&mut self, key: AppKey, score: Score, mut moved: impl FnMut(PartitionId)) {
        let app = &mut self.apps[key];
        let old_rank = app.rank();
        app.score = score;
        let rank = app.rank();
        for (partition, want) in app.wants.iter_mut() {
            let wants = app.stage == Stage::Active && want.unreserved > 0;
            let was_listed = std::mem::replace(&mut want.is_listed, wants);
            if !was_listed && !wants {
                continue;
            }
            let moves = was_listed != wants || rank != old_rank;
            let waiting = self.leaves[app.leaf].entry(partition);
            for line in waiting.lines_mut() {
                if moves {
                    line.remove((old_rank, key));
                }
                if wants {
                    line.insert((rank, key));
                }
            }
            if moves {
                waiting.wanting.remove(&(old_rank, key));
                waiting.wanting.extend(wants.then_some((rank, key)));
                moved(partition);
            }
        }
    }

    /// Unparks a user whose usage in a leaf has changed.
    pub fn wake_user(&mut self, leaf: QueueKey, user: UserKey) {
        for (_, waiting) in self.leaves.get_mut(leaf).into_iter().flat_map(|all| all.iter_mut()) {
            waiting.lines_mut().for_each(|line| line.wake_user(user));
        }
    }

    /// Unparks all the applications of a leaf.
    pub fn wake_leaf(&mut self, leaf: QueueKey) {
        for (_, waiting) in self.leaves.get_mut(leaf).into_iter().flat_map(|all| all.iter_mut()) {
            waiting.lines.take();
        }
    }

    // After each of the changes below, the caller relists the application.

    /// Records one row. An ask for `*` has its size and partition from `whole`.
    pub fn apply_ask(
        &mut self,
        key: AppKey,
        ask: &Ask,
        whole: (Resources, PartitionId),
        nodes: &Nodes,
        moment: Moment,
    ) {
        let (app, count, relax) = (&mut self.apps[key], ask.count, ask.relax_locality);
        match &ask.location {
            Location::Host(host) => app.edit_request(ask.key, |r| r.set_host(host, count)),
            Location::Rack(rack) => app.edit_request(ask.key, |r| r.set_rack(rack, count, relax)),
            Location::Any => {
                let (size, partition) = whole;
                let now = nodes.partition(partition).opportunities;
                app.wants[partition].has_asked |= count > 0;
                app.edit_request(ask.key, |request| {
                    if request.count == 0 {
                        request.since = moment;
                    }
                    request.set_whole(size, partition, count, relax, now);
                });
            }
        }
    }

    pub fn set_terms(&mut self, at: RequestRef, terms: Arc<Terms>, filter: Option<FilterKey>) {
        self.edit(at, |request| (request.terms, request.filter) = (Some(terms), filter));
    }

    /// Returns how many calls the request has missed with this one.
    pub fn note_miss(&mut self, at: RequestRef) -> u32 {
        self.edit(at, |request| request.misses += 1);
        self[at].misses
    }

    pub fn set_tag_constraints(&mut self, key: AppKey, constraints: Arc<[TagConstraint]>) {
        self.apps[key].tag_constraints = constraints;
    }

    pub fn keep_to_port(&mut self, at: RequestRef, port: u16) {
        self.edit(at, |request| request.port = Some(port));
    }

    /// The request must have no reservation and no plan left.
    pub fn withdraw(&mut self, at: RequestRef) {
        self.edit(at, |request| *request = Request::default());
    }

    pub fn update_blacklist(&mut self, key: AppKey, add: &[Location], remove: &[Location]) {
        let app = &mut self.apps[key];
        app.blacklist.update(add, remove);
        if !remove.is_empty() {
            app.requests.values_mut().for_each(|request| request.no_fit.clear());
        }
    }

    pub fn clear_blacklist(&mut self, key: AppKey) {
        self.apps[key].blacklist = Default::default();
    }

    /// Takes one container from a request. It returns the container's number, and whether it is the
    /// AM's. `after_rack` is as in [`LocalityDelay`](crate::policy::LocalityDelay).
    pub fn grant(
        &mut self,
        at: RequestRef,
        node: &Node,
        rows: GrantedRows,
        after_rack: Option<u64>,
        nodes: &Nodes,
    ) -> (u64, bool) {
        let app = &mut self.apps[at.app];
        app.edit_request(at.key, |request| {
            request.grant(node, rows, after_rack, nodes.partition(request.partition).opportunities);
        });
        app.numbered.end += 1;
        (app.numbered.end - 1, std::mem::take(&mut app.master.is_awaited))
    }

    /// Puts back what the grant of a container took from its request.
    pub fn ask_again(&mut self, lost: &Container, nodes: &Nodes) {
        let now = nodes.partition(lost.asked_for).opportunities;
        self.apps[lost.app].edit_request(lost.request, |request| {
            if request.count == 0 {
                request.since = lost.created;
            }
            request.put_back(lost, &nodes[lost.node], now);
        });
    }

    pub fn add_reservation(&mut self, at: RequestRef, node: NodeKey) {
        self.edit(at, |request| request.reservations.push(node));
    }

    pub fn remove_reservation(&mut self, at: RequestRef, node: NodeKey) {
        self.edit(at, |request| remove_from_end(&mut request.reservations, node));
    }

    pub fn add_plan(&mut self, at: RequestRef, plan: PlanKey) {
        self.edit(at, |request| request.plans.push(plan));
    }

    pub fn remove_plan(&mut self, at: RequestRef, plan: PlanKey) {
        self.edit(at, |request| remove_from_end(&mut request.plans, plan));
    }

    pub fn set_why_not_preempted(&mut self, at: RequestRef, why: Option<WhyNotPreempted>) {
        self.edit(at, |request| request.why_not_preempted = why.map(Box::new));
    }

    fn edit(&mut self, at: RequestRef, edit: impl FnOnce(&mut Request)) {
        self.apps[at.app].edit_request(at.key, edit);
    }
}

/// Promises are mostly withdrawn newest first.
fn remove_from_end<T: PartialEq>(list: &mut Vec<T>, item: T) {
    list.remove(list.iter().rposition(|other| *other == item).expect("its request lists it"));
}

impl Index<AppKey> for Apps {
    type Output = App;

    #[inline]
    fn index(&self, key: AppKey) -> &App {
        &self.apps[key]
    }
}

impl Index<RequestRef> for Apps {
    type Output = Request;

    #[inline]
    fn index(&self, at: RequestRef) -> &Request {
        &self.apps[at.app].requests[&at.key]
    }
}
