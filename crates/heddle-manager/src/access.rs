//! Who may see and change an application, and who may administer the cluster.

use heddle_model::{Acl, AppId, Caller, QueuePath, Refusal, RefusalKind};

use crate::Manager;
use crate::app::App;

impl Manager {
    /// `action` is the verb for the refusal.
    pub fn check_admin(&self, caller: &Caller, action: &str) -> Result<(), Refusal> {
        if self.settings.admins.value.allows(caller) {
            return Ok(());
        }
        Err(RefusalKind::AccessDenied.because(format!(
            "user {} may not {action}; that takes an administrator ({})",
            caller.user, self.settings.admins.origin,
        )))
    }

    /// Whether `caller` has every right over the applications of a queue.
    pub(crate) fn oversees(&self, queue: &QueuePath, caller: &Caller) -> bool {
        !self.scheduler.settings().acls_enabled
            || self.settings.admins.value.allows(caller)
            || self.scheduler.administers(queue, caller)
    }

    fn has_right(&self, app: &App, own_acl: &Acl, caller: &Caller) -> bool {
        caller.user == app.report.user
            || own_acl.allows(caller)
            || self.oversees(&app.report.queue.path_or_root(), caller)
    }

    pub(crate) fn may_view(&self, app: &App, caller: &Caller) -> bool {
        self.has_right(app, &app.view_acl, caller)
    }

    pub fn may_modify_app(&self, id: AppId, caller: &Caller) -> bool {
        self.apps.get(&id).is_some_and(|app| self.has_right(app, &app.modify_acl, caller))
    }

    pub(crate) fn find_app(&self, id: AppId) -> Result<&App, Refusal> {
        self.apps.get(&id).ok_or_else(|| {
            RefusalKind::AppNotFound.because(format!(
                "there is no application {id}; it was never submitted here, or ended too long ago"
            ))
        })
    }

    pub(crate) fn app_to_view(&self, id: AppId, caller: &Caller) -> Result<&App, Refusal> {
        let app = self.find_app(id)?;
        self.may_view(app, caller).then_some(app).ok_or_else(|| self.denied(app, caller, "view"))
    }

    /// `action` is the verb for the refusal.
    pub(crate) fn app_to_modify(
        &self,
        id: AppId,
        caller: &Caller,
        action: &str,
    ) -> Result<&App, Refusal> {
        let app = self.find_app(id)?;
        let allowed = self.has_right(app, &app.modify_acl, caller);
        allowed.then_some(app).ok_or_else(|| self.denied(app, caller, action))
    }

    fn denied(&self, app: &App, caller: &Caller, action: &str) -> Refusal {
        let report = &app.report;
        RefusalKind::AccessDenied.because(format!(
            "user {} may not {action} {}; that takes its owner {}, its own ACL, an administrator \
             of queue {} ({}) or one of the cluster ({})",
            caller.user,
            report.id,
            report.user,
            report.queue,
            self.scheduler.administer_acl_origin(&report.queue.path_or_root()),
            self.settings.admins.origin,
        ))
    }
}
