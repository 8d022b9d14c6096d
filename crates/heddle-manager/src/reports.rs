//! What the manager tells anyone who asks. Figures are as of the last [`Manager::run`].

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{
    AppDetail, AppId, AppReport, AppState, AttemptId, AttemptReport, Caller, ClusterReport,
    ContainerReport, LabelInfo, NodeCounts, NodeId, NodeReport, NodeState, QueueDetail, QueuePath,
    QueueReport, Refusal, RefusalKind, Resources, Timestamp, Usage, Utilization,
};
use heddle_scheduler::{Inquiry, NodeKey};

use crate::Manager;
use crate::app::{App, AttemptStage};
use crate::containers::ByNumber;

impl Manager {
    /// An ended application's report is shared, so a listing copies only the live ones.
    pub(crate) fn current_report(&self, app: &App) -> Arc<AppReport> {
        let logs = self.log_status(app);
        let Some(live) = &app.live else {
            return match logs == app.report.logs {
                true => app.report.clone(),
                false => Arc::new(AppReport { logs, ..AppReport::clone(&app.report) }),
            };
        };
        let attempt = &live.attempt;
        let (queue_usage, cluster_usage) = self.scheduler.usage_fractions(live.key);
        let mut report = AppReport {
            logs,
            queue_usage,
            cluster_usage,
            master_site: attempt.master.clone(),
            progress: attempt.progress,
            attempt: Some(attempt.id),
            master: attempt.session().map(|session| session.registration.clone()),
            usage: self.scheduler.usage(live.key),
            resource_seconds: self.resource_seconds(live),
            ..AppReport::clone(&app.report)
        };
        match &attempt.stage {
            AttemptStage::Running(_) => report.state = AppState::Running,
            AttemptStage::Finishing(_, farewell) => {
                (report.state, report.final_status) = (AppState::Finished, farewell.status);
                (report.diagnostics, report.progress) = (farewell.diagnostics.clone(), 1.0);
            }
            AttemptStage::Scheduled | AttemptStage::Allocated(_) | AttemptStage::Launched => {}
        }
        Arc::new(report)
    }

    /// Anyone may see that an application exists. The rest takes the right to view it.
    fn report_for(&self, app: &App, caller: &Caller, inquiry: &Inquiry<'_>) -> Arc<AppReport> {
        let mut report = self.current_report(app);
        if !self.may_view(app, caller) {
            let report = Arc::make_mut(&mut report);
            (report.diagnostics, report.master, report.attempt) = (String::new(), None, None);
            (report.usage, report.resource_seconds) = (Usage::default(), Resources::default());
            (report.queue_usage, report.cluster_usage) = (0.0, 0.0);
            (report.preempted, report.master_site) = Default::default();
        } else if let Some(why) = app.live.as_ref().and_then(|live| self.why_waiting(live, inquiry))
        {
            Arc::make_mut(&mut report).diagnostics = why;
        }
        report
    }

