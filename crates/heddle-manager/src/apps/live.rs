//! An application that has not ended: what it has, what its clients may change, and its end.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::words::both_ends;
use heddle_model::{
    AppId, AppInfo, AppState, AppStatus, Ask, AttemptState, Caller, Clock, ContainerReport,
    ExitStatus, FinalStatus, FinishedContainer, Grantee, Host, LogContext, Master, Moment,
    Obstacle, Refusal, RefusalKind, Timestamp,
};
use heddle_scheduler::{AppKey, Container, ContainerKey};

use super::ContainerEnd;
use super::app::{EndedApp, Retained};
use super::attempt::{Attempt, Stage};
use super::counts::Tally;
use super::usage::Meter;
use crate::context::Context;
use crate::events::Event;
use crate::nodes::{Node, NodeSet, Nodes};
use crate::text::clip;
use crate::timers::Timer;
use crate::trail::{Ran, Sample, SampledWait};

/// So much of a failed container's diagnostics goes into the history.
const FAILURE_BYTES: usize = 1500;

#[derive(Clone)]
pub(crate) struct LiveApp {
    pub(super) key: AppKey,
    pub(super) info: Arc<AppInfo>,
    pub(super) retained: Arc<Retained>,
    /// A managed AM's asks are as the scheduler accepted them.
    pub(super) master: Arc<Master>,
    pub(super) max_attempts: u32,
    pub(super) failure_window: Option<Duration>,
    pub(super) keeps_containers: bool,
    pub(super) log_context: Option<LogContext>,
    /// See [`AppRecord::is_from_backup`](heddle_model::AppRecord::is_from_backup).
    pub(super) is_from_backup: bool,
    pub(super) attempt: Attempt,
    /// When the attempts that count against `max_attempts` failed.
    pub(super) failures: Vec<Moment>,
    /// The hosts on which its AMs have failed in a way that may be the node's fault.
    pub(super) master_blacklist: BTreeSet<Host>,
    /// Every node that may have its files.
    pub(super) nodes: NodeSet,
    /// The nodes whose logs are awaited.
    pub(super) log_nodes: NodeSet,
    /// How far its AMs have read in the news of nodes.
    pub(super) news_read: u64,
    /// The evicted containers, to warn its AM of. Each reply drops those that no longer are.
    pub(super) evicted: Vec<ContainerKey>,
    /// The containers whose record has a `resizing` part, by number.
    pub(super) resizing: BTreeMap<u64, ContainerKey>,
    /// What is wrong with its delegation tokens, as the driver has said.
    pub(super) token_warnings: Vec<Obstacle>,
    pub(super) meter: Meter,
    pub(super) tally: Tally,
}

/// What a rule of an application returns: the application goes on, or must end with this outcome.
pub(crate) type Step = ControlFlow<Outcome>;

pub(super) const GOES_ON: Step = Step::Continue(());

/// How an application ends.
#[derive(Clone)]
pub(crate) struct Outcome {
    pub(super) state: AppState,
    pub(super) final_status: FinalStatus,
    pub(super) diagnostics: String,
    pub(super) progress: f32,
}

impl Outcome {
    pub(super) fn finished(final_status: FinalStatus, diagnostics: String) -> Outcome {
        Outcome { state: AppState::Finished, final_status, diagnostics, progress: 1.0 }
    }

    pub(super) fn failed(why: String) -> Outcome {
        Outcome { state: AppState::Failed, ..Outcome::finished(FinalStatus::Failed, why) }
    }

    pub(super) fn killed(why: String) -> Outcome {
        Outcome { state: AppState::Killed, ..Outcome::finished(FinalStatus::Killed, why) }
    }

    /// The status of an application that had the status `last`, and ended so at `date`.
    pub(super) fn status(self, date: Timestamp, last: AppStatus) -> AppStatus {
        let Outcome { state, final_status, diagnostics, progress } = self;
        let finished = last.finished.or(Some(date));
        let master = last.master.filter(|_| state == AppState::Finished);
        AppStatus { state, final_status, diagnostics, progress, finished, master, ..last }
    }
}

impl LiveApp {
    pub fn id(&self) -> AppId {
        self.attempt.id.app
    }

    pub fn key(&self) -> AppKey {
        self.key
    }

