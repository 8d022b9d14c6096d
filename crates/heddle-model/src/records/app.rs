//! What is stored of an application, and how a report is made of that.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::*;

#[derive(Debug, Clone, PartialEq)]
pub struct AppRecord {
    pub info: Arc<AppInfo>,
    /// Its last status, once it has ended. That of a live application is never stored.
    pub end: Option<Box<AppStatus>>,
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// Its attempts, oldest first. Until the application has ended, the last is the current one.
    pub attempts: Vec<AttemptRecord>,
    /// When the attempts that count against its limit failed.
    pub failures: Vec<Timestamp>,
    /// The hosts that its AMs avoid.
    pub master_blacklist: Vec<Host>,
    /// How far nodes have come with aggregating its logs.
    pub logs: Vec<(NodeId, LogStatus)>,
    /// Whether it comes from a backup, and its AM has not been seen alive since. It may have ended
    /// after the backup was made, so nothing is started for it.
    pub is_from_backup: bool,
}

/// What holds for an application across its attempts. The fields are as in [`AppReport`].
#[derive(Debug, Clone, PartialEq)]
pub struct AppInfo {
    pub id: AppId,
    pub name: String,
    pub app_type: String,
    pub tags: BTreeSet<String>,
    pub user: UserName,
    pub queue: QueueName,
    pub placed_by: Option<String>,
    pub priority: i32,
    pub label: Option<Label>,
    pub master_label: Option<Label>,
    pub unmanaged: bool,
    pub submitted: Timestamp,
    pub launched: Option<Timestamp>,
    pub expires: Option<Timestamp>,
    /// What it had used at its end, or when it was last recovered. A [`UsageRecord`] has more.
    pub resource_seconds: Resources,
    pub preempted: Preempted,
}

/// How far an application's latest attempt has come. The fields are as in [`AppReport`].
#[derive(Debug, Clone, PartialEq)]
pub struct AppStatus {
    pub state: AppState,
    pub final_status: FinalStatus,
    pub diagnostics: String,
    pub progress: f32,
    pub attempt: Option<AttemptId>,
    pub master: Option<MasterRegistration>,
    pub master_site: Option<ContainerSite>,
    pub finished: Option<Timestamp>,
    pub logs: LogStatus,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AttemptRecord {
    pub id: AttemptId,
    pub state: AttemptState,
    pub diagnostics: String,
    pub master: Option<MasterRegistration>,
    pub master_site: Option<ContainerSite>,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
}

impl AppRecord {
    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// Whether the last attempt's AM had a container, and so may be running.
    pub fn has_master_site(&self) -> bool {
        self.attempts.last().is_some_and(|last| last.master_site.is_some())
    }
}

/// The status of an application that has been accepted, and has done nothing yet.
impl Default for AppStatus {
    fn default() -> AppStatus {
        AppStatus {
            state: AppState::Accepted,
            final_status: FinalStatus::Undefined,
            diagnostics: String::new(),
            progress: 0.0,
            attempt: None,
            master: None,
            master_site: None,
            finished: None,
            logs: LogStatus::Disabled,
        }
    }
}

impl AppInfo {
    /// The report of an application that has this status, and no containers.
    pub fn into_report(self, status: AppStatus) -> AppReport {
        AppReport {
            id: self.id,
            name: self.name,
            app_type: self.app_type,
            tags: self.tags,
            user: self.user,
            queue: self.queue,
            placed_by: self.placed_by,
            priority: self.priority,
            label: self.label,
            master_label: self.master_label,
            unmanaged: self.unmanaged,
            submitted: self.submitted,
            launched: self.launched,
            expires: self.expires,
            resource_seconds: self.resource_seconds,
            preempted: self.preempted,
            state: status.state,
            final_status: status.final_status,
            diagnostics: status.diagnostics,
            progress: status.progress,
            attempt: status.attempt,
            master: status.master,
            master_site: status.master_site,
            finished: status.finished,
            logs: status.logs,
            usage: Usage::default(),
            queue_usage: 0.0,
            cluster_usage: 0.0,
        }
    }
}

impl AppReport {
    /// The reverse of [`AppInfo::into_report`].
    pub fn into_parts(self) -> (AppInfo, AppStatus) {
        let info = AppInfo {
            id: self.id,
            name: self.name,
            app_type: self.app_type,
            tags: self.tags,
            user: self.user,
            queue: self.queue,
            placed_by: self.placed_by,
            priority: self.priority,
            label: self.label,
            master_label: self.master_label,
            unmanaged: self.unmanaged,
            submitted: self.submitted,
            launched: self.launched,
            expires: self.expires,
            resource_seconds: self.resource_seconds,
            preempted: self.preempted,
        };
        let status = AppStatus {
            state: self.state,
            final_status: self.final_status,
            diagnostics: self.diagnostics,
            progress: self.progress,
            attempt: self.attempt,
            master: self.master,
            master_site: self.master_site,
            finished: self.finished,
            logs: self.logs,
        };
        (info, status)
    }
}

impl From<AttemptRecord> for AttemptReport {
    fn from(record: AttemptRecord) -> AttemptReport {
        AttemptReport {
            id: record.id,
            state: record.state,
            diagnostics: record.diagnostics,
            master: record.master,
            master_container: record.master_site.as_ref().map(|site| site.id),
            master_site: record.master_site,
            blacklist: Vec::new(),
            master_blacklist: Vec::new(),
            started: record.started,
            finished: record.finished,
        }
    }
}
