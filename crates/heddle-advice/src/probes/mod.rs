//! What a configuration comes to when work is really submitted to it, on a cluster that is made up.

mod running;
mod stand_in;
mod starving;

use heddle_config::Diagnostic;
use heddle_config::edit::ConfCopy;
use heddle_manager::Fork;
use heddle_model::settings::{ManagerSettings, QueueSettings};
use heddle_model::words::some_of;
use heddle_model::{Caller, Obstacle, QueuePath, Resources, SettingChange, WaitReport};

use crate::phrases;
use crate::search::Search;
use crate::trials::{Target, Trials, WORK_PER_ANSWER};

/// So many leaves at most share one finding, so that its help stays short.
const MOST_LEAVES: usize = 8;

pub struct Finding {
    pub warning: Diagnostic,
    /// Whether it is one of the usual ways to close a queue, and so worth a word only when it is new.
    pub may_be_meant: bool,
}

#[derive(Default)]
pub struct Probed {
    pub findings: Vec<Finding>,
    /// What was left out.
    pub notes: Vec<String>,
}

/// What has gone wrong for one leaf.
struct Failure {
    leaf: QueuePath,
    /// What follows the names of the leaves that have failed in this way.
    effect: &'static str,
    /// What the leaf got, if that is worth saying, and then the reason.
    reason: Obstacle,
    may_be_meant: bool,
    /// Changes that were tried, and removed the failure.
    changes: Vec<SettingChange>,
}

/// What all probes of one configuration share.
struct Probes<'a> {
    settings: &'a ManagerSettings,
    conf: &'a ConfCopy,
    caller: Caller,
    work_left: u64,
}

/// Tries each declared leaf. `size` is that of the unlabelled nodes together, if it is known. `known`
/// are the findings of loading, which are not repeated; there must be no error among them.
pub fn probe(conf: &ConfCopy, size: Option<&Resources>, known: &[Diagnostic]) -> Probed {
    let Ok(settings) = conf.settings_with(&[]) else { return Probed::default() };
    let leaves = Vec::from_iter(
        settings.scheduler.root.flatten().into_iter().filter(|queue| queue.is_leaf()),
    );
    let mut probes = Probes {
        settings: &settings,
        conf,
        caller: Caller::without_groups("probe"),
        work_left: WORK_PER_ANSWER,
    };
    let (mut failures, mut notes) = (Vec::new(), Vec::new());
    let mut take = |(found, left): (Vec<Failure>, usize), what: &str| {
        failures.extend(found);
        notes.extend((left > 0).then(|| {
            format!("{} not tried for {what}, as that would take too long", count_leaves(left))
        }));
    };
    take(running::probe(&mut probes, &leaves, size), "running applications");
    let never_preempts =
        known.iter().any(|found| found.message.contains("nothing is ever preempted"));
    if settings.scheduler.preempts() && !never_preempts {
        probes.work_left = WORK_PER_ANSWER;
        take(starving::probe(&mut probes, &leaves, size), "preemption");
    }
    let is_known = |failure: &Failure| {
        let names = |found: &Diagnostic| {
            found.message.contains(failure.leaf.as_str())
                && found.message.contains("nothing can run")
        };
        known.iter().any(names)
    };
    failures.retain(|failure| !is_known(failure));
    Probed { findings: group(failures).iter().map(|alike| finding(alike, conf)).collect(), notes }
}

fn count_leaves(number: usize) -> String {
    if number == 1 { "1 leaf was".to_owned() } else { format!("{number} leaves were") }
}

/// Failures of one kind share a finding, if their changes can be made together.
fn group(failures: Vec<Failure>) -> Vec<Vec<Failure>> {
    let clash = |one: &Failure, other: &Failure| {
        let differs = |own: &SettingChange| {
            other
                .changes
                .iter()
                .any(|its| its.setting.key == own.setting.key && its.value != own.value)
        };
        // Capacities are changed so as to add up, which two such changes together would not.
        let moves_shares = one.changes != other.changes
            && [one, other].iter().any(|own| {
                own.changes.iter().any(|change| change.setting.key.ends_with(".capacity"))
            });
        (one.effect, &one.reason.code, one.may_be_meant, one.changes.is_empty())
            != (other.effect, &other.reason.code, other.may_be_meant, other.changes.is_empty())
            || moves_shares
            || one.changes.iter().any(differs)
    };
    let mut groups = Vec::<Vec<Failure>>::new();
    for failure in failures {
        let has_room =
            |group: &[Failure]| group.len() < MOST_LEAVES || group[0].changes == failure.changes;
        match groups.iter_mut().find(|group| {
            has_room(group) && !group.iter().take(MOST_LEAVES).any(|other| clash(&failure, other))
        }) {
            Some(group) => group.push(failure),
            None => groups.push(vec![failure]),
        }
    }
    groups
}

fn finding(alike: &[Failure], conf: &ConfCopy) -> Finding {
    let Failure { leaf, effect, reason, may_be_meant, .. } = &alike[0];
    let setting = reason.setting.as_ref();
    let by = setting.map(|origin| format!(" ({})", origin.key)).unwrap_or_default();
    let mut message = format!("{leaf} {effect}: {}{by}", reason.text);
    if alike.len() > 1 {
        message += &format!("; likewise {}", some_of(alike[1..].iter().map(|other| &other.leaf)));
    }
    let mut changes = Vec::<SettingChange>::new();
    for change in alike.iter().flat_map(|failure| &failure.changes) {
        if !changes.contains(change) {
            changes.push(change.clone());
        }
    }
    let help = (!changes.is_empty()).then(|| phrases::of_changes(&changes, conf));
    let warning = Diagnostic::warning(message).at(setting.and_then(|origin| origin.place.clone()));
    Finding { warning: Diagnostic { help, ..warning }, may_be_meant: *may_be_meant }
}

impl Probes<'_> {
    /// Runs `each` on the leaves until the work runs out. Returns how many are left too.
    fn for_leaves(
        &mut self,
        leaves: &[&QueueSettings],
        mut each: impl FnMut(&mut Self, &QueueSettings) -> Option<Failure>,
    ) -> (Vec<Failure>, usize) {
        let mut failures = Vec::new();
        for (done, leaf) in leaves.iter().enumerate() {
            if self.work_left == 0 {
                return (failures, leaves.len() - done);
            }
            failures.extend(each(self, leaf));
        }
        (failures, 0)
    }

    fn settings_after(&self, adapt: fn(&mut ManagerSettings)) -> ManagerSettings {
        let mut settings = self.settings.clone();
        adapt(&mut settings);
        settings
    }

    fn play(&mut self, fork: &mut Fork, (app, request): Target) {
        fork.play(self.work_left, |fork| fork.manager().pending(app, request) == 0);
        self.charge(fork.take_work());
    }

    fn charge(&mut self, work: u64) {
        self.work_left = self.work_left.saturating_sub(work);
    }

    /// The settings that get a request which has stalled in `fork` so many more containers.
    fn changes_for(
        &mut self,
        fork: &Fork,
        adapt: fn(&mut ManagerSettings),
        target: Target,
        report: &WaitReport,
        more: u32,
    ) -> Vec<SettingChange> {
        let start = fork.manager().fork();
        let trials = Trials::new(&start, self.conf, &self.caller).adapted(adapt, self.work_left);
        let search =
            report.request.as_ref().map(|request| Search::new(&trials, target, request, &start));
        let fix = search.and_then(|search| search.setting_for(more, report));
        self.work_left = trials.work_left();
        fix.map(|fix| fix.changes).unwrap_or_default()
    }
}