    /// Whether its AM has unregistered, and is only left to exit.
    pub fn is_finishing(&self) -> bool {
        matches!(self.attempt.stage, Stage::Finishing { .. })
    }

    pub fn grantee(&self) -> Grantee {
        Grantee { user: self.info.user.clone(), log_context: self.log_context.clone() }
    }

    /// Whether the node may have files of the application, such as a map's output.
    pub fn has_used(&self, node: &Node) -> bool {
        self.nodes.contains(node.place())
    }

    /// A node that registers says that it has files of the application.
    pub fn note_files_on(&mut self, node: &Node, cx: &Context) {
        self.nodes.insert(node.place());
        self.await_logs(node, cx);
    }

    pub fn forget_nodes(&mut self, gone: &NodeSet) {
        self.nodes.remove_all(gone);
        self.log_nodes.remove_all(gone);
    }

    /// Gives the information to change, and has the change stored.
    pub(super) fn edit_info(&mut self, cx: &mut Context) -> &mut AppInfo {
        cx.writes.save_app(self.id());
        Arc::make_mut(&mut self.info)
    }

    pub fn move_to(
        &mut self,
        queue: &str,
        caller: &Caller,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        let path = cx.scheduler.move_app(self.key, queue, caller)?;
        if cx.events.has_trail() {
            let sample = self.sample(Duration::ZERO, cx);
            cx.events.note(|| Event::Sampled(vec![sample]));
        }
        self.edit_info(cx).queue = path.into();
        cx.events.note(|| Event::Updated(self.info.clone()));
        Ok(())
    }

    pub fn set_priority(
        &mut self,
        wanted: i32,
        caller: &Caller,
        cx: &mut Context,
    ) -> Result<i32, Refusal> {
        let priority = cx.scheduler.set_priority(self.key, wanted, caller)?;
        self.edit_info(cx).priority = priority;
        cx.events.note(|| Event::Updated(self.info.clone()));
        Ok(priority)
    }

    pub fn set_expiry(
        &mut self,
        wanted: Timestamp,
        cx: &mut Context,
    ) -> Result<Timestamp, Refusal> {
        if wanted <= cx.date() {
            return Err(RefusalKind::Other.because("that time has passed; give a later one"));
        }
        let latest =
            cx.scheduler.reports().max_lifetime(self.key).map(|most| self.info.submitted + most);
        let expires = latest.map_or(wanted, |latest| latest.min(wanted));
        self.edit_info(cx).expires = Some(expires);
        cx.timers.cancel(Timer::Lifetime(self.id()));
        self.watch_lifetime(cx);
        Ok(expires)
    }

    pub(super) fn watch_lifetime(&self, cx: &mut Context) {
        if let Some(expires) = self.info.expires {
            cx.timers.arm(Timer::Lifetime(self.id()), cx.clock().moment_of(expires));
        }
    }

    pub fn end_lifetime(&self) -> Step {
        let lifetime = self.info.expires.expect("it has a lifetime").since(self.info.submitted);
        self.kill(format!("The application was killed as its lifetime of {lifetime:?} ran out."))
    }

    /// An application whose AM has unregistered is not killed.
    pub fn kill(&self, why: String) -> Step {
        if self.is_finishing() { GOES_ON } else { Step::Break(Outcome::killed(clip(why))) }
    }

    /// Ends it as if its work were done.
    pub fn finish(&self) -> Step {
        Step::Break(Outcome::finished(FinalStatus::Succeeded, String::new()))
    }

    pub fn info(&self) -> &Arc<AppInfo> {
        &self.info
    }

    /// The asks for its AM's container, while it waits for that.
    pub fn awaited_master(&self) -> Option<&[Ask]> {
        matches!(self.attempt.stage, Stage::Scheduled).then(|| self.master.asks())
    }

    pub(super) fn submitted_event(&self) -> Event {
        let (info, view_acl) = (self.info.clone(), self.retained.view_acl.clone());
        Event::Submitted { info, view_acl, launch: self.master.launch().cloned() }
    }

    pub(super) fn note_container_made(&self, key: ContainerKey, nodes: &Nodes, cx: &mut Context) {
        let (container, clock) = (&cx.scheduler.containers()[key], cx.clock());
        cx.events.note_news(self.id(), Some(&nodes[container.node].id().host));
        cx.events.note_container(|| Event::Container {
            report: self.container_report(container, nodes, clock),
            is_master: matches!(self.attempt.stage, Stage::Scheduled),
            diagnostics: String::new(),
        });
    }

