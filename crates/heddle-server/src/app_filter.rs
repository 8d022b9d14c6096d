//! Which applications a listing wants, for RPC and REST alike.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use heddle_manager::input::{GetAppDetails, GetAppIds, GetAppPage, GetPathsOf};
use heddle_model::{
    AppDetail, AppId, AppReport, AppState, Caller, FinalStatus, QueueName, QueuePath, Refusal,
    Timestamp,
};
use heddle_wire::RemoteError;
use rustc_hash::FxHashMap;

use crate::Shared;
use crate::snapshot::Snapshots;

/// The manager reports so many applications in a turn, which is about a millisecond's work.
const PAGE: usize = 256;
/// An application may have an ask for each host.
const PAGE_WITH_ASKS: usize = 32;

/// An empty list of choices admits everything, and so does the default filter.
#[derive(Default)]
pub struct AppFilter {
    pub states: Vec<AppState>,
    pub final_statuses: Vec<FinalStatus>,
    pub users: Vec<String>,
    /// Capacity takes a full path or a last component that is unique, and Fair a path with or
    /// without `root.`.
    pub queues: BTreeSet<String>,
    pub types: Vec<String>,
    pub tags: Vec<String>,
    pub name: Option<String>,
    /// The times are in milliseconds. An application that has not ended counts as finished at 0.
    pub submitted: Option<RangeInclusive<u64>>,
    pub finished: Option<RangeInclusive<u64>>,
    /// Whether to leave out the applications that the caller may not view.
    pub only_viewable: bool,
}

pub struct AppList {
    /// The applications that the filter admits, in the order of their ids.
    pub apps: Vec<Arc<AppReport>>,
    /// Why one of the filter's queues does not exist now, if one does not.
    pub unknown_queue: Option<Refusal>,
}

/// A queue as a caller has named it, and what the scheduler makes of that name.
struct QueueChoice<'a> {
    name: &'a str,
    path: Result<QueuePath, Refusal>,
}

impl QueueChoice<'_> {
    /// A queue that has been removed is still found by the paths of its ended applications.
    fn has(&self, queue: &QueueName) -> bool {
        let is_below = QueuePath::is_text_within;
        let (path, name) = (queue.as_str(), self.name);
        match &self.path {
            Ok(top) => is_below(path, top.as_str()),
            Err(_) => {
                is_below(path, name)
                    || path.strip_prefix("root.").is_some_and(|path| is_below(path, name))
                    || queue.path().is_some_and(|path| path.name() == name)
            }
        }
    }
}

fn is_among<T>(choices: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    choices.is_empty() || choices.iter().any(matches)
}

fn is_within(span: Option<&RangeInclusive<u64>>, time: Timestamp) -> bool {
    span.is_none_or(|span| span.contains(&time.0))
}

impl Shared {
    /// Other calls have their turns between the pages of a listing, so it shows each application as
    /// it was at some moment of it.
    pub async fn list_apps(
        &self,
        filter: &AppFilter,
        caller: &Caller,
        limit: usize,
    ) -> Result<AppList, RemoteError> {
        filter.select(&self.snapshots, caller, limit).await
    }

    /// The detail of each of `apps` that is live, and that `caller` may view.
    pub async fn app_details(
        &self,
        apps: &[Arc<AppReport>],
        caller: &Caller,
        with_asks: bool,
    ) -> Result<FxHashMap<AppId, AppDetail>, RemoteError> {
        // An application that is finishing shows its end already, and still holds containers.
        let may_be_live =
            |app: &&Arc<AppReport>| !app.state.has_ended() || app.usage.containers > 0;
        let ids = Vec::from_iter(apps.iter().filter(may_be_live).map(|app| app.id));
        let mut details = FxHashMap::default();
        for page in ids.chunks(if with_asks { PAGE_WITH_ASKS } else { PAGE }) {
            let question = GetAppDetails { apps: page.to_vec(), caller: caller.clone(), with_asks };
            let found = page.iter().zip(self.survey(question).await?);
            details.extend(found.filter_map(|(&id, detail)| Some((id, detail?))));
        }
        Ok(details)
    }
}

