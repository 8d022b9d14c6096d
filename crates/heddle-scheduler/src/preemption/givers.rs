//! Who might lose a container, so that a search need not read the others' containers.
//!
//! This only rules out those whom `may_take` would spare without a reason to report.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use heddle_model::Resources;
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use super::Hindrance;
use super::rules::{Claim, Survey};
use super::under_cap::UnderCap;
use super::victims::Effort;
use crate::Scheduler;
use crate::state::{AppKey, Ground, QueueKey};

/// Those that had containers to give on one ground, when a turn first asked.
#[derive(Default)]
pub(super) struct Givers {
    /// For each parent, its children among the queues that do.
    children: BTreeMap<QueueKey, Vec<QueueKey>>,
    /// The applications that would as far as their own shares go, and their leaves.
    apps: SecondaryMap<AppKey, QueueKey>,
    /// What shields a leaf that is over.
    hindrance: Option<Hindrance>,
    /// For each queue whose cap has been in a claim's way: the containers of these leaves.
    under_caps: RefCell<BTreeMap<QueueKey, (FxHashSet<QueueKey>, UnderCap)>>,
}

/// Those of the givers that one claim may take from.
pub(super) struct Sources<'a> {
    givers: &'a Givers,
    leaves: FxHashSet<QueueKey>,
    /// False while the cluster has as much marked as it may. There is no source then.
    pub may_mark: bool,
    /// Whether each of the leaves has as much marked as it may.
    is_paced: bool,
}

impl Givers {
    pub fn new(scheduler: &Scheduler, survey: &Survey, ground: Ground) -> Givers {
        let mut givers = Givers::default();
        for key in scheduler.queues.all().into_iter().rev() {
            let queue = &scheduler.queues[key];
            let apps = queue
                .apps
                .values()
                .filter(|&&app| scheduler.may_lose(survey, app, &Resources::default()));
            givers.apps.extend(apps.map(|&app| (app, key)));
            let has_some = queue.is_leaf || givers.children.contains_key(&key);
            let Some(parent) =
                queue.parent.filter(|_| has_some && scheduler.is_over(survey, ground, key))
            else {
                continue;
            };
            match queue.is_leaf.then(|| scheduler.shield(survey, queue)).flatten() {
                Some(shield) => givers.hindrance = Some(shield),
                None => givers.children.entry(parent).or_default().push(key),
            }
        }
        givers
    }

    /// `None` if nobody is over where the claim is under.
    pub fn open_to(
        &self,
        scheduler: &Scheduler,
        survey: &Survey,
        claim: &Claim,
        effort: &mut Effort,
    ) -> Option<Sources<'_>> {
        let home = scheduler.apps[claim.app].leaf;
        let (mut queues, mut may_grow) = (Vec::new(), false);
        for side in scheduler.queues.keys_upward(home) {
            if let Some(parent) = scheduler.queues[side].parent
                && scheduler.may_grow(survey, claim, side)
            {
                may_grow = true;
                let siblings = self.children.get(&parent).into_iter().flatten();
                queues.extend(siblings.filter(|&&sibling| sibling != side));
            }
        }
        queues.extend(scheduler.has_victims_at_home(survey, claim).then_some(home));
        if queues.is_empty() {
            effort.hindrance =
                effort.hindrance.take().or(self.hindrance.clone().filter(|_| may_grow));
            return None;
        }
        let may_mark = scheduler.is_within_budget(&scheduler.measure.step);
        effort.paced |= !may_mark;
        let mut leaves = FxHashSet::default();
        while let Some(key) = queues.pop().filter(|_| may_mark) {
            match self.children.get(&key) {
                Some(children) => queues.extend(children),
                None => drop(leaves.insert(key)),
            }
        }
        let is_paced = leaves.iter().all(|&leaf| scheduler.is_paced(survey, claim.ground, leaf));
        Some(Sources { givers: self, leaves, may_mark, is_paced })
    }

    /// A plan has been made for `app`, which may have moved it in the order of victims.
    pub fn note_plan_for(&mut self, app: AppKey) {
        if let Some(leaf) = self.apps.get(app) {
            self.under_caps.get_mut().retain(|_, (leaves, _)| !leaves.contains(leaf));
        }
    }
}

impl Sources<'_> {
    pub fn has(&self, app: AppKey) -> bool {
        self.givers.apps.get(app).is_some_and(|leaf| self.leaves.contains(leaf))
    }

    /// Whether a search can find no victim, and already knows that the pace is why.
    pub fn are_used_up(&self, effort: &Effort) -> bool {
        self.is_paced && effort.paced
    }

    pub fn under_cap(&self, scheduler: &Scheduler, top: QueueKey) -> RefMut<'_, UnderCap> {
        RefMut::map(self.givers.under_caps.borrow_mut(), |all| {
            let (leaves, list) = all.entry(top).or_default();
            if *leaves != self.leaves {
                let queues = scheduler.queues.subtree(top).into_iter();
                let apps = queues.flat_map(|key| scheduler.queues[key].apps.values().copied());
                *list = UnderCap::new(scheduler, apps.filter(|&app| self.has(app)));
                leaves.clone_from(&self.leaves);
            }
            list
        })
    }

    pub fn leaf_count(&self) -> usize {
        self.leaves.len()
    }
}