    pub(crate) fn reports_for<'a>(
        &self,
        apps: impl Iterator<Item = &'a App>,
        caller: &Caller,
    ) -> Vec<Arc<AppReport>> {
        let inquiry = self.scheduler.inquiry();
        apps.map(|app| self.report_for(app, caller, &inquiry)).collect()
    }

    pub(crate) fn is_listed(&self, app: &App, caller: &Caller) -> bool {
        !self.settings.filters_listings || self.may_view(app, caller)
    }

    pub fn app_report(&self, id: AppId, caller: &Caller) -> Result<Arc<AppReport>, Refusal> {
        Ok(self.report_for(self.find_app(id)?, caller, &self.scheduler.inquiry()))
    }

    /// In the order of their ids.
    pub fn app_reports(&self, caller: &Caller) -> Vec<Arc<AppReport>> {
        self.reports_for(self.apps.values().filter(|app| self.is_listed(app, caller)), caller)
    }

    /// The live applications in a queue and below it that `caller` may view.
    pub fn app_reports_in(
        &self,
        queue: &str,
        caller: &Caller,
    ) -> Result<Vec<Arc<AppReport>>, Refusal> {
        let ids = self.scheduler.apps_in(queue).map_err(|why| RefusalKind::Other.because(why))?;
        let apps =
            ids.iter().filter_map(|id| self.apps.get(id)).filter(|app| self.may_view(app, caller));
        Ok(self.reports_for(apps, caller))
    }

    /// `None` if it has ended, or `caller` may not view it.
    pub fn app_detail(&self, id: AppId, caller: &Caller) -> Option<AppDetail> {
        Some(self.scheduler.app_detail(self.app_to_view(id, caller).ok()?.live.as_ref()?.key))
    }

    pub fn may_view_app(&self, id: AppId, caller: &Caller) -> bool {
        self.apps.get(&id).is_some_and(|app| self.may_view(app, caller))
    }

    /// A phrase for each of an application's requests that is waiting, with the reason.
    pub fn waits(&self, id: AppId) -> Vec<String> {
        let waits = self.live(id).into_iter().flat_map(|live| self.scheduler.waits(live.key));
        waits.map(|wait| self.scheduler.describe(&wait)).collect()
    }

    /// Oldest first.
    pub fn attempt_reports(
        &self,
        id: AppId,
        caller: &Caller,
    ) -> Result<Vec<AttemptReport>, Refusal> {
        let app = self.app_to_view(id, caller)?;
        let current = app.live.as_ref().map(|live| AttemptReport {
            diagnostics: self.why_waiting(live, &self.scheduler.inquiry()).unwrap_or_default(),
            blacklist: live
                .attempt
                .session()
                .map_or(Vec::new(), |_| self.scheduler.blacklist(live.key)),
            master_blacklist: live.bad_hosts.iter().cloned().collect(),
            ..live.attempt.report()
        });
        Ok(app.past_attempts.iter().cloned().chain(current).collect())
    }

    pub fn attempt_report(&self, id: AttemptId, caller: &Caller) -> Result<AttemptReport, Refusal> {
        let found =
            self.attempt_reports(id.app, caller)?.into_iter().find(|report| report.id == id);
        found.ok_or_else(|| {
            RefusalKind::AttemptNotFound.because(format!("there is no attempt {id}"))
        })
    }

    /// The containers that are alive.
    pub fn container_reports(
        &self,
        id: AttemptId,
        caller: &Caller,
    ) -> Result<Vec<ContainerReport>, Refusal> {
        self.attempt_report(id, caller)?;
        let Some(live) = self.live(id.app).filter(|live| live.attempt.id == id) else {
            return Ok(Vec::new());
        };
        let reports = self.scheduler.container_numbers(live.key).into_iter().filter_map(|number| {
            let created = self.clock().date_of(self.scheduler.container(live.key, number)?.created);
            let grant = self.grant(live, number)?;
            Some(ContainerReport {
                id: grant.id,
                key: grant.key,
                size: grant.size,
                node: grant.node,
                node_http_port: grant.node_http_port,
                created,
                exit: None,
            })
        });
        Ok(reports.collect())
    }

    pub(crate) fn node_report(&self, key: NodeKey) -> NodeReport {
        let (node, view) = (&self.nodes[key], self.scheduler.node(key));
        NodeReport {
            id: view.id.clone(),
            http_port: node.http_port,
            rack: view.rack.clone(),
            label: view.label.clone(),
            state: match node.drain {
                Some(_) => NodeState::Decommissioning,
                None if node.healthy => NodeState::Running,
                None => NodeState::Unhealthy,
            },
            version: node.version.clone(),
            gauges: node.gauges,
            size: view.size.clone(),
            allocated: view.allocated.clone(),
            containers: view.containers,
            health_report: node.health_report.clone(),
            last_heartbeat: self.clock().date_of(node.last_heard),
            drain_time: node.drain.map(|(_, time)| time),
        }
    }

    pub fn report_of_node(&self, id: &NodeId) -> Option<NodeReport> {
        let current = self.node_keys.get(id).map(|&key| self.node_report(key));
        current.or_else(|| self.former_nodes.get(id).map(|node| node.report.clone()))
    }

    /// Registered nodes, then those that were lost or shut down.
    pub fn node_reports(&self) -> Vec<NodeReport> {
        let current = self.nodes.keys().map(|key| self.node_report(key));
        current.chain(self.former_nodes.values().map(|node| node.report.clone())).collect()
    }

    pub fn node_counts(&self) -> NodeCounts {
        let former = |state| {
            self.former_nodes.values().filter(|node| node.report.state == state).count() as u32
        };
        let steady = self.nodes.values().filter(|node| node.drain.is_none());
        let (all, running) =
            (steady.clone().count() as u32, steady.filter(|node| node.healthy).count() as u32);
        NodeCounts {
            running,
            unhealthy: all - running,
            decommissioning: self.nodes.len() as u32 - all,
            decommissioned: former(NodeState::Decommissioned),
            lost: former(NodeState::Lost),
            shutdown: former(NodeState::Shutdown),
        }
    }

    pub fn cluster_report(&self) -> ClusterReport {
        let mut utilization = Utilization::default();
        for own in self.nodes.values().map(|node| node.gauges.node) {
            utilization.physical_memory += own.physical_memory;
            utilization.virtual_memory += own.virtual_memory;
            utilization.cpu += own.cpu;
        }
        let [allocation_delay, launch_delay, register_delay] = self.master_delays;
        ClusterReport {
            started: self.started,
            nodes: self.node_counts(),
            size: self.scheduler.cluster_size(),
            utilization,
            allocation_delay,
            launch_delay,
            register_delay,
        }
    }

    /// Those that have ended and are still remembered count too.
    pub fn app_count(&self) -> usize {
        self.apps.values().count()
    }

    pub fn started(&self) -> Timestamp {
        self.started
    }

    pub fn cluster_size(&self) -> Resources {
        self.scheduler.cluster_size()
    }

    pub fn partition_reports(&self) -> Vec<heddle_model::PartitionReport> {
        self.scheduler.partition_reports()
    }

    pub fn detail_of_queue(&self, path: &QueuePath) -> Option<QueueDetail> {
        self.scheduler.detail_of_queue(path)
    }

    pub fn queue_details(&self) -> BTreeMap<QueuePath, QueueDetail> {
        self.scheduler.queue_details()
    }

    /// The queue with this full path or last component, and all below it.
    pub fn queue_report(&self, name: &str) -> Result<QueueReport, Refusal> {
        let mut report =
            self.scheduler.queue_report(name).map_err(|why| RefusalKind::Other.because(why))?;
        self.add_counts(&mut report);
        Ok(report)
    }

    /// Each queue, and whether `caller` may submit to it and administer it.
    pub fn queue_rights(&self, caller: &Caller) -> Vec<(QueuePath, bool, bool)> {
        self.scheduler.rights(caller)
    }

    pub fn labels(&self) -> Vec<LabelInfo> {
        self.scheduler.labels()
    }
}
