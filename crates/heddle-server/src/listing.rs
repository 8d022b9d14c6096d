//! Lists applications over many of the manager's turns.

use std::sync::Arc;

use heddle_manager::{AppPage, Listing};
use heddle_model::{AppReport, Caller};
use heddle_wire::RemoteError;

use crate::{AppFilter, Shared};

/// About a fifth of a millisecond's work.
const ROWS_AT_ONCE: usize = 32;

/// For the rows of a long reply. If the manager's thread is waiting for this core, it is let in.
pub fn giving_way<T>(rows: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    rows.into_iter().zip(1..).map(|(row, count)| {
        if count % ROWS_AT_ONCE == 0 {
            std::thread::yield_now();
        }
        row
    })
}

/// A report that is made for someone who may not view the application has no attempt, and zeros
/// in place of what it holds. One that has ended holds nothing, whoever asks.
pub fn is_usage_known(app: &AppReport) -> bool {
    app.attempt.is_some() || app.state.has_ended()
}

impl Shared {
    /// The first `limit` that `filter` admits, in the order of their ids. Each is as it was at some
    /// moment of the call.
    pub async fn list_apps(
        &self,
        listing: Listing,
        caller: &Caller,
        filter: &AppFilter,
        limit: usize,
    ) -> Result<Vec<Arc<AppReport>>, RemoteError> {
        let (mut apps, mut after) = (Vec::new(), None);
        loop {
            let caller = caller.clone();
            let page =
                self.manager.around_pass(|_| (), move |m, ()| m.app_page(listing, after, &caller));
            let AppPage { reports, more_after } = page.await?;
            apps.extend(
                reports.into_iter().filter(|app| filter.admits(app)).take(limit - apps.len()),
            );
            after = more_after;
            if after.is_none() || apps.len() == limit {
                return self.manager.journal.settled().await.map(|()| apps);
            }
        }
    }
}
