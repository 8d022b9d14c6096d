//! What waits in a queue, grouped by cause, and the one change that starts the most of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use heddle_manager::{Ending, Fork, WaitingApp};
use heddle_model::words::{count, duration};
use heddle_model::{
    AppId, Obstacle, QueueExplanation, QueuePath, Refusal, Remedy, RemedyKind, TrialResult,
    WaitGroup,
};

use crate::fate::{self, Deadlock, DeadlockKind, Fate};
use crate::phrases;
use crate::search::Search;
use crate::trials::{Gain, Target, Trials};

const MOST_GROUPS: usize = 20;
/// Remedies are tried for so many of the largest groups.
const GROUPS_TRIED: usize = 4;

fn target_of(app: &WaitingApp) -> Target {
    (app.id, app.request.key)
}

pub(crate) fn explain(trials: &Trials<'_>, name: &str) -> Result<QueueExplanation, Refusal> {
    let (queue, waiting, hidden) = trials.manager().waiting_in(name, trials.caller())?;
    let mut by_cause = BTreeMap::<&str, Vec<&WaitingApp>>::new();
    waiting.iter().for_each(|app| by_cause.entry(&app.cause).or_default().push(app));
    let mut groups = Vec::from_iter(by_cause.into_values());
    groups.sort_by_key(|group| Reverse(group.len()));
    groups.truncate(MOST_GROUPS);
    groups.iter_mut().for_each(|group| group.sort_by_key(|app| Reverse(app.request.waited)));

    let all = waiting.len() as u32 + hidden;
    let (deadlocks, fix) =
        if groups.is_empty() { Default::default() } else { try_groups(trials, &groups, &waiting) };
    let is_deadlock = |group: &[&WaitingApp]| deadlocks.contains_key(&group[0].id);
    let groups =
        Vec::from_iter(groups.iter().map(|group| summarize(trials, group, is_deadlock(group))));
    let more_apps = all - groups.iter().map(|group| group.apps.len() as u32).sum::<u32>();
    Ok(QueueExplanation { summary: summary(&queue, all, &groups), queue, groups, more_apps, fix })
}

fn summarize(trials: &Trials<'_>, group: &[&WaitingApp], is_deadlock: bool) -> WaitGroup {
    let (app, request) = target_of(group[0]);
    let wait = trials.manager().explain_request(app, request, trials.caller());
    let note =
        wait.and_then(|wait| wait.preemption).filter(|note| note.code != "preemption_no_help");
    let untried = |note: Obstacle| Obstacle { remedies: Vec::new(), ..note };
    let queues = BTreeSet::from_iter(group.iter().map(|app| &app.queue));
    WaitGroup {
        reason: group[0].reason.clone(),
        preemption: note.map(untried),
        is_deadlock,
        apps: group.iter().map(|app| app.id).collect(),
        queues: queues.into_iter().cloned().collect(),
        containers: group.iter().map(|app| u64::from(app.request.count)).sum(),
        size: group.iter().map(|app| app.request.size.times(app.request.count.into())).sum(),
        longest_wait: group[0].request.waited,
    }
}

fn summary(queue: &QueuePath, apps: u32, groups: &[WaitGroup]) -> String {
    let place =
        if queue.parent().is_some() { format!("queue {queue}") } else { "the cluster".to_owned() };
    let verb = |apps: usize| if apps == 1 { "is" } else { "are" };
    let caught: usize =
        groups.iter().filter(|group| group.is_deadlock).map(|group| group.apps.len()).sum();
    let waits =
        format!("{} {} waiting in {place}.", count(apps, "application"), verb(apps as usize));
    match (apps, caught) {
        (0, _) => format!("Nothing is waiting in {place}."),
        (_, 0) => waits,
        _ => format!("{waits} {caught} of them {} caught in a deadlock.", verb(caught)),
    }
}

