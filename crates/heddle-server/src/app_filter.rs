//! Which applications a listing wants, for RPC, REST and the console alike.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use heddle_manager::Manager;
use heddle_model::{
    AppReport, AppState, Caller, FinalStatus, QueueName, QueuePath, Refusal, Timestamp,
};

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
    /// How many applications the caller would be shown with no filter.
    pub total: usize,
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

impl AppFilter {
    /// This looks at every application, so `manager` should be a snapshot.
    pub fn select(&self, manager: &Manager, caller: &Caller, limit: usize) -> AppList {
        let queues = Vec::from_iter(self.queues.iter().map(|name| QueueChoice {
            name,
            path: manager.queue_report(name).map(|queue| queue.path),
        }));
        let mut apps = manager.app_reports(caller);
        let total = apps.len();
        apps.retain(|app| {
            self.admits(app, &queues)
                && (!self.only_viewable || manager.may_view_app(app.id, caller))
        });
        apps.truncate(limit);
        let unknown_queue = queues.into_iter().find_map(|queue| queue.path.err());
        AppList { apps, total, unknown_queue }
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
    use heddle_model::settings::ManagerSettings;
    use heddle_model::{Acl, Master, Submission};

    use super::*;

    #[test]
    fn the_limit_counts_only_the_applications_that_the_caller_is_shown() {
        let mut settings = ManagerSettings::default();
        settings.admins.value = Acl::parse("yarn");
        settings.scheduler.acls_enabled = true;
        settings.scheduler.root.administer_acl.value = Acl::parse(" ");
        settings.scheduler.root.children[0].administer_acl.value = Acl::parse(" ");
        let mut manager = Manager::new(settings, Timestamp(1));
        for user in ["ana", "bo", "bo"] {
            let submission = Submission::new(manager.new_app().0, Master::Unmanaged);
            manager.submit(submission, &Caller::without_groups(user)).unwrap();
        }
        let first = |only_viewable| {
            let filter = AppFilter { only_viewable, ..AppFilter::default() };
            let list = filter.select(&manager, &Caller::without_groups("bo"), 1);
            (Vec::from_iter(list.apps.iter().map(|app| app.id.number)), list.total)
        };
        assert_eq!([false, true].map(first), [(vec![1], 3), (vec![2], 3)]);
    }
}
