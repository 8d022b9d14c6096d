//! A leaf's applications in the order of service, without those that cannot be served yet.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::Resources;

use super::{AppKey, AppRank, NodeWait, NodeWaits, SizeKey, WaitLists};
use crate::constraints::FilterKey;
use crate::nodes::{Nodes, PartitionPair};
use crate::placement::Work;
use crate::queues::{Score, UserKey};

type Member = (AppRank, AppKey);

/// What blocks one application, and so every later one that is parked on it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Blocker {
    UserLimit(UserKey),
    /// The queue's share for AMs has no room for an AM of this size.
    AmShare(SizeKey),
    /// A cap or the nodes have no room for containers of these sizes, which are those of the
    /// application's most urgent requests. It has no others, unless the last one `goes_first`.
    Room {
        sizes: Vec<SizeKey>,
        goes_first: bool,
    },
    /// None of the many nodes that meet this constraint has room for a container of this size.
    Constraint(FilterKey, SizeKey),
    /// The queue may not use the partition.
    NoAccess,
}

/// Where an application waits after a search has passed it over.
pub(crate) enum Parking {
    /// Each search tries the first application that has this blocker.
    Behind(Blocker),
    /// No search tries the user until its usage changes, or the limit of a user who weighs 1
    /// reaches `needed`, which is a share of the cluster.
    OverUserLimit { user: UserKey, needed: f64 },
    /// No node can serve its request for a container of this size.
    ForNodes(NodeWait, Resources),
}

/// The line of one leaf for one pair of partitions. Any change of an application unparks it.
#[derive(Clone, Default)]
pub(crate) struct Line {
    lists: WaitLists<Blocker, Member>,
    /// The users whose lists are asleep, by the limit that each needs.
    users: BTreeSet<(Score, UserKey)>,
    needs: BTreeMap<UserKey, Score>,
    /// The applications that wait for nodes, which are not in `lists`.
    node_waits: NodeWaits<Member>,
    /// No container that waits for nodes is larger than this.
    largest: Resources,
}

fn score(share: f64) -> Score {
    Score::of([share, 0.0, 0.0])
}

impl Line {
    pub fn new(members: impl Iterator<Item = Member>) -> Line {
        let mut line = Line::default();
        members.for_each(|member| line.lists.put(member, None));
        line
    }

    pub fn next_after(&self, last: Option<Member>) -> Option<Member> {
        self.lists.next_after(last)
    }

    /// Enters an application, or unparks it.
    pub fn insert(&mut self, member: Member) {
        self.node_waits.remove(member);
        self.lists.put(member, None);
    }

    pub fn remove(&mut self, member: Member) {
        self.node_waits.remove(member);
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
            Parking::ForNodes(wait, size) => {
                self.lists.remove(member);
                self.largest =
                    self.node_waits().map_or(&size, |(_, largest)| largest).max_each(&size);
                self.node_waits.insert(member, wait);
            }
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

    /// Wakes the applications whose nodes have gained room, or whose locality delay has ended.
    pub fn wake_for_nodes(&mut self, nodes: &Nodes, pair: PartitionPair, work: &Work) {
        for member in self.node_waits.end_due(nodes, pair, work) {
            self.lists.put(member, None);
        }
    }

    /// If any application waits for nodes: the waits, and a bound on their containers' sizes.
    pub fn node_waits(&self) -> Option<(&NodeWaits<Member>, &Resources)> {
        self.node_waits.first_end().map(|_| (&self.node_waits, &self.largest))
    }
}
