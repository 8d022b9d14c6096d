//! Reports of applications, attempts and containers, as far as their caller may see them.

use std::sync::Arc;

use heddle_model::{
    AppDetail, AppId, AppReport, AttemptId, AttemptReport, Caller, ContainerReport,
    PreemptionOutcome, PreemptionReport, Refusal, RefusalKind, Resources, Usage,
};
use heddle_scheduler::Inquiry;

use crate::Manager;
use crate::apps::{Access, App};

impl Manager {
    pub(super) fn app_to_view(&self, id: AppId, caller: &Caller) -> Result<App<'_>, Refusal> {
        let (app, access) = (self.apps.find(id)?, Access::of(caller, &self.cx));
        if access.may_view(app) { Ok(app) } else { Err(access.denied(app, "view")) }
    }

    pub fn may_view_app(&self, id: AppId, caller: &Caller) -> bool {
        self.apps.get(id).is_some_and(|app| Access::of(caller, &self.cx).may_view(app))
    }

    pub fn may_modify_app(&self, id: AppId, caller: &Caller) -> bool {
        self.apps.get(id).is_some_and(|app| Access::of(caller, &self.cx).may_modify(app))
    }

    /// Anyone may see that an application exists. The rest takes the right to view it.
    pub(super) fn report_for(
        &self,
        app: App<'_>,
        caller: &Caller,
        inquiry: &Inquiry<'_>,
    ) -> Arc<AppReport> {
        let mut report = app.report(&self.cx);
        if !Access::of(caller, &self.cx).may_view(app) {
            let report = Arc::make_mut(&mut report);
            (report.diagnostics, report.master, report.attempt) = (String::new(), None, None);
            (report.usage, report.resource_seconds) = (Usage::default(), Resources::default());
            (report.queue_usage, report.cluster_usage) = (0.0, 0.0);
            (report.preempted, report.master_site) = Default::default();
        } else if let Some(live) = app.live().filter(|live| !live.is_finishing()) {
            let diagnostics = &mut Arc::make_mut(&mut report).diagnostics;
            *diagnostics = live.why_waiting(inquiry, &self.cx).unwrap_or_default();
            live.add_token_warnings(diagnostics);
        }
        report
    }

    pub fn app_report(&self, id: AppId, caller: &Caller) -> Result<Arc<AppReport>, Refusal> {
        Ok(self.report_for(self.apps.find(id)?, caller, &self.cx.scheduler.inquiry()))
    }

    /// The applications that `caller` may list, in the order of their ids.
    pub fn app_reports(&self, caller: &Caller) -> Vec<Arc<AppReport>> {
        self.reports_where(self.apps.in_order(), caller, |access, app| access.may_list(app))
    }

    /// Those of these applications that are remembered.
    pub fn reports_of(&self, ids: &[AppId], caller: &Caller) -> Vec<Arc<AppReport>> {
        self.reports_where(self.remembered(ids), caller, |_, _| true)
    }

    pub(super) fn remembered(&self, ids: &[AppId]) -> impl Iterator<Item = App<'_>> {
        ids.iter().filter_map(|&id| self.apps.get(id))
    }

    pub(super) fn reports_where<'a>(
        &'a self,
        apps: impl Iterator<Item = App<'a>>,
        caller: &Caller,
        is_shown: impl Fn(&Access<'_>, App<'a>) -> bool,
    ) -> Vec<Arc<AppReport>> {
        let (access, inquiry) = (Access::of(caller, &self.cx), self.cx.scheduler.inquiry());
        let shown = apps.filter(|&app| is_shown(&access, app));
        shown.map(|app| self.report_for(app, caller, &inquiry)).collect()
    }

    /// The live applications in a queue and below it that `caller` may view.
    pub fn app_reports_in(
        &self,
        queue: &str,
        caller: &Caller,
    ) -> Result<Vec<Arc<AppReport>>, Refusal> {
        let ids = self.cx.scheduler.reports().apps_in(queue)?;
        Ok(self.reports_where(self.remembered(&ids), caller, |access, app| access.may_view(app)))
    }

    /// How many applications there are, with those that have ended and are still remembered.
    pub fn app_count(&self) -> usize {
        self.apps.count()
    }

    /// `None` if the application has ended, or `caller` may not view it.
    pub fn app_detail(&self, id: AppId, caller: &Caller, with_asks: bool) -> Option<AppDetail> {
        let key = self.app_to_view(id, caller).ok()?.live()?.key();
        Some(self.cx.scheduler.reports().app_detail(key, with_asks))
    }

    /// The application's attempts, oldest first.
    pub fn attempt_reports(
        &self,
        id: AppId,
        caller: &Caller,
    ) -> Result<Vec<AttemptReport>, Refusal> {
        Ok(self.app_to_view(id, caller)?.attempt_reports(&self.cx))
    }

    pub fn attempt_report(&self, id: AttemptId, caller: &Caller) -> Result<AttemptReport, Refusal> {
        let missing = || RefusalKind::AttemptNotFound.because(format!("there is no attempt {id}"));
        let mut attempts = self.attempt_reports(id.app, caller)?.into_iter();
        attempts.find(|report| report.id == id).ok_or_else(missing)
    }

    /// The attempt's containers that are alive.
    pub fn container_reports(
        &self,
        id: AttemptId,
        caller: &Caller,
    ) -> Result<Vec<ContainerReport>, Refusal> {
        self.attempt_report(id, caller)?;
        let current = self.apps.live(id.app).filter(|app| app.attempt_id() == id);
        Ok(current.map(|app| app.container_reports(&self.nodes, &self.cx)).unwrap_or_default())
    }

    /// The latest preemptions whose victim or beneficiary `caller` may view, oldest first.
    pub fn preemptions(&self, caller: &Caller) -> Vec<Arc<PreemptionReport>> {
        self.preemptions_and_hidden(caller).0
    }

    /// Those, and the outcomes of the others.
    pub fn preemptions_and_hidden(
        &self,
        caller: &Caller,
    ) -> (Vec<Arc<PreemptionReport>>, Vec<PreemptionOutcome>) {
        let is_visible = |report: &PreemptionReport| {
            caller.user == report.user
                || Access::of(caller, &self.cx).oversees(&report.queue)
                || self.may_view_app(report.container.app(), caller)
                || self.may_view_app(report.beneficiary, caller)
        };
        let (visible, hidden): (Vec<_>, Vec<_>) =
            self.preemptions.iter().partition(|own| is_visible(own));
        (visible.into_iter().cloned().collect(), hidden.iter().map(|own| own.outcome).collect())
    }
}
