//! The calls of clients: submit, kill, move and reprioritize.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use heddle_model::{
    AppId, AppReport, AppState, AttemptId, Caller, ContainerCounts, ContainerId, FinalStatus,
    Location, LogStatus, Master, Preempted, Refusal, RefusalKind, Resources, Signal, Submission,
    Timestamp, Usage,
};
use heddle_scheduler::{Accepted, AppKey, Rejection};

use crate::Manager;
use crate::app::{App, Attempt, AttemptStage, LiveApp, clip};
use crate::logs::LogProgress;
use crate::timers::Timer;
use crate::usage::Meter;

/// For the text that every report and record of an application carries.
const MOST_TEXT: usize = 64 * 1024;

fn check_size(submission: &Submission, caller: &Caller) -> Result<(), Refusal> {
    let Submission { name, queue, tags, label, view_acl, modify_acl, .. } = submission;
    let (user, label) = (caller.user.as_str(), label.as_ref().map_or("", |label| label.as_str()));
    let acls = format!("{view_acl}{modify_acl}");
    let all = [name, queue, user, label, &acls].into_iter().chain(tags.iter().map(String::as_str));
    let message = || {
        format!(
            "an application's name, queue, user, tags and ACLs may have {MOST_TEXT} bytes together; shorten them"
        )
    };
    (all.map(|text| text.len() + 3).sum::<usize>() <= MOST_TEXT)
        .then_some(())
        .ok_or_else(|| RefusalKind::Other.because(message()))
}

impl Manager {
    /// A new id, and the largest container that any queue may allow.
    pub fn new_app(&mut self) -> (AppId, Resources) {
        loop {
            self.last_app_number = self.last_app_number.wrapping_add(1);
            let id = AppId { cluster: self.term.cluster_timestamp, number: self.last_app_number };
            // A client may have submitted under an id of its own making.
            if !self.apps.contains_key(&id) {
                return (id, self.scheduler.largest_container());
            }
        }
    }

    /// Why the application failed as it was submitted, if it did.
    pub fn rejection_of(&self, id: AppId) -> Option<&str> {
        let app = self.apps.get(&id).filter(|app| app.was_rejected())?;
        Some(&app.report.diagnostics)
    }

    /// Some submissions that cannot run succeed here and fail at once, as in Hadoop: the
    /// application's report says why. Submitting one's own id again changes nothing.
    pub fn submit(&mut self, submission: Submission, caller: &Caller) -> Result<(), Refusal> {
        let id = submission.id;
        if let Some(known) = self.apps.get(&id) {
            let taken = || format!("{id} is another user's; ask for a new id, and submit again");
            return (known.report.user == caller.user)
                .then_some(())
                .ok_or_else(|| RefusalKind::Other.because(taken()));
        }
        check_size(&submission, caller)?;
        let mut report = self.first_report(&submission, caller);
        let live = match self.scheduler.add_app(&submission, caller) {
            Err(Rejection::Refused(refusal)) => return Err(refusal),
            Err(Rejection::Failed(why)) => {
                (report.state, report.final_status) = (AppState::Failed, FinalStatus::Failed);
                report.diagnostics = clip(format!("The application was rejected: {why}."));
                report.finished = Some(self.date);
                None
            }
            Ok(accepted) => Some(Box::new(self.accept(&submission, accepted, &mut report))),
        };
        let (view_acl, modify_acl) = (submission.view_acl.clone(), submission.modify_acl.clone());
        self.save_app(id);
        if let Some((unsaved, live)) = self.unsaved_apps().zip(live.as_ref()) {
            let master = live
                .master
                .clone()
                .map_or(Master::Unmanaged, |(asks, launch)| Master::Managed { asks, launch });
            unsaved.submissions.push(Arc::new(Submission { master, ..submission }));
        }
        let (report, past_attempts, rejected) = (Arc::new(report), VecDeque::new(), live.is_none());
        self.apps.insert(
            id,
            App { report, view_acl, modify_acl, past_attempts, logs: LogProgress::default(), live },
        );
        if rejected {
            self.remember_ended(id);
        } else {
            self.start_attempt(id);
        }
        Ok(())
    }

    fn first_report(&self, submission: &Submission, caller: &Caller) -> AppReport {
        AppReport {
            id: submission.id,
            name: submission.name.clone(),
            app_type: submission.app_type.clone(),
            tags: submission.tags.clone(),
            user: caller.user.clone(),
            queue: submission.queue.as_str().into(),
            placed_by: None,
            priority: 0,
            label: submission.label.clone(),
            master_label: None,
            unmanaged: submission.master == Master::Unmanaged,
            state: AppState::Accepted,
            final_status: FinalStatus::Undefined,
            diagnostics: String::new(),
            progress: 0.0,
            attempt: None,
            master: None,
            submitted: self.date,
            launched: None,
            finished: None,
            expires: None,
            usage: Usage::default(),
            resource_seconds: Resources::default(),
            queue_usage: 0.0,
            cluster_usage: 0.0,
            preempted: Preempted::default(),
            master_site: None,
            logs: LogStatus::Disabled,
        }
    }