    pub(super) fn note_container_end(
        &self,
        container: &Container,
        end: &ContainerEnd,
        nodes: &Nodes,
        cx: &mut Context,
    ) {
        let (ContainerEnd::Reported(FinishedContainer { exit, diagnostics, .. })
        | ContainerEnd::Imposed(exit, diagnostics)) = end;
        if cx.events.has_trail() {
            let has_failed = matches!(end, ContainerEnd::Reported(_)) && exit.is_failure();
            let diagnostics =
                if has_failed { both_ends(diagnostics, FAILURE_BYTES) } else { String::new() };
            let ran = Ran { exit: Some(*exit), diagnostics, ..self.ran(container, nodes, cx) };
            cx.events.note(|| Event::Ran(ran));
        }
        // A node has nothing more to hear or to say of a task that has ended well.
        let host = (*exit != ExitStatus::SUCCESS).then(|| &nodes[container.node].id().host);
        cx.events.note_news(self.id(), host);
        let clock = cx.clock();
        cx.events.note_container(|| {
            let report = self.container_report(container, nodes, clock);
            Event::Container {
                is_master: self.attempt.master_container() == Some(report.id),
                report: ContainerReport { exit: Some(*exit), ..report },
                diagnostics: clip(diagnostics.clone()),
            }
        });
    }

    fn ran(&self, container: &Container, nodes: &Nodes, cx: &Context) -> Ran {
        Ran {
            id: self.container_id(container),
            priority: container.request.priority,
            size: container.size.clone(),
            label: cx.scheduler.reports().asked_label(container).clone(),
            node: nodes[container.node].id().clone(),
            is_master: container.is_master,
            created: cx.clock().date_of(container.created),
            exit: None,
            diagnostics: String::new(),
        }
    }

    pub fn running(&self, nodes: &Nodes, cx: &Context) -> Vec<Ran> {
        let ran = |key| self.ran(&cx.scheduler.containers()[key], nodes, cx);
        self.containers(cx).into_iter().map(ran).collect()
    }

    /// It is of a moment that has only just passed.
    pub fn sample(&self, ago: Duration, cx: &Context) -> Sample {
        let (ago, reports) = (ago.as_millis() as u64, cx.scheduler.reports());
        Sample {
            info: self.info.clone(),
            date: Timestamp(cx.date().0.saturating_sub(ago)),
            used: self.meter.seconds_at(Moment(cx.now().0.saturating_sub(ago))),
            held: reports.usage(self.key).allocated,
            pending: reports.pending(self.key),
            wait: SampledWait::NotLookedAt,
        }
    }

    pub fn container_report(
        &self,
        container: &Container,
        nodes: &Nodes,
        clock: Clock,
    ) -> ContainerReport {
        let node = &nodes[container.node];
        ContainerReport {
            id: self.container_id(container),
            key: container.request,
            size: container.size.clone(),
            node: node.id().clone(),
            node_http_port: node.http_port(),
            created: clock.date_of(container.created),
            exit: None,
        }
    }

    /// Gives back all that the application has, and returns its last counts of containers too.
    pub(super) fn end(
        mut self,
        outcome: Outcome,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> (EndedApp, Tally) {
        let (id, mut status) = (self.id(), outcome.status(cx.date(), self.status(cx)));
        if status.state == AppState::Failed {
            self.add_token_warnings(&mut status.diagnostics);
        }
        let attempt_state = match status.state {
            AppState::Finished => AttemptState::Finished,
            AppState::Killed => AttemptState::Killed,
            _ => AttemptState::Failed,
        };
        self.end_attempt(attempt_state, status.diagnostics.clone(), false, nodes, cx);
        self.edit_info(cx).resource_seconds = self.meter.seconds_at(cx.now());
        nodes.clean_up(id, &self.nodes);
        cx.scheduler.remove_app(self.key);
        cx.timers.cancel(Timer::Lifetime(id));
        cx.timers.cancel(Timer::Growth(id));
        let report = Arc::new(Arc::unwrap_or_clone(self.info).into_report(status));
        cx.events.note(|| Event::Ended(report.clone()));
        (EndedApp { report, retained: self.retained }, self.tally)
    }
}
