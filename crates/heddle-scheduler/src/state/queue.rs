use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::{AppOrder, ChildOrder, FairPolicy, PartitionSettings, QueueSettings};
use heddle_model::{AppId, Label, Moment, QueuePath, Resources, UserName};
use smallvec::SmallVec;

use super::{AppKey, AppRank, ByPartition, QueueKey, Tally, UserKey};
use crate::demand::{Line, SizeKey, WaitLists};
use crate::queues::Entitlement;

#[derive(Clone)]
pub(crate) struct Queue {
    pub key: QueueKey,
    /// Its `children` are empty: those are queues of their own.
    pub settings: Box<QueueSettings>,
    pub policy: Policy,
    pub parent: Option<QueueKey>,
    pub children: Vec<QueueKey>,
    /// Root's is 0.
    pub depth: usize,
    pub is_leaf: bool,
    /// Made on demand, from its parent's template.
    pub dynamic: bool,
    pub stopped: bool,
    /// Orders siblings as they are declared, then by age.
    pub sequence: u64,
    /// Fair: what the files now declare here, which is of the other kind and waits until this queue
    /// is empty.
    pub successor: Option<Box<QueueSettings>>,
    /// When it last went from no application to one, in the scheduler's sequence.
    pub busy_since: u64,
    /// When a dynamic queue was first seen with nothing in it.
    pub idle_since: Option<Moment>,
    /// Applications in the subtree, and those of them that count against `max-parallel-apps`.
    pub app_count: u32,
    pub parallel_apps: u32,
    pub accounts: ByPartition<QueueAccount>,
    /// Indexed by lane.
    pub lanes: SmallVec<[QueueLane; 1]>,

    // The rest is empty in a parent.
    pub apps: BTreeMap<AppId, AppKey>,
    pub users: BTreeMap<UserName, UserKey>,
    /// Users with an active application that wants containers, and their weights in [`User::ONE`]s.
    pub active_users: u32,
    pub active_weight: i128,
}

/// The few settings that every allocation reads, copied out so that the rest stay out of the cache.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub child_order: ChildOrder,
    pub priority: i32,
    pub app_order: AppOrder,
    pub minimum_user_percent: f32,
    pub user_limit_factor: Option<f32>,
    pub fair: FairPolicy,
    pub weight: f32,
    pub has_minimum: bool,
}