impl AppFilter {
    async fn select(
        &self,
        manager: &Snapshots,
        caller: &Caller,
        limit: usize,
    ) -> Result<AppList, RemoteError> {
        let mut queues = Vec::new();
        if !self.queues.is_empty() {
            let paths = manager
                .survey(GetPathsOf { queues: self.queues.iter().cloned().collect() })
                .await?;
            queues.extend(
                self.queues.iter().zip(paths).map(|(name, path)| QueueChoice { name, path }),
            );
        }
        let with_ended = is_among(&self.states, |state| state.has_ended());
        let mut ids = manager.survey(GetAppIds { with_ended }).await?;
        ids.sort_unstable();
        let (mut apps, mut rest, mut size) = (Vec::new(), &ids[..], limit.min(PAGE));
        while apps.len() < limit && !rest.is_empty() {
            let (page, later) = rest.split_at(size.min(rest.len()));
            let (caller, only_viewable) = (caller.clone(), self.only_viewable);
            let page = manager.survey(GetAppPage { apps: page.to_vec(), caller, only_viewable });
            apps.extend(page.await?.into_iter().filter(|app| self.admits(app, &queues)));
            (rest, size) = (later, PAGE);
        }
        apps.truncate(limit);
        let unknown_queue = queues.into_iter().find_map(|queue| queue.path.err());
        Ok(AppList { apps, unknown_queue })
    }

    fn admits(&self, app: &AppReport, queues: &[QueueChoice]) -> bool {
        is_among(&self.states, |state| *state == app.state)
            && is_among(&self.final_statuses, |status| *status == app.final_status)
            && is_among(&self.users, |user| user == app.user.as_str())
            && is_among(queues, |queue| queue.has(&app.queue))
            && is_among(&self.types, |kind| kind.eq_ignore_ascii_case(&app.app_type))
            && is_among(&self.tags, |tag| {
                app.tags.contains(tag) || app.tags.contains(&tag.to_lowercase())
            })
            && self.name.as_ref().is_none_or(|name| *name == app.name)
            && is_within(self.submitted.as_ref(), app.submitted)
            && is_within(self.finished.as_ref(), app.finished.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use heddle_manager::input::{NewApp, Submit};
    use heddle_model::settings::ManagerSettings;
    use heddle_model::{Acl, Master, Submission};

    use super::*;
    use crate::core::TestCore;

    #[tokio::test]
    async fn the_limit_counts_only_the_applications_that_the_caller_is_shown() {
        let mut settings = ManagerSettings::default();
        settings.admins.value = Acl::parse("yarn");
        settings.scheduler.acls_enabled = true;
        settings.scheduler.root.administer_acl.value = Acl::parse(" ");
        settings.scheduler.root.children[0].administer_acl.value = Acl::parse(" ");
        let manager = TestCore::start(settings).await;
        let others = PAGE as u32 + 1;
        for user in std::iter::repeat_n("ana", PAGE + 1).chain(["bo", "bo", "bo"]) {
            let id = manager.core.call(NewApp {}).await.unwrap().0;
            let submission = Box::new(Submission::new(id, Master::Unmanaged));
            let submit = Submit { submission, caller: Caller::without_groups(user) };
            manager.core.call(submit).await.unwrap().unwrap();
        }
        let (snapshots, _copying) = Snapshots::of(manager.core.clone());
        let numbers = async |only_viewable, limit| {
            let (filter, bo) =
                (AppFilter { only_viewable, ..AppFilter::default() }, Caller::without_groups("bo"));
            let list = filter.select(&snapshots, &bo, limit).await.unwrap();
            Vec::from_iter(list.apps.iter().map(|app| app.id.number))
        };
        assert_eq!(numbers(false, 2).await, [1, 2]);
        assert_eq!(numbers(true, 2).await, [others + 1, others + 2]);
        assert_eq!(numbers(false, usize::MAX).await, Vec::from_iter(1..=others + 3));
    }
}
