//! The smallest change of a configuration that meets stated targets on a workload.
//!
//! It is searched for on the first two thirds of the applications, and then checked on the last.

mod knobs;
mod search;
mod target;
mod trials;

use std::collections::BTreeSet;
use std::path::Path;

use heddle_config::Diagnostic;
use heddle_config::edit::{Draft, Edit};
use heddle_model::QueuePath;
use serde::Serialize;

pub use target::Target;

use super::setup::{self, Setup};
use super::workload::Workload;
use super::{Figures, Options, Report, Run, Work};
use crate::Error;
use crate::scenario::{MOST_NODES, suggest};
use search::{Choice, Score, Search};
use target::Subject;
use trials::Trials;

/// All runs together, most of which are of a part of the workload.
pub const MOST_RUNS: usize = 200;
/// So many of them are kept for the checks, and for counting nodes.
const LAST_RUNS: usize = 25;
/// The search aims at this part of each limit, if it can be reached.
const MARGIN: f64 = 0.7;
/// A smaller workload is not split.
const FEWEST_APPS: usize = 30;
const MOST_LEAVES: usize = 3;
const MOST_RIVALS: usize = 2;

/// Its JSON is a promise to scripts.
#[derive(Serialize)]
pub struct Tuning {
    /// If not, `changes` are those that came nearest.
    pub is_met: bool,
    pub targets: Vec<Verdict>,
    pub changes: Vec<String>,
    /// The queues and users that fare worse.
    pub payers: Vec<Payer>,
    /// If the targets are not met, how many nodes would meet them, if any number would.
    pub nodes_needed: Option<usize>,
    /// Whether so many nodes need the changes too.
    pub nodes_need_changes: bool,
    pub runs: usize,
    pub notes: Vec<String>,
    /// The whole workload, before and after.
    pub comparison: Report,
    #[serde(skip)]
    pub draft: Draft,
}

/// One target's figure, in seconds.
#[derive(Serialize)]
pub struct Verdict {
    pub target: String,
    pub limit_s: f64,
    pub before_s: Option<f64>,
    pub after_s: Option<f64>,
    pub is_met: bool,
    /// These three are `None` if no part was kept from the search, or it has nothing that counts.
    pub unseen_before_s: Option<f64>,
    pub unseen_after_s: Option<f64>,
    pub is_met_unseen: Option<bool>,
}

#[derive(Serialize)]
pub struct Payer {
    /// `queue` or `user`.
    pub kind: &'static str,
    pub name: String,
    /// The mean before and after, in seconds.
    pub wait_s: [f64; 2],
    pub finish_s: [f64; 2],
    pub preempted: [u64; 2],
}

struct Tuner<'a> {
    trials: Trials<'a>,
    targets: Vec<Target>,
    setup: Setup,
    memory: i64,
}

