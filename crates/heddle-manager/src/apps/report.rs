//! An application as clients see it, and as it is stored.

use std::mem::take;
use std::sync::Arc;

use heddle_model::{
    AppInfo, AppRecord, AppReport, AppState, AppStatus, AttemptRecord, AttemptReport, AttemptState,
    ContainerReport, Resources,
};
use heddle_scheduler::Inquiry;

use super::attempt::Stage;
use super::{App, LiveApp};
use crate::context::Context;
use crate::nodes::Nodes;
use crate::text::clip_to;

/// The limit on each attempt's stored diagnostics, so that a hundred attempts fit in a record.
const STORED_DIAGNOSTICS: usize = 2048;
const STORED_HOSTS: usize = 100;

impl App<'_> {
    /// An ended application's report is shared, so a listing copies only the live ones.
    pub fn report(self, cx: &Context) -> Arc<AppReport> {
        match self {
            App::Live(live) => Arc::new(live.report(cx)),
            App::Ended(ended) => {
                let (mut report, logs) = (ended.report.clone(), self.log_status(cx));
                if report.logs != logs {
                    Arc::make_mut(&mut report).logs = logs;
                }
                report
            }
        }
    }

    /// The attempts that are remembered, oldest first.
    pub fn attempt_reports(self, cx: &Context) -> Vec<AttemptReport> {
        let past = self.retained().past_attempts.iter().cloned().map(AttemptReport::from);
        let current = self.live().map(|live| live.attempt_report(&cx.scheduler.inquiry(), cx));
        past.chain(current).collect()
    }

    pub fn to_record(self, cx: &Context) -> AppRecord {
        let (info, end) = match self {
            App::Live(live) => live.stored_info(cx),
            App::Ended(ended) => {
                let (info, status) = AppReport::clone(&ended.report).into_parts();
                (Arc::new(info), Some(status))
            }
        };
        let (retained, live) = (self.retained(), self.live());
        let mut attempts = Vec::from(retained.past_attempts.clone());
        attempts.extend(live.map(LiveApp::stored_attempt));
        for attempt in &mut attempts {
            attempt.diagnostics = clip_to(take(&mut attempt.diagnostics), STORED_DIAGNOSTICS);
        }
        let failures = live.iter().flat_map(|live| &live.failures);
        let hosts = live.iter().flat_map(|live| &live.master_blacklist);
        AppRecord {
            logs: retained.logs.to_record(end.is_some()),
            info,
            end: end.map(Box::new),
            view_acl: retained.view_acl.clone(),
            modify_acl: retained.modify_acl.clone(),
            attempts,
            failures: failures.map(|&failed| cx.clock().date_of(failed)).collect(),
            master_blacklist: hosts.take(STORED_HOSTS).cloned().collect(),
            is_from_backup: live.is_some_and(|live| live.is_from_backup),
        }
    }
}

impl LiveApp {
    pub fn state(&self) -> AppState {
        match &self.attempt.stage {
            Stage::Scheduled | Stage::Allocated(_) | Stage::Launched => AppState::Accepted,
            Stage::Running(_) => AppState::Running,
            Stage::Finishing { outcome, date, .. } => {
                outcome.clone().status(*date, AppStatus::default()).state
            }
        }
    }

    pub(super) fn status(&self, cx: &Context) -> AppStatus {
        let attempt = &self.attempt;
        let status = AppStatus {
            progress: attempt.progress,
            attempt: Some(attempt.id),
            master: attempt.session().map(|session| session.registration.clone()),
            master_site: attempt.master_site.clone(),
            logs: App::Live(self).log_status(cx),
            ..AppStatus::default()
        };
        match &attempt.stage {
            Stage::Scheduled | Stage::Allocated(_) | Stage::Launched => status,
            Stage::Running(_) => AppStatus { state: AppState::Running, ..status },
            Stage::Finishing { outcome, date, .. } => outcome.clone().status(*date, status),
        }
    }

    /// The resource-seconds to show, which a crash cannot take back.
    fn resource_seconds(&self, cx: &Context) -> Resources {
        match cx.writes.usage_horizon() {
            Some(horizon) => self.meter.durable_seconds_at(cx.now(), horizon),
            None => self.meter.seconds_at(cx.now()),
        }
    }

    fn report(&self, cx: &Context) -> AppReport {
        let (queue_usage, cluster_usage) = cx.scheduler.reports().usage_fractions(self.key);
        AppReport {
            usage: cx.scheduler.reports().usage(self.key),
            queue_usage,
            cluster_usage,
            resource_seconds: self.resource_seconds(cx),
            ..AppInfo::clone(&self.info).into_report(self.status(cx))
        }
    }

    fn attempt_report(&self, inquiry: &Inquiry<'_>, cx: &Context) -> AttemptReport {
        let blacklist = self.attempt.session().map(|_| cx.scheduler.reports().blacklist(self.key));
        AttemptReport {
            diagnostics: self.why_waiting(inquiry, cx).unwrap_or_default(),
            blacklist: blacklist.unwrap_or_default(),
            master_blacklist: self.master_blacklist.iter().cloned().collect(),
            ..self.attempt.to_record().into()
        }
    }

    pub fn container_reports(&self, nodes: &Nodes, cx: &Context) -> Vec<ContainerReport> {
        let report = |key| {
            let grant = self.grant(key, nodes, cx);
            ContainerReport {
                id: grant.id,
                key: grant.key,
                size: grant.size,
                node: grant.node,
                node_http_port: grant.node_http_port,
                created: cx.clock().date_of(cx.scheduler.containers()[key].created),
                exit: None,
            }
        };
        self.containers(cx).into_iter().map(report).collect()
    }

    /// An AM that has unregistered will not do so again, so its application is stored as ended.
    fn stored_info(&self, cx: &Context) -> (Arc<AppInfo>, Option<AppStatus>) {
        let mut info = self.info.clone();
        if self.is_finishing() {
            Arc::make_mut(&mut info).resource_seconds = self.resource_seconds(cx);
            return (info, Some(self.status(cx)));
        }
        // A new manager must wait for the nodes of an AM that may have started.
        if info.launched.is_none() && self.stored_attempt().master_site.is_some() {
            Arc::make_mut(&mut info).launched = Some(cx.clock().date_of(self.attempt.since));
        }
        (info, None)
    }

    fn stored_attempt(&self) -> AttemptRecord {
        let record = AttemptRecord { master: None, ..self.attempt.to_record() };
        match &self.attempt.stage {
            Stage::Finishing { date, .. } => {
                AttemptRecord { state: AttemptState::Finished, finished: Some(*date), ..record }
            }
            // A new manager may place this AM afresh.
            Stage::Allocated(launch) if launch.is_surely_unstarted() => {
                AttemptRecord { master_site: None, ..record }
            }
            _ => record,
        }
    }
}
