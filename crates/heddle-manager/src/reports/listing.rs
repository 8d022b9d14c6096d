//! Listings of applications, which a driver asks for a page at a time, so that no turn is long.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{AppDetail, AppId, AppReport, AppState, Caller};

use crate::Manager;
use crate::apps::{Access, App};

/// How much a listing says of each live application, beside its report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    ReportOnly,
    /// Its usage in each partition.
    Usage,
    /// That, and each of its asks.
    Asks,
}

pub struct ListedApp {
    pub report: Arc<AppReport>,
    pub detail: Option<AppDetail>,
}

impl Manager {
    /// Those of these applications that are still remembered, and that `caller` may list.
    pub fn app_page(
        &self,
        ids: &[AppId],
        caller: &Caller,
        only_viewable: bool,
        depth: Depth,
    ) -> Vec<ListedApp> {
        let (access, inquiry) = (Access::of(caller, &self.cx), self.cx.scheduler.inquiry());
        let is_shown =
            |&app: &App| access.may_list(app) && (!only_viewable || access.may_view(app));
        let listed = |app: App| {
            let live = app.live().filter(|_| depth != Depth::ReportOnly && access.may_view(app));
            let detail = |key| self.cx.scheduler.reports().app_detail(key, depth == Depth::Asks);
            let detail = live.map(|live| detail(live.key()));
            ListedApp { report: self.report_for(app, caller, &inquiry), detail }
        };
        ids.iter().filter_map(|&id| self.apps.get(id)).filter(is_shown).map(listed).collect()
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