/// `draft` was begun on `dir`. `progress` is called after each run.
pub fn tune(
    work: &Work,
    (dir, draft): (&Path, Draft),
    targets: &[Target],
    options: &Options,
    progress: &(dyn Fn() + Sync),
) -> Result<Tuning, Error> {
    let whole = Workload::load(work, &setup::basis(dir)?, options)?;
    let (trials, summary) =
        (Trials::new(dir, draft, options, progress), whole.summary(work.path()));
    let [before] = trials.play_each([(&whole, Vec::new())])?;
    let targets: Vec<Target> =
        targets.iter().map(|target| resolved(target, &before)).collect::<Result<_, _>>()?;
    if let Some(target) = targets
        .iter()
        .find(|own| options.until.or(whole.end).is_some() && own.unfinished(&before) > 0)
    {
        let problem = format!(
            "the run ends before all applications of the target {:?} have finished",
            target.text
        );
        return Err(Diagnostic::error(problem)
            .help("leave out --until, or put the target on `wait`")
            .into());
    }
    let tuner = Tuner {
        trials,
        targets,
        setup: Setup::changed(dir, Default::default(), &whole)?,
        memory: summary.memory,
    };
    let (mut notes, mut found, mut unseen) = (Vec::new(), None, None);
    if tuner.score(&before, &before).miss == 0.0 {
        found = Some(Ok(Vec::new()));
    } else if let Some((first, last)) = whole.split(FEWEST_APPS) {
        let edits = tuner.search(&first, true)?.unwrap_or_else(|nearest| nearest);
        let [after, old, new] = tuner.trials.play_each([
            (&whole, edits.clone()),
            (&last, Vec::new()),
            (&last, edits.clone()),
        ])?;
        if tuner.score(&after, &before).miss == 0.0 {
            (found, unseen) = (Some(Ok(edits)), Some([old, new]));
        } else {
            notes.push("The changes found on the first two thirds of the workload missed the targets on the whole. So all of it was searched, and no part is left as an independent check.".to_owned());
        }
    } else {
        notes.push("No part of the workload was kept as an independent check: it is too small, or has events that prevent splitting it.".to_owned());
    }
    let found = found.map_or_else(|| tuner.search(&whole, false), Ok)?;
    let (is_met, edits) = (found.is_ok(), found.unwrap_or_else(|nearest| nearest));
    let [mut after] = tuner.trials.play_each([(&whole, edits.clone())])?;
    let nodes =
        [Vec::new(), edits.clone()].into_iter().filter(|_| !is_met).enumerate().find_map(
            |(index, edits)| Some((tuner.nodes_for(&whole, &edits, &before)?, index == 1)),
        );
    for (target, count) in tuner
        .targets
        .iter()
        .map(|own| (own, own.unfinished(&after)))
        .filter(|(_, count)| *count > 0)
    {
        notes.push(format!(
            "{} did not finish, and so do not count for {:?}.",
            super::counted(count, "application"),
            target.text
        ));
    }
    notes.extend(options.until.map(|_| {
        "Each run was cut short (--until), and later applications were not played.".to_owned()
    }));
    let mut before = before;
    for (run, name) in [(&mut before, "before"), (&mut after, "after")] {
        (run.name, run.apps) = (name.to_owned(), Vec::new());
    }
    Ok(Tuning {
        is_met,
        targets: tuner
            .targets
            .iter()
            .map(|target| verdict(target, [&before, &after], unseen.as_ref()))
            .collect(),
        changes: edits.iter().map(Edit::to_string).collect(),
        payers: payers(&before, &after),
        nodes_needed: nodes.map(|(count, _)| count),
        nodes_need_changes: nodes.is_some_and(|(_, with_changes)| with_changes),
        runs: tuner.trials.played(),
        notes,
        draft: tuner.trials.draft_with(&edits)?,
        comparison: Report {
            workload: summary,
            recorded: None,
            runs: vec![before, after],
            warnings: Vec::new(),
        },
    })
}

/// A queue may go by the end of its path.
fn resolved(target: &Target, run: &Run) -> Result<Target, Error> {
    let mut target = target.clone();
    if let Subject::Queue(name) = &mut target.subject
        && name != "root"
        && !run.queues.contains_key(name)
    {
        let alike =
            Vec::from_iter(run.queues.keys().filter(|path| path.ends_with(&format!(".{name}"))));
        if let [path] = alike[..] {
            name.clone_from(path);
        }
    }
    let ((Subject::Queue(name), known) | (Subject::User(name), known)) = (
        &target.subject,
        if matches!(target.subject, Subject::Queue(_)) { &run.queues } else { &run.users },
    );
    let problem = match (target.figures(run), target.value(run)) {
        (_, Some(_)) => return Ok(target),
        (None, _) => Diagnostic::error(format!(
            "the target {:?} is for {name}, which has no application in the workload",
            target.text
        ))
        .help(suggest(name, known.keys().map(String::as_str))),
        (Some(_), None) => Diagnostic::error(format!(
            "nothing in the workload has the time that the target {:?} is on",
            target.text
        ))
        .help("put the target on `wait`"),
    };
    Err(problem.into())
}

fn verdict(target: &Target, whole: [&Run; 2], unseen: Option<&[Run; 2]>) -> Verdict {
    let [before_s, after_s] = whole.map(|run| target.value(run));
    let [unseen_before_s, unseen_after_s] = [0, 1].map(|index| target.value(&unseen?[index]));
    Verdict {
        target: target.text.clone(),
        limit_s: target.limit,
        is_met: after_s.is_some_and(|value| target.allows(value)),
        is_met_unseen: unseen_after_s.map(|value| target.allows(value)),
        before_s,
        after_s,
        unseen_before_s,
        unseen_after_s,
    }
}

fn payers(before: &Run, after: &Run) -> Vec<Payer> {
    let payer = |kind, name: &String, both: [&Figures; 2]| {
        let wait_s = both.map(|own| own.start_wait_s.map_or(0.0, |times| times.mean));
        let finish_s = both.map(|own| own.time_to_finish_s.map_or(0.0, |times| times.mean));
        let (preempted, is_worse) =
            (both.map(|own| own.preempted), |[old, new]: [f64; 2]| new > old * 1.02 + 1.0);
        (is_worse(wait_s) || is_worse(finish_s) || preempted[1] > preempted[0]).then(|| Payer {
            kind,
            name: name.clone(),
            wait_s,
            finish_s,
            preempted,
        })
    };
    let lists = [("queue", &before.queues, &after.queues), ("user", &before.users, &after.users)];
    let mut all = Vec::from_iter(lists.into_iter().flat_map(|(kind, old, new)| {
        old.iter().filter_map(move |(name, own)| payer(kind, name, [own, new.get(name)?]))
    }));
    all.sort_by(|a, b| {
        a.kind
            .cmp(b.kind)
            .then((b.finish_s[1] - b.finish_s[0]).total_cmp(&(a.finish_s[1] - a.finish_s[0])))
    });
    all
}