impl Policy {
    fn of(settings: &QueueSettings) -> Policy {
        Policy {
            child_order: settings.child_order,
            priority: settings.priority,
            app_order: settings.leaf.app_order,
            minimum_user_percent: settings.leaf.minimum_user_percent.value,
            user_limit_factor: settings.leaf.user_limit_factor.value,
            fair: settings.fair.policy,
            weight: settings.fair.weight.value,
            has_minimum: !settings.fair.minimum.value.is_zero(),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct QueueAccount {
    pub entitlement: Entitlement,
    pub tally: Tally,
    /// Fair: the memory that it has and wants, within its cap; and the sum of that over its
    /// children or, in a leaf, what its applications want.
    pub demand: i64,
    pub demand_below: i128,

    // The rest is empty in a parent.
    pub used_by_active_users: Resources,
    /// The sum of each user's dominant share, in [`User::ONE`]s.
    pub user_shares: i128,
    pub used_by_masters: Resources,
    /// Active applications with a request here that has no hold.
    pub wanting: BTreeSet<(AppRank, AppKey)>,
    /// Applications whose AM would run here, by priority and age. One user's AMs of one size fit alike.
    pub awaiting_am_share: WaitLists<(UserKey, SizeKey), (Reverse<i32>, AppId, AppKey)>,
}

/// A queue's place in the search of one lane.
#[derive(Clone, Default)]
pub(crate) struct QueueLane {
    /// Children that may have something to serve, in the order of service.
    pub children: BTreeSet<(QueueRank, QueueKey)>,
    /// The key that the parent lists this queue under, if it does.
    pub listed: Option<QueueRank>,
    pub stall: Option<Stall>,
    /// In a leaf: the limit of a user who weighs 1, once it has been read.
    pub user_limit: OnceCell<Resources>,
    /// In a leaf: whether it is waiting in `stale_paths`.
    pub stale: bool,
    /// In a leaf, from the first time that a search parks an application.
    pub line: RefCell<Option<Box<Line>>>,
}

/// Lower is served first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueRank {
    pub class: u8,
    pub priority: Reverse<i32>,
    pub score: Score,
    pub tie: Tie,
}

/// What orders siblings that are otherwise equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tie {
    Sequence(u64),
    Name(QueuePath),
}

/// Up to three numbers, compared in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score(u64, u32, u32);

impl Score {
    /// The bits of floats that are not negative order as the floats do.
    pub fn of([first, second, third]: [f64; 3]) -> Score {
        Score(first.to_bits(), (second as f32).to_bits(), (third as f32).to_bits())
    }
}

/// Why a search of a subtree found nothing. It is kept until the subtree changes.
#[derive(Clone, Default)]
pub(crate) struct Stall {
    /// Room under its caps that is too little for its next container. Queues that rank after it
    /// do not get that room, or small containers would starve a large one.
    pub withheld: Resources,
    pub passed_over: Option<Box<PassedOver>>,
}

/// Bounds on the requests that were within limits, but too large for every open node.
#[derive(Clone)]
pub(crate) struct PassedOver {
    /// The least that a node would need to have free, and in all.
    pub least_free: Resources,
    pub smallest: Resources,
    pub largest: Resources,
}

#[derive(Clone)]
pub(crate) struct User {
    pub name: UserName,
    pub leaf: QueueKey,
    pub weight: f32,
    pub apps: u32,
    /// Active applications that want containers.
    pub asking_apps: u32,
    pub accounts: ByPartition<UserAccount>,
}

#[derive(Clone, Default)]
pub(crate) struct UserAccount {
    pub tally: Tally,
    /// Its term of the leaf's `user_shares`.
    pub share: i128,
    pub used_by_masters: Resources,
}

impl User {
    /// Running sums of fractions are kept in fixed point, so that they never drift.
    pub const ONE: f64 = (1u64 << 48) as f64;

    pub fn fixed_weight(&self) -> i128 {
        i128::from((f64::from(self.weight) * User::ONE) as i64)
    }
}

impl Queue {
    pub fn new(settings: QueueSettings, is_leaf: bool) -> Queue {
        Queue {
            key: QueueKey::default(),
            stopped: settings.stopped.value.unwrap_or(false),
            policy: Policy::of(&settings),
            settings: Box::new(settings),
            parent: None,
            children: Vec::new(),
            depth: 0,
            is_leaf,
            dynamic: false,
            sequence: 0,
            successor: None,
            busy_since: 0,
            idle_since: None,
            app_count: 0,
            parallel_apps: 0,
            accounts: ByPartition::default(),
            lanes: SmallVec::new(),
            apps: BTreeMap::new(),
            users: BTreeMap::new(),
            active_users: 0,
            active_weight: 0,
        }
    }

    /// Gives the settings that it had.
    pub fn configure(&mut self, settings: QueueSettings) -> Box<QueueSettings> {
        self.policy = Policy::of(&settings);
        std::mem::replace(&mut self.settings, Box::new(settings))
    }

    pub fn path(&self) -> &QueuePath {
        &self.settings.path
    }

    pub fn may_use(&self, label: &Label) -> bool {
        let labels = self.settings.accessible_labels.value.as_ref();
        label.is_default() || labels.is_none_or(|labels| labels.contains(label))
    }

    /// The settings for `label` or, where it has none, for the default partition.
    pub fn settings_in(&self, label: &Label) -> &PartitionSettings {
        let partitions = &self.settings.partitions;
        partitions.get(label).unwrap_or_else(|| &partitions[""])
    }

    pub fn weight_of(&self, user: &UserName) -> f32 {
        self.settings.leaf.user_weights.get(user).map_or(1.0, |weight| weight.value)
    }
}
