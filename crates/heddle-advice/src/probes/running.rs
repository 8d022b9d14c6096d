//! Can each leaf run an AM and a task, and then a second application, on an idle cluster?

use heddle_manager::Fork;
use heddle_model::settings::QueueSettings;
use heddle_model::{AppId, Obstacle, Quantity, RequestKey, Resources, SettingChange};

use super::stand_in::{self, open_up};
use super::{Failure, Probes};
use crate::trials::WORK_TO_READ;

/// The MiB of a usual AM or task: Spark's default of 1 GiB with its overhead, rounded up.
const USUAL_CONTAINER: i64 = 2048;
/// Where the size is unknown, a failure counts only if it stays on a cluster so many times larger.
const LARGER: u32 = 256;

/// So many changes at most, one after another, make up a help.
const MOST_ROUNDS: usize = 8;

const NO_MASTER: &str = "cannot start an AM, even on an idle cluster";
const NO_TASK: &str = "cannot run a task beside its AM, even on an idle cluster";
const ONE_AT_A_TIME: &str = "runs only one application at a time";
const REFUSES: &str = "refuses every application";

pub(super) fn probe(
    probes: &mut Probes<'_>,
    leaves: &[&QueueSettings],
    size: Option<&Resources>,
) -> (Vec<Failure>, usize) {
    let assumed = stand_in::assumed_size(probes.settings);
    let sizes = match size {
        Some(size) => vec![size.clone()],
        None => vec![
            assumed
                .map(|amount| amount.saturating_mul(LARGER.into()).min(Resources::LARGEST_AMOUNT)),
            assumed,
        ],
    };
    let mut clusters = Vec::from_iter(
        sizes.iter().map(|size| stand_in::cluster(probes.settings_after(open_up), size)),
    );
    let least = probes.settings.scheduler.minimum_allocation.memory.max(1);
    probes.for_leaves(leaves, |probes, leaf| {
        let usual = size.map_or(least, |size| {
            USUAL_CONTAINER.min(leaf.largest_container.value.memory).min(size.memory / 4).max(least)
        });
        let (container, mut failure) = (Resources::new(usual, 1), None);
        for fork in &mut clusters {
            failure = Some(try_leaf(probes, fork, leaf, &container).err()?);
        }
        let (mut failure, idle) = (*failure.flatten()?, clusters.last()?);
        failure.changes = completed(probes, idle, leaf, &container, failure.changes);
        Some(failure)
    })
}

/// Leaves the cluster idle again.
fn try_leaf(
    probes: &mut Probes<'_>,
    fork: &mut Fork,
    leaf: &QueueSettings,
    container: &Resources,
) -> Outcome<()> {
    let mut run = Run { probes, fork, leaf, apps: Vec::new() };
    let outcome = run.two_applications(container);
    run.apps.into_iter().for_each(|app| fork.end_app(app));
    outcome
}

/// `changes`, which remove a leaf's first failure, with those for the failures that would follow, and
/// without any that are then not needed.
fn completed(
    probes: &mut Probes<'_>,
    idle: &Fork,
    leaf: &QueueSettings,
    container: &Resources,
    first: Vec<SettingChange>,
) -> Vec<SettingChange> {
    let mut next_after = |changes: &[SettingChange]| -> Option<Vec<SettingChange>> {
        let (conf, mut fork) = (probes.conf.with(changes).ok()?, idle.clone());
        let mut settings = conf.settings_with(&[]).ok()?;
        open_up(&mut settings);
        fork.refresh(settings).ok()?;
        let mut changed = Probes { conf: &conf, caller: probes.caller.clone(), ..*probes };
        changed.charge(idle.size() + conf.size() as u64 * WORK_TO_READ);
        let outcome = try_leaf(&mut changed, &mut fork, leaf, container);
        probes.work_left = changed.work_left;
        match outcome {
            Ok(()) => Some(Vec::new()),
            Err(failure) => Some(failure?.changes).filter(|more| !more.is_empty()),
        }
    };
    let mut changes = first.clone();
    for round in (0..MOST_ROUNDS).filter(|_| !first.is_empty()) {
        let Some(more) = next_after(&changes) else { break };
        if more.is_empty() {
            for index in (0..changes.len()).rev().filter(|_| round > 0) {
                let fewer = [&changes[..index], &changes[index + 1..]].concat();
                if next_after(&fewer).is_some_and(|more| more.is_empty()) {
                    changes = fewer;
                }
            }
            return changes;
        }
        changes.retain(|own| more.iter().all(|new| new.setting.key != own.setting.key));
        changes.extend(more);
    }
    first
}

