//! A leaf's applications in the order of service, without those that cannot be served yet.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{Host, Rack, Resources};

use super::{AppKey, AppRank, SizeKey, WaitLists};
use crate::nodes::Node;
use crate::queues::{Score, UserKey};

type Member = (AppRank, AppKey);

/// What blocks one application, and so every later one that is parked on it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Blocker {
    UserLimit(UserKey),
    /// The queue's share for AMs has no room for an AM of this size.
    AmShare(SizeKey),
    /// A cap or the nodes have no room for a container of this size.
    Room(SizeKey),
    /// The queue may not use the partition.
    NoAccess,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Host(Host),
    Rack(Rack),
}

/// A request that no node can serve until one of `places` gains room, or its locality delay ends.
#[derive(Clone)]
pub(crate) struct NodeWait {
    pub places: Vec<Place>,
    /// The partition's count of scheduling opportunities at which it may take more nodes.
    pub until: u64,
    pub size: Resources,
}

/// Where an application waits after a search has passed it over.
pub(crate) enum Parking {
    /// Each search tries the first application that has this blocker.
    Behind(Blocker),
    /// No search tries the user until its usage changes, or the limit of a user who weighs 1
    /// reaches `needed`, which is a share of the cluster.
    OverUserLimit {
        user: UserKey,
        needed: f64,
    },
    ForNodes(NodeWait),
}

/// The line of one leaf for one pair of partitions. Any change of an application unparks it.
#[derive(Clone, Default)]
pub(crate) struct Line {
    lists: WaitLists<Blocker, Member>,
    /// The users whose lists are asleep, by the limit that each needs.
    users: BTreeSet<(Score, UserKey)>,
    needs: BTreeMap<UserKey, Score>,
    /// The applications that wait for nodes, which are not in `lists`.
    node_waits: BTreeMap<Member, NodeWait>,
    by_place: BTreeMap<Place, BTreeSet<Member>>,
    by_end: BTreeSet<(u64, Member)>,
    /// No container that waits for nodes is larger than this.
    largest: Resources,
    /// How far it has read the partition's log of nodes that gained room.
    gains_read: u64,
}

fn score(share: f64) -> Score {
    Score::of([share, 0.0, 0.0])
}

impl Line {
    pub fn new(members: impl Iterator<Item = Member>, gains: u64) -> Line {
        let mut line = Line { gains_read: gains, ..Line::default() };
        members.for_each(|member| line.lists.put(member, None));
        line
    }

    pub fn next_after(&self, last: Option<Member>) -> Option<Member> {
        self.lists.next_after(last)
    }

    /// Enters an application, or unparks it.
    pub fn insert(&mut self, member: Member) {
        self.end_node_wait(member);
        self.lists.put(member, None);
    }

    pub fn remove(&mut self, member: Member) {
        self.end_node_wait(member);
        self.lists.remove(member);
    }

    pub fn park(&mut self, member: Member, parking: Parking) {
        match parking {
            Parking::Behind(blocker) => self.lists.put(member, Some(blocker)),
            Parking::OverUserLimit { user, needed } => {
                self.lists.put(member, Some(Blocker::UserLimit(user)));
                self.lists.sleep(&Blocker::UserLimit(user));
                if let Some(old) = self.needs.insert(user, score(needed)) {
                    self.users.remove(&(old, user));
                }
                self.users.insert((score(needed), user));
            }
            Parking::ForNodes(wait) => {
                self.lists.remove(member);
                for place in &wait.places {
                    self.by_place.entry(place.clone()).or_default().insert(member);
                }
                self.by_end.insert((wait.until, member));
                self.largest = self.largest.max_each(&wait.size);
                self.node_waits.insert(member, wait);
            }
        }
    }

    fn end_node_wait(&mut self, member: Member) {
        let Some(wait) = self.node_waits.remove(&member) else { return };
        for place in &wait.places {
            let members = self.by_place.get_mut(place);
            if members.is_some_and(|members| members.remove(&member) && members.is_empty()) {
                self.by_place.remove(place);
            }
        }
        self.by_end.remove(&(wait.until, member));
        if self.node_waits.is_empty() {
            self.largest = Resources::default();
        }
    }

    pub fn wake_user(&mut self, user: UserKey) {
        if let Some(needed) = self.needs.remove(&user) {
            self.users.remove(&(needed, user));
            self.lists.wake(&Blocker::UserLimit(user));
        }
    }

    /// Wakes the users for whom `limit`, as in [`Parking::OverUserLimit`], is enough.
    pub fn wake_users_within(&mut self, limit: impl Fn() -> f64) {
        while let Some(&(_, user)) = self.users.first().filter(|first| first.0 <= score(limit())) {
            self.wake_user(user);
        }
    }

    /// Moves on to `gains` in the log of nodes that gained room, and returns the earlier place.
    pub fn read_gains_to(&mut self, gains: u64) -> u64 {
        std::mem::replace(&mut self.gains_read, gains)
    }

    pub fn wake_for_node(&mut self, node: &Node) {
        for place in [Place::Host(node.id.host.clone()), Place::Rack(node.rack.clone())] {
            let members = self.by_place.remove(&place).unwrap_or_default();
            members.into_iter().for_each(|member| self.insert(member));
        }
    }

    /// Wakes the applications whose locality delay ends by this count of opportunities.
    pub fn wake_until(&mut self, opportunities: u64) {
        while let Some(&(_, member)) = self.by_end.first().filter(|end| end.0 <= opportunities) {
            self.insert(member);
        }
    }

    /// If any application waits for nodes: the first end of a delay, and a bound on their sizes.
    pub fn node_waits(&self) -> Option<(u64, &Resources)> {
        self.by_end.first().map(|&(until, _)| (until, &self.largest))
    }
}
