//! Applications going on from an earlier manager's records, and from what its nodes still run.

use std::sync::Arc;

use heddle_model::{
    AppInfo, AppRecord, AttemptId, Caller, ContainerId, ExitStatus, FinishedContainer, GroupName,
    Location, Master, Moment, RunningContainer, Submission, UsageRecord,
};
use heddle_scheduler::{Accepted, ContainerState, NodeKey};

use super::app::{EndedApp, Retained};
use super::attempt::{Attempt, Stage};
use super::counts::Tally;
use super::live::{GOES_ON, Outcome};
use super::logs::LogProgress;
use super::usage::Meter;
use super::{Apps, LiveApp, Step};
use crate::KILLED_AT_RESTART;
use crate::RecoveryError;
use crate::context::Context;
use crate::nodes::{Node, Nodes};
use crate::text::clip;

/// How many containers one attempt may release before their nodes are back.
const MOST_EARLY_RELEASES: usize = 1_000_000;

pub(super) const NOT_IN_BACKUP: &str = "The application was killed, as the manager's state was \
    restored from a backup that names no AM of it which is still running. It may have run or been \
    killed since the backup was made; submit it again if it is still wanted.";

/// All that a new manager knows of one application.
pub(crate) struct Recovered {
    pub record: AppRecord,
    pub submission: Option<Arc<Submission>>,
    pub usage: Option<UsageRecord>,
    /// The owner's groups, if they have been looked up.
    pub groups: Arc<[GroupName]>,
}

impl Apps {
    /// Takes back a stored application. The earlier manager may have run until `horizon`.
    pub fn restore(
        &mut self,
        Recovered { record, submission, usage, groups }: Recovered,
        horizon: Moment,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Result<(), RecoveryError> {
        let has_master = record.has_master_site();
        let mut info = Arc::unwrap_or_clone(record.info);
        let meter = Meter::recovered(usage, &info.resource_seconds, horizon);
        info.resource_seconds = info.resource_seconds.max_each(&meter.seconds_at(cx.now()));
        let mut retained = Retained {
            view_acl: record.view_acl,
            modify_acl: record.modify_acl,
            past_attempts: record.attempts.into(),
            logs: LogProgress::from_record(record.logs),
        };
        if let Some(end) = record.end {
            // Hadoop's manager stores the name that was submitted. Usage is summed by path.
            if info.queue.path().is_none()
                && !retained.past_attempts.is_empty()
                && let Ok(path) = cx.scheduler.reports().path_of(info.queue.as_str())
            {
                info.queue = path.into();
            }
            let ended =
                EndedApp { report: Arc::new(info.into_report(*end)), retained: retained.into() };
            self.add_ended(ended, &Tally::default(), cx);
            return Ok(());
        }

        if record.is_from_backup && !has_master && !info.unmanaged {
            self.add_unstarted(info, retained, Outcome::killed(NOT_IN_BACKUP.to_owned()), cx);
            return Ok(());
        }
        let Some(submission) = submission.filter(|_| !retained.past_attempts.is_empty()) else {
            let why = "its submission has a reservation, or a resource type that the cluster lacks";
            return self.give_up(info, retained, why.to_owned(), cx);
        };
        let owner = Caller { groups, ..Caller::without_groups(info.user.clone()) };
        let Accepted { key, queue, master, .. } =
            match cx.scheduler.restore_app(&info, &submission, &owner) {
                Ok(accepted) => accepted,
                Err(why) => return self.give_up(info, retained, why.to_string(), cx),
            };

        let mut submission = Arc::unwrap_or_clone(submission);
        if let Master::Managed { asks, .. } = &mut submission.master {
            // Hadoop's manager does not store the AM's label apart from its asks.
            let whole = master.iter().find(|ask| ask.location == Location::Any);
            let asked = whole.and_then(|ask| ask.label.clone()).unwrap_or_default();
            let label = info.master_label.get_or_insert(asked);
            *asks = master;
            for ask in asks {
                ask.label = (ask.location == Location::Any).then(|| label.clone());
            }
        }
        let has_moved = info.queue.as_str().contains('.') && info.queue.path() != Some(&queue);
        if record.is_from_backup || has_moved {
            cx.writes.save_app(info.id);
        }
        info.queue = queue.into();
        let last = retained.past_attempts.pop_back().expect("it has an attempt");
        let live = self.add_live(LiveApp {
            attempt: Attempt {
                started: last.started,
                master_site: last.master_site,
                ..Attempt::new(AttemptId { app: info.id, ..last.id }, cx.clock())
            },
            failures: record.failures.iter().map(|&date| cx.clock().moment_of(date)).collect(),
            master_blacklist: record.master_blacklist.into_iter().collect(),
            is_from_backup: record.is_from_backup,
            meter,
            ..LiveApp::new(key, info, retained, &submission, nodes, cx)
        });
        live.resume(nodes, cx);
        Ok(())
    }

    /// Kills a stored application that cannot go on, unless that must stop the start.
    fn give_up(
        &mut self,
        info: AppInfo,
        retained: Retained,
        why: String,
        cx: &mut Context,
    ) -> Result<(), RecoveryError> {
        let fail_fast = &cx.settings().fail_fast;
        if fail_fast.value && cx.scheduler.fails_fast_on_lost_queues() {
            return Err(RecoveryError::App { id: info.id, why, setting: fail_fast.origin.clone() });
        }
        let why = format!("{KILLED_AT_RESTART}{why}.");
        self.add_unstarted(info, retained, Outcome::killed(why), cx);
        Ok(())
    }
}

impl LiveApp {
    /// Waits for the recovered attempt's AM if it had a container, or else starts the attempt.
    fn resume(&mut self, nodes: &mut Nodes, cx: &mut Context) {
        let may_have_containers = self.info.launched.is_some();
        self.watch_lifetime(cx);
        if let Some(site) = &self.attempt.master_site {
            nodes.awaited.await_master(site);
            cx.scheduler.resume_attempt(self.key, cx.first_container(), self.master.asks());
            self.await_registration(cx);
        } else {
            self.start_attempt(cx);
        }
        if may_have_containers {
            cx.scheduler.await_nodes(cx.now() + cx.scheduler.settings().startup_wait);
        }
    }

