//! What applying a draft would do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use heddle_config::edit::{Draft, FileChange};
use heddle_config::{Cause, Diagnostic, Schedule, Severity};
use heddle_model::settings::{QueueSettings, SchedulerSettings};
use heddle_model::{Label, PartitionReport, QueuePath, QueueReport, Resources};
use heddle_scheduler::Scheduler;
use heddle_wire::RemoteError;

use super::Period;
use crate::conf_error::off_thread;
use crate::{ConfSource, Shared};

/// This amount stands in for each resource of a partition that has no nodes.
const ANY_SIZE: i64 = 1 << 40;

pub struct Preview {
    pub changes: Vec<FileChange>,
    /// The order to apply gives this back, so that what is applied is what was seen.
    pub fingerprint: String,
    /// `check`'s findings that the draft brings, and those that were there before it.
    pub new_findings: Vec<Diagnostic>,
    pub old_findings: Vec<Diagnostic>,
    /// What the running cluster has against it.
    pub objections: Vec<String>,
    /// What will not be so until some applications have ended.
    pub delays: Vec<String>,
    /// Whose work it would stop, block or expose to preemption. Only a review has these.
    pub harms: Vec<String>,
    /// The present comes first. There is none if the draft does not load.
    pub periods: Vec<Period>,
    pub movements: Vec<Movement>,
}

/// A queue whose standing in a partition changes. A side is `None` if it has no such queue.
pub struct Movement {
    /// Its place among the periods.
    pub period: usize,
    pub path: QueuePath,
    pub label: Label,
    /// The partition's size, which is made up unless it `has_nodes`.
    pub size: Resources,
    pub has_nodes: bool,
    pub before: Option<Standing>,
    pub after: Option<Standing>,
}

#[derive(Clone, PartialEq)]
pub struct Standing {
    /// The queue's guarantee, which under the Fair Scheduler is its steady share.
    pub guarantee: Resources,
    pub maximum: Resources,
    pub preemptable: bool,
}

impl Preview {
    pub fn can_apply(&self) -> bool {
        let mut findings = self.new_findings.iter().chain(&self.old_findings);
        self.objections.is_empty() && !findings.any(Diagnostic::is_error)
    }
}

/// A finding's message without the lines that it cites, which an edit moves.
pub(super) fn gist(found: &Diagnostic) -> String {
    found.message.split(':').map(|part| part.trim_start_matches(char::is_numeric)).collect()
}

/// A draft's new findings, and its old ones. Files that are edited here must mean the same
/// to Hadoop, so a new finding that they do not is an error.
pub(super) fn judge(draft: &Draft, findings: &[Diagnostic]) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
    let known: BTreeSet<String> = draft.reversed().load().diagnostics.iter().map(gist).collect();
    let (mut new, old): (Vec<_>, _) =
        findings.iter().cloned().partition(|found| !known.contains(&gist(found)));
    for found in new.iter_mut().filter(|found| found.cause == Cause::Unportable) {
        found.severity = Severity::Error;
    }
    (new, old)
}

/// The Fair Scheduler takes these changes at once, and makes them when it can.
fn delays(live: &QueueReport, old: &SchedulerSettings, new: &SchedulerSettings) -> Vec<String> {
    let [old, new] = [old, new].map(|all| {
        all.root
            .flatten()
            .into_iter()
            .map(|queue| (&queue.path, queue.is_leaf()))
            .collect::<BTreeMap<_, _>>()
    });
    let busy = live
        .flatten()
        .into_iter()
        .filter(|queue| queue.fair.is_some() && queue.running_apps + queue.waiting_apps > 0);
    let delay = |queue: &QueueReport| {
        let what = match new.get(&queue.path) {
            None if old.contains_key(&queue.path) => "is removed",
            Some(false) if queue.is_leaf => "becomes a parent, and the queues below it exist,",
            Some(true) if !queue.is_leaf => "becomes a leaf",
            _ => return None,
        };
        Some(format!("{} {what} only once its applications have ended", queue.path))
    };
    busy.filter_map(delay).collect()
}

/// Hadoop has a queue stopped before it is removed or made a parent, and keeps one stopped whose
/// `state` is removed. An edit spares those steps. A queue with applications is still refused.
pub(super) fn spare_steps(old: &SchedulerSettings, new: &mut SchedulerSettings) {
    fn restart(queue: &mut QueueSettings, old: &SchedulerSettings, was_stopped: bool) {
        let was_stopped = was_stopped || old.stopped_queues.contains(&queue.path);
        queue.stopped.value = queue.stopped.value.or(was_stopped.then_some(false));
        queue.children.iter_mut().for_each(|child| restart(child, old, was_stopped));
    }
    restart(&mut new.root, old, false);
    new.trusts_idle_queues = true;
}

