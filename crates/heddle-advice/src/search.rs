//! From proposals to remedies that work: each is tried, extended with what blocks next, and trimmed.

use std::collections::BTreeSet;

use heddle_manager::Fork;
use heddle_model::{Remedy, RemedyKind, TrialResult, WaitReport, WaitingRequest};

use crate::phrases;
use crate::plan::Plan;
use crate::trials::{Gain, Run, Target, Trials};

const MOST_STEPS: usize = 5;
const MOST_TRIALS: usize = 80;

/// The search for one request.
pub(crate) struct Search<'a> {
    trials: &'a Trials<'a>,
    target: Target,
    request: &'a WaitingRequest,
    /// The cluster after it was played with no change.
    unchanged: &'a Fork,
    to_beat: Gain,
    /// If set, only settings may change, and a fix must gain so many containers.
    goal: Option<u32>,
}

pub(crate) struct Fix {
    /// The number of the proposal that it began with.
    pub proposal: usize,
    pub remedy: Remedy,
}

struct Candidate {
    proposal: usize,
    plan: Plan,
    /// The reasons for which its last step was proposed.
    reasons: Vec<String>,
}

impl Candidate {
    /// An action that needs something else too is worth a look only while nothing simpler works.
    fn is_last_resort(&self) -> bool {
        self.plan.has_action() && self.plan.step_count() > 1
    }
}

fn reasons_in(report: &WaitReport) -> Vec<String> {
    report.reasons().map(|reason| reason.text.clone()).collect()
}

fn gain_of(fix: &Remedy) -> u32 {
    fix.result.as_ref().map_or(1, |result| result.containers)
}

/// Whether two fixes differ at most in the values of their settings.
fn is_variant(one: &Remedy, other: &Remedy) -> bool {
    let keys = |fix: &Remedy| {
        BTreeSet::from_iter(fix.changes.iter().map(|own| own.setting.key.to_string()))
    };
    one.text == other.text
        || ([one.kind, other.kind] == [RemedyKind::Set; 2] && keys(one) == keys(other))
}