impl Tuner<'_> {
    /// A change under which less work is done is no answer, whatever it does for the rest.
    fn score(&self, run: &Run, before: &Run) -> Score {
        let loses_work = run.cluster.rejected > before.cluster.rejected
            || run.cluster.finished < before.cluster.finished;
        let miss = |part: f64| {
            let of_target = |target: &Target| match target.value(run) {
                Some(value) if !target.allows(value / part) => {
                    ((value / part + 1.0) / (target.limit + 1.0)).ln() + 0.01
                }
                _ => 0.0,
            };
            self.targets.iter().map(of_target).sum::<f64>() + if loses_work { 1000.0 } else { 0.0 }
        };
        Score { miss: miss(1.0), miss_with_margin: miss(MARGIN) }
    }

    /// The leaves in which the targets' applications waited longest, and the others that held the most.
    fn leaves(&self, run: &Run) -> (BTreeSet<QueuePath>, Vec<QueuePath>) {
        let ranked = |paths: BTreeSet<&String>, by: fn(&Figures) -> f64, most: usize| {
            let mut all = Vec::from_iter(paths.into_iter().filter_map(|path| {
                Some((by(run.queues.get(path)?), QueuePath::from(path.as_str())))
            }));
            all.sort_by(|a, b| b.0.total_cmp(&a.0));
            Vec::from_iter(all.into_iter().take(most).map(|(_, path)| path))
        };
        let mut own = BTreeSet::new();
        for target in &self.targets {
            let paths = run.apps.iter().filter_map(|app| {
                app.queue.as_ref().filter(|queue| match &target.subject {
                    Subject::Queue(top) => QueuePath::is_text_within(queue, top),
                    Subject::User(user) => app.user == *user,
                })
            });
            own.extend(ranked(paths.collect(), |own| own.waited_s.values().sum(), MOST_LEAVES));
        }
        let others = run
            .apps
            .iter()
            .flat_map(|app| &app.queue)
            .filter(|path| !own.contains(&QueuePath::from(path.as_str())));
        let rivals = ranked(others.collect(), |own| own.memory_utilisation, MOST_RIVALS);
        (own, rivals)
    }

    /// The inner error has the edits that came nearest. The search of a part leaves runs for one of the whole.
    fn search(
        &self,
        workload: &Workload,
        is_part: bool,
    ) -> Result<Result<Vec<Edit>, Vec<Edit>>, Error> {
        let [before] = self.trials.play_each([(workload, Vec::new())])?;
        let (leaves, rivals) = self.leaves(&before);
        let knobs =
            knobs::for_leaves(&self.setup.config.manager.scheduler, &leaves, &rivals, self.memory);
        let edits = |choice: &Choice| {
            let mut all = Vec::<Edit>::new();
            for edit in choice.iter().flat_map(|(&knob, &rung)| &knobs[knob].rungs[rung]) {
                all.extend((!all.contains(edit)).then(|| edit.clone()));
            }
            all
        };
        let most = (MOST_RUNS - LAST_RUNS) * if is_part { 3 } else { 5 } / 5;
        let mut play = |choices: &[Choice]| {
            let left = most.saturating_sub(self.trials.played());
            let runs = self.trials.play(&Vec::from_iter(
                choices.iter().take(left).map(|choice| (workload, edits(choice))),
            ));
            let scores = runs.into_iter().map(|run| Some(self.score(&run.ok()?, &before)));
            scores.chain(std::iter::repeat(None)).take(choices.len()).collect()
        };
        Ok(Search::new(&knobs, &mut play, is_part)
            .run()
            .map(|choice| edits(&choice))
            .map_err(|choice| edits(&choice)))
    }

    /// To within a twentieth.
    fn nodes_for(&self, workload: &Workload, edits: &[Edit], before: &Run) -> Option<usize> {
        let meets = |count: usize| {
            let runs = self.trials.play_each([(&workload.with_nodes(count), edits.to_vec())]);
            runs.is_ok_and(|[run]| self.score(&run, before).miss == 0.0)
        };
        let mut too_few = workload.stage.nodes.len();
        let mut enough = [2, 8, 64]
            .into_iter()
            .map(|factor| (too_few * factor).min(MOST_NODES))
            .find(|&count| meets(count))?;
        while enough - too_few > (enough / 20).max(1) {
            let count = (too_few * enough).isqrt().max(too_few + 1);
            *if meets(count) { &mut enough } else { &mut too_few } = count;
        }
        Some(enough)
    }
}
