//! A submission becoming an application.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use heddle_model::{
    AppId, AppInfo, AppStatus, Ask, AttemptId, AttemptState, Caller, LaunchContext, Location,
    Master, Preempted, Refusal, RefusalKind, Resources, Submission, Timestamp,
};
use heddle_scheduler::{AppKey, Rejection};

use super::app::{EndedApp, Retained};
use super::attempt::Attempt;
use super::counts::Tally;
use super::live::Outcome;
use super::logs::LogProgress;
use super::usage::Meter;
use super::{Apps, LiveApp};
use crate::context::Context;
use crate::events::Event;
use crate::nodes::{NodeSet, Nodes};
use crate::text::clip;

/// The limit on the text that every report and record of an application carries.
const MOST_TEXT: usize = 64 * 1024;

fn check_size(submission: &Submission, caller: &Caller) -> Result<(), Refusal> {
    let Submission { name, queue, tags, label, view_acl, modify_acl, .. } = submission;
    let (user, label) = (caller.user.as_str(), label.as_ref().map_or("", |label| label.as_str()));
    let acls = format!("{view_acl}{modify_acl}");
    let all = [name, queue, user, label, &acls].into_iter().chain(tags.iter().map(String::as_str));
    if all.map(|text| text.len() + 3).sum::<usize>() > MOST_TEXT {
        return Err(RefusalKind::Other.because(format!(
            "an application's name, queue, user, tags and ACLs may have {MOST_TEXT} bytes \
             together; shorten them"
        )));
    }
    Ok(())
}

/// What is known of an application before the scheduler has placed it.
fn first_info(submission: &Submission, caller: &Caller, date: Timestamp) -> AppInfo {
    AppInfo {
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
        submitted: date,
        launched: None,
        expires: None,
        resource_seconds: Resources::default(),
        preempted: Preempted::default(),
    }
}

impl Apps {
    /// Whether the submission is of a new application, and not one that its user has made before.
    pub fn is_new(&self, submission: &Submission, caller: &Caller) -> Result<bool, Refusal> {
        let id = submission.id;
        match self.get(id) {
            Some(known) if *known.user() == caller.user => Ok(false),
            Some(_) => {
                let taken = format!("{id} is another user's; ask for a new id, and submit again");
                Err(RefusalKind::Other.because(taken))
            }
            None => check_size(submission, caller).map(|()| true),
        }
    }

    /// See [`Manager::submit`](crate::Manager::submit). With a `fault`, the application fails at once.
    pub fn submit(
        &mut self,
        mut submission: Submission,
        caller: &Caller,
        fault: Option<String>,
        nodes: &Nodes,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        if !self.is_new(&submission, caller)? {
            return Ok(());
        }
        let id = submission.id;
        let mut info = first_info(&submission, caller, cx.date());
        let retained = Retained {
            view_acl: submission.view_acl.clone(),
            modify_acl: submission.modify_acl.clone(),
            past_attempts: VecDeque::new(),
            logs: LogProgress::default(),
        };
        let placed = match fault {
            Some(why) => Err(Rejection::Failed(why)),
            None => cx.scheduler.add_app(&submission, caller),
        };
        let accepted = match placed {
            Ok(accepted) => accepted,
            Err(Rejection::Refused(refusal)) => return Err(refusal),
            Err(Rejection::Failed(why)) => {
                let why = clip(format!("The application was rejected: {why}."));
                cx.events.note(|| Event::Submitted {
                    info: info.clone().into(),
                    view_acl: retained.view_acl.clone(),
                    launch: submission.master.launch().cloned(),
                });
                self.add_unstarted(
                    info,
                    retained,
                    Outcome { progress: 0.0, ..Outcome::failed(why) },
                    cx,
                );
                return Ok(());
            }
        };
        let whole = accepted.master.iter().find(|ask| ask.location == Location::Any);
        info.master_label = whole.map(|ask| ask.label.clone().unwrap_or_default());
        (info.queue, info.placed_by) = (accepted.queue.into(), accepted.placed_by);
        info.priority = accepted.priority;
        info.expires = accepted.lifetime.map(|lifetime| cx.date() + lifetime);
        if let Master::Managed { asks, .. } = &mut submission.master {
            *asks = accepted.master;
        }
        let live =
            self.add_live(LiveApp::new(accepted.key, info, retained, &submission, nodes, cx));
        cx.events.note(|| live.submitted_event());
        live.watch_lifetime(cx);
        live.start_attempt(cx);
        cx.writes.save_submission(submission);
        cx.writes.save_app(id);
        Ok(())
    }

    /// Adds an application that is like `old`, but for its id and its AM's asks. It passes no ACL
    /// and no rule of placement, so this is only for a fork.
    pub fn submit_again(
        &mut self,
        old: AppKey,
        id: AppId,
        asks: Vec<Ask>,
        nodes: &Nodes,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        let (info, retained) = (
            AppInfo { id, ..AppInfo::clone(&self[old].info) },
            Retained::clone(&self[old].retained),
        );
        let master = |asks| Master::Managed { asks, launch: LaunchContext::default() };
        let submission = Submission::new(id, master(asks));
        let accepted = cx.scheduler.restore_app(
            &info,
            &submission,
            &Caller::without_groups(info.user.clone()),
        )?;
        let submission = Submission { master: master(accepted.master), ..submission };
        self.add_live(LiveApp::new(accepted.key, info, retained, &submission, nodes, cx))
            .start_attempt(cx);
        Ok(())
    }

    /// Ends an application that this manager has started nothing for.
    pub(super) fn add_unstarted(
        &mut self,
        info: AppInfo,
        mut retained: Retained,
        outcome: Outcome,
        cx: &mut Context,
    ) {
        if let Some(stored) = retained.past_attempts.back_mut() {
            (stored.state, stored.finished) = (AttemptState::Killed, Some(cx.date()));
        }
        cx.writes.save_app(info.id);
        let report = Arc::new(info.into_report(outcome.status(cx.date(), AppStatus::default())));
        cx.events.note(|| Event::Ended(report.clone()));
        let ended = EndedApp { report, retained: Arc::new(retained) };
        self.add_ended(ended, &Tally::default(), cx);
    }
}

impl LiveApp {
    /// The AM's asks in `submission` must be sized and labelled.
    pub(super) fn new(
        key: AppKey,
        info: AppInfo,
        retained: Retained,
        submission: &Submission,
        nodes: &Nodes,
        cx: &Context,
    ) -> LiveApp {
        let settings = cx.settings();
        let max_attempts = submission.max_attempts.unwrap_or(settings.default_max_attempts);
        LiveApp {
            key,
            attempt: Attempt::new(AttemptId { app: info.id, number: 1 }, cx.clock()),
            info: Arc::new(info),
            retained: Arc::new(retained),
            master: Arc::new(submission.master.clone()),
            max_attempts: max_attempts.min(settings.highest_max_attempts).max(1),
            failure_window: submission.failure_window,
            keeps_containers: submission.keeps_containers,
            log_context: submission.log_context.clone(),
            is_from_backup: false,
            failures: Vec::new(),
            master_blacklist: BTreeSet::new(),
            nodes: NodeSet::default(),
            log_nodes: NodeSet::default(),
            news_read: nodes.latest_news(),
            evicted: Vec::new(),
            resizing: BTreeMap::new(),
            token_warnings: Vec::new(),
            meter: Meter::default(),
            tally: Tally::default(),
        }
    }
}