/// The deadlocks, by the first application of each group that is in one, and the best fix.
fn try_groups(
    trials: &Trials<'_>,
    groups: &[Vec<&WaitingApp>],
    waiting: &[WaitingApp],
) -> (BTreeMap<AppId, Deadlock>, Option<Remedy>) {
    let mut unchanged = trials.copy();
    let has_settled = trials.play(&mut unchanged, |_| false) == Ending::Settled;
    let is_stuck = |app: &&&WaitingApp| Gain::of(&unchanged, target_of(app)).containers == 0;
    let firsts = groups.iter().filter_map(|group| group.first().filter(is_stuck));
    let targets = Vec::from_iter(firsts.filter(|_| has_settled).map(|app| target_of(app)));
    let fates = if targets.is_empty() {
        BTreeMap::new()
    } else {
        fate::of(trials, trials.copy_of(&unchanged), targets)
    };
    let deadlocks = BTreeMap::from_iter(fates.into_iter().filter_map(|(app, fate)| match fate {
        Fate::Deadlock(deadlock) if deadlock.is_certain() => Some((app, deadlock)),
        _ => None,
    }));

    let mut fixes = Vec::<Remedy>::new();
    for group in groups.iter().take(GROUPS_TRIED) {
        let found =
            match deadlocks.get(&group[0].id).filter(|own| own.kind == DeadlockKind::Masters) {
                Some(deadlock) => deadlock.ways_out(trials, group[0].id, &unchanged),
                None => fixes_for(trials, group, &unchanged),
            };
        for fix in found.into_iter().filter(|fix| fix.kind.is_for_all()) {
            if fixes.iter().all(|known| known.text != fix.text) {
                fixes.push(with_count(trials, fix, waiting, &unchanged));
            }
        }
    }
    // More nodes would always start the most, so they are the advice only where no setting helps.
    let rank = |fix: &Remedy| {
        let cost = match fix.kind {
            RemedyKind::EndApps => 2,
            RemedyKind::AddNodes => 1,
            _ => 0,
        };
        (cost, Reverse(fix.result.as_ref().and_then(|result| result.apps_started)))
    };
    let best = fixes.into_iter().min_by_key(rank);
    (deadlocks, best)
}

/// A value that starts the last in line starts those before it too. If none does, fewer must do.
fn fixes_for(trials: &Trials<'_>, group: &[&WaitingApp], unchanged: &Fork) -> Vec<Remedy> {
    let mut places = vec![group.len() - 1, group.len() / 2, group.len() / 8, 0];
    places.dedup();
    let mut fixes = Vec::new();
    for app in places.into_iter().map(|place| group[place]) {
        let report = trials.report(unchanged, target_of(app)).unwrap_or_default();
        let mut proposals =
            Vec::from_iter(report.reasons().flat_map(|reason| reason.remedies.clone()));
        let is_new = |kind: RemedyKind| fixes.iter().all(|fix: &Remedy| fix.kind != kind);
        proposals.retain(|remedy| remedy.kind.is_for_all() && is_new(remedy.kind));
        let search = Search::new(trials, target_of(app), &app.request, unchanged);
        fixes.extend(search.fixes(proposals, 3).into_iter().map(|fix| fix.remedy));
        if fixes.iter().any(|fix| matches!(fix.kind, RemedyKind::Set | RemedyKind::Refresh)) {
            break;
        }
    }
    fixes
}

/// Plays a fix to its end, and says in its result what it does for all of `waiting`.
fn with_count(
    trials: &Trials<'_>,
    fix: Remedy,
    waiting: &[WaitingApp],
    unchanged: &Fork,
) -> Remedy {
    let Some(first) = fix.result.clone() else { return fix };
    let for_first_alone = |fix: Remedy| {
        let text = format!("{} {}", first.app, first.text);
        Remedy { result: Some(TrialResult { text, ..first.clone() }), ..fix }
    };
    let Some(mut run) = trials.run(&fix, (first.app, first.request)) else {
        return for_first_alone(fix);
    };
    trials.play(&mut run.fork, |_| false);
    let mut left = BTreeSet::from_iter(waiting.iter().map(|app| app.id));
    unchanged.granted().iter().for_each(|grant| _ = left.remove(&grant.app));
    let starts = Vec::from_iter(run.fork.granted().iter().filter(|grant| left.remove(&grant.app)));
    // The fix may only give more, or give it sooner, to those that would have started anyway.
    let Some(last) = starts.last().map(|grant| phrases::stated(grant.after, &run.fork)) else {
        return for_first_alone(fix);
    };
    let (apps, preempted) = (starts.len() as u32, phrases::by_queue(run.fork.preempted()));
    let who = match waiting.len() {
        1 => "the waiting application gets".to_owned(),
        2 if apps == 2 => "both waiting applications get".to_owned(),
        all if all == apps as usize => format!("all {all} waiting applications get"),
        all => format!(
            "{apps} of the {all} waiting applications {}",
            if apps == 1 { "gets" } else { "get" }
        ),
    };
    let text =
        format!("{who} containers within about {}{}", duration(last), phrases::takes(&preempted));
    Remedy {
        result: Some(TrialResult { text, apps_started: Some(apps), preempted, ..first }),
        ..fix
    }
}
