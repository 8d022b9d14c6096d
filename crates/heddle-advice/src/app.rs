//! One application's explanation, with its proposals tried.

use std::mem::take;

use heddle_manager::{Ending, Fork};
use heddle_model::{
    AppId, Explanation, Obstacle, Outlook, OutlookKind, Refusal, Remedy, RemedyKind, WaitReport,
    WaitingRequest,
};

use crate::fate::{self, Deadlock, DeadlockKind, Fate};
use crate::search::Search;
use crate::trials::{Gain, Target, Trials};
use crate::{launchers, phrases};

/// Remedies are tried for so many requests that differ in their size, label or reason.
const MOST_REQUESTS: usize = 3;
const MOST_FIXES: usize = 5;

pub(crate) fn explain(trials: &Trials<'_>, app: AppId) -> Result<Explanation, Refusal> {
    let mut explanation = trials.manager().explain_untried(app, trials.caller())?;
    if explanation.waits.iter().any(|wait| wait.request.is_some()) {
        try_waits(trials, app, &mut explanation.waits);
    } else if let Some((child, deadlock)) = deadlock_of_child(trials, app) {
        let verb = if deadlock.code == "deadlock" { "waits" } else { "may be waiting" };
        explanation.summary = format!(
            "The application {verb} for {child}, which cannot start until a launcher ends."
        );
        explanation.waits[0].obstacles[0].remedies.clear();
        explanation.waits[0].obstacles.push(deadlock);
    }
    if explanation.is_in_deadlock() {
        explanation.summary += " It is caught in a deadlock.";
    }
    Ok(explanation)
}

/// What a launcher is told if the job that it waits for cannot start until a launcher ends.
fn deadlock_of_child(trials: &Trials<'_>, launcher: AppId) -> Option<(AppId, Obstacle)> {
    let child = launchers::child_of(trials.manager(), launcher)?;
    let mut wait = explain(trials, child).ok()?.waits.into_iter().next()?;
    let remedies = Vec::from_iter(wait.reasons_mut().flat_map(|reason| take(&mut reason.remedies)));
    let deadlock = wait.obstacles.into_iter().find(|reason| reason.code.ends_with("deadlock"))?;
    let of_child = |mut remedy: Remedy| {
        let result = remedy.result.as_mut()?;
        if result.app == child {
            result.text = format!("the job that waits, {child}, {}", result.text);
        }
        remedy.kind.is_for_all().then_some(remedy)
    };
    let remedies = remedies.into_iter().filter_map(of_child).collect();
    Some((child, Obstacle { remedies, ..deadlock }))
}

fn try_waits(trials: &Trials<'_>, app: AppId, waits: &mut [WaitReport]) {
    let requests = waits.iter().filter_map(|wait| wait.request.as_ref());
    let targets = Vec::from_iter(requests.map(|request| (app, request.key)));
    let mut unchanged = trials.copy();
    let ending = trials.play_for(&mut unchanged, &targets);
    let varied = unchanged.granted().iter().any(|grant| grant.app == app).then(|| {
        let mut varied = trials.copy();
        varied.vary(1);
        trials.play_for(&mut varied, &targets);
        varied
    });
    let gains = Vec::from_iter(targets.iter().map(|&target| {
        Gain::of(&unchanged, target)
            .or_worse(varied.as_ref().map(|fork| Gain::of(fork, target)).unwrap_or_default())
    }));
    drop(varied);
    let mut kinds_tried = Vec::new();
    for (wait, gain) in waits.iter_mut().zip(gains) {
        let Some(request) = wait.request.clone() else { continue };
        let (target, kind) = (
            (app, request.key),
            (request.size.clone(), request.label.clone(), wait.obstacles[0].code.clone()),
        );
        let proposals = take_proposals(wait);
        let is_first = kinds_tried.is_empty();
        if kinds_tried.len() < MOST_REQUESTS && !kinds_tried.contains(&kind) {
            kinds_tried.push(kind);
            let is_stuck =
                ending == Ending::Settled && Gain::of(&unchanged, target).containers == 0;
            let has_fate = is_first && is_stuck && wait.obstacles[0].code != "recovering";
            let fate = has_fate
                .then(|| fate::of(trials, trials.copy_of(&unchanged), vec![target]).remove(&app))
                .flatten();
            Waiter { trials, target, request: &request, unchanged: &unchanged }
                .advise(wait, proposals, fate);
        }
        add_start(wait, &unchanged, target, gain, request.count, ending);
    }
}