    fn accept(
        &mut self,
        submission: &Submission,
        accepted: Accepted,
        report: &mut AppReport,
    ) -> LiveApp {
        let id = submission.id;
        (report.queue, report.priority) = (accepted.queue.into(), accepted.priority);
        report.placed_by = accepted.placed_by;
        let whole = accepted.master.iter().find(|ask| ask.location == Location::Any);
        report.master_label = whole.map(|ask| ask.label.clone().unwrap_or_default());
        report.expires = accepted.lifetime.map(|lifetime| self.date + lifetime);
        if let Some(lifetime) = accepted.lifetime {
            self.timers.arm(Timer::Lifetime(id), self.now + lifetime);
        }
        self.live_app(submission, accepted.key, accepted.master)
    }

    /// `master` is the asks for the AM's container, sized and labelled.
    pub(crate) fn live_app(
        &self,
        submission: &Submission,
        key: AppKey,
        master: Vec<heddle_model::Ask>,
    ) -> LiveApp {
        let id = submission.id;
        let max_attempts = submission.max_attempts.unwrap_or(self.settings.default_max_attempts);
        LiveApp {
            key,
            master: match &submission.master {
                Master::Unmanaged => None,
                Master::Managed { launch, .. } => Some((master, launch.clone())),
            },
            max_attempts: max_attempts.min(self.settings.highest_max_attempts).max(1),
            failure_window: submission.failure_window,
            failures: Vec::new(),
            nodes: Default::default(),
            log_nodes: Default::default(),
            news_read: self.node_news.latest,
            is_from_backup: false,
            keeps_containers: submission.keeps_containers,
            log_context: submission.log_context.clone(),
            bad_hosts: BTreeSet::new(),
            meter: Meter::default(),
            counts: ContainerCounts::default(),
            attempt: Attempt::new(
                AttemptId { app: id, number: 1 },
                AttemptStage::Scheduled,
                self.clock(),
            ),
        }
    }

    /// Killing an application that has ended succeeds and changes nothing.
    pub fn kill(&mut self, id: AppId, caller: &Caller, note: &str) -> Result<(), Refusal> {
        self.app_to_modify(id, caller, "kill")?;
        let why = match note.trim() {
            "" => format!("The application was killed by user {}.", caller.user),
            note => format!("The application was killed by user {}: {note}", caller.user),
        };
        self.kill_app(id, why);
        Ok(())
    }

    pub fn move_app(&mut self, id: AppId, queue: &str, caller: &Caller) -> Result<(), Refusal> {
        let ended = || RefusalKind::Other.because(format!("cannot move {id}, which has ended"));
        let key = self.key_to_modify(id, caller, "move")?.ok_or_else(ended)?;
        let path = self.scheduler.move_app(key, queue, caller)?;
        self.edit_report(id, |report| report.queue = path.into());
        Ok(())
    }

    /// Returns the priority in force, which may be lower than the one asked for.
    pub fn set_priority(
        &mut self,
        id: AppId,
        priority: i32,
        caller: &Caller,
    ) -> Result<i32, Refusal> {
        let Some(key) = self.key_to_modify(id, caller, "change the priority of")? else {
            return Ok(self.apps[&id].report.priority);
        };
        let priority = self.scheduler.set_priority(key, priority, caller)?;
        self.edit_report(id, |report| report.priority = priority);
        Ok(priority)
    }

    /// Returns the end of the lifetime in force, which the queue's maximum may bring forward.
    pub fn set_expiry(
        &mut self,
        id: AppId,
        wanted: Timestamp,
        caller: &Caller,
    ) -> Result<Timestamp, Refusal> {
        let Some(key) = self.key_to_modify(id, caller, "change the lifetime of")? else {
            return Ok(wanted);
        };
        if wanted <= self.date {
            return Err(RefusalKind::Other.because("that time has passed; give a later one"));
        }
        let submitted = self.apps[&id].report.submitted;
        let latest = self.scheduler.max_lifetime(key).map(|lifetime| submitted + lifetime);
        let expires = latest.map_or(wanted, |latest| latest.min(wanted));
        self.timers.cancel(Timer::Lifetime(id));
        self.timers.arm(Timer::Lifetime(id), self.clock().moment_of(expires));
        self.edit_report(id, |report| report.expires = Some(expires));
        Ok(expires)
    }

    pub fn signal(
        &mut self,
        id: ContainerId,
        signal: Signal,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.app_to_modify(id.app(), caller, "signal a container of")?;
        let gone = || RefusalKind::ContainerNotFound.because(format!("{id} is not running"));
        let node = self.node_of(id).ok_or_else(gone)?;
        let signals = &mut self.nodes[node].signals;
        if !signals.contains(&(id, signal)) {
            signals.push((id, signal));
        }
        Ok(())
    }

    /// `None` if the application has ended. As in Hadoop, a change of its priority or lifetime then
    /// succeeds and does nothing, so that a script can race with the end of its job.
    fn key_to_modify(
        &self,
        id: AppId,
        caller: &Caller,
        action: &str,
    ) -> Result<Option<AppKey>, Refusal> {
        let live = self.app_to_modify(id, caller, action)?.live.as_ref();
        Ok(live.filter(|live| !live.is_finishing()).map(|live| live.key))
    }

    pub(crate) fn edit_report(&mut self, id: AppId, edit: impl FnOnce(&mut AppReport)) {
        if let Some(app) = self.apps.get_mut(&id) {
            edit(Arc::make_mut(&mut app.report));
            self.save_app(id);
        }
    }
}