/// One leaf's turn on a cluster.
struct Run<'a, 'p> {
    probes: &'a mut Probes<'p>,
    fork: &'a mut Fork,
    leaf: &'a QueueSettings,
    apps: Vec<AppId>,
}

/// The error is `None` if the probe cannot tell.
type Outcome<T> = Result<T, Option<Box<Failure>>>;

impl Run<'_, '_> {
    fn two_applications(&mut self, container: &Resources) -> Outcome<()> {
        let first = self.submit("ana", container, NO_MASTER)?;
        self.fork.ask(first, stand_in::ask(container, 1)).map_err(|_| None)?;
        self.await_container(first, NO_TASK)?;
        self.fork.end_tasks(first);
        self.submit("bo", container, ONE_AT_A_TIME).map(drop)
    }

    fn submit(&mut self, user: &str, master: &Resources, effect: &'static str) -> Outcome<AppId> {
        let app = stand_in::submit(self.fork, user, &self.leaf.path, Some(master)).map_err(
            |refusal| {
                let why = refusal
                    .message
                    .trim_start_matches("The application was rejected: ")
                    .trim_end_matches('.');
                let effect = if effect == NO_MASTER { REFUSES } else { effect };
                let (leaf, reason) = (self.leaf.path.clone(), Obstacle::new("refused", why));
                // Loading has warned of the other refusals that cannot be meant.
                let queue = self.fork.manager().queue_report(leaf.as_str());
                let cap = queue.map(|queue| queue.partitions[0].cap.clone()).unwrap_or_default();
                Some(Box::new(Failure {
                    leaf,
                    effect,
                    reason,
                    may_be_meant: cap.memory == 0 || cap.vcores > 0,
                    changes: Vec::new(),
                }))
            },
        )?;
        self.apps.push(app);
        self.await_container(app, effect).map(|()| app)
    }

    fn await_container(&mut self, app: AppId, effect: &'static str) -> Outcome<()> {
        let target = (app, RequestKey::default());
        self.probes.play(self.fork, target);
        let Some(report) = self.fork.manager().explain_request(app, target.1, &self.probes.caller)
        else {
            return Ok(());
        };
        let mut reason = report.obstacles[0].clone();
        let is_closed =
            matches!(&reason.figures, Some((_, Quantity::Resources(limit))) if limit.memory == 0);
        let may_be_meant = match &*reason.code {
            "running_apps_limit" | "label_capacity" => true,
            "queue_maximum" => is_closed,
            "queue_am_share" | "user_am_share" | "user_limit" | "user_share" => false,
            _ => return Err(None),
        };
        if self.probes.work_left == 0 {
            return Err(None);
        }
        if let Some(request) = report.request.as_ref().filter(|_| !may_be_meant) {
            let text = reason.text.replace("user ana", "one user").replace("user bo", "one user");
            reason.text = format!("with containers of {} MiB, {text}", request.size.memory);
        }
        let changes = if may_be_meant {
            Vec::new()
        } else {
            self.probes.changes_for(self.fork, open_up, target, &report, 1)
        };
        Err(Some(Box::new(Failure {
            leaf: self.leaf.path.clone(),
            effect,
            reason,
            may_be_meant,
            changes,
        })))
    }
}
