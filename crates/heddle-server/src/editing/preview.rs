//! What applying a draft would do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use heddle_config::edit::{Draft, FileChange};
use heddle_config::{Diagnostic, Properties};
use heddle_model::settings::{QueueSettings, SchedulerSettings};
use heddle_model::{Label, PartitionReport, QueuePath, Resources};
use heddle_scheduler::Scheduler;
use heddle_wire::RemoteError;

use crate::refresh::{Files, off_thread};
use crate::{ConfSource, Shared};

/// Stands in for each resource of a partition that has no nodes.
const ANY_SIZE: i64 = 1 << 30;

pub struct Preview {
    pub changes: Vec<FileChange>,
    /// To be given back with the order to apply, so that what is applied is what was seen.
    pub fingerprint: String,
    /// Files that have changed since the draft began.
    pub outdated: Vec<PathBuf>,
    /// Whether the files have edits by hand that await a refresh, which applying is.
    pub has_unrefreshed: bool,
    /// `check`'s findings that the draft brings, and those that were there before it.
    pub new_findings: Vec<Diagnostic>,
    pub old_findings: Vec<Diagnostic>,
    /// What the running cluster has against it.
    pub objections: Vec<String>,
    pub movements: Vec<Movement>,
}

/// A queue whose standing in a partition changes. A side is `None` if it has no such queue.
pub struct Movement {
    pub path: QueuePath,
    pub label: Label,
    /// The partition's. It is made up unless `has_nodes`.
    pub size: Resources,
    pub has_nodes: bool,
    pub before: Option<Standing>,
    pub after: Option<Standing>,
}

#[derive(Clone, PartialEq)]
pub struct Standing {
    /// Under the Fair dialect, the steady share.
    pub guarantee: Resources,
    pub maximum: Resources,
    pub preemptable: bool,
}

impl Preview {
    pub fn can_apply(&self) -> bool {
        let mut findings = self.new_findings.iter().chain(&self.old_findings);
        self.outdated.is_empty()
            && self.objections.is_empty()
            && !findings.any(Diagnostic::is_error)
    }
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
    new.stopped_queues.extend(old.root.flatten().into_iter().map(|queue| queue.path.clone()));
}

fn standings(
    settings: &SchedulerSettings,
    size_of: impl Fn(&Label) -> Resources,
) -> BTreeMap<(Label, QueuePath), Standing> {
    let preempts = settings.preempts();
    let root = Scheduler::stand_in(settings, size_of).queue_report("root");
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

fn movements(sides: [&SchedulerSettings; 2], partitions: &[PartitionReport]) -> Vec<Movement> {
    let real =
        |label: &Label| partitions.iter().find(|own| own.label == *label && own.size.memory > 0);
    let any = Resources::from_fn(sides[0].resource_types.all().len(), |_| ANY_SIZE);
    let size_of = |label: &Label| real(label).map_or(&any, |own| &own.size).clone();
    let [before, after] = sides.map(|settings| standings(settings, size_of));
    let keys: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let all = keys.into_iter().map(|key @ (label, path)| Movement {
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

/// The scheduler's settings that are in force, or those of `draft`'s files if they cannot be had.
pub(super) fn in_force(conf: ConfSource, draft: &Draft) -> SchedulerSettings {
    let live = conf.reload(Files::Allocations).ok().map(|(config, ..)| config);
    let config = live.or_else(|| draft.reversed().load().best_effort().cloned());
    config.map(|config| config.manager.scheduler).unwrap_or_default()
}

impl Shared {
    pub async fn preview(&self, draft: Draft) -> Result<Preview, RemoteError> {
        let conf = self.conf.lock().await.clone();
        let partitions = self.manager.read(|m| m.partition_reports()).await?;
        let (mut preview, settings) = off_thread(move || {
            let (loaded, known) = (draft.load(), draft.reversed().load().diagnostics);
            let known: std::collections::BTreeSet<_> =
                known.iter().map(|old| &old.message).collect();
            let (old_findings, new_findings) = loaded
                .diagnostics
                .iter()
                .cloned()
                .partition(|found| known.contains(&found.message));
            let on_disk = Properties::read(&conf.dir);
            let has_unrefreshed =
                on_disk.best_effort().is_some_and(|all| !all.sets_same(&conf.properties));
            let mut settings = loaded.into_result().ok().map(|(config, _)| config.manager);
            let old = in_force(conf, &draft);
            let moved = settings.as_mut().map(|new| {
                spare_steps(&old, &mut new.scheduler);
                movements([&old, &new.scheduler], &partitions)
            });
            let preview = Preview {
                changes: draft.changes()?,
                fingerprint: draft.fingerprint(),
                outdated: draft.outdated(),
                has_unrefreshed,
                new_findings,
                old_findings,
                objections: Vec::new(),
                movements: moved.unwrap_or_default(),
            };
            Ok((preview, settings))
        })
        .await?;
        if let Some(settings) = settings {
            preview.objections = self.manager.read(move |m| m.objections(&settings)).await?;
        }
        Ok(preview)
    }
}
