//! Whether a request that does not start by itself would start once other work had ended.
//!
//! It is the banker's test, played on a fork: whatever could finish does, until nothing more can.
//! What is left then is caught in a deadlock, unless it could not start in an empty cluster either.

use std::collections::{BTreeMap, BTreeSet};

use heddle_manager::{Ending, Fork, Standing};
use heddle_model::AppId;

use crate::launchers::{self, Launcher};
use crate::trials::{Target, Trials};

/// The work to look at one application.
const WORK_TO_LOOK: u64 = 10;

#[derive(Clone)]
pub(crate) enum Fate {
    WhenWorkEnds,
    Deadlock(Deadlock),
    Never,
}

#[derive(Clone)]
pub(crate) struct Deadlock {
    pub kind: DeadlockKind,
    /// The applications that hold the room and cannot finish, the oldest first.
    pub holders: Vec<AppId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeadlockKind {
    /// The holders wait for containers of their own.
    Masters,
    Launchers,
    /// The holders do nothing, and it is a deadlock only if they are launchers.
    PossibleLaunchers,
}

struct Banker<'a> {
    trials: &'a Trials<'a>,
    fork: Fork,
    /// The requests whose fate is not known yet.
    open: Vec<Target>,
    launchers: BTreeMap<AppId, Launcher>,
    fates: BTreeMap<AppId, Fate>,
}

/// `settled` is a fork in which none of `targets` has got a container. A target has no fate if the
/// work ran out.
pub(crate) fn of(
    trials: &Trials<'_>,
    settled: Fork,
    targets: Vec<Target>,
) -> BTreeMap<AppId, Fate> {
    let launchers = launchers::among(&trials.manager().standings());
    let mut banker =
        Banker { trials, fork: settled, open: targets, launchers, fates: BTreeMap::new() };
    let mut is_stuck = banker.let_work_end(&Fate::WhenWorkEnds);
    for kind in [DeadlockKind::PossibleLaunchers, DeadlockKind::Launchers, DeadlockKind::Masters] {
        if is_stuck {
            let holders = banker.holders(kind);
            holders.iter().for_each(|&app| banker.fork.end_app(app));
            is_stuck = holders.is_empty()
                || banker.let_work_end(&Fate::Deadlock(Deadlock { kind, holders }));
        }
    }
    if is_stuck {
        banker.fates.extend(banker.open.iter().map(|&(app, _)| (app, Fate::Never)));
    }
    banker.fates
}

impl Banker<'_> {
    fn standings(&self) -> Vec<Standing> {
        let mut others = self.fork.manager().standings();
        self.trials.charge(others.len() as u64 * WORK_TO_LOOK);
        others.retain(|app| self.open.iter().all(|(open, _)| *open != app.info.id));
        others
    }

    fn holders(&self, kind: DeadlockKind) -> Vec<AppId> {
        let is_of_kind = |app: &Standing| match (self.launchers.get(&app.info.id), kind) {
            (Some(launcher), DeadlockKind::PossibleLaunchers) => !launcher.is_known,
            (Some(launcher), DeadlockKind::Launchers) => launcher.is_known,
            (None, DeadlockKind::Masters) => {
                app.request.as_ref().is_some_and(|request| !request.is_master)
            }
            _ => false,
        };
        self.standings().into_iter().filter(is_of_kind).map(|app| app.info.id).collect()
    }

    /// Gives `fate` to each request that starts meanwhile. Returns whether others are left that cannot.
    fn let_work_end(&mut self, fate: &Fate) -> bool {
        let mut has_played = false;
        while self.end_what_can() || !has_played {
            let open = &self.open;
            let is_served = |fork: &Fork, target: &Target| {
                fork.granted().iter().rev().any(|grant| (grant.app, grant.request) == *target)
            };
            let ending = self
                .trials
                .play(&mut self.fork, |fork| open.iter().all(|target| is_served(fork, target)));
            let served = self.open.extract_if(.., |target| is_served(&self.fork, target));
            self.fates.extend(served.map(|(app, _)| (app, fate.clone())));
            if ending != Ending::Settled {
                return false;
            }
            has_played = true;
        }
        true
    }

    /// Ends every task, and every application that lacks nothing or has been served since the fork
    /// was made. One whose AM still waits holds nothing, and ends too unless a launcher waits for it.
    /// Returns whether anything has ended.
    fn end_what_can(&mut self) -> bool {
        let others = self.standings();
        let served = BTreeSet::from_iter(self.fork.granted().iter().map(|grant| grant.app));
        let live = BTreeSet::from_iter(
            others.iter().map(|app| app.info.id).chain(self.open.iter().map(|(app, _)| *app)),
        );
        self.launchers.retain(|id, launcher| live.contains(id) && live.contains(&launcher.child));
        let children = BTreeSet::from_iter(self.launchers.values().map(|launcher| launcher.child));
        let mut has_ended = false;
        for Standing { info, request, .. } in
            others.iter().filter(|app| !self.launchers.contains_key(&app.info.id))
        {
            let is_bystander =
                request.as_ref().is_none_or(|own| own.is_master && !children.contains(&info.id));
            if is_bystander || served.contains(&info.id) {
                self.fork.end_app(info.id);
                has_ended = true;
            } else {
                has_ended |= self.fork.end_tasks(info.id);
            }
        }
        self.open
            .iter()
            .fold(has_ended, |has_ended, (app, _)| self.fork.end_tasks(*app) || has_ended)
    }
}
