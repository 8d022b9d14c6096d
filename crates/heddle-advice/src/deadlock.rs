//! What a deadlock's applications are told, and the ways out of it.

use heddle_manager::{Fork, Standing};
use heddle_model::{AppId, Obstacle, Remedy, RemedyKind};

use crate::fate::{Deadlock, DeadlockKind};
use crate::search::Search;
use crate::trials::Trials;

/// Shares for AMs that keep the room of ended applications from going to the next AMs in line.
const LOWER_AM_SHARES: [f64; 2] = [0.5, 0.1];
const MOST_FIXES: usize = 3;

impl Deadlock {
    pub fn is_certain(&self) -> bool {
        self.kind != DeadlockKind::PossibleLaunchers
    }

    /// It has no remedies yet.
    pub fn obstacle(&self, trials: &Trials<'_>, app: AppId) -> Obstacle {
        let (code, text) = match self.kind {
            DeadlockKind::Masters => (
                "deadlock",
                "this is a deadlock: application masters (AMs) hold the resources, each waits for a task, and so none can finish",
            ),
            DeadlockKind::Launchers => (
                "deadlock",
                "this is a deadlock: launchers hold the resources, and wait for jobs that cannot start until a launcher ends",
            ),
            DeadlockKind::PossibleLaunchers => (
                "possible_deadlock",
                "this may be a deadlock: the applications that hold the resources run only an AM. If they are \
                 waiting for jobs like this one, nothing can ever finish",
            ),
        };
        Obstacle {
            setting: trials.manager().am_share(app, 1.0).map(|(setting, _)| setting),
            holders: trials.manager().holders(&self.holders, trials.caller()),
            ..Obstacle::new(code, text)
        }
    }

    /// The remedies that get a task to the oldest AM in the deadlock, of those that the caller may
    /// view. Its application can then finish, and free room for the next. `app` is caught too.
    pub fn ways_out(&self, trials: &Trials<'_>, app: AppId, unchanged: &Fork) -> Vec<Remedy> {
        let (manager, caller) = (trials.manager(), trials.caller());
        let mut waiting = manager.standings();
        waiting.retain(|own| own.request.is_some() && manager.may_view_app(own.info.id, caller));
        let is_caught = |own: &&Standing| {
            own.info.id == app || self.holders.binary_search(&own.info.id).is_ok()
        };
        let mut running = waiting
            .iter()
            .filter(is_caught)
            .filter_map(|own| Some((own.info.id, own.request.as_ref()?)));
        let Some((first, request)) = running.find(|(_, request)| !request.is_master) else {
            return Vec::new();
        };
        let Some(report) = trials.report(unchanged, (first, request.key)) else {
            return Vec::new();
        };

        let search = Search::new(trials, (first, request.key), request, unchanged);
        let mut proposals =
            Vec::from_iter(report.reasons().flat_map(|reason| reason.remedies.clone()));
        proposals.retain(|remedy| first == app || remedy.kind.is_for_all());
        // Room that is freed in its own queue is the likeliest to come to it.
        let queue = waiting.iter().find(|own| own.info.id == first).map(|own| &own.info.queue);
        let mut younger = Vec::from_iter(
            waiting.iter().rev().filter(is_caught).filter(|own| own.info.id != first),
        );
        younger.sort_by_key(|own| Some(&own.info.queue) != queue);
        let younger = Vec::from_iter(younger.into_iter().map(|own| own.info.id));
        let (endings, others): (Vec<_>, Vec<_>) =
            proposals.into_iter().partition(|remedy| remedy.kind == RemedyKind::EndApps);
        let endings =
            with_lower_shares(trials, first, endings.into_iter().chain(youngest(&younger)));
        let by_ending = trials.with_half(|| search.fixes(endings, 1));
        let fixes = search.fixes(others, MOST_FIXES - 1).into_iter().chain(by_ending);
        let name_first = |mut remedy: Remedy| {
            if let Some(result) = remedy.result.as_mut().filter(|_| first != app) {
                result.text = format!("a task of {first} {}", result.text);
            }
            if remedy.apps.contains(&app) {
                remedy.text += ", which includes this application";
            }
            remedy
        };
        fixes.map(|fix| name_first(fix.remedy)).collect()
    }
}

/// Proposals to end 1, 2, 4 and more of `apps`, from the first on.
fn youngest(apps: &[AppId]) -> impl Iterator<Item = Remedy> {
    const MOST_ENDED: usize = 32;
    let counts = (0..=MOST_ENDED.ilog2())
        .map(|power| (1 << power).min(apps.len()))
        .filter(|&count| count > 0);
    counts.map(|count| Remedy { apps: apps[..count].to_vec(), ..Remedy::of(RemedyKind::EndApps) })
}

/// Each proposal as it is, and then after each lower share for AMs.
fn with_lower_shares(
    trials: &Trials<'_>,
    app: AppId,
    proposals: impl Iterator<Item = Remedy>,
) -> Vec<Remedy> {
    let lower = LOWER_AM_SHARES.iter().filter_map(|&share| trials.manager().am_share(app, share));
    let changes =
        Vec::from_iter([Vec::new()].into_iter().chain(lower.map(|(_, change)| vec![change])));
    let variants = |remedy: Remedy| {
        changes.iter().map(move |own| Remedy { changes: own.clone(), ..remedy.clone() })
    };
    proposals.flat_map(variants).collect()
}