    /// The application's AM is running, so the application has not ended since any backup.
    pub(super) fn confirm_alive(&mut self, cx: &mut Context) {
        if std::mem::take(&mut self.is_from_backup) {
            cx.writes.save_app(self.id());
        }
    }

    /// Ends an application whose last attempt has failed, if Hadoop's manager had not yet done so.
    pub fn check_attempts_left(&mut self, cx: &Context) -> Step {
        let is_recent = |failed: &&Moment| {
            self.failure_window.is_none_or(|window| cx.now().since(**failed) <= window)
        };
        let limit = self.max_attempts;
        if self.attempt.master_site.is_some()
            || self.failures.iter().filter(is_recent).count() < limit as usize
        {
            return GOES_ON;
        }
        Step::Break(Outcome::failed(format!(
            "The application failed and has no attempt left of {limit}."
        )))
    }

    /// Whether an earlier manager made this container for work that goes on, and this is the first
    /// that is heard of it.
    fn claim(&mut self, id: ContainerId, cx: &mut Context) -> bool {
        let attempt = &mut self.attempt;
        let mut past_masters =
            self.retained.past_attempts.iter().flat_map(|past| &past.master_site);
        let is_kept = self.keeps_containers
            && id.attempt.number < attempt.id.number
            && past_masters.all(|site| site.id != id);
        let has_begun = !matches!(attempt.stage, Stage::Scheduled);
        let has_own_epoch =
            id.epoch() == ContainerId { number: cx.first_container(), ..id }.epoch();
        // Epochs that have a range come round again, so this one may be an earlier manager's too.
        let may_be_earlier = cx.settings().epochs.range > 0;
        (is_kept || (id.attempt == attempt.id && has_begun))
            && (!has_own_epoch
                || (may_be_earlier && cx.scheduler.skip_container_number(self.key, id.number)))
            && Arc::make_mut(&mut attempt.recovered).insert(id.number)
    }

    /// Takes over a container that a new node runs, if it is an earlier manager's.
    pub fn adopt_running(&mut self, running: &RunningContainer, node: &Node, cx: &mut Context) {
        let id = running.id;
        if !self.claim(id, cx) {
            return;
        }
        let is_master = self.attempt.master_container() == Some(id);
        let key = cx.scheduler.restore_container(self.key, node.key(), running, is_master);
        let own = cx.scheduler.lifecycle_mut(key);
        own.state = ContainerState::Running;
        (own.attempt, own.version) = (id.attempt.number, running.version);
        if id.attempt != self.attempt.id && self.attempt.session().is_some() {
            self.attempt.newly_inherited.push(key);
        }
        self.meter.adopt(cx.now(), &running.size, cx.clock().moment_of(running.created));
        // Where it was asked for is not known, so it counts as off-switch.
        self.tally.containers.allocated[2] += 1;
        self.nodes.insert(node.place());
        if is_master {
            self.confirm_alive(cx);
        }
    }

    /// Passes on the end of a container that a new node reports, if it is an earlier manager's.
    pub fn adopt_finished(
        &mut self,
        finished: &FinishedContainer,
        node: NodeKey,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        if !self.claim(finished.id, cx) {
            return GOES_ON;
        }
        self.attempt.completions.keep(node, finished.id, nodes);
        self.await_logs(&nodes[node], cx);
        let diagnostics = clip(finished.diagnostics.clone());
        self.announce_end(FinishedContainer { diagnostics, ..*finished }, nodes, cx)
    }

    /// Ends an earlier manager's container that no node has reported. It is killed if one does.
    pub fn abort_unreported(
        &mut self,
        id: ContainerId,
        why: &str,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        if !self.claim(id, cx) {
            return GOES_ON;
        }
        let diagnostics = why.to_owned();
        self.announce_end(
            FinishedContainer { id, exit: ExitStatus::ABORTED, diagnostics },
            nodes,
            cx,
        )
    }

    /// Whether the AM may release one more container that no node has reported.
    pub fn may_release_unreported(&self) -> bool {
        self.attempt.recovered.len() < MOST_EARLY_RELEASES
    }
}
