//! Applications a page at a time, so that a long listing keeps no other call waiting.

use std::sync::Arc;

use heddle_model::{AppId, AppReport, Caller};

use crate::Manager;
use crate::app::App;

/// A live application's report is made, and an ended one's only shared.
const WORK_PER_PAGE: usize = 1024;
const WORK_IF_LIVE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// As [`Manager::app_reports`] has them.
    All,
    /// Only those that the caller may view.
    Viewable,
}

pub struct AppPage {
    /// In the order of their ids.
    pub reports: Vec<Arc<AppReport>>,
    /// What the next page comes after, unless this is the last.
    pub more_after: Option<AppId>,
}

impl Manager {
    pub fn app_page(&self, listing: Listing, after: Option<AppId>, caller: &Caller) -> AppPage {
        let (mut work, mut page) = (0, Vec::<&App>::new());
        for app in self.apps.after(after) {
            page.push(app);
            work += if app.live.is_some() { WORK_IF_LIVE } else { 1 };
            if work >= WORK_PER_PAGE {
                break;
            }
        }
        let more_after = page.last().filter(|_| work >= WORK_PER_PAGE).map(|app| app.report.id);
        let shown = page.into_iter().filter(|app| match listing {
            Listing::All => self.is_listed(app, caller),
            Listing::Viewable => self.may_view(app, caller),
        });
        AppPage { reports: self.reports_for(shown, caller), more_after }
    }
}
