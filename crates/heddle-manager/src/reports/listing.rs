//! Listings of applications, which a driver asks for a page at a time, so that no turn is long.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{AppId, AppReport, AppState, Caller};

use crate::Manager;
use crate::apps::{Access, App};

impl Manager {
    /// Those of these applications that are still remembered, and that `caller` may list.
    pub fn app_page(
        &self,
        ids: &[AppId],
        caller: &Caller,
        only_viewable: bool,
    ) -> Vec<Arc<AppReport>> {
        self.reports_where(self.remembered(ids), caller, |access, app| {
            access.may_list(app) && (!only_viewable || access.may_view(app))
        })
    }

    /// How many of the applications that `caller` may list are in each state. `kind` is their type.
    pub fn app_counts(&self, caller: &Caller, kind: Option<&str>) -> BTreeMap<AppState, usize> {
        let (access, mut counts) = (Access::of(caller, &self.cx), BTreeMap::new());
        for app in self.apps.all_live().map(App::Live).chain(self.apps.all_ended()) {
            let (state, own_kind) = app.state_and_type();
            if kind.is_none_or(|kind| kind.eq_ignore_ascii_case(own_kind)) && access.may_list(app) {
                *counts.entry(state).or_default() += 1;
            }
        }
        counts
    }
}