/// Empties the remedies of each reason. Each proposal comes with the number of its reason.
fn take_proposals(wait: &mut WaitReport) -> Vec<(usize, Remedy)> {
    let reasons = wait.reasons_mut().map(|reason| take(&mut reason.remedies)).enumerate();
    reasons.flat_map(|(reason, own)| own.into_iter().map(move |remedy| (reason, remedy))).collect()
}

/// Says when the request starts with no change, if it does whichever way chance falls.
fn add_start(
    wait: &mut WaitReport,
    unchanged: &Fork,
    target: Target,
    gain: Gain,
    wanted: u32,
    ending: Ending,
) {
    if gain.containers == 0 {
        return;
    }
    let result = phrases::result(unchanged, target, gain, wanted, unchanged, ending);
    wait.outlook = Some(Outlook {
        kind: OutlookKind::Starts,
        text: format!("if nothing is changed, it {}", result.text),
    });
    let by_preemption = wait.preemption.as_mut().filter(|_| !result.preempted.is_empty());
    let remedy = Remedy { result: Some(result), ..Remedy::new(RemedyKind::Wait, "wait") };
    by_preemption.unwrap_or(&mut wait.obstacles[0]).remedies.insert(0, remedy);
}

/// One request whose proposals are tried.
struct Waiter<'a> {
    trials: &'a Trials<'a>,
    target: Target,
    request: &'a WaitingRequest,
    unchanged: &'a Fork,
}

impl Waiter<'_> {
    fn advise(
        &self,
        wait: &mut WaitReport,
        mut proposals: Vec<(usize, Remedy)>,
        fate: Option<Fate>,
    ) {
        let Waiter { trials, target, request, unchanged } = *self;
        let deadlock = match &fate {
            Some(Fate::Deadlock(deadlock)) => Some((deadlock.kind, self.obstacle_of(deadlock))),
            _ => None,
        };
        if let Some((DeadlockKind::Masters, Obstacle { remedies, .. })) = &deadlock {
            // One more AM would only be caught as well, and what helps a task has been tried.
            let is_first =
                remedies.iter().flat_map(|fix| &fix.result).any(|result| result.app == target.0);
            proposals.retain(|(_, remedy)| !is_first && remedy.kind == RemedyKind::Move);
        }
        let (reasons, proposals): (Vec<usize>, Vec<Remedy>) = proposals.into_iter().unzip();
        let had_proposal = |reason| reasons.contains(&reason);
        let mut fixes =
            Search::new(trials, target, request, unchanged).fixes(proposals, MOST_FIXES);
        fixes.sort_by_key(|fix| fix.proposal);
        for fix in fixes {
            let reason = wait.reasons_mut().nth(reasons[fix.proposal]);
            reason.expect("the proposal came from it").remedies.push(fix.remedy);
        }
        let was_tried = had_proposal(wait.obstacles.len()) && trials.are_whole();
        if let Some(note) = wait
            .preemption
            .as_mut()
            .filter(|note| note.code == "preemption_off" && note.remedies.is_empty())
        {
            let why = if was_tried { ", and turning it on is not enough by itself" } else { "" };
            note.text += why;
        }
        if let Some((_, obstacle)) = deadlock {
            wait.obstacles.insert(1, obstacle);
        }
        if !trials.are_whole() {
            let text =
                "not every possible fix could be simulated in full, so there may be more fixes";
            wait.obstacles.push(Obstacle::new("not_all_tried", text));
        }
        wait.outlook = fate.as_ref().map(outlook);
    }

    fn obstacle_of(&self, deadlock: &Deadlock) -> Obstacle {
        let mut obstacle = deadlock.obstacle(self.trials, self.target.0);
        if deadlock.kind == DeadlockKind::Masters {
            obstacle.remedies = deadlock.ways_out(self.trials, self.target.0, self.unchanged);
        }
        obstacle
    }
}

fn outlook(fate: &Fate) -> Outlook {
    let (kind, text) = match fate {
        Fate::Deadlock(deadlock) if deadlock.is_certain() => {
            (OutlookKind::Deadlock, "it will never start unless something is changed")
        }
        Fate::WhenWorkEnds | Fate::Deadlock(_) => (
            OutlookKind::WhenWorkEnds,
            "if nothing is changed, it starts only when running work ends",
        ),
        Fate::Never => (
            OutlookKind::Never,
            "with these nodes and settings it would not start even if all other work ended",
        ),
    };
    Outlook { kind, text: text.to_owned() }
}