fn standings(
    settings: &SchedulerSettings,
    size_of: impl Fn(&Label) -> Resources,
) -> BTreeMap<(Label, QueuePath), Standing> {
    let preempts = settings.preempts();
    let root = Scheduler::stand_in(settings, size_of).reports().queue_report("root");
    let mut all = BTreeMap::<(Label, QueuePath), Standing>::new();
    for queue in root.iter().flat_map(|root| root.flatten()) {
        for own in
            queue.partitions.iter().filter(|own| own.label.is_default() || !own.cap.is_zero())
        {
            let above =
                queue.path.parent().and_then(|parent| all.get(&(own.label.clone(), parent)));
            let standing = Standing {
                guarantee: queue
                    .fair
                    .as_ref()
                    .map_or(&own.guarantee, |fair| &fair.steady_share)
                    .clone(),
                maximum: above.map_or(own.cap.clone(), |above| own.cap.min_each(&above.maximum)),
                preemptable: preempts && queue.preemptable,
            };
            all.insert((own.label.clone(), queue.path.clone()), standing);
        }
    }
    all
}

fn movements(
    period: usize,
    sides: [&SchedulerSettings; 2],
    partitions: &[PartitionReport],
) -> Vec<Movement> {
    let real =
        |label: &Label| partitions.iter().find(|own| own.label == *label && own.size.memory > 0);
    let any = Resources::from_fn(sides[0].resource_types.all().len(), |_| ANY_SIZE);
    let size_of = |label: &Label| real(label).map_or(&any, |own| &own.size).clone();
    let [before, after] = sides.map(|settings| standings(settings, size_of));
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let all = keys.into_iter().map(|key @ (label, path)| Movement {
        period,
        path: path.clone(),
        label: label.clone(),
        size: size_of(label),
        has_nodes: real(label).is_some(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    });
    let mut moved: Vec<Movement> = all.filter(|one| one.before != one.after).collect();
    // In a large tree, one weight moves hundreds of queues, of which the top ones say the most.
    moved.sort_by_key(|one| one.path.as_str().matches('.').count());
    moved
}

/// The scheduler's settings under a schedule of `conf`, or under none.
pub(super) fn in_force(conf: &ConfSource, schedule: Option<&Schedule>) -> SchedulerSettings {
    let unscheduled = || conf.copy.settings_with(&[]).unwrap_or_default().scheduler;
    schedule.map_or_else(unscheduled, |own| own.settings.scheduler.clone())
}

impl Shared {
    pub async fn preview(&self, draft: Draft) -> Result<Preview, RemoteError> {
        let conf = self.conf.lock().await.clone();
        let live = self.snapshot(|m| (m.partition_reports(), m.queue_report("root"))).await?;
        let (partitions, live) = (live.0, live.1?);
        let (mut preview, settings) = off_thread(move || {
            let (loaded, changes) = (draft.load(), draft.changes()?);
            let (new_findings, old_findings) = judge(&draft, &loaded.diagnostics);
            let config = loaded.into_result().ok().map(|(config, _)| config);
            let (mut periods, mut moved, mut delayed, mut settings) =
                (Vec::new(), Vec::new(), Vec::new(), None);
            if let Some(config) = config {
                periods = Period::all(
                    conf.schedule(),
                    [&conf.schedules, &config.schedules],
                    SystemTime::now().into(),
                );
                for (place, period) in periods.iter().enumerate() {
                    let old = in_force(&conf, period.old.as_ref());
                    let mut new =
                        period.new.as_ref().map_or(&config.manager, |own| &own.settings).clone();
                    spare_steps(&old, &mut new.scheduler);
                    moved.extend(movements(place, [&old, &new.scheduler], &partitions));
                    if place == 0 {
                        (delayed, settings) = (delays(&live, &old, &new.scheduler), Some(new));
                    }
                }
            }
            let preview = Preview {
                periods,
                changes,
                fingerprint: draft.fingerprint(),
                delays: delayed,
                harms: Vec::new(),
                new_findings,
                old_findings,
                objections: Vec::new(),
                movements: moved,
            };
            Ok((preview, settings))
        })
        .await?;
        if let Some(settings) = settings {
            preview.objections = self.snapshot(move |m| m.objections(&settings)).await?;
        }
        Ok(preview)
    }
}
