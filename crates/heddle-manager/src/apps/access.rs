//! Who may see and change an application.

use heddle_model::{Acl, Caller, QueuePath, Refusal, RefusalKind};

use super::App;
use crate::context::Context;

/// One caller's rights under the settings in force.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    caller: &'a Caller,
    cx: &'a Context,
}

impl<'a> Access<'a> {
    pub fn of(caller: &'a Caller, cx: &'a Context) -> Access<'a> {
        Access { caller, cx }
    }

    /// Whether the caller has every right over the applications of a queue.
    pub fn oversees(self, queue: &QueuePath) -> bool {
        !self.cx.scheduler.settings().acls_enabled
            || self.cx.settings().admins.value.allows(self.caller)
            || self.cx.scheduler.access().administers(queue, self.caller)
    }

    fn has_right(self, app: App<'_>, own_acl: &Acl) -> bool {
        self.caller.user == *app.user()
            || own_acl.allows(self.caller)
            || self.oversees(&app.queue().path_or_root())
    }

    pub fn may_view(self, app: App<'_>) -> bool {
        self.has_right(app, &app.retained().view_acl)
    }

    pub fn may_modify(self, app: App<'_>) -> bool {
        self.has_right(app, &app.retained().modify_acl)
    }

    /// Whether the application is in the caller's listings.
    pub fn may_list(self, app: App<'_>) -> bool {
        !self.cx.settings().filters_listings || self.may_view(app)
    }

    /// The refusal of `action`, which is a verb.
    pub fn denied(self, app: App<'_>, action: &str) -> Refusal {
        RefusalKind::AccessDenied.because(format!(
            "user {} may not {action} {}; that is allowed to its owner {}, the users in its ACL, and \
             the administrators of queue {} ({}) or of the cluster ({})",
            self.caller.user,
            app.id(),
            app.user(),
            app.queue(),
            self.cx.scheduler.access().administer_acl_origin(&app.queue().path_or_root()),
            self.cx.settings().admins.origin,
        ))
    }
}