impl<'a> Search<'a> {
    pub fn new(
        trials: &'a Trials<'a>,
        target: Target,
        request: &'a WaitingRequest,
        unchanged: &'a Fork,
    ) -> Search<'a> {
        Search {
            trials,
            target,
            request,
            unchanged,
            to_beat: Gain::of(unchanged, target),
            goal: None,
        }
    }

    /// A change of settings alone that gains at least so many containers.
    pub fn setting_for(self, containers: u32, report: &WaitReport) -> Option<Remedy> {
        let search = Search { goal: Some(containers), ..self };
        search.fixes(search.proposals_in(report), 1).pop().map(|fix| fix.remedy)
    }

    fn proposals_in(&self, report: &WaitReport) -> Vec<Remedy> {
        let all = report.reasons().flat_map(|reason| &reason.remedies);
        all.filter(|remedy| self.goal.is_none() || remedy.kind == RemedyKind::Set)
            .cloned()
            .collect()
    }

    /// At most one for each proposal, with its words and its result, and `most` in all. The
    /// simplest plans are tried first.
    pub fn fixes(&self, proposals: Vec<Remedy>, most: usize) -> Vec<Fix> {
        let first = |(proposal, remedy)| Candidate {
            proposal,
            plan: Plan::of(remedy),
            reasons: Vec::new(),
        };
        let mut open = Vec::from_iter(proposals.into_iter().enumerate().map(first));
        let (mut tried, mut found) = (Vec::new(), Vec::<(usize, Plan, Remedy)>::new());
        while tried.len() < MOST_TRIALS
            && found.len() < most
            && self.to_beat.can_be_beaten(self.request.count)
        {
            open.retain(|own| {
                found
                    .iter()
                    .all(|(proposal, ..)| *proposal != own.proposal && !own.is_last_resort())
            });
            let simplest = (0..open.len())
                .min_by_key(|&i| open[i].plan.step_count() + usize::from(open[i].is_last_resort()));
            let Some(candidate) = simplest.map(|index| open.remove(index)) else { break };
            let remedy = candidate.plan.remedy();
            // The order of the changes makes no difference.
            let mut gist = remedy.clone();
            gist.changes.sort_by_cached_key(|change| change.setting.key.to_string());
            if tried.contains(&gist) {
                continue;
            }
            if let Some(run) = self.trials.run(&remedy, self.target) {
                match self.judged(&remedy, &run, self.goal.unwrap_or(1)) {
                    Some(fix) => {
                        let (plan, fix) = self.completed(candidate.plan, fix, run);
                        found.push((candidate.proposal, plan, fix));
                    }
                    None => open.extend(self.extensions(&candidate, &run)),
                }
            }
            tried.push(gist);
        }
        let mut fixes = Vec::<Fix>::new();
        for (proposal, plan, remedy) in found {
            let remedy = self.trimmed(plan, remedy);
            match fixes.iter_mut().find(|known| is_variant(&known.remedy, &remedy)) {
                Some(known) if gain_of(&remedy) > gain_of(&known.remedy) => known.remedy = remedy,
                Some(_) => {}
                None => fixes.push(Fix { proposal, remedy }),
            }
        }
        fixes
    }

    /// The remedy with its words and its result, if it beats waiting and gains at least `least` containers.
    fn judged(&self, remedy: &Remedy, run: &Run, least: u32) -> Option<Remedy> {
        let is_enough = |gain: &Gain| gain.beats(self.to_beat) && gain.containers >= least;
        // Settings that let AMs take all the room would only turn a wait into a deadlock.
        let admits_masters = self.request.is_master && !remedy.changes.is_empty();
        if !is_enough(&run.gain)
            || (admits_masters && run.fork.manager().masters_leave_no_room(run.target.0))
        {
            return None;
        }
        let gain = Some(self.trials.confirm(remedy, self.target, run.gain)).filter(is_enough)?;
        let text = phrases::of_remedy(remedy, self.request, self.trials);
        let result = phrases::result(
            &run.fork,
            run.target,
            gain,
            self.request.count,
            self.unchanged,
            run.ending,
        );
        Some(Remedy {
            text,
            result: Some(TrialResult { app: self.target.0, ..result }),
            ..remedy.clone()
        })
    }

    /// A change of settings that serves a part of the request, with the limits lifted that hold back the rest.
    fn completed(&self, mut plan: Plan, mut fix: Remedy, mut run: Run) -> (Plan, Remedy) {
        while fix.kind == RemedyKind::Set && self.goal.is_none() && plan.step_count() < MOST_STEPS {
            let next = || {
                let limit = self.trials.report(&run.fork, run.target)?.obstacles.swap_remove(0);
                let is_set = |remedy: &Remedy| remedy.kind == RemedyKind::Set;
                let plan = plan.then(limit.remedies.into_iter().find(is_set)?)?;
                let run = self.trials.run(&plan.remedy(), self.target)?;
                Some((self.judged(&plan.remedy(), &run, gain_of(&fix) + 1)?, plan, run))
            };
            let Some(better) = next() else { break };
            (fix, plan, run) = better;
        }
        (plan, fix)
    }

    /// There are none if the candidate's last step has made no difference.
    fn extensions(&self, candidate: &Candidate, run: &Run) -> Vec<Candidate> {
        let report = (candidate.plan.step_count() < MOST_STEPS)
            .then(|| self.trials.report(&run.fork, run.target));
        let Some(mut report) =
            report.flatten().filter(|report| reasons_in(report) != candidate.reasons)
        else {
            return Vec::new();
        };
        let reasons = reasons_in(&report);
        // A limit that does not bind yet gets its turn when it does.
        let mut later = report.obstacles.split_off(1);
        later.retain(|reason| reason.figures.is_none());
        report.obstacles.extend(later);
        let proposals = self.proposals_in(&report).into_iter();
        let plans = proposals.filter_map(|proposal| candidate.plan.then(proposal));
        plans
            .map(|plan| Candidate { plan, reasons: reasons.clone(), proposal: candidate.proposal })
            .collect()
    }

    /// `fix`, which is what came of `plan`, without the steps and the nodes that it does not need.
    fn trimmed(&self, mut plan: Plan, mut fix: Remedy) -> Remedy {
        let least = gain_of(&fix);
        let smaller = |plan: &Plan| {
            let remedy = plan.remedy();
            let run = self.trials.run(&remedy, self.target);
            run.and_then(|run| self.judged(&remedy, &run, least))
        };
        // The last step is what made it work.
        for step in (0..plan.step_count() - 1).rev() {
            if let Some(smaller) = smaller(&plan.without(step)) {
                (plan, fix) = (plan.without(step), smaller);
            }
        }
        let proposed = plan.remedy().count.unwrap_or(0);
        let (mut too_few, mut enough) = (0, proposed);
        while enough - too_few > (enough / 10).max(1) && !self.trials.is_spent() {
            // Few nodes are often enough, and cost the least to try.
            let count = (too_few.max(1) * enough).isqrt().clamp(too_few + 1, enough - 1);
            let run = self.trials.run(&plan.with_node_count(count).remedy(), self.target);
            if run.is_some_and(|run| run.gain.containers >= least && run.gain.beats(self.to_beat)) {
                enough = count;
            } else {
                too_few = count;
            }
        }
        // With the very fewest, it is a race with the others that wait.
        let counts =
            [enough + enough / 4, 2 * enough].into_iter().filter(|&count| count < proposed);
        counts.into_iter().find_map(|count| smaller(&plan.with_node_count(count))).unwrap_or(fix)
    }
}
